"""The MLE by iteratively reweighted least squares, with a proof that it exists or not."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from probreg.arrays import Array
from probreg.classical.collinearity import find_rank
from probreg.classical.edges import Edges
from probreg.classical.likelihood import likelihood
from probreg.classical.separation.by_newton import proves_finite
from probreg.classical.separation.find import find_separation
from probreg.classical.separation.margins import Separation
from probreg.classical.weighted_qr import design_triangle, weighted_triangle
from probreg.data.design.design import Design
from probreg.model.families.base import Likelihood
from probreg.numerics.newton import Optimum, maximise
from probreg.numerics.rows import Block, Rows
from probreg.numerics.triangles import inverse, stack

_STEPS_BEFORE_DOUBT = 12
_TALL, _THINNING = 50_000, 8


def factorise(rows: Rows, family: Likelihood) -> Array:
    """R of the design beside a rough eta: the first step of IRLS."""

    def part(block: Block) -> Array:
        rough = family.rough_eta(block.y, block.weight)
        return weighted_triangle(block, block.y if rough is None else rough - block.offset)

    return rows.reduce(part, stack)


@dataclass(frozen=True)
class Search:
    """Newton's method on one model's likelihood, kept within its edges."""

    design: Design
    edges: Edges

    def climb(
        self, rows: Rows, point: Array, basis: Array, steps: int, tolerance: float = 1e-8
    ) -> Optimum:
        objective = self.edges.walled(likelihood(rows, self.design.family, self.design.layout))
        return maximise(objective, point, basis, steps, tolerance, self.edges.leaves)


def solve(design: Design, factor: Array) -> Optimum | Separation:
    rows, R = design.rows, factor[: len(design.columns), :-1]
    search = Search(design, Edges.of(design))
    for start in _starts(search, *first_guess(design, factor)):
        early = search.climb(rows, *start, _STEPS_BEFORE_DOUBT)
        if early.converged and proves_finite(early, R, design.layout):
            return early
    if (found := separation(design, R)) is not None:
        return found
    late = search.climb(rows, early.point, early.root, steps=200)
    return replace(late, path=early.path + late.path[1:])


def separation(design: Design, R: Array, flat: Array | None = None) -> Separation | None:
    """Among all the parameters, or those at the positions `flat`. Its columns are such positions."""
    for start, rows, own_R, intercept in _as_logistic(design, R):
        chosen = np.arange(own_R.shape[1])
        if flat is not None:
            chosen = chosen[np.isin(chosen + start, flat)]
            if len(chosen) == 0:
                continue
            rows, intercept = rows.columns(chosen), intercept and chosen[0] == 0
            own_R = design_triangle(rows)[: len(chosen)]
        if not (rank := find_rank(own_R)).full:  # as where a hurdle leaves a level no rows
            return Separation(False, start + chosen[rank.dependent], False, np.empty(0), True)
        if (found := find_separation(rows, own_R, intercept)) is not None:
            return replace(found, columns=start + chosen[found.columns])
    return None


def _as_logistic(design: Design, R: Array) -> Iterator[tuple[int, Rows, Array, bool]]:
    """For each part that can separate: its first coefficient's place, its rows, R and intercept."""
    family, first = design.family, design.first_rows[:1]

    def of_mean(block: Block) -> Block:
        binary = family.as_binary(block.X, block.y, block.weight, **block.known)
        assert binary is not None
        return Block(binary.X, binary.y, {"trials": binary.trials})

    def of_chance(name: str, block: Block) -> Block:
        return Block(block.X, family.further_events(block.y)[name] * 1.0)

    if (example := family.as_binary(first.X, first.y, first.weight, **first.known)) is None:
        return
    if example.X is first.X:
        yield 0, design.rows.map(of_mean), R, design.intercept
    else:  # the family has made other columns, or chosen some rows
        rows = design.rows.widened(of_mean, max(example.X.size, first.X.size))
        R = design_triangle(rows)[: example.X.shape[1]]
        yield 0, rows, R, design.intercept and not family.has_levels
    for predictor, (name, own) in zip(design.layout.further, design.further.items()):
        R = own.triangle[: len(own.columns), :-1]
        if name in family.further_events(first.y) and find_rank(R).full:
            rows = own.rows.map(functools.partial(of_chance, name))
            yield predictor.coef.start, rows, R, own.intercept


def first_guess(design: Design, factor: Array) -> tuple[Array, Array]:
    """A point from the rough eta's least-squares fit, and a basis that roughly whitens there."""
    layout, p, first = design.layout, len(design.columns), design.first_rows
    root = inverse(factor[:, :p])
    if design.family.rough_eta(first.y, first.weight) is None:
        coef = design.fixed.baseline_point()[layout.mean]
    else:
        coef = root @ factor[:p, p]
    if layout.is_plain:
        return coef, root
    baseline = design.baseline
    point = design.point(coef, baseline.parameters)
    each = [baseline.unit * root[layout.used, layout.used]] * len(layout.of_mean)
    for own in design.further.values():
        each.append(inverse(own.triangle[:, :-1]) * np.sqrt(own.totals.weight / own.totals.nobs))
    basis = block_diag(*each, np.eye(len(point[layout.rest])) / np.sqrt(design.totals.nobs))
    if layout.used.start:  # without the intercept's row, the root is that of centred columns
        basis = layout.uncentre(basis.T, design.anchor).T
    return point, basis


def _starts(search: Search, point: Array, basis: Array) -> Iterator[tuple[Array, Array]]:
    """For a tall table, first the answer of some of its rows, which saves about two passes."""
    whole = search.design.rows.whole
    if whole is not None and len(whole) >= _TALL:
        few = Rows.of(whole[np.arange(0, len(whole), _THINNING)])
        rough = search.climb(few, point, basis, _STEPS_BEFORE_DOUBT, tolerance=1.0)
        if rough.converged:
            yield rough.point, basis
    yield point, basis
