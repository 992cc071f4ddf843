"""Writes predictions as CSV that a spreadsheet opens as data, never as formulas."""

from typing import BinaryIO

import polars as pl

_FORMULA = r"^[=+\-@\t\r]"


def _as_text(cells: pl.Expr) -> pl.Expr:
    """A leading apostrophe tells a spreadsheet that what follows is text."""
    is_formula = cells.str.contains(_FORMULA) & ~cells.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    return pl.when(is_formula & (cells != "-")).then("'" + cells).otherwise(cells).name.keep()


def write_csv(frame: pl.DataFrame, stream: BinaryIO) -> None:
    names = pl.DataFrame({"name": frame.columns}).select(_as_text(pl.col("name"))).transpose()
    stream.write(names.write_csv(include_header=False).encode())
    numbered = pl.DataFrame({str(index): column for index, column in enumerate(frame)})
    for part in numbered.with_columns(_as_text(pl.col(pl.String))).iter_slices(100_000):
        stream.write(part.write_csv(include_header=False).encode())
