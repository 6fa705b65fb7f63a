"""The priors, as the numbers that the compiled density reads."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from probreg.arrays import Array
from probreg.bayes.shortcuts.group_sampler.density import LAPLACE, Beliefs, of_constant
from probreg.bayes.shortcuts.group_sampler.steps import Steps
from probreg.bayes.target import Target
from probreg.model.priors.arrays import PriorArrays, beta_shapes
from probreg.model.priors.distributions import (
    Beta,
    Exponential,
    Gamma,
    HalfNormal,
    HalfStudentT,
    Prior,
    general,
)
from probreg.model.ranges import SHARE, Range

_SPAN, _LEAST_BEND = 0.5, 0.01  # on a link's scale


def beliefs_of(target: Target, moved: Steps, steps: Array) -> Beliefs:
    """With normal stand-ins that pull as the priors of the steps do at these."""
    layout, prior, groups = target.design.fixed.layout, target.prior, target.layout.groups
    is_noise = target.design.encoding.is_least_squares
    theta = [_scale(each, power=1) for each in prior.parameters.values() if is_noise]
    theta += [_scale(each, power=2 / 3) for each in prior.variances[: groups.width]]
    theta += [_Shape(log=shape) for shape in beta_shapes(groups, prior.variances)]
    curve_of = np.where(layout.curve_of < 0, -1, len(theta) + layout.curve_of)
    theta += [
        _scale(each, power=2 / 3 - curve.rank)
        for each, curve in zip(prior.smoothing, layout.curves)
    ]

    moves, on_line = _at_anchor(target, moved)
    curve_of = np.append(curve_of, np.full(len(moves) - len(curve_of), -1))
    precision = np.where(curve_of < 0, on_line.precision(moves @ np.append(steps, 1)), 0.0)
    moves[:, -1] -= on_line.mu
    signed = moves * np.append(np.ones(len(steps)), -1)
    normal = signed.T * precision @ signed
    penalties = [signed[curve.wiggles].T @ signed[curve.wiggles] for curve in layout.curves]

    linked = [] if len(moves) == moved.size else layout.others
    constants = np.zeros((len(linked), 2 + len(_Shape._fields)))
    for belief, each, place in zip(constants, linked, range(len(moves), moved.size)):
        belief[:] = moved.origin[place], *_constant(prior.parameters[each.name], each.range)
        below, above = (of_constant.plain(belief, steps[place] + by)[1] for by in (-_SPAN, _SPAN))
        bend = max((below - above) / (2 * _SPAN), _LEAST_BEND)
        normal[place, place] += bend
        normal[place, -1] = normal[-1, place] = bend * steps[place] + (below + above) / 2
    return Beliefs(
        theta=np.array(theta, dtype=np.float64),
        to_coef=np.ascontiguousarray(moves / np.where(curve_of < 0, on_line.scale, 1.0)[:, None]),
        nu=np.where(on_line.laplace, LAPLACE, on_line.nu),
        normal=normal,
        curve_of=curve_of,
        penalties=np.reshape(penalties, (-1, *normal.shape)),
        constants=constants,
    )


def _at_anchor(target: Target, moved: Steps) -> tuple[Array, PriorArrays]:
    """From the steps and a 1 to the coefficients and any cutpoints as their priors take them."""
    layout, prior = target.design.fixed.layout, target.prior
    moves = np.column_stack([moved.basis, moved.origin])
    if not layout.used.start:
        moves[0, -1] -= target.shift
        return layout.centre(moves[layout.coef].T, prior.anchor).T, prior
    moves[layout.rest] -= prior.anchor[layout.used] @ moves[layout.coef]
    cuts = PriorArrays.for_each(
        [*prior.parameters.values()] * (layout.size - layout.coef.stop), {}, prior.anchor
    )
    joined: dict[str, Any] = {
        name: np.append(getattr(prior, name), getattr(cuts, name))
        for name in ("group", "mu", "scale", "nu")
    }
    return moves, replace(prior, **joined)


def _constant(prior: Prior, within: Range) -> tuple[float, ...]:
    if within != SHARE:
        return *_scale(prior, power=1), 0.0
    a, b = vars(prior).values() if isinstance(prior, Beta) else (1.0, 1.0)
    return *_Shape(log=a), b


class _Shape(NamedTuple):
    """A scale's log-density: log log(s) - linear s - square s² - tail log1p(rate s²)."""

    log: float
    linear: float = 0.0
    square: float = 0.0
    tail: float = 0.0
    rate: float = 0.0


def _scale(prior: Prior, power: float) -> _Shape:
    """`power` is that of the scale in the Jacobian."""
    match general(prior):
        case Exponential(rate):
            return _Shape(log=power, linear=rate)
        case Gamma(shape, rate):
            return _Shape(log=power + shape - 1, linear=rate)
        case HalfNormal(sigma):
            return _Shape(log=power, square=0.5 / sigma**2)
        case HalfStudentT(nu, sigma):
            return _Shape(log=power, tail=(nu + 1) / 2, rate=1 / (nu * sigma**2))
    return _Shape(log=power)
