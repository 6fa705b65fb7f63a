"""Find a posterior's main mode, and the approximation there that guides the samplers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from probreg.arrays import Array
from probreg.bayes import laplace
from probreg.bayes.approximation import Approximation
from probreg.bayes.laplace import Laplace
from probreg.bayes.modes import (
    SEVERAL_LINES,
    SEVERAL_MODES,
    Climb,
    Modes,
    find_modes,
    may_have_modes,
    weigh,
)
from probreg.bayes.shortcuts import conditional
from probreg.bayes.target import Target


class Shape(NamedTuple):
    approximation: Approximation
    doubts: tuple[str, ...] = ()  # if another mode has some of the mass


def find_shape(
    target: Target, mle: tuple[Array, Array] | None = None, peaks: Sequence[Array] = ()
) -> Shape:
    usual, doubts = _main_mode(target, None if peaks else mle)
    if not peaks:
        return Shape(usual, doubts)
    modes = weigh(target, [usual, *(laplace.settle(target, peak) for peak in peaks)])
    return Shape(modes.approximations[0], (SEVERAL_LINES,) if modes.torn else doubts)


def _main_mode(target: Target, mle: tuple[Array, Array] | None) -> Shape:
    if may_have_modes(target):
        modes = all_modes(target)
        return Shape(modes.approximations[0], (SEVERAL_MODES,) if modes.torn else ())
    if mle is not None and target.prior.is_gaussian:
        return Shape(Laplace(target, *mle))
    prior, coef = target.prior, target.layout.coef
    start = target.at(np.where(prior.flat, target.start[coef], prior.mu))
    return Shape(_climb(target)(target, start))


def all_modes(target: Target) -> Modes:
    return find_modes(target, _climb(target))


def _climb(target: Target) -> Climb:
    return conditional.settle if conditional.applies(target) else laplace.settle
