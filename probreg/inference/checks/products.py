"""Which products and group slopes a formula lacks, and which of them the rows ask for."""

import ast
import functools
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from probreg.arrays import Array
from probreg.data.formula.expressions import columns
from probreg.inference.checks import intercepts, rewriting
from probreg.inference.checks.sample import Sample
from probreg.inference.checks.statistics.interactions import Missed, Pair, Predictor, Search
from probreg.inference.checks.statistics.residuals import Residuals
from probreg.inference.checks.statistics.working import Working

_MOST_LEVELS = 16  # of a factor in a product or a slope


@dataclass(frozen=True)
class Interactions:
    sample: Sample
    rows: Residuals  # with any missed curves fitted, and any stray rows left out

    def sources(self, found: Missed) -> tuple[str, ...]:
        """The columns that it is about."""
        name, other = found.pair
        groupings = self.sample.answer.encoding.groupings
        rest = groupings[other].by if found.is_slope else self._columns(other)
        return tuple(dict.fromkeys([*self._columns(name), *rest]))

    def _columns(self, name: str) -> list[str]:
        return columns(self.sample.axes[name]) if name in self.sample.axes else [name]

    @functools.cached_property
    def search(self) -> Search:
        sample, formula = self.sample, self.sample.answer.encoding.formula
        values = {
            name: ((x - x.mean()) / x.std())[:, None]
            for name, x in sample.numbers.items()
            if np.ptp(x) > 0
        }
        for name, codes in sample.factors.items():
            if len(sample.levels[name]) <= _MOST_LEVELS:
                values[name] = np.eye(len(sample.levels[name]))[codes]
        sources = [set(self._columns(name)) for name in values]

        def among(names: set[str]) -> Array:
            return np.array([bool(each & names) for each in sources], dtype=bool)

        together = [{n for factor in term for n in columns(factor)} for term in formula.terms]
        is_fixed = among(set().union(*together))
        pairs = np.triu(np.outer(is_fixed, is_fixed), 1)
        for names in (each for each in together if len(each) > 1):
            pairs[np.ix_(among(names), among(names))] = False
        groupings, slopes = {}, []
        for number, term in enumerate(sample.answer.layout.groups.terms):
            groupings[term.group] = sample.block.levels[:, number]
        for group in groupings:
            by = set(sample.answer.encoding.groupings[group].by)
            # Its own slopes, and the columns that split its levels into those of another grouping.
            varied = {n for v in formula.varying if v.group == group for n in v.slopes.predictors}
            varied |= {n for v in formula.varying if by <= set(v.by) for n in v.by}
            slopes += [(n, group) for n, lacks in zip(values, is_fixed & ~among(varied)) if lacks]
        return Search(
            predictors={n: Predictor(x, sample.inflation_along(n)) for n, x in values.items()},
            groupings=groupings,
            pairs=pairs,
            slopes=slopes,
        )

    @functools.cached_property
    def entries(self) -> list[Working]:
        """Of the rows picked at random, since the extremes were picked for their pull."""
        sample, rows = self.sample, self.rows
        effects, held = sparse.csr_array((len(rows), 0)), np.zeros(len(rows))
        if sample.answer.layout.groups:
            rows, effects, held = intercepts.at_likeliest(sample.answer, sample.block, rows)
        if len(rows) > sample.at_random:
            rows = rows.without(np.arange(sample.at_random, len(rows)))
        return [Working.of(rows, entry, effects, held) for entry in range(len(rows.slopes))]

    @property
    def applies(self) -> bool:
        return bool(self.search.slopes) or bool(self.search.testable(len(self.rows)).any())

    @functools.cached_property
    def missed(self) -> list[Missed]:
        return self.search.missed(self.entries) if self.applies else []

    @property
    def found(self) -> list[Missed]:
        return [each for each in self.missed if each.is_clear and each.is_large]

    def with_slopes(self, rows: Residuals) -> Residuals:
        """After one Newton step in each level's own slope, for those that were found."""
        for name, group in (each.pair for each in self.found if each.is_slope):
            codes = self.search.groupings[group]
            for x in self.search.predictors[name].columns.T:
                x = x - (np.bincount(codes, x) / np.maximum(np.bincount(codes), 1))[codes]
                pull = np.bincount(codes, rows.slopes[0] * x)
                information = np.bincount(codes, rows.information[0] * x**2)
                step = np.divide(pull, information, out=np.zeros(len(pull)), where=information > 0)
                rows = replace(rows, eta=rows.eta + step[codes] * x)
        return rows

    def terms(self, pair: Pair) -> str:
        """A product's; cell by cell, where the rows do not determine the whole of it."""
        sample, (one, other) = self.sample, (self.search.predictors[name] for name in pair)
        kept = self.entries[0].independent(self.search.columns(pair))
        alone = {term[0] for term in sample.answer.encoding.formula.terms if len(term) == 1}
        factors = [rewriting.as_factor(sample, name) for name in pair]
        # Beside a number that is not a term itself, a factor would get a column for every level.
        is_coded = all(f in alone for f in factors) or all(name in sample.axes for name in pair)
        if len(kept) >= one.df * other.df and is_coded:
            return ":".join(map(ast.unparse, factors))
        cells = rewriting.product_cells(sample, pair)
        return " + ".join(cells[k] for k in kept)

    def separates(self, pair: Pair) -> bool:
        """Whether two factors have a cell with no events, or with nothing else."""
        rows = self.rows
        if not rows.family.discrete or any(name in self.sample.axes for name in pair):
            return False
        cells = self.search.columns(pair).T
        rising = (rows.slopes > 0) @ cells.T
        return bool(np.any(((rising == 0) | (rising == cells.sum(axis=1))) & cells.any(axis=1)))
