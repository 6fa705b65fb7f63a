"""Weighted means and spreads that can be added up block by block."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from probreg.arrays import Array


@dataclass(frozen=True)
class Moments:
    count: float
    mean: Any
    squares: Any  # the weighted sum of squared deviations from the mean

    @classmethod
    def of(cls, values: Array, weights: Array) -> "Moments":
        if len(values) == 0:
            return cls(0.0, 0.0, 0.0)
        # Measured from the first row, a constant column has a spread of exactly zero.
        weights = np.ascontiguousarray(weights)
        count, deviations = float(weights.sum()), values - values[0]
        shift = weights @ deviations / count
        deviations -= shift
        return cls(count, values[0] + shift, weights @ np.square(deviations, out=deviations))

    def __add__(self, other: "Moments") -> "Moments":
        if not (self.count and other.count):
            return self if self.count else other
        count, gap = self.count + other.count, other.mean - self.mean
        between = gap**2 * (self.count * other.count / count)
        mean = self.mean + gap * (other.count / count)
        return Moments(count, mean, self.squares + other.squares + between)

    def sd(self, ddof: float = 1) -> Any:
        return np.sqrt(self.squares / max(self.count - ddof, 1))

    @property
    def rms(self) -> Any:
        return np.sqrt(self.mean**2 + self.squares / self.count)

    def unit(self, centred: bool) -> Any:
        """A positive scale: the sd (or root mean square), or the size of what does not vary."""
        varies = centred & (self.sd() > 1e-15 * self.rms)
        return np.where(varies, self.sd(), np.where(self.rms > 0, self.rms, 1.0))


def quantiles(values: Array, frequency: Array | None, shares: Any) -> list[float]:
    """As np.quantile gives for the values, each repeated `frequency` times."""
    if frequency is None:
        return np.quantile(values, shares).tolist()
    order = np.argsort(values)
    ends = np.cumsum(frequency[order])
    rank = np.asarray(shares) * (ends[-1] - 1)
    below, above = values[order[np.searchsorted(ends, [np.floor(rank), np.ceil(rank)], "right")]]
    return (below + rank % 1 * (above - below)).tolist()
