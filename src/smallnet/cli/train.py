"""`smallnet train`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from smallnet.cli.common import DecimalOption, EncodingOption, TableArgument, check_output, note, progress_bar
from smallnet.cli.summary import print_summary
from smallnet.errors import InputError


def train(
    table: TableArgument,
    target: Annotated[list[str], typer.Option(metavar="COLUMN", help="The column to predict. Repeat for several.")],
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column to leave out. May repeat.")
    ] = None,
    test: Annotated[Path | None, typer.Option(metavar="TABLE", help="Measure the error on this table.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="MODEL", help="Where to save the model.")] = None,
    task: Annotated[
        str | None, typer.Option(metavar="NAME", help="regression or classification. Guessed if left out.")
    ] = None,
    hidden: Annotated[str | None, typer.Option(metavar="64,64", help="The hidden layers' sizes.")] = None,
    solver: Annotated[str, typer.Option(metavar="NAME", help="adam or sgd.")] = "adam",
    seed: Annotated[int, typer.Option(metavar="N", help="Fixes every random choice.")] = 0,
    encoding: EncodingOption = None,
    decimal: DecimalOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Train a model on a table, and print its error on rows it did not train on."""
    check_output(out, table, test)
    sizes: dict[str, Any] = {} if hidden is None else {"hidden": _parse_sizes(hidden)}
    from smallnet.tables.recipe import train

    with progress_bar("Training") as progress:
        model = train(
            table, target, ignore=ignore or (), test=test, task=task, solver=solver, seed=seed,
            encoding=encoding, decimal=decimal, progress=progress, **sizes,
        )  # fmt: skip
    if out:
        model.save(out)
    if as_json:
        print(json.dumps({"inputs": model.inputs, **model.summary}, indent=2))
    else:
        print_summary(model)
    note(f"Saved the model as {out}." if out else "The model was not saved. To keep it, add --out MODEL.")


def _parse_sizes(text: str) -> list[int]:
    sizes = text.replace(",", " ").split()
    if not sizes or not all(size.isdecimal() and len(size) < 12 and int(size) for size in sizes):
        raise InputError(f"--hidden takes whole numbers above 0, such as 64,64, not {text!r}.")
    return [int(size) for size in sizes]
