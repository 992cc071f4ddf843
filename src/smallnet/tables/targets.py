"""What a table model predicts: numbers, or one of several classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
import polars as pl

from smallnet.errors import InputError, check_choice
from smallnet.jit.memory import Array
from smallnet.tables.scaling import Scaling
from smallnet.tables.table import Label, Table

MAX_CLASSES = 1000
TASKS = ("regression", "classification")

_MOST_NUMBERED_CLASSES = 30
_LEAST_ROWS_PER_NUMBERED_CLASS = 5

Scores: TypeAlias = dict[str, dict[str, float]]  # by target, then by measure


@dataclass(frozen=True)
class Numbers:
    task: ClassVar[str] = "regression"
    loss: ClassVar[str] = "squared_error"

    names: tuple[str, ...]
    scaling: Scaling

    @property
    def outputs(self) -> int:
        return len(self.names)

    def truth(self, table: Table) -> Array:
        return table.numbers(
            table.find_all(self.names), "Several targets must all be numbers. For classes, train one model for each."
        )

    def for_network(self, truth: Array) -> Array:
        return self.scaling.apply(truth)

    def predictions(self, outputs: Array) -> Array:
        values = self.scaling.undo(outputs)
        return values[:, 0] if self.outputs == 1 else values

    def columns(self, outputs: Array) -> list[pl.Series]:
        """Rounded to a millionth of the target's spread, below which the digits are rounding error."""
        columns = []
        for name, values, spread in zip(self.names, self.scaling.undo(outputs).T, self.scaling.spread, strict=True):
            decimals = 6 - int(np.floor(np.log10(spread))) if spread else 99
            columns.append(pl.Series(f"predicted_{name}", values.round(decimals) if abs(decimals) < 23 else values))
        return columns

    def scores(self, truth: Array, outputs: Array) -> Scores:
        errors = Scaling.of(self.scaling.undo(outputs) - truth)
        rmse, spread = np.hypot(errors.centre, errors.spread), Scaling.of(truth).spread
        return {
            name: {"rmse": float(error)} | ({"r2": float(1 - (error / size) ** 2)} if size else {})
            for name, error, size in zip(self.names, rmse, spread, strict=True)
        }

    def describe(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"task": self.task, "targets": self.names}, self.scaling.tensors("targets")


@dataclass(frozen=True)
class Classes:
    task: ClassVar[str] = "classification"
    loss: ClassVar[str] = "cross_entropy"

    names: tuple[str]
    classes: tuple[Label, ...]

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def truth(self, table: Table) -> Array:
        column = table.find(self.names[0])
        labels, codes = table.labels(column)
        known = {str(label): number for number, label in enumerate(self.classes)}
        truth = np.array([known.get(str(label), -1) for label in labels])[codes]
        if (unknown := truth < 0).any():
            row = int(unknown.argmax())
            listed = ", ".join(map(repr, self.classes[:12]))
            raise InputError(
                f"{table.place(row, column)}: the model has no class {labels[codes[row]]!r}. It has {listed}."
            )
        return np.asarray(truth)

    def for_network(self, truth: Array) -> Array:
        return truth

    def predictions(self, outputs: Array) -> Array:
        return np.asarray(np.array(self.classes)[outputs.argmax(axis=1)])

    def columns(self, outputs: Array) -> list[pl.Series]:
        chances = [pl.Series(f"probability_{label}", outputs[:, n]) for n, label in enumerate(self.classes)]
        return [pl.Series(f"predicted_{self.names[0]}", self.classes).gather(outputs.argmax(axis=1)), *chances]

    def scores(self, truth: Array, outputs: Array) -> Scores:
        chance = np.maximum(outputs[np.arange(len(truth)), truth].astype(np.float64), 1e-15)
        accuracy = float((outputs.argmax(axis=1) == truth).mean())
        return {self.names[0]: {"accuracy": accuracy, "log_loss": float(-np.log(chance).mean())}}

    def describe(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"task": self.task, "targets": self.names, "classes": self.classes}, {}


Targets: TypeAlias = Numbers | Classes


def learn_targets(table: Table, names: Sequence[str], task: str | None) -> Targets:
    task = _guess_task(table, names) if task is None else check_choice("task", task, TASKS)
    if task == "regression":
        way_forward = "Several targets must all be numbers. For classes, train a model for each target."
        return Numbers(tuple(names), Scaling.of(table.numbers(names, way_forward)))
    if len(names) > 1:
        raise InputError("Classification takes one target. Train a model for each.")
    classes, _ = table.labels(names[0])
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"{table.source}, column {names[0]!r} has {len(classes):,} distinct value{'s' * (len(classes) > 1)}, "
            f"and classification takes 2 to {MAX_CLASSES:,} classes."
        )
    return Classes((names[0],), tuple(classes))


def _guess_task(table: Table, names: Sequence[str]) -> str:
    """Classes are words, a pair of values, or small whole numbers that count up from 0 or 1 and each recur."""
    if len(names) > 1:
        return "regression"
    numbers = table.numbers_or_nan(names[0])
    if np.isnan(numbers).mean() > 0.5:  # a few words among numbers are mistakes, which reading them reports
        return "classification"
    values = np.unique(numbers)
    counting = values[0] in (0, 1) and 2 <= len(values) <= _MOST_NUMBERED_CLASSES and (np.diff(values) == 1).all()
    recurring = len(numbers) >= _LEAST_ROWS_PER_NUMBERED_CLASS * len(values)
    is_pair = len(values) == 2 and np.isfinite(values).all()
    return "classification" if (recurring and (counting or is_pair)) or list(values) == [0, 1] else "regression"


def restore_targets(description: Mapping[str, Any], tensors: Mapping[str, Array]) -> Targets:
    """The reverse of `describe`. It trusts none of the values."""
    names = check_distinct("targets", description["targets"], (str,))
    if check_choice("task", description["task"], TASKS) == "regression":
        return Numbers(names, Scaling.from_tensors(tensors, "targets", len(names)))
    (name,) = names
    return Classes((name,), check_distinct("classes", description["classes"], (str, int, float, bool)))


def check_distinct(what: str, values: Any, kinds: tuple[type, ...]) -> tuple[Any, ...]:
    if not isinstance(values, list | tuple) or {type(value) for value in values} not in [{kind} for kind in kinds]:
        raise InputError(f"its {what} are not a list of one kind of value.")
    if len(set(values)) < len(values):
        raise InputError(f"its {what} repeat.")
    return tuple(values)
