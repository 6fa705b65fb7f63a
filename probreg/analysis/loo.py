"""Leave-one-out cross-validation by ArviZ's Pareto-smoothed importance sampling."""

import numpy as np
from scipy.special import logsumexp

from probreg import progress
from probreg.analysis.draws import Draws
from probreg.arrays import Array
from probreg.design.rows import Block
from probreg.families.base import Likelihood
from probreg.tables.moments import Moments


def pareto_k_limit(draws: int) -> float:
    """Above this, so many draws cannot estimate a row's score (Vehtari et al., 2024)."""
    return min(1 - 1 / float(np.log10(draws)), 0.7)


def log_likelihood(family: Likelihood, draws: Draws, block: Block) -> Array:
    """Rows by draws, for one observation of each row."""
    etas = draws.etas(block)
    return family.loglik(block.y[:, None], etas, block.weight[:, None], **draws.parameters)


def pointwise(family: Likelihood, draws: Draws, block: Block, r_eff: float) -> Array:
    """For each row: the held-out log score, the in-sample one, and Pareto k."""
    from probreg.compat.arviz import psis

    results = []
    with progress.bar("LOO", len(block), " rows") as bar:
        for part in block.split(draws.block_rows):
            loglik = log_likelihood(family, draws, part)
            peak = loglik.max(axis=1)
            within = peak + np.log(np.exp(loglik - peak[:, None]).mean(axis=1))
            held_out, k = within.copy(), np.zeros(len(part))
            # A row that every draw scores alike has no tail to fit.
            if (varies := peak - loglik.min(axis=1) > 1e-9).any():
                weights, k[varies] = psis(loglik[varies], r_eff)
                held_out[varies] = logsumexp(weights + loglik[varies], axis=1)
            results.append([held_out, within, k])
            bar.update(len(part))
    return np.concatenate(results, axis=1)


def total_and_se(values: Array, frequency: Array) -> tuple[float, float]:
    moments = Moments.of(values, frequency)
    return float(moments.mean * moments.count), float(moments.sd() * moments.count**0.5)
