"""Events, with eta as their log-odds."""

from typing import Any

import numpy as np
from scipy.special import expit

from probreg.arrays import Array
from probreg.model.families.base import TILE, TILE_ROWS, Derivatives, of_eta
from probreg.model.families.events import Events
from probreg.numerics.simd import exp_in_place


class Logistic(Events):
    name = inverse_link = "logistic"
    ratios = "odds ratios"
    has_firth = has_bounded_expansion = True
    has_canonical_link = True
    max_curvature = 0.25

    def log_odds(self, pm: Any, eta: Any) -> Any:
        return eta

    def kernel(self, y: Array, eta: Array, weight: Array, /) -> Array:
        # No term is positive, so nothing cancels however large eta is.
        wrong_side = (y - np.where(eta > 0, weight, 0.0)) * eta
        return wrong_side - weight * np.log1p(np.exp(-np.abs(eta)))

    def summed_kernels(
        self, X: Array, y: Array, weight: Array, frequency: Array, coefs: Array
    ) -> Array:
        # Turn each row so that its eta is usually negative. The factors 1 + exp(eta) then stay
        # below about 2, and one log of their product replaces a log for every row.
        y, trials = y * frequency, weight * frequency
        positive = X @ coefs[:, 0] > 0
        turned = np.ascontiguousarray(X * np.where(positive, -1.0, 1.0)[:, None])
        sums, single = np.where(positive, y - trials, y) @ X @ coefs, np.all(trials == 1)
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, coefs.shape[1], TILE):
                factors = exp_in_place(turned @ coefs[:, start : start + TILE])
                factors += 1.0
                if single:
                    for few in np.split(factors, range(TILE_ROWS, len(y), TILE_ROWS)):
                        sums[start : start + TILE] -= np.log(few.prod(axis=0))
                else:
                    sums[start : start + TILE] -= trials @ np.log(factors, out=factors)
        if (overflowed := ~np.isfinite(sums)).any():
            etas = X @ coefs[:, overflowed]
            sums[overflowed] = self.kernel(y[:, None], etas, trials[:, None]).sum(axis=0)
        return sums

    def noise_on_eta(self, mean: float, /) -> float:
        return np.pi**2 / 3

    def derivatives(self, y: Array, eta: Array, weight: Array, /) -> Derivatives:
        # From the smaller of p and 1 - p, which keeps its digits when the other rounds to 1.
        odds = np.exp(-np.abs(eta))
        total = 1 + odds
        smaller = weight * odds / total
        surprise = y - weight * ~np.signbit(eta)  # several times faster than np.where
        kernel = surprise * eta - weight * np.log1p(odds)
        return of_eta(kernel, surprise + np.copysign(smaller, eta), smaller / total)

    def relative_curvature_slope(self, eta: Array, /) -> Array:
        return 1 - 2 * expit(eta)

    def mean(self, eta: Array, /) -> Array:
        return expit(eta)

    def mean_slopes(self, eta: Array, /) -> Array:
        odds = np.exp(-np.abs(eta))
        return (odds / (1 + odds) ** 2)[None]

    def rough_eta(self, y: Array, weight: Array) -> Array:
        return 4 * y / weight - 2  # the first step of IRLS, from even odds

    def information(self, eta: Array, weight: Array, /) -> Array:
        return weight * self.mean_slopes(eta)[0]
