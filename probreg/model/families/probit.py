"""Events, with eta as the normal quantile of their probability."""

from typing import Any

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr, ndtri

from probreg.arrays import Array
from probreg.model.families.base import TILE, Derivatives, of_eta
from probreg.model.families.events import Events

_RADIUS = 2.8  # the distance from the real line to the nearest zero of the normal's cdf
_SERIES_ERROR = 1e-10  # in the log-likelihood of the row that moves most
_TINY_REACH = 0.1
_HIGHEST_DEGREE = 24  # past this, SciPy's own function is as fast


class Probit(Events):
    name = "probit"
    inverse_link = "Phi"
    max_curvature = 1.0
    classical_note = "IRLS takes them from the expected information, and the MLE from the observed."

    def log_odds(self, pm: Any, eta: Any) -> Any:
        # By symmetry, from the smaller tail. abs() would have no slope at zero.
        side = pm.math.switch(eta < 0, -1.0, 1.0)
        smaller = pm.math.log(pm.math.pt.erfcx(side * eta / 2**0.5) / 2) - eta**2 / 2
        return side * (pm.math.log1mexp(smaller) - smaller)

    def kernel(self, y: Array, eta: Array, weight: Array, /) -> Array:
        if np.all(weight == 1):
            return log_ndtr((2 * y - 1) * eta)
        return y * log_ndtr(eta) + (weight - y) * log_ndtr(-eta)

    def summed_kernels(
        self, X: Array, y: Array, weight: Array, frequency: Array, coefs: Array
    ) -> Array:
        """By a series around each row's central eta, wherever that is right to ten decimals."""
        events, others = y > 0, y < weight
        signed = np.concatenate([X[events], -X[others]])
        counts = np.append((frequency * y)[events], (frequency * (weight - y))[others])
        centre = np.median(coefs[:, :TILE], axis=1)
        eta, moves = signed @ centre, coefs - centre[:, None]
        series = _series(eta) * counts
        bowl = signed.T * series[2] @ signed
        sums = series[0].sum() + series[1] @ signed @ moves + np.sum(bowl @ moves * moves, axis=0)
        for start in range(0, coefs.shape[1], TILE):
            tile = slice(start, start + TILE)
            steps = signed @ moves[:, tile]
            reach = max(steps.max(initial=1e-9), -steps.min(initial=0)) / _RADIUS
            if reach**_HIGHEST_DEGREE < _SERIES_ERROR:
                sums[tile] += _past_the_square(series, steps, reach)
            else:
                sums[tile] = counts @ log_ndtr(eta[:, None] + steps)
        return sums

    def noise_on_eta(self, mean: float, /) -> float:
        return 1.0

    def derivatives(self, y: Array, eta: Array, weight: Array, /) -> Derivatives:
        up, down = _hazard(eta), _hazard(-eta)
        curvature = y * up * (up + eta) + (weight - y) * down * (down - eta)
        return of_eta(self.kernel(y, eta, weight), y * up - (weight - y) * down, curvature)

    def mean(self, eta: Array, /) -> Array:
        return ndtr(eta)

    def mean_slopes(self, eta: Array, /) -> Array:
        return np.exp(-(eta[None] ** 2) / 2) / np.sqrt(2 * np.pi)

    def rough_eta(self, y: Array, weight: Array) -> Array:
        return ndtri((y + 0.2) / (weight + 0.4))

    def information(self, eta: Array, weight: Array, /) -> Array:
        return weight * _hazard(eta) * _hazard(-eta)


def _hazard(eta: Array) -> Array:
    """The slope of log Phi."""
    return np.sqrt(2 / np.pi) / erfcx(-eta / np.sqrt(2))


def _past_the_square(series: Array, steps: Array, reach: float) -> Array:
    """The series' terms from the cube on. Where they are tiny, single precision holds them."""
    degree = max(int(np.log(_SERIES_ERROR) / np.log(reach)), 3)
    precision = np.float32 if reach < _TINY_REACH else np.float64
    series, steps = series[3 : degree + 1].astype(precision), steps.astype(precision, copy=False)
    power, sums = steps * steps, np.zeros(steps.shape[1])
    for terms in series:
        power *= steps
        sums += np.dot(terms, power)  # unlike @, it lets go of the GIL
    return sums


def _series(eta: Array) -> Array:
    """Taylor's coefficients of log Phi, by degree. Its slope h obeys h' = -h (eta + h)."""
    slope = np.zeros((_HIGHEST_DEGREE, len(eta)))
    slope[0] = _hazard(eta)
    for k in range(_HIGHEST_DEGREE - 1):
        square = np.einsum("jn,jn->n", slope[: k + 1], slope[k::-1])
        before = slope[k - 1] if k else 0.0
        slope[k + 1] = -(eta * slope[k] + before + square) / (k + 1)
    return np.vstack([log_ndtr(eta), slope / np.arange(1, _HIGHEST_DEGREE + 1)[:, None]])
