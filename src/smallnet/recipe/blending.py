"""How much each kind of model counts, from its predictions for rows that it did not train on."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from smallnet.jit.memory import Array
from smallnet.recipe.data import Data, softmax

_VOTES = 8
_LEAST_GAIN = 0.002  # of the loss: for less, another kind is not worth its time at prediction


def choose_shares(data: Data, outputs: Mapping[str, Array], scatter: Mapping[str, float]) -> dict[str, float]:
    """Shares that add up to 1. Each vote in turn goes to the kind that then lowers the loss most.

    `scatter` is the variance among a kind's networks, where known. Their mean is spared that much squared error.
    """
    scaled = {name: each.astype(np.float64) * sharpness(data, each) for name, each in outputs.items()}
    votes: Counter[str] = Counter()
    total, best, lowest = np.zeros((len(data), data.outputs)), votes, np.inf
    for count in range(1, _VOTES + 1):
        losses = {name: data.row_losses((total + each) / count).mean() for name, each in scaled.items()}
        for name in losses:
            spared = sum(((votes[kind] + (kind == name)) / count) ** 2 * each for kind, each in scatter.items())
            losses[name] -= min(spared, losses[name] / 2)
        winner = min(losses, key=losses.__getitem__)
        total, votes = total + scaled[winner], votes + Counter([winner])
        if losses[winner] < lowest * (1 - _LEAST_GAIN):
            best, lowest = votes, losses[winner]
    return {name: count / best.total() for name, count in best.items()}


def sharpness(data: Data, scores: Array) -> float:
    """The factor on class scores that gives the lowest log loss (temperature scaling). 1 for numbers.

    Each label counts as slightly doubtful, as in Platt's method, or a flawless run would ask for certainty.
    """
    if not data.has_classes:
        return 1.0
    step = 1 + scores.size // 200_000
    labels, scores = data.y[::step], scores[::step].astype(np.float64)
    doubt = 1 / (len(labels) + 2)
    wanted = (1 - doubt) * scores[np.arange(len(labels)), labels].mean() + doubt * scores.mean()
    low, high = 1e-3, 8.0
    for _ in range(16):  # the loss is convex, and its slope is the expected score less the wanted one
        middle = (low * high) ** 0.5
        expected = (softmax(middle * scores) * scores).sum(axis=1).mean()
        low, high = (low, middle) if expected > wanted else (middle, high)
    return float(low)
