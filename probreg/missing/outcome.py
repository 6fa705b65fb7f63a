"""The user's own model, by whose likelihood imputed values are chosen.

A regression of x on the response knows nothing of a product, a curve, a group or a censored time,
and would wash it out. So candidates are drawn without the response, and weighed by how likely
they make it (Bartlett and others, 2015).
"""

from dataclasses import dataclass, replace

import numpy as np

from probreg.arrays import Array
from probreg.data.columns.table import Table
from probreg.data.design.design import Design
from probreg.data.formula.columns import INTERCEPT
from probreg.missing.regression import PRIOR_SD, Batch, Regression
from probreg.model.predictors import Inputs, Predictors
from probreg.numerics.effect_layout import Groups, GroupTerm
from probreg.numerics.rows import Block

_CELLS_AT_ONCE = 2_000_000


def _batches(design: Design, block: Block) -> list[Batch]:
    """Of the group terms or absorbed factors. The first is the largest batch of intercepts."""
    layout, ones = design.layout, np.ones(len(block))
    found = [
        Batch(block.extras["absorbed"][:, k], count, ones, is_fixed=True)
        for k, count in enumerate(layout.absorbed)
    ]
    found += [Batch(block.levels[:, k], term.levels, ones) for k, term in _distinct(layout.groups)]
    found.sort(key=lambda each: -each.count)
    names = [name for term in layout.groups.terms for name in term.columns]
    slopes = design.whole("Imputation")[1].slopes
    for column, owner in enumerate(layout.groups.owners):
        if names[column] != INTERCEPT:
            # Centred, so that it needs no correlation with the intercept.
            usual = slopes[:, column]
            slope = (block.slopes[:, column] - usual.mean()) / (usual.std() or 1.0)
            found.append(Batch(block.levels[:, owner], layout.groups.terms[owner].levels, slope))
    return found


def _distinct(groups: Groups) -> list[tuple[int, GroupTerm]]:
    """One term of each grouping."""
    return list({term.group: (k, term) for k, term in enumerate(groups.terms)}.values())


@dataclass(frozen=True)
class Outcome:
    """One chain's."""

    design: Design  # of the formula and the auxiliary columns
    model: Regression

    @classmethod
    def of(cls, design: Design, rng: np.random.Generator) -> "Outcome":
        layout = replace(design.layout, groups=Groups(), absorbed=())
        unit, scales = design.baseline.unit, np.full(layout.size, PRIOR_SD)
        parts = [design] * len(layout.of_mean) + list(design.further.values())
        for predictor, part in zip(layout.predictors, parts):
            spread = part.moments.columns.unit(part.intercept)[-len(predictor.columns) or None :]
            is_mean = predictor.parameter is None
            scales[predictor.coef] *= (unit if is_mean else 1.0) / spread[: len(predictor.columns)]
        centre = design.fixed.baseline_point()
        family = design.family
        return cls(
            design,
            Regression(
                family=family, layout=layout, centre=centre, scales=scales, unit=unit, rng=rng
            ),
        )

    def _encoded(self, table: Table) -> tuple[Block, list[Batch]]:
        encoding = self.design.encoding
        block = encoding.block(table, *encoding.options, response=True)
        return block.centred(self.design.anchor), _batches(self.design, block)

    def refit(self, table: Table) -> None:
        self.model.draw(*self._encoded(table))

    def _at(self, table: Table) -> tuple[Block, Inputs]:
        block = self.model.with_effects(*self._encoded(table))
        return block, Predictors(self.model.layout, self.model.values).at(block)

    def loglik(self, table: Table, rows: Array, name: str, values: Array) -> Array:
        """Of these rows' responses, with each of their candidates in one column."""
        step = max(_CELLS_AT_ONCE // (values.shape[1] * self.model.layout.size), 1)
        found = np.empty(values.shape)
        for start in range(0, len(rows), step):
            some = slice(start, start + step)
            tried = table.take(np.repeat(rows[some], values.shape[1]))
            tried.columns[name].values[:] = values[some].ravel()
            block, (eta, parameters) = self._at(tried)
            with np.errstate(all="ignore"):
                kernel = self.design.family.kernel(block.y, eta, block.weight, **parameters)
            found[some] = kernel.reshape(-1, values.shape[1])
        return np.where(np.isnan(found), -np.inf, found)

    def responses(self, table: Table) -> Array:
        block, (eta, parameters) = self._at(table)
        return self.design.family.simulate(self.model.rng, eta, block.weight, **parameters)
