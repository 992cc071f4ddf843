"""Learning rates that change as training goes on.

A schedule reads the network's own count of epochs, which carries on from one `fit` to the next.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, final

import numpy as np

from smallnet.errors import check_count, check_number
from smallnet.jit.memory import Array


class Schedule(ABC):
    @property
    def length(self) -> float:
        """The epochs after which the rate is too low to be of use."""
        return math.inf

    @abstractmethod
    def __call__(self, epochs: Array) -> Array:
        """The rate after each of these numbers of epochs. Steps within an epoch count as fractions."""


LearningRate: TypeAlias = float | Schedule | Callable[[int], float]


@final
@dataclass(frozen=True)
class Cosine(Schedule):
    """Half a cosine wave from `start` down to `end` over `epochs`, and `end` from then on."""

    start: float
    epochs: float
    end: float = 0.0

    def __post_init__(self) -> None:
        check_number("start", self.start)
        check_number("epochs", self.epochs, positive=True)
        check_number("end", self.end)

    @property
    def length(self) -> float:
        return math.inf if self.end else self.epochs

    def __call__(self, epochs: Array) -> Array:
        return _ease(self.start, self.end, epochs / self.epochs)


@final
@dataclass(frozen=True)
class OneCycle(Schedule):
    """Up from peak / 25 over the first `warmup` share of `epochs`, then down to peak / 10,000."""

    peak: float
    epochs: float
    warmup: float = 0.3

    def __post_init__(self) -> None:
        check_number("peak", self.peak, positive=True)
        check_number("epochs", self.epochs, positive=True)
        check_number("warmup", self.warmup, positive=True, below=1)

    @property
    def length(self) -> float:
        return self.epochs

    def __call__(self, epochs: Array) -> Array:
        done = epochs / self.epochs
        rising = done < self.warmup
        distance_from_peak = (done - self.warmup) / np.where(rising, -self.warmup, 1 - self.warmup)
        return _ease(self.peak, np.where(rising, self.peak / 25, self.peak / 10_000), distance_from_peak)


@final
@dataclass(frozen=True)
class StepDecay(Schedule):
    """`start`, multiplied by `factor` after each `every` epochs."""

    start: float
    factor: float
    every: int = 1

    def __post_init__(self) -> None:
        check_number("start", self.start, positive=True)
        check_number("factor", self.factor, positive=True, below=1)
        check_count("every", self.every)

    def __call__(self, epochs: Array) -> Array:
        return np.asarray(self.start * self.factor ** (epochs // self.every))


@final
@dataclass(frozen=True)
class _Constant(Schedule):
    rate: float

    def __call__(self, epochs: Array) -> Array:
        return np.full(len(epochs), self.rate)


@final
@dataclass(frozen=True)
class _EachEpoch(Schedule):
    function: Callable[[int], float]

    def __call__(self, epochs: Array) -> Array:
        whole = epochs.astype(np.int64)
        numbers = range(whole[0], whole[-1] + 1)
        rates = [
            check_number(f"The learning rate for epoch {number}", np.asarray(self.function(number))[()])
            for number in numbers
        ]
        return np.repeat(rates, np.bincount(whole - whole[0]))


def _ease(start: float, end: float | Array, done: Array) -> Array:
    return np.asarray(end + (start - end) / 2 * (1 + np.cos(np.pi * np.minimum(done, 1))))


def as_schedule(rate: LearningRate) -> Schedule:
    if isinstance(rate, Schedule):
        return rate
    return _EachEpoch(rate) if callable(rate) else _Constant(check_number("learning_rate", rate))
