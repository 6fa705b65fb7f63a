"""Chains in machine code: start them apart, tune their proposals and the surrogate, and draw."""

import copy
import functools
from collections.abc import Iterator
from dataclasses import replace
from operator import methodcaller

import numpy as np
from tqdm import tqdm

from probreg import progress
from probreg.arrays import Array
from probreg.bayes.sampler import Drawn, Task, Trouble
from probreg.bayes.shortcuts.group_sampler import density
from probreg.bayes.shortcuts.group_sampler.base import LEAST_NU, GuidedSampler, Stretch
from probreg.bayes.shortcuts.group_sampler.chains import Chain
from probreg.bayes.shortcuts.group_sampler.moves import Plan, Proposal
from probreg.bayes.shortcuts.group_sampler.surrogate import Surrogate
from probreg.threads import thread_map

_IRLS_STEPS, _WALKS_FOR_EACH = 4, 12
_LEAST_ROUNDS, _MOST_ROUNDS = 3, 10  # of those, where the family has parameters among the steps
_SETTLED = 0.03  # a round's change in a row's log-likelihood
_LONGEST_STEP = 1.5  # in any input on a link's scale
_FAR_BEYOND = 2.0  # times the cube root of an sd
_WINDOWS = 50, 100, 200
_STRIDES_APART = 1.5  # a stride is about two sds
_WORK_AT_ONCE = 3e7  # numbers touched by a chain, between looks at Ctrl-C
_EFFECTS_AT_ONCE = 1_000_000
_DRAWS_FOR_A_SURROGATE = 48
_HARDER = 3  # times the iterations for each draw


