"""Quantiles of a new observation: a mixture over the parameters' uncertainty."""

import functools
from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, ndtri

from probreg.arrays import Array
from probreg.model.families.base import Likelihood
from probreg.model.layout import Parameters
from probreg.numerics.quantiles import tails
from probreg.seeds import steady_rng

_NODES = 256
_SDS_PAST_THE_END = 2.5
_HALVINGS = 40
_LARGEST = 1e300


def nodes(level: float) -> tuple[Array, Array]:
    """Where to take a distribution, as shares of it, and the weight of each place.

    They crowd into the tails, and reach further out for a higher level.
    """
    reach = min(ndtri(0.5 + level / 2) + _SDS_PAST_THE_END, 8.0)
    scores = np.linspace(-reach, reach, _NODES)
    edges = ndtr((scores[1:] + scores[:-1]) / 2)
    return ndtr(scores), np.diff(edges, prepend=0.0, append=1.0)


@functools.lru_cache(maxsize=4)
def spread_shares(count: int, dimensions: int) -> Array:
    """Dimensions by points that fill the unit cube evenly, at the midpoints of `count` cells."""
    from scipy.stats import qmc  # slow to import

    sequence = qmc.Sobol(dimensions - 1, scramble=False).random_base2((count - 1).bit_length())
    ranks = sequence[:count].T.argsort().argsort()
    return (np.vstack([np.arange(count), ranks]) + 0.5) / count


def ends_of_midpoints(ordered: Array, level: float) -> Array:
    """The interval of each row of sorted values, which stand at the midpoints of equal shares."""
    rank = tails(level) * ordered.shape[1] - 0.5
    below, above = ordered[:, np.floor(rank).astype(int)], ordered[:, np.ceil(rank).astype(int)]
    return below + rank % 1 * (above - below)


def count_interval(
    family: Likelihood,
    etas: Array,
    weights: Array,
    weight: Array,
    parameters: Parameters,
    level: float,
) -> Array:
    """Rows by lower and upper, for counts mixed over weighted nodes."""
    if family.has_event and np.all(weight == 1):
        chance = family.mean(etas, **parameters) @ weights
        ends = 1 - chance[:, None] < tails(level)
        return np.where(np.isnan(chance)[:, None], np.nan, ends)

    def cdf(count: Array) -> Array:
        return family.cdf(count[:, None], etas, weight, **parameters) @ weights

    guess = np.ceil(family.mean(etas, **parameters) @ weights * weight[:, 0]) + 1
    return np.column_stack([_whole_quantile(cdf, share, guess) for share in tails(level)])


def _whole_quantile(cdf: Callable[[Array], Array], share: float, guess: Array) -> Array:
    """For each row, the least whole number at which `cdf` reaches the share."""
    low, high = np.zeros(len(guess)), guess
    while (short := (cdf(high) < share) & (high < _LARGEST)).any():
        low, high = np.where(short, high, low), np.where(short, 2 * high, high)
    # Past 2**53, neighbouring counts are the same float.
    while np.any(high - low > high * 2.0**-52):
        middle = np.floor((low + high) / 2)
        short = cdf(middle) < share
        low, high = np.where(short, middle + 1, low), np.where(short, high, middle)
    return high


def exact_interval(
    family: Likelihood, etas: Array, weight: Array, parameters: Parameters, level: float
) -> Array:
    """Rows by lower and upper, for a continuous response mixed equally over draws."""
    ends = []
    for share in tails(level):
        each = family.quantile(share, etas, weight, **parameters)
        low, high = each.min(axis=1), each.max(axis=1)
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            short = family.cdf(middle[:, None], etas, weight, **parameters).mean(axis=1) < share
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        ends.append((low + high) / 2)
    return np.column_stack(ends)


@functools.lru_cache(maxsize=4)
def new_group_scores(count: int, columns: int) -> Array:
    """Evenly spread. All new groups share them, so that no row's interval depends on another row."""
    scores = ndtri((np.arange(count) + 0.5) / count)
    return steady_rng(stream=8).permuted(np.tile(scores[:, None], columns), axis=0)
