"""Checks on what a model file says about a table. Anyone can write one."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from smallnet.errors import InputError
from smallnet.jit.memory import Array


def distinct_values(what: str, values: Any, kinds: tuple[type, ...]) -> tuple[Any, ...]:
    if not isinstance(values, list) or {type(value) for value in values} not in [{kind} for kind in kinds]:
        raise InputError(f"its {what} are not a list of one kind of value.")
    if len(set(values)) < len(values):
        raise InputError(f"its {what} repeat.")
    return tuple(values)


def stored_vectors(tensors: Mapping[str, Array], prefix: str, names: Iterable[str], length: int) -> list[Array]:
    vectors = [tensors[f"{prefix}.{name}"] for name in names]
    if not all(each.shape == (length,) and each.dtype == np.float64 and np.isfinite(each).all() for each in vectors):
        raise InputError(f"its numbers for the {prefix} do not fit its {length} columns.")
    return vectors
