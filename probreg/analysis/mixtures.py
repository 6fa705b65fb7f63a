"""Quantiles of a new observation: a mixture over the parameters' uncertainty."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, ndtri

from probreg.arrays import Array

_NODES = 256
_SDS_PAST_THE_END = 2.5
_HALVINGS = 40


def tails(level: float) -> Array:
    return np.array([0.5 - level / 2, 0.5 + level / 2])


def nodes(level: float) -> tuple[Array, Array]:
    """Where to take a distribution, as shares of it, and the weight of each place.

    They crowd into the tails, and reach further out for a higher level.
    """
    reach = min(ndtri(0.5 + level / 2) + _SDS_PAST_THE_END, 8.0)
    scores = np.linspace(-reach, reach, _NODES)
    edges = ndtr((scores[1:] + scores[:-1]) / 2)
    return ndtr(scores), np.diff(edges, prepend=0.0, append=1.0)


def whole_quantile(cdf: Callable[[Array], Array], share: float, most: Array) -> Array:
    """For each row, the least whole number from 0 to `most` at which `cdf` reaches the share."""
    low, high = np.zeros(len(most)), most.astype(float)
    while np.any((middle := (low + high) // 2) < high):
        short = cdf(middle) < share
        if not np.any(np.where(short, middle + 1 > low, middle < high)):
            break  # past 2**53, neighbours are the same float
        low, high = np.where(short, middle + 1, low), np.where(short, high, middle)
    return high


def quantile(cdf: Callable[[Array], Array], share: float, low: Array, high: Array) -> Array:
    """For each row, where a continuous `cdf` reaches the share, between two bounds."""
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        short = cdf(middle) < share
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return (low + high) / 2
