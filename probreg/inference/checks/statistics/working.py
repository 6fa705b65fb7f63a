"""A fit as weighted least squares near its peak, with any group effects integrated out.

A further term is then judged by what the design and the shrunken effects leave of it.
"""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.special import fdtrc

from probreg.arrays import Array
from probreg.inference.checks.statistics.residuals import MOST_LEVERAGE, Residuals

_NEW = 1e-8  # of the columns' sum of squares, that the design must leave
_LEAST_DF = 4


@dataclass(frozen=True)
class Evidence:
    p_value: float = 1.0
    size: float = 0.0  # the missed term's sd: in sds of the noise, or else in eta itself


@dataclass(frozen=True)
class Working:
    """One entry of eta. Vectors have the rows, times `scale`, and then the effects' priors."""

    scale: Array  # the root of each row's weight
    counts: Array  # sampling weights, with a mean of 1
    response: Array
    design: Array
    effects: sparse.csr_array  # rows by standard normal effects
    is_discrete: bool

    @classmethod
    def of(cls, rows: Residuals, entry: int, effects: sparse.csr_array, held: Array) -> "Working":
        """`held` is the effects' part of the rows' eta."""
        counts = rows.counts / rows.counts[rows.counts > 0].mean()
        information = np.maximum(rows.information[entry], 1e-6 * rows.information[entry].mean())
        return cls(
            scale=np.sqrt(counts * information),
            counts=counts,
            response=held + rows.slopes[entry] / information,
            design=rows.basis,
            effects=effects,
            is_discrete=rows.family.discrete,
        )

    def with_columns(self, columns: Array) -> "Working":
        return replace(self, design=np.hstack([self.design, columns]))

    def with_effects(self, effects: sparse.csr_array) -> "Working":
        return replace(self, effects=sparse.hstack([self.effects, effects], format="csr"))

    @functools.cached_property
    def _weighted(self) -> sparse.csr_array:
        return sparse.csr_array(self.effects * self.scale[:, None])

    @functools.cached_property
    def _factor(self) -> Any:
        precision = self._weighted.T @ self._weighted + sparse.eye_array(self.effects.shape[1])
        return splu(precision.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})

    def _beyond_effects(self, columns: Array) -> Array:
        columns = columns * self.scale[:, None]
        if not self.effects.shape[1]:
            return columns
        taken = self._factor.solve(self._weighted.T @ columns)
        return np.vstack([columns - self._weighted @ taken, -taken])

    @functools.cached_property
    def _basis(self) -> Array:
        return _span(self._beyond_effects(self.design), self.design * self.scale[:, None])

    def _left(self, columns: Array) -> Array:
        columns = self._beyond_effects(columns)
        return columns - self._basis @ (self._basis.T @ columns)

    @functools.cached_property
    def _residuals(self) -> Array:
        return self._left(self.response[:, None])[:, 0]

    @property
    def residuals(self) -> Array:
        return self._residuals[: len(self.scale)]

    @functools.cached_property
    def leverage(self) -> Array:
        """The effects' part is as if they did not overlap."""
        odds = self._weighted.power(2)
        odds.data /= 1 + odds.sum(axis=0)[odds.indices] - odds.data
        own, basis = odds.sum(axis=1), self._basis[: len(self.scale)]
        return own / (1 + own) + np.einsum("nj,nj->n", basis, basis)

    def excess(self, residuals: Array, leverage: Array) -> float:
        """The residuals' variance, over what the model expects."""
        weights = self.scale**2
        found = weights @ residuals**2 / (weights @ (self.counts * freedom(leverage)))
        return float(max(found, 1.0 if self.is_discrete else 1e-12))

    def in_units(self, variance: float, excess: float) -> float:
        """The sd of a term, from the weighted sum of its squares."""
        total = self.counts.sum() * excess if not self.is_discrete else self.scale @ self.scale
        return float(np.sqrt(max(variance, 0) / total))

    def independent(self, columns: Array) -> list[int]:
        """Those that add something to the design, and to the ones before them."""
        left, kept = self._left(columns), list[int]()
        for k, whole in enumerate(self.scale**2 @ columns**2):
            if (squares := left[:, k] @ left[:, k]) > _NEW * whole:
                kept.append(k)
                left = left - np.outer(left[:, k], left[:, k] @ left / squares)
        return kept

    def test(self, columns: Array, inflation: float) -> Evidence:
        """The score test. `inflation` is what the rows' dependence adds to its variance."""
        new, count = _span(self._left(columns), columns * self.scale[:, None]), len(self.scale)
        rank = new.shape[1]
        df = np.count_nonzero(self.counts) - self._basis.shape[1] - rank
        if not rank or df < _LEAST_DF:
            return Evidence()
        step, of_rows, of_priors = self._residuals @ new, new[:count], new[count:]
        left = self.residuals - of_rows @ step
        leverage = self.leverage + np.sum(of_rows**2, axis=1)
        excess = self.excess(left, leverage)
        # The model's variance fails if the spread is unequal, and the sandwich's if events are few.
        variances = excess * self.counts, left**2 / freedom(leverage) ** 2
        meats = (of_rows.T * each @ of_rows + of_priors.T @ of_priors for each in variances)
        statistic = min(step @ np.linalg.pinv(meat) @ step for meat in meats)
        return Evidence(
            p_value=float(fdtrc(rank, df, statistic / inflation / rank)),
            size=self.in_units(step @ step * (1 - rank / statistic), excess),
        )


def product(one: Array, other: Array) -> Array:
    """Each column of one times each of the other."""
    return (one[:, :, None] * other[:, None, :]).reshape(len(one), -1)


def freedom(leverage: Array) -> Array:
    return 1 - np.minimum(leverage, MOST_LEVERAGE)


def _span(left: Array, whole: Array) -> Array:
    """An orthonormal basis of what is left of some columns, unless that is only rounding."""
    lengths = np.sqrt(np.einsum("nj,nj->j", whole, whole)) + 1e-150
    sizes, axes = np.linalg.eigh(left.T @ left / np.outer(lengths, lengths))
    kept = sizes > _NEW
    return left @ (axes[:, kept] / np.sqrt(sizes[kept]) / lengths[:, None])
