"""`smallnet predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from smallnet.cli.common import DecimalOption, EncodingOption, TableArgument, check_output, note
from smallnet.errors import InputError


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `smallnet train` saved.")],
    table: TableArgument,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write here, and not to standard output.")] = None,
    encoding: EncodingOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Write a table back as CSV, with the model's predictions added."""
    check_output(out, model, table)
    from smallnet.files import replacing
    from smallnet.loading import load
    from smallnet.tables.model import TableModel
    from smallnet.tables.output import write_csv
    from smallnet.tables.sources import as_table

    if not isinstance(loaded := load(model), TableModel):
        raise InputError(f"{model} is a bare network, which has no column names. Open it in Python with smallnet.load.")
    result = loaded.predict_table(as_table(table, encoding=encoding, decimal=decimal))
    if out is None:
        write_csv(result, sys.stdout.buffer)
        sys.stdout.flush()
        return
    with replacing(out) as stream:
        write_csv(result, stream)
    note(f"Wrote {len(result):,} rows to {out}.")
