"""Whatever a caller passes as a table."""

import functools
import os
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from smallnet.errors import InputError, check_choice
from smallnet.tables.decimals import MARKS
from smallnet.tables.delimited import read_delimited
from smallnet.tables.table import Table, check_names

TableLike: TypeAlias = Any  # a path, a pandas, polars or Arrow table, or a dictionary of columns


def as_table(
    data: TableLike, expected: Collection[str] = (), encoding: str | None = None, decimal: str | None = None
) -> Table:
    """`expected` names some of its columns, which tells a file's header from its data."""
    if _first_user() != os.getpid():
        raise InputError(
            "Tables cannot be read in a process forked from one that has read them: polars would hang. "
            'Use multiprocessing.get_context("spawn"), or joblib.'
        )
    if decimal is not None:
        check_choice("decimal mark", decimal, MARKS)
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return read_delimited(data, expected, encoding, decimal)
    pairs = list(data.items()) if isinstance(data, Mapping) else _frame_columns(data)
    check_names("The table", [str(name) for name, _ in pairs])
    columns = {str(name): _series(str(name), np.atleast_1d(values)) for name, values in pairs}
    if len(lengths := set(map(len, columns.values()))) > 1:
        raise InputError(f"The table's columns differ in length: {sorted(lengths)}.")
    if not any(lengths):
        raise InputError("The table has no rows.")
    return Table("The table", columns, np.arange(*lengths))


_first_user = functools.cache(os.getpid)


def _frame_columns(data: TableLike) -> list[tuple[str, Any]]:
    import narwhals  # only data frames need it

    try:
        frame = narwhals.from_native(data, eager_only=True)
    except TypeError:
        raise InputError(
            f"A table is a path, a data frame or a dictionary of columns, not {type(data).__name__}."
        ) from None
    except ValueError as error:
        raise InputError(f"The table cannot be read: {error}") from None
    columns = []
    for column in frame.iter_columns():
        values = column.to_numpy()
        if values.dtype == object:  # pandas has several markers for a missing value
            values = np.where(column.is_null().to_numpy(), np.array(None), values)
        columns.append((column.name, values))
    return columns


def _series(name: str, values: Any) -> pl.Series:
    if values.ndim != 1:
        raise InputError(f"The table's column {name!r} has shape {values.shape}, but it must be flat.")
    if values.dtype.kind in "fiub":
        return pl.Series(values.astype(np.float64, copy=False) if values.dtype.kind == "f" else values)
    return pl.Series("", [None if value is None else str(value).strip() for value in values], pl.String)
