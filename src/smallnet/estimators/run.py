"""One call of `fit` or `partial_fit`: scikit-learn's parameters, put into effect on a `Network`."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from smallnet.errors import DivergenceError
from smallnet.estimators.parameters import Parameters
from smallnet.losses import Loss
from smallnet.network import Network
from smallnet.recipe.data import Data
from smallnet.recipe.designs import Design
from smallnet.solvers import LBFGS, SGD, Adam, LevenbergMarquardt, Solver, StopReason
from smallnet.training import History

# scikit-learn's defaults, for what is left out where the recipe has no say.
_ALPHA, _TOLERANCE, _PATIENCE, _EPOCHS = 1e-4, 1e-4, 10, 200
_STEADY_RATES = {"adam": 0.004, "sgd": 0.01}
_LOWEST_ADAPTIVE_RATE = 1e-6


def _given(value: Any, otherwise: Any) -> Any:
    return otherwise if value is None else value


def loss_ratios(data: Data) -> tuple[float, float]:
    """Our loss over scikit-learn's, as it reports it and as it differentiates it."""
    if data.loss == "cross_entropy":
        return 1, 1
    if data.loss == "squared_error":
        return 2, 2 / data.outputs
    return 1 / data.outputs, 1 / data.outputs


@dataclass
class Run:
    parameters: Parameters
    design: Design
    network: Network
    data: Data
    loss: str | Loss
    validation: Data | None
    score: Callable[[Network, Data], float]
    incremental: bool

    def __post_init__(self) -> None:
        p, self.scores = self.parameters, list[float]()
        self._stepwise = self.design.stepwise
        self._reported, self._ratio = loss_ratios(self.data)
        self._steady = self._stepwise and p._has_steady_rate(incremental=self.incremental)
        self._recipe_decays = self._stepwise and p._leaves_decay_open(incremental=self.incremental)
        self.rate = _given(p.learning_rate_init, _STEADY_RATES.get(self.design.solver_name))
        if self.incremental and p.learning_rate_init is None:
            self.rate /= 4  # batches may be as small as one row, and no best epoch is kept
        self._first_epoch = self.network.epochs_trained
        self._lowest, self._stalled = math.inf, 0

    def train(self) -> History:
        p, data, held_out = self.parameters, self.data, self.validation
        epochs = self.design.epochs
        if self.incremental:
            epochs = 1
        elif self._steady and p.learning_rate_init:
            epochs = _given(p.max_iter, _EPOCHS)
        batch_size = min(self.design.batch_size or len(data), len(data))
        unpenalised = self._recipe_decays or isinstance(self.design.solver, LevenbergMarquardt)
        alpha = _given(p.alpha, 0 if unpenalised else _ALPHA)
        batch_weight = batch_size * (1 if data.weight is None else data.weight.mean())
        # Evidence leaves nothing for held-out rows to decide, unless the user asks for that.
        keeps_best = held_out is not None and (p.early_stopping or self.design.solver_name != "bayesian")
        history = self.network.fit(
            data.x,
            data.y,
            loss=self.loss,
            solver=self._solver(),
            batch_size=batch_size,
            epochs=epochs,
            sample_weight=data.weight,
            l2=self._ratio * alpha / (2 * batch_weight),
            shuffle=p.shuffle,
            validation=(held_out.x, held_out.y, held_out.weight) if held_out else None,
            patience=epochs if keeps_best else None,
            on_epoch=self._end_epoch if self._steady or held_out or p.verbose else None,
        )
        if not self.incremental:
            self._check_rate(history)
            chose_length = self._steady or (not self._stepwise and (p.max_iter or p.max_fun))
            if chose_length and history.stop_reason in (StopReason.EPOCHS, StopReason.EVALUATIONS):
                message = f"Training stopped at {len(history.loss)} iterations, before it converged. Raise max_iter."
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return history

    def _solver(self) -> Solver:
        p, solver, ratio = self.parameters, self.design.solver, self._ratio
        if isinstance(solver, LBFGS):
            return LBFGS(ratio * _given(p.tol, 1e-6), max_evaluations=p.max_fun)
        if isinstance(solver, LevenbergMarquardt):
            return replace(solver, tolerance=_given(p.tol, solver.tolerance))
        assert isinstance(solver, Adam | SGD)
        if not self._recipe_decays:
            solver = replace(solver, weight_decay=0)
        if isinstance(solver, Adam):
            given: dict[str, Any] = {
                name: _given(getattr(p, name), getattr(solver, name)) for name in ("beta_1", "beta_2")
            }
            rate = self.rate if self._steady else solver.learning_rate
            return replace(solver, learning_rate=rate, epsilon=ratio * _given(p.epsilon, solver.epsilon), **given)
        momentum = min(p.momentum, 1 - 1e-12)
        solver = replace(solver, momentum=momentum, nesterov=bool(p.nesterovs_momentum and momentum))
        if not self._steady:
            return solver
        changes = p.learning_rate in ("invscaling", "adaptive")
        clip_norm = solver.clip_norm if p.learning_rate_init is None else None
        return replace(solver, learning_rate=self._sgd_rate if changes else self.rate / ratio, clip_norm=clip_norm)

    def _sgd_rate(self, epoch: int) -> float:
        p = self.parameters
        seen = p.t_ + (epoch - self._first_epoch) * len(self.data)
        slowing = (seen + 1) ** p.power_t if p.learning_rate == "invscaling" else 1
        return float(self.rate / slowing / self._ratio)

    def _end_epoch(self, history: History) -> bool:
        """Whether to stop: when the loss has not gained `tol` for more than `n_iter_no_change` epochs."""
        p = self.parameters
        if self.validation:
            self.scores.append(self.score(self.network, self.validation))
        if p.verbose:
            score = f", validation score = {self.scores[-1]:.6f}" if self.validation else ""
            print(f"Iteration {len(history.loss)}, loss = {history.loss[-1] / self._reported:.8f}{score}")
        if not (self._steady or p.early_stopping):
            return False
        loss = (history.validation_loss or history.loss)[-1] / self._reported
        self._stalled = self._stalled + 1 if loss > self._lowest - _given(p.tol, _TOLERANCE) else 0
        self._lowest = min(self._lowest, loss)
        if self._stalled <= _given(p.n_iter_no_change, _PATIENCE):
            return False
        if isinstance(self.design.solver, SGD) and p.learning_rate == "adaptive" and self.rate > _LOWEST_ADAPTIVE_RATE:
            self.rate, self._stalled = self.rate / 5, 0
            return False
        return True

    def _check_rate(self, history: History) -> None:
        """A rate that is far too high need not overflow. It throws the loss up, and leaves a poor fit."""
        if not self._stepwise or self.parameters.learning_rate_init is None:
            return
        constant, worst = self.data.constant_loss(), max(history.loss)
        if constant and (self.rate >= 1 or (self.rate >= 0.05 and worst > 3 * constant and len(history.loss) >= 10)):
            final = self.network.loss(self.data.x, self.data.y, self.loss, self.data.weight)
            if final > constant * (0.05 if self.rate >= 1 and worst > 2 * constant else 0.9):
                raise DivergenceError(
                    f"The learning rate of {self.parameters.learning_rate_init:g} is too high: the loss rose to "
                    f"{worst / constant:.3g} times that of a constant guess. Lower learning_rate_init, or leave it out."
                )
