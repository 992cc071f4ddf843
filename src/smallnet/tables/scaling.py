"""Standardising, always in float64: in float32, timestamps near 1.7e9 lose their seconds."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from smallnet.errors import InputError
from smallnet.jit.memory import Array

_FARTHEST = 1e12  # standard deviations. A value beyond this is treated as this, so that no network overflows.


@dataclass(frozen=True)
class Scaling:
    """Each column's mean and standard deviation. A constant column has a spread of 0, and always maps to 0."""

    centre: Array
    spread: Array

    @classmethod
    def of(cls, values: Array) -> "Scaling":
        low, high = values.min(axis=0), values.max(axis=0)
        # A power of two near each column's size: dividing by it is exact, and keeps squares within range.
        unit = np.ldexp(1.0, np.frexp(np.maximum(-low, high))[1] - 1)
        moments = np.array([(column.mean(), column.std()) for column in map(np.divide, values.T, unit)]).T * unit
        return cls(np.where(low == high, low, moments[0]), np.where(low == high, 0, moments[1]))

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array], prefix: str, columns: int) -> "Scaling":
        centre, spread = tensors[f"{prefix}.centre"], tensors[f"{prefix}.spread"]
        for array in centre, spread:
            if array.shape != (columns,) or array.dtype != np.float64 or not np.isfinite(array).all():
                raise InputError(f"its scaling of {prefix} does not fit its {columns} columns.")
        return cls(centre, spread)

    def tensors(self, prefix: str) -> dict[str, Array]:
        return {f"{prefix}.centre": self.centre, f"{prefix}.spread": self.spread}

    def apply(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            scaled = np.divide(values - self.centre, self.spread, out=np.zeros_like(values), where=self.spread > 0)
        return np.asarray(np.clip(scaled, -_FARTHEST, _FARTHEST, out=scaled))

    def undo(self, scaled: Array) -> Array:
        return np.asarray(scaled * self.spread + self.centre)
