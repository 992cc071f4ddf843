"""Runs the prediction kernel over any array, from any number of threads."""

import numpy as np

from smallnet.engine.passes import prediction_kernel, workspace_size
from smallnet.engine.state import State
from smallnet.jit.memory import Array, Pinned, address_of
from smallnet.jit.target import round_up
from smallnet.jit.threads import available_threads, for_each
from smallnet.losses import Link

_CHUNK_WORK = 16_000_000  # multiply-adds: long enough to hide a call from Python, short enough to share evenly
_CHUNK_NUMBERS = 1 << 17  # so that a chunk converted from another type is still in cache when it is read


class Predictor:
    def __init__(self, state: State, link: Link) -> None:
        plan = state.plan
        self._kernel, self._parameters = prediction_kernel(plan, link), state.parameters
        self._inputs, self._outputs, self._real = plan.shapes[0], plan.shapes[-1], np.dtype(plan.target.precision)
        rows = min(_CHUNK_WORK // plan.work, _CHUNK_NUMBERS // plan.inputs)
        self._chunk_rows = round_up(max(rows, 1), plan.block_rows)
        self._workspace_size = workspace_size(plan, training=False)
        self._idle_workspaces: list[Pinned] = []

    def __call__(self, x: Array, threads: int | None) -> tuple[Array, bool]:
        """The predictions for real numbers in any layout, and whether all inputs and outputs were finite."""
        rows, step = len(x), self._chunk_rows
        y = np.empty((rows, *self._outputs), self._real)
        if rows <= step:
            return y, self._run(x, y)
        finite: list[bool] = []
        for_each(
            lambda first: finite.append(self._run(x[first : first + step], y[first : first + step])),
            range(0, rows, step),
            threads or available_threads(),
        )
        return y, all(finite)

    def _run(self, x: Array, y: Array) -> bool:
        rows, real = len(x), self._real
        if x.dtype != real or not (x.flags.c_contiguous and x.flags.aligned):
            with np.errstate(over="ignore"):
                x = x.astype(real, order="C")
        try:
            workspace = self._idle_workspaces.pop()
        except IndexError:
            workspace = Pinned.zeros((self._workspace_size,), real)
        inputs, outputs = address_of(x, (rows, *self._inputs), real), address_of(y, (rows, *self._outputs), real)
        spoiled = self._kernel.run(inputs, outputs, rows, self._parameters.address, workspace.address)
        self._idle_workspaces.append(workspace)
        return not spoiled
