"""Metropolis-Hastings with independent proposals: exact MCMC whose proposals are scored at once."""

from dataclasses import dataclass

import numpy as np

from probreg import progress
from probreg.arrays import Array
from probreg.bayes.approximation import LEAST_FALL, PROBE_SDS, Approximation
from probreg.bayes.target import Target

_PILOT = 500
_LEAST_EFFICIENCY = 0.8
_SCORED_AT_ONCE = 20_000


@dataclass(frozen=True)
class Unsuitable:
    reason: str


def sample(
    target: Target, shape: Approximation, draws: int, chains: int, rng: np.random.Generator
) -> tuple[Array, dict[str, Array]] | Unsuitable:
    """Chains by draws of points, and statistics of each draw; or why this sampler will not do."""
    points, log_proposal = shape.propose(rng, _PILOT + chains * draws)
    probes = shape.probes(PROBE_SDS)
    scores = np.empty(len(points))
    with progress.bar("Sampling", len(points), " draws") as bar:
        probed, scores[:_PILOT] = np.split(
            target.scores(np.concatenate([probes, points[:_PILOT]])), [len(probes)]
        )
        # Weights alone would miss a long tail that no proposal reaches, such as a rare level's.
        if not np.all(probed[0] - probed[1:] >= LEAST_FALL):
            return Unsuitable("the posterior has a longer tail than a normal")
        pilot = _log_weights(scores[:_PILOT], log_proposal[:_PILOT])
        weights = np.exp(pilot - pilot.max())
        efficiency = weights.mean() ** 2 / np.mean(weights**2)
        if not efficiency >= _LEAST_EFFICIENCY:
            return Unsuitable(
                f"the posterior is not near normal (pilot efficiency {efficiency:.0%})"
            )
        bar.update(_PILOT)
        for start in range(_PILOT, len(points), _SCORED_AT_ONCE):
            batch = slice(start, start + _SCORED_AT_ONCE)
            scores[batch] = target.scores(points[batch])
            bar.update(len(scores[batch]))

    # Resampled by weight, a pilot point is already close to a posterior draw: no warm-up is needed.
    starts = rng.choice(_PILOT, chains, p=weights / weights.sum())
    offers = np.arange(_PILOT, len(points)).reshape(chains, draws)
    log_weight = _log_weights(scores, log_proposal)
    states = np.array([_chain(*chain, log_weight, rng) for chain in zip(starts, offers)])
    return points[states], {"lp": scores[states], "accepted": states == offers}


def _log_weights(scores: Array, log_proposal: Array) -> Array:
    usable = np.isfinite(scores) & np.isfinite(log_proposal)
    return np.subtract(scores, log_proposal, out=np.full(len(scores), -np.inf), where=usable)


def _chain(state: int, offers: Array, log_weight: Array, rng: np.random.Generator) -> list[int]:
    """Accept each offer with probability min(1, its weight over the current one)."""
    bids = log_weight[offers] + rng.standard_exponential(len(offers))
    held, states = float(log_weight[state]), []
    for offer, bid, weight in zip(offers.tolist(), bids.tolist(), log_weight[offers].tolist()):
        if bid > held:
            state, held = offer, weight
        states.append(state)
    return states
