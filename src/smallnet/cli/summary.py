"""Summaries and scores, as text."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from smallnet.cli.common import note

if TYPE_CHECKING:
    from smallnet.tables.model import TableModel

_MEASURES = {
    "rmse": ("RMSE", ".4g"),
    "r2": ("R²", ".4f"),
    "coverage": ("In 90% interval", ".1%"),
    "accuracy": ("Accuracy", ".1%"),
    "log_loss": ("Log loss", ".4f"),
}
_SOLVERS = {
    "adam": "Adam",
    "sgd": "SGD",
    "lbfgs": "L-BFGS",
    "lm": "Levenberg-Marquardt",
    "bayesian": "Bayesian regularisation",
}


_MANNERS = {
    "flexible": " with light decay, stopped early",
    "flexible_to_the_end": " with light decay",
    "smooth": " with heavy decay",
}


def printable(name: object) -> str:
    """A name from a file, with nothing in it that a terminal would act on."""
    return str(name) if str(name).isprintable() else repr(name)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def print_columns(lines: list[list[str]]) -> None:
    """The first column to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        cells = (cell.rjust(width + 3) for cell, width in zip(rest, widths[1:], strict=True))
        print((first.ljust(widths[0]) + "".join(cells)).rstrip())


def print_summary(model: "TableModel") -> None:
    summary, targets = model.summary, model.targets
    what = "numbers" if targets.task == "regression" else f"{targets.outputs} classes"
    names, inputs = ", ".join(map(printable, targets.names)), counted(len(model.inputs.names), "input")
    print(f"Predicting {names} ({what}) from {inputs}.")
    _print_left_out(summary)
    for name, kinds in summary["kinds"].items():
        subject = "the model" + (f" for {printable(name)}" if len(summary["kinds"]) > 1 else "")
        if [kind["name"] for kind in kinds] == ["linear"]:
            print(f"No network beat a straight line, so {subject} is that line.")
            continue
        print(f"Trained over {summary['folds']:d} folds, {subject} is made of:")
        for kind in kinds:
            print(f"  {kind['share']:4.0%}  {_describe(kind)}")
    print(f"\nOn all {summary['rows']:,} rows, each predicted by networks that did not train on it:")
    _print_scores(summary)
    if "test" in summary:
        print()
        print_evaluation(summary["test"], "test row")


def print_evaluation(scores: Mapping[str, Any], noun: str = "row") -> None:
    _print_left_out(scores)
    print(f"On {counted(scores['rows'], noun)}:")
    _print_scores(scores)


def note_extrapolation(count: int, rows: int) -> None:
    if count:
        note(f"{count:,} of {counted(rows, 'row')} had an input outside the training range (extrapolated).")


def _describe(kind: Mapping[str, Any]) -> str:
    if kind["name"] == "linear":
        return "a straight line"
    layers = f"{'-'.join(map(printable, kind['hidden'])) or 'no'} {printable(kind['activation'])} units"
    return f"networks of {layers}, by {_SOLVERS[kind['solver']]}{_MANNERS.get(kind['name'], '')}"


def _print_left_out(scores: Mapping[str, Any]) -> None:
    if scores["rows_without_target"]:
        print(f"Left out {counted(scores['rows_without_target'], 'row')} with no target.")


def _print_scores(scores: Mapping[str, Any]) -> None:
    for name, measures in scores["model"].items():
        lines = [[printable(name), *(_MEASURES[key][0] for key in measures)]]
        for title, values in ("  model", measures), ("  straight line", scores["linear"][name]):
            lines.append(
                [title, *(format(values[key], _MEASURES[key][1]) if key in values else "" for key in measures)]
            )
        print()
        print_columns(lines)
