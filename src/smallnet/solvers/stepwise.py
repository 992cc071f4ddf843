"""What the solvers that step once for each batch have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

from smallnet.errors import check_number
from smallnet.jit.values import Value
from smallnet.solvers.base import Solver
from smallnet.solvers.schedules import LearningRate, as_schedule

# (gradient, moments) -> (the amount to subtract from the parameters, new moments)
Rule: TypeAlias = Callable[[Value, Sequence[Value]], tuple[Value, Sequence[Value]]]


@dataclass(frozen=True)
class StepwiseSolver(Solver, ABC):
    """
    `learning_rate` is a number, a schedule such as `OneCycle`, or a function of the epoch's number.
    `weight_decay` shrinks weights (not biases) by that fraction of the learning rate at each step.
    `clip_norm` scales down any gradient that is longer than that.
    """

    default_epochs = 100

    learning_rate: LearningRate = 1e-3
    _: KW_ONLY
    weight_decay: float = 0.0
    clip_norm: float | None = None

    def __post_init__(self) -> None:
        as_schedule(self.learning_rate)
        check_number("weight_decay", self.weight_decay)
        if self.clip_norm is not None:
            check_number("clip_norm", self.clip_norm, positive=True)

    @property
    @abstractmethod
    def settings(self) -> tuple[float, ...]:
        """Numbers that the kernel reads as it runs, and hands to `rule`."""

    @staticmethod
    @abstractmethod
    def rule(setting: Callable[[int], Value], rate: Value, step: Value) -> Rule:
        """Trace what is the same for all parameters in this step (the first is 1), and return the rest."""
