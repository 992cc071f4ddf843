"""The training loop as a kernel: batches, threads and the solver's steps. It serves any network.

A batch is cut into rounds, so that a call can end in the middle of a huge one. A round is cut into
one share for each thread, and a share into blocks. Each share sums into a gradient of its own.
"""

import functools
from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

from smallnet.jit.buffers import Buffer
from smallnet.jit.compiler import CACHED_KERNELS, Kernel, KernelSource, call_kernel
from smallnet.jit.flow import Variable, loop, when, while_
from smallnet.jit.memory import unpack
from smallnet.jit.target import Target
from smallnet.jit.team import Team
from smallnet.jit.trace import DOUBLE, INDEX, INT32, current, lanes
from smallnet.jit.values import Index, Value, at_least, at_most, lane_sum, splat, sqrt, where
from smallnet.kernels.maths import sign
from smallnet.kernels.random import derive
from smallnet.solvers import StepwiseSolver

T = TypeVar("T")

EPOCHS_PER_CALL = 254
TALLIES = EPOCHS_PER_CALL + 2  # for each share: a loss for each epoch begun, then its part of the gradient's norm²


class Shared(NamedTuple, Generic[T]):
    """Hyperparameters that all solvers take. The solver's own follow them."""

    l1: T
    l2: T
    weight_decay: T
    clip_norm: T  # 0 for none


class Job(NamedTuple, Generic[T]):
    add_block: T  # the network's gradient kernel
    examples: T  # its first argument
    workspaces: T  # (shares, workspace_size)
    workspace_size: T
    parameters: T  # (size,)
    gradients: T  # (shares, size)
    moments: T  # (the solver's count, size)
    size: T
    penalised_size: T
    counters: T  # receives the steps and epochs done
    order: T  # the rows to visit in this call
    rates: T  # one for each step in this call
    tallies: T  # (shares, TALLIES) in float64
    settings: T
    rows: T
    batch_rows: T
    round_rows: T
    block_rows: T
    backward: T  # 0 to measure the loss alone
    key: T


class _Cursor:
    """Where the loop stands. Every thread keeps its own, and all move alike."""

    def __init__(self, job: Job[Value], start: Value) -> None:
        self.position, self.batch_start = Variable(start), Variable(start - start % job.batch_rows)  # in the epoch
        self.visited, self.epochs, self.steps = (Variable(0, INDEX) for _ in range(3))  # in this call


def steps_source(solver: type[StepwiseSolver] | None, shares: int) -> KernelSource:
    def run(board: Value, thread: Value, work: Value, wanted: Value, start: Value, epoch: Value, step: Value) -> Value:
        """Begin at place `start` of `epoch`, and return how many rows were visited: `wanted`, to the end of a round."""
        job, team = unpack(Job, work), Team(board, thread, shares)
        at = _Cursor(job, start)
        with while_(lambda: at.visited.value < wanted):
            batch_stop = at_most(at.batch_start.value + job.batch_rows, job.rows)
            count = at_most(batch_stop - at.position.value, job.round_rows)
            noise_key = derive(job.key.to(INT32), 2 * (epoch + at.epochs.value) + 1)  # even counters key the order
            for share in team.shares():
                _add_share(job, at, share, shares, count, batch_stop - at.batch_start.value, noise_key)
            at.position.add(count)
            at.visited.add(count)
            with when(at.position.value.equals(batch_stop)):
                if solver:
                    _update(job, team, solver, at.steps.value, step + at.steps.value + 1)
                at.steps.add(1)
                with when(batch_stop.equals(job.rows)):
                    at.position.set(0)
                    at.epochs.add(1)
                at.batch_start.set(at.position.value)
        if solver:  # here and not in Python, where Ctrl-C could come between the weights and their count
            with when(thread.equals(0)):
                counters = Buffer.at(job.counters, element=INDEX)
                counters.set_item(0, step + at.steps.value)
                counters.set_item(1, epoch + at.epochs.value)
        return at.visited.value

    return run


