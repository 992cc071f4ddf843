"""Dense factorisations for Levenberg-Marquardt. The long ones go through NumPy, since SciPy's hold the GIL."""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from smallnet.jit.memory import Array
from smallnet.jit.threads import interruptibly

_QUICK = 1000  # the largest matrix that Ctrl-C can wait for


@functools.cache
def _lapack() -> Any:
    from scipy.linalg import lapack  # takes a quarter of a second

    return lapack


def cholesky(matrix: Array, diagonal: Array) -> Array | None:
    """The lower factor of matrix + diag(diagonal), or None if that is not positive definite."""

    def factorise() -> Array | None:
        shifted = matrix.copy()
        shifted.flat[:: len(matrix) + 1] += diagonal
        try:
            return np.linalg.cholesky(shifted.T)  # symmetric, and this is the order that LAPACK wants
        except np.linalg.LinAlgError:
            return None

    return factorise() if len(matrix) <= _QUICK else interruptibly(factorise)


def solve(factor: Array, vector: Array) -> Array:
    return np.asarray(_lapack().dpotrs(factor.T, vector)[0])


def inverse_diagonal(factor: Array) -> Array:
    """The diagonal of the inverse of factor·factorᵀ."""
    inverse = _invert_lower(factor) if len(factor) <= _QUICK else interruptibly(lambda: _invert_lower(factor))
    return np.asarray(np.einsum("ij,ij->j", inverse, inverse))


def _invert_lower(factor: Array) -> Array:
    if len(factor) <= _QUICK:
        return np.asarray(_lapack().dtrtri(factor.T)[0].T)
    half, inverse = len(factor) // 2, np.zeros_like(factor)
    inverse[:half, :half], inverse[half:, half:] = (
        _invert_lower(factor[:half, :half]),
        _invert_lower(factor[half:, half:]),
    )
    inverse[half:, :half] = -inverse[half:, half:] @ (factor[half:, :half] @ inverse[:half, :half])
    return inverse


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    _lapack()  # SciPy has a BLAS of its own, which must be loaded to be found
    return ThreadpoolController()


class _OneBlasThread:
    """smallnet shares out the work itself. BLAS threads would spin against its own, and change the last bits.

    The limit holds for the whole process, so it is set by the first fit to begin and lifted by the last to end.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._limit = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        pools = _thread_pools()
        with self._lock:
            if not self._users:
                self._limit.enter_context(pools.limit(limits=1, user_api="blas"))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.close()


one_blas_thread = _OneBlasThread()
