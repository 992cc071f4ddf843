"""A table from a file or a data frame, and its columns as numbers or as labels."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import polars as pl

from smallnet.errors import InputError, suggestion
from smallnet.jit.memory import Array

Label: TypeAlias = str | int | float | bool

MAX_COLUMNS = 20_000
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "?", "-")  # in lower case. "None" is an ordinary word.


@dataclass(frozen=True)
class Table:
    source: str  # what messages call it
    cells: pl.DataFrame  # text from a file; text, numbers or booleans from a data frame
    row_numbers: Array  # as the user would count them
    unsure: dict[str, str]  # columns whose numbers can be read two ways, each with the message that says so

    def __len__(self) -> int:
        return len(self.row_numbers)

    def find(self, name: str) -> str:
        """The column of this name. Letter case, spaces and underscores matter only where they tell columns apart."""
        columns = self.cells.columns
        if name in columns:
            return name
        if len(alike := [column for column in columns if _folded(column) == _folded(name)]) == 1:
            return alike[0]
        listed = ", ".join(map(repr, columns[:12])) + (", …" if len(columns) > 12 else "")
        raise InputError(f"{self.source} has no column {name!r}.{suggestion(name, columns)} Its columns: {listed}.")

    def find_all(self, names: Sequence[str]) -> list[str]:
        known = set(self.cells.columns)
        found = [name if name in known else self.find(name) for name in names]
        for column, count in Counter(found).items():
            if count > 1:
                wanted = " and ".join(repr(name) for name, each in zip(names, found, strict=True) if each == column)
                raise InputError(f"{self.source} has only the one column {column!r} for {wanted}.")
        return found

    def where(self, keep: Array) -> "Table":
        return replace(self, cells=self.cells.filter(keep), row_numbers=self.row_numbers[keep])

    def place(self, row: int, column: str) -> str:
        return f"{self.source}, row {self.row_numbers[row]}, column {column!r}"

    def is_missing(self, column: str) -> Array:
        return self.cells[column].cast(pl.String).str.to_lowercase().is_in(MISSING).fill_null(True).to_numpy()

    def numbers_or_nan(self, column: str) -> Array:
        if column in self.unsure:
            raise InputError(self.unsure[column])
        return self.cells[column].cast(pl.Float64, strict=False).to_numpy()

    def numbers(self, columns: Sequence[str], if_text: str) -> Array:
        """(rows, columns) in float64, all finite. `if_text` is the way forward for a column with no numbers."""
        matrix = np.empty((len(self), len(columns)), order="F")
        for index, column in enumerate(columns):
            matrix[:, index] = values = self.numbers_or_nan(column)
            if (wrong := ~np.isfinite(values)).any():
                row, missing = int(wrong.argmax()), self.is_missing(column)
                cell = self.cells[column][row]
                if missing[row]:
                    raise InputError(f"{self.place(row, column)} has no value. Fill it in, or remove the row.")
                if wrong.all():
                    raise InputError(f"{self.place(row, column)}: {cell!r} is not a number. {if_text}")
                raise InputError(
                    f"{self.place(row, column)}: {cell!r} is not a finite number. Correct it, or remove the row."
                )
        return matrix

    def labels(self, column: str) -> tuple[list[Label], Array]:
        """The column's distinct values in order, and each row's place among them. "1" and "1.0" are one value."""
        cells = self.cells[column]
        if cells.dtype == pl.String:
            numbers = cells.cast(pl.Float64, strict=False)
            if not numbers.has_nulls() and (numbers.abs() < 2**53).all():
                cells = numbers
        if cells.dtype.is_float() and ((cells == cells.round()) & (cells.abs() < 2**53)).all():
            cells = cells.cast(pl.Int64)
        return cells.unique().sort().to_list(), cells.rank("dense").to_numpy().astype(np.int64) - 1


def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", "", name).casefold()


def check_names(source: str, names: Sequence[str]) -> None:
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{source} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{source} has {count} columns named {name!r}. Give each its own name.")
