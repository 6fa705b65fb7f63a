"""Bend the whitened axes along which a posterior is far from normal, so that NUTS needs few steps.

Each bend is a fixed, increasing map with its Jacobian, so a poor one costs only efficiency.
"""

from collections.abc import Callable

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr

from probreg.arrays import Array
from probreg.bayes.approximation import LEAST_FALL, PROBE_SDS, Unwhitened

Unwhiten = Callable[[Array], Unwhitened]
Height = Callable[[Array], float]  # the log-density in whitened coordinates

_WALL = 16.0  # at the probe, twice a normal's fall
_SPACING = 0.25
_KNOTS = np.arange(-20, 21) * _SPACING


def heavy_sides(height: Height, size: int) -> Array:
    """For the upper and the lower side of each axis, whether the density falls slowly there."""
    return _falls(height, size) < LEAST_FALL


def stretched(unwhiten: Unwhiten, heavy: Array) -> Unwhiten:
    """Let z grow exponentially into a Student prior's tails, so that few steps cross them.

    Only there: stretched, a light tail becomes a wall, at which NUTS diverges.
    """

    def bend(u: Array) -> tuple[Array, Array, Array]:
        up, down = np.where(heavy, 0.3 * np.exp([u / 1.5, -u / 1.5]), 0.0)
        return u + up - down, 1 + (up + down) / 1.5, (up - down) / 1.5**2

    return _bent(unwhiten, slice(None), bend)


def fixed_walls(height: Height, size: int, rng: np.random.Generator) -> dict[int, Array]:
    """The quantiles along each axis that ends at a wall which the other axes do not move.

    A level with no events is the usual case: the data forbid one side, and leave the other to a
    far wider prior. Behind a wall that moves, one line's quantiles would hide part of the mass.
    """
    falls, found = _falls(height, size), {}
    for j in np.flatnonzero(falls.max(axis=0) > _WALL):
        axis = np.eye(size)[j]
        quantiles = _quantiles(height, axis)
        others = rng.uniform(-1.5, 1.5, (4, size)) * (1 - axis)
        middle, edges = np.median(quantiles), quantiles[[0, -1]]
        drops = np.array(
            [
                [height(z + middle * axis) - height(z + edge * axis) for edge in edges]
                for z in (0 * axis, *others, *-others)
            ]
        )
        if np.all((drops > drops[0] / 1.6) & (drops < drops[0] * 1.6)):
            found[int(j)] = quantiles
    return found


def normalised(unwhiten: Unwhiten, quantiles: dict[int, Array]) -> Unwhiten:
    """Map a standard normal onto the quantiles of each axis, by monotone cubics."""
    table = np.transpose([*quantiles.values()])
    # Carried on in a straight line, so that the slope at the ends is above zero.
    table = np.pad(table, [(2, 2), (0, 0)], "reflect", reflect_type="odd")
    knots = np.pad(_KNOTS, 2, "reflect", reflect_type="odd")
    cubics, each = PchipInterpolator(knots, table).c, np.arange(len(quantiles))

    def bend(u: Array) -> tuple[Array, Array, Array]:
        inside = np.fmax(np.fmin(u, _KNOTS[-1]), _KNOTS[0])
        piece = ((inside - knots[0]) / _SPACING).astype(int)
        (a, b, c, d), t = cubics[:, piece, each], inside - knots[piece]
        slope = (3 * a * t + 2 * b) * t + c
        z = ((a * t + b) * t + c) * t + d + slope * (u - inside)
        return z, slope, (6 * a * t + 2 * b) * (u == inside)

    return _bent(unwhiten, np.array([*quantiles]), bend)


def _bent(
    unwhiten: Unwhiten, axes: Array | slice, bend: Callable[[Array], tuple[Array, Array, Array]]
) -> Unwhiten:
    """`bend` gives z on those axes, with its first and second derivatives."""

    def through(u: Array) -> Unwhitened:
        z = u.copy()
        z[axes], slope, curve = bend(u[axes])
        point, log_jacobian, pull_back = unwhiten(z)

        def pull_further(gradient: Array) -> Array:
            pulled = pull_back(gradient)
            pulled[axes] = pulled[axes] * slope + curve / slope
            return pulled

        return point, log_jacobian + np.log(slope).sum(), pull_further

    return through


def _falls(height: Height, size: int) -> Array:
    far = [[height(side * PROBE_SDS * axis) for axis in np.eye(size)] for side in (1, -1)]
    return height(np.zeros(size)) - np.array(far)


def _quantiles(height: Height, axis: Array) -> Array:
    """Along one line through the mode, on a grid that is halved wherever the density is steep."""
    grid = np.sinh(np.arange(-18.0, 19.0))
    logs = np.array([height(z * axis) for z in grid])
    for _ in range(20):
        most = np.fmax(logs[1:], logs[:-1]) + np.log(np.diff(grid))
        coarse = np.flatnonzero((np.abs(np.diff(logs)) > 0.2) & (most > np.nanmax(logs) - 25))
        halves = (grid[coarse] + grid[coarse + 1]) / 2
        grid = np.insert(grid, coarse + 1, halves)
        logs = np.insert(logs, coarse + 1, [height(z * axis) for z in halves])
    mass = cumulative_trapezoid(np.nan_to_num(np.exp(logs - np.nanmax(logs))), grid, initial=0)
    return np.interp(ndtr(_KNOTS), mass / mass[-1], grid)
