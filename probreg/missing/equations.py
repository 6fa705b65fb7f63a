"""One column's regression on the others, from which its gaps are drawn."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import logit

from probreg.arrays import Array
from probreg.missing.numbers import Line
from probreg.missing.regression import PRIOR_SD, Batch, Regression
from probreg.missing.variables import Variable
from probreg.model.families import FAMILIES
from probreg.model.predictors import Predictors
from probreg.numerics.rows import Block


@dataclass(kw_only=True)
class Equation:
    """One chain's. It draws places in the variable's support."""

    variable: Variable
    rng: np.random.Generator
    beyond: float = 0.0  # in residual sds: how far the last draws wished to leave the range
    _model: Regression | None = field(default=None, init=False)

    def draw(
        self, known: Block, batches: list[Batch], X: Array, of_gaps: list[Batch], count: int
    ) -> Array:
        """`count` for each row of X, by a model of the `known` rows."""
        if len(self.variable.support.values) == 1:
            return np.full((len(X), count), 0)
        gaps = Block(X, np.zeros(len(X)))
        draw = self._classes if self.variable.classes else self._numbers
        return draw(known, batches, gaps, of_gaps, count)

    def _numbers(
        self, known: Block, batches: list[Batch], gaps: Block, of_gaps: list[Batch], count: int
    ) -> Array:
        if batches:
            model = self._fitted(known, batches)
            known, gaps = model.with_effects(known, batches), model.with_effects(gaps, of_gaps)
        line = Line.drawn(self.rng, known.X, known.y - known.offset)
        wanted, neighbours = line.values(self.rng, gaps.X, count)
        wanted += gaps.offset[:, None]
        for pile in self.variable.support.piles:  # which any shift would smear
            wanted[known.y[neighbours] == pile] = pile
        self.beyond = self.variable.support.beyond(wanted) / max(line.sigma, 1e-6)
        return self.variable.support.nearest(self.rng, wanted)

    def _classes(
        self, known: Block, batches: list[Batch], gaps: Block, of_gaps: list[Batch], count: int
    ) -> Array:
        model = self._fitted(known, batches)
        eta, parameters = Predictors(model.layout, model.values).at(
            model.with_effects(gaps, of_gaps)
        )
        chances = model.family.mean(eta, **parameters)
        below = 1 - chances[:, None] if chances.ndim == 1 else np.cumsum(chances[:, :-1], axis=1)
        drawn = np.sum(self.rng.random((len(gaps), count, 1)) > below[:, None], axis=2)
        return self.variable.support.nearest(self.rng, drawn)

    def _fitted(self, known: Block, batches: list[Batch]) -> Regression:
        if self._model is None:
            self._model = self._new_model(known)
        self._model.draw(known, batches)
        return self._model

    def _new_model(self, known: Block) -> Regression:
        classes = self.variable.classes
        family = FAMILIES["logistic" if classes else "linear"]
        if classes > 2:
            family = FAMILIES["ordinal" if self.variable.is_ordered else "multinomial"]
            family = family.with_levels(range(classes))
        layout = family.layout(("",) * known.X.shape[1])
        centre = np.zeros(layout.size)
        if family.needs_order:
            counts = np.bincount(known.y.astype(int), minlength=classes) + 0.5
            cutpoints = logit(np.cumsum(counts[:-1]) / counts.sum())
            centre = layout.unconstrain(np.append(centre[layout.coef], cutpoints))
        scales = np.full(layout.size, PRIOR_SD)
        scales[layout.intercepts[0]] *= 2
        return Regression(family=family, layout=layout, centre=centre, scales=scales, rng=self.rng)
