"""The values that a column's gaps may take."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array

_PILE = 0.05  # of the rows
_TAIL, _THIN = 0.1, 0.04  # an end tapers if this much of the range holds at most that of the rows
_STEPS = np.geomspace(0.002, 100, 1000)  # beyond such an end, in ranges of the raw numbers
_FEWEST_VALUES, _SELDOM = 10, 0.1  # of a measurement; and the share of them seen only once
_GRID = 2000
_LIMITS = 0.0, 1.0, 100.0  # which no value passes unless an observed one does
Scale = Callable[[Array], Array | None]  # of raw numbers; None if the model cannot take them


@dataclass(frozen=True)
class Support:
    raw: Array  # as the column holds them
    values: Array  # as the regressions see them, rising
    rows: Array  # one that has each; any row, for a value that none has
    counts: Array  # of the rows that have each

    @classmethod
    def observed(cls, raw: Array, values: Array, rows: Array) -> "Support":
        distinct, first, counts = np.unique(values[rows], return_index=True, return_counts=True)
        return cls(raw[rows[first]], distinct, rows[first], counts)

    def filled(self, scale: Scale) -> "Support":
        """Between the values of a measurement, which lie far apart in a tail; not of a few codes."""
        if len(self.raw) < _FEWEST_VALUES or np.mean(self.counts == 1) < _SELDOM:
            return self
        between = self.raw[~np.isin(self.values, self.piles)]
        more = np.linspace(between.min(), between.max(), _GRID)
        more = np.setdiff1d(more.round() if self._is_whole else more, self.raw)
        values = scale(more) if len(more) else None
        return self if values is None else self._with(more, values, self.rows[0])

    @property
    def _is_whole(self) -> bool:
        return bool(np.all(self.raw == self.raw.round()))

    def extended(self, scale: Scale, farthest: float) -> "Support":
        """Past each end that tapers, since the most extreme rows may well be among the missing."""
        found, order = self, np.argsort(self.raw)
        raw, reach = self.raw[order], np.ptp(self.values)
        for end, side in (0, -1.0), (-1, 1.0):
            is_near = np.abs(self.values - self.values[order[end]]) <= _TAIL * reach
            if self.counts[is_near].sum() > max(_THIN * self.counts.sum(), 1):
                continue
            more = raw[end] + side * np.ptp(raw) * _STEPS
            for limit in _LIMITS:
                if _is_limit(limit, raw, side):
                    more = np.linspace(raw[end], limit, len(_STEPS), endpoint=False)
            if self._is_whole:
                more = np.floor(more) if side > 0 else np.ceil(more)
            more = np.setdiff1d(more, raw)
            if len(more) and (values := scale(more)) is not None:
                kept = np.abs(values - self.values[order[end]]) <= farthest * reach
                found = found._with(more[kept], values[kept], self.rows[order[end]])
        return found

    def _with(self, raw: Array, values: Array, row: int) -> "Support":
        return Support(
            raw=np.append(self.raw, raw),
            values=self.values,
            rows=np.append(self.rows, np.full(len(raw), row)),
            counts=np.append(self.counts, np.zeros(len(raw), dtype=int)),
        ).on_scale(np.append(self.values, values))[0]

    def on_scale(self, values: Array) -> tuple["Support", Array]:
        """With other values, and where each of its entries was before."""
        distinct, first, which = np.unique(values, return_index=True, return_inverse=True)
        counts = np.bincount(which, self.counts).astype(int)
        return Support(self.raw[first], distinct, self.rows[first], counts), first

    @functools.cached_property
    def piles(self) -> Array:
        """An end that many rows share, as incomes of zero do."""
        is_pile = self.counts[[0, -1]] >= max(_PILE * self.counts.sum(), 3)
        return self.values[[0, -1]][is_pile]

    def nearest(self, rng: np.random.Generator, wanted: Array) -> Array:
        """The place of the next value below or above, by such chances as keep the mean."""
        order, place = np.argsort(wanted, axis=None), np.empty(wanted.shape)  # for a faster search
        place.flat[order] = np.interp(wanted.flat[order], self.values, np.arange(len(self.values)))
        return np.minimum(place + rng.random(wanted.shape), len(self.values) - 1).astype(int)

    def beyond(self, wanted: Array) -> float:
        """How far these lie outside on average, where no pile marks a real limit."""
        low, high = self.values[[0, -1]]
        below = 0.0 if low in self.piles else np.maximum(low - wanted, 0).mean()
        return float(below + (0.0 if high in self.piles else np.maximum(wanted - high, 0).mean()))


def _is_limit(limit: float, raw: Array, side: float) -> bool:
    """Zero for what has one sign; and the top of a share or a percentage."""
    if limit == 0:
        return bool(np.all(side * raw <= 0))
    return bool(side > 0 and raw[0] >= 0 and limit / 2 < raw[-1] <= limit)
