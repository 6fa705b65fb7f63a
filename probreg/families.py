"""Links and log-likelihoods in NumPy: the one deliberate twin of the PyMC model.

Throughout, `eta` is the linear predictor, and `weight` is a row's precision (linear) or its number
of trials (logistic). A log-likelihood is ``kernel / sigma**2 - log(sigma) + constant``, with
sigma fixed at 1 in the logistic family.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.special import expit, gammaln, xlogy

from probreg.arrays import Array

_TILE = 256  # parameter vectors scored at once: with 512 rows, about a core's cache


class Family(ABC):
    name: str
    has_sigma: bool
    max_curvature: float  # of the kernel in eta, for a unit weight

    @abstractmethod
    def mean(self, eta: Array) -> Array:
        """The inverse link."""

    @abstractmethod
    def mean_slope(self, eta: Array) -> Array:
        """The derivative of `mean`."""

    @abstractmethod
    def kernel(self, y: Array, eta: Array, weight: Array) -> Array:
        """The part of each row's log-likelihood that depends on eta."""

    def summed_kernels(self, X: Array, y: Array, weight: Array, coefs: Array) -> Array:
        """The kernel, summed over a block of rows, at each column of `coefs`."""
        return self.kernel(y[:, None], X @ coefs, weight[:, None]).sum(axis=0)

    @abstractmethod
    def derivatives(self, y: Array, eta: Array, weight: Array) -> tuple[Array, Array, Array]:
        """Each row's kernel, its slope in eta, and minus its second derivative."""

    @abstractmethod
    def saturated(self, y: Array, weight: Array) -> Array:
        """The largest value that the kernel can take."""

    @abstractmethod
    def constant(self, y: Array, weight: Array) -> Array:
        """The part of each row's log-likelihood that depends on no parameter."""

    @abstractmethod
    def simulate(self, rng: np.random.Generator, eta: Array, weight: Array, sigma: Any) -> Array:
        """Draw one response for each eta."""

    def loglik(self, y: Array, eta: Array, weight: Array, sigma: Any) -> Array:
        return self.kernel(y, eta, weight) / sigma**2 - np.log(sigma) + self.constant(y, weight)


class Linear(Family):
    name, has_sigma, max_curvature = "linear", True, 1.0

    def mean(self, eta: Array) -> Array:
        return eta

    def mean_slope(self, eta: Array) -> Array:
        return np.ones_like(eta)

    def kernel(self, y: Array, eta: Array, weight: Array) -> Array:
        return -0.5 * weight * (y - eta) ** 2

    def derivatives(self, y: Array, eta: Array, weight: Array) -> tuple[Array, Array, Array]:
        return self.kernel(y, eta, weight), weight * (y - eta), weight

    def saturated(self, y: Array, weight: Array) -> Array:
        return np.zeros_like(y)

    def constant(self, y: Array, weight: Array) -> Array:
        return 0.5 * np.log(weight / (2 * np.pi))

    def simulate(self, rng: np.random.Generator, eta: Array, weight: Array, sigma: Any) -> Array:
        return rng.normal(eta, sigma / np.sqrt(weight))


class Logistic(Family):
    name, has_sigma, max_curvature = "logistic", False, 0.25

    def mean(self, eta: Array) -> Array:
        return expit(eta)

    def mean_slope(self, eta: Array) -> Array:
        odds = np.exp(-np.abs(eta))
        return odds / (1 + odds) ** 2

    def kernel(self, y: Array, eta: Array, weight: Array) -> Array:
        # No term is positive, so nothing cancels however large eta is.
        wrong_side = (y - weight * (eta > 0)) * eta
        return wrong_side - weight * np.log1p(np.exp(-np.abs(eta)))

    def summed_kernels(self, X: Array, y: Array, weight: Array, coefs: Array) -> Array:
        # Turn each row so that its eta is usually negative. The factors 1 + exp(eta) then stay
        # below about 2, and one log of their product replaces a log for every row.
        positive = X @ coefs[:, 0] > 0
        turned = np.ascontiguousarray(X * np.where(positive, -1.0, 1.0)[:, None])
        sums, unweighted = (y - weight * positive) @ X @ coefs, np.all(weight == 1)
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, coefs.shape[1], _TILE):
                factors = turned @ coefs[:, start : start + _TILE]
                np.exp(factors, out=factors)
                factors += 1.0
                if unweighted:
                    sums[start : start + _TILE] -= np.log(factors.prod(axis=0))
                else:
                    sums[start : start + _TILE] -= weight @ np.log(factors, out=factors)
        if (overflowed := ~np.isfinite(sums)).any():
            sums[overflowed] = super().summed_kernels(X, y, weight, coefs[:, overflowed])
        return sums

    def derivatives(self, y: Array, eta: Array, weight: Array) -> tuple[Array, Array, Array]:
        # From the smaller of p and 1 - p, which keeps its digits when the other rounds to 1.
        odds = np.exp(-np.abs(eta))
        total = 1 + odds
        smaller, surprise = weight * odds / total, y - weight * ~np.signbit(eta)
        kernel = surprise * eta - weight * np.log1p(odds)
        return kernel, surprise + np.copysign(smaller, eta), smaller / total

    def saturated(self, y: Array, weight: Array) -> Array:
        if np.all(weight == 1):
            return np.zeros_like(y)
        return xlogy(y, y / weight) + xlogy(weight - y, 1 - y / weight)

    def constant(self, y: Array, weight: Array) -> Array:
        if np.all(weight == 1):
            return np.zeros_like(y)
        return gammaln(weight + 1) - gammaln(y + 1) - gammaln(weight - y + 1)

    def simulate(self, rng: np.random.Generator, eta: Array, weight: Array, sigma: Any) -> Array:
        return rng.binomial(weight.astype(np.int64), expit(eta))


LINEAR, LOGISTIC = Linear(), Logistic()
FAMILIES: dict[str, Family] = {"linear": LINEAR, "logistic": LOGISTIC}
