"""By linear programming, which always decides, but slowly among many columns."""

from collections.abc import Callable

import numpy as np

from probreg.arrays import Array
from probreg.classical.collinearity import find_rank
from probreg.classical.separation.margins import Frame, Separation, signed_rows
from probreg.errors import ConvergenceError
from probreg.numerics.rows import Block, Rows
from probreg.numerics.triangles import stack, triangle

_ROWS_PER_ROUND = 200


def decide(rows: Rows, R: Array, intercept: bool) -> Separation | None:
    """Set separated rows aside, round after round, and see what the rest leave undetermined."""
    frame, borderline, direction = Frame.of(R, intercept), False, np.zeros(len(R))
    peeled: list[tuple[Frame, Array]] = []

    def left(block: Block) -> Array:
        signed = signed_rows(block)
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
            frame = Frame.of(rest, intercept)
    if rank is None or rank.full:
        return None  # rows of full rank that nothing separates bound the likelihood
    return Separation(False, rank.dependent, borderline, direction)


def _best_direction(
    rows: Rows, left: Callable[[Block], Array], frame: Frame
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
