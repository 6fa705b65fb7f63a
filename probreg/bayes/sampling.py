"""Choose a sampler, and fall back on a safer one when its draws are not good enough."""

from dataclasses import dataclass, replace

import numpy as np

from probreg.bayes import independence
from probreg.bayes.approximation import Approximation
from probreg.bayes.conditional import settle
from probreg.bayes.diagnostics import HIGH_R_HAT, Diagnostics, diagnose
from probreg.bayes.laplace import Laplace
from probreg.bayes.target import Target
from probreg.families import Array

_SEVERAL_MODES = (
    "The posterior has more than one mode, since a heavy-tailed prior disagrees with the data. "
    "The chains may not move between them, so the draws may be wrong. Widen or move that prior."
)


@dataclass(frozen=True)
class Run:
    draws: Array  # chains by draws by parameters: the coefficients, then sigma
    statistics: dict[str, Array]
    diagnostics: Diagnostics
    sampler: str
    reason: str
    doubts: tuple[str, ...] = ()

    def mixed(self) -> bool:
        """Whether the chains did as well as so many draws allow."""
        chains, draws, _ = self.draws.shape
        r_hat = max(HIGH_R_HAT, 1 + 8 / draws)  # short chains differ by chance alone
        return bool(
            self.diagnostics.r_hat.max() <= r_hat
            and self.diagnostics.ess_bulk.min() >= chains * draws / 4
            and not np.any(self.statistics.get("diverging", False))
        )


def run(
    target: Target,
    draws: int,
    chains: int,
    seed: int,
    force_nuts: bool,
    mle: tuple[Array, Array] | None,
) -> Run:
    """`mle`, a logistic MLE and its root if there is one, shortens the search for the mode."""
    rng = np.random.default_rng(seed)
    shape, doubts = approximate(target, mle)

    def finish(result: tuple[Array, dict[str, Array]], sampler: str, reason: str) -> Run:
        coef, sigma = target.report(result[0])
        values = coef if sigma is None else np.dstack([coef, sigma])
        return Run(values, result[1], diagnose(values), sampler, reason)

    if force_nuts or doubts:
        reason = "it was asked for" if force_nuts else "the posterior has several modes"
    elif isinstance(
        result := independence.sample(target, shape, draws, chains, rng), independence.Unsuitable
    ):
        reason = result.reason
    elif (done := finish(result, "independence", "its proposals matched the posterior")).mixed():
        return done
    else:
        reason = "the independence sampler's chains mixed slowly"

    from probreg.bayes import nuts

    for careful in (False, True):
        done = finish(nuts.sample(target, shape, draws, chains, rng, careful), "nuts", reason)
        if done.mixed():
            break
    return replace(done, doubts=doubts or shape.doubts)


def approximate(
    target: Target, mle: tuple[Array, Array] | None = None
) -> tuple[Approximation, tuple[str, ...]]:
    """The shape around the main mode, and a warning if another mode has some of the mass."""
    prior, p = target.prior, target.size
    around = settle if target.family.has_sigma else Laplace
    if not prior.student.any():
        return around(target, prior.mu) if mle is None else Laplace(target, *mle), ()
    # A Student prior can hold one mode near its centre, and leave another near the data's answer.
    by_data = around(target.with_prior(prior.widened()), prior.mu).mode[:p]
    shapes = [around(target, start) for start in (prior.mu, by_data)]
    masses = target.scores(np.array([s.mode for s in shapes])) + [s.log_volume for s in shapes]
    narrower = np.minimum(*(np.linalg.norm(shape.root, axis=1) for shape in shapes))
    apart = (np.abs(shapes[0].mode - shapes[1].mode)[:p] > 2 * narrower) & prior.student
    # With several coefficients torn, a mixture of the two modes might outweigh both.
    torn = apart.sum() > 1 or (apart.any() and abs(masses[0] - masses[1]) < 9)
    return shapes[int(masses.argmax())], (_SEVERAL_MODES,) * bool(torn)
