"""What every check reads: each row's normal score, and its pull on the linear predictor.

Both come from the family's own distribution, so no check knows which family it has.
"""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from probreg.arrays import Array
from probreg.model.families.base import Likelihood
from probreg.model.layout import Parameters

CHANCE = 0.01  # that one check speaks of a sound model, before its size is asked for
CLEAR = CHANCE / 10  # for a small misfit, where chance alone would often give one
MOST_LEVERAGE = 0.99
_REDUNDANT = 1e-12  # an eigenvalue of the columns' correlations
_RIDGE = 1e-13  # of the information, for what the rows that count no longer determine
_MOST_STEPS, _MOST_HALVINGS, _SETTLED = 12, 12, 0.01  # the last is a gain in log-likelihood
_QUARTILE = float(ndtri(0.75))


def steady_rng(stream: int) -> np.random.Generator:
    """The same numbers each time, but not those of a seed that simulated data may come from."""
    return np.random.default_rng([*b"checks", stream])


def _whitener(X: Array) -> Array:
    """A matrix that takes the columns to orthonormal ones, without any that are redundant."""
    gram = X.T @ X
    lengths = np.sqrt(np.diag(gram))
    lengths[lengths == 0] = 1.0
    sizes, axes = np.linalg.eigh(gram / np.outer(lengths, lengths))
    kept = sizes > _REDUNDANT
    return axes[:, kept] / np.sqrt(sizes[kept]) / lengths[:, None]


def orthonormal(X: Array, intercept: bool) -> tuple[Array, Array]:
    """A basis of the design, and the matrix that takes the centred design to it."""
    X = X.copy(order="F")
    if intercept:
        X[:, 1:] -= X[:, 1:].mean(axis=0)
    frame = _whitener(X)
    return (frame.T @ X.T).T, frame


def robust_sd(scores: Array) -> float:
    """By the median deviation; or the usual one, where most rows are tied."""
    typical = np.median(np.abs(scores - np.median(scores))) / _QUARTILE
    return float(typical if typical > 1e-6 * scores.std() else scores.std())


def pulls(
    family: Likelihood, y: Array, eta: Array, weight: Array, parameters: Parameters
) -> tuple[Array, Array]:
    """The slope and the information in each entry of eta, both as entries by rows."""
    each, count = family.derivatives(y, eta, weight, **parameters), eta.size // len(y)
    expected = family.information(eta, weight, **parameters)
    if expected is not None:
        return each.slopes[:1], np.broadcast_to(expected, (1, len(y)))
    return each.slopes[:count], np.maximum(np.einsum("kkn->kn", each.curvature)[:count], 0)


@dataclass(frozen=True)
class Residuals:
    """Single observations, under a fit."""

    family: Likelihood
    y: Array
    weight: Array  # precisions or trials
    eta: Array  # with any offset and group effects
    parameters: Parameters
    basis: Array  # orthonormal columns that span the design
    counts: Array  # how many observations each stands for; zero leaves it out of a refit
    by_row: tuple[str, ...] = ()  # the parameters that have a value for each

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> "Residuals":
        names = "y", "weight", "eta", "basis", "counts"
        parameters = self.parameters | {name: self.parameters[name][rows] for name in self.by_row}
        return replace(self, parameters=parameters, **{n: getattr(self, n)[rows] for n in names})

    @functools.cached_property
    def df(self) -> int:
        return int(np.count_nonzero(self.counts)) - self.basis.shape[1]

    @functools.cached_property
    def _pulls(self) -> tuple[Array, Array]:
        return pulls(self.family, self.y, self.eta, self.weight, self.parameters)

    @property
    def slopes(self) -> Array:
        return self._pulls[0]

    @property
    def information(self) -> Array:
        return self._pulls[1]

    @functools.cached_property
    def roots(self) -> list[Array]:
        """For each entry of eta, a root of the covariance of the basis's coefficients."""
        found = []
        for information in self.information:
            weighted = self.basis * np.sqrt(self.counts * information)[:, None]
            sizes, axes = np.linalg.eigh(weighted.T @ weighted)
            found.append(axes / np.sqrt(np.maximum(sizes, _RIDGE * sizes[-1] + 1e-300)))
        return found

    @functools.cached_property
    def eta_variance(self) -> Array:
        """Of the estimate of each entry of eta, by rows."""
        each = (self.basis @ root for root in self.roots)
        return np.array([np.einsum("nj,nj->n", moves, moves) for moves in each])

    @property
    def leverage(self) -> Array:
        each = self.counts * self.information * self.eta_variance
        return np.minimum(each.mean(axis=0), MOST_LEVERAGE)

    @functools.cached_property
    def excess(self) -> float:
        """The variance of the slopes, over what the model expects."""
        found = (self.slopes**2 @ self.counts).sum() / (self.information @ self.counts).sum()
        found *= 1 + self.basis.shape[1] / self.df
        return float(max(found, 1.0) if self.family.discrete else found)

    @functools.cached_property
    def scores(self) -> Array:
        """Standard normal, if the model is right and its parameters are known."""
        return self.scores_with(steady_rng(0))

    def scores_with(self, jitter: Any) -> Array:
        """`jitter.random` places a count or a level within its share of the distribution."""
        family, given = self.family, self.parameters
        if not family.has_levels:
            return family.normal_scores(
                jitter.random(len(self.y)), self.y, self.eta, self.weight, **given
            )
        chances, own = family.mean(self.eta, **given), (np.arange(len(self)), self.y.astype(int))
        share = chances.cumsum(axis=1)[own] - jitter.random(len(self)) * chances[own]
        return ndtri(np.clip(share, 1e-15, 1 - 1e-15))

    @property
    def standardised(self) -> Array:
        """The scores, with the spread that fitting took from them."""
        return self.scores / np.sqrt(1 - self.leverage)

    def step(self) -> Array:
        """Newton's, in the basis's coefficients, by entries of eta."""
        totals = self.slopes * self.counts @ self.basis
        return np.array([root @ (total @ root) for root, total in zip(self.roots, totals)])

    def refitted(self) -> "Residuals":
        """At the likelihood's peak, with the parameters that are not coefficients held."""
        here, height = self, self._height()
        for _ in range(_MOST_STEPS):
            move = (here.basis @ here.step().T).reshape(here.eta.shape)
            for halvings in range(_MOST_HALVINGS):
                there = replace(here, eta=here.eta + move / 2**halvings)
                if (reached := there._height()) >= height:
                    break
            else:
                break
            here, height, gain = there, reached, reached - height
            if gain < _SETTLED:
                break
        return here

    def _height(self) -> float:
        kernel = self.family.kernel(self.y, self.eta, self.weight, **self.parameters)
        return float(self.counts @ np.where(self.counts > 0, kernel, 0.0))

    def without(self, rows: Array) -> "Residuals":
        counts = self.counts.copy()
        counts[rows] = 0
        return replace(self, counts=counts).refitted()

    def with_columns(self, columns: Array) -> "Residuals":
        """Refitted with more columns. They come last in the basis, after the old ones."""
        new = columns - self.basis @ (self.basis.T @ columns)
        new = new[:, np.linalg.norm(new, axis=0) > 1e-6 * np.linalg.norm(columns, axis=0)]
        return replace(self, basis=np.hstack([self.basis, new @ _whitener(new)])).refitted()
