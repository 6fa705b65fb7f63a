"""A model's predictors at given values: they alone turn rows into the inputs of a family."""

import functools
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from probreg.arrays import Array
from probreg.design.rows import Block
from probreg.families.base import Derivatives, Likelihood
from probreg.layout import Layout, Parameters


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
        return self.constants

    def at(self, block: Block) -> Inputs:
        return Inputs(self.eta(block), self.parameters(block))

    def derivatives(self, family: Likelihood, block: Block) -> Derivatives:
        """Of one observation of each row, in each predictor's eta and then in each constant."""
        eta, parameters = self.at(block)
        return family.derivatives(block.y, eta, block.weight, **parameters)


def designs(layout: Layout, block: Block) -> list[Array]:
    """Each predictor's columns: the derivatives of its eta in its coefficients."""
    return [block.X[:, each.span] for each in layout.predictors]


def effect_matrix(layout: Layout, block: Block) -> Any:
    """The derivatives of eta in the effects."""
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
