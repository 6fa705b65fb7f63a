"""Times to an event, with the survival exp(-(t / exp(eta))**shape)."""

from typing import Any

import numpy as np
from scipy.special import digamma, gammaln

from probreg.arrays import Array
from probreg.model.families.amounts import EXACT, Amounts, log_moments
from probreg.model.families.base import ABOVE, Baseline, Derivatives, Edge, Observed, gathered
from probreg.model.layout import Parameter
from probreg.model.priors.distributions import HalfCauchy
from probreg.model.ranges import POSITIVE

_MOST_SHAPE = 1e7
_PRIOR_ROOM = 5  # times the shape without predictors, which they can only raise


class Weibull(Amounts):
    name = "weibull"
    has_compiled_tails = True
    is_named_after_someone = True
    parameters = (
        Parameter("shape", POSITIVE, is_spread=True, moves_mean=True, words="regularity of {}"),
    )
    ratios = "time ratios"
    has_proportional_hazards = True

    def distribution(self, pm: Any, eta: Any, weight: Any, /, shape: Any) -> Any:
        return pm.Weibull.dist(shape, pm.math.exp(eta))

    def describe(self, eta: str, weight: str | None) -> str:
        return f"Weibull(shape, scale exp({eta}))"

    def stated_tail(self, pm: Any, y: Any, eta: Any, weight: Any, side: int, /, shape: Any) -> Any:
        hazard = pm.math.exp(shape * (pm.math.log(y) - eta))
        return -hazard if side == ABOVE else pm.math.log1mexp(-hazard)

    def baseline(self, observed: Observed) -> Baseline:
        mean, sd = log_moments(observed)
        shape = np.pi / np.sqrt(6) / sd
        return Baseline(
            eta=mean + np.euler_gamma / shape,
            parameters={"shape": np.minimum(shape, 1.0)},  # under a high one, a far row overflows
            priors={"shape": HalfCauchy(_PRIOR_ROOM * shape)},
            edges={"shape": Edge(0.0, _MOST_SHAPE, f"the shape goes to infinity, {EXACT}")},
        )

    def kernel(self, y: Array, eta: Array, weight: Array, /, shape: Array) -> Array:
        z = shape * (np.log(y) - eta)
        return np.log(shape) + z - np.exp(z)

    def noise_on_eta(self, mean: float, /, shape: Array) -> Array:
        return np.pi**2 / 6 / shape**2

    def derivatives(self, y: Array, eta: Array, weight: Array, /, shape: Array) -> Derivatives:
        z = shape * (np.log(y) - eta)
        hazard = np.exp(z)
        return gathered(
            np.log(shape) + z - hazard,
            [shape * (hazard - 1), (1 + z * (1 - hazard)) / shape],
            [[shape**2 * hazard, 1 - hazard * (1 + z)], [(1 + z**2 * hazard) / shape**2]],
        )

    def mean(self, eta: Array, /, shape: Array) -> Array:
        return super().mean(eta + gammaln(1 + 1 / shape))

    def mean_slopes(self, eta: Array, /, shape: Array) -> Array:
        mean = self.mean(eta, shape=shape)
        return np.array([mean, -mean * digamma(1 + 1 / shape) / shape**2])

    def variance(self, eta: Array, weight: Array, /, shape: Array) -> Array:
        excess = np.expm1(gammaln(1 + 2 / shape) - 2 * gammaln(1 + 1 / shape))
        return self.mean(eta, shape=shape) ** 2 * excess

    def simulate(
        self, rng: np.random.Generator, eta: Array, weight: Array, /, shape: Array
    ) -> Array:
        return self.quantile(rng.random(eta.shape), eta, weight, shape=shape)

    def cdf(self, y: Array, eta: Array, weight: Array, /, shape: Array) -> Array:
        return -np.expm1(self.log_tail(y, eta, weight, ABOVE, shape=shape))

    def log_tail(self, y: Array, eta: Array, weight: Array, side: int, /, shape: Array) -> Array:
        with np.errstate(over="ignore", divide="ignore"):
            hazard = np.exp(shape * (np.log(y) - eta))
            return -hazard if side == ABOVE else np.log(-np.expm1(-hazard))

    def quantile(self, share: Array, eta: Array, weight: Array, /, shape: Array) -> Array:
        return np.exp(eta + np.log(-np.log1p(-share)) / shape)
