"""Reads CSV and its relatives. Every cell is read as text, and each column is typed later, as a whole."""

import io
import itertools
import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import polars as pl
from bs4 import UnicodeDammit

from smallnet.errors import InputError
from smallnet.files import PathLike
from smallnet.tables.layout import SAMPLE_LINES, Layout, find_layout
from smallnet.tables.table import Table, check_names

MAX_FILE_BYTES = 4_000_000_000

_SPARE_COLUMNS = 3  # read past the table's width, to see rows that are too long


def read_delimited(path: PathLike, expected: Collection[str], encoding: str | None, decimal: str | None) -> Table:
    source, text = str(path), _text(Path(path), encoding)
    if not text or text.isspace():
        raise InputError(f"{source} is empty.")
    lines = list(itertools.islice(re.finditer(r".*\n|.+", text), SAMPLE_LINES))
    layout = find_layout(source, [line[0] for line in lines], expected)
    cells = _cells(source, text[lines[layout.first_line].start() :], layout)
    row_numbers = np.arange(len(cells)) + layout.first_line + 1
    if not (filled := cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()).all():
        cells, row_numbers = cells.filter(filled), row_numbers[filled.to_numpy()]

    if layout.names is None:
        names = [f"column_{n + 1}" if cells[:, n].count() else "" for n in range(layout.width)]
    else:
        names = [name if name.strip(",;") else "" for name in layout.names]  # some exports pad with separators
    # A first column with no name holds a data frame's row numbers. Further on, a value means that cells have shifted.
    for index, (column, name) in enumerate(itertools.zip_longest(cells, names)):
        if index and not name and (stray := column.str.contains("[^,;]")).any():
            raise InputError(
                f"{source}, row {row_numbers[stray.arg_max() or 0]} has a value in column {index + 1}, which has no "
                f"name. Name the column, or put quotes around any cell that holds {layout.separator!r}."
            )
    check_names(source, [name for name in names if name])
    columns = {name: column for name, column in zip(names, cells, strict=False) if name}
    return Table(source, columns, row_numbers, layout.separator, decimal)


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


def _cells(source: str, text: str, layout: Layout) -> pl.DataFrame:
    separator, quoted = layout.separator, '"' in text
    if separator == " ":
        text, separator = re.sub(r'("[^"\n]*")?[ \t]+|("[^"\n]*")', r"\1\2\t", re.sub(r"(?m)^[ \t]+", "", text)), "\t"
    elif quoted and f'{separator} "' in text:  # polars takes a quote after a space for part of the cell
        text = re.sub(r'("[^"]*")| +(?=")', r"\1", text)
    try:
        cells = pl.read_csv(
            text.encode(),
            has_header=False,
            separator=separator,
            schema={str(index): pl.String for index in range(layout.width + _SPARE_COLUMNS)},
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
    except pl.exceptions.PolarsError:
        raise _stray_quote(source, text, layout) from None
    # Two ditto marks make one cell of all that lies between them, which starts and ends where cells do.
    swallowed = pl.all().str.contains(f"(?s)^[{separator}\n].*[{separator}\n]$") & pl.all().str.contains("\n")
    if quoted and cells.select(pl.any_horizontal(swallowed).any()).item():
        raise _stray_quote(source, text, layout)
    return cells.select(pl.all().str.strip_chars().replace("", None))


def _stray_quote(source: str, text: str, layout: Layout) -> InputError:
    odd = next((n for n, line in enumerate(io.StringIO(text), layout.first_line + 1) if line.count('"') % 2), None)
    return InputError(
        f"{source}{f', line {odd},' if odd else ''} has a stray quotation mark. "
        'Put the whole cell in quotes, and write each mark inside it twice: "5"" pipe".'
    )
