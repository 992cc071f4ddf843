"""Solvers. They see one flat vector of parameters, never a layer."""

from smallnet.errors import check_choice
from smallnet.solvers.adam import Adam
from smallnet.solvers.base import Solver
from smallnet.solvers.sgd import SGD

SOLVERS: dict[str, type[Solver]] = {kind.name: kind for kind in (Adam, SGD)}


def choose_solver(solver: str | Solver) -> Solver:
    return solver if isinstance(solver, Solver) else SOLVERS[check_choice("solver", solver, SOLVERS)]()


__all__ = ["SGD", "SOLVERS", "Adam", "Solver", "choose_solver"]
