"""How far a posterior moves when its prior or likelihood is raised to a power near one.

The measure is that of Kallioinen, Paananen, Bürkner and Vehtari (2024), Statistics and Computing 34.
"""

import numpy as np
from scipy.special import softmax, xlogy

from probreg.arrays import Array

THRESHOLD = 0.05
_POWER = 1.01


def sensitivity(draws: Array, log_density: Array) -> Array:
    """For each column of draws, the distance moved for each doubling of the power."""
    weights = [softmax((power - 1) * log_density) for power in (1 / _POWER, _POWER)]
    moved = [
        sum(max(_distance(column, each), _distance(-column, each)) for each in weights)
        for column in draws.T
    ]
    return np.array(moved) / (2 * np.log2(_POWER))


def _distance(draws: Array, weights: Array) -> float:
    """The cumulative Jensen-Shannon distance between the draws as they are, and reweighted."""
    order = np.argsort(draws)
    widths = np.diff(draws[order])
    plain, weighted = np.arange(1, len(draws)) / len(draws), np.cumsum(weights[order])[:-1]
    middle = (plain + weighted) / 2
    divergence = (xlogy(plain, plain / middle) + xlogy(weighted, weighted / middle)) / np.log(2)
    return float(np.sqrt(max(widths @ divergence, 0) / (2 * widths @ middle)))


def diagnosis(prior: float, likelihood: float) -> str:
    if prior < THRESHOLD:
        return "the data decide"
    return "the prior decides" if likelihood < THRESHOLD else "prior and data conflict"
