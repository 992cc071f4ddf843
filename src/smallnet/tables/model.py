"""A model of a table: a network, with the names and scales of its columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from smallnet import modelfile
from smallnet.arrays import as_inputs, check_finite
from smallnet.errors import InputError
from smallnet.files import PathLike
from smallnet.jit.memory import Array
from smallnet.modelfile import Contents
from smallnet.network import Network
from smallnet.tables.scaling import Scaling
from smallnet.tables.sources import TableLike, as_table
from smallnet.tables.targets import Classes, Targets, check_distinct, restore_targets


@dataclass(frozen=True, eq=False)
class TableModel:
    """What `train` returns. `summary` holds its error on rows it did not train on, beside a linear model's."""

    inputs: tuple[str, ...]
    scaling: Scaling
    targets: Targets
    network: Network
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"<TableModel: {self.targets.task} of {', '.join(self.targets.names)} from {len(self.inputs)} inputs>"

    def predict(self, table: TableLike) -> Array:
        """Numbers in the target's units, (rows,) or (rows, targets), or each row's likeliest class.

        Columns are matched by name. A bare array must hold the columns of `inputs`, in that order.
        """
        return self.targets.predictions(self._outputs(table))

    def predict_proba(self, table: TableLike) -> Array:
        """(rows, classes), in the order of `targets.classes`."""
        if not isinstance(self.targets, Classes):
            raise InputError("This model predicts numbers, not classes. Use predict.")
        return self._outputs(table)

    def predict_table(self, table: TableLike) -> pl.DataFrame:
        """What `smallnet predict` writes: the table's own columns, then the predictions."""
        rows = as_table(table)
        added = self.targets.columns(self._outputs(rows))
        if taken := [column.name for column in added if column.name in rows.cells.columns]:
            raise InputError(f"{rows.source} already has a column {taken[0]!r}. Rename or remove it.")
        return rows.cells.hstack(added)

    def _outputs(self, table: TableLike) -> Array:
        if isinstance(table, np.ndarray | list):
            values = as_inputs("table", table, (len(self.inputs),))
            check_finite("table", values, "float64")
        else:
            table = as_table(table)
            values = table.numbers(table.find_all(self.inputs), "The model was trained on numbers there.")
        return self.network.predict(self.scaling.apply(values.astype(np.float64, copy=False)))

    def save(self, path: PathLike) -> None:
        network, (targets, target_tensors) = self.network.contents(solver=False), self.targets.describe()
        description = {"kind": "table", "inputs": self.inputs, **targets, "summary": self.summary}
        tensors = {f"network.{name}": tensor for name, tensor in network.tensors.items()}
        tensors |= self.scaling.tensors("inputs") | target_tensors
        modelfile.write(path, Contents(description | {"network": network.description}, tensors))

    @classmethod
    def from_contents(cls, contents: Contents) -> "TableModel":
        """The reverse of `save`. It trusts none of the values."""
        description, tensors = contents
        inputs, targets = check_distinct("inputs", description["inputs"], (str,)), restore_targets(*contents)
        weights = {name.removeprefix("network."): each for name, each in tensors.items() if name.startswith("network.")}
        network = Network.from_contents(Contents(description["network"], weights))
        if (network.input_shape, network.output_shape) != ((len(inputs),), (targets.outputs,)):
            raise InputError("its network does not fit its columns.")
        scaling = Scaling.from_tensors(tensors, "inputs", len(inputs))
        return cls(inputs, scaling, targets, network, dict(description["summary"]))
