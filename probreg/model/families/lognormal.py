"""Skewed amounts and times, whose log is normal around eta."""

from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.model.families.amounts import EXACT, Amounts, log_moments
from probreg.model.families.base import Baseline, Derivatives, Edge, Observed
from probreg.model.families.linear import Linear
from probreg.model.layout import Parameter
from probreg.model.priors.distributions import Exponential
from probreg.model.ranges import POSITIVE

_COLLAPSED = 1e-9
_OF_LOG = Linear()


class Lognormal(Amounts):
    name = "lognormal"
    has_compiled_tails = True
    parameters = (Parameter("sigma", POSITIVE, is_noise=True, is_spread=True, moves_mean=True),)
    ratios = "ratios"

    def distribution(self, pm: Any, eta: Any, weight: Any, /, sigma: Any) -> Any:
        return pm.LogNormal.dist(eta, sigma)

    def describe(self, eta: str, weight: str | None) -> str:
        return f"LogNormal({eta}, sigma)"

    def stated_tail(self, pm: Any, y: Any, eta: Any, weight: Any, side: int, /, sigma: Any) -> Any:
        return _OF_LOG.stated_tail(pm, pm.math.log(y), eta, None, side, sigma=sigma)

    def baseline(self, observed: Observed) -> Baseline:
        mean, sd = log_moments(observed)
        return Baseline(
            eta=mean,
            parameters={"sigma": np.float64(sd)},
            priors={"sigma": Exponential(1)},
            edges={"sigma": Edge(_COLLAPSED, np.inf, f"sigma goes to zero, {EXACT}")},
        )

    def kernel(self, y: Array, eta: Array, weight: Array, /, sigma: Array) -> Array:
        return _OF_LOG.kernel(np.log(y), eta, weight, sigma=sigma)

    def constant(self, y: Array, weight: Array) -> Array:
        return _OF_LOG.constant(y, weight) - np.log(y)

    def noise_on_eta(self, mean: float, /, sigma: Array) -> Array:
        return sigma**2

    def derivatives(self, y: Array, eta: Array, weight: Array, /, sigma: Array) -> Derivatives:
        return _OF_LOG.derivatives(np.log(y), eta, weight, sigma=sigma)

    def mean(self, eta: Array, /, sigma: Array) -> Array:
        return super().mean(eta + sigma**2 / 2)

    def mean_slopes(self, eta: Array, /, sigma: Array) -> Array:
        mean = self.mean(eta, sigma=sigma)
        return np.array([mean, mean * sigma])

    def variance(self, eta: Array, weight: Array, /, sigma: Array) -> Array:
        return self.mean(eta, sigma=sigma) ** 2 * np.expm1(sigma**2)

    def simulate(
        self, rng: np.random.Generator, eta: Array, weight: Array, /, sigma: Array
    ) -> Array:
        return rng.lognormal(eta, sigma)

    def cdf(self, y: Array, eta: Array, weight: Array, /, sigma: Array) -> Array:
        with np.errstate(divide="ignore"):
            return _OF_LOG.cdf(np.log(y), eta, weight, sigma=sigma)

    def log_tail(self, y: Array, eta: Array, weight: Array, side: int, /, sigma: Array) -> Array:
        with np.errstate(divide="ignore"):
            return _OF_LOG.log_tail(np.log(y), eta, weight, side, sigma=sigma)

    def quantile(self, share: Array, eta: Array, weight: Array, /, sigma: Array) -> Array:
        return np.exp(_OF_LOG.quantile(share, eta, weight, sigma=sigma))

    def normal_scores(
        self, within: Array, y: Array, eta: Array, weight: Array, /, sigma: Array
    ) -> Array:
        return (np.log(y) - eta) / sigma
