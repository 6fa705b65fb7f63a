"""Keep a search for a maximum from following a parameter out of its range for ever."""

from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array
from probreg.classical.newton import Objective, Quadratic
from probreg.families.base import Edge
from probreg.layout import Layout

_WALL = np.log(10)  # past the edge, in the transformed parameter; beyond it rounding takes over


@dataclass(frozen=True)
class Edges:
    low: Array  # for each entry of a point
    high: Array
    why: dict[int, str]

    @classmethod
    def of(cls, layout: Layout, edges: dict[str, Edge]) -> "Edges":
        low, high, why = np.full(layout.size, -np.inf), np.full(layout.size, np.inf), {}
        for parameter, place in layout.blocks.items():
            if (edge := edges.get(parameter.name)) is not None:
                with np.errstate(divide="ignore"):
                    ends = parameter.range.unconstrain(np.array([edge.low, edge.high]))
                low[place], high[place] = ends
                why[place.start] = edge.why
        return cls(low, high, why)

    def crossed(self, point: Array) -> str | None:
        """Why there is no estimate, if the point is past an edge."""
        past = np.flatnonzero((point < self.low) | (point > self.high))
        return f"There is no estimate: {self.why[past[0]]}" if len(past) else None

    def leaves(self, point: Array, step: Array) -> bool:
        """Whether the point is past an edge, and the step leads further."""
        return bool(np.any((point < self.low) & (step < 0) | (point > self.high) & (step > 0)))

    def forbids(self, point: Array) -> bool:
        return bool(np.any((point < self.low - _WALL) | (point > self.high + _WALL)))

    def walled(self, objective: Objective) -> Objective:
        def inside(point: Array, basis: Array) -> Quadratic:
            if self.forbids(point):
                return Quadratic(-np.inf, np.zeros(basis.shape[1]), np.eye(basis.shape[1]))
            return objective(point, basis)

        return inside
