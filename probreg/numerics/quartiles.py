"""Exact quartiles of a column that is seen one part at a time, in two passes.

The first pass sketches each part, which brackets the ranks that are wanted. The second keeps only
the few values inside the brackets, and counts those below.
"""

from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array

_SHARES = np.array([0.25, 0.75])
_WIDER_SHARES = np.array([0.05, 0.95])
_SKETCH_POINTS = 1000


@dataclass(frozen=True)
class Counted:
    """Values in rising order, and how many people have each."""

    values: Array
    counts: Array

    @classmethod
    def of(cls, values: Array, counts: Array | None) -> "Counted":
        if counts is None:
            return cls(*np.unique(values, return_counts=True))
        distinct, which = np.unique(values, return_inverse=True)
        return cls(distinct, np.bincount(which, counts))

    def __add__(self, other: "Counted") -> "Counted":
        return Counted.of(
            np.append(self.values, other.values), np.append(self.counts, other.counts)
        )

    def at(self, ranks: Array | float) -> Array:
        """The values of the people with these ranks, counted from zero."""
        positions = np.searchsorted(np.cumsum(self.counts), ranks, "right")
        return self.values[np.minimum(positions, len(self.values) - 1)]

    def sketch(self) -> "Counted":
        """Fewer values, with the same extremes. No rank moves by over a thousandth of the people."""
        ends = np.cumsum(self.counts)
        kept = np.searchsorted(ends, np.linspace(0, ends[-1], _SKETCH_POINTS + 1))
        kept = np.unique([0, min(1, len(ends) - 1), *kept])
        return Counted(self.values[kept], np.diff(ends[kept], prepend=0))

    def near_quartiles(self, sketch: "Counted") -> "Counted":
        """The same people, with those far from a quartile moved to the edge of its bracket."""
        total = sketch.counts.sum()
        margin = total / _SKETCH_POINTS + 2
        lows, highs = (sketch.at(_SHARES * total + side * margin) for side in (-1, 1))
        moved = np.clip(self.values, lows[0], highs[1])
        moved[(moved > highs[0]) & (moved < lows[1])] = highs[0]
        return Counted.of(moved, self.counts)

    def quartiles(self) -> list[float]:
        """The first and third, as np.quantile gives them for one value a person."""
        ranks = _SHARES * (self.counts.sum() - 1)
        below, above = self.at(np.floor(ranks)), self.at(np.ceil(ranks))
        return (below + ranks % 1 * (above - below)).tolist()

    def around_a_tie(self) -> list[float]:
        """Two ends for a column whose quartiles are equal, neither of them a lone extreme.

        They are its 5th and 95th percentiles. If those are equal too, that value is set against
        the median of the people above it, or of those below if they are more.
        """
        low, high = self.at(np.round(_WIDER_SHARES * (self.counts.sum() - 1))).tolist()
        if low < high or len(self.values) == 1:
            return [low, high]
        below, above = self.counts[self.values < low].sum(), self.counts[self.values > low].sum()
        if below > above:
            return [float(self.at(below // 2)), high]
        return [low, float(self.at(self.counts.sum() - 1 - above // 2))]
