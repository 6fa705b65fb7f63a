"""Counts that vary more than a Poisson's: their variance is mu + dispersion * mu**2."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import betainc, betaln, digamma, polygamma, xlogy

from probreg.arrays import Array
from probreg.model.families.base import Baseline, Derivatives, Edge, Observed, gathered
from probreg.model.families.counts import Counts, log_rate
from probreg.model.layout import Parameter
from probreg.model.priors.distributions import Exponential
from probreg.model.ranges import POSITIVE

_AS_GOOD_AS_POISSON = 1e-4  # the extra variance, as a share of a Poisson's
_LEAST_DISPERSION = 1e-8  # below it, PyMC's density is mostly rounding


class NegativeBinomial(Counts):
    name = "negative_binomial"
    parameters = (Parameter("dispersion", POSITIVE, is_spread=True),)
    at_edge = "poisson"
    classical_note = (
        "IRLS holds the dispersion fixed and uses the expected information, and the MLE uses the "
        "observed information of all the parameters."
    )

    def distribution(self, pm: Any, eta: Any, weight: Any, /, dispersion: Any) -> Any:
        return pm.NegativeBinomial.dist(mu=pm.math.exp(eta), alpha=1 / dispersion)

    def describe(self, eta: str, weight: str | None) -> str:
        return f"NegativeBinomial(mean exp({eta}), dispersion)"

    def baseline(self, observed: Observed) -> Baseline:
        eta, count = log_rate(observed)
        poisson = (
            "the dispersion goes to zero, since the counts vary no more than a Poisson's. "
            "Use family='poisson', or sample()."
        )
        least = max(_AS_GOOD_AS_POISSON / count, _LEAST_DISPERSION)
        return Baseline(
            eta=eta,
            parameters={"dispersion": np.float64(0.5)},
            priors={"dispersion": Exponential(1)},
            edges={
                "dispersion": Edge(least, np.inf, poisson, rounding=(_LEAST_DISPERSION, np.inf))
            },
        )

    def kernel(self, y: Array, eta: Array, weight: Array, /, dispersion: Array) -> Array:
        size = 1 / dispersion
        ways = _by_count(
            lambda k: -betaln(size, k + 1) - np.log(size + k) - k * np.log(size), y, size
        )
        return ways + y * eta - (y + size) * np.log1p(dispersion * self.mean(eta))

    def noise_on_eta(self, mean: float, /, dispersion: Array) -> Array:
        return np.log1p(1 / mean + dispersion)

    def derivatives(self, y: Array, eta: Array, weight: Array, /, dispersion: Array) -> Derivatives:
        size, mean = 1 / dispersion, self.mean(eta)
        share = 1 / (1 + dispersion * mean)  # of the variance, that a Poisson has
        slope = (y - mean) * share
        in_size = _by_count(lambda k: digamma(size + k) - digamma(size), y, size)
        in_size = in_size - np.log1p(dispersion * mean) - dispersion * slope
        twice = _by_count(lambda k: polygamma(1, size + k) - polygamma(1, size), y, size)
        twice = twice + dispersion**2 * share * (mean + slope)
        return gathered(
            self.kernel(y, eta, weight, dispersion=dispersion),
            [slope, -(size**2) * in_size],
            [
                [mean * share**2 * (1 + dispersion * y), slope * mean * share],
                [-(size**3) * (size * twice + 2 * in_size)],
            ],
        )

    def variance(self, eta: Array, weight: Array, /, dispersion: Array) -> Array:
        mean = self.mean(eta)
        return mean * (1 + dispersion * mean)

    def simulate(
        self, rng: np.random.Generator, eta: Array, weight: Array, /, dispersion: Array
    ) -> Array:
        return rng.poisson(rng.gamma(1 / dispersion, dispersion * self.mean(eta)))

    def simulate_positive(
        self, rng: np.random.Generator, eta: Array, /, dispersion: Array
    ) -> Array:
        scale = dispersion * self.mean(eta)
        any_event = -np.expm1(-np.log1p(scale) / dispersion)
        first = np.expm1(-dispersion * np.log1p(-rng.random(scale.shape) * any_event))
        rest = np.maximum(scale - first, 0) / (1 + first)
        return 1 + rng.poisson(rng.gamma(1 / dispersion + 1, rest))

    def cdf(self, y: Array, eta: Array, weight: Array, /, dispersion: Array) -> Array:
        return betainc(1 / dispersion, y + 1, 1 / (1 + dispersion * self.mean(eta)))

    def deviance(self, y: Array, eta: Array, weight: Array, /, dispersion: Array) -> Array:
        gap = np.log1p(dispersion * y) - np.logaddexp(0, eta + np.log(dispersion))
        return 2 * (xlogy(y, y) - y * eta - (y + 1 / dispersion) * gap)

    def information(self, eta: Array, weight: Array, /, dispersion: Array) -> Array:
        return 1 / (1 / self.mean(eta) + dispersion)


def _by_count(function: Callable[[Array], Array], y: Array, size: Array) -> Array:
    """A costly function of each row's count, found once for each count that occurs."""
    if np.ndim(size) == y.ndim:  # each row has its own
        return function(y)
    counts, which = np.unique(y.ravel(), return_inverse=True)
    return function(counts.reshape(-1, *y.shape[1:]))[which]
