"""A model's summary, as text."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from smallnet.tables.model import TableModel

_MEASURES = {
    "rmse": ("RMSE", ".4g"),
    "r2": ("R²", ".4f"),
    "accuracy": ("Accuracy", ".1%"),
    "log_loss": ("Log loss", ".4f"),
}


def printable(name: str) -> str:
    """A name from a file, with nothing in it that a terminal would act on."""
    return name if name.isprintable() else repr(name)


def print_summary(model: "TableModel") -> None:
    summary, targets = model.summary, model.targets
    what = "numbers" if targets.task == "regression" else f"{targets.outputs} classes"
    sizes = "-".join(map(str, [len(model.inputs), *summary["hidden"], targets.outputs]))
    print(f"Predicting {', '.join(map(printable, targets.names))} ({what}) from {len(model.inputs):,} inputs.")
    print(f"Trained a {sizes} network on {summary['rows']:,} rows.")
    if summary["rows_without_target"]:
        print(f"Left out {summary['rows_without_target']:,} rows that have no target.")
    print(f"\nOn {summary['unseen_rows']:,} rows that it did not train on:")
    for name in targets.names:
        measures = {key: _MEASURES[key] for key in summary["network"][name]}
        lines = [[printable(name), *(title for title, _ in measures.values())]]
        for kind, title in ("network", "  network"), ("linear", "  straight line"):
            lines.append([title, *(format(summary[kind][name][key], style) for key, (_, style) in measures.items())])
        width = max(len(line[0]) for line in lines)
        print("", *(line[0].ljust(width) + "".join(cell.rjust(12) for cell in line[1:]) for line in lines), sep="\n")
