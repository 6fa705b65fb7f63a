"""A model's predictors at given values: they alone turn rows into the inputs of a family."""

import functools
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from probreg.arrays import Array
from probreg.model.families.base import Derivatives, Likelihood
from probreg.model.layout import Layout, Parameters
from probreg.model.ranges import Range
from probreg.numerics.projection import indicators
from probreg.numerics.rows import Block


class Inputs(NamedTuple):
    """Of each row's distribution, as rows [by draws]. A constant parameter has no axis of rows."""

    eta: Array
    parameters: Parameters


@dataclass(frozen=True)
class Predictors:
    layout: Layout
    values: Array  # [draws by] parameters
    effects: Array = field(default_factory=lambda: np.empty(0))  # [by draws]; none leaves them out

    @functools.cached_property
    def coef(self) -> Array:
        """The mean's, as [draws by] [levels by] design columns."""
        return np.ascontiguousarray(self.layout.split(self.values)[0])

    @functools.cached_property
    def constants(self) -> Parameters:
        return self.layout.split(self.values)[1]

    def eta(self, block: Block) -> Array:
        eta = block.eta(self.coef)
        if self.effects.size:
            eta += effect_matrix(self.layout, block) @ self.effects
        return eta

    def parameters(self, block: Block) -> Parameters:
        """The family's, with whatever it knows of each row."""
        by_row = (-1, *[1] * (self.values.ndim - 1))
        found = self.constants | {name: each.reshape(by_row) for name, each in block.known.items()}
        for each in self.layout.further:
            assert each.parameter is not None
            eta = block.design_of(each.parameter.name) @ self.values[..., each.coef].T
            found[each.parameter.name] = each.parameter.range.constrain(eta)
        return found

    def at(self, block: Block) -> Inputs:
        return Inputs(self.eta(block), self.parameters(block))

    def derivatives(self, family: Likelihood, block: Block) -> Derivatives:
        """Of one observation of each row, in each predictor's eta and then in each constant."""
        eta, parameters = self.at(block)
        found = family.derivatives(block.y, eta, block.weight, **parameters)
        if not self.layout.further:
            return found
        order = input_order(self.layout)
        curvature = found.curvature[np.ix_(order, order)]
        slopes = through_links(self.layout, found.slopes, parameters)
        for j, (within, values) in enumerate(_linked(self.layout, parameters), start=1):
            curvature[j] *= within.slope(values)
            curvature[:, j] *= within.slope(values)
            curvature[j, j] -= slopes[j] * within.bend(values)
        return Derivatives(found.kernel, slopes, curvature)


def through_links(layout: Layout, slopes: Array, parameters: Parameters) -> Array:
    """From slopes in eta and the family's parameters, those in the predictors and the constants."""
    if not layout.further:
        return slopes
    slopes = slopes[input_order(layout)]
    for j, (within, values) in enumerate(_linked(layout, parameters), start=1):
        slopes[j] *= within.slope(values)
    return slopes


def input_order(layout: Layout) -> list[int]:
    """Of the family's inputs: eta, the parameters that have a formula, and then the constants."""
    is_constant = [each in layout.others for each in layout.parameters]
    return [0, *1 + np.argsort(is_constant, kind="stable")]


def _linked(layout: Layout, parameters: Parameters) -> list[tuple[Range, Array]]:
    return [
        (each.range, parameters[each.name])
        for each in layout.parameters
        if each not in layout.others
    ]


def designs(layout: Layout, block: Block) -> list[Array]:
    """Each predictor's columns: the derivatives of its eta in its coefficients."""
    return [
        block.X[:, each.span] if each.parameter is None else block.design_of(each.parameter.name)
        for each in layout.predictors
    ]


def effect_matrix(layout: Layout, block: Block) -> Any:
    """The derivatives of eta in the effects."""
    if layout.absorbed:
        return indicators(block.extras["absorbed"], layout.absorbed)
    return layout.groups.matrix(block.levels, block.slopes)


def input_moves(layout: Layout, block: Block, root: Array) -> list[Array]:
    """How each predictor's eta, and then each constant, moves along the columns of a root."""
    by_row = [X @ root[each.coef] for X, each in zip(designs(layout, block), layout.predictors)]
    return [*by_row, *root[layout.rest, None]]


def summed_gradient(layout: Layout, block: Block, slopes: Array) -> Array:
    """Of a sum of rows, in the coefficients and the constants, from `derivatives`' slopes."""
    # Unlike @, np.dot lets go of the GIL when its result is short.
    in_coef = [np.dot(slope, X) for slope, X in zip(slopes, designs(layout, block))]
    return np.concatenate([*in_coef, slopes[len(in_coef) :].sum(axis=1)])
