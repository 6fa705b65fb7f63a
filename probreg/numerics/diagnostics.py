"""Rank-normalised R-hat and ESS (Vehtari et al., 2021), for all parameters at once.

They equal ArviZ's, and are tested against them. They are computed here because importing ArviZ,
and its loop over the parameters, each cost more than a whole fit.
"""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.special import ndtri

from probreg.arrays import Array
from probreg.threads import thread_map

HIGH_R_HAT = 1.01
LOW_ESS = 400


@dataclass(frozen=True)
class Diagnostics:
    r_hat: Array
    ess_bulk: Array
    ess_tail: Array


def diagnose(draws: Array) -> Diagnostics:
    """`draws` is chains by draws by parameters."""
    groups = np.array_split(draws.transpose(2, 0, 1), -(-draws.size // 50_000) or 1)
    results = list(thread_map(_diagnose, [group for group in groups if len(group)]))
    return Diagnostics(*np.concatenate(results, axis=1))


@np.errstate(divide="ignore", invalid="ignore")
def _diagnose(draws: Array) -> Array:
    draws, half = np.ascontiguousarray(draws), draws.shape[2] // 2
    split = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)
    ranked, ordered = _normal_scores(split)
    median = ordered[:, [ordered.shape[1] // 2 - 1, ordered.shape[1] // 2]].mean(axis=1)
    folded, _ = _normal_scores(np.abs(split - median[:, None, None]))
    everything = ordered if draws.shape[2] % 2 == 0 else draws.reshape(len(draws), -1)
    tails = [split <= q[:, None, None] for q in np.quantile(everything, [0.05, 0.95], axis=1)]
    bulk, low, high = _ess(np.concatenate([ranked, *tails])).reshape(3, -1)
    return np.array([np.maximum(_r_hat(ranked), _r_hat(folded)), bulk, np.minimum(low, high)])


@functools.lru_cache(maxsize=2)
def _score_table(count: int) -> Array:
    """Normal scores of the ranks 1, 1.5, 2, ..., count."""
    return ndtri((np.arange(2, 2 * count + 1) / 2 - 0.375) / (count + 0.25))


def _normal_scores(chains: Array) -> tuple[Array, Array]:
    """Each draw's normal score, ties sharing their mean rank; and the sorted draws."""
    values = chains.reshape(len(chains), -1)
    count = values.shape[1]
    order = (np.argsort(values, axis=1) + count * np.arange(len(values))[:, None]).ravel()
    ordered = values.ravel()[order]
    is_first = np.append(True, ordered[1:] != ordered[:-1])
    is_first[::count] = True
    firsts = np.flatnonzero(is_first)
    ties = np.diff(firsts, append=len(ordered))
    scores = np.empty(len(ordered))
    scores[order] = np.repeat(_score_table(count)[2 * (firsts % count) + ties - 1], ties)
    return scores.reshape(chains.shape), ordered.reshape(values.shape)


def _r_hat(chains: Array) -> Array:
    length = chains.shape[2]
    within = chains.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt(chains.mean(axis=2).var(axis=1, ddof=1) / within + (length - 1) / length)


def _ess(chains: Array) -> Array:
    _, count, length = chains.shape
    means, padded = chains.mean(axis=2), fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(chains - means[..., None], padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = fft.irfft(power, padded)[:, :length] / length
    within = covariance[:, :1] * length / (length - 1)
    rho = 1 - (within - covariance) / (covariance[:, :1] + means.var(axis=1, ddof=1)[:, None])
    rho[:, 0] = 1.0
    # Geyer: add pairs of autocorrelations while they are positive, forcing them to decrease.
    last = max((length - 3) // 2, 0)
    pairs = rho[:, 0 : 2 * last + 2 : 2] + rho[:, 1 : 2 * last + 2 : 2]
    kept = np.logical_and.accumulate(pairs[:, :last] > 0, axis=1)
    total = np.sum(np.minimum.accumulate(pairs[:, :last], axis=1), axis=1, where=kept)
    rows, stop = np.arange(len(rho)), kept.sum(axis=1)
    next_even = rho[rows, 2 * stop]
    tau = -1 + 2 * total + np.where((next_even > 0) | (pairs[rows, stop] >= 0), next_even, 0)
    size = count * length
    return np.where(np.isnan(rho[:, 1]), size, size / np.maximum(tau, 1 / np.log10(size)))


@dataclass(frozen=True)
class EffectDraws:
    """Of the group effects, with their diagnostics."""

    values: Array  # effects by chains by every `thinning`th draw
    thinning: int
    diagnostics: Diagnostics

    @classmethod
    def of(cls, values: Array, thinning: int) -> "EffectDraws":
        return cls(values, thinning, diagnose(values.transpose(1, 2, 0)))

    @property
    def poorly_mixed(self) -> Array:
        """The bounds allow for chance, which has many effects to choose from."""
        _, chains, draws = self.values.shape
        high = ~(self.diagnostics.r_hat <= max(HIGH_R_HAT, 1 + 25 / draws))
        return high | ~(self.diagnostics.ess_bulk >= min(LOW_ESS, chains * draws / 10))
