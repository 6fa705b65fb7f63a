"""The group effects and their errors, given the parameters. A saved fit holds them."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, rq

from probreg.arrays import Array
from probreg.numerics.effect_layout import Groups

_CELLS_AT_ONCE = 2_000_000
_MOST_DENSE = 1000  # effects; past that, one draw is much like another


@dataclass(frozen=True)
class EffectErrors:
    """Their covariance is ``own @ own.T + link @ shared @ link.T``."""

    own: sparse.csr_array
    link: sparse.csr_array
    shared: Array

    def variance(self, combinations: sparse.csr_array) -> Array:
        """Of each row's combination of the effects."""
        if not combinations.shape[1]:
            return np.zeros(combinations.shape[0])
        own, link = combinations @ self.own, combinations @ self.link
        variance = own.power(2).sum(axis=1)
        if len(self.shared):
            step = max(_CELLS_AT_ONCE // len(self.shared), 1)
            for start in range(0, len(variance), step):
                some = link[start : start + step]
                variance[start : start + step] += some.multiply(some @ self.shared).sum(axis=1)
        return np.asarray(variance)

    def times(self, columns: Array) -> Array:
        """The covariance times some columns."""
        shared = self.link @ (self.shared @ (self.link.T @ columns))
        return self.own @ (self.own.T @ columns) + shared

    def scaled(self, by: float) -> "EffectErrors":
        return EffectErrors(self.own * by, self.link * by, self.shared)

    def draws(self, rng: np.random.Generator, count: int) -> Array:
        """Effects by draws."""
        own, linked = (
            rng.standard_normal((each.shape[1], count)) for each in (self.own, self.link)
        )
        return self.own @ own + self.link @ (np.linalg.cholesky(self.shared) @ linked)

    def draw(self, groups: Groups, root: Array, rng: np.random.Generator) -> Array:
        """One, such that shifting a slope's column changes no row's part.

        A shift adds the slopes to the intercepts, which an upper triangle takes up. The standard
        effects then keep their covariance, and so its symmetric root.
        """
        if not groups.cors or groups.size > _MOST_DENSE:
            return self.draws(rng, 1)[:, 0]
        shared = np.linalg.cholesky(self.shared)
        blocks = [rq(root[at.columns, at.columns])[0] for at in groups.placed]
        blocks = [each * np.where(np.diag(each) < 0, -1, 1) for each in blocks]
        inverse = block_diag(*map(np.linalg.pinv, blocks))
        spread = groups.scaled(inverse, np.hstack([self.own.toarray(), self.link @ shared]).T)
        variances, axes = np.linalg.eigh(spread.T @ spread)
        along = np.sqrt(np.maximum(variances, 0)) * (rng.standard_normal(groups.size) @ axes)
        return groups.scaled(block_diag(*blocks), axes @ along)


@dataclass(frozen=True)
class Modes:
    """The likeliest effects."""

    effects: Array
    errors: EffectErrors
    drift: Array  # how they move with each of the layout's locations

    @staticmethod
    @functools.cache
    def none() -> "Modes":
        empty, nothing = sparse.csr_array((0, 0)), np.empty((0, 0))
        return Modes(np.empty(0), EffectErrors(empty, empty, nothing), nothing)

    def follow(self, moves: Array) -> Array:
        """How far the effects go when the locations move by each column."""
        return self.drift @ moves[: self.drift.shape[1]]
