"""Proposals for a posterior that is near normal except in a few rows' etas, such as a rare level's.

Each such eta gets an axis of its own, and is proposed from the posterior's quantiles along it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr
from scipy.special import ndtr

from probreg.arrays import Array
from probreg.bayes.approximation import LEAST_FALL, PROBE_SDS, Approximation, standard_t
from probreg.bayes.scoring import Scorer
from probreg.bayes.target import Target
from probreg.numerics.newton import in_basis

_UNCERTAIN = 0.05  # the variance of the eta of a level with 20 events
_SPACING = 0.1
_KNOTS = np.arange(-45, 46) * _SPACING
_FIRST_GRID = np.sinh(np.arange(-5.0, 6.0))
_ROUNDS, _HALVED_IN_A_ROUND = 10, 10
_PIECES = 16  # of each interval, between whose ends the log-density is taken as straight
_NEGLIGIBLE = 18.0  # a fall in the log-density
_BACKGROUNDS = 2


@dataclass(frozen=True)
class Bent:
    mode: Array
    axes: Array
    quantiles: Array  # the first axes, by knots of a standard normal

    def propose(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        u, log_density = standard_t(rng, count, len(self.mode))
        points, log_jacobian = self.unwhiten(u)
        return points, log_density - log_jacobian

    def unwhiten(self, u: Array) -> tuple[Array, Array]:
        """Straight between the knots, and onwards past the last."""
        z, bent = u.copy(), np.arange(len(self.quantiles))
        place = (u[:, bent] - _KNOTS[0]) / _SPACING
        piece = np.clip(place, 0, len(_KNOTS) - 2).astype(int)
        rise = np.diff(self.quantiles)[bent, piece]
        z[:, bent] = self.quantiles[bent, piece] + rise * (place - piece)
        return self.mode + z @ self.axes.T, np.log(rise).sum(axis=1)


def applies(target: Target) -> bool:
    """Far out in a heavy-tailed prior, the mass drifts away from any straight axis."""
    return target.layout.is_plain and target.prior.is_gaussian


def bend(scorer: Scorer, approximation: Approximation, rng: np.random.Generator) -> Bent | None:
    """None if no row is uncertain, or if the proposals might miss a tail."""
    mode, root = approximation.mode, approximation.root
    rows = scorer.target.rows.reduce(
        lambda block: _most_uncertain(in_basis(block, root)),
        lambda one, other: _most_uncertain(np.concatenate([one, other])),
    )
    if not len(rows):
        return None
    axes = root @ qr(rows.T)[0]
    grids, logs = _lines(scorer, mode, axes[:, : len(rows)].T)
    if not np.all(logs[:, [0, -1]] < -_NEGLIGIBLE):
        return None
    bent = Bent(mode, axes, np.array([_quantiles(*line) for line in zip(grids, logs)]))
    return bent if _has_light_tails(scorer, bent, rng) else None


def _most_uncertain(Z: Array) -> Array:
    """Whitened rows, each with the most uncertain eta given those before it."""
    Z = Z[np.einsum("ij,ij->i", Z, Z) > _UNCERTAIN]
    if not len(Z):
        return Z
    R, order = qr(Z.T, mode="r", pivoting=True)
    return Z[order[: np.sum(np.diag(R) ** 2 > _UNCERTAIN)]]


def _lines(scorer: Scorer, mode: Array, axes: Array) -> tuple[Array, Array]:
    """A grid along each axis, finest where the density is high and steep; and its log there."""

    def heights(grids: Array) -> Array:
        points = mode + grids[:, :, None] * axes[:, None]
        return scorer.bounded(points.reshape(-1, len(mode)))[0].reshape(grids.shape)

    grids = np.tile(_FIRST_GRID, (len(axes), 1))
    logs = heights(grids)
    top = logs.max()
    logs = np.maximum(logs - top, -10 * _NEGLIGIBLE)
    for _ in range(_ROUNDS):
        # By a root of the density, so that the tails are resolved too.
        weight = np.exp(np.maximum(logs[:, 1:], logs[:, :-1]) / 5) * np.diff(grids) ** 0.5
        coarse = np.argsort(weight * np.abs(np.diff(logs)))[:, -_HALVED_IN_A_ROUND:]
        halves = np.take_along_axis(grids[:, :-1] + np.diff(grids) / 2, coarse, axis=1)
        grids = np.hstack([grids, halves])
        logs = np.hstack([logs, np.maximum(heights(halves) - top, -10 * _NEGLIGIBLE)])
        order = np.argsort(grids)
        grids, logs = (np.take_along_axis(each, order, axis=1) for each in (grids, logs))
    return grids, logs


def _quantiles(grid: Array, logs: Array) -> Array:
    places = np.arange((len(grid) - 1) * _PIECES + 1) / _PIECES
    fine = np.interp(places, np.arange(len(grid)), grid)
    masses = np.exp(np.interp((fine[1:] + fine[:-1]) / 2, grid, logs)) * np.diff(fine)
    return np.interp(ndtr(_KNOTS), np.append(0, np.cumsum(masses)) / masses.sum(), fine)


def _has_light_tails(scorer: Scorer, bent: Bent, rng: np.random.Generator) -> bool:
    """Along each axis, wherever the others are: a wall that moves would hide part of the mass."""
    size = len(bent.mode)
    others = rng.choice([-1.0, 1.0], (_BACKGROUNDS, size))
    backgrounds = np.concatenate([np.zeros((1, size)), others, -others])
    sides = np.array([0.0, -PROBE_SDS, PROBE_SDS])
    u = np.where(np.eye(size, dtype=bool), sides[:, None, None, None], backgrounds[:, None])
    points, log_jacobian = bent.unwhiten(u.reshape(-1, size))
    middle, *ends = (scorer.bounded(points)[0] + log_jacobian).reshape(len(sides), -1)
    with np.errstate(invalid="ignore"):
        return bool(np.all(middle - np.array(ends) >= LEAST_FALL))
