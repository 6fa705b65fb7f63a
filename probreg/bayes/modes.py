"""Find the modes that heavy-tailed priors can give a posterior.

Such a prior either holds its coefficient near its centre, or lets it go to where the data want it.
Where predictors are correlated, one coefficient let go can stand in for another that is held, so
each choice of which to hold may be a mode.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array
from probreg.bayes.approximation import Approximation
from probreg.bayes.target import Target
from probreg.model.priors.arrays import PriorArrays

Climb = Callable[[Target, Array], Approximation]  # to the nearest mode, from a point

_MOST_STARTS = 40
_NEGLIGIBLE = 9.0  # log mass below the main mode's
_APART = 2.0  # sds

SEVERAL_MODES = (
    "The posterior has more than one mode, since a heavy-tailed prior disagrees with the data. "
    "This answer may describe only one of them, and so be wrong. Widen or move that prior."
)
SEVERAL_LINES = (
    "The posterior has more than one mode, since the likelihood has two peaks: the rows follow more "
    "than one line. This answer may describe only one of them, and so be wrong. Look for groups in "
    "the residuals, and add the term that tells them apart."
)
SEVERAL_SIGMAS = (
    "The posterior has more than one mode in sigma, since the priors and the data disagree. This "
    "answer may describe only one of them, and so be wrong. Use sample() with sampler='auto'."
)


@dataclass(frozen=True)
class Modes:
    approximations: list[Approximation]  # the one with the most mass first
    torn: bool  # whether another has enough of the mass to matter


def may_have_modes(target: Target) -> bool:
    """A Laplace prior can hold the slopes only by making a dispersion take up their effects."""
    prior = target.prior
    return bool(prior.student.any() or (prior.laplace.any() and target.layout.parameters))


def find_modes(target: Target, climb: Climb) -> Modes:
    prior = target.prior
    by_data = climb(target.with_prior(prior.widened()), target.start)
    found: list[Approximation] = []
    masses: list[float] = []

    def try_from(start: Array) -> None:
        near = climb(target, start)
        if all(_apart(near, known, prior.student | prior.laplace) for known in found):
            found.append(near)
            masses.append(target.scores(near.mode[None])[0] + near.log_volume)

    try_from(target.at(prior.mu))
    try_from(by_data.mode)
    searched: list[int] = []
    starts = 0
    while waiting := [i for i in np.argsort(masses)[::-1] if i not in searched]:
        if masses[waiting[0]] < max(masses) - 2 * _NEGLIGIBLE or starts >= _MOST_STARTS:
            break
        searched.append(waiting[0])
        here = found[waiting[0]]
        for other in _other_choices(prior, here, by_data):
            if (starts := starts + 1) > _MOST_STARTS:
                break
            try_from(climb(target.with_prior(other), here.mode).mode)
    order = np.argsort(masses)[::-1]
    torn = len(order) > 1 and masses[order[0]] - masses[order[1]] < _NEGLIGIBLE
    return Modes([found[i] for i in order], bool(torn))


def weigh(target: Target, found: list[Approximation]) -> Modes:
    """Rank modes that were found by other means. Some may be the same."""
    masses = target.scores(np.array([near.mode for near in found]))
    masses += [near.log_volume for near in found]
    main, *others = order = np.argsort(masses)[::-1]
    rivals = [i for i in others if _apart(found[i], found[main], True)]
    torn = any(masses[main] - masses[i] < _NEGLIGIBLE / 2 for i in rivals)
    return Modes([found[i] for i in order], torn)


def _apart(one: Approximation, other: Approximation, among: Array | bool) -> bool:
    narrower = np.minimum(*(np.linalg.norm(near.root, axis=1) for near in (one, other)))
    gaps = np.abs(one.mode - other.mode)[: len(narrower)]
    return bool(np.any((gaps > _APART * narrower) & among))


def _other_choices(
    prior: PriorArrays, near: Approximation, by_data: Approximation
) -> Iterator[PriorArrays]:
    """Normal priors that hold a coefficient which is in its tail, or let go one that is not."""
    p = len(prior.mu)
    theta, pull = near.mode[:p], prior.precision(near.mode[:p])
    in_tail = prior.in_tail(theta)
    # Where each coefficient would go if its own prior alone were lifted.
    share = np.minimum(pull * np.sum(near.root[:p] ** 2, axis=1), 1 - 1e-9)
    would_leave = prior.in_tail(prior.mu + (theta - prior.mu) / (1 - share)) & ~in_tail
    # Those that the data mind least about come first, in case the search is cut short.
    objection = np.abs(by_data.mode[:p] - prior.mu) / np.linalg.norm(by_data.root[:p], axis=1)
    held = prior.student & ~in_tail
    for j in sorted(np.flatnonzero(in_tail), key=objection.__getitem__):
        only = np.arange(p) == j
        yield prior.holding(only)
        if held.any():
            yield prior.holding(held | only)
    for j in np.flatnonzero(would_leave):
        yield prior.holding(held & (np.arange(p) != j))
