"""Stochastic gradient descent, with momentum."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import final

from smallnet.errors import InputError, check_number
from smallnet.jit.values import Value
from smallnet.solvers.schedules import LearningRate
from smallnet.solvers.stepwise import Rule, StepwiseSolver


@final
@dataclass(frozen=True)
class SGD(StepwiseSolver):
    """v = momentum·v + learning_rate·g, then a step of v, or with `nesterov` of learning_rate·g + momentum·v."""

    name = "sgd"
    moments = 1

    learning_rate: LearningRate = 1e-2
    momentum: float = 0.0
    nesterov: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not check_number("momentum", self.momentum, below=1) and self.nesterov:
            raise InputError("nesterov=True does nothing without momentum. Try momentum=0.9.")

    @property
    def settings(self) -> tuple[float, ...]:
        return (self.momentum, 1, self.momentum) if self.nesterov else (self.momentum, 0, 1)

    @staticmethod
    def rule(setting: Callable[[int], Value], rate: Value, step: Value) -> Rule:
        momentum, along_gradient, along_velocity = setting(0), rate * setting(1), setting(2)

        def update(gradient: Value, moments: Sequence[Value]) -> tuple[Value, Sequence[Value]]:
            velocity = momentum * moments[0] + rate * gradient
            return along_gradient * gradient + along_velocity * velocity, [velocity]

        return update
