"""Decimal commas and thousands separators. Columns that use them are rewritten as plain numbers."""

import re
from dataclasses import replace

import polars as pl

from smallnet.errors import check_choice
from smallnet.tables.table import MISSING, Table

_SPACES = " \u00a0\u202f'’"  # these group thousands whatever the decimal mark
_GROUPING = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}
_WHOLE = {mark: f"(?:[1-9][0-9]{{0,2}}(?:{grouping}[0-9]{{3}})+|[0-9]+)" for mark, grouping in _GROUPING.items()}
_PATTERNS = {
    mark: f"^[+−-]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?$" for mark, whole in _WHOLE.items()
}


def is_number(cell: str) -> bool:
    return any(re.match(pattern, cell) for pattern in _PATTERNS.values())


def with_plain_numbers(table: Table, decimal: str | None, separator: str) -> Table:
    """One decimal mark holds for the whole table. Cells such as 2,5 and 0.125 settle it, and 1.250 does not."""
    if decimal is not None:
        check_choice("decimal mark", decimal, _PATTERNS)
    cells = table.cells
    plain = cells.select(pl.all().cast(pl.Float64, strict=False).null_count() == pl.all().null_count()).row(0)
    if all(plain) and (decimal or ("." if separator != ";" else None)) == ".":
        return table
    fits = {mark: cells.select(pl.all().str.contains(pattern)) for mark, pattern in _PATTERNS.items()}
    votes = {
        mark: sum((fits[mark][name] & ~fits[other][name]).sum() for name in cells.columns)
        for mark, other in (".,", ",.")
    }
    mark = decimal or ("," if votes[","] > votes["."] else ".")
    settled = decimal is not None or votes["."] != votes[","]
    columns, unsure = [], {}
    for column in cells:
        numeric = fits[mark][column.name].fill_null(False)
        present = ~column.str.to_lowercase().is_in(MISSING).fill_null(True)
        if 2 * numeric.sum() < present.sum():
            columns.append(column)  # text, with the odd number in it
            continue
        # Outside files with semicolons, a point is a decimal point unless something says otherwise.
        two_ways = numeric & column.str.contains("[.,]" if separator == ";" else ",")
        if not settled and two_ways.any():
            row = two_ways.arg_max() or 0
            unsure[column.name] = (
                f"{table.place(row, column.name)}: {column[row]!r} may have a decimal mark or a thousands separator. "
                'Say which mark is decimal with --decimal "." or --decimal ",".'
            )
        elif mark == "," and (strays := ~numeric & fits["."][column.name].fill_null(False)).any():
            row = strays.arg_max() or 0
            unsure[column.name] = (
                f"{table.place(row, column.name)}: {column[row]!r} has a decimal point, and other cells have "
                "decimal commas. Write all its numbers one way."
            )
        rewritten = column.str.replace_all(_GROUPING[mark], "").str.replace(",", ".").str.replace("−", "-")
        columns.append(column if column.name in unsure else rewritten.zip_with(numeric, column))
    return replace(table, cells=pl.DataFrame(columns), unsure=unsure)
