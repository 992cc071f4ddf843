"""Between the user's units, in which `coefs_` are given, and the standardised ones, in which training runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smallnet.jit.memory import Array
from smallnet.recipe.scaling import Scaling

_DRIFT = 2.0  # a spread may grow by this factor, or a centre move by one spread, before the units follow
_MOST_GAIN = 4.0
_FAR = 4.0  # spreads
_LEAST_TELLING_ROWS = 10


@dataclass(frozen=True, eq=False)
class Units:
    x: Scaling
    y: Scaling

    @classmethod
    def of(cls, x: Scaling, y: Scaling) -> "Units":
        """A column that has been constant so far may vary in a later `partial_fit`, so it too gets a spread."""
        return cls(
            *(Scaling(s.centre, np.where(s.spread > 0, s.spread, np.abs(s.centre) + (s.centre == 0))) for s in (x, y))
        )

    def to_user(self, weights: Sequence[Array]) -> list[Array]:
        weights = [array.astype(np.float64) for array in weights]
        weights[0] /= self.x.spread[:, None]
        weights[1] -= self.x.centre @ weights[0]
        weights[-2] *= self.y.spread
        weights[-1] = self.y.undo(weights[-1])
        return weights

    def from_user(self, weights: Sequence[Array]) -> list[Array]:
        weights = [np.array(array, np.float64) for array in weights]
        weights[-1] = (weights[-1] - self.y.centre) / self.y.spread
        weights[-2] /= self.y.spread
        weights[1] += self.x.centre @ weights[0]
        weights[0] *= self.x.spread[:, None]
        return weights

    def is_far_from(self, other: "Units") -> bool:
        return any(
            (np.abs(np.log(new.spread / old.spread)) > np.log(_DRIFT)).any()
            or (np.abs(new.centre - old.centre) > old.spread).any()
            for old, new in ((self.x, other.x), (self.y, other.y))
        )

    def misfit(self, x: Array, scaled_y: Array) -> bool:
        """Whether most of a fair number of rows lie far out in some column."""
        if len(x) < _LEAST_TELLING_ROWS:
            return False
        columns = self.x.apply(x), *([scaled_y] if scaled_y.dtype.kind == "f" else [])
        return any(((np.abs(each) > _FAR).mean(axis=0) > 0.5).any() for each in columns)

    def carry_over(self, weights: Sequence[Array], new: "Units") -> list[Array]:
        """The same function in new units, except that slopes learned on a sliver of an input's range are tamed."""
        spread = np.maximum(self.x.spread, new.x.spread / _MOST_GAIN)
        return new.from_user(Units(Scaling(self.x.centre, spread), self.y).to_user(weights))

    def suit_float32(self) -> bool:
        """Whether weights in the user's units keep four digits or more of a prediction in float32."""
        return all(
            (np.abs(s.centre) < 100 * s.spread).all() and (np.abs(np.log10(s.spread)) < 15).all()
            for s in (self.x, self.y)
        )


def pooled(first: Scaling, first_weight: float, second: Scaling, second_weight: float) -> Scaling:
    """The scaling of two sets of rows together."""
    share, gap = second_weight / (first_weight + second_weight), second.centre - first.centre
    within = np.hypot(first.spread * np.sqrt(1 - share), second.spread * np.sqrt(share))
    return Scaling(first.centre + share * gap, np.hypot(within, gap * np.sqrt(share * (1 - share))))
