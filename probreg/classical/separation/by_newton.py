"""By Newton's method, whose steps soon move the separated rows and no others.

That is only a guess. It stands if a direction moves just those rows, and the rest have an MLE.
"""

import numpy as np

from probreg.arrays import Array
from probreg.classical.collinearity import find_rank
from probreg.classical.likelihood import likelihood
from probreg.classical.separation.margins import Frame, Separation, signed_rows
from probreg.model.families.logistic import Logistic
from probreg.model.layout import Layout
from probreg.numerics.newton import Optimum, maximise
from probreg.numerics.rows import Block, Rows
from probreg.numerics.triangles import stack, triangle

_STEPS = 8
_MOVING = 0.25  # in one step; a separated row's log-odds move by about 1


class Undecided(Exception):
    pass


def decide(rows: Rows, R: Array, intercept: bool) -> Separation | None:
    frame, layout = Frame.of(R, intercept), Layout.unnamed(len(R))

    def climb(some: Rows, point: Array, basis: Array) -> Optimum:
        centred = some.map(lambda block: block.centred(frame.anchor))
        return maximise(likelihood(centred, Logistic(), layout), point, basis, _STEPS, 1e-3)

    def stays(X: Array) -> Array:
        return ~(np.abs((X - frame.anchor) @ early.step) >= _MOVING)

    early = climb(rows, np.zeros(len(R)), frame.basis)
    rest = rows.map(lambda block: block[stays(block.X)])
    left = rest.reduce(lambda block: triangle(block.X), stack)
    if not len(left):
        raise Undecided  # complete separation, where the programme's direction uses fewer columns
    rank, left = find_rank(left), left - np.outer(left[:, 0], frame.anchor)
    spanned, free = np.split(np.linalg.svd(left @ frame.basis)[2], [rank.rank])
    late = climb(rest, early.point, frame.basis @ spanned.T)
    if not (late.converged and proves_finite(late, left, layout)):
        raise Undecided
    if rank.full:
        return None  # rows of full rank that nothing separates bound the likelihood

    normal = free.T @ free @ np.linalg.solve(frame.basis, early.step)
    if not np.abs(normal).max() > 0:
        raise Undecided
    normal /= np.abs(normal).max()

    def misses(block: Block) -> int:
        moving = signed_rows(block[~stays(block.X)])
        return int(np.sum(~(frame.unit_rows(moving) @ normal > 100 * frame.tolerance)))

    if rows.reduce(misses):
        raise Undecided
    return Separation(False, rank.dependent, borderline=False, direction=frame.basis @ normal)


def proves_finite(optimum: Optimum, R: Array, layout: Layout) -> bool:
    """A Newton step that moves no linear predictor by 0.5 proves that the MLE is finite.

    The norm of ``R @ step`` bounds every move. The proof holds in floating point only while no
    direction has lost nearly all of its weight.
    """
    R = R[layout.used, layout.used]
    for place in (each.coef for each in layout.of_mean):
        widest = np.linalg.norm(R @ optimum.root[place], 2) if R.size else 0.0
        if not (np.linalg.norm(R @ optimum.step[place]) < 0.5 and widest < 1e5):
            return False
    return True
