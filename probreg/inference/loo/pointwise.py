"""Leave-one-out cross-validation by Pareto-smoothed importance sampling."""

import numpy as np

from probreg import progress
from probreg.arrays import Array
from probreg.inference.uncertainty.draws import Draws
from probreg.model.families.base import Likelihood
from probreg.numerics import psis
from probreg.numerics.moments import Moments
from probreg.numerics.rows import Block
from probreg.threads import thread_map


def pareto_k_limit(draws: int) -> float:
    """Above this, so many draws cannot estimate a row's score (Vehtari et al., 2024)."""
    return min(1 - 1 / float(np.log10(draws)), 0.7)


def log_likelihood(family: Likelihood, draws: Draws, block: Block) -> Array:
    """Rows by draws, for one observation of each row."""
    etas, parameters = draws.by_draw(block)
    return family.loglik(block.y[:, None], etas, block.weight[:, None], **parameters)


def of_rows(family: Likelihood, draws: Draws, block: Block, r_eff: float) -> Array:
    """For each row: the held-out log score, the in-sample one, and Pareto k."""
    from probreg.compat.arviz import TAIL_HAS_TIES, pareto_tail

    tail = pareto_tail(draws.count, r_eff)

    def score(part: Block) -> tuple[Array, ...]:
        return psis.scores(log_likelihood(family, draws, part), tail, TAIL_HAS_TIES)

    parts, results = block.split(draws.block_rows), []
    with progress.bar("LOO", len(block), " rows") as bar:
        for part, scores in zip(parts, thread_map(score, parts)):
            results.append(scores)
            bar.update(len(part))
    return np.concatenate(results, axis=1)


def total_and_se(values: Array, frequency: Array) -> tuple[float, float]:
    moments = Moments.of(values, frequency)
    return float(moments.mean * moments.count), float(moments.sd() * moments.count**0.5)
