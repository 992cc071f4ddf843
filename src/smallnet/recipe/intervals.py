"""Prediction intervals from out-of-fold residuals: conformal, and wider where the networks disagree."""

import math
from typing import NamedTuple

import numpy as np

from smallnet.jit.memory import Array

COVERAGE = 0.9

# Disagreement among a few networks is a noisy sign of error, so it starts to count only well above
# its usual level, and once it is no longer negligible beside the error itself.
_USUAL_VARIANCES = 10
_SHARE_OF_ERROR = 0.1
_MOST_AVERAGED_OUT = 0.6
_LEAST_ROWS = 100  # to allow for averaging. With fewer, choosing the blend has shrunk the residuals already.


class Intervals(NamedTuple):
    """The half-width for each target is factor·√(floor + the networks' variance)."""

    factor: Array
    floor: Array

    @classmethod
    def calibrate(cls, residuals: Array, variance: Array) -> "Intervals":
        floor = _USUAL_VARIANCES * np.median(variance, axis=0) + _SHARE_OF_ERROR * np.mean(residuals**2, axis=0) + 1e-30
        scores, rows = np.sort(np.abs(residuals) / np.sqrt(floor + variance), axis=0), len(residuals)
        rank = math.ceil(COVERAGE * (rows + 1))
        # Under nine rows, even the largest residual is too small. It is stretched by the shortfall.
        factor = scores[rank - 1] if rank <= rows else scores[-1] * 9 / rows
        # The residuals are those of single folds' networks. Their mean is spared the part on which they disagree.
        averaged_out = np.mean(variance / (floor + variance), axis=0) / (np.mean(scores**2, axis=0) + 1e-30)
        return cls(factor * np.sqrt(1 - np.minimum(averaged_out, _MOST_AVERAGED_OUT) * (rows >= _LEAST_ROWS)), floor)

    def half_widths(self, variance: Array) -> Array:
        return np.asarray(self.factor * np.sqrt(self.floor + variance))
