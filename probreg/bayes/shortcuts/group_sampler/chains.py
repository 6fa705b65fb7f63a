"""One chain's state, and its iterations through each part in turn."""

from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array
from probreg.bayes.shortcuts.group_sampler import moves
from probreg.bayes.shortcuts.group_sampler.moves import Plan, Proposal, Record
from probreg.bayes.shortcuts.group_sampler.surrogate import Surrogate


@dataclass
class Chain:
    theta: Array
    steps: Array  # of the coefficients
    standard: Array
    effects: Array
    strides: Array  # parts by the entries of theta
    turns: Array  # parts by one: the step of z
    rng: np.random.Generator

    def advance(
        self, surrogate: Surrogate, proposals: list[Proposal], plans: list[Plan], count: int
    ) -> Record:
        record = _empty(count, len(self.theta), len(self.steps), len(self.effects))
        at_once = count if len(proposals) == 1 else 1
        for start in range(0, count, at_once):
            rows = slice(start, start + at_once)
            for part, system in enumerate(surrogate.systems):
                found = self._advance_part(surrogate, part, proposals[part], plans[part], at_once)
                record.theta[rows], record.steps[rows] = found.theta, found.steps
                record.effects[rows, system.order] = found.effects
                record.accepted[rows] |= found.accepted
        return record

    def _advance_part(
        self, surrogate: Surrogate, part: int, proposal: Proposal, plan: Plan, count: int
    ) -> Record:
        order = surrogate.systems[part].order
        position = np.append(self.standard[order], self.steps)
        chain = moves.Chain(self.theta, position, self.strides[part], self.turns[part])
        record = _empty(count, len(self.theta), len(self.steps), len(order))
        model = surrogate.given(part, self.effects)
        moves.advance.compiled(model, proposal, plan, chain, record, self.rng)
        self.standard[order], self.steps = position[: len(order)], position[len(order) :]
        self.effects[order] = record.effects[-1]
        return record


def _empty(count: int, theta: int, steps: int, effects: int) -> Record:
    return Record(
        theta=np.empty((count, theta)),
        steps=np.empty((count, steps)),
        effects=np.empty((count, effects)),
        accepted=np.zeros(count, dtype=bool),
    )
