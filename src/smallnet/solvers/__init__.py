"""Solvers. They see one flat vector of parameters, never a layer."""

from smallnet.errors import check_choice
from smallnet.solvers.adam import Adam
from smallnet.solvers.base import Solver, StopReason
from smallnet.solvers.full_batch import FullBatchSolver
from smallnet.solvers.lbfgs import LBFGS
from smallnet.solvers.levenberg_marquardt import LevenbergMarquardt
from smallnet.solvers.sgd import SGD
from smallnet.solvers.stepwise import StepwiseSolver

SOLVERS: dict[str, StepwiseSolver | FullBatchSolver] = {
    "adam": Adam(),
    "sgd": SGD(),
    "lbfgs": LBFGS(),
    "lm": LevenbergMarquardt(),
    "bayesian": LevenbergMarquardt(bayesian=True),
}


def choose_solver(solver: str | Solver) -> StepwiseSolver | FullBatchSolver:
    return (
        solver
        if isinstance(solver, StepwiseSolver | FullBatchSolver)
        else SOLVERS[check_choice("solver", solver, SOLVERS)]
    )


__all__ = [
    "LBFGS",
    "SGD",
    "SOLVERS",
    "Adam",
    "FullBatchSolver",
    "LevenbergMarquardt",
    "Solver",
    "StepwiseSolver",
    "StopReason",
    "choose_solver",
]
