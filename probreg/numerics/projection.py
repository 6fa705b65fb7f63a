"""Weighted least squares on the indicators of some factors, in memory that grows with the rows.

The factor with the most levels is eliminated exactly. Conjugate gradients solve for the others.
"""

import functools

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from probreg.arrays import Array
from probreg.errors import ConvergenceError
from probreg.numerics.sparse.effects import EffectErrors
from probreg.threads import thread_map

_TOLERANCE = 1e-13  # of a column's length
_MOST_ITERATIONS = 50_000
_MOST_DENSE = 2000  # levels beside the largest factor's, for an exact rank and exact errors
_DEPENDENT = 1e-10  # a pivot, of indicators of unit length


def indicators(codes: Array, sizes: tuple[int, ...]) -> sparse.csr_array:
    """Rows by the levels of all the factors. A code below zero stands for none."""
    places = np.maximum(codes, 0) + np.cumsum([0, *sizes[:-1]])
    entries = (codes >= 0).ravel() * 1.0, places.ravel(), len(sizes) * np.arange(len(codes) + 1)
    return sparse.csr_array(entries, shape=(len(codes), sum(sizes)))


class Projection:
    def __init__(self, indicators: sparse.csr_array, sizes: tuple[int, ...], weight: Array) -> None:
        self.indicators, self.sizes, self.weight = indicators, sizes, weight
        self.owners = np.repeat(np.arange(len(sizes)), sizes)
        self.is_first = self.owners == np.argmax(sizes)
        totals = weight @ indicators
        self.inverse = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
        places = indicators.indices.reshape(-1, len(sizes))
        position = np.where(self.is_first, np.cumsum(self.is_first), np.cumsum(~self.is_first)) - 1
        first, others = (
            position[places[:, np.argmax(sizes)]],
            position[np.delete(places, np.argmax(sizes), 1)],
        )
        count, width = int(np.sum(~self.is_first)), others.shape[1]
        entries = np.repeat(weight, width), (np.repeat(first, width), others.ravel())
        self.cross = sparse.csr_array(entries, shape=(max(sizes), count))
        self.among = sparse.diags_array(totals[~self.is_first], format="csr")
        for j in range(width):
            for k in range(j):
                pairs = sparse.csr_array(
                    (weight, (others[:, j], others[:, k])), shape=(count, count)
                )
                self.among += pairs + pairs.T

    def effects(self, weighted: Array) -> Array:
        """Levels by columns: those that come nearest to some columns, given times the weights."""
        sums = self.indicators.T @ weighted
        first, inverse = sums[self.is_first], self.inverse[self.is_first, None]
        lengths = np.sqrt(self.inverse @ sums**2)
        others = self._solved(sums[~self.is_first] - self.cross.T @ (inverse * first), lengths)
        sums[~self.is_first], sums[self.is_first] = others, inverse * (first - self.cross @ others)
        return sums

    def _solved(self, left: Array, lengths: Array) -> Array:
        """All the columns at once, since one pass over a sparse matrix then serves them all."""
        of_first, of_others = self.inverse[self.is_first, None], self.inverse[~self.is_first, None]
        found, direction, before = 0 * left, 0 * left, np.ones(len(lengths))
        for _ in range(_MOST_ITERATIONS):
            size = np.sum(of_others * left**2, axis=0)
            if not (is_open := size > (_TOLERANCE * lengths) ** 2).any():
                return found
            direction = is_open * (of_others * left + size / before * direction)
            pushed = self.among @ direction - self.cross.T @ (of_first * (self.cross @ direction))
            bend = np.sum(direction * pushed, axis=0)
            step = np.divide(size, bend, out=0 * size, where=bend > 0)
            found, left, before = (
                found + step * direction,
                left - step * pushed,
                np.where(is_open, size, 1.0),
            )
            lengths = np.where(bend > 0, lengths, np.inf)  # only rounding is left
        raise ConvergenceError(
            "The absorbed factors are too loosely connected to solve. Absorb fewer."
        )

    @functools.cached_property
    def _independent(self) -> tuple[Array, Array]:
        """Those of the other levels that add to the rank, and the inverse of their information."""
        unit = np.sqrt(self.inverse[~self.is_first])
        scaled = sparse.diags_array(np.sqrt(self.inverse[self.is_first])) @ self.cross
        halves = scaled[: scaled.shape[0] // 2], scaled[scaled.shape[0] // 2 :]
        explained = sum(thread_map(lambda half: (half.T.tocsr() @ half).toarray(), halves))
        left = (self.among.toarray() - explained) * np.outer(unit, unit)
        if not left.max(initial=0) > _DEPENDENT:
            return np.empty(0, dtype=int), np.empty((0, 0))
        factor, pivots, rank, _ = lapack.dpstrf(left, tol=_DEPENDENT, lower=True)
        kept, inverse = (
            pivots[:rank] - 1,
            np.tril(lapack.dpotri(factor[:rank, :rank], lower=True)[0]),
        )
        return kept, (inverse + np.tril(inverse, -1).T) * np.outer(unit[kept], unit[kept])

    @property
    def _is_small(self) -> bool:
        return self.cross.shape[1] <= _MOST_DENSE

    @functools.cached_property
    def rank(self) -> int:
        """With three or more large factors, an upper bound that is nearly always exact."""
        if self._is_small:
            return int(np.count_nonzero(self.inverse[self.is_first]) + len(self._independent[0]))
        places = self.indicators.indices.reshape(-1, len(self.sizes))

        def sets(j: int, k: int) -> int:
            """How many disconnected ones two factors' levels form."""
            shape = len(self.owners), len(self.owners)
            graph = sparse.coo_array((self.weight, (places[:, j], places[:, k])), shape=shape)
            return len(np.unique(connected_components(graph, directed=False)[1][places[:, j]]))

        lost = sum(max(sets(j, k) for k in range(j)) for j in range(1, len(self.sizes)))
        return int(np.count_nonzero(self.inverse)) - lost

    def errors(self) -> EffectErrors:
        """For a noise of one. Among very many crossed levels, as if each were estimated alone."""
        count, sds = len(self.owners), np.sqrt(self.inverse)
        if not self._is_small:
            own = sparse.diags_array(sds, format="csr")
            return EffectErrors(own, sparse.csr_array((count, 0)), np.empty((0, 0)))
        (kept, shared), back = (
            self._independent,
            np.argsort(np.argsort(~self.is_first, kind="stable")),
        )
        own = sparse.diags_array(sds[self.is_first], format="csr")
        own.resize((count, count - len(kept)))
        follows = sparse.diags_array(-self.inverse[self.is_first]) @ self.cross
        link = sparse.vstack([follows, sparse.eye_array(self.cross.shape[1])], format="csr")
        return EffectErrors(own[back], sparse.csr_array(link)[back][:, kept], shared)
