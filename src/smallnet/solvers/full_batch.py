"""What the solvers that see all rows in every step have in common. They work in float64, on unpadded vectors."""

from abc import ABC, abstractmethod
from typing import Protocol

from smallnet.jit.memory import Array
from smallnet.solvers.base import Solver, StopReason


class Problem(Protocol):
    """A mean loss over rows, without penalties, as a function of the parameters."""

    start: Array
    penalised: Array  # true for weights, and false for biases
    groups: Array  # numbers from 0: parameters that can be expected to be of one size share a number
    l1: float
    l2: float
    observations: int  # how many terms the mean loss has
    loss_kind: str  # "squared", "likelihood" (minus the log of one) or "robust"
    memory: dict[str, list[float]]  # kept from one fit to the next
    findings: dict[str, float]  # for the history

    def evaluate(self, parameters: Array) -> tuple[float, Array]:
        """The loss and its gradient."""

    def curvature(self, parameters: Array) -> Array:
        """The Gauss-Newton approximation of the Hessian."""

    def accept(self, parameters: Array, loss: float) -> StopReason | None:
        """End an epoch here. The solver must stop if it is given a reason to."""


class FullBatchSolver(Solver, ABC):
    default_epochs = 1000

    def check(self, size: int, l1: float, loss_kind: str) -> None:
        """Refuse a problem before any work is spent on it."""

    @abstractmethod
    def minimise(self, problem: Problem) -> StopReason: ...
