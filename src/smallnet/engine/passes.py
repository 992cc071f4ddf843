"""The kernels that take blocks of samples through one network: to predict, and to find a gradient."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

from smallnet.engine.plan import Plan
from smallnet.jit.buffers import Buffer
from smallnet.jit.compiler import CACHED_KERNELS, Kernel, KernelSource
from smallnet.jit.flow import Variable, loop, when
from smallnet.jit.memory import unpack
from smallnet.jit.target import round_up, spread_stride
from smallnet.jit.trace import DOUBLE, INT32, current, lanes
from smallnet.jit.values import Index, Value, any_lane, at_most, lane_numbers, lane_sum, splat, where
from smallnet.kernels.random import mix
from smallnet.kernels.transpose import lanes_to_rows, rows_to_lanes
from smallnet.layers.base import Frame, TrainingFrame
from smallnet.losses import Link, Loss, Outputs, apply_link

T = TypeVar("T")
_PREFETCHED_LINES = 4  # of each row. The CPU sees the rest of a long row coming.


class Examples(NamedTuple, Generic[T]):
    """What the gradient kernel reads that stays the same from block to block."""

    x: T
    y: T
    sample_weight: T  # with a mean of 1, or the address 0 for none
    parameters: T
    settings: T  # each layer's, then the loss's


class _Workspace:
    """Hands out one thread's activation buffers in turn, and knows their total size beforehand."""

    def __init__(self, plan: Plan, address: Value) -> None:
        self._free = Buffer.at(address, (spread_stride(plan.block_rows, plan.target),))

    def take(self, features: int) -> Buffer:
        taken, self._free = self._free, self._free.starting_at(round_up(features, lanes()))
        return taken


def workspace_size(plan: Plan, *, training: bool) -> int:
    """In elements. It must start as zeros: the rows that pad each buffer are read and never written."""
    target, features = plan.target, [math.prod(shape) for shape in plan.shapes]
    scratch = 0
    if training:
        features += [*features[1:], plan.outputs, plan.outputs, 1]  # gradients, targets, spare and noise keys
        widest = max(
            layer.scratch_features(x, target.lanes) for layer, x in zip(plan.layers, plan.shapes, strict=False)
        )
        scratch = plan.block_rows * spread_stride(widest, target)
    return sum(round_up(n, target.lanes) for n in features) * spread_stride(plan.block_rows, target) + scratch


def _weights(plan: Plan, layer: int, vector: Value) -> dict[str, Buffer]:
    flat = Buffer.at(vector)
    return {
        slot.parameter.name: replace(flat.starting_at(slot.offset), strides=slot.strides)
        for slot in plan.slots
        if slot.layer == layer
    }


def _whole_vectors(count: Value) -> Value:
    return (count + (lanes() - 1)) & -lanes()


def prediction_source(plan: Plan, link: Link) -> KernelSource:
    def predict(x: Value, y: Value, rows: Value, parameters: Value, workspace: Value) -> Value:
        """y = network(x). Returns 0 if every input and output is finite."""
        space = _Workspace(plan, workspace)
        buffers = [space.take(math.prod(shape)) for shape in plan.shapes]
        inputs, outputs = Buffer.at(x, (plan.inputs,)), Buffer.at(y, (plan.outputs,))
        spoiled = Variable(0)  # 0·v is NaN unless v is finite
        for first in loop(0, rows, plan.block_rows):
            count = at_most(rows - first, plan.block_rows)
            samples, values = _whole_vectors(count), buffers[0]

            def row_at(sample: Index, first: Index = first) -> Buffer:
                return inputs.row(at_most(rows * 0 + first + sample, rows - 1))

            for feature, sample, vector in rows_to_lanes(row_at, samples, plan.inputs):
                values[feature, sample] = vector
                spoiled.set((spoiled.value.reinterpret() | (vector - vector).reinterpret()).reinterpret())
            for number, layer in enumerate(plan.layers):
                weights = _weights(plan, number, parameters)
                values = layer.forward(Frame(plan.shapes[number], samples, values, buffers[number + 1], weights))
            for sample in loop(0, samples, lanes()):
                z = values.starting_at(0, sample)
                for unit in loop(0, plan.outputs):
                    spoiled.set((spoiled.value.reinterpret() | (z[unit] - z[unit]).reinterpret()).reinterpret())
                apply_link(link, z, plan.outputs)
            lanes_to_rows(values, plan.outputs, outputs.starting_at(first), count)
        return any_lane(spoiled.value.differs(0)).to(rows.type)

    return predict


def target_width(plan: Plan, loss: type[Loss]) -> int:
    return 1 if loss.link == "softmax" else plan.outputs


