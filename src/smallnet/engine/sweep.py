"""Runs the training kernels over one set of rows, in calls short enough for Ctrl-C to answer."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from smallnet.engine.passes import Examples, gradient_kernel, target_width, workspace_size
from smallnet.engine.plan import Plan
from smallnet.engine.state import State
from smallnet.engine.steps import EPOCHS_PER_CALL, TALLIES, Job, Shared, order_kernel, steps_kernel
from smallnet.jit.memory import Array, Packed, Pinned
from smallnet.jit.target import Target, round_up
from smallnet.jit.team import run_team
from smallnet.layers import Layer
from smallnet.losses import Loss
from smallnet.solvers import Solver
from smallnet.solvers.schedules import as_schedule

MAX_ROWS = 2_000_000_000  # the order of rows is held in 32-bit integers

_CALL_SECONDS = 0.025
_MOST_CALL_ROWS = 1 << 18
_ROUND_WORK = 20_000_000  # multiply-adds going forward, for each share: a few milliseconds


@dataclass(frozen=True)
class Rows:
    """Checked examples in the network's precision."""

    x: Array
    y: Array
    sample_weight: Array | None  # with a mean of 1
    magnitude: float  # the largest absolute value in x and y


@dataclass(frozen=True)
class Objective:
    layers: Sequence[Layer]
    loss: Loss
    l1: float = 0.0
    l2: float = 0.0


