"""Missing numbers: a drawn regression line, and a residual from nearby on it.

A row's value is not simply that of its nearest neighbours, as in predictive mean matching. That
cannot reach rows unlike any that were observed, and where every predictor is a factor it takes a
whole cell's values from the few donors at its edge.
"""

from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array
from probreg.numerics.triangles import inverse

_RIDGE = 1e-3  # for standardised columns, which may be collinear
_FEWEST_NEIGHBOURS = 20
_SMOOTHING = 0.5  # of the residuals, in their own sd


@dataclass(frozen=True)
class Line:
    """One draw of a regression, with residuals from a Bayesian bootstrap of its rows."""

    estimate: Array
    coef: Array
    sigma: float
    # The rows, in the order of their fitted values.
    rows: Array
    fitted: Array
    residuals: Array
    weights: Array  # added up

    @classmethod
    def drawn(cls, rng: np.random.Generator, X: Array, y: Array) -> "Line":
        root = inverse(np.linalg.cholesky(X.T @ X + _RIDGE * np.eye(X.shape[1]), upper=True))
        Q = (root.T @ X.T).T  # column-major, like X
        leverage, estimate = np.einsum("ij,ij->i", Q, Q), root @ (y @ Q)
        fitted, df = X @ estimate, max(len(y) - leverage.sum(), 1.0)
        residuals = y - fitted
        sigma, doubt = np.sqrt(residuals @ residuals / df), np.sqrt(df / rng.chisquare(df))

        # The bootstrap allows for unequal variances. Its residuals are too small by their leverage.
        weights = rng.standard_exponential(len(y))
        resampled = ((weights - 1) * residuals) @ Q
        unseen = sigma * (np.sqrt(leverage) * rng.standard_normal(len(y))) @ Q
        residuals = (residuals - Q @ resampled) / np.sqrt(np.maximum(1 - leverage, 0.1))
        # What no row shows, such as a level that has only gaps, is drawn from a prior with an sd of 1.
        unseen += _RIDGE * rng.standard_normal(len(root)) @ root
        order = np.argsort(fitted)
        return cls(
            estimate=estimate,
            coef=estimate + doubt * root @ (resampled + unseen),
            sigma=float(doubt * sigma),
            rows=order,
            fitted=fitted[order],
            residuals=doubt * residuals[order],
            weights=np.append(0, np.cumsum(weights[order])),
        )

    def values(self, rng: np.random.Generator, X: Array, count: int) -> tuple[Array, Array]:
        """`count` for each row, and the rows whose residuals they have."""
        total, fitted = len(self.fitted), X @ self.estimate
        order = np.argsort(fitted)  # searches in order are several times as fast
        fitted, back = fitted[order], np.argsort(order)
        width = min(max(_FEWEST_NEIGHBOURS, 2 * int(np.sqrt(total))), total)
        first, last = (np.searchsorted(self.fitted, fitted + by) for by in (-1e-9, 1e-9))
        width = np.maximum(last - first, width)  # all of a cell's rows are as near as each other
        first = np.clip((first + last - width) // 2, 0, total - width)
        low, high = self.weights[first, None], self.weights[first + width, None]
        spots = low + rng.random((len(X), count)) * (high - low)
        chosen = np.minimum(np.searchsorted(self.weights, spots, "right") - 1, total - 1)
        # A little smoothing lets a value be more extreme than any so far. It keeps the variance.
        count_in, (sums, squares) = width[:, None], self._totals
        mean = (sums[first + width] - sums[first])[:, None] / count_in
        variance = (squares[first + width] - squares[first])[:, None] / count_in - mean**2
        noise = np.sqrt(np.maximum(variance, 0)) * rng.standard_normal(chosen.shape)
        own = np.sqrt(1 - _SMOOTHING**2) * (self.residuals[chosen] - mean) + _SMOOTHING * noise
        return (X @ self.coef)[:, None] + (mean + own)[back], self.rows[chosen[back]]

    @property
    def _totals(self) -> Array:
        """Running, of the residuals and their squares."""
        residuals = np.append(0, self.residuals)
        return np.cumsum([residuals, residuals**2], axis=1)
