"""Counts whose variance is their mean."""

from typing import Any

import numpy as np
from scipy.special import gammaincc, gammaln, xlogy

from probreg.arrays import Array
from probreg.model.families.base import TILE, Baseline, Derivatives, Observed, of_eta
from probreg.model.families.counts import Counts, log_rate
from probreg.numerics.simd import exp_in_place


class Poisson(Counts):
    name = "poisson"
    is_named_after_someone = True
    overdispersed_alternative = "negative_binomial"
    has_canonical_link = True
    has_bounded_expansion = True

    def distribution(self, pm: Any, eta: Any, weight: Any, /) -> Any:
        return pm.Poisson.dist(pm.math.exp(eta))

    def describe(self, eta: str, weight: str | None) -> str:
        return f"Poisson(exp({eta}))"

    def baseline(self, observed: Observed) -> Baseline:
        return Baseline(eta=log_rate(observed)[0])

    def kernel(self, y: Array, eta: Array, weight: Array, /) -> Array:
        return y * eta - self.mean(eta)

    def constant(self, y: Array, weight: Array) -> Array:
        return -gammaln(y + 1)

    def summed_kernels(
        self, X: Array, y: Array, weight: Array, frequency: Array, coefs: Array
    ) -> Array:
        sums, frequency = (frequency * y) @ X @ coefs, np.ascontiguousarray(frequency)
        with np.errstate(over="ignore"):
            for start in range(0, coefs.shape[1], TILE):
                etas = X @ coefs[:, start : start + TILE]
                sums[start : start + TILE] -= frequency @ exp_in_place(etas)
        return sums

    def noise_on_eta(self, mean: float, /) -> float:
        return np.log1p(1 / mean)

    def derivatives(self, y: Array, eta: Array, weight: Array, /) -> Derivatives:
        mean = self.mean(eta)
        return of_eta(y * eta - mean, y - mean, mean)

    def relative_curvature_slope(self, eta: Array, /) -> Array:
        return np.ones_like(eta)

    def variance(self, eta: Array, weight: Array, /) -> Array:
        return self.mean(eta)

    def simulate(self, rng: np.random.Generator, eta: Array, weight: Array, /) -> Array:
        return rng.poisson(self.mean(eta))

    def simulate_positive(self, rng: np.random.Generator, eta: Array, /) -> Array:
        mean = self.mean(eta)
        first = -np.log1p(rng.random(mean.shape) * np.expm1(-mean))
        return 1 + rng.poisson(np.maximum(mean - first, 0))

    def cdf(self, y: Array, eta: Array, weight: Array, /) -> Array:
        return gammaincc(y + 1, self.mean(eta))

    def deviance(self, y: Array, eta: Array, weight: Array, /) -> Array:
        return 2 * (xlogy(y, y) - y - self.kernel(y, eta, weight))

    def information(self, eta: Array, weight: Array, /) -> Array:
        return self.mean(eta)
