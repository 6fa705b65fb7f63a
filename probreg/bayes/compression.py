"""Fewer rows with the same likelihood, up to a constant."""

import numpy as np

from probreg.arrays import Array
from probreg.classical.qr import stack, weighted_triangle
from probreg.design.rows import Block, Rows


def compress_linear(rows: Rows, nobs: int, anchor: Array, y_shift: float) -> Block:
    """At most p + 1 rows, from R of the centred ``[X y]``.

    They have the same sum of squared errors at any coefficients, and their frequencies add up to
    the number of observations, so the likelihood is the same in sigma too.
    """
    R = rows.reduce(lambda b: weighted_triangle(b, b.y - b.offset - y_shift, anchor), stack)
    m = len(R)
    R = R * np.sqrt(m / nobs)
    return Block(R[:, :-1], R[:, -1], np.zeros(m), np.full(m, nobs / m), np.ones(m))


def compress_logistic(block: Block, unit: Array) -> Block:
    """Frequencies folded into counts, and equal rows merged if that halves their number.

    `unit` is the scale of each column. Rows of counts cost more to score, hence the condition.
    """
    y, trials = block.y * block.frequency, block.weight * block.frequency
    key = block.X @ (np.sqrt(np.arange(2.5, len(unit) + 2)) / unit) + block.offset
    if len(block) == 0 or len(np.unique(key)) > len(block) / 2:
        return Block(block.X, y, block.offset, np.ones(len(block)), trials)
    order = np.argsort(key, kind="stable")
    X, offset = block.X[order], block.offset[order]
    # The key only brings equal rows together; whether they are equal is checked exactly.
    differs = np.any(X[1:] != X[:-1], axis=1) | (offset[1:] != offset[:-1])
    starts = np.flatnonzero(np.append(True, differs))
    y, trials = (np.add.reduceat(values[order], starts) for values in (y, trials))
    return Block(np.asfortranarray(X[starts]), y, offset[starts], np.ones(len(starts)), trials)
