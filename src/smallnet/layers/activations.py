"""Activation functions, each with its derivative."""

from collections.abc import Callable
from dataclasses import dataclass

from smallnet.jit.values import Value, at_least, where
from smallnet.kernels.maths import sigmoid, tanh

LEAK = 0.01


@dataclass(frozen=True)
class Activation:
    """`forward(z)` gives the output y. `backward(kept, dy)` gives dz, where `kept` is y unless `keep(z)` is set."""

    forward: Callable[[Value], Value]
    backward: Callable[[Value, Value], Value]
    keep: Callable[[Value], tuple[Value, Value]] | None = None  # z -> (y, kept)
    rectifies: bool = False  # passes about half of its input's variance, so the first weights are larger
    costly: bool = False  # too long to repeat for each register of a matrix product's tile


def _silu(z: Value) -> tuple[Value, Value]:
    """The output and the slope, which cannot be found from the output."""
    gate = sigmoid(z)
    y = z * gate
    return y, gate + y * (1 - gate)


ACTIVATIONS = {
    "identity": Activation(lambda z: z, lambda y, dy: dy),
    "sigmoid": Activation(sigmoid, lambda y, dy: dy * (y - y * y), costly=True),
    "tanh": Activation(tanh, lambda y, dy: dy * (1 - y * y), costly=True),
    "relu": Activation(lambda z: at_least(z, 0), lambda y, dy: where(y > 0, dy, 0), rectifies=True),
    "leaky_relu": Activation(
        lambda z: at_least(z, LEAK * z), lambda y, dy: where(y > 0, dy, LEAK * dy), rectifies=True
    ),
    "silu": Activation(lambda z: _silu(z)[0], lambda slope, dy: dy * slope, keep=_silu, rectifies=True, costly=True),
}
