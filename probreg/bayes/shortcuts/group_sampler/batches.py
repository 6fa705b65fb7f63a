"""Chains with no compiler, for small linear models with normal priors.

Their surrogate is exact, so theta's density does not depend on z. Its proposals are then
independent, and the kernels score a whole batch of them at once, as plain NumPy.
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array
from probreg.bayes.approximation import standard_t
from probreg.bayes.importance import efficiency_of, metropolis, moments, weights_of
from probreg.bayes.sampler import Drawn, Task, Trouble, Unsuitable
from probreg.bayes.shortcuts.group_sampler import density
from probreg.bayes.shortcuts.group_sampler.base import LEAST_NU, GuidedSampler, Stretch
from probreg.bayes.shortcuts.group_sampler.moves import Record
from probreg.bayes.target import Target
from probreg.numerics.sparse.system import System
from probreg.numerics.triangles import triangle

_MOST_WORK = 5_000  # multiplications for one theta; beyond it, machine code gains several times
_AT_ONCE = 4_096
_PILOT, _ROUNDS = 1_500, 40
_TEMPERED_EFFICIENCY = 0.1  # of the weights by which a far proposal is moved
_LEAST_EFFICIENCY, _OFFERS_FOR_A_DRAW = 0.15, 2.0  # the second, over the efficiency
_WARM_UP = 50  # draws


@dataclass(frozen=True)
class _Proposal:
    """A multivariate t."""

    centre: Array
    root: Array

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """And the log-density of each."""
        z, log_density = standard_t(rng, count, len(self.centre), LEAST_NU + len(self.centre))
        return self.centre + z @ self.root.T, log_density


class BatchSampler(GuidedSampler):
    efficiency = 0.25

    @staticmethod
    def applies(target: Target) -> bool:
        design, layout = target.design, target.layout
        is_exact = design.encoding.is_least_squares and target.prior.is_gaussian
        if not (GuidedSampler.applies(target) and is_exact) or layout.groups.size > _MOST_WORK:
            return False
        system = System.of(design.group_survey) if layout.groups else System.empty()
        width = layout.coef.stop + 1
        in_corner = width**3 // 6 + width**2 * (1 + len(layout.curves))
        return system.work(width) + in_corner <= _MOST_WORK

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        steps, effects = np.zeros(self.fitter.steps.size), np.zeros(self.layout.groups.size)
        (self.model,) = self.fitter.at(steps[None], effects[None]).models
        self.order = self.fitter.systems[0].order

    def sample(self, rng: np.random.Generator, trouble: Trouble | None) -> Drawn | Unsuitable:
        tuned = None if trouble else self._tuned(rng)
        if tuned is None:
            return Unsuitable(self.reason)
        proposal, efficiency = tuned
        thetas, accepted = self._chains(proposal, math.ceil(_OFFERS_FOR_A_DRAW / efficiency), rng)
        drawn = self._drawn(self._records(thetas, accepted, rng), every=1)
        evaluate = functools.partial(density.evaluate.plain, self.model)
        checked, zeros = [thetas[0, -1], proposal.centre], np.zeros(len(self.order))
        self._require_stated(evaluate, checked, zeros, self.order, rng)
        return drawn

    def _prepared(self, thetas: Array) -> tuple[density.State, Array]:
        """And each theta's log-density, with z integrated out."""
        state = density.new_state(self.model, thetas.T)
        with np.errstate(all="ignore"):
            heights = np.add(*density.prepare(self.model, state))
        return state, np.where(np.isfinite(heights), heights, -np.inf)

    def _offers(
        self, proposal: _Proposal, count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """And their log weights."""
        thetas, log_density = proposal.draw(rng, count)
        batches = np.array_split(thetas, math.ceil(count / _AT_ONCE))
        return thetas, np.concatenate([self._prepared(each)[1] for each in batches]) - log_density

    def _tuned(self, rng: np.random.Generator) -> tuple[_Proposal, float] | None:
        """Move a proposal to its weighted offers until it stops gaining. Give its efficiency too."""
        proposal, before = _Proposal(*self._first_guess()), 0.0
        for _ in range(_ROUNDS):
            thetas, log_weights = self._offers(proposal, _PILOT, rng)
            if np.isfinite(log_weights).mean() < 2 * _TEMPERED_EFFICIENCY:
                return None
            efficiency = efficiency_of(log_weights)
            if min(efficiency, before) >= _LEAST_EFFICIENCY:
                return proposal, efficiency
            centre, root = moments(thetas, weights_of(_tempered(log_weights)))
            if efficiency < _TEMPERED_EFFICIENCY:  # so that it gathers speed on a long way
                root = triangle(np.vstack([root.T, centre - proposal.centre])).T
            proposal, before = _Proposal(centre, root), efficiency
        return None

    def _chains(
        self, proposal: _Proposal, offers: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Theta by chain and draw, after so many offers each; and whether any was accepted."""
        length = (_WARM_UP + self.draws) * offers
        thetas, log_weights = self._offers(proposal, self.count * length, rng)
        offered = np.arange(len(thetas)).reshape(self.count, length)
        luck = rng.standard_exponential(offered.shape)
        states = np.array([metropolis(*each, log_weights) for each in zip(offered, luck)])
        states = states[:, _WARM_UP * offers - 1 :: offers]
        return thetas[states[:, 1:]], np.diff(states) > 0

    def _records(
        self, thetas: Array, accepted: Array, rng: np.random.Generator
    ) -> Iterator[Stretch]:
        """Draw z for each theta."""
        count, length = len(self.order), max(_AT_ONCE // self.count, 1)
        for start in range(0, self.draws, length):
            own = thetas[:, start : start + length]
            state = self._prepared(np.concatenate(own))[0]
            density.place(self.model, state, rng.standard_normal(state.position.shape))
            effects = np.empty(state.position[:count].shape)
            density.real_effects(self.model, state, effects)
            steps_of = np.split(state.position[count:].T, self.count)
            effects_of = np.split(effects[np.argsort(self.order)].T, self.count)
            parts = zip(own, steps_of, effects_of, accepted[:, start : start + length])
            yield start, [Record(*each) for each in parts]


def _tempered(log_weights: Array) -> Array:
    """Flattened, until enough of them count."""
    while efficiency_of(log_weights) < _TEMPERED_EFFICIENCY:
        log_weights = log_weights / 1.5
    return log_weights