def count_shares(plan: Plan, batch_rows: int, threads: int) -> int:
    """As many as there are threads, if each then saves more time than passing its gradient around costs."""
    import os

    if "SH" in os.environ:
        return int(os.environ["SH"])
    saved, cost = batch_rows * plan.work, 24 * plan.size + 40_000
    return max(1, min(threads, saved // cost))


class Sweep:
    """With a solver, `epochs` trains. Without one, `measure` finds the loss, and the gradient if asked."""

    def __init__(
        self,
        state: State,
        objective: Objective,
        rows: Rows,
        threads: int,
        solver: Solver | None = None,
        *,
        batch_rows: int = MAX_ROWS,
        shuffle: bool = False,
        backward: bool = True,
    ) -> None:
        plan, real = state.plan, state.plan.target.precision
        self._state, self._solver, self._rows = state, solver, len(rows.x)
        self._batch_rows = min(batch_rows, self._rows)
        self._shuffle = shuffle and self._batch_rows < self._rows
        self._shares = count_shares(plan, self._batch_rows, threads)
        blocks = max(1, min(_ROUND_WORK // plan.work, 1 << 14) // plan.block_rows)
        self._round_rows = min(self._batch_rows, self._shares * blocks * plan.block_rows)
        self._call_rows = max(
            1, min(4 * _ROUND_WORK // (plan.work + 4 * plan.size // self._batch_rows), _MOST_CALL_ROWS)
        )

        self._add_block = gradient_kernel(plan, type(objective.loss))
        self._steps = steps_kernel(type(solver) if solver else None, self._shares, plan.target)
        self._fill_order = order_kernel(Target(plan.target.cpu, "float32"))

        # A call overshoots by up to a round, and looks ahead by a round and a block.
        self._most_rows = min(_MOST_CALL_ROWS, self._rows * (EPOCHS_PER_CALL if solver else 1))
        self._order = Pinned.zeros((self._most_rows + 2 * (self._round_rows + plan.block_rows),), np.int32)
        self._rates = Pinned.zeros((self._most_steps(self._most_rows),), real)
        self._tallies = Pinned.zeros((self._shares, TALLIES), np.float64)
        self._gradients = Pinned.zeros((self._shares, plan.size), real)
        workspaces = Pinned.zeros((self._shares, round_up(workspace_size(plan, training=True), 1024)), real)
        settings: tuple[float, ...] = ()
        if solver:
            self._schedule = as_schedule(solver.learning_rate)
            settings = *Shared(objective.l1, objective.l2, solver.weight_decay, solver.clip_norm or 0), *solver.settings
        self._job = Packed(
            Job[Pinned | int](
                add_block=self._add_block.address,
                examples=_pack_examples(state, objective, rows, training=solver is not None),
                workspaces=workspaces,
                workspace_size=workspaces.array.shape[1],
                parameters=state.parameters,
                gradients=self._gradients,
                moments=Pinned(state.moments.array, (solver.moments, plan.size), real) if solver else 0,
                size=plan.size,
                penalised_size=plan.penalised_size,
                counters=state.counters,
                order=self._order,
                rates=self._rates,
                tallies=self._tallies,
                settings=_pin_numbers(settings, plan),
                rows=self._rows,
                batch_rows=self._batch_rows,
                round_rows=self._round_rows,
                block_rows=plan.block_rows,
                backward=int(backward),
                key=state.key,
            )
        )

    def epochs(self, count: int) -> Iterator[tuple[float, list[float]]]:
        """After each call of the kernel, yield the epochs done so far and the losses of those just ended."""
        tallies, total, done = self._tallies.array, count * self._rows, 0
        tallies[:] = 0
        while done < total:
            position, started = done % self._rows, time.perf_counter()
            wanted = min(
                self._call_rows, self._most_rows - (position if self._rows < self._most_rows else 0), total - done
            )
            visited = self._call(wanted, position)
            done, ended = done + visited, (position + visited) // self._rows
            losses = (tallies[:, :ended].sum(axis=0) / self._rows).tolist()
            if ended:
                tallies[:, 0] = tallies[:, ended]
                tallies[:, 1 : ended + 1] = 0
            if done < total:
                pace = _CALL_SECONDS / (time.perf_counter() - started)
                self._call_rows = max(1, int(visited * min(pace, 8)))
            yield done / self._rows, losses

    def measure(self) -> float:
        """The mean loss over all rows, without penalties."""
        (loss,) = (loss for _, losses in self.epochs(1) for loss in losses)
        return loss

    def gradient(self) -> Array:
        """The gradient of what `measure` last returned, laid out like the parameters."""
        return np.add.reduce(self._gradients.array)

    def _most_steps(self, wanted: int) -> int:
        """Each epoch, and the call itself, may add a short batch to the whole ones."""
        return wanted // self._batch_rows + wanted // self._rows + 3

    def _call(self, wanted: int, position: int) -> int:
        state, epoch = self._state, self._state.epochs
        count = wanted + self._round_rows
        self._fill_order.run(self._order.address, count, position, epoch, self._rows, state.key, self._shuffle)
        if self._solver:
            per_epoch = -(-self._rows // self._batch_rows)
            last_epoch, last = divmod(position + wanted - 1, self._rows)
            first, last = position // self._batch_rows, last_epoch * per_epoch + last // self._batch_rows
            steps = np.arange(epoch * per_epoch + first, epoch * per_epoch + last + 1)
            self._rates.array[: len(steps)] = self._schedule(steps / per_epoch)
        return run_team(self._steps, self._shares, self._job, wanted, position, epoch, state.steps)


def _pin_numbers(numbers: Sequence[float], plan: Plan) -> Pinned:
    with np.errstate(over="ignore"):
        return Pinned(np.array(numbers, plan.target.precision), (len(numbers),), plan.target.precision)


def _pack_examples(state: State, objective: Objective, rows: Rows, *, training: bool) -> Packed:
    plan, count, real = state.plan, len(rows.x), state.plan.target.precision
    settings = [value if training else 0 for layer in objective.layers for value in layer.settings]
    return Packed(
        Examples[Pinned | int](
            x=Pinned(rows.x, (count, *plan.shapes[0]), real),
            y=Pinned(rows.y, (count, target_width(plan, type(objective.loss))), real),
            sample_weight=0 if rows.sample_weight is None else Pinned(rows.sample_weight, (count,), real),
            parameters=state.parameters,
            settings=_pin_numbers([*settings, *objective.loss.settings], plan),
        )
    )
