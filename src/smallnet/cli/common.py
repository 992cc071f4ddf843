"""What several commands share: options, notes, the progress bar and the check on an output path."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from smallnet.errors import InputError

if TYPE_CHECKING:
    from smallnet.tables.model import TableModel

ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `smallnet train` saved.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
TableArgument = Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV file, or one separated some other way.")]
EncodingOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The table's encoding, if not UTF-8, UTF-16 or Windows-1252.")
]
DecimalOption = Annotated[
    str | None, typer.Option(metavar="MARK", help='The decimal mark, "." or ",", where the table leaves it open.')
]


def note(text: str) -> None:
    print(text, file=sys.stderr)


def load_table_model(path: Path) -> "TableModel":
    from smallnet.loading import load
    from smallnet.network import Network

    if isinstance(model := load(path), Network):
        raise InputError(f"{path} is a bare network, which has no column names. Open it in Python with smallnet.load.")
    return model


def check_output(path: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work is done, a path that cannot be written or that the command reads."""
    if path is None:
        return
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give --out the name of a file.")
    if path.is_file() and any(each and each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"{path} is an input of this command. Give --out another name.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path} is read-only. Give --out another name.")
    if path.is_file() or not path.exists():
        folder = path.resolve().parent
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(
                f"{path} cannot be written: its folder {'is read-only' if folder.is_dir() else 'does not exist'}."
            )


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], object] | None]:
    """A function that takes the fraction done, or None where standard error is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=1)
        yield lambda fraction: bar.update(task, completed=fraction)
