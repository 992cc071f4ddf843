"""A weighted sum of networks."""

from dataclasses import dataclass

import numpy as np

from smallnet.errors import InputError, check_number
from smallnet.jit.memory import Array
from smallnet.modelfile import Contents
from smallnet.network import Network

MAX_MEMBERS = 100


@dataclass(frozen=True, eq=False)
class Ensemble:
    """`groups` holds the networks of each kind, one for each fold. A kind's mean counts with its weight."""

    groups: tuple[tuple[Network, ...], ...]
    weights: tuple[float, ...]

    def outputs(self, x: Array) -> tuple[Array, Array]:
        """The weighted sum of the raw outputs, and its variance from one fold's networks to another's."""
        mean = np.zeros((len(x), *self.groups[0][0].output_shape))
        squares = np.zeros_like(mean)
        for count, networks in enumerate(zip(*self.groups, strict=True), 1):
            pairs = zip(networks, self.weights, strict=True)
            change = sum(np.float64(weight) * network.predict(x, raw=True) for network, weight in pairs) - mean
            mean += change / count
            squares += change**2 * ((count - 1) / count)
        return mean, squares / len(self.groups[0])

    def contents(self, name: str) -> Contents:
        groups, tensors = [], dict[str, Array]()
        for kind, (group, weight) in enumerate(zip(self.groups, self.weights, strict=True)):
            saved = [network.contents(solver=False) for network in group]
            groups.append({"weight": weight, "networks": [each.description for each in saved]})
            for fold, each in enumerate(saved):
                tensors |= {f"{name}.{kind}.{fold}.{key}": tensor for key, tensor in each.tensors.items()}
        return Contents({name: groups}, tensors)

    @classmethod
    def from_contents(cls, contents: Contents, name: str, inputs: int, outputs: int) -> "Ensemble":
        """The reverse of `contents`. It trusts none of the values."""
        saved = contents.description[name]
        sizes = [len(group["networks"]) for group in saved]
        if len(set(sizes)) != 1 or not 0 < sum(sizes) <= MAX_MEMBERS:
            raise InputError("its groups of networks are not all of one reasonable size.")

        def restore(kind: int, fold: int) -> Network:
            prefix = f"{name}.{kind}.{fold}."
            own = {key.removeprefix(prefix): each for key, each in contents.tensors.items() if key.startswith(prefix)}
            network = Network.from_contents(Contents(saved[kind]["networks"][fold], own))
            if (network.input_shape, network.output_shape) != ((inputs,), (outputs,)):
                raise InputError("one of its networks does not fit its columns.")
            return network

        groups = tuple(tuple(restore(kind, fold) for fold in range(size)) for kind, size in enumerate(sizes))
        return cls(groups, tuple(check_number("weight", group["weight"]) for group in saved))
