"""Which columns are, or nearly are, combinations of others; whatever their units."""

from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array
from probreg.numerics.triangles import inverse

# With unit columns, NIST's Filip has a singular value of 6e-10, and true dependencies under 2e-15.
SINGULAR = 1e-13
HIGH_INFLATION = 1000.0


@dataclass(frozen=True)
class Rank:
    rank: int
    dependent: Array  # positions of the columns in some exact dependency

    @property
    def full(self) -> bool:
        return len(self.dependent) == 0


def unit_columns(R: Array) -> Array:
    norms = np.linalg.norm(R, axis=0)
    return R / np.where(norms > 0, norms, 1.0)


def find_rank(R: Array, tolerance: float = SINGULAR) -> Rank:
    scaled = unit_columns(R)
    rank = int(np.sum(np.linalg.svd(scaled, compute_uv=False) > tolerance))
    if rank == R.shape[1]:
        return Rank(rank, np.array([], dtype=int))
    _, singular, directions = np.linalg.svd(scaled)
    # A column takes part if its share of the null space is more than rounding could have given it.
    noise = tolerance * np.linalg.norm(directions[:rank] / singular[:rank, None], axis=0)
    share = np.linalg.norm(directions[rank:], axis=0)
    return Rank(rank, np.flatnonzero(share > np.minimum(noise, share.max() / 2)))


def variance_inflation(R: Array, intercept: bool) -> Array:
    """Each column's VIF. The intercept is projected out first, so a shift changes nothing."""
    first = int(intercept)
    slopes = np.sum(inverse(unit_columns(R[first:, first:])) ** 2, axis=1)
    return np.concatenate([np.ones(first), slopes])
