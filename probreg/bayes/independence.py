"""Metropolis-Hastings with independent proposals: exact MCMC whose proposals are scored at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from probreg import progress
from probreg.arrays import Array
from probreg.bayes.approximation import LEAST_FALL, PROBE_SDS, Approximation, standard_t
from probreg.bayes.target import Target
from probreg.classical.qr import triangle

_PILOT = 500
_LEAST_EFFICIENCY = 0.8
_SCORED_AT_ONCE = 20_000
# For proposals that are refitted to the pilot, and of which only every few make a draw.
_REFITS, _PILOT_FOR_EACH, _LEAST_NU = 2, 100, 6
_LEAST_REFITTED, _OFFERS_FOR_A_DRAW = 0.2, 1.3
_LEAST_FALL_TO_REFIT = 3.5

Propose = Callable[[int], tuple[Array, Array]]  # points, and the log-density of each


@dataclass(frozen=True)
class Unsuitable:
    reason: str


@dataclass(frozen=True)
class _Pilot:
    points: Array
    scores: Array
    log_weight: Array

    @property
    def weights(self) -> Array:
        weights = np.exp(self.log_weight - self.log_weight.max())
        return weights / weights.sum()

    @property
    def efficiency(self) -> float:
        with np.errstate(invalid="ignore"):
            return float(1 / np.sum(self.weights**2) / len(self.points))


def sample(
    target: Target, approximation: Approximation, draws: int, chains: int, rng: np.random.Generator
) -> tuple[Array, dict[str, Array]] | Unsuitable:
    """Chains by draws of points, and statistics of each draw; or why this sampler will not do."""
    points, log_proposal = approximation.propose(rng, _PILOT + chains * draws)
    probes = approximation.probes(PROBE_SDS)
    probed, scores = np.split(
        target.scores(np.concatenate([probes, points[:_PILOT]])), [len(probes)]
    )
    # Weights alone would miss a long tail that no proposal reaches, such as a rare level's.
    # Other parameters give every coefficient a t-like tail, which the refitted proposals cover.
    can_refit = bool(target.layout.others) and not target.family.least_squares
    is_light = np.all(probed[0] - probed[1:] >= LEAST_FALL)
    if not is_light and not (can_refit and np.all(probed[0] - probed[1:] >= _LEAST_FALL_TO_REFIT)):
        return Unsuitable("the posterior has a longer tail than a normal")
    pilot = _Pilot(points[:_PILOT], scores, _log_weights(scores, log_proposal[:_PILOT]))
    points, log_proposal, thinning = points[_PILOT:], log_proposal[_PILOT:], 1
    if not (pilot.efficiency >= _LEAST_EFFICIENCY and is_light):
        if can_refit:
            propose, pilot = _refitted(target, pilot, rng)
        if not (can_refit and pilot.efficiency >= _LEAST_REFITTED):
            return Unsuitable(
                f"the posterior is not near normal (pilot efficiency {pilot.efficiency:.0%})"
            )
        thinning = round(_OFFERS_FOR_A_DRAW / pilot.efficiency)
        points, log_proposal = propose(chains * draws * thinning)

    scores = _scored(target, points)
    # Resampled by weight, a pilot point is already close to a posterior draw: no warm-up is needed.
    starts = rng.choice(len(pilot.points), chains, p=pilot.weights)
    offers = len(pilot.points) + np.arange(len(points)).reshape(chains, -1)
    log_weight = np.append(pilot.log_weight, _log_weights(scores, log_proposal))
    states = np.array([_chain(*chain, log_weight, rng) for chain in zip(starts, offers)])
    kept = slice(thinning - 1, None, thinning)
    statistics = {
        "lp": np.append(pilot.scores, scores)[states[:, kept]],
        "accepted": (states == offers)[:, kept],
    }
    return np.concatenate([pilot.points, points])[states[:, kept]], statistics


def _scored(target: Target, points: Array) -> Array:
    scores = np.empty(len(points))
    with progress.bar("Sampling", len(points), " draws") as bar:
        for start in range(0, len(points), _SCORED_AT_ONCE):
            batch = slice(start, start + _SCORED_AT_ONCE)
            scores[batch] = target.scores(points[batch])
            bar.update(len(scores[batch]))
    return scores


def _refitted(target: Target, pilot: _Pilot, rng: np.random.Generator) -> tuple[Propose, _Pilot]:
    """A t with the weighted pilot's mean and covariance, refitted a few times; and its own pilot."""
    size = target.layout.size
    count, nu = max(_PILOT, _PILOT_FOR_EACH * size), max(_LEAST_NU, size)
    centre, root = _moments(pilot.points, np.full(len(pilot.points), 1 / len(pilot.points)))

    def propose(count: int) -> tuple[Array, Array]:
        z, log_density = standard_t(rng, count, size, nu)
        return centre + z @ root.T, log_density

    for _ in range(_REFITS):
        if not np.isfinite(pilot.efficiency):
            break
        # The old fit counts as some points too, so that a few heavy ones do not flatten the new.
        effective = pilot.efficiency * len(pilot.points)
        trust = effective / (effective + 2 * size)
        new_centre, new_root = _moments(pilot.points, pilot.weights)
        centre = centre + trust * (new_centre - centre)
        root = triangle(np.concatenate([trust**0.5 * new_root.T, (1 - trust) ** 0.5 * root.T])).T
        points, log_proposal = propose(count)
        scores = target.scores(points)
        pilot = _Pilot(points, scores, _log_weights(scores, log_proposal))
    return propose, pilot


def _moments(points: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean, and a root of the covariance."""
    centre = weights @ points
    return centre, triangle((points - centre) * np.sqrt(weights)[:, None]).T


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
