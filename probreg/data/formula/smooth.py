"""The basis of s(x): a natural cubic spline, as a straight line and wiggles around it.

Under independent standard normal coefficients, the wiggles have the cubic spline's penalty as
their prior and a mean square of one. They are orthogonal over the rows, the broadest first.
"""

from typing import Any

import numpy as np

from probreg.arrays import Array


def natural(x: Array, knots: Array, heights: Array) -> Array:
    """A column for each column of heights at the knots. Beyond the outer ones it is straight."""
    from scipy.interpolate import CubicSpline

    spline = CubicSpline(knots, heights, bc_type="natural")
    found = spline(np.clip(x, knots[0], knots[-1]))
    for end, is_beyond in ((knots[0], x < knots[0]), (knots[-1], x > knots[-1])):
        found[is_beyond] += np.outer(x[is_beyond] - end, spline(end, 1))
    return found


def basis(
    x: Array, knots: list[float], heights: Any, lower_bound: float, upper_bound: float
) -> Array:
    return natural(x, np.array([lower_bound, *knots, upper_bound]), np.array(heights))


def heights_of(knots: Array, x: Array, frequency: Array) -> Array:
    """Knots by the line and the wiggles."""
    unit = (knots - knots[0]) / np.ptp(knots)
    cardinal = natural(x, knots, np.eye(len(knots))) * np.sqrt(frequency / frequency.sum())[:, None]
    squares = cardinal.T @ cardinal
    lines = np.column_stack([np.ones(len(knots)), unit])
    lines = lines @ np.linalg.inv(np.linalg.cholesky(lines.T @ squares @ lines)).T
    wiggles = _of_unit_penalty(unit)
    wiggles -= lines @ (lines.T @ squares @ wiggles)
    sizes, axes = np.linalg.eigh(wiggles.T @ squares @ wiggles)
    wiggles = wiggles @ axes[:, ::-1] / np.sqrt(sizes.sum())
    return np.column_stack([lines[:, 1], wiggles * np.copysign(1, wiggles[-1])])


def _of_unit_penalty(knots: Array) -> Array:
    """Heights of curves whose second derivatives are orthonormal."""
    gaps = np.diff(knots)
    bends = np.diff(np.diff(np.eye(len(knots)), axis=0) / gaps[:, None], axis=0)
    beside = np.diag(gaps[1:-1] / 6, 1)
    overlaps = np.diag((gaps[:-1] + gaps[1:]) / 3) + beside + beside.T
    heights = np.linalg.solve(bends[:, 1:-1], np.linalg.cholesky(overlaps))
    return np.pad(heights, ((1, 1), (0, 0)))
