"""Losses: what each expects as targets, its value for one row, and its gradient."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias, final

from smallnet.errors import check_choice, check_number
from smallnet.jit.buffers import Buffer
from smallnet.jit.flow import Variable, loop
from smallnet.jit.trace import current
from smallnet.jit.values import Index, Value, at_least, at_most, splat, where
from smallnet.kernels.maths import exp, log, sigmoid, sign

Link: TypeAlias = Literal["identity", "sigmoid", "softmax"]  # from the last layer's outputs to predictions
LINKS: tuple[Link, ...] = ("identity", "sigmoid", "softmax")


@dataclass(frozen=True)
class Outputs:
    """A vector's worth of samples at the end of the network. Buffers are indexed by output."""

    count: int
    z: Buffer
    targets: Buffer
    settings: Buffer
    send_back: Callable[[Index, Value], None]  # takes the gradient of a row's loss with respect to one output
    spare: Buffer


class Loss(ABC):
    link: ClassVar[Link] = "identity"

    @property
    def settings(self) -> tuple[float, ...]:
        """Numbers that the kernel reads as it runs."""
        return ()

    @classmethod
    @abstractmethod
    def trace(cls, outputs: Outputs) -> Value:
        """Return each row's loss, and send back its gradient."""


class _MeanOverOutputs(Loss):
    @staticmethod
    @abstractmethod
    def term(z: Value, target: Value, settings: Buffer) -> tuple[Value, Value]:
        """One output's loss, and its derivative."""

    @classmethod
    def trace(cls, outputs: Outputs) -> Value:
        total = Variable(0)
        for unit in loop(0, outputs.count):
            loss, slope = cls.term(outputs.z[unit], outputs.targets[unit], outputs.settings)
            total.add(loss)
            outputs.send_back(unit, slope * (1 / outputs.count))
        return total.value * (1 / outputs.count)


@final
class SquaredError(_MeanOverOutputs):
    @staticmethod
    def term(z: Value, target: Value, settings: Buffer) -> tuple[Value, Value]:
        error = z - target
        return error * error, error + error


@final
class AbsoluteError(_MeanOverOutputs):
    @staticmethod
    def term(z: Value, target: Value, settings: Buffer) -> tuple[Value, Value]:
        return abs(z - target), sign(z - target)


@final
@dataclass(frozen=True)
class Huber(_MeanOverOutputs):
    """Half the squared error up to `delta`, and a straight line beyond it, so outliers pull less."""

    delta: float = 1.0

    def __post_init__(self) -> None:
        check_number("Huber's delta", self.delta, positive=True)

    @property
    def settings(self) -> tuple[float, ...]:
        return (self.delta,)

    @staticmethod
    def term(z: Value, target: Value, settings: Buffer) -> tuple[Value, Value]:
        error, delta = z - target, settings.broadcast(0)
        slope = at_most(at_least(error, -delta), delta)
        return slope * (error - 0.5 * slope), slope


@final
class BinaryCrossEntropy(_MeanOverOutputs):
    """Each output is the log-odds of its own yes-or-no label."""

    link = "sigmoid"

    @staticmethod
    def term(z: Value, target: Value, settings: Buffer) -> tuple[Value, Value]:
        return at_least(z, 0) - z * target + log(1 + exp(-abs(z))), sigmoid(z) - target


@final
class CrossEntropy(Loss):
    """The outputs score one class each, and the one target is the right class's number."""

    link = "softmax"

    @classmethod
    def trace(cls, outputs: Outputs) -> Value:
        largest, total = _exponentials(outputs.z, outputs.count, into=outputs.spare)
        scale, label, right_score = 1 / total, outputs.targets[0], Variable(0)
        for unit in loop(0, outputs.count):
            is_right = label.equals(unit.to(current().real) if isinstance(unit, Value) else unit)
            right_score.add(where(is_right, outputs.z[unit], 0))
            outputs.send_back(unit, outputs.spare[unit] * scale - where(is_right, 1, 0))
        return log(total) + (largest - right_score.value)


def _exponentials(z: Buffer, count: int, into: Buffer) -> tuple[Value, Value]:
    """Store exp(z − max z), and return max z and the sum of what was stored."""
    largest, total = Variable(z[0]), Variable(splat(0))
    for unit in loop(1, count):
        largest.set(at_least(z[unit], largest.value))
    for unit in loop(0, count):
        into[unit] = term = exp(z[unit] - largest.value)
        total.add(term)
    return largest.value, total.value


def apply_link(link: Link, z: Buffer, count: int) -> None:
    """Overwrite a vector's worth of outputs with predictions."""
    if link == "softmax":
        scale = 1 / _exponentials(z, count, into=z)[1]
        for unit in loop(0, count):
            z[unit] *= scale
    elif link == "sigmoid":
        for unit in loop(0, count):
            z[unit] = sigmoid(z[unit])


LOSSES: dict[str, type[Loss]] = {
    "squared_error": SquaredError,
    "absolute_error": AbsoluteError,
    "huber": Huber,
    "cross_entropy": CrossEntropy,
    "binary_cross_entropy": BinaryCrossEntropy,
}


def choose_loss(loss: str | Loss, outputs: int) -> Loss:
    chosen = loss if isinstance(loss, Loss) else LOSSES[check_choice("loss", loss, LOSSES)]()
    # A softmax over one output is always 1. What is meant is the probability of class 1.
    return BinaryCrossEntropy() if outputs == 1 and isinstance(chosen, CrossEntropy) else chosen
