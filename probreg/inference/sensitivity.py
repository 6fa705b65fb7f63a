"""How far a posterior moves when its prior or likelihood is raised to a power near one.

The measure is that of Kallioinen, Paananen, Bürkner and Vehtari (2024), Statistics and Computing 34.
"""

from typing import Any

import numpy as np
from scipy.special import ndtri, softmax, xlogy

from probreg.arrays import Array

THRESHOLD = 0.05
DATA, BOTH = "the data decide", "the priors matter"
PRIOR, CONFLICT = "the prior decides", "prior and data conflict"
_POWER = 1.01
_ENDS = np.array([0.05, 0.95])  # of the intervals whose widths are compared
# Widths at which a normal prior gives half of the posterior's precision, and a quarter.
_PRIOR_LEADS, _PRIOR_COUNTS = 0.5**0.5, 0.5
_SURPRISING = 2.5
_LEAST_LEARNED = 0.05  # of the prior's variance: the draws cannot measure less
_TAIL = 1e-15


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


def against_prior(draws: Array, prior: Any) -> tuple[float, float]:
    """The posterior's width over a SciPy prior's, and how far it has moved, as a z-score.

    If the truth is drawn from a normal prior, the posterior's mean varies by as much as the data
    take from the variance. The prior's own quantiles make any prior normal.
    """
    width = np.ptp(np.quantile(draws, _ENDS)) / np.ptp(prior.ppf(_ENDS))
    scores = ndtri(np.clip(prior.cdf(draws), _TAIL, 1 - _TAIL))
    return float(width), float(scores.mean() / np.sqrt(max(1 - scores.var(), _LEAST_LEARNED)))


def diagnosis(to_prior: float, width: float, surprise: float) -> str:
    """From the sensitivity to the priors, and `against_prior`, which is NaN for a flat one."""
    if to_prior >= THRESHOLD and abs(surprise) > _SURPRISING:
        return CONFLICT
    if width >= _PRIOR_LEADS:
        return PRIOR
    return BOTH if to_prior >= THRESHOLD or width >= _PRIOR_COUNTS else DATA
