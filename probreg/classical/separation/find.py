"""The verdict, by the quicker way that gives one; and the fewest columns to blame."""

from dataclasses import replace

import numpy as np

from probreg.arrays import Array
from probreg.classical.separation import by_newton, by_programme
from probreg.classical.separation.margins import Separation
from probreg.numerics.rows import Rows
from probreg.numerics.triangles import triangle

_MOST_COLUMNS_TO_NARROW = 60


def find_separation(rows: Rows, R: Array, intercept: bool) -> Separation | None:
    """`R` is the triangle of the design, which must have full rank."""
    try:
        found = by_newton.decide(rows, R, intercept)
    except by_newton.Undecided:
        found = by_programme.decide(rows, R, intercept)
    if found is None or not found.complete:
        return found
    columns = np.arange(int(intercept), len(R))
    if len(R) <= _MOST_COLUMNS_TO_NARROW:
        columns = _narrow(rows, R, found.direction, intercept)
    return replace(found, columns=columns)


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
            found = by_programme.decide(rows.columns(fewer), triangle(R[:, fewer]), intercept)
        if found is not None and found.complete:
            kept = fewer
        elif len(group) > 1:
            groups += np.array_split(group, 2)[::-1]
    return kept[first:]
