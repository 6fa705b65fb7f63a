"""Events, with eta as the log of their cumulative hazard."""

from typing import Any

import numpy as np
from scipy.special import exprel

from probreg.arrays import Array
from probreg.model.families.base import Derivatives, of_eta
from probreg.model.families.events import Events

_REACH = 300.0  # of eta; further out, the square of a hazard is not a number


def _hazard(eta: Array) -> Array:
    return np.exp(np.clip(eta, -_REACH, _REACH))


class Cloglog(Events):
    name = "cloglog"
    inverse_link = "inverse_cloglog"
    ratios = "hazard ratios"
    even_odds = float(np.log(np.log(2)))
    classical_note = "IRLS takes them from the expected information, and the MLE from the observed."

    @property
    def title(self) -> str:
        return "Complementary log-log"

    def log_odds(self, pm: Any, eta: Any) -> Any:
        hazard = pm.math.exp(pm.math.clip(eta, -_REACH, _REACH))
        return hazard + pm.math.log1mexp(-hazard)

    def kernel(self, y: Array, eta: Array, weight: Array, /) -> Array:
        hazard = _hazard(eta)
        return y * np.log(-np.expm1(-hazard)) - (weight - y) * hazard

    def noise_on_eta(self, mean: float, /) -> float:
        return np.pi**2 / 6

    def derivatives(self, y: Array, eta: Array, weight: Array, /) -> Derivatives:
        hazard = _hazard(eta)
        pull, misses = 1 / exprel(hazard), (weight - y) * hazard
        curvature = y * pull * np.maximum(pull + hazard - 1, 0) + misses
        return of_eta(self.kernel(y, eta, weight), y * pull - misses, curvature)

    def mean(self, eta: Array, /) -> Array:
        return -np.expm1(-_hazard(eta))

    def mean_slopes(self, eta: Array, /) -> Array:
        hazard = _hazard(eta)
        return (hazard * np.exp(-hazard))[None]

    def rough_eta(self, y: Array, weight: Array) -> Array:
        return np.log(-np.log1p(-(y + 0.2) / (weight + 0.4)))

    def information(self, eta: Array, weight: Array, /) -> Array:
        hazard = _hazard(eta)
        return weight * hazard / exprel(hazard)
