"""Choose a sampler, and fall back on a safer one when its draws are not good enough."""

from dataclasses import dataclass, field, replace

import numpy as np

from probreg.arrays import Array
from probreg.bayes import independence, laplace
from probreg.bayes.approximation import Approximation
from probreg.bayes.diagnostics import HIGH_R_HAT, Diagnostics, EffectDraws, diagnose
from probreg.bayes.laplace import Laplace
from probreg.bayes.modes import (
    SEVERAL_LINES,
    SEVERAL_MODES,
    SEVERAL_SIGMAS,
    Climb,
    Modes,
    find_modes,
    may_have_modes,
    weigh,
)
from probreg.bayes.shortcuts import conditional
from probreg.bayes.target import Target


@dataclass(frozen=True)
class Run:
    draws: Array  # chains by draws by parameters
    statistics: dict[str, Array]
    diagnostics: Diagnostics
    sampler: str
    reason: str
    doubts: tuple[str, ...] = ()
    latent: dict[str, Array] = field(default_factory=dict)  # a prior's own variables
    effects: EffectDraws | None = None

    @classmethod
    def of(
        cls, target: Target, points: Array, statistics: dict[str, Array], sampler: str, reason: str
    ) -> "Run":
        values = target.layout.constrain(target.uncentre(points))
        return cls(values, statistics, diagnose(values), sampler, reason)

    def mixed(self, efficiency: float = 0.25) -> bool:
        """Whether the chains did as well as so many draws allow."""
        chains, draws, _ = self.draws.shape
        r_hat = max(HIGH_R_HAT, 1 + 8 / draws)  # short chains differ by chance alone
        return bool(
            self.diagnostics.r_hat.max() <= r_hat
            and self.diagnostics.ess_bulk.min() >= efficiency * chains * draws
            and not np.any(self.statistics.get("diverging", False))
            and (self.effects is None or not self.effects.poorly_mixed.any())
        )


def run(
    target: Target,
    draws: int,
    chains: int,
    seed: int,
    force_nuts: bool,
    mle: tuple[Array, Array] | None,
    peaks: list[Array],
) -> Run:
    """`mle`, with its root, shortens the search for the mode. `peaks` are the likelihood's."""
    rng = np.random.default_rng(seed)
    if target.prior.own_parameters:
        return _shrunk(target, draws, chains, rng)
    approximation, doubts = _among_peaks(target, peaks) if peaks else approximate(target, mle)

    def finish(result: tuple[Array, dict[str, Array]], sampler: str, reason: str) -> Run:
        return Run.of(target, *result, sampler, reason)

    if force_nuts or doubts:
        reason = "it was asked for" if force_nuts else "the posterior has several modes"
    elif isinstance(
        result := independence.sample(target, approximation, draws, chains, rng),
        independence.Unsuitable,
    ):
        reason = result.reason
    elif (done := finish(result, "independence", "its proposals matched the posterior")).mixed():
        return done
    else:
        reason = "the independence sampler's chains mixed slowly"

    from probreg.bayes import nuts

    for effort in nuts.EFFORTS:
        done = finish(
            nuts.sample(target, approximation, draws, chains, rng, effort), "nuts", reason
        )
        if done.mixed():
            break
    if approximation.has_other_peaks and not doubts:
        doubts = (SEVERAL_SIGMAS,)
    return replace(done, doubts=doubts)


def _shrunk(target: Target, draws: int, chains: int, rng: np.random.Generator) -> Run:
    from probreg.bayes import nuts, shrinkage

    def attempt(effort: nuts.Effort) -> Run:
        points, statistics, latent = shrinkage.sample(target, draws, chains, rng, effort)
        done = Run.of(target, points, statistics, "nuts", "a horseshoe is far from normal")
        return replace(done, latent=latent)

    done, least = attempt(shrinkage.USUAL), shrinkage.EFFICIENCY
    if done.mixed(least) and done.diagnostics.ess_tail.min() >= least * chains * draws:
        return done
    return attempt(shrinkage.FINER if done.statistics["diverging"].any() else shrinkage.LONGER)


def approximate(
    target: Target, mle: tuple[Array, Array] | None = None
) -> tuple[Approximation, tuple[str, ...]]:
    """The approximation at the main mode, and a warning if another mode has some of the mass."""
    if may_have_modes(target):
        modes = all_modes(target)
        return modes.approximations[0], (SEVERAL_MODES,) if modes.torn else ()
    if mle is not None and target.prior.is_gaussian:
        return Laplace(target, *mle), ()
    prior, coef = target.prior, target.layout.coef
    return _climb(target)(target, target.at(np.where(prior.flat, target.start[coef], prior.mu))), ()


def _among_peaks(target: Target, peaks: list[Array]) -> tuple[Approximation, tuple[str, ...]]:
    usual, doubts = approximate(target)
    modes = weigh(target, [usual, *(laplace.settle(target, peak) for peak in peaks)])
    return modes.approximations[0], (SEVERAL_LINES,) if modes.torn else doubts


def all_modes(target: Target) -> Modes:
    return find_modes(target, _climb(target))


def _climb(target: Target) -> Climb:
    return conditional.settle if conditional.applies(target) else laplace.settle
