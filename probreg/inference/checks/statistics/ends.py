"""Responses that gather at an end of their range, in a way that the model does not allow for."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from probreg.arrays import Array
from probreg.inference.checks.statistics.residuals import CHANCE, Residuals
from probreg.inference.checks.statistics.spread import in_parts

_FEWEST_PILED, _LEAST_PILED = 5, 0.02  # rows, and their share
_NEIGHBOURS, _TALLER = 5, 3  # a pile is so many times as tall as any of its neighbours
_PARTS, _FEWEST_EXPECTED = 4, 2.0
_WIDE_GAP = 0.05  # between two parts, in the share of zeros that the model misses


@dataclass(frozen=True)
class Pile:
    option: str  # "floor" or "ceiling"
    value: float
    share: float


def piles(rows: Residuals) -> list[Pile]:
    """Of a continuous response, at its least and its largest value."""
    values, counts = np.unique(rows.y, return_counts=True)
    if len(values) <= _NEIGHBOURS:
        return []
    found = []
    for option, end, order in (("floor", values[0], counts), ("ceiling", values[-1], counts[::-1])):
        least = max(
            _FEWEST_PILED, _LEAST_PILED * len(rows), _TALLER * order[1 : 1 + _NEIGHBOURS].max()
        )
        if order[0] >= least:
            found.append(Pile(option=option, value=float(end), share=order[0] / len(rows)))
    return found


def uneven_zeros(
    rows: Residuals, numbers: Mapping[str, Array], factors: Mapping[str, Array]
) -> str | None:
    """The predictor along which a model with `zero` most clearly misses the share of zeros."""
    chances = np.exp(rows.family.loglik(0 * rows.y, rows.eta, rows.weight, **rows.parameters))
    candidates = {name: in_parts(x, _PARTS) for name, x in numbers.items()} | dict(factors)
    p_values = {}
    for name, parts in candidates.items():
        variances = np.bincount(parts, chances * (1 - chances))
        used = variances >= _FEWEST_EXPECTED
        gaps = np.bincount(parts, (rows.y == 0) - chances)[used]
        if used.sum() > 1 and np.ptp(gaps / np.bincount(parts)[used]) > _WIDE_GAP:
            statistic = np.sum(gaps**2 / variances[used]) - gaps.sum() ** 2 / variances[used].sum()
            p_values[name] = chdtrc(used.sum() - 1, statistic)
    best = min(p_values, key=p_values.__getitem__, default=None)
    return best if best is not None and p_values[best] * len(candidates) < CHANCE else None
