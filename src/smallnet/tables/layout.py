"""Finds a text table's separator, where it starts, and whether its first row holds names."""

import csv
from collections import Counter
from collections.abc import Collection
from statistics import median
from typing import NamedTuple, TypeAlias

from smallnet.errors import InputError
from smallnet.tables.decimals import is_number
from smallnet.tables.table import MISSING, check_names, folded

SAMPLE_LINES = 200
_SEPARATORS = "\t;|, "  # where two fit as well, the first wins: commas beside semicolons are decimal commas

_Rows: TypeAlias = dict[int, list[str]]  # the rows that are not empty, by the line that each starts on


class Layout(NamedTuple):
    separator: str
    width: int
    first_line: int  # of data, from 0
    names: list[str] | None


def find_layout(source: str, lines: list[str], expected: Collection[str]) -> Layout:
    """From the first lines. A row that holds the `expected` names is the header, whatever it looks like."""
    candidates = [(separator, rows) for separator in _SEPARATORS if (rows := _split(lines, separator))]
    if not candidates:
        raise InputError(
            f"{source} does not begin with a table: it is blank for {SAMPLE_LINES} lines, or has a huge cell."
        )
    separator, rows = max(candidates, key=lambda candidate: _regularity(*candidate))
    width = _usual_width(rows)[0]
    check_names(source, [str(index) for index in range(width)])
    usual = median(_filled(row) for row in rows.values() if len(row) == width)
    wanted = {folded(name) for name in expected}

    def has_names(row: list[str]) -> bool:
        return bool(wanted) and wanted <= set(map(folded, row)) and 2 * len(row) > usual

    def is_title(line: int) -> bool:
        row = rows[line]
        if has_names(row) or _filled(row) >= usual:
            return False
        return len(row) < width or (_filled(row) <= 0.6 * usual and not all(is_number(cell) for cell in row if cell))

    first = next(line for line in rows if not is_title(line))
    # A comment or a title may be as wide as the table, or name a column in passing.
    named = [line for line, row in rows.items() if has_names(row) and not any(map(is_number, row))]
    first = next((line for line in named if len(rows[line]) == width), named[0] if named else first)
    below = {line: row for line, row in rows.items() if line > first}
    if not (has_names(rows[first]) or _looks_like_names(rows[first], list(below.values()))):
        return Layout(separator, max(width, len(rows[first])), first, None)
    if not below:
        raise InputError(f"{source} has column names and no rows.")
    names, width = rows[first], _usual_width(below)[0]
    reach = median(max(index for index, cell in enumerate(row, 1) if cell) for row in below.values())
    if len(names) < reach or (separator == " " and len(names) > width):
        raise InputError(
            f"{source}, row {first + 1} has {len(names)} names for rows of {width} cells. "
            "Give each column one name, in quotes if it has a space."
        )
    return Layout(separator, max(width, len(names)), min(below), names)


def _split(lines: list[str], separator: str) -> _Rows:
    lines = [line.removeprefix("# ") for line in lines]  # as numpy.savetxt writes its header
    if separator == " ":
        lines = [line.lstrip("#").strip().replace("\t", " ") + "\n" for line in lines]
    reader, rows, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), {}, 0
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                rows[start] = cells
            start = reader.line_num
    except csv.Error:
        return {}
    return rows


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _usual_width(rows: _Rows) -> tuple[int, int]:
    """And how many rows have it."""
    return max(Counter(map(len, rows.values())).items(), key=lambda pair: pair[::-1])


def _regularity(separator: str, rows: _Rows) -> float:
    width, count = _usual_width(rows)
    share = count / len(rows) if width > 1 else 0
    return min(share, 0.5) if separator == " " else share  # spaces stand within cells and titles too


def _looks_like_names(first: list[str], below: list[list[str]]) -> bool:
    """It has no numbers, or it has a word above a column of numbers."""

    def is_word(cell: str) -> bool:
        return cell.lower() not in MISSING and not is_number(cell)

    def heads_numbers(index: int) -> bool:
        cells = [row[index] for row in below if index < len(row)]
        return any(map(is_number, cells)) and not any(map(is_word, cells))

    return not any(map(is_number, first)) or any(is_word(cell) and heads_numbers(n) for n, cell in enumerate(first))
