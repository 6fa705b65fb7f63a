"""Pareto-smoothed importance sampling (Vehtari et al., 2024) for many rows at once.

ArviZ does the same row by row, and the tests hold the two equal.
"""

import numpy as np
from scipy.special import softmax

from probreg.arrays import Array
from probreg.numerics.simd import exp_in_place

_FEWEST_IN_A_TAIL = 5
_PRIOR_K, _PRIOR_DRAWS = 0.5, 10
_FACTORS_IN_A_LOG = 8


def scores(loglik: Array, tail: int, with_ties: bool) -> tuple[Array, Array, Array]:
    """From rows by draws: each row's held-out log score, its in-sample one, and Pareto k.

    The `tail` largest weights are smoothed; unless `with_ties`, only those above all the others.
    """
    body = loglik.shape[1] - tail
    worst, best = loglik.min(axis=1, keepdims=True), loglik.max(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        within = best[:, 0] + np.log(exp_in_place(loglik - best).mean(axis=1))
        log_weights = worst - loglik
        log_weights.partition(body - 1, axis=1)
        log_raw = np.sort(log_weights[:, body:], axis=1)
        weights = exp_in_place(log_weights)
        cutoff, raw = np.maximum(weights[:, [body - 1]], np.finfo(float).tiny), np.exp(log_raw)
        excess = np.maximum(raw - cutoff, 0.0)
        counts = np.full(len(raw), tail) if with_ties else np.count_nonzero(excess, axis=1)
        k, scale = _fit_pareto(excess, counts)
        shares = (np.arange(tail) + 0.5 - (tail - counts[:, None])) / counts[:, None]
        smooth = cutoff + scale * np.expm1(-k * np.log1p(-shares)) / k
        log_smooth = np.where((shares > 0) & np.isfinite(k), np.log(np.minimum(smooth, 1)), log_raw)
        # A draw's likelihood times its raw weight is the same for all.
        gains = np.logaddexp(np.log(body), _log_sum(log_smooth - log_raw))
        total = weights[:, :body].sum(axis=1) + np.exp(log_smooth).sum(axis=1)
        held_out = worst[:, 0] + gains - np.log(total)
    # A row that every draw scores alike has no tail to fit.
    is_flat = ~(best - worst > 1e-9)[:, 0]
    return np.where(is_flat, within, held_out), within, np.where(is_flat, 0.0, k[:, 0])


def _log_sum(logs: Array) -> Array:
    top = logs.max(axis=1)
    return top + np.log(np.exp(logs - top[:, None]).sum(axis=1))


def _fit_pareto(excess: Array, counts: Array) -> tuple[Array, Array]:
    """The shape k and scale, from the last `counts` of each sorted row (Zhang and Stephens, 2009)."""
    size, counts = excess.shape[1], counts[:, None]
    first_quartile = size - counts + np.maximum((counts / 4 + 0.5).astype(int), 1) - 1
    quartile = np.take_along_axis(excess, np.minimum(first_quartile, size - 1), axis=1)
    nodes = 30 + np.sqrt(counts).astype(int)
    places = np.arange(nodes.max()) + 0.5
    rates = 1 / excess[:, -1:] + np.minimum(1 - np.sqrt(nodes / places), -1e-3) / (3 * quartile)
    shapes = _summed_logs(rates, excess) / counts
    profile = counts * (np.log(-rates / shapes) - shapes - 1)
    rate = np.sum(rates * softmax(np.where(places < nodes, profile, -np.inf), 1), 1, keepdims=True)
    shape = np.log1p(-rate * excess).sum(axis=1, keepdims=True) / counts
    k = (counts * shape + _PRIOR_DRAWS * _PRIOR_K) / (counts + _PRIOR_DRAWS)
    return np.where((counts >= _FEWEST_IN_A_TAIL) & np.isfinite(k), k, np.inf), -shape / rate


def _summed_logs(rates: Array, excess: Array) -> Array:
    """The sum of log(1 - rate * excess) at each rate, with one logarithm for several factors."""
    rates, columns = np.ascontiguousarray(rates.T), np.ascontiguousarray(excess.T)
    total, factor = np.zeros(rates.shape), np.empty(rates.shape)
    for start in range(0, len(columns), _FACTORS_IN_A_LOG):
        product = np.ones(rates.shape)
        for column in columns[start : start + _FACTORS_IN_A_LOG]:
            product *= np.subtract(1, np.multiply(rates, column, out=factor), out=factor)
        total += np.log(product)
    rates, total = rates.T, total.T
    if (overflowed := np.isinf(total).any(axis=1)).any():
        total[overflowed] = np.log1p(-rates[overflowed, :, None] * excess[overflowed, None]).sum(2)
    return total
