"""Fewer rows with the same likelihood, up to a constant."""

from dataclasses import dataclass, replace

import numpy as np

from probreg.arrays import Array
from probreg.classical.weighted_qr import weighted_triangle
from probreg.data.design.design import Design
from probreg.numerics.rows import Block, Rows
from probreg.numerics.triangles import stack


@dataclass(frozen=True)
class Compressed:
    """Rows whose columns are centred at an anchor."""

    rows: Rows
    shift: float = 0.0  # taken off the response, and so off the intercept
    R: Array | None = None  # of the weighted, centred design, where it comes for nothing


def compress(design: Design, rows: Rows, anchor: Array) -> Compressed | None:
    """`rows` are the design's, or some of them. None if the model allows no shortcut."""
    if design.layout.groups:
        return None
    if design.encoding.is_least_squares:
        shift = design.baseline.eta if design.intercept else 0.0
        block = as_triangle(rows, anchor, shift)
        return Compressed(Rows.of(block), shift, block.X * np.sqrt(block.frequency)[:, None])
    if design.family.pools_trials:
        unit = design.moments.columns.unit(design.intercept)
        return Compressed(rows.map(lambda block: pooled(block.centred(anchor), unit)))
    return None


def as_triangle(rows: Rows, anchor: Array, shift: float) -> Block:
    """At most p + 1 rows, from R of the centred ``[X y]``.

    They have the same sum of squared errors at any coefficients, and their frequencies add up to
    the number of observations, so the likelihood is the same in sigma too.
    """
    R, nobs = rows.reduce(
        lambda b: (weighted_triangle(b, b.y - b.offset - shift, anchor), b.frequency.sum()),
        lambda one, other: (stack(one[0], other[0]), one[1] + other[1]),
    )
    frequency = nobs / len(R)
    R = R / np.sqrt(frequency)
    return Block(R[:, :-1], R[:, -1], {"frequencies": np.full(len(R), frequency)})


def pooled(block: Block, unit: Array) -> Block:
    """Frequencies folded into counts, and equal rows merged if that halves their number.

    `unit` is the scale of each column. Rows of counts cost more to score, hence the condition.
    """
    if "frequencies" in block.extras:
        extras = {"offset": block.offset, "trials": block.people}
        block = replace(block, y=block.counted(block.y), extras=extras)
    key = block.eta(np.sqrt(np.arange(2.5, len(unit) + 2)) / unit)
    if len(block) == 0 or len(np.unique(key)) > len(block) / 2:
        return block
    block = block[np.argsort(key, kind="stable")]
    X, offset = block.X, block.offset
    # The key only brings equal rows together; whether they are equal is checked exactly.
    differs = np.any(X[1:] != X[:-1], axis=1) | (offset[1:] != offset[:-1])
    starts = np.flatnonzero(np.append(True, differs))
    y, trials = (np.add.reduceat(values, starts) for values in (block.y, block.weight))
    return Block(np.asfortranarray(X[starts]), y, {"offset": offset[starts], "trials": trials})
