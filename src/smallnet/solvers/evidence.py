"""MacKay's evidence updates: each group of weights gets the decay that makes the data most probable.

With a normal prior of precision a on a group, and a loss that is minus the log-likelihood over κ, its
decay is a / κ. Each weight counts as 1 − decay·(its posterior variance)·κ of a parameter, and the
next a is that count γ over the group's Σw². For squared error, κ = N / 2σ², with σ² = N·loss / (N − γ).
"""

import math

import numpy as np

from smallnet.jit.memory import Array
from smallnet.solvers.full_batch import Problem
from smallnet.solvers.linear_algebra import cholesky, inverse_diagonal

# Added to γ and Σw², as if each group had a sliver of a weight of size 1. Without it, a group that
# shrinks to nothing early on is never released.
_HYPERPRIOR = 0.003
_MOST_CHANGE = 2.0  # in one step: the updates assume a minimum, and the weights need time to follow


def first_decays(problem: Problem, loss: float) -> list[float]:
    """A prior of unit variance, as if the noise were a share of the present error."""
    variance = 0.3 * loss if problem.loss_kind == "squared" else 0.5
    return [2 * variance / problem.observations + 1e-100] * (int(problem.groups.max()) + 1)


def update_decays(problem: Problem, decays: Array, w: Array, loss: float, curvature: Array) -> list[float]:
    decay, count = decays[problem.groups] + 2 * problem.l2 * problem.penalised, problem.observations
    if (factor := cholesky(curvature, decay)) is None:
        return [float(each) for each in decays * _MOST_CHANGE]  # too small to outweigh rounding
    used = np.bincount(problem.groups, np.clip(1 - decay * inverse_diagonal(factor), 0, 1))
    problem.findings["effective_parameters"] = effective = float(used.sum())
    kappa = float(count)
    if problem.loss_kind == "squared":
        variance = count * loss / max(count - effective, 1e-3) + 1e-100
        problem.findings["noise"], kappa = math.sqrt(variance), count / (2 * variance)
    wanted = (used + _HYPERPRIOR) / (np.bincount(problem.groups, w**2) + _HYPERPRIOR) / kappa
    return [float(each) for each in np.clip(wanted, decays / _MOST_CHANGE, decays * _MOST_CHANGE)]
