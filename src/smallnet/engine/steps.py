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
from smallnet.solvers import Solver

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


def steps_source(solver: type[Solver] | None, shares: int) -> KernelSource:
    def run(
        board: Value, thread: Value, record: Value, wanted: Value, start: Value, epochs: Value, steps: Value
    ) -> Value:
        """Begin at place `start` of an epoch, and return how many rows were visited: `wanted`, or a round more."""
        job, team = unpack(Job, record), Team(board, thread, shares)
        position, visited, epoch, step = Variable(start), Variable(0, INDEX), Variable(0, INDEX), Variable(0, INDEX)
        batch_start = Variable(start - start % job.batch_rows)
        while_more = while_(lambda: visited.value < wanted)
        with while_more:
            batch_stop = at_most(batch_start.value + job.batch_rows, job.rows)
            count = at_most(batch_stop - position.value, job.round_rows)
            noise_key = derive(job.key.to(INT32), 2 * (epochs + epoch.value) + 1).to(INDEX)
            for share in team.shares():
                first, stop = (count * n // shares for n in (share, share + 1))
                tally = Buffer.at(job.tallies, (TALLIES,), DOUBLE).starting_at(share, epoch.value)
                block, carry = Variable(first), Variable((position.value > batch_start.value).to(INDEX) & 1)
                # A share with no rows still makes one call, which clears its gradient.
                with while_(lambda: (block.value < stop) | carry.value.equals(0)):  # noqa: B023 (called at once)
                    end = at_most(block.value + job.block_rows, stop)
                    loss = call_kernel(
                        job.add_block,
                        job.examples,
                        Buffer.at(job.workspaces).starting_at(job.workspace_size * share).address,
                        Buffer.at(job.gradients).starting_at(job.size * share).address,
                        Buffer.at(job.order, element=INT32).starting_at(visited.value + block.value).address,
                        end - block.value,
                        where(end < stop, end, first + count) - block.value,
                        (batch_stop - batch_start.value) * job.backward,
                        carry.value,
                        noise_key,
                    )
                    tally.set_item(0, tally.item(0) + loss.reinterpret())
                    block.set(end)
                    carry.set(1)
            position.add(count)
            visited.add(count)
            with when(position.value.equals(batch_stop)):
                if solver:
                    _update(job, team, solver, step.value, steps + step.value + 1)
                step.add(1)
                with when(batch_stop.equals(job.rows)):
                    position.set(0)
                    epoch.add(1)
                batch_start.set(position.value)
        if solver:  # here and not in Python, where Ctrl-C could come between the weights and their count
            with when(thread.equals(0)):
                counters = Buffer.at(job.counters, element=INDEX)
                counters.set_item(0, steps + step.value)
                counters.set_item(1, epochs + epoch.value)
        return visited.value

    return run


def _part(total: Value, number: Index, parts: int, unit: int) -> Value:
    """Where part `number` starts, when `total` is cut as evenly as whole units allow."""
    return ((total + (unit - 1)) // unit * number + (parts - 1)) // parts * unit


def _update(job: Job[Value], team: Team, solver: type[Solver], call_step: Value, step: Value) -> None:
    """Sum the shares' gradients, add the penalties', clip, and take a step. Each share takes a slice of the vector."""
    settings, parameters = Buffer.at(job.settings), Buffer.at(job.parameters)
    shared = Shared(*map(settings.item, range(len(Shared._fields))))
    gradients = [Buffer.at(job.gradients).starting_at(job.size * share) for share in range(team.size)]
    moments = [Buffer.at(job.moments).starting_at(job.size * number) for number in range(solver.moments)]
    norms = Buffer.at(job.tallies, (TALLIES,), DOUBLE).starting_at(0, TALLIES - 1)

    def each_gradient(share: Index) -> Iterator[tuple[Index, Value, Value]]:
        """(place, gradient, weight decay) for each vector of the slice: first weights, then biases."""
        first, stop = (_part(job.size, n, team.size, current().target.line) for n in (share, share + 1))
        split = at_least(at_most(job.penalised_size, stop), first)
        regularised = (shared.l1 + shared.l2 + shared.weight_decay) > 0
        split = where(regularised, split, first)
        l1, l2, decay = splat(shared.l1), splat(2 * shared.l2), splat(shared.weight_decay)
        for place in loop(first, split, lanes()):
            weight = parameters[place]
            yield place, sum((each[place] for each in gradients), l1 * sign(weight) + l2 * weight), decay * weight
        for place in loop(split, stop, lanes()):
            yield place, sum((each[place] for each in gradients[1:]), gradients[0][place]), None

    shrink = Variable(1)
    with when(shared.clip_norm > 0):
        for share in team.shares():
            squares = Variable(splat(0).to(DOUBLE))  # a gradient that needs clipping may overflow float32 when squared
            for _, gradient, _ in each_gradient(share):
                squares.add(gradient.to(DOUBLE) * gradient.to(DOUBLE))
            norms.set_item(share, lane_sum(squares.value))
    for share in team.shares():
        with when(shared.clip_norm > 0):
            norm = sqrt(sum((norms.item(other) for other in range(1, team.size)), norms.item(0)))
            shrink.set(at_most(shared.clip_norm.to(DOUBLE) / norm, 1).to(current().real))
        rate = Buffer.at(job.rates).broadcast(call_step)
        rule = solver.rule(lambda n: settings.broadcast(len(shared) + n), rate, splat(step.to(current().real)))
        for place, gradient, decay in each_gradient(share):
            change, updated = rule(gradient * shrink.value, [moment[place] for moment in moments])
            parameters[place] -= change if decay is None else change + rate * decay
            for moment, value in zip(moments, updated, strict=True):
                moment[place] = value


@functools.lru_cache(maxsize=CACHED_KERNELS)
def steps_kernel(solver: type[Solver] | None, shares: int, target: Target) -> Kernel:
    return Kernel(steps_source(solver, shares), target)
