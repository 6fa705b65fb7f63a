"""Whether a slope varies between the levels of a grouping: the score test of its variance."""

import numpy as np
from scipy import sparse
from scipy.special import gammaincc

from probreg.arrays import Array
from probreg.inference.checks.statistics.working import Evidence, Working, freedom, product

_FEWEST_LEVELS = 5


def varying_slope(entry: Working, x: Array, codes: Array) -> tuple[Evidence, sparse.csr_array]:
    """With the rows' matrix of standard normal effects that would stand for it.

    `x` is a number, or an indicator of each level of a factor.
    """
    (count, width), weights = x.shape, entry.scale**2
    member = sparse.csr_array((np.ones(count), (codes, np.arange(count))))
    x = x - (member @ (x * weights[:, None]) / (member @ weights + 1e-300)[:, None])[codes]
    scaled = x * entry.scale[:, None]
    information = (member @ product(scaled, scaled)).reshape(-1, width, width)
    traces, squares = np.einsum("lkk->l", information), np.sum(information**2)
    levels = np.sum(traces > 1e-12 * weights.mean())
    # The rows must also outnumber the effects, or no fit could tell those from the noise.
    if levels < _FEWEST_LEVELS or count <= levels * max(width, 2):
        return Evidence(), sparse.csr_array((count, 0))

    totals = member @ (scaled * entry.residuals[:, None])
    statistic, excess = np.sum(totals**2), entry.excess(entry.residuals, entry.leverage)
    by_model = _tail(statistic, excess * traces.sum(), 2 * excess**2 * squares)

    # Unequal spread passes for a slope, so the rows' own variances must agree. The residuals give
    # those best where the slopes are faint, and what each level's own slope leaves where not.
    def by_rows(residuals: Array, leverage: Array) -> tuple[Array, float]:
        pulls = scaled * (residuals / np.sqrt(freedom(leverage)))[:, None]
        return np.sum(pulls**2, axis=1), np.sum((member @ product(pulls, pulls)) ** 2)

    own, together = by_rows(entry.residuals, entry.leverage)
    if_faint = _tail(statistic, own.sum(), 2 * (together - own @ own))
    moves = np.einsum("nj,njk->nk", scaled, np.linalg.pinv(information, rcond=1e-9)[codes])
    left = entry.residuals - np.sum(moves * totals[codes], axis=1)
    own, together = by_rows(left, entry.leverage + np.sum(moves * scaled, axis=1))
    if_strong = _tail(statistic, own.sum(), 2 * together)

    variance = max(statistic - excess * traces.sum(), 0) / squares
    evidence = Evidence(
        p_value=max(by_model, min(if_faint, if_strong)),
        size=entry.in_units(variance * traces.sum(), excess),
    )
    places = np.repeat(np.arange(count), width), (codes[:, None] * width + np.arange(width)).ravel()
    return evidence, sparse.csr_array((np.sqrt(variance) * x.ravel(), places))


def _tail(statistic: float, mean: float, variance: float) -> float:
    """Of the gamma distribution with these moments."""
    if not variance > 0:
        return 1.0
    return float(gammaincc(mean**2 / variance, statistic * mean / variance))
