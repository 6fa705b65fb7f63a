"""Metropolis-Hastings with independent proposals: exact MCMC whose proposals are scored at once."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array
from probreg.bayes import rare
from probreg.bayes.approximation import LEAST_FALL, PROBE_SDS, Approximation, standard_t
from probreg.bayes.importance import efficiency_of, metropolis, moments, weights_of
from probreg.bayes.sampler import Drawn, Sampler, Trouble, Unsuitable
from probreg.bayes.scoring import Scorer
from probreg.bayes.shortcuts import squeeze
from probreg.bayes.target import Target
from probreg.numerics.triangles import triangle

_PILOT = 500
_WARM_UP = 50  # offers from the pilot, before a chain's first draw
_LEAST_EFFICIENCY = 0.8
# For proposals that are reshaped after the pilot, and of which only every few make a draw.
_REFITS, _PILOT_FOR_EACH, _LEAST_NU = 2, 100, 6
_LEAST_RESHAPED, _OFFERS_FOR_A_DRAW = 0.2, 1.3
_LEAST_FALL_TO_REFIT = 3.5

Propose = Callable[[int], tuple[Array, Array]]  # points, and the log-density of each


class Independence(Sampler):
    name, reason, efficiency = "independence", "its proposals matched the posterior", 0.25

    @staticmethod
    def applies(target: Target) -> bool:
        return not (target.layout.groups or target.layout.curves or target.prior.own_parameters)

    def sample(self, rng: np.random.Generator, trouble: Trouble | None) -> Drawn | Unsuitable:
        if trouble:
            return Unsuitable("the independence sampler's chains mixed slowly")
        approximation, doubts = self.task.shape
        if doubts:
            return Unsuitable("the posterior has several modes")
        return _sample(self.target, approximation, self.task.draws, self.task.chains, rng)


@dataclass(frozen=True)
class _Scored:
    points: Array
    log_proposal: Array
    scores: Array
    bounds: Array  # on the error of each score

    @classmethod
    def of(cls, scorer: Scorer, points: Array, log_proposal: Array) -> "_Scored":
        return cls(points, log_proposal, *scorer.bounded(points))

    def join(self, other: "_Scored") -> "_Scored":
        return _Scored(*map(np.concatenate, zip(vars(self).values(), vars(other).values())))

    @property
    def log_weights(self) -> Array:
        usable = np.isfinite(self.scores) & np.isfinite(self.log_proposal)
        impossible = np.full(len(usable), -np.inf)
        return np.subtract(self.scores, self.log_proposal, out=impossible, where=usable)

    @property
    def weights(self) -> Array:
        return weights_of(self.log_weights)

    @property
    def efficiency(self) -> float:
        return efficiency_of(self.log_weights)


def _sample(
    target: Target, approximation: Approximation, draws: int, chains: int, rng: np.random.Generator
) -> Drawn | Unsuitable:
    scorer = squeeze.scorer(target, approximation)
    points, log_proposal = approximation.propose(rng, _PILOT + chains * draws)
    probes = approximation.probes(PROBE_SDS)
    scores, bounds = scorer.bounded(np.concatenate([probes, points[:_PILOT]]))
    pilot = _Scored(points[:_PILOT], log_proposal[:_PILOT], scores[-_PILOT:], bounds[-_PILOT:])
    # Weights alone would miss a long tail that no proposal reaches, such as a rare level's.
    fall = np.min(scores[0] - scores[1 : len(probes)], initial=np.inf)
    if fall >= LEAST_FALL and pilot.efficiency >= _LEAST_EFFICIENCY:
        offered = _Scored.of(scorer, points[_PILOT:], log_proposal[_PILOT:])
        return _run(scorer, pilot, offered, chains, 1, rng)

    # Other parameters give every coefficient a t-like tail, which the refitted proposals cover.
    has_scales = target.layout.parameters and not target.design.encoding.is_least_squares
    if has_scales and fall >= _LEAST_FALL_TO_REFIT:
        propose, pilot = _refitted(scorer, pilot, rng)
    elif rare.applies(target) and (bent := rare.bend(scorer, approximation, rng)):
        propose = functools.partial(bent.propose, rng)
        pilot = _Scored.of(scorer, *propose(_PILOT))
    elif fall >= LEAST_FALL:
        return _not_normal(pilot)
    else:
        return Unsuitable("the posterior has a longer tail than a normal")
    if not pilot.efficiency >= _LEAST_RESHAPED:
        return _not_normal(pilot)
    thinning = round(_OFFERS_FOR_A_DRAW / pilot.efficiency)
    offered = _Scored.of(scorer, *propose(chains * draws * thinning))
    return _run(scorer, pilot, offered, chains, thinning, rng)


def _not_normal(pilot: _Scored) -> Unsuitable:
    return Unsuitable(f"the posterior is not near normal (pilot efficiency {pilot.efficiency:.0%})")


def _run(
    scorer: Scorer,
    pilot: _Scored,
    offered: _Scored,
    chains: int,
    thinning: int,
    rng: np.random.Generator,
) -> Drawn:
    """The chains that exact scores give, scoring only where a bound leaves a decision in doubt."""
    known, early = pilot.join(offered), np.random.default_rng(rng.integers(2**63, size=chains))
    warm_up = early.integers(len(pilot.points), size=(chains, _WARM_UP))
    later = np.arange(len(pilot.points), len(known.points)).reshape(chains, -1)
    offers = np.hstack([warm_up, later])
    luck = np.hstack(
        [early.standard_exponential(warm_up.shape), rng.standard_exponential(later.shape)]
    )
    unchecked = warm_up[0, :3]  # so that some are scored exactly in every run
    while True:
        log_weights = known.log_weights
        states = np.array([metropolis(*each, log_weights) for each in zip(offers, luck)])
        held, rivals = states[:, :-1], offers[:, 1:]
        with np.errstate(invalid="ignore"):
            margins = log_weights[rivals] + luck[:, 1:] - log_weights[held]
        close = np.abs(margins) <= known.bounds[rivals] + known.bounds[held]
        doubtful = np.unique(np.concatenate([unchecked, held[close], rivals[close]]))
        doubtful = doubtful[known.bounds[doubtful] > 0]
        if not len(doubtful):
            break
        known.scores[doubtful], known.bounds[doubtful] = scorer.exact(known.points[doubtful]), 0.0
    kept = slice(_WARM_UP + thinning - 1, None, thinning)
    statistics = {"lp": known.scores[states[:, kept]], "accepted": (states == offers)[:, kept]}
    return Drawn(scorer.target.values(known.points[states[:, kept]]), statistics)


def _refitted(scorer: Scorer, pilot: _Scored, rng: np.random.Generator) -> tuple[Propose, _Scored]:
    """A t with the weighted pilot's mean and covariance, refitted a few times; and its own pilot."""
    size = pilot.points.shape[1]
    count, nu = max(_PILOT, _PILOT_FOR_EACH * size), max(_LEAST_NU, size)
    centre, root = moments(pilot.points, np.full(len(pilot.points), 1 / len(pilot.points)))

    def propose(count: int) -> tuple[Array, Array]:
        z, log_density = standard_t(rng, count, size, nu)
        return centre + z @ root.T, log_density

    for _ in range(_REFITS):
        if not np.isfinite(pilot.efficiency):
            break
        # The old fit counts as some points too, so that a few heavy ones do not flatten the new.
        effective = pilot.efficiency * len(pilot.points)
        trust = effective / (effective + 2 * size)
        new_centre, new_root = moments(pilot.points, pilot.weights)
        centre = centre + trust * (new_centre - centre)
        root = triangle(np.concatenate([trust**0.5 * new_root.T, (1 - trust) ** 0.5 * root.T])).T
        pilot = _Scored.of(scorer, *propose(count))
    return propose, pilot
