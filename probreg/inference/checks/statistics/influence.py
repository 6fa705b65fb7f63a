"""Rows that change the answer: the other rows do not predict them, and without them it moves.

Suspects are left out together, since a few alike would hide each other.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammainc, ndtri, stdtr

from probreg.arrays import Array
from probreg.inference.checks.statistics.residuals import CHANCE, CLEAR, Residuals, robust_sd

# A coefficient must move by a standard error, counting no more rows than this, and by this share.
_ENOUGH_ROWS, _LEAST_SHARE = 2500, 0.1
_RARE = 0.5  # rows as surprising, that a sound model has on average
_FEWEST_SUSPECTS, _MOST_SUSPECTS, _ROWS_PER_SUSPECT = 3, 25, 16
_LOW_LEVERAGE = 0.01  # below it, one Newton step tells what leaving a row out does
_STAGES = np.linspace(0, 1, 9)  # from the fit without the suspects to the fit with them


@dataclass(frozen=True)
class Influence:
    rows: Array  # the most surprising first
    shifts: Array  # of the coefficients without them, as entries of eta by design columns
    sizes: Array  # the same, over the least that matters
    without: Residuals

    @property
    def is_large(self) -> bool:
        # Many rows, each chosen for its pull, move a coefficient further by chance.
        return bool(np.abs(self.sizes).max() >= max(np.sqrt(len(self.rows)) / 2, 1))


class _NoJitter:
    """Puts each count or level in the middle of its share, so that no row is named by luck."""

    def random(self, size: int) -> Array:
        return np.full(size, 0.5)


def standard_errors(rows: Residuals, frame: Array, sandwich: bool = False) -> Array:
    """As if the rows were independent. `frame` takes the basis's coefficients to the design's."""
    if not sandwich:
        return np.sqrt(rows.excess) * np.linalg.norm(frame @ np.array(rows.roots), axis=2)
    pulled = rows.slopes * rows.counts / np.sqrt(rows.counts.mean())
    each = (
        rows.basis @ root @ (frame @ root).T * pull[:, None]
        for root, pull in zip(rows.roots, pulled)
    )
    return np.array([np.linalg.norm(moves, axis=0) for moves in each])


def influential(rows: Residuals, frame: Array, coef: Array, inflation: Array) -> Influence | None:
    """`inflation` multiplies each coefficient's variance; it is infinite for those to ignore."""
    inflation = np.maximum(inflation, rows.counts.sum() / _ENOUGH_ROWS)
    unit = standard_errors(rows, frame) * np.sqrt(inflation) + 1e-300
    unit = np.maximum(unit, _LEAST_SHARE * np.abs(coef))
    suspects = _suspects(rows)
    if not _could_matter(rows, suspects, frame, unit):
        return None
    rows = rows.refitted()
    while len(suspects):
        without = rows.without(suspects)
        strays = _strays(rows, without, suspects)
        if len(strays) == len(suspects):
            moved = (without.eta - rows.eta).reshape(len(rows), -1)
            shifts = moved.T @ rows.basis @ frame.T
            found = Influence(strays, shifts, shifts / unit, without)
            return found if found.is_large or len(_strays(rows, without, strays, CLEAR)) else None
        suspects = strays
    return None


def are_stray(rows: Residuals, suspects: Array) -> bool:
    """Whether the other rows fail to predict most of these."""
    return 2 * len(_strays(rows, rows.without(suspects), suspects)) > len(suspects)


def _remoteness(rows: Residuals) -> Array:
    return np.einsum("nj,nj->n", rows.basis, rows.basis)


def _strays(rows: Residuals, without: Residuals, suspects: Array, chance: float = CHANCE) -> Array:
    """The most surprising of the suspects, if chance would not give so many."""
    # A remote row gets more of the chance, since it needs less surprise to do harm.
    remoteness = _remoteness(rows)
    shares = remoteness[suspects] / (remoteness @ rows.counts)
    # How many rows as surprising a sound model has. That number is about Poisson.
    expected = _chances(rows, without, suspects) / shares
    order = np.argsort(expected)[: np.sum(expected < _RARE)]
    if not np.any(gammainc(np.arange(len(order)) + 1, expected[order]) < chance):
        return order[:0]
    return suspects[order]


def _suspects(rows: Residuals) -> Array:
    count = int(np.clip(len(rows) // _ROWS_PER_SUSPECT, _FEWEST_SUSPECTS, _MOST_SUSPECTS))
    count = min(count, rows.df // 4)
    cooks = np.sum(rows.slopes**2 * rows.eta_variance, axis=0) / (1 - rows.leverage) ** 2
    measures = cooks, _remoteness(rows)
    return np.union1d(*(np.argpartition(-each, count)[:count] for each in measures))


def _could_matter(rows: Residuals, suspects: Array, frame: Array, unit: Array) -> bool:
    """Whether some of the suspects, all pulling one way, might move a coefficient enough."""
    if np.any((rows.information * rows.eta_variance)[:, suspects] > _LOW_LEVERAGE):
        return True
    for slopes, root, errors in zip(rows.slopes, rows.roots, unit):
        moves = slopes[suspects, None] * (rows.basis[suspects] @ root) @ (frame @ root).T / errors
        one_way = (np.abs(moves).sum(axis=0) + np.abs(moves.sum(axis=0))) / 2
        if one_way.max() > 0.5:
            return True
    return False


def _chances(rows: Residuals, without: Residuals, suspects: Array) -> Array:
    """Of responses so far from what the other rows predict, allowing for that prediction's error."""
    few, variance = without[suspects], without.eta_variance[:, suspects]
    gap = rows.eta[suspects] - few.eta
    whole_way = np.sum(gap.reshape(len(few), -1).T ** 2 / variance, axis=0)
    squares = [
        _surprise(replace(few, eta=few.eta + stage * gap)) ** 2 + stage**2 * whole_way
        for stage in _STAGES
    ]
    spread = robust_sd(without.standardised)
    spread = max(spread, 1.0) if rows.family.discrete else spread
    # A median deviation is worth less than half as many rows as a standard deviation.
    return 2 * stdtr(max(without.df / 2.5, 1), -np.sqrt(np.nanmin(squares, axis=0)) / spread)


def _surprise(rows: Residuals) -> Array:
    """Each row's normal score. A level is surprising if it is improbable, wherever it comes."""
    if not rows.family.has_levels:
        return rows.scores_with(_NoJitter())
    chances = np.exp(rows.family.loglik(rows.y, rows.eta, rows.weight, **rows.parameters))
    return ndtri(np.maximum(chances / 2, 1e-15))
