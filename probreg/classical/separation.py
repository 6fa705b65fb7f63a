"""Decide by linear programming whether some direction separates the classes.

Give each success its row of X, and each failure minus its row. The MLE is infinite exactly when a
direction has a positive margin with some of these signed rows, and a negative one with none.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from probreg.arrays import Array
from probreg.classical.collinearity import find_rank, unit_columns
from probreg.classical.qr import inverse, stack, triangle
from probreg.design.rows import Block, Rows
from probreg.errors import ConvergenceError

_ROWS_PER_ROUND = 200
_MOST_COLUMNS_TO_NARROW = 60


@dataclass(frozen=True)
class Separation:
    complete: bool
    columns: Array
    borderline: bool  # the classes overlap, but by too little to tell from rounding
    direction: Array  # the last one found, in centred coordinates


@dataclass(frozen=True)
class _Frame:
    """Whitened coordinates, in which margins can be compared with a fixed tolerance."""

    anchor: Array
    basis: Array
    rounding: float

    @classmethod
    def of(cls, R: Array, intercept: bool) -> "_Frame":
        # Centring is exact for a column such as epoch seconds, where whitening alone loses digits.
        anchor = np.append(0.0, R[0, 1:] / R[0, 0]) if intercept else np.zeros(R.shape[1])
        R = R - np.outer(R[:, 0], anchor)
        return cls(anchor, inverse(R), min(1e-14 * np.linalg.cond(unit_columns(R)), 1e-6))

    @property
    def tolerance(self) -> float:
        return max(1e-9, self.rounding)

    def unit_rows(self, signed: Array) -> Array:
        return unit_columns(((signed - signed[:, :1] * self.anchor) @ self.basis).T).T


def find_separation(rows: Rows, R: Array, intercept: bool) -> Separation | None:
    """`R` is the triangle of the design, which must have full rank."""
    found = _peel(rows, R, intercept)
    if found is None or not found.complete:
        return found
    columns = np.arange(int(intercept), len(R))
    if len(R) <= _MOST_COLUMNS_TO_NARROW:
        columns = _narrow(rows, R, found.direction, intercept)
    return replace(found, columns=columns)


def _peel(rows: Rows, R: Array, intercept: bool) -> Separation | None:
    """Set separated rows aside, round after round, and see what the rest leave undetermined."""
    frame, borderline, direction = _Frame.of(R, intercept), False, np.zeros(len(R))
    peeled: list[tuple[_Frame, Array]] = []

    def left(block: Block) -> Array:
        signed = _signed(block)
        for old, normal in peeled:
            signed = signed[old.unit_rows(signed) @ normal <= 100 * old.tolerance]
        return signed

    rank = None
    while (found := _best_direction(rows, left, frame)) is not None:
        normal, worst = found
        peeled.append((frame, normal))
        borderline |= worst < -100 * frame.rounding
        direction = frame.basis @ normal
        rest = rows.reduce(lambda block: triangle(left(block)), stack)
        if len(rest) == 0:
            return Separation(True, np.arange(len(R)), borderline, direction)
        rank = find_rank(rest)
        if rank.full:
            # One far outlier can make the other rows look like a tie. Whiten them alone.
            frame = _Frame.of(rest, intercept)
    if rank is None or rank.full:
        return None  # rows of full rank that nothing separates bound the likelihood
    return Separation(False, rank.dependent, borderline, direction)


def _signed(block: Block) -> Array:
    return np.concatenate([block.X[block.y > 0], -block.X[block.y < block.weight]])


def _best_direction(
    rows: Rows, left: Callable[[Block], Array], frame: _Frame
) -> tuple[Array, float] | None:
    """Maximise the total margin, adding the most violated rows as constraints each round."""
    from scipy.optimize import linprog

    total = rows.reduce(lambda block: frame.unit_rows(left(block)).sum(axis=0))
    constraints, normal = np.empty((0, len(total))), np.sign(total)

    def lowest(unit: Array) -> Array:
        return unit[np.argsort(unit @ normal, kind="stable")[:_ROWS_PER_ROUND]]

    def widest(block: Block) -> float:
        return (frame.unit_rows(left(block)) @ normal).max(initial=0)

    for _ in range(1000):
        worst = rows.reduce(
            lambda block: lowest(frame.unit_rows(left(block))),
            lambda a, b: lowest(np.concatenate([a, b])),
        )
        margins = worst @ normal
        if margins[0] >= -2 * frame.tolerance:
            separates = rows.reduce(widest, max) > 100 * frame.tolerance
            return (normal, margins[0]) if separates else None
        constraints = np.concatenate([constraints, worst[margins < -frame.tolerance]])
        # Scaled up, so that the solver's own tolerance is well below ours.
        slack = np.full(len(constraints), 1e3 * frame.rounding)
        answer = linprog(-total, -1e3 * constraints, slack, bounds=(-1, 1))
        if answer.x is None:
            break
        normal = answer.x
    raise ConvergenceError(
        "The test for separation did not finish: the design is too ill-conditioned. "
        "Centre the columns, or remove nearly collinear terms."
    )


def _narrow(rows: Rows, R: Array, direction: Array, intercept: bool) -> Array:
    """Drop columns, the least used first and many at a time, while the rest separate every row."""
    first, kept = int(intercept), np.arange(len(R))
    use = np.abs(direction[first:]) * np.linalg.norm(R[first:, first:], axis=0)
    groups = [first + np.argsort(use)]
    while groups:
        group = groups.pop()
        fewer = np.setdiff1d(kept, group)
        found = None
        if len(fewer) > first:
            found = _peel(rows.columns(fewer), triangle(R[:, fewer]), intercept)
        if found is not None and found.complete:
            kept = fewer
        elif len(group) > 1:
            groups += np.array_split(group, 2)[::-1]
    return kept[first:]
