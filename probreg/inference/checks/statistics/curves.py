"""A curve that a predictor's terms miss: a score test of a natural spline in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from probreg.arrays import Array
from probreg.inference.checks.statistics.residuals import CHANCE, MOST_LEVERAGE, Residuals

_KNOTS = np.array([0.05, 0.275, 0.5, 0.725, 0.95])  # Harrell's quantiles
_LEAST_SIZE = 0.1  # the missed curve's sd: in sds of the noise, or else in eta itself
_NEW = 1e-8  # of a column's sum of squares, that the design must leave
_MOST_CURVES, _ROWS_FOR_KNOTS = 3, 2000
_LEAST_DF, _MANY_DF = 4, 100


@dataclass(frozen=True)
class _Test:
    gain: float = 0.0  # in twice the log-likelihood
    p_value: float = 1.0
    size: float = 0.0


class Curves(NamedTuple):
    large: list[str]  # the clearest first
    splines: Array  # of those
    small: list[str]


def spline(x: Array) -> Array:
    """A natural cubic spline without its constant; no columns if x has under three values."""
    some = np.sort(x[:: len(x) // _ROWS_FOR_KNOTS + 1])
    places = (_KNOTS * len(some)).astype(int)
    knots = np.unique(some[places])
    if len(knots) < 3:  # most rows are tied
        distinct = np.unique(x)
        knots = np.unique(distinct[(_KNOTS * len(distinct)).astype(int)])
    if len(knots) < 3:
        return np.empty((len(x), 0))
    x, knots = ((each - knots[0]) / (knots[-1] - knots[0]) for each in (x, knots))
    beyond = np.maximum(x - knots[:, None], 0)
    cubes = beyond * beyond * beyond
    bends = (cubes[:-1] - cubes[-1]) / (1 - knots[:-1, None])
    return np.vstack([x, bends[:-1] - bends[-1]]).T


def missed_curves(
    rows: Residuals, numbers: Mapping[str, Array], inflation: Mapping[str, float]
) -> Curves:
    """Each is fitted before the next is looked for.

    `inflation` is how much the rows' dependence adds to the variance of each one's coefficients.
    """
    left, found, columns = dict(numbers), list[str](), np.empty((len(rows), 0))
    chance = CHANCE / max(len(numbers) * len(rows.slopes), 1)
    small = list[str]()
    while left and len(found) < _MOST_CURVES:
        tests = {name: _best(rows, spline(x), inflation[name]) for name, x in left.items()}
        clear = [name for name, test in tests.items() if test.p_value < chance]
        if not (large := [name for name in clear if tests[name].size > _LEAST_SIZE]):
            small = clear
            break
        name = max(large, key=lambda name: tests[name].gain)
        x = left.pop(name)
        found.append(name)
        rows, columns = rows.with_columns(spline(x)), np.hstack([columns, spline(x)])
    return Curves(found, columns, small)


def _best(rows: Residuals, columns: Array, inflation: float) -> _Test:
    each = (_test(rows, k, columns, inflation) for k in range(len(rows.slopes)))
    return min(each, key=lambda test: (test.p_value, -test.gain))


def _test(rows: Residuals, entry: int, columns: Array, inflation: float) -> _Test:
    slopes, information, root = rows.slopes[entry], rows.information[entry], rows.roots[entry]
    weights = rows.counts * information
    weighted = columns * weights[:, None]
    whole, shared = weighted.T @ columns, weighted.T @ rows.basis @ root
    sizes, axes = np.linalg.eigh(whole - shared @ shared.T)
    kept = sizes > _NEW * np.trace(whole)
    count = int(kept.sum())
    if not count or (df := rows.df - count) < _LEAST_DF:
        return _Test()
    # The columns' new part, with unit information.
    frame = axes[:, kept] / np.sqrt(sizes[kept])
    pulled = rows.counts * slopes
    along_old = pulled @ rows.basis @ root
    step = (pulled @ columns - shared @ along_old) @ frame
    gain = float(step @ step)
    # Most columns stop here, at a gain that chance often gives.
    if gain < 2 * count * rows.excess * rows.counts.mean() and df > _MANY_DF:
        return _Test(gain)

    new = (columns - rows.basis @ (root @ shared.T)) @ frame
    left = slopes - information * (new @ step + rows.basis @ (root @ along_old))
    excess = (rows.counts @ left**2) / weights.sum() * (1 + (rows.basis.shape[1] + count) / df)
    excess = max(excess, 1.0 if rows.family.discrete else 1e-12)
    leverage = weights * (rows.eta_variance[entry] + np.sum(new**2, axis=1))
    # The model's variance fails if the spread is unequal, and the sandwich's if events are few.
    spreads = np.sqrt(excess * information), left / (1 - np.minimum(leverage, MOST_LEVERAGE))
    meats = (new * (rows.counts * spread)[:, None] for spread in spreads)
    statistic = min(step @ np.linalg.pinv(meat.T @ meat) @ step for meat in meats)
    size = np.sqrt(gain * max(1 - count / statistic, 0) / weights.sum())
    if not rows.family.discrete:
        size /= np.sqrt(excess * rows.counts.sum() / weights.sum())
    return _Test(gain, float(fdtrc(count, df, statistic / inflation / count)), float(size))
