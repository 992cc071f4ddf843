"""The rows of one fit, in the user's units."""

from typing import Any, NamedTuple

import numpy as np

from smallnet.errors import InputError
from smallnet.jit.memory import Array

MAX_DENSE_BYTES = 8_000_000_000

_MOST_MERGED_ROWS = 5000


class Examples(NamedTuple):
    x: Array
    y: Array
    weight: Array | None

    def with_weight(self) -> "Examples":
        """Without the rows of zero weight, which must not sway the scaling either."""
        if self.weight is None or (keep := self.weight > 0).all():
            return self
        if not keep.any():
            raise InputError("sample_weight is zero for every row, which leaves nothing to fit.")
        return Examples(self.x[keep], self.y[keep], self.weight[keep])

    def merged(self) -> "Examples":
        """A small table in sorted order, with each repeated row as one of more weight.

        A weight of 2 then gives the very same model as a repeat, and no row is validated against its own copy.
        """
        if len(self.x) > _MOST_MERGED_ROWS:
            return self
        _, kept, places = np.unique(np.column_stack([self.x, self.y]), axis=0, return_index=True, return_inverse=True)
        weight = np.bincount(places.ravel(), self.weight).astype(np.float64)
        return Examples(self.x[kept], self.y[kept], None if (weight == 1).all() else weight)


def dense(matrix: Any) -> Array:
    if isinstance(matrix, np.ndarray):
        return matrix
    if (size := matrix.shape[0] * matrix.shape[1] * matrix.dtype.itemsize) > MAX_DENSE_BYTES:
        raise InputError(
            f"Sparse input is made dense, which would take {size / 1e9:,.0f} GB, and the limit is "
            f"{MAX_DENSE_BYTES / 1e9:.0f} GB. Use partial_fit on fewer rows at a time, or TruncatedSVD first."
        )
    return np.asarray(matrix.toarray())
