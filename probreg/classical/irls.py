"""The logistic MLE by iteratively reweighted least squares, with a proof that it exists or not."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from probreg.arrays import Array
from probreg.classical.newton import Optimum, likelihood, maximise
from probreg.classical.qr import inverse, stack, weighted_triangle
from probreg.classical.separation import Separation, find_separation
from probreg.design.rows import Rows
from probreg.families import LOGISTIC

_STEPS_BEFORE_DOUBT = 15
_TALL, _THINNING = 50_000, 8


def factorise(rows: Rows) -> Array:
    """R of the design beside the working response at even odds: the first step of IRLS."""
    return rows.reduce(lambda b: weighted_triangle(b, 4 * b.y / b.weight - 2 - b.offset), stack)


def solve(rows: Rows, factor: Array, intercept: bool) -> Optimum | Separation:
    p = factor.shape[1] - 1
    R, root = factor[:p, :p], inverse(factor[:, :p])
    objective = likelihood(rows, LOGISTIC)
    for start in _starts(rows, root @ factor[:p, p], 2 * root):
        early = maximise(objective, *start, _STEPS_BEFORE_DOUBT)
        if early.converged and _proves_finite(early, R):
            return early
    if (separation := find_separation(rows, R, intercept)) is not None:
        return separation
    late = maximise(objective, early.coef, early.root)
    return replace(late, path=early.path + late.path[1:])


def _starts(rows: Rows, coef: Array, basis: Array) -> Iterator[tuple[Array, Array]]:
    """For a tall table, first the answer of some of its rows, which saves about two passes."""
    if rows.whole is not None and len(rows.whole) >= _TALL:
        few = Rows.of(rows.whole[np.arange(0, len(rows.whole), _THINNING)])
        rough = maximise(likelihood(few, LOGISTIC), coef, basis, _STEPS_BEFORE_DOUBT, tolerance=1.0)
        if rough.converged:
            yield rough.coef, basis
    yield coef, basis


def _proves_finite(optimum: Optimum, R: Array) -> bool:
    """A Newton step that moves no linear predictor by 0.5 proves that the MLE is finite.

    The norm of ``R @ step`` bounds every move. The proof holds in floating point only while no
    direction has lost nearly all of its weight.
    """
    least_weight = np.linalg.norm(R @ optimum.root, 2) ** -2
    return bool(np.linalg.norm(R @ optimum.step) < 0.5 and least_weight > 1e-10)
