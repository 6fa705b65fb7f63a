"""Keep a search for a maximum from following a parameter out of its range for ever."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import or_
from typing import NamedTuple

import numpy as np

from probreg.arrays import Array
from probreg.data.columns.table import Table
from probreg.data.design.design import Design
from probreg.data.design.encoding import Encoding
from probreg.model.families.base import Edge
from probreg.model.layout import Layout, Parameter, Predictor
from probreg.model.ranges import SHARE
from probreg.numerics.newton import Objective, Quadratic

_WALL = np.log(10)  # past the edge, in the transformed parameter; beyond it rounding takes over
_COLLAPSING, _COLLAPSED = 1e-4, 1e-9  # of the noise without predictors
_MOST_PROBES = 200
_UNBOUNDED = 30.0  # a standard error, on a link's scale


class Bound(NamedTuple):
    """On a constant's entry of a point, or on one row's eta of a parameter with a formula."""

    weights: Array  # of the point's entries
    edge: Array  # low and high
    limit: Array  # how far a search goes; the edge itself, for a constant
    why: tuple[str, str]  # for each side


@dataclass(frozen=True)
class Edges:
    weights: Array  # bounds by entries
    edge: Array  # bounds by low and high
    limit: Array
    why: list[tuple[str, str]]

    @classmethod
    def of(cls, design: Design) -> "Edges":
        layout = design.fixed.layout
        # Without other parameters the baseline is not needed, and may cost a pass.
        edges = design.baseline.edges if layout.parameters else {}
        bounds = [*_on_constants(layout, edges)]
        for each in layout.further:
            bounds += _on_rows(design, each, edges)
        return cls(
            weights=np.reshape([each.weights for each in bounds], (-1, layout.size)),
            edge=np.reshape([each.edge for each in bounds], (-1, 2)),
            limit=np.reshape([each.limit for each in bounds], (-1, 2)),
            why=[each.why for each in bounds],
        )

    def centred(self, layout: Layout, anchor: Array) -> "Edges":
        """For points whose columns are centred."""
        return replace(self, weights=self.weights @ layout.uncentre(np.eye(layout.size), anchor).T)

    def _beyond(self, points: Array, ends: Array) -> Array:
        """How far past each bound's low and high end."""
        return (ends - (points @ self.weights.T)[..., None]) * [1, -1]

    def hold(self, points: Array) -> Array:
        return np.all(self._beyond(points, self.limit) <= 0, axis=(-2, -1))

    def _worst(self, beyond: Array) -> str | None:
        if not np.any(beyond > 0):
            return None
        bound, side = np.unravel_index(np.nanargmax(beyond), beyond.shape)
        return f"There is no estimate: {self.why[bound][side]}"

    def crossed(self, point: Array) -> str | None:
        """Why there is no estimate, if the point is past a limit."""
        return self._worst(self._beyond(point, self.limit))

    def reached(self, point: Array, root: Array | None) -> str | None:
        """The same where a search has ended, and the data do not hold a row that is past an edge.

        `root` is that of the point's covariance; None if the search did not converge.
        """
        beyond = self._beyond(point, self.edge)
        if root is not None:
            beyond[np.linalg.norm(self.weights @ root, axis=1) < _UNBOUNDED] = 0.0
        return self.crossed(point) or self._worst(beyond)

    def leaves(self, point: Array, step: Array) -> bool:
        """Whether the point is past a limit, and the step leads further."""
        outwards = np.outer(self.weights @ step, [-1, 1]) > 0
        return bool(np.any((self._beyond(point, self.limit) > 0) & outwards))

    def forbids(self, point: Array) -> bool:
        return bool(self.why) and bool(np.any(self._beyond(point, self.limit) > _WALL))

    def walled(self, objective: Objective) -> Objective:
        def inside(point: Array, basis: Array) -> Quadratic:
            if self.forbids(point):
                return Quadratic(-np.inf, np.zeros(basis.shape[1]), np.eye(basis.shape[1]))
            return objective(point, basis)

        return inside


def _linked(parameter: Parameter, ends: tuple[float, float]) -> Array:
    with np.errstate(divide="ignore"):
        return parameter.range.unconstrain(np.array(ends))


def _on_constants(layout: Layout, edges: dict[str, Edge]) -> Iterator[Bound]:
    for parameter, place in layout.blocks.items():
        if (edge := edges.get(parameter.name)) is not None:
            ends = _linked(parameter, (edge.low, edge.high))
            yield Bound(np.eye(1, layout.size, place.start)[0], ends, ends, (edge.why, edge.why))


def _on_rows(design: Design, predictor: Predictor, edges: dict[str, Edge]) -> Iterator[Bound]:
    parameter = predictor.parameter
    assert parameter is not None
    edge = edges.get(parameter.name)
    if parameter.is_noise:
        usual = design.baseline.parameters[parameter.name]
        edge = Edge(_COLLAPSING * usual, np.inf, "", rounding=(_COLLAPSED * usual, np.inf))
    if edge is None:
        return
    ends, own = (edge.low, edge.high), design.further[parameter.name]
    for where, row in own.used.reduce(functools.partial(_probes, own.encoding), or_).items():
        weights = np.zeros(design.fixed.layout.size)
        weights[predictor.coef] = row
        limit = _linked(parameter, edge.rounding or ends)
        yield Bound(weights, _linked(parameter, ends), limit, _why(parameter, edge, where))


def _probes(encoding: Encoding, table: Table) -> dict[str, Array]:
    """Rows that stand for all, by their values in words: each cell, or a spread and the extremes."""
    if len(table) == 0:
        return {}
    X, names = encoding.matrix(table), encoding.formula.predictors
    distinct = np.unique(X @ np.sqrt(np.arange(2, X.shape[1] + 2)), return_index=True)[1]
    spread = distinct[np.linspace(0, len(distinct) - 1, _MOST_PROBES).astype(int)]
    return {
        " and ".join(f"{name} is {table.columns[name].item(row)!r}" for name in names): X[row]
        for row in {*spread, *X.argmin(axis=0), *X.argmax(axis=0)}
    }


def _why(parameter: Parameter, edge: Edge, where: str) -> tuple[str, str]:
    name, place = parameter.name, f" where {where}" if where else ""
    remedy = f"Merge that level with another, or simplify the formula of {name}"
    if parameter.is_noise or (parameter.is_spread and edge.rounding is None):
        low = f"{name} collapses to zero{place}, since the terms fit such rows exactly. {remedy}."
    else:
        low = f"{name} goes to zero{place}. {remedy}, or use sample()."
    top = "one" if parameter.range == SHARE else "infinity"
    return low, f"{name} goes to {top}{place}. {remedy}, or use sample()."
