"""Draws of a regression's parameters, quick enough to take thousands of times.

Each is from the normal approximation under a weak prior, which keeps it finite under separation.
Group effects are drawn in turn with the coefficients, one uncorrelated column at a time.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import block_diag

from probreg.arrays import Array
from probreg.classical.likelihood import likelihood, row_derivatives
from probreg.model.families.base import Likelihood
from probreg.model.layout import Layout
from probreg.numerics.newton import Quadratic, maximise
from probreg.numerics.rows import Block, Rows

PRIOR_SD = 2.5
_FIRST_STEPS, _LATER_STEPS, _CLOSE = 30, 2, 0.1
_SDS = np.geomspace(0.002, 10, 50)  # of a column of effects, in units of eta
_STEPS_FOR_EFFECTS = 2


@dataclass(frozen=True)
class Batch:
    """One effect for each level of a grouping."""

    levels: Array  # of each row
    count: int
    slope: Array  # what the effect multiplies, with a root mean square of about 1
    is_fixed: bool = False  # the levels come from no population

    def __getitem__(self, rows: Array) -> "Batch":
        return replace(self, levels=self.levels[rows], slope=self.slope[rows])

    def total(self, values: Array) -> Array:
        return np.bincount(self.levels, values, self.count)


@dataclass(kw_only=True)
class Regression:
    """One chain's state. Each draw starts from the last one's peak."""

    family: Likelihood
    layout: Layout
    centre: Array  # of the prior, as a point
    scales: Array  # its sds
    unit: float = 1.0  # a large change in eta
    rng: np.random.Generator
    values: Array = field(init=False)
    effects: list[Array] = field(init=False, default_factory=list)  # levels by entries of eta
    _sds: Array = field(init=False)
    _peak: tuple[Array, Array] | None = field(init=False, default=None)

    def with_effects(self, block: Block, batches: list[Batch]) -> Block:
        """They join the offset."""
        if not batches:
            return block
        total = sum(each[b.levels] * b.slope[:, None] for each, b in zip(self.effects, batches))
        total = total + block.offset[:, None]
        return block.with_extras(offset=total if self.layout.levels else total[:, 0])

    def draw(self, block: Block, batches: list[Batch]) -> None:
        if self._peak is None:
            self._draw_parameters(block, np.zeros((self.layout.size,) * 2), self.centre)
            self.start_effects(batches)
            for _ in range(3 if batches else 0):
                self.draw(block, batches)
            return
        if not batches:
            self._draw_parameters(block, np.zeros((self.layout.size,) * 2), self.centre)
            return
        self._draw_beside_effects(block, batches, self.draw_effects(block, batches))

    def start_effects(self, batches: list[Batch]) -> None:
        entries = len(self.layout.of_mean)
        self.effects = [np.zeros((each.count, entries)) for each in batches]
        self._sds = np.full((len(batches), entries), self.unit)

    def _draw_parameters(self, block: Block, precision: Array, pulled_to: Array) -> None:
        """Under the prior, and a normal pull besides."""
        objective = likelihood(Rows.of(block), self.family, self.layout)

        def penalised(point: Array, basis: Array) -> Quadratic:
            value, gradient, curvature = objective(point, basis)
            for matrix, at in (np.diag(self.scales**-2.0), self.centre), (precision, pulled_to):
                pull = matrix @ (point - at)
                value, gradient = value - pull @ (point - at) / 2, gradient - pull @ basis
                curvature = curvature + basis.T @ matrix @ basis
            return Quadratic(value, gradient, curvature)

        point, basis = self._peak or (self.centre, np.diag(self.scales) / np.sqrt(len(block)))
        found = maximise(
            penalised, point, basis, _LATER_STEPS if self._peak else _FIRST_STEPS, _CLOSE
        )
        self._peak = found.point, found.root
        drawn = found.point + found.root @ self.rng.standard_normal(self.layout.size)
        self.values = self.layout.constrain(drawn)

    def _draw_beside_effects(self, block: Block, batches: list[Batch], curvature: Array) -> None:
        """The largest grouping's effects follow the coefficients, or each would pin the other."""
        layout, first = self.layout, batches[0]
        weights, sds = curvature.mean(axis=0), self._sds[0]
        sums = np.column_stack([first.total(weights * column) for column in block.X.T])
        follow = sums / (first.total(weights) + np.mean(sds**-2.0))[:, None]
        follow[:, : layout.used.start] = 0.0
        used, shape = follow[:, layout.used], (len(sds), -1)
        before = self.values[layout.mean].reshape(shape)
        held = self.effects[0] + used @ before.T

        # What is held must still be a draw of the effects, which pulls on the coefficients.
        precision, pulled_to = np.zeros((layout.size,) * 2), self.centre.copy()
        precision[layout.mean, layout.mean] = block_diag(*(used.T @ used / sd**2 for sd in sds))
        pulled_to[layout.mean] = np.linalg.lstsq(used, held)[0].T.ravel()
        self.effects[0] = held
        centred = replace(block, X=block.X - follow[first.levels])
        self._draw_parameters(self.with_effects(centred, batches), precision, pulled_to)
        self.effects[0] = held - used @ self.values[layout.mean].reshape(shape).T

    def draw_effects(self, block: Block, batches: list[Batch]) -> Array:
        """Each batch's sd and effects, given the rest. It gives entries by rows of curvature."""
        for number, batch in enumerate(batches):
            for entry, effects in enumerate(self.effects[number].T):
                for step in range(_STEPS_FOR_EFFECTS):
                    moved = self.with_effects(block, batches)
                    rows = row_derivatives(self.family, self.layout, self.values, moved)
                    curvature = np.maximum(np.diagonal(rows.curvature).T, 0)
                    precision = batch.total(curvature[entry] * batch.slope**2)
                    pull = batch.total(rows.slopes[entry] * batch.slope) + precision * effects
                    if is_last := step == _STEPS_FOR_EFFECTS - 1:
                        self._sds[number, entry] = self._draw_sd(batch, pull, precision)
                    precision += self._sds[number, entry] ** -2
                    effects += np.clip(pull / precision - effects, -2 * self.unit, 2 * self.unit)
                    if is_last:
                        effects += self.rng.standard_normal(batch.count) / np.sqrt(precision)
        return curvature[: len(self.layout.of_mean)]

    def _draw_sd(self, batch: Batch, pull: Array, precision: Array) -> float:
        """With the effects integrated out, under an exponential prior."""
        if batch.is_fixed:
            return PRIOR_SD * self.unit
        variances = (self.unit * _SDS[:, None]) ** 2
        spread = 1 + variances * precision
        scores = np.sum(variances * pull**2 / spread - np.log(spread), axis=1) / 2
        scores += np.log(_SDS) - _SDS + self.rng.gumbel(size=len(_SDS))
        return float(self.unit * _SDS[scores.argmax()])
