"""L-BFGS: SciPy's, on the compiled gradient."""

import sys
from dataclasses import dataclass
from typing import Any, final

import numpy as np

from smallnet.errors import check_count, check_number
from smallnet.jit.memory import Array
from smallnet.solvers.base import StopReason
from smallnet.solvers.full_batch import FullBatchSolver, Problem


@final
@dataclass(frozen=True)
class LBFGS(FullBatchSolver):
    """It stops once no part of the gradient exceeds `tolerance`, and remembers `history_size` steps within a fit."""

    name = "lbfgs"

    tolerance: float = 1e-8
    history_size: int = 10
    max_evaluations: int | None = None

    def __post_init__(self) -> None:
        check_number("tolerance", self.tolerance)
        check_count("history_size", self.history_size, high=200)
        if self.max_evaluations is not None:
            check_count("max_evaluations", self.max_evaluations)

    def minimise(self, problem: Problem) -> StopReason:
        from scipy.optimize import minimize  # takes half a second

        l1, l2 = problem.l1 * problem.penalised, problem.l2 * problem.penalised
        last_loss, reason = 0.0, None

        def objective(w: Array) -> tuple[float, Array]:
            nonlocal last_loss
            last_loss, gradient = problem.evaluate(w)
            if not np.isfinite(last_loss):  # SciPy's line search backs off from a large value, but not from NaN
                return 1e100, np.zeros_like(w)
            return last_loss + float(l1 @ np.abs(w) + l2 @ w**2), gradient + l1 * np.sign(w) + 2 * l2 * w

        def end_epoch(intermediate_result: Any) -> None:
            nonlocal reason
            if reason := problem.accept(intermediate_result.x, last_loss):  # the point that was evaluated last
                raise StopIteration

        # SciPy's test on the loss is absolute below 1, which would stop a good fit early.
        options: Any = {"maxcor": self.history_size, "gtol": self.tolerance, "ftol": 0, "maxiter": sys.maxsize}
        options["maxfun"] = self.max_evaluations or sys.maxsize
        result = minimize(objective, problem.start, method="L-BFGS-B", jac=True, callback=end_epoch, options=options)
        if reason:
            return reason
        if result.status == 1:
            return StopReason.EVALUATIONS
        return StopReason.CONVERGED if np.abs(result.jac).max() <= self.tolerance else StopReason.PLATEAU
