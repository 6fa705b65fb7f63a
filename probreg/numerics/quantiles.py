"""Quantiles of the normal and of Student's t, and of draws."""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from probreg.arrays import Array

_MOST_DF = 1e15


def critical(level: float, df: Any) -> Any:
    tail = 0.5 + level / 2
    return ndtri(tail) if np.all(df == np.inf) else stdtrit(np.minimum(df, _MOST_DF), tail)


def two_sided_p(statistic: Array, df: Any) -> Array:
    below = -np.abs(statistic)
    return 2 * (ndtr(below) if np.all(df == np.inf) else stdtr(np.minimum(df, _MOST_DF), below))


def equal_tailed(values: Array, level: float, whole: bool = False) -> Array:
    """As np.quantile gives along the last axis, but by sorting, which is several times faster."""
    ordered = np.sort(values)
    rank = tails(level) * (ordered.shape[-1] - 1)
    if whole:
        return ordered[..., np.round(rank).astype(int)]
    below, above = ordered[..., np.floor(rank).astype(int)], ordered[..., np.ceil(rank).astype(int)]
    return np.where(above == below, below, below + rank % 1 * (above - below))


def tails(level: float) -> Array:
    return np.array([0.5 - level / 2, 0.5 + level / 2])
