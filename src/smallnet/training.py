"""The decisions of a fit: when to stop, which weights to keep, and what counts as divergence."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum

from smallnet.engine.state import State
from smallnet.engine.sweep import Sweep
from smallnet.errors import DivergenceError

_RUNAWAY = 1e10  # times the square of the data's largest value: a loss that is finite, but only just


class StopReason(StrEnum):
    EPOCHS = "epochs"  # all the epochs that were asked for are done
    NO_IMPROVEMENT = "no_improvement"  # `patience` ran out
    CALLBACK = "callback"  # `on_epoch` returned True


@dataclass
class History:
    """One fit, epoch by epoch. Losses are weighted means over rows, without penalties.

    `loss` is summed while the weights change, with dropout on. `validation_loss` is measured after
    each epoch. `best_epoch` indexes the lowest validation loss, or the lowest `loss` if there is none.
    """

    loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    best_epoch: int = 0
    stop_reason: StopReason = StopReason.EPOCHS


@dataclass(frozen=True)
class Fit:
    state: State
    training: Sweep
    validation: Sweep | None
    magnitude: float
    epochs: int
    patience: int | None
    min_delta: float
    on_epoch: Callable[[History], object] | None
    progress: Callable[[float], object] | None

    def run(self) -> History:
        history = History()
        watched = history.validation_loss if self.validation else history.loss
        best = self.state.copy() if self.patience else None
        to_beat, improved_at = math.inf, 0
        # With nothing to decide between epochs, one call of the kernel may span many.
        stride = 1 if self.validation or self.patience or self.on_epoch else self.epochs
        for start in range(0, self.epochs, stride):
            self._train(history, stride)
            if self.validation:
                history.validation_loss.append(self._checked(self.validation.measure(), start + 1))
            history.best_epoch = min(history.best_epoch, *range(start, start + stride), key=watched.__getitem__)
            if best and history.best_epoch == start:
                best.assign(self.state)
            if watched[-1] < to_beat - self.min_delta:
                to_beat, improved_at = watched[-1], start
            if self.on_epoch and self.on_epoch(history):
                history.stop_reason = StopReason.CALLBACK
                break
            if self.patience and start - improved_at >= self.patience:
                history.stop_reason = StopReason.NO_IMPROVEMENT
                break
        if best:
            self.state.assign(best)
        if not self.state.is_finite():  # the last step comes after the last loss
            raise _diverged(len(history.loss), "the weights overflowed")
        return history

    def _train(self, history: History, epochs: int) -> None:
        before = len(history.loss)
        for done, losses in self.training.epochs(epochs):
            for loss in losses:
                history.loss.append(self._checked(loss, len(history.loss) + 1))
            if self.progress:
                self.progress((before + done) / self.epochs)

    def _checked(self, loss: float, epoch: int) -> float:
        if not math.sqrt(abs(loss) / _RUNAWAY) < 1 + self.magnitude:
            raise _diverged(epoch, f"the loss reached {loss:.3g}")
        return loss


def _diverged(epoch: int, sign: str) -> DivergenceError:
    return DivergenceError(
        f"Training diverged in epoch {epoch}: {sign}. "
        "Use a lower learning rate, and scale inputs and targets to a spread of about 1."
    )
