"""The fully connected layer: y = activation(x·weights + bias)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, final

import numpy as np

from smallnet.errors import InputError, check_choice, check_count
from smallnet.jit.buffers import Buffer
from smallnet.jit.flow import Variable, loop
from smallnet.jit.memory import Array
from smallnet.jit.target import round_up, spread_stride
from smallnet.jit.trace import current, lanes
from smallnet.jit.values import Index, Value
from smallnet.kernels.matmul import Results, matmul
from smallnet.kernels.transpose import lane_sums, rows_to_lanes
from smallnet.layers.activations import ACTIVATIONS
from smallnet.layers.base import Frame, Layer, Parameter, Shape, TrainingFrame

if TYPE_CHECKING:
    from numpy.random import Generator

_THIN = 3  # a side this short does not repay transposing the other
_TRANSPOSE_COST = 4  # in multiply-adds for each number


@final
@dataclass(frozen=True)
class Dense(Layer):
    """`units` neurons that each see every input. Its weights are (inputs, units), and its bias is (units,).

    `activation` is "identity", "sigmoid", "tanh", "relu", "leaky_relu" or "silu".
    """

    units: int
    activation: str = "identity"

    def __post_init__(self) -> None:
        object.__setattr__(self, "units", check_count("A Dense layer's units", self.units))
        check_choice("activation", self.activation, ACTIVATIONS)

    def output_shape(self, inputs: Shape) -> Shape:
        if len(inputs) != 1:
            raise InputError(f"takes flat rows, but each of its inputs has shape {inputs}. Use x.reshape(len(x), -1).")
        return (self.units,)

    def parameters(self, inputs: Shape, lanes: int) -> tuple[Parameter, ...]:
        return (
            Parameter("weights", (*inputs, self.units), penalised=True, vector_axis=self._vector_axis(inputs, lanes)),
            Parameter("bias", (self.units,), penalised=False),
        )

    def first_weights(self, inputs: Shape, rng: "Generator") -> tuple[Array, ...]:
        """He's scale before a rectifier, and Glorot's otherwise."""
        fan = inputs[0] if ACTIVATIONS[self.activation].rectifies else inputs[0] + self.units
        limit = math.sqrt(6 / fan)
        return rng.uniform(-limit, limit, (*inputs, self.units)), np.zeros(self.units)

    def work(self, inputs: Shape) -> int:
        return (inputs[0] + (16 if ACTIVATIONS[self.activation].costly else 2)) * self.units

    def scratch_features(self, inputs: Shape, lanes: int) -> int:
        sides = *inputs, self.units
        return 0 if min(sides) <= _THIN else sides[self._vector_axis(inputs, lanes)]

    def _vector_axis(self, inputs: Shape, lanes: int) -> int:
        """The side of the weights along which their gradient is the cheaper to vectorise."""
        sides = *inputs, self.units
        if min(sides) <= _THIN:
            return sides.index(max(sides))
        return min((0, 1), key=lambda axis: round_up(sides[axis], lanes) * (sides[1 - axis] + _TRANSPOSE_COST))

    def forward(self, frame: Frame) -> Buffer:
        weights, bias, activation = frame.weights["weights"], frame.weights["bias"], ACTIVATIONS[self.activation]

        def activate(unit: Index, sample: Index, z: Value) -> None:
            if activation.keep and isinstance(frame, TrainingFrame):
                frame.y[unit, sample], frame.dy[unit, sample] = activation.keep(z)
            else:
                frame.y[unit, sample] = activation.forward(z)

        for unit, sample, z in matmul(
            self.units,
            frame.samples,
            frame.inputs[0],
            left=lambda unit, feature: weights.broadcast(feature, unit),
            right=lambda feature, sample: frame.x[feature, sample],
            start=lambda unit, _: bias.broadcast(unit),
        ):
            if activation.costly:
                frame.y[unit, sample] = z
            else:
                activate(unit, sample, z)
        if activation.costly:
            for sample in loop(0, frame.samples, lanes()):
                for unit in loop(0, self.units):
                    activate(unit, sample, frame.y[unit, sample])
        return frame.y

    def receive(self, frame: TrainingFrame, feature: Index, sample: Index, dy: Value) -> Value:
        activation = ACTIVATIONS[self.activation]
        return activation.backward((frame.dy if activation.keep else frame.y)[feature, sample], dy)

    def backward(self, frame: TrainingFrame) -> Results:
        weights = frame.weights["weights"]
        return matmul(
            frame.inputs[0],
            frame.samples,
            self.units,
            left=lambda feature, unit: weights.broadcast(feature, unit),
            right=lambda unit, sample: frame.dy[unit, sample],
        )

    def add_gradients(self, frame: TrainingFrame) -> None:
        axis = self._vector_axis(frame.inputs, lanes())
        for row, column, total in _outer_products(frame, self.units, axis):
            frame.add_gradient("weights", (row, column) if axis else (column, row), total)
        for unit in loop(0, self.units, lanes()):
            frame.add_gradient("bias", unit, _sum_over_samples(frame, unit, lambda unit, s: frame.dy[unit, s]))


def _outer_products(frame: TrainingFrame, units: int, axis: int) -> Results:
    """Yield (row, column, Σ down[row, sample]·across[column, sample]), for x and dy in the order `axis` sets."""
    sides = (frame.x, frame.inputs[0]), (frame.dy, units)
    (across, columns), (down, rows) = sides[axis], sides[1 - axis]
    if rows <= _THIN:
        for column in loop(0, columns, lanes()):
            for row in loop(0, rows):
                yield row, column, _sum_over_samples(frame, column, lambda c, s: down[row, s] * across[c, s])  # noqa: B023
        return
    columns = round_up(columns, lanes())
    flipped = frame.scratch.reshape(spread_stride(columns, current().target))
    for column in loop(0, columns, lanes()):
        for sample in loop(0, frame.samples, lanes()):
            for offset, _, vector in rows_to_lanes(
                lambda c: across.row(column + c).starting_at(sample), lanes(), lanes()
            ):
                flipped[sample + offset, column] = vector
    yield from matmul(rows, columns, frame.samples, down.broadcast, lambda sample, column: flipped[sample, column])


def _sum_over_samples(frame: Frame, first: Index, term: Callable[[Index, Index], Value]) -> Value:
    """A vector whose lane n is Σ term(first + n, sample) over the block."""
    totals = [Variable(0) for _ in range(lanes())]
    for sample in loop(0, frame.samples, lanes()):
        for offset, total in enumerate(totals):
            total.add(term(first + offset, sample))
    return lane_sums([total.value for total in totals])
