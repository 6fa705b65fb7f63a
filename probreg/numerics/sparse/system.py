"""Order the effects of some group terms, find the pattern of their factor once, and then use it."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from probreg.arrays import Array
from probreg.compat.kernels import Kernel
from probreg.numerics.effect_layout import Groups
from probreg.numerics.rows import Block
from probreg.numerics.sparse import kernels
from probreg.numerics.sparse.effects import EffectErrors
from probreg.numerics.sparse.kernels import Matrix, Pattern
from probreg.numerics.sparse.survey import GroupSurvey

_FACTORS, _PASSES = 300, 10  # in a usual linear fit
_TO_FIND_AN_ENTRY = 4  # costs as much as so many multiplications


def chain_and_crossed(survey: GroupSurvey, terms: Sequence[int]) -> tuple[list[int], list[int]]:
    """The term with the most effects and those that it is nested in; and the others."""
    each, spread = survey.groups.terms, survey.spread
    first, *others = sorted(terms, key=lambda t: -each[t].levels)
    chain = [first]
    crossed: list[int] = []
    for term in others:
        (chain if spread[chain[-1], term] == 1 else crossed).append(term)
    return chain, crossed


def count_effects(groups: Groups, terms: Sequence[int]) -> int:
    return sum(groups.terms[t].levels * groups.terms[t].width for t in terms)


@dataclass(frozen=True)
class System:
    """Its vectors hold the effects in the factor's order."""

    groups: Groups
    terms: list[int]
    order: Array  # of each of its effects, the position among all
    pattern: Pattern

    @classmethod
    def of(cls, survey: GroupSurvey, terms: Sequence[int] | None = None) -> "System":
        groups = survey.groups
        terms = range(len(groups.terms)) if terms is None else terms
        chain, crossed = chain_and_crossed(survey, terms)
        effects = np.arange(groups.size)
        order = np.concatenate([effects[groups.placed[t].effects] for t in chain + crossed])
        pattern = _pattern(survey, order, count_effects(groups, chain))
        return cls(groups, sorted(terms), order, pattern)

    @classmethod
    def empty(cls) -> "System":
        none = np.empty(0, dtype=np.int64)
        return cls(Groups(), [], none, Pattern(np.zeros(1, dtype=np.int64), none, none, none, none))

    @functools.cached_property
    def _positions(self) -> Array:
        positions = np.zeros(self.groups.size, dtype=np.int64)
        positions[self.order] = np.arange(len(self.order))
        return positions

    def entries(self, block: Block) -> tuple[Array, Array]:
        """Rows by this system's columns: each effect's position, and what it is multiplied by."""
        columns = np.isin(self.groups.owners, self.terms)
        places = self._positions[self.groups.places(block.levels)[:, columns]]
        return np.ascontiguousarray(places), np.ascontiguousarray(block.slopes[:, columns])

    def zeros(self, width: int) -> Matrix:
        crossed = len(self.order) - len(self.pattern.diagonal)
        shapes: tuple[Any, ...] = (
            len(self.pattern.rows),
            (crossed, crossed),
            (len(self.order), width),
            (width, width),
        )
        return Matrix(*(np.zeros(shape) for shape in shapes))

    def sums(
        self, entries: tuple[Array, Array], weight: Array, columns: Array, passes: int = _PASSES
    ) -> Matrix:
        """Of the rows' weighted products, in one of about so many passes.

        `columns` holds any coefficients', and the response.
        """
        sums, weight = self.zeros(columns.shape[1]), np.array(weight, dtype=np.float64)
        weighted = np.multiply(columns, weight[:, None], order="C")
        work = entries[0].size * (columns.shape[1] + _TO_FIND_AN_ENTRY * entries[0].shape[1])
        kernels.accumulate.for_work(work, passes)(self.pattern, sums, *entries, weight, weighted)
        return sums._replace(corner=columns.T @ weighted)

    def factorise(self, sums: Matrix, root: Array) -> "Factor":
        matrix, root = self.zeros(len(sums.corner)), np.ascontiguousarray(root)
        self.runner(kernels.factorise, len(sums.corner))(self.pattern, sums, root, matrix)
        pivots = np.concatenate([matrix.sparse[self.pattern.diagonal], matrix.dense.diagonal()])
        return Factor(self, root, matrix, float(np.log(pivots).sum()))

    def work(self, width: int) -> int:
        """About so many multiplications make the factor, with a corner of this width."""
        return self._work_alone + len(self.pattern.rows) * width + len(self.order) * width**2 // 2

    @functools.cached_property
    def _work_alone(self) -> int:
        pattern, crossed = self.pattern, len(self.order) - len(self.pattern.diagonal)
        scaling = (len(pattern.rows) + crossed**2) * pattern.spans.max(initial=1) ** 2
        return int(scaling + np.sum(np.diff(pattern.starts) ** 2) // 2 + crossed**3 // 6)

    def runner(self, kernel: Kernel, width: int) -> Callable[..., None]:
        """Plain Python for a search's few hundred small factors, and otherwise machine code."""
        return kernel.for_work(self.work(width), _FACTORS)

    def in_layout(self, vector: Array) -> Array:
        """In the order of all the effects, from a system of all the terms."""
        return vector[self._positions]


def _pattern(survey: GroupSurvey, order: Array, chained: int) -> Pattern:
    groups = survey.groups
    widths = np.array([term.width for term in groups.terms])
    levels = np.repeat(np.arange(len(survey.owners)), widths[survey.owners])[order]
    met = survey.meetings[levels[:chained]][:, levels]
    met.sort_indices()
    kinds = groups.kinds[order]
    within = kinds - np.array([at.columns.start for at in groups.placed])[groups.owners[kinds]]
    columns = np.repeat(np.arange(chained), np.diff(met.indptr))
    kept = met.indices >= columns - within[columns]
    starts = np.append(0, np.cumsum(np.bincount(columns[kept], minlength=chained)))
    ends = np.array([at.columns.stop for at in groups.placed])[groups.owners]
    return Pattern(
        starts=starts,
        diagonal=starts[:-1] + within[:chained],
        rows=met.indices[kept].astype(np.int64),
        kinds=kinds,
        spans=ends - np.arange(groups.width),
    )


@dataclass(frozen=True)
class Factor:
    system: System
    root: Array
    matrix: Matrix
    log_det: float

    def solve(self, vector: Array) -> Array:
        column = vector[:, None].copy()
        self.system.runner(kernels.solve, 1)(self.system.pattern, self.matrix, column)
        return column[:, 0]

    def solve_back(self, vector: Array) -> Array:
        solved = np.array(vector, order="C")
        self.system.runner(kernels.solve_back, 1)(self.system.pattern, self.matrix, solved)
        return solved

    def errors(self, unit: float = 1.0) -> EffectErrors:
        """Of the real effects, where `unit` times the root is theirs."""
        system, (starts, diagonal, rows, *_) = self.system, self.system.pattern
        groups, chained, size = system.groups, len(diagonal), len(system.order)
        columns = sparse.csc_array((self.matrix.sparse, rows, starts), shape=(size, chained))
        own = _inverse(sparse.csr_array(columns[:chained].T))
        link = sparse.vstack([-own @ columns[chained:].T, sparse.eye_array(size - chained)])
        own.resize((size, chained))
        shared = self.matrix.dense
        if len(shared):
            shared = np.tril(lapack.dpotri(shared, lower=True)[0])
            shared += np.tril(shared, -1).T
        each = [
            sparse.kron(sparse.eye_array(at.term.levels), unit * self.root[at.columns, at.columns])
            for at in groups.placed
        ]
        scaling = sparse.csr_array(sparse.block_diag(each))[:, system.order]
        return EffectErrors(
            sparse.csr_array(scaling @ own), sparse.csr_array(scaling @ link), shared
        )


def _inverse(upper: sparse.csr_array) -> sparse.csr_array:
    """Of a chain's triangle. The series ends, since each step leads to a coarser level."""
    term = sparse.diags_array(1 / upper.diagonal(), format="csr")
    step, total = -term @ sparse.triu(upper, 1, format="csr"), term
    while (term := step @ term).nnz:
        total = total + term
    return sparse.csr_array(total)
