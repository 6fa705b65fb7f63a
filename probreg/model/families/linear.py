"""Gaussian noise around the linear predictor."""

from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from probreg.arrays import Array
from probreg.model.families.base import (
    Baseline,
    Derivatives,
    Likelihood,
    Observed,
    gathered,
    only_in_eta,
)
from probreg.model.layout import Parameter
from probreg.model.priors.distributions import Exponential
from probreg.model.ranges import POSITIVE


class Linear(Likelihood):
    name = "linear"
    parameters = (Parameter("sigma", POSITIVE, is_noise=True, is_spread=True),)
    options = ("offset", "frequencies", "precisions")
    weight_option = "precisions"
    ratios = "exponentials"
    is_location = normal_noise = is_normal = least_squares = True
    has_canonical_link = has_compiled_tails = True
    max_curvature = 1.0

    def distribution(self, pm: Any, eta: Any, weight: Any, /, sigma: Any) -> Any:
        return pm.Normal.dist(eta, sigma if weight is None else sigma / pm.math.sqrt(weight))

    def describe(self, eta: str, weight: str | None) -> str:
        return f"Normal({eta}, {'sigma' if weight is None else f'sigma / sqrt({weight})'})"

    def stated_tail(self, pm: Any, y: Any, eta: Any, weight: Any, side: int, /, sigma: Any) -> Any:
        scale = sigma if weight is None else sigma / pm.math.sqrt(weight)
        return stated_log_phi(pm, side * (eta - y) / scale)

    def baseline(self, observed: Observed) -> Baseline:
        sigma = observed.unit * np.sqrt(observed.weight)
        return Baseline(
            eta=observed.centre,
            unit=observed.unit,
            parameters={"sigma": sigma},
            priors={"sigma": Exponential(1 / sigma)},
        )

    def kernel(self, y: Array, eta: Array, weight: Array, /, sigma: Array) -> Array:
        return (y - eta) ** 2 * weight * (-0.5 / sigma**2) - np.log(sigma)

    def constant(self, y: Array, weight: Array) -> Array:
        return 0.5 * np.log(weight / (2 * np.pi))

    def noise_on_eta(self, mean: float, /, sigma: Array) -> Array:
        return sigma**2

    def derivatives(self, y: Array, eta: Array, weight: Array, /, sigma: Array) -> Derivatives:
        precision = weight / sigma**2
        slope = precision * (y - eta)
        squares = slope * (y - eta)
        return gathered(
            -squares / 2 - np.log(sigma),
            [slope, (squares - 1) / sigma],
            [[precision, 2 * slope / sigma], [(3 * squares - 1) / sigma**2]],
        )

    def mean(self, eta: Array, /, sigma: Array) -> Array:
        return eta

    def mean_slopes(self, eta: Array, /, sigma: Array) -> Array:
        return only_in_eta(np.ones_like(eta), others=1)

    def variance(self, eta: Array, weight: Array, /, sigma: Array) -> Array:
        return 1 / weight  # in units of sigma squared, as R's Pearson residuals have it

    def variance_unit(self, sigma: Array) -> Array:
        return sigma**2

    def simulate(
        self, rng: np.random.Generator, eta: Array, weight: Array, /, sigma: Array
    ) -> Array:
        return rng.normal(eta, sigma / np.sqrt(weight))

    def cdf(self, y: Array, eta: Array, weight: Array, /, sigma: Array) -> Array:
        return ndtr((y - eta) * np.sqrt(weight) / sigma)

    def log_tail(self, y: Array, eta: Array, weight: Array, side: int, /, sigma: Array) -> Array:
        return log_ndtr(side * (eta - y) * np.sqrt(weight) / sigma)

    def quantile(self, share: Array, eta: Array, weight: Array, /, sigma: Array) -> Array:
        return eta + sigma * ndtri(share) / np.sqrt(weight)

    def normal_scores(
        self, within: Array, y: Array, eta: Array, weight: Array, /, sigma: Array
    ) -> Array:
        return (y - eta) * np.sqrt(weight) / np.where(sigma > 0, sigma, 1.0)

    def deviance(self, y: Array, eta: Array, weight: Array, /, sigma: Array) -> Array:
        return weight * (y - eta) ** 2

    def rough_eta(self, y: Array, weight: Array) -> Array:
        return y

    def information(self, eta: Array, weight: Array, /, sigma: Array) -> Array:
        return weight / sigma**2


def stated_log_phi(pm: Any, z: Any) -> Any:
    """By symmetry, from the smaller tail: PyMC's own has no slope far in the other."""
    size = pm.math.switch(z < 0, -z, z)
    smaller = pm.math.log(pm.math.pt.erfcx(size / 2**0.5) / 2) - z**2 / 2
    return pm.math.switch(z < 0, smaller, pm.math.pt.log1p(-pm.math.exp(smaller)))
