"""Whatever a caller passes as a table."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from smallnet.errors import InputError
from smallnet.tables.delimited import read_delimited
from smallnet.tables.table import Table, check_names

TableLike: TypeAlias = Any  # a path, a pandas, polars or Arrow table, or a dictionary of columns


def as_table(data: TableLike, *, encoding: str | None = None, decimal: str | None = None) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return read_delimited(data, encoding, decimal)
    columns = data.items() if isinstance(data, Mapping) else _frame_columns(data)
    series = [_series(str(name), np.atleast_1d(values)) for name, values in columns]
    check_names("The table", [each.name for each in series])
    if len(lengths := {len(each) for each in series}) > 1:
        raise InputError(f"The table's columns differ in length: {sorted(lengths)}.")
    if not any(lengths):
        raise InputError("The table has no rows.")
    return Table("The table", pl.DataFrame(series), np.arange(*lengths), {})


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
        return pl.Series(name, values.astype(np.float64) if values.dtype.kind == "f" else values)
    return pl.Series(name, [None if value is None else str(value).strip() for value in values], pl.String)
