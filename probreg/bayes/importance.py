"""Points that were proposed independently, each weighted by the posterior over its proposal."""

import numpy as np

from probreg.arrays import Array
from probreg.numerics.triangles import triangle


def weights_of(log_weights: Array) -> Array:
    """They sum to 1."""
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def efficiency_of(log_weights: Array) -> float:
    """Effective points for each point; NaN if none is possible."""
    with np.errstate(invalid="ignore"):
        return float(1 / np.sum(weights_of(log_weights) ** 2) / len(log_weights))


def moments(points: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean, and a root of the covariance."""
    centre = weights @ points
    return centre, triangle((points - centre) * np.sqrt(weights)[:, None]).T


def metropolis(offers: Array, luck: Array, log_weights: Array) -> list[int]:
    """Start at the first offer, and accept each with probability min(1, its weight over the last)."""
    weights = log_weights[offers]
    state, held, states = int(offers[0]), float(weights[0]), []
    for offer, bid, weight in zip(offers.tolist(), (weights + luck).tolist(), weights.tolist()):
        if bid > held:
            state, held = offer, weight
        states.append(state)
    return states
