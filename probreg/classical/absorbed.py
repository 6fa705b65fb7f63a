"""The step before a fit with absorbed factors: project them out of the rows.

What is left is a plain model with the same coefficients and the same information about them. The
absorbed effects are then linear in those coefficients, exactly so in a linear model.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.data.design.design import Design, Totals
from probreg.errors import CollinearityError, SeparationError, listing
from probreg.model.predictors import effect_matrix
from probreg.numerics.newton import weighted_square
from probreg.numerics.projection import Projection
from probreg.numerics.rows import Block, Rows
from probreg.numerics.sparse.effects import Modes
from probreg.threads import thread_map

_PART = 16_384  # rows
_EXPLAINED = 1e-12  # the share of a column's variance that is left
_INVOLVED = 0.05  # a column's part in a direction of unit length
_MOST_STEPS, _HALVINGS = 60, 30
_SETTLED = 1e-9  # a step of the coefficients, in eta


@dataclass(frozen=True)
class Within:
    whole: Design
    projection: Projection
    of_columns: Array  # levels by design columns
    of_response: Array  # the effects, if every coefficient were zero
    block: Block  # the columns keep their means, and the offset has the rest of the effects

    @functools.cached_property
    def lost(self) -> int:
        """Degrees of freedom, besides the intercept's."""
        return self.projection.rank - 1

    @functools.cached_property
    def design(self) -> Design:
        return self._of(self.block, self.whole.totals)

    @functools.cached_property
    def integrated(self) -> Design:
        """With a linear model's effects integrated out, which leaves fewer rows' worth of noise."""
        block, totals = self.block, self.whole.totals
        if not self.whole.family.least_squares:
            return self.design
        share = 1 - self.lost / totals.nobs
        block = block.with_extras(
            frequencies=block.frequency * share, precisions=block.weight / share
        )
        constant = block.frequency @ self.whole.family.constant(block.y, block.weight)
        return self._of(
            block, replace(totals, nobs=totals.nobs - self.lost, constant=float(constant))
        )

    def _of(self, block: Block, totals: Totals) -> Design:
        encoding = self.whole.encoding.without_groups()
        encoding = replace(encoding, options={"offset": ""} | encoding.options)
        first = block[: len(self.whole.first_rows)]
        return replace(
            self.whole, encoding=encoding, rows=Rows.of(block), totals=totals, first_rows=first
        )

    def effects(self, coef: Array) -> Array:
        """Levels [by draws]."""
        return (self.of_response - coef @ self.of_columns.T).T

    def modes(self, coef: Array, noise: float) -> Modes:
        return Modes(self.effects(coef), self.projection.errors().scaled(noise), -self.of_columns)


def within(design: Design) -> Within:
    block, family = design.whole("absorb()")[1], design.family
    indicators = effect_matrix(design.layout, block)
    if family.least_squares:
        found = _projected(design, indicators, block.counted(block.weight), block.y - block.offset)
        _require_variation(found)
        return found

    def height(eta: Array) -> float:
        with np.errstate(all="ignore"):
            return float(block.frequency @ family.kernel(block.y, eta, block.weight))

    eta, coef, reached = (
        family.rough_eta(block.y, block.weight),
        np.zeros(block.X.shape[1]),
        -np.inf,
    )
    assert eta is not None
    for number in range(_MOST_STEPS):
        _, (slope,), ((curvature,),) = family.derivatives(block.y, eta, block.weight)
        working = eta - block.offset + slope / np.maximum(curvature, 1e-300)
        found = _projected(design, indicators, block.counted(curvature), working)
        if not number:
            _require_variation(found)
        before, coef = coef, _least_squares(found, working)
        step = found.block.eta(coef) - eta
        moves = np.abs(coef - before)[1:] * design.moments.columns.sd()[1:]
        if moves.max(initial=0) < _SETTLED and found.projection.weight @ step**2 < _SETTLED:
            return found
        for _ in range(_HALVINGS):
            if height(eta + step) >= reached - 1e-10 * abs(reached):
                break
            step /= 2
        eta = eta + step
        reached = height(eta)
    terms = [design.columns[1 + j] for j in np.flatnonzero(moves > _INVOLVED * moves.max())]
    raise SeparationError(
        f"Within the absorbed levels, some rows are predicted perfectly by {listing(terms)}, so there "
        "is no estimate. Leave that term out, or use group terms and sample().",
        terms,
    )


def _projected(design: Design, indicators: Any, weight: Array, response: Array) -> Within:
    block, projection = (
        design.whole("absorb()")[1],
        Projection(indicators, design.layout.absorbed, weight),
    )
    means = np.append(weight @ response, weight @ block.X[:, 1:]) / weight.sum()
    columns, X = np.empty(block.X.shape), np.empty(block.X.shape, order="F")

    def weigh(rows: slice) -> None:  # with the response in the intercept's place
        part = columns[rows]
        part[:, 0], part[:, 1:] = response[rows], block.X[rows, 1:]
        part -= means
        part *= weight[rows, None]

    def take_off(rows: slice) -> None:
        X[rows] = block.X[rows] - indicators[rows] @ effects

    _by_parts(weigh, len(block))
    effects = projection.effects(columns)
    _by_parts(take_off, len(block))
    X[:, 0], explained = 1.0, indicators @ effects[:, 0]
    effects += np.outer(projection.is_first, means)
    of_response = effects[:, 0].copy()
    effects[:, 0] = projection.is_first
    extras = {name: each for name, each in block.extras.items() if name != "absorbed"}
    moved = Block(X, block.y, extras | {"offset": block.offset + explained})
    return Within(design, projection, effects, of_response, moved)


def _squares(found: Within, *more: Array) -> Array:
    """Of the centred columns, without the intercept."""
    weight, X = found.projection.weight, found.block.X[:, 1:]
    means = np.append(weight @ X, [weight @ each for each in more]) / weight.sum()

    def of(rows: slice) -> Array:
        columns = np.vstack([X[rows].T, *(each[rows] for each in more)]).T
        return weighted_square(columns - means, weight[rows])

    return np.sum(_by_parts(of, len(X)), axis=0)


def _by_parts(function: Callable[[slice], Any], count: int) -> list[Any]:
    return list(thread_map(function, [slice(at, at + _PART) for at in range(0, count, _PART)]))


def _least_squares(found: Within, response: Array) -> Array:
    block, weight = found.block, found.projection.weight
    left = response + found.whole.whole("absorb()")[1].offset - block.offset
    squares = _squares(found, left)
    unit = np.sqrt(np.diag(squares)[:-1])
    slopes = (
        np.linalg.lstsq(squares[:-1, :-1] / np.outer(unit, unit), squares[:-1, -1] / unit)[0] / unit
    )
    return np.append((weight @ left - weight @ block.X[:, 1:] @ slopes) / weight.sum(), slopes)


def _require_variation(found: Within) -> None:
    design = found.whole
    unit = design.moments.columns.unit(centred=True)[1:] * np.sqrt(found.projection.weight.sum())
    shares, axes = np.linalg.eigh(_squares(found) / np.outer(unit, unit))
    involved = np.linalg.norm(axes[:, shares < _EXPLAINED], axis=1) > _INVOLVED
    if terms := [design.columns[1 + j] for j in np.flatnonzero(involved)]:
        cause = "does not vary" if len(terms) == 1 else "do not vary apart from each other"
        raise CollinearityError(
            f"Once {listing(design.encoding.groupings)} is absorbed, {listing(terms)} {cause}, so "
            "nothing is left to estimate that from. Remove a term, or write the factor as (1 | g).",
            terms,
        )
