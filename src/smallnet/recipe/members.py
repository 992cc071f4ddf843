"""One member of an ensemble: a network trained without one fold, and its predictions for that fold."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from smallnet.jit.memory import Array
from smallnet.network import Network
from smallnet.recipe.data import Data
from smallnet.recipe.designs import Design
from smallnet.solvers import StopReason

_CHECKPOINTS = 25


class Member(NamedTuple):
    network: Network
    unseen: Array  # raw outputs for the fold that it did not train on


def train_member(
    design: Design, data: Data, held_out: Array, seed: int, progress: Callable[[float], object]
) -> list[Member]:
    """One for each of the design's kinds: the best checkpoint on the fold, and perhaps the last.

    Scoring that checkpoint on the rows that chose it would flatter it. So each half of the fold is
    predicted by the checkpoint that the other half chooses.
    """
    network, fold = design.network(data, seed, threads=1), data.take(held_out)
    rows = design.sample(np.delete(np.arange(len(data), dtype=np.int32), held_out), seed)
    # Evidence sets the right decay with no rows held out, and so does the penalty on a linear model.
    runs_through = not design.hidden or design.solver_name == "bayesian"
    stops = np.linspace(0, design.epochs, 2 if runs_through or len(fold) < 10 else _CHECKPOINTS + 1).round().astype(int)
    unseen, lowest, best = np.empty((len(fold), data.outputs), np.float32), np.full(3, np.inf), network.get_weights()
    for stop in np.unique(stops)[1:]:
        start = network.epochs_trained
        history = network.fit(
            data.x,
            data.y,
            rows=rows,
            loss=data.loss,
            solver=design.solver,
            batch_size=design.batch_size,
            epochs=stop - start,
            l2=design.l2,
            progress=lambda done, start=start, stop=stop: progress((start + done * (stop - start)) / design.epochs),  # type: ignore[misc]
        )
        outputs = network.predict(fold.x, raw=True)
        losses = fold.row_losses(outputs)
        totals = np.array([losses[1::2].sum(), losses[::2].sum(), losses.sum()])
        for half in np.flatnonzero(totals[:2] <= lowest[:2]):
            unseen[half::2] = outputs[half::2]
        if totals[2] <= lowest[2]:
            best = network.get_weights()
        lowest = np.minimum(lowest, totals)
        if history.stop_reason != StopReason.EPOCHS:
            break
    last = [Member(copy.deepcopy(network), outputs)] if design.also_last else []
    network.set_weights(best)
    progress(1.0)
    return [Member(network, unseen), *last]
