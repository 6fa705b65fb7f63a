"""Noise with heavy tails, so that a few wild rows do not move the line."""

from typing import Any

import numpy as np
from scipy.special import betaln, digamma, polygamma, stdtr, stdtrit

from probreg.arrays import Array
from probreg.model.families.base import (
    Baseline,
    Derivatives,
    Edge,
    Likelihood,
    Observed,
    gathered,
    only_in_eta,
)
from probreg.model.layout import Parameter, Parameters
from probreg.model.priors.distributions import Exponential, Gamma
from probreg.model.ranges import POSITIVE

_AS_GOOD_AS_NORMAL = 1000.0  # degrees of freedom
_MOST_NU = 1e7  # above it, the density's slope in nu is mostly rounding
_COLLAPSED = 1e-9  # of the response's spread
# The search for other peaks, which is that of least trimmed squares.
_CLOSE_SHARE, _APART = 0.4, 2.0
_MOST_TRIES, _CELLS_TRIED, _MOST_LINES, _REFITS = 100, 2_000_000, 3, 2


class Student(Likelihood):
    name = "student"
    is_named_after_someone = True
    parameters = (
        Parameter("sigma", POSITIVE, is_noise=True, is_spread=True),
        Parameter("nu", POSITIVE),
    )
    options = ("offset", "frequencies", "precisions")
    weight_option = "precisions"
    is_location = has_many_peaks = True

    @property
    def title(self) -> str:
        return "Student-t"

    def distribution(self, pm: Any, eta: Any, weight: Any, /, sigma: Any, nu: Any) -> Any:
        scale = sigma if weight is None else sigma / pm.math.sqrt(weight)
        return pm.StudentT.dist(nu, eta, sigma=scale)

    def describe(self, eta: str, weight: str | None) -> str:
        return f"StudentT(nu, {eta}, {'sigma' if weight is None else f'sigma / sqrt({weight})'})"

    def stated_tail(
        self, pm: Any, y: Any, eta: Any, weight: Any, side: int, /, **given: Any
    ) -> Any:
        return pm.logcdf(
            self.distribution(pm, side * y, weight, **given), side * eta, warn_rvs=False
        )

    def baseline(self, observed: Observed) -> Baseline:
        sigma = observed.unit * np.sqrt(observed.weight)
        normal = (
            "nu goes to infinity, since the residuals' tails are no heavier than a normal's. "
            "Use family='linear', or sample()."
        )
        exact = (
            "sigma collapses to zero, since the terms fit many rows exactly. Use a family for "
            "counts or ratings if the response is one, or else family='linear'."
        )
        return Baseline(
            eta=observed.centre,
            unit=observed.unit,
            parameters={"sigma": sigma, "nu": np.float64(4)},
            priors={"sigma": Exponential(1 / sigma), "nu": Gamma(2, 0.1)},
            edges={
                "sigma": Edge(_COLLAPSED * sigma, np.inf, exact),
                "nu": Edge(0.0, _AS_GOOD_AS_NORMAL, normal, rounding=(0.0, _MOST_NU)),
            },
        )

    def kernel(self, y: Array, eta: Array, weight: Array, /, sigma: Array, nu: Array) -> Array:
        height = -betaln(nu / 2, 0.5) - np.log(sigma * np.sqrt(nu))
        return height - (nu + 1) / 2 * np.log1p((y - eta) ** 2 * weight / (nu * sigma**2))

    def constant(self, y: Array, weight: Array) -> Array:
        return 0.5 * np.log(weight)

    def noise_on_eta(self, mean: float, /, sigma: Array, nu: Array) -> Array:
        return sigma**2  # its variance can be infinite

    def derivatives(
        self, y: Array, eta: Array, weight: Array, /, sigma: Array, nu: Array
    ) -> Derivatives:
        unit = sigma / np.sqrt(weight)
        z = (y - eta) / unit
        total = nu + z**2
        trust = (nu + 1) / total  # falls to zero for a wild row
        trust_slope = (z**2 - 1) / total**2  # in nu
        gammas = digamma((nu + 1) / 2) - digamma(nu / 2)
        gammas_slope = (polygamma(1, (nu + 1) / 2) - polygamma(1, nu / 2)) / 2
        in_nu = (gammas - np.log1p(z**2 / nu) + (z**2 - 1) / total) / 2
        return gathered(
            self.kernel(y, eta, weight, sigma=sigma, nu=nu),
            [trust * z / unit, (trust * z**2 - 1) / sigma, in_nu],
            [
                [
                    trust * (nu - z**2) / total / unit**2,
                    2 * trust * z * nu / total / (unit * sigma),
                    -trust_slope * z / unit,
                ],
                [(trust * z**2 * (1 + 2 * nu / total) - 1) / sigma**2, -trust_slope * z**2 / sigma],
                [(trust_slope - gammas_slope - z**2 / (nu * total)) / 2],
            ],
        )

    def mean(self, eta: Array, /, sigma: Array, nu: Array) -> Array:
        return eta  # the centre, which is the mean wherever there is one

    def mean_slopes(self, eta: Array, /, sigma: Array, nu: Array) -> Array:
        return only_in_eta(np.ones_like(eta), others=2)

    def variance(self, eta: Array, weight: Array, /, sigma: Array, nu: Array) -> Array:
        return 1 / weight  # in units of sigma squared, as in the linear model

    def variance_unit(self, sigma: Array, nu: Array) -> Array:
        return sigma**2

    def simulate(
        self, rng: np.random.Generator, eta: Array, weight: Array, /, sigma: Array, nu: Array
    ) -> Array:
        return eta + sigma / np.sqrt(weight) * rng.standard_t(nu, eta.shape)

    def cdf(self, y: Array, eta: Array, weight: Array, /, sigma: Array, nu: Array) -> Array:
        return stdtr(nu, (y - eta) * np.sqrt(weight) / sigma)

    def log_tail(self, y: Array, eta: Array, weight: Array, side: int, /, **given: Array) -> Array:
        return np.log(self.cdf(side * eta, side * y, weight, **given))

    def quantile(
        self, share: Array, eta: Array, weight: Array, /, sigma: Array, nu: Array
    ) -> Array:
        return eta + sigma * stdtrit(nu, share) / np.sqrt(weight)

    def deviance(self, y: Array, eta: Array, weight: Array, /, sigma: Array, nu: Array) -> Array:
        return (nu + 1) * np.log1p(weight * (y - eta) ** 2 / (nu * sigma**2))

    def rough_eta(self, y: Array, weight: Array) -> Array:
        return y

    def other_starts(self, X: Array, y: Array, weight: Array) -> list[tuple[Array, Parameters]]:
        """Lines that each pass close to a large share of the rows, and take the rest for wild."""
        X, y, (n, p) = X * np.sqrt(weight)[:, None], y * np.sqrt(weight), X.shape
        share = int(_CLOSE_SHARE * n)
        if share <= p:
            return []
        rng, unit = np.random.default_rng(0), np.linalg.norm(X, axis=0) + 1e-300
        few = rng.integers(n, size=(max(_CELLS_TRIED // p**3, 3), p + 1))[:_MOST_TRIES]
        coefs = (np.linalg.pinv(X[few] / unit) @ y[few, None])[..., 0] / unit
        errors = np.abs(y - coefs @ X.T)
        starts: list[tuple[Array, Parameters]] = []
        while len(errors) and len(starts) < _MOST_LINES:
            error = errors[np.partition(errors, share)[:, share].argmin()]
            for _ in range(_REFITS):
                close = np.argpartition(error, share)[:share]
                coef = np.linalg.lstsq(X[close] / unit, y[close])[0] / unit
                error = np.abs(y - X @ coef)
            if (sigma := 2 * np.partition(error, share)[share]) == 0:
                break
            starts.append((coef, {"sigma": sigma, "nu": np.float64(1.5)}))
            errors = errors[np.median(errors[:, close], axis=1) > _APART * sigma]
        return starts
