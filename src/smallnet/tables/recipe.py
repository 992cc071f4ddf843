"""`train`: from a table to a model, with its error on rows that it did not train on."""

from collections.abc import Callable, Sequence

import numpy as np

from smallnet.errors import InputError, check_choice, check_count
from smallnet.jit.memory import Array
from smallnet.layers import Dense
from smallnet.network import Network
from smallnet.solvers import SGD, SOLVERS, Adam, Solver
from smallnet.solvers.schedules import Cosine, OneCycle
from smallnet.tables.model import TableModel
from smallnet.tables.scaling import Scaling
from smallnet.tables.sources import TableLike, as_table
from smallnet.tables.table import Table
from smallnet.tables.targets import Classes, Targets, learn_targets

_LEAST_ROWS = 4
_HELD_OUT = 0.15  # to score the model, and as many again to choose its best epoch
_IF_TEXT = "Inputs must be numbers: leave the column out with --ignore."


def train(
    table: TableLike,
    target: str | Sequence[str],
    *,
    ignore: str | Sequence[str] = (),
    test: TableLike | None = None,
    task: str | None = None,
    hidden: Sequence[int] = (64, 64, 64),
    solver: str = "adam",
    seed: int = 0,
    encoding: str | None = None,
    decimal: str | None = None,
    progress: Callable[[float], object] | None = None,
) -> TableModel:
    """Learn to predict the `target` column or columns from all the others that are not in `ignore`.

    `table` is a path, a data frame or a dictionary of columns. The error is measured on `test`, or
    without one on rows that are set aside. `task` is "regression" or "classification", and is
    guessed if left out. `encoding` and `decimal` settle files that can be read two ways.
    """
    rng = np.random.default_rng(check_count("seed", seed, low=0))
    check_choice("solver", solver, SOLVERS)
    whole = as_table(table, encoding=encoding, decimal=decimal)
    names, inputs = _choose_columns(whole, target, ignore)
    rows = _with_targets(whole, names)
    if len(rows) < _LEAST_ROWS:
        raise InputError(f"{rows.source} has {len(rows)} rows with a target, and training needs {_LEAST_ROWS} or more.")
    x, targets = rows.numbers(inputs, _IF_TEXT), learn_targets(rows, names, task)
    truth, scaling = targets.truth(rows), Scaling.of(x)
    x = scaling.apply(x)
    order, count = _spread_order(targets, truth, rng), max(1, round(_HELD_OUT * len(rows)))
    if test is None:
        test_x, test_truth, order = x[order[:count]], truth[order[:count]], order[count:]
    else:
        unseen = _with_targets(as_table(test, encoding=encoding, decimal=decimal), names)
        test_x, test_truth = scaling.apply(unseen.numbers(unseen.find_all(inputs), _IF_TEXT)), targets.truth(unseen)

    y, validating, fitting = targets.for_network(truth), order[:count], order[count:]
    network = Network([*(Dense(units, "silu") for units in hidden), Dense(targets.outputs)], seed)
    batch_size = int(np.clip(len(fitting) // 32, 16, 256))
    epochs = int(np.clip(20_000 * batch_size // len(fitting), 10, 500))
    network.fit(
        x[fitting],
        y[fitting],
        loss=targets.loss,
        solver=_solver(solver, epochs),
        batch_size=batch_size,
        epochs=epochs,
        validation=(x[validating], y[validating]),
        patience=epochs,
        progress=progress,
    )
    summary = {
        "task": targets.task,
        "rows": len(order),
        "rows_without_target": len(whole) - len(rows),
        "unseen_rows": len(test_x),
        "hidden": [layer.units for layer in network.layers[:-1] if isinstance(layer, Dense)],
        "network": targets.scores(test_truth, network.predict(test_x)),
        "linear": targets.scores(test_truth, _linear_outputs(targets, x[order], y[order], test_x)),
    }
    return TableModel(tuple(inputs), scaling, targets, network, summary)


def _choose_columns(
    table: Table, target: str | Sequence[str], ignore: str | Sequence[str]
) -> tuple[list[str], list[str]]:
    """(targets, inputs)."""
    names, ignored = ([each] if isinstance(each, str | int) else each for each in (target, ignore))
    targets = table.find_all([str(name) for name in names])
    left_out = {*targets, *(table.find(str(name)) for name in ignored)}
    if not targets:
        raise InputError("Name at least one target column.")
    if not (inputs := [name for name in table.cells.columns if name not in left_out]):
        raise InputError(f"{table.source} has no columns left to predict from.")
    return targets, inputs


def _with_targets(table: Table, names: Sequence[str]) -> Table:
    keep = ~np.logical_or.reduce([table.is_missing(name) for name in table.find_all(names)])
    if not keep.any():
        raise InputError(f"{table.source} has no row with a value for {' and '.join(map(repr, names))}.")
    return table if keep.all() else table.where(keep)


def _spread_order(targets: Targets, truth: Array, rng: np.random.Generator) -> Array:
    """A random order of rows in which any stretch has each class in about its usual share."""
    order = rng.permutation(len(truth))
    if not isinstance(targets, Classes):
        return order
    place = np.empty(len(truth))
    for number in range(targets.outputs):
        members = order[truth[order] == number]
        place[members] = (np.arange(len(members)) + 0.5) / len(members)
    return order[np.argsort(place[order], kind="stable")]


def _solver(name: str, epochs: int) -> Solver:
    if name == "sgd":
        return SGD(OneCycle(0.05, epochs), momentum=0.9, nesterov=True, clip_norm=1)
    return Adam(OneCycle(0.01, epochs), weight_decay=0.01)


def _linear_outputs(targets: Targets, x: Array, y: Array, unseen: Array) -> Array:
    """Least squares, or logistic regression."""
    if isinstance(targets, Classes):
        line, epochs = Network([Dense(targets.outputs)], seed=0), int(np.clip(2_000_000 // len(x), 5, 1000))
        line.fit(
            x, y, loss=targets.loss, solver=Adam(Cosine(0.05, epochs)), batch_size=256, epochs=epochs, l2=0.5 / len(x)
        )
        return line.predict(unseen)
    centre = x.mean(axis=0)
    return np.asarray((unseen - centre) @ np.linalg.lstsq(x - centre, y - y.mean(axis=0))[0] + y.mean(axis=0))