def gradient_source(plan: Plan, loss: type[Loss]) -> KernelSource:
    width = target_width(plan, loss)

    def add_block(
        job: Value,
        workspace: Value,
        gradient: Value,
        order: Value,
        count: Value,
        ahead: Value,
        batch_rows: Value,
        carry: Value,
        noise_key: Value,
    ) -> Value:
        """Take the rows order[:count] through the network, and return the bits of their summed loss.

        Unless `batch_rows` is 0, set gradient = carry·gradient + theirs / batch_rows. `order` is read
        up to a whole vector of rows, and again `ahead` places further on, to fetch those rows early.
        """
        examples, rows = unpack(Examples, job), Buffer.at(order, element=INT32)
        samples, space = _whole_vectors(count), _Workspace(plan, workspace)
        x, targets, spare = space.take(plan.inputs), space.take(plan.outputs), space.take(plan.outputs)
        noise_keys = replace(space.take(1), element=INT32, strides=(1,))
        outputs = [(space.take(math.prod(shape)), space.take(math.prod(shape))) for shape in plan.shapes[1:]]
        scratch, settings = space.take(0), Buffer.at(examples.settings)

        _gather(Buffer.at(examples.x, (plan.inputs,)), plan.inputs, rows, samples, ahead, into=x)
        _gather(Buffer.at(examples.y, (width,)), width, rows, samples, ahead, into=targets)
        for sample in loop(0, samples, lanes()):
            noise_keys[sample] = mix(rows[sample] ^ noise_key.to(INT32))

        frames = []
        for number, (layer, (y, dy)) in enumerate(zip(plan.layers, outputs, strict=True)):
            frame = TrainingFrame(
                plan.shapes[number], samples, x, y, _weights(plan, number, examples.parameters), count, dy,
                _weights(plan, number, gradient), splat(carry.to(current().real)), scratch, settings, noise_keys, number,
            )  # fmt: skip
            frames.append(frame)
            x, settings = layer.forward(frame), settings.starting_at(len(layer.settings))

        def receive(number: int, feature: Index, sample: Index, dy: Value) -> None:
            frames[number].dy[feature, sample] = plan.layers[number].receive(frames[number], feature, sample, dy)

        total, per_row = Variable(0), splat(1 / batch_rows.to(current().real))
        for sample in loop(0, samples, lanes()):
            weight = _sample_weights(examples, rows, sample, count)

            def send_back(unit: Index, dz: Value, sample: Index = sample, weight: Value = weight) -> None:
                receive(-1, unit, sample, where(weight > 0, dz * (weight * per_row), 0))

            z, y, room = (buffer.starting_at(0, sample) for buffer in (x, targets, spare))
            total.add(where(weight > 0, weight * loss.trace(Outputs(plan.outputs, z, y, settings, send_back, room)), 0))

        with when(batch_rows > 0):
            first_with_weights = plan.slots[0].layer
            for number in reversed(range(first_with_weights, len(frames))):
                plan.layers[number].add_gradients(frames[number])
                if number > first_with_weights:
                    for feature, sample, dx in plan.layers[number].backward(frames[number]):
                        receive(number - 1, feature, sample, dx)
        return lane_sum(total.value).to(DOUBLE).reinterpret()

    return add_block


def _gather(table: Buffer, width: int, rows: Buffer, samples: Value, ahead: Value, into: Buffer) -> None:
    """into[column, sample] = table[rows[sample], column]."""
    line = current().target.line

    def row_at(sample: Index) -> Buffer:
        upcoming = table.row(rows.item(ahead + sample).to(ahead.type))
        for column in sorted({*range(0, width, line)[:_PREFETCHED_LINES], *([width - 1] if width > 4 else [])}):
            upcoming.prefetch(column)
        return table.row(rows.item(sample).to(ahead.type))

    for column, sample, vector in rows_to_lanes(row_at, samples, width):
        into[column, sample] = vector


def _sample_weights(examples: Examples[Value], rows: Buffer, sample: Index, count: Value) -> Value:
    """Each lane's weight, which is zero in the lanes that only fill up the last vector."""
    weight = Variable(1)
    with when(examples.sample_weight.differs(0)):
        table = Buffer.at(examples.sample_weight)
        for _, _, vector in rows_to_lanes(
            lambda lane: table.starting_at(rows.item(sample + lane).to(count.type)), lanes(), 1
        ):
            weight.set(vector)
    return where(lane_numbers() < (count - sample).to(INT32), weight.value, 0)


@functools.lru_cache(maxsize=CACHED_KERNELS)
def prediction_kernel(plan: Plan, link: Link) -> Kernel:
    return Kernel(prediction_source(plan, link), plan.target)


@functools.lru_cache(maxsize=CACHED_KERNELS)
def gradient_kernel(plan: Plan, loss: type[Loss]) -> Kernel:
    return Kernel(gradient_source(plan, loss), plan.target)
