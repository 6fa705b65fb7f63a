"""The group terms of a model: where their effects and variance parameters sit in vectors.

The effects come term after term, and within a term level after level. The variance parameters are
every sd, and then every correlation.
"""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from probreg.arrays import Array


@dataclass(frozen=True)
class GroupTerm:
    """Coefficients that vary between the levels of a grouping, and are correlated."""

    group: str
    columns: tuple[str, ...]
    levels: int

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(itertools.combinations(range(self.width), 2))

    @property
    def sds(self) -> list[str]:
        return [f"sd({column} | {self.group})" for column in self.columns]

    @property
    def cors(self) -> list[str]:
        return [f"cor({self.columns[i]}, {self.columns[j]} | {self.group})" for i, j in self.pairs]


@dataclass(frozen=True)
class Placed:
    """A term, with its place among the slopes' columns and sds, the correlations and the effects."""

    term: GroupTerm
    columns: slice
    cors: slice
    effects: slice


@dataclass(frozen=True)
class Groups:
    terms: tuple[GroupTerm, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.terms)

    @functools.cached_property
    def placed(self) -> list[Placed]:
        columns = _slices(term.width for term in self.terms)
        cors = _slices(len(term.pairs) for term in self.terms)
        effects = _slices(term.width * term.levels for term in self.terms)
        return [*map(Placed, self.terms, columns, cors, effects)]

    @functools.cached_property
    def sds(self) -> list[str]:
        return [name for term in self.terms for name in term.sds]

    @functools.cached_property
    def cors(self) -> list[str]:
        return [name for term in self.terms for name in term.cors]

    @property
    def width(self) -> int:
        """The number of slopes' columns, intercepts included."""
        return len(self.sds)

    @property
    def size(self) -> int:
        """The number of effects."""
        return sum(term.width * term.levels for term in self.terms)

    @functools.cached_property
    def owners(self) -> Array:
        """The term of each of the slopes' columns."""
        return np.array([k for k, term in enumerate(self.terms) for _ in term.columns], dtype=int)

    @functools.cached_property
    def kinds(self) -> Array:
        """The slopes' column of each effect."""
        columns = np.arange(self.width)
        each = [np.tile(columns[at.columns], at.term.levels) for at in self.placed]
        return np.concatenate([columns[:0], *each])

    def places(self, levels: Array) -> Array:
        """From rows by terms of levels, rows by columns of the effects' positions."""
        firsts = [at.effects.start + j for at in self.placed for j in range(at.term.width)]
        widths = np.array([term.width for term in self.terms], dtype=int)
        return (levels * widths)[:, self.owners] + np.array(firsts, dtype=int)

    def matrix(self, levels: Array, slopes: Array) -> Any:
        """Rows by effects, sparse if there are any. A level below zero has no effect of its own."""
        if not self.terms:
            return slopes
        values = np.where(levels[:, self.owners] < 0, 0.0, slopes)
        starts = self.width * np.arange(len(levels) + 1)
        entries = values.ravel(), self.places(np.maximum(levels, 0)).ravel(), starts
        return sparse.csr_array(entries, shape=(len(levels), self.size))

    def unseen(self, levels: Array, slopes: Array) -> Array:
        """The slopes of the levels that have no effect of their own, and zero for the others."""
        return np.where(levels[:, self.owners] < 0, slopes, 0.0)

    def correlation(self, cors: Array) -> Array:
        """Between all the slopes' columns. Here and below, leading axes are kept."""
        matrix = np.tile(np.eye(self.width), (*cors.shape[:-1], 1, 1))
        above, below = self._pairs
        matrix[..., above, below] = matrix[..., below, above] = cors
        return matrix

    @functools.cached_property
    def _pairs(self) -> tuple[Array, Array]:
        pairs = [np.add(pair, at.columns.start) for at in self.placed for pair in at.term.pairs]
        first, second = np.array(pairs, dtype=int).reshape(-1, 2).T
        return first, second

    @functools.cached_property
    def jacobian_powers(self) -> Array:
        """From partial correlations to plain ones, the Jacobian has each 1 - r² to this power."""
        return np.array([(t.width - 2 - given) / 2 for t in self.terms for given, _ in t.pairs])

    def of_pairs(self, matrix: Array) -> Array:
        """A matrix's entries for the pairs that have a correlation."""
        return matrix[..., *self._pairs]

    def covariance(self, variances: Array) -> Array:
        sds, cors = variances[..., : self.width], variances[..., self.width :]
        return sds[..., :, None] * self.correlation(cors) * sds[..., None, :]

    def root(self, variances: Array) -> Array:
        """The lower triangle that turns standard normal effects into real ones."""
        sds, cors = variances[..., : self.width], variances[..., self.width :]
        return sds[..., :, None] * self._triangle(self.partials(cors))

    def variances(self, root: Array) -> Array:
        """The sds and correlations of a root. An sd of zero has correlations of zero."""
        sds = np.linalg.norm(root, axis=-1)
        unit = root / np.where(sds > 0, sds, 1.0)[..., None]
        return np.concatenate([sds, self._cors_of(unit)], axis=-1)

    def on_edge(self, variances: Array) -> Array:
        """Which are an sd of zero, one of its correlations, or a perfect correlation."""
        sds, cors = np.split(variances, [self.width])
        gone = self.of_pairs(np.outer(sds, sds) == 0)
        return np.append(sds == 0, gone | (np.abs(cors) > 1 - 1e-9))

    def _cors_of(self, triangle: Array) -> Array:
        above, below = self._pairs
        return np.clip(np.sum(triangle[..., above, :] * triangle[..., below, :], axis=-1), -1, 1)

    def _triangle(self, partials: Array) -> Array:
        triangle = np.zeros((*partials.shape[:-1], self.width, self.width))
        for at in self.placed:
            own = np.moveaxis(partials[..., at.cors], -1, 0)
            for (row, column), entry in cholesky_entries(at.term, list(own)).items():
                triangle[..., at.columns.start + row, at.columns.start + column] = entry
        return triangle

    def from_partials(self, partials: Array) -> Array:
        return self._cors_of(self._triangle(partials))

    def partials(self, cors: Array) -> Array:
        """Each pair's correlation given the columns before it; NaN past a perfect one."""
        matrix, found = self.correlation(cors), np.empty(cors.shape)
        above, below = self._pairs
        with np.errstate(divide="ignore", invalid="ignore"):
            for given in np.unique(above):
                own = matrix[..., given]
                found[..., above == given] = own[..., below[above == given]]
                left = np.sqrt(1 - own**2)
                left[..., : given + 1] = 1.0
                matrix = matrix - own[..., :, None] * own[..., None, :]
                matrix /= left[..., :, None] * left[..., None, :]
        return found

    def scaled(self, root: Array, standard: Array) -> Array:
        """The effects that a root makes of standard normal ones."""
        lead, each = standard.shape[:-1], [standard[..., :0]]
        for at in self.placed:
            by_level = standard[..., at.effects].reshape(*lead, -1, at.term.width)
            own = np.swapaxes(root[..., at.columns, at.columns], -1, -2)
            each.append((by_level @ own).reshape(*lead, -1))
        return np.concatenate(each, axis=-1)


def cholesky_entries(term: GroupTerm, partials: Sequence[Any]) -> dict[tuple[int, int], Any]:
    """Of a term's correlation matrix, by row and column; for arrays or for symbols."""
    entries = {}
    left: list[Any] = [1.0] * term.width  # of each row's unit length
    for (column, row), partial in zip(term.pairs, partials):
        entries[row, column] = partial * left[row]
        left[row] = left[row] * (1 - partial**2) ** 0.5
    return entries | {(row, row): rest for row, rest in enumerate(left)}


def _slices(sizes: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(sizes, initial=0))]
