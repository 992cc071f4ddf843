"""Reads CSV and its relatives. Every cell is read as text, and each column is typed later, as a whole."""

import csv
import io
import itertools
import re
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
from bs4 import UnicodeDammit

from smallnet.errors import InputError
from smallnet.files import PathLike
from smallnet.tables.decimals import is_number, with_plain_numbers
from smallnet.tables.table import MISSING, Table, check_names

MAX_FILE_BYTES = 4_000_000_000

_SEPARATORS = "\t;|, "  # where two fit as well, the first wins: commas beside semicolons are decimal commas
_SAMPLE_LINES = 200


def read_delimited(path: PathLike, encoding: str | None = None, decimal: str | None = None) -> Table:
    source, text = str(path), _text(Path(path), encoding)
    if not text.strip():
        raise InputError(f"{source} is empty.")
    lines = list(itertools.islice(re.finditer(r".*\n|.+", text), _SAMPLE_LINES))
    separator, width, skipped = _layout(source, [line[0] for line in lines])
    text = text[lines[skipped].start() :]
    if separator == " ":
        text, separator = re.sub(r'("[^"\n]*")?[ \t]+|("[^"\n]*")', r"\1\2\t", re.sub(r"(?m)^[ \t]+", "", text)), "\t"
    elif f'{separator} "' in text:  # polars takes a quote after a space for part of the cell
        text = re.sub(r'("[^"]*")| +(?=")', r"\1", text)
    cells = _cells(source, text, separator, width, skipped)
    table = _named(source, cells, np.arange(len(cells)) + skipped + 1)
    return with_plain_numbers(table, decimal, separator)


def _text(path: Path, encoding: str | None) -> str:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(f"{path} has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}.")
    data = path.read_bytes()
    if encoding is None:
        # A byte-order mark, then these in order. Statistical detectors take short UTF-8 files for Windows-1252.
        text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""
    else:
        try:
            text = data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{path} cannot be read as {encoding}: {error}.") from None
    if "\0" in text:
        raise InputError(f"{path} is not a text table. Save it as CSV, or name its encoding with --encoding.")
    return io.StringIO(text, newline=None).read() if "\r" in text else text


def _layout(source: str, lines: list[str]) -> tuple[str, int, int]:
    """The separator, the number of columns, and the number of lines above the table."""
    candidates = []
    for separator in _SEPARATORS:
        reader = csv.reader((line.strip().replace("\t", " ") + "\n" for line in lines) if separator == " " else lines,
                            delimiter=separator, skipinitialspace=True)  # fmt: skip
        rows, start = {}, 0
        try:
            for row in reader:
                if filled := [index for index, cell in enumerate(row) if cell.strip()]:
                    rows[start] = len(row), len(filled)
                start = reader.line_num
        except csv.Error:
            continue
        if rows:
            width, count = max(Counter(length for length, _ in rows.values()).items(), key=lambda pair: pair[::-1])
            share = count / len(rows) if width > 1 else 0
            # Spaces stand within cells and titles too, so they separate only where nothing else does.
            candidates.append((min(share, 0.5) if separator == " " else share, separator, width, rows))
    if not candidates:
        raise InputError(
            f"{source} does not begin with a table: it is blank for {_SAMPLE_LINES} lines, or has a huge cell."
        )
    _, separator, width, rows = max(candidates, key=lambda candidate: candidate[0])
    check_names(source, [str(index) for index in range(width)])
    usual = float(np.median([filled for length, filled in rows.values() if length == width]))
    first = next(
        line for line, (length, filled) in rows.items() if filled >= usual or (length >= width and filled > usual * 0.6)
    )
    return separator, max(width, rows[first][0]), first


def _cells(source: str, text: str, separator: str, width: int, skipped: int) -> pl.DataFrame:
    schema = {str(index): pl.String for index in range(width + 1)}  # one more, to see rows that are too long
    try:
        cells = pl.read_csv(
            text.encode(),
            has_header=False,
            separator=separator,
            schema=schema,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
    except pl.exceptions.PolarsError:
        odd = next((n for n, line in enumerate(io.StringIO(text), skipped + 1) if line.count('"') % 2), None)
        raise InputError(
            f"{source}{f', line {odd},' if odd else ''} has a stray quotation mark. "
            'Put the whole cell in quotes, and write each mark inside it twice: "5"" pipe".'
        ) from None
    cells = cells.select(pl.all().str.strip_chars().replace("", None))
    if (spare := cells[str(width)].is_not_null()).any():
        raise InputError(
            f"{source}, row {skipped + 1 + (spare.arg_max() or 0)} has more than the table's {width} cells. "
            f"Put quotes around any cell that holds {separator!r}."
        )
    return cells.drop(str(width))


def _named(source: str, cells: pl.DataFrame, row_numbers: np.ndarray) -> Table:
    """Take the names from the first row, unless it is data, and drop rows and columns that are empty."""
    filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if not filled.all():
        cells, row_numbers = cells.filter(filled), row_numbers[filled.to_numpy()]
    names = [f"column_{number}" for number in range(1, cells.width + 1)]
    if _is_header(cells.head(_SAMPLE_LINES)):
        # Columns with no name are a data frame's row numbers or stray cells: never inputs.
        names = [name or "" for name in cells.row(0)]
        cells, row_numbers = cells[1:], row_numbers[1:]
    else:
        names = [name if column.is_not_null().any() else "" for name, column in zip(names, cells, strict=True)]
    if cells.is_empty():
        raise InputError(f"{source} has column names and no rows.")
    kept = {column: name for column, name in zip(cells.columns, names, strict=True) if name}
    check_names(source, list(kept.values()))
    return Table(source, pl.DataFrame([cells[column].alias(name) for column, name in kept.items()]), row_numbers, {})


def _is_header(sample: pl.DataFrame) -> bool:
    """A first row is data if it has a number, and its words all stand again further down their columns."""
    numbers, new_words = 0, 0
    for first, *rest in (column.to_list() for column in sample):
        if first is not None and first.lower() not in MISSING:
            numbers += is_number(first)
            words_below = any(cell is not None and not is_number(cell) for cell in rest)
            new_words += not is_number(first) and first not in rest and (bool(rest) and not words_below)
    return not numbers or new_words > 0
