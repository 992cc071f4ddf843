"""Decimal commas and thousands separators. Columns that use them are rewritten as plain numbers."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from smallnet.errors import InputError
from smallnet.tables.table import Table

MARKS = (".", ",")

_SPACES = " \u00a0\u202f'’"  # these group thousands whatever the decimal mark
_GROUPING = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}
_WHOLE = {mark: f"(?:[1-9][0-9]{{0,2}}(?:{grouping}[0-9]{{3}})+|[0-9]+)" for mark, grouping in _GROUPING.items()}
_PATTERNS = {
    mark: f"^[+−-]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?$" for mark, whole in _WHOLE.items()
}
_USUAL_MARK = {",": ".", ";": ","}  # by separator


def is_number(cell: str) -> bool:
    return any(re.match(pattern, cell) for pattern in _PATTERNS.values())


def with_plain_numbers(table: Table, names: Sequence[str], trained_with: str | None = None) -> Table:
    """Rewrite these columns, and no others. Cells such as 2,5 and 0.125 settle their decimal mark, and 1.250 does not.

    If none does, the mark of the table that the model was trained with serves.
    """
    if table.separator is None:
        return table
    fits = {name: fit for name in names if (fit := _fits(table.columns[name]))}
    own = {name: _own_mark(table, name, fit) for name, fit in fits.items()}
    shown = {mark for mark in own.values() if mark}
    usual = _USUAL_MARK.get(table.separator)
    if not shown and trained_with and usual in (None, trained_with):
        shown = {trained_with}
    common = table.decimal or (next(iter(shown)) if len(shown) == 1 else None)
    columns = dict(table.columns)
    for name, fit in fits.items():
        mark, cells = table.decimal or own[name] or _borrowed_mark(table, name, fit["."], common), columns[name]
        if mark == "," and (wrong := fit["."] & ~fit[","]).any():  # left alone, these would pass for numbers
            raise _mixed(table, name, wrong)
        if mark == "," or cells.str.contains(f"[−,{_SPACES}]").any():
            plain = cells.str.replace_all(_GROUPING[mark], "").str.replace(",", ".").str.replace("−", "-")
            columns[name] = plain.zip_with(fit[mark], cells)
    return replace(table, columns=columns, decimal=common)


def _fits(cells: pl.Series) -> dict[str, pl.Series] | None:
    """Which cells are numbers under each mark. None for a column of text, with at most the odd number in it."""
    fit = {mark: cells.str.contains(pattern).fill_null(False) for mark, pattern in _PATTERNS.items()}
    words = cells.str.contains("[0-9]") & ~(fit["."] | fit[","])
    return fit if (fit["."] | fit[","]).sum() > words.sum() else None


def _own_mark(table: Table, name: str, fit: dict[str, pl.Series]) -> str | None:
    points, commas = fit["."] & ~fit[","], fit[","] & ~fit["."]
    if points.any() and commas.any():
        raise _mixed(table, name, points if points.sum() < commas.sum() else commas)
    return "." if points.any() else "," if commas.any() else None


def _borrowed_mark(table: Table, name: str, numeric: pl.Series, common: str | None) -> str:
    """For a column whose cells all read both ways. The separator's usual mark is never taken to group thousands."""
    cells, usual = table.columns[name], _USUAL_MARK.get(table.separator or "")
    doubtful = ".," if usual == "," else ","
    if common:
        doubtful = usual if usual and usual != common else ""
    if doubtful and (two_ways := numeric & cells.str.contains(f"[{doubtful}]")).any():
        row = two_ways.arg_max() or 0
        raise InputError(
            f"{table.place(row, name)}: {cells[row]!r} may have a decimal mark or a thousands separator. "
            'Say which mark is decimal with --decimal "." or --decimal ",".'
        )
    return common or "."


def _mixed(table: Table, name: str, odd: pl.Series) -> InputError:
    row = odd.arg_max() or 0
    return InputError(
        f"{table.place(row, name)}: {table.columns[name][row]!r} has another decimal mark than the rest. "
        "Write all the numbers one way."
    )