def _add_share(
    job: Job[Value], at: _Cursor, share: Index, shares: int, round_rows: Value, batch_rows: Value, noise_key: Value
) -> None:
    """Add one share of a round to that share's gradient and loss, a block at a time."""
    first, stop = round_rows * share // shares, round_rows * (share + 1) // shares
    tally = Buffer.at(job.tallies, (TALLIES,), DOUBLE).starting_at(share, at.epochs.value)
    block, carry = Variable(first), Variable(at_most(at.position.value - at.batch_start.value, 1))
    # A share with no rows still makes one call, which clears its gradient.
    with while_(lambda: (block.value < stop) | carry.value.equals(0)):
        end = at_most(block.value + job.block_rows, stop)
        next_block = where(end < stop, end, first + round_rows)
        loss = call_kernel(
            job.add_block,
            job.examples,
            Buffer.at(job.workspaces).starting_at(job.workspace_size * share).address,
            Buffer.at(job.gradients).starting_at(job.size * share).address,
            Buffer.at(job.order, element=INT32).starting_at(at.visited.value + block.value).address,
            end - block.value,
            next_block - block.value,
            batch_rows * job.backward,
            carry.value,
            noise_key.to(INDEX),
        )
        tally.set_item(0, tally.item(0) + loss.reinterpret())
        block.set(end)
        carry.set(1)


def _update(job: Job[Value], team: Team, solver: type[StepwiseSolver], step_in_call: Value, step: Value) -> None:
    """Sum the shares' gradients, add the penalties', clip, and take a step. Each share takes a slice of the vector."""
    settings, parameters, real = Buffer.at(job.settings), Buffer.at(job.parameters), current().real
    shared = Shared(*map(settings.item, range(len(Shared._fields))))
    gradients = [Buffer.at(job.gradients).starting_at(job.size * share) for share in range(team.size)]
    moments = [Buffer.at(job.moments).starting_at(job.size * number) for number in range(solver.moments)]
    norms = Buffer.at(job.tallies, (TALLIES,), DOUBLE).starting_at(0, TALLIES - 1)

    def each_gradient(share: Index) -> Iterator[tuple[Index, Value, bool]]:
        """(place, gradient, whether these are regularised weights) for each vector of the share's slice."""
        line = current().target.line
        first, stop = (job.size // line * n // team.size * line for n in (share, share + 1))
        regularising = shared.l1 + shared.l2 + shared.weight_decay > 0
        split = where(regularising, at_least(at_most(job.penalised_size, stop), first), first)
        for start, end, regularised in (first, split, True), (split, stop, False):
            for place in loop(start, end, lanes()):
                total = sum((each[place] for each in gradients[1:]), gradients[0][place])
                if regularised:
                    total += shared.l1 * sign(parameters[place]) + 2 * shared.l2 * parameters[place]
                yield place, total, regularised

    with when(shared.clip_norm > 0):
        for share in team.shares():
            squares = Variable(splat(0).to(DOUBLE))  # a gradient that needs clipping may overflow float32 when squared
            for _, gradient, _ in each_gradient(share):
                squares.add(gradient.to(DOUBLE) * gradient.to(DOUBLE))
            norms.set_item(share, lane_sum(squares.value))
    for share in team.shares():
        shrink, rate = Variable(1), Buffer.at(job.rates).broadcast(step_in_call)
        with when(shared.clip_norm > 0):
            norm = sqrt(sum((norms.item(other) for other in range(1, team.size)), norms.item(0)))
            shrink.set(at_most(shared.clip_norm.to(DOUBLE) / norm, 1).to(real))
        rule = solver.rule(lambda n: settings.broadcast(len(shared) + n), rate, splat(step.to(real)))
        for place, gradient, regularised in each_gradient(share):
            change, updated = rule(gradient * shrink.value, [moment[place] for moment in moments])
            if regularised:
                change += rate * shared.weight_decay * parameters[place]
            parameters[place] -= change
            for moment, value in zip(moments, updated, strict=True):
                moment[place] = value


@functools.lru_cache(maxsize=CACHED_KERNELS)
def steps_kernel(solver: type[StepwiseSolver] | None, shares: int, target: Target) -> Kernel:
    return Kernel(steps_source(solver, shares), target)
