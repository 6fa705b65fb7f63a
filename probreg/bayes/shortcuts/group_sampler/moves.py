"""Iterations of one chain: theta given z by Metropolis-Hastings, and then z given theta."""

from typing import NamedTuple

import numpy as np

from probreg.arrays import Array
from probreg.bayes.shortcuts.group_sampler import density
from probreg.bayes.shortcuts.group_sampler.density import Model, State
from probreg.compat.kernels import internal, kernel

_WALK_ACCEPTANCE, _TURN_ACCEPTANCE = 0.44, 0.85
_SHORTEST_TURN, _LONGEST_TURN = 1.3, 2.0  # radians
_MOST_STEPS = 32


class Proposal(NamedTuple):
    """A multivariate t for some entries of theta."""

    entries: Array
    centre: Array
    root: Array  # lower triangular
    nu: float


class Plan(NamedTuple):
    walks: bool  # whether each entry also takes a random step, whose size adapts
    offers: int  # from the proposal, in each iteration
    adaptation: float  # the rate at which the step of z adapts


class Chain(NamedTuple):
    """What lasts from one call to the next. It is changed in place."""

    theta: Array
    position: Array
    strides: Array  # of the random walk, for each entry of theta
    step: Array  # one number


class Record(NamedTuple):
    theta: Array
    steps: Array
    effects: Array
    accepted: Array  # whether theta moved


@kernel
def advance(
    model: Model,
    proposal: Proposal,
    plan: Plan,
    chain: Chain,
    record: Record,
    rng: np.random.Generator,
) -> None:
    here, there = density.new_state(model, chain.theta), density.new_state(model, chain.theta)
    is_exact, entries, count = model.is_exact, proposal.entries, len(model.sums.cross)
    _copy(chain.position, here.position)
    shared, own = density.prepare(model, here)
    z = density.standardise(model, here)
    if not is_exact:
        own = density.true_height(model, here)
    walks, scratch = len(entries) if plan.walks else 0, np.empty(len(entries))
    for iteration in range(len(record.theta)):
        for move in range(walks + plan.offers):
            _copy(here.theta, there.theta)
            bias = 0.0
            if move < walks:
                there.theta[entries[move]] += chain.strides[entries[move]] * rng.standard_normal()
            else:
                bias = _offer(proposal, there.theta, scratch, rng)
            new_shared, new_own = density.prepare(model, there)
            if not is_exact and np.isfinite(new_shared):
                density.place(model, there, z)
                new_own = density.true_height(model, there)
            gain = new_shared + new_own - shared - own + bias
            is_accepted = gain > -rng.standard_exponential()
            if is_accepted:
                here, there, shared, own = there, here, new_shared, new_own
                record.accepted[iteration] = True
            if move < walks:
                chain.strides[entries[move]] *= np.exp(0.7 * (is_accepted - _WALK_ACCEPTANCE))
        if is_exact:
            for j in range(len(z)):
                z[j] = rng.standard_normal()
            density.place(model, here, z)
        else:
            own, chance = _turn(model, here, there, z, own, chain.step[0], rng)
            step = chain.step[0] * np.exp(plan.adaptation * (chance - _TURN_ACCEPTANCE))
            chain.step[0] = min(step, _LONGEST_TURN)
        _copy(here.theta, record.theta[iteration])
        _copy(here.position[count:], record.steps[iteration])
        density.real_effects(model, here, record.effects[iteration])
    _copy(here.theta, chain.theta)
    _copy(here.position, chain.position)


@internal
def _copy(source: Array, target: Array) -> None:
    for j in range(len(source)):  # assigning to a slice takes seconds to compile
        target[j] = source[j]


@internal
def _offer(proposal: Proposal, theta: Array, scratch: Array, rng: np.random.Generator) -> float:
    """Overwrite some of theta, and give the old value's log-density minus the new one's."""
    entries, centre, root, nu = proposal
    old, new, spread = 0.0, 0.0, np.sqrt(nu / 2 / rng.standard_gamma(nu / 2))
    for j in range(len(entries)):
        gap = theta[entries[j]] - centre[j]
        for k in range(j):
            gap -= root[j, k] * scratch[k]
        scratch[j] = gap / root[j, j]
        old += scratch[j] ** 2
    for j in range(len(entries)):
        scratch[j] = spread * rng.standard_normal()
        new += scratch[j] ** 2
        theta[entries[j]] = centre[j]
        for k in range(j + 1):
            theta[entries[j]] += root[j, k] * scratch[k]
    return (nu + len(entries)) / 2 * np.log((nu + new) / (nu + old))


@internal
def _turn(
    model: Model,
    here: State,
    spare: State,
    z: Array,
    height: float,
    step: float,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Split HMC: the surrogate's part of the motion is an exact rotation, and the rest kicks.

    It gives the new height, and the chance that the move had.
    """
    trial = State(here.theta, here.root, here.factor, spare.position, spare.slope)
    moved, momentum, gain = z.copy(), np.empty(len(z)), -height
    for j in range(len(z)):
        momentum[j] = rng.standard_normal()
        gain += momentum[j] ** 2 / 2
    angle = _SHORTEST_TURN + (_LONGEST_TURN - _SHORTEST_TURN) * rng.random()
    steps = min(int(np.ceil(angle / step)), _MOST_STEPS)
    step = min(angle / steps, step)
    cosine, sine, new_height = np.cos(step), np.sin(step), height
    kick = density.remainder_slope(model, here, z)
    for _ in range(steps):
        for j in range(len(z)):
            pushed = momentum[j] + step / 2 * kick[j]
            moved[j], momentum[j] = (
                cosine * moved[j] + sine * pushed,
                cosine * pushed - sine * moved[j],
            )
        density.place(model, trial, moved)
        new_height = density.true_height(model, trial)
        kick = density.remainder_slope(model, trial, moved)
        for j in range(len(z)):
            momentum[j] += step / 2 * kick[j]
    gain += new_height - np.dot(momentum, momentum) / 2
    chance = np.exp(min(gain, 0.0)) if np.isfinite(gain) else 0.0
    if rng.random() >= chance:
        return height, chance
    _copy(moved, z)
    _copy(trial.position, here.position)
    _copy(trial.slope.ravel(), here.slope.ravel())
    return new_height, chance