class GroupSampler(GuidedSampler):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.proposals = [self._first_proposal(system.terms) for system in self.fitter.systems]
        self.chains: list[Chain] = []
        self.surrogate: Surrogate

    def _first_proposal(self, terms: list[int]) -> Proposal:
        groups = self.layout.groups
        sds, cors = np.split(self.noise + np.arange(len(groups.sds + groups.cors)), [groups.width])
        own = [
            each
            for t in terms
            for each in (sds[groups.placed[t].columns], cors[groups.placed[t].cors])
        ]
        entries = np.concatenate([np.arange(self.noise), *own, self.roots[groups.width :]])
        return Proposal(
            entries, np.zeros(len(entries)), np.eye(len(entries)), LEAST_NU + len(entries)
        )

    def sample(self, rng: np.random.Generator, trouble: Trouble | None) -> Drawn:
        """A harder try goes on from the last, with a longer warm-up."""
        effort = _HARDER if trouble else 1
        total = self.count * effort * (sum(_WINDOWS) + self.draws)
        with progress.bar("Sampling", total, " draws") as bar:
            if not self.chains:
                first = self._start(rng)
                self.chains = [self._apart(first, each) for each in rng.spawn(self.count)]
            for number, window in enumerate(_WINDOWS):
                plans = self._plans(walks=number < 2, offers=number > 0, adaptation=0.8 / 3**number)
                self._tune(plans, window * effort, bar, is_last=number == len(_WINDOWS) - 1)
            plans = self._plans(walks=False, offers=True, adaptation=0.0)
            drawn = self._drawn(self._records(plans, self.draws * effort, bar), effort)
        self._check_against_pymc(rng)
        return drawn

    def _plans(self, walks: bool, offers: bool, adaptation: float) -> list[Plan]:
        return [Plan(walks, len(p.entries) if offers else 0, adaptation) for p in self.proposals]

    def _start(self, rng: np.random.Generator) -> Chain:
        """Penalised IRLS, with walks of theta on the surrogate between its steps."""
        fitter, (theta, root) = self.fitter, self._first_guess()
        parts, zeros = len(self.proposals), np.zeros(self.layout.groups.size)
        chain = Chain(
            theta=theta,
            steps=np.zeros(fitter.steps.size),
            standard=zeros,
            effects=zeros.copy(),
            strides=np.tile(np.abs(np.diag(root)), (parts, 1)),
            turns=np.ones((parts, 1)),
            rng=rng,
        )
        fit = -np.inf
        for number in range(1, 1 + (1 if fitter.is_least_squares else _MOST_ROUNDS)):
            for _ in range(_IRLS_STEPS):
                self._step(chain)
            if number >= _LEAST_ROUNDS - 1:
                before, fit = fit, fitter.mean_kernel(chain.steps, chain.effects)
                if abs(fit - before) < _SETTLED:
                    break
        return chain

    def _step(self, chain: Chain) -> None:
        """Its surrogate stays for the first draws, since a closer one may be nearly flat here."""
        before = chain.steps.copy(), chain.effects.copy()
        self.surrogate = self.fitter.at(chain.steps[None], chain.effects[None], is_near=False)
        models = [model._replace(is_exact=True) for model in self.surrogate.models]
        plans = self._plans(walks=True, offers=False, adaptation=0.0)
        chain.advance(
            replace(self.surrogate, models=models), self.proposals, plans, _WALKS_FOR_EACH
        )
        self._place(chain, spread=0.0)
        self._shorten(chain, *before)

    def _shorten(self, chain: Chain, steps: Array, effects: Array) -> None:
        """Go only part of the way from these, if it is far."""
        fitter = self.fitter
        moves = np.abs(fitter.inputs(chain.steps, chain.effects) - fitter.inputs(steps, effects))
        farthest = moves[int(self.target.family.is_location) :].max(initial=0)
        share = _LONGEST_STEP / max(farthest, _LONGEST_STEP)
        chain.steps = steps + share * (chain.steps - steps)
        chain.effects = effects + share * (chain.effects - effects)

    def _refit(self, steps: Array, effects: Array, theta: Array) -> None:
        """Take the surrogate of these draws, unless it curves upwards at any likely theta.

        No chain can enter where it does. Larger sds only make that likelier, so it is tried there.
        """
        theta = theta.copy()
        theta[self.roots] *= _FAR_BEYOND
        theta[self.noise + self.layout.groups.width : self.first_curve] = 0.0
        for is_near in (True, False):
            self.surrogate = self.fitter.at(steps, effects, is_near)
            models = [model._replace(is_exact=True) for model in self.surrogate.models]
            zeros = [np.zeros(len(model.sums.cross) + steps.shape[1]) for model in models]
            heights = [density.evaluate.compiled(m, theta, z)[0] for m, z in zip(models, zeros)]
            if np.isfinite(heights).all():
                return

    def _place(self, chain: Chain, spread: float) -> None:
        """Set each part from a z of this sd."""
        groups = self.layout.groups
        root = groups.root(self._values(chain.theta, chain.steps)[self.layout.variances])
        for part, system in enumerate(self.surrogate.systems):
            count = len(system.order)
            z = spread * chain.rng.standard_normal(count + len(chain.steps))
            model = self.surrogate.given(part, chain.effects)
            position = density.evaluate.compiled(model, chain.theta, z)[1]
            chain.standard[system.order], chain.steps = position[:count], position[count:]
            chain.effects = groups.scaled(root, chain.standard)

    def _apart(self, first: Chain, rng: np.random.Generator) -> Chain:
        chain = replace(copy.deepcopy(replace(first, rng=None)), rng=rng)  # type: ignore[arg-type]
        strides, sds = chain.strides.min(axis=0), self.roots
        strides[sds] /= chain.theta[sds]
        moves = np.clip(_STRIDES_APART * strides, 0, 0.5) * rng.uniform(-1, 1, len(strides))
        moves[sds] *= chain.theta[sds]
        chain.theta += moves
        self._place(chain, spread=1.0 if self.fitter.is_exact else 0.5)
        return chain

    def _records(self, plans: list[Plan], count: int, bar: tqdm) -> Iterator[Stretch]:
        models, size = self.surrogate.models, self.layout.groups.size
        work = sum(
            len(p.entries) * (3 * m.data.X.size + sum(each.size for each in m.sums) + 300)
            for m, p in zip(models, self.proposals)
        )
        most = int(max(min(_WORK_AT_ONCE / work, _EFFECTS_AT_ONCE / max(size, 1)), 1))
        for start in range(0, count, most):
            length = min(most, count - start)
            advance = methodcaller("advance", self.surrogate, self.proposals, plans, length)
            yield start, list(thread_map(advance, self.chains))
            bar.update(length * self.count)

    def _tune(self, plans: list[Plan], count: int, bar: tqdm, is_last: bool) -> None:
        """Every chain's later iterations shape the next proposals and surrogate."""
        first, rows = count // 3, max(len(self.fitter.block), 1)
        wanted = np.clip(_EFFECTS_AT_ONCE // rows, 8, _DRAWS_FOR_A_SURROGATE) / self.count
        chosen = np.linspace(count - 1, first, int(np.ceil(wanted))).astype(int)
        thetas, steps, effects = [], [], []
        for start, records in self._records(plans, count, bar):
            for record in records:
                thetas.append(record.theta[max(first - start, 0) :])
                here = chosen[(chosen >= start) & (chosen < start + len(record.theta))] - start
                steps.append(record.steps[here])
                effects.append(record.effects[here])
        strides = np.mean([chain.strides for chain in self.chains], axis=0)
        self.proposals = [
            _refitted(proposal, np.vstack(thetas), each)
            for proposal, each in zip(self.proposals, strides)
        ]
        if not is_last and not self.fitter.is_exact:
            self._refit(np.vstack(steps), np.vstack(effects), np.vstack(thetas).max(axis=0))

    def _check_against_pymc(self, rng: np.random.Generator) -> None:
        chain = self.chains[0]
        for part, (system, proposal) in enumerate(zip(self.surrogate.systems, self.proposals)):
            centre, model = chain.theta.copy(), self.surrogate.given(part, chain.effects)
            centre[proposal.entries] = proposal.centre
            evaluate = functools.partial(density.evaluate.compiled, model)
            self._require_stated(evaluate, [chain.theta, centre], chain.standard, system.order, rng)


def _refitted(proposal: Proposal, thetas: Array, strides: Array) -> Proposal:
    own = thetas[:, proposal.entries]
    covariance = np.atleast_2d(np.cov(own.T))
    # Few draws say little of the correlations, and a chain that stood still nothing of the spread.
    trust = len(own) / (len(own) + 5 * len(covariance))
    variances = np.maximum(np.diag(covariance), (strides[proposal.entries] / 20) ** 2)
    root = np.linalg.cholesky(trust * covariance + np.diag(variances - trust * np.diag(covariance)))
    return proposal._replace(centre=own.mean(axis=0), root=root)
