"""Positive amounts, such as costs, whose variance is dispersion * mu**2."""

from typing import Any

import numpy as np
from scipy.special import digamma, gammainc, gammaincc, gammaincinv, gammaln, polygamma

from probreg.arrays import Array
from probreg.model.families.amounts import EXACT, Amounts
from probreg.model.families.base import ABOVE, Baseline, Derivatives, Edge, Observed, gathered
from probreg.model.families.counts import log_rate
from probreg.model.layout import Parameter
from probreg.model.priors.distributions import Exponential
from probreg.model.ranges import POSITIVE

_COLLAPSED = 1e-9  # below it, PyMC's density is mostly rounding


class Gamma(Amounts):
    name = "gamma"
    parameters = (Parameter("dispersion", POSITIVE, is_spread=True),)
    ratios = "mean ratios"
    pearson_dispersion = "dispersion"
    classical_note = (
        "IRLS uses the expected information and Pearson's dispersion, which allows for the fitted "
        "coefficients. The MLE uses the observed information and its own dispersion."
    )

    def distribution(self, pm: Any, eta: Any, weight: Any, /, dispersion: Any) -> Any:
        return pm.Gamma.dist(alpha=1 / dispersion, beta=pm.math.exp(-eta) / dispersion)

    def describe(self, eta: str, weight: str | None) -> str:
        return f"Gamma(mean exp({eta}), dispersion)"

    def stated_tail(
        self, pm: Any, y: Any, eta: Any, weight: Any, side: int, /, dispersion: Any
    ) -> Any:
        tail = pm.math.pt.gammaincc if side == ABOVE else pm.math.pt.gammainc
        return pm.math.log(tail(1 / dispersion, y * pm.math.exp(-eta) / dispersion))

    def baseline(self, observed: Observed) -> Baseline:
        return Baseline(
            eta=log_rate(observed)[0],
            parameters={"dispersion": np.float64(0.5)},
            priors={"dispersion": Exponential(1)},
            edges={"dispersion": Edge(_COLLAPSED, np.inf, f"the dispersion goes to zero, {EXACT}")},
        )

    def kernel(self, y: Array, eta: Array, weight: Array, /, dispersion: Array) -> Array:
        shape, gap = 1 / dispersion, np.log(y) - eta
        return shape * (gap - np.exp(gap)) + (shape * np.log(shape) - gammaln(shape))

    def noise_on_eta(self, mean: float, /, dispersion: Array) -> Array:
        return polygamma(1, 1 / dispersion)

    def derivatives(self, y: Array, eta: Array, weight: Array, /, dispersion: Array) -> Derivatives:
        shape, gap = 1 / dispersion, np.log(y) - eta
        excess = np.expm1(gap)
        in_shape = np.log(shape) - digamma(shape) + gap - excess
        twice = dispersion - polygamma(1, shape)
        return gathered(
            self.kernel(y, eta, weight, dispersion=dispersion),
            [shape * excess, -(shape**2) * in_shape],
            [
                [shape * (1 + excess), shape**2 * excess],
                [-(shape**3) * (shape * twice + 2 * in_shape)],
            ],
        )

    def variance(self, eta: Array, weight: Array, /, dispersion: Array) -> Array:
        return self.mean(eta) ** 2  # in units of the dispersion, as R's Pearson residuals have it

    def variance_unit(self, dispersion: Array) -> Array:
        return dispersion

    def simulate(
        self, rng: np.random.Generator, eta: Array, weight: Array, /, dispersion: Array
    ) -> Array:
        return rng.gamma(1 / dispersion, dispersion * self.mean(eta))

    def cdf(self, y: Array, eta: Array, weight: Array, /, dispersion: Array) -> Array:
        return gammainc(1 / dispersion, y / (dispersion * self.mean(eta)))

    def log_tail(
        self, y: Array, eta: Array, weight: Array, side: int, /, dispersion: Array
    ) -> Array:
        tail = gammaincc if side == ABOVE else gammainc
        return np.log(tail(1 / dispersion, y / (dispersion * self.mean(eta))))

    def quantile(self, share: Array, eta: Array, weight: Array, /, dispersion: Array) -> Array:
        return gammaincinv(1 / dispersion, share) * dispersion * self.mean(eta)

    def deviance(self, y: Array, eta: Array, weight: Array, /, dispersion: Array) -> Array:
        gap = np.log(y) - eta
        return 2 * (np.expm1(gap) - gap)

    def information(self, eta: Array, weight: Array, /, dispersion: Array) -> Array:
        return np.full(eta.shape, 1 / dispersion)
