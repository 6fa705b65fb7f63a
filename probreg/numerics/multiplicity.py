"""P-values and intervals that hold for several comparisons together."""

import numpy as np
import scipy
from scipy.special import fdtrc, ndtri, stdtr, stdtrit

from probreg.arrays import Array

ADJUSTMENTS = ("tukey", "holm")
_DIRECTIONS, _KEPT = 2**17, 2048
_CELLS_AT_ONCE = 4_000_000
_MOST_DF = 1e9
_REDUNDANT = 1e-10  # an eigenvalue of the correlations


def holm(p_values: Array) -> Array:
    order = np.argsort(p_values)
    raised = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(raised, 1.0)[np.argsort(order)]


class Largest:
    """The distribution of the largest of several correlated t statistics, in size.

    They are one radius, whose square is an F, times fixed mixes of a direction. Only the direction
    is integrated numerically, so far tails stay accurate. For all pairs of equal groups this is
    Tukey's range.
    """

    def __init__(self, covariance: Array) -> None:
        from scipy.stats import qmc

        sds = np.sqrt(np.diag(covariance))
        sizes, axes = np.linalg.eigh(covariance / np.outer(sds, sds))
        mixes = axes[:, sizes > _REDUNDANT] * np.sqrt(sizes[sizes > _REDUNDANT])
        self.count, self.rank = mixes.shape
        points, reaches = qmc.Sobol(self.rank, rng=0), []
        at_once = min(2 ** int(np.log2(_CELLS_AT_ONCE / self.count)), _DIRECTIONS)
        for _ in range(_DIRECTIONS // at_once):
            normal = ndtri(np.clip(points.random(at_once), 1e-12, 1 - 1e-12))
            reaches.append(abs(normal @ mixes.T).max(axis=1) / np.linalg.norm(normal, axis=1))
        self.reaches = np.sort(np.concatenate(reaches)).reshape(_KEPT, -1).mean(axis=1)

    def p_value(self, alone: float, df: float) -> float:
        """Of a statistic that has this p-value by itself."""
        df = min(df, _MOST_DF)
        return self._beyond(-stdtrit(df, alone / 2), df) if alone > 0 else 0.0

    def level(self, together: float, df: float) -> float:
        """That which each interval needs, for all to hold with this probability."""
        miss = 1 - together
        bracket = miss / self.count / 2, min(2 * miss, 1.0)
        return 1 - scipy.optimize.brentq(
            lambda alone: self.p_value(alone, df) - miss, *bracket, xtol=1e-14
        )

    def _beyond(self, statistic: float, df: float) -> float:
        alone = 2 * stdtr(df, -statistic)
        found = np.mean(fdtrc(self.rank, df, (statistic / self.reaches) ** 2 / self.rank))
        return float(np.clip(found, alone, min(self.count * alone, 1.0)))
