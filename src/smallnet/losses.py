"""Losses: what each expects as targets, its value for one row, and its gradient."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias, final

from smallnet.errors import check_choice, check_number
from smallnet.jit.buffers import Buffer
from smallnet.jit.flow import Variable, loop
from smallnet.jit.trace import current
from smallnet.jit.values import Index, Value, at_least, at_most, splat, sqrt, where
from smallnet.kernels.maths import exp, log, sigmoid, sign

Link: TypeAlias = Literal["identity", "sigmoid", "softmax", "exp"]  # from the last layer's outputs to predictions
USUAL_LOSSES: dict[Link, str] = {
    "identity": "squared_error",
    "sigmoid": "binary_cross_entropy",
    "softmax": "cross_entropy",
    "exp": "poisson",
}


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
    kind: ClassVar[str] = "likelihood"  # minus the log of one; or "squared", or "robust"

    @property
    def settings(self) -> tuple[float, ...]:
        """Numbers that the kernel reads as it runs."""
        return ()

    @classmethod
    @abstractmethod
    def trace(cls, outputs: Outputs) -> Value:
        """Return each row's loss, and send back its gradient."""

    @classmethod
    @abstractmethod
    def trace_curvature(cls, outputs: Outputs, column: Value) -> None:
        """Send back one column of a matrix R, where R·Rᵀ is the Hessian of a row's loss with respect to z."""


class _MeanOverOutputs(Loss):
    @staticmethod
    @abstractmethod
    def term(z: Value, target: Value, settings: Buffer) -> tuple[Value, Value]:
        """One output's loss, and its derivative."""

    @staticmethod
    @abstractmethod
    def stiffness(z: Value, target: Value, settings: Buffer) -> Value:
        """The second derivative or, where that vanishes, that of a parabola that touches the loss from above."""

    @classmethod
    def trace_curvature(cls, outputs: Outputs, column: Value) -> None:
        root = sqrt(cls.stiffness(outputs.z[column], outputs.targets[column], outputs.settings) / outputs.count)
        for unit in loop(0, outputs.count):
            outputs.send_back(unit, where(column.equals(unit), root, 0))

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
    kind = "squared"

    @staticmethod
    def term(z: Value, target: Value, settings: Buffer) -> tuple[Value, Value]:
        error = z - target
        return error * error, error + error

    @staticmethod
    def stiffness(z: Value, target: Value, settings: Buffer) -> Value:
        return splat(2)


@final
class AbsoluteError(_MeanOverOutputs):
    kind = "robust"

    @staticmethod
    def term(z: Value, target: Value, settings: Buffer) -> tuple[Value, Value]:
        return abs(z - target), sign(z - target)

    @staticmethod
    def stiffness(z: Value, target: Value, settings: Buffer) -> Value:
        return 1 / at_least(abs(z - target), 1e-6)


@final
@dataclass(frozen=True)
class Huber(_MeanOverOutputs):
    """Half the squared error up to `delta`, and a straight line beyond it, so outliers pull less."""

    kind = "robust"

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

    @staticmethod
    def stiffness(z: Value, target: Value, settings: Buffer) -> Value:
        return settings.broadcast(0) / at_least(abs(z - target), settings.broadcast(0))


@final
class Poisson(_MeanOverOutputs):
    """Half the deviance. Each output is the logarithm of an expected count."""

    link = "exp"

    @staticmethod
    def term(z: Value, target: Value, settings: Buffer) -> tuple[Value, Value]:
        excess = exp(z) - target
        return excess + where(target > 0, target * (log(target) - z), 0), excess

    @staticmethod
    def stiffness(z: Value, target: Value, settings: Buffer) -> Value:
        return exp(z)


@final
class BinaryCrossEntropy(_MeanOverOutputs):
    """Each output is the log-odds of its own yes-or-no label."""

    link = "sigmoid"

    @staticmethod
    def term(z: Value, target: Value, settings: Buffer) -> tuple[Value, Value]:
        return at_least(z, 0) - z * target + log(1 + exp(-abs(z))), sigmoid(z) - target

    @staticmethod
    def stiffness(z: Value, target: Value, settings: Buffer) -> Value:
        return sigmoid(z) * sigmoid(-z)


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

    @classmethod
    def trace_curvature(cls, outputs: Outputs, column: Value) -> None:
        """The Hessian diag(p) − p·pᵀ is the sum over classes c of p[c]·(1[c] − p)·(1[c] − p)ᵀ."""
        scale = 1 / _exponentials(outputs.z, outputs.count, into=outputs.spare)[1]
        root = sqrt(outputs.spare[column] * scale)
        for unit in loop(0, outputs.count):
            outputs.send_back(unit, root * (where(column.equals(unit), 1, 0) - outputs.spare[unit] * scale))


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
    elif link != "identity":
        for unit in loop(0, count):
            z[unit] = {"sigmoid": sigmoid, "exp": exp}[link](z[unit])


LOSSES: dict[str, type[Loss]] = {
    "squared_error": SquaredError,
    "absolute_error": AbsoluteError,
    "huber": Huber,
    "poisson": Poisson,
    "cross_entropy": CrossEntropy,
    "binary_cross_entropy": BinaryCrossEntropy,
}


def choose_loss(loss: str | Loss, outputs: int) -> Loss:
    chosen = loss if isinstance(loss, Loss) else LOSSES[check_choice("loss", loss, LOSSES)]()
    # A softmax over one output is always 1. What is meant is the probability of class 1.
    return BinaryCrossEntropy() if outputs == 1 and isinstance(chosen, CrossEntropy) else chosen
