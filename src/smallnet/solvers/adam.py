"""Adam (Kingma and Ba). With `weight_decay` it is AdamW (Loshchilov and Hutter)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import final

from smallnet.errors import check_number
from smallnet.jit.values import Value, at_least, sqrt
from smallnet.kernels.maths import expm1
from smallnet.solvers.stepwise import Rule, StepwiseSolver


@final
@dataclass(frozen=True)
class Adam(StepwiseSolver):
    """A step of learning_rate·m / (√v + epsilon), where m and v are unbiased running means of g and g²."""

    name = "adam"
    moments = 2

    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("beta_1", self.beta_1, below=1)
        check_number("beta_2", self.beta_2, below=1)
        check_number("epsilon", self.epsilon, positive=True)

    @property
    def settings(self) -> tuple[float, ...]:
        logarithms = (math.log(beta) if beta else -math.inf for beta in (self.beta_1, self.beta_2))
        return self.beta_1, self.beta_2, 1 - self.beta_1, 1 - self.beta_2, *logarithms, self.epsilon

    @staticmethod
    def rule(setting: Callable[[int], Value], rate: Value, step: Value) -> Rule:
        beta_1, beta_2, rest_1, rest_2, log_1, log_2, epsilon = map(setting, range(7))
        # The corrections 1 − βᵗ move into the rate and epsilon, to be paid for once a step.
        root = sqrt(-expm1(step * log_2))
        rate = rate * root / -expm1(step * log_1)
        epsilon = at_least(epsilon * root, 1e-37)  # flushed to zero, it would let 0 / 0 through

        def update(gradient: Value, moments: Sequence[Value]) -> tuple[Value, Sequence[Value]]:
            mean = beta_1 * moments[0] + rest_1 * gradient
            square = beta_2 * moments[1] + rest_2 * gradient * gradient
            return rate * (mean / (sqrt(square) + epsilon)), [mean, square]

        return update
