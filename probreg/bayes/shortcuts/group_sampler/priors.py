"""The priors, as the numbers that the compiled density reads."""

from typing import NamedTuple

import numpy as np

from probreg.arrays import Array
from probreg.bayes.shortcuts.group_sampler.density import LAPLACE, Beliefs
from probreg.bayes.target import Target
from probreg.model.priors.arrays import beta_shapes
from probreg.model.priors.distributions import (
    Exponential,
    Gamma,
    HalfNormal,
    HalfStudentT,
    Prior,
    general,
)


def beliefs_of(target: Target, steps: Array) -> Beliefs:
    """With normal stand-ins that pull as the coefficients' priors do at these steps."""
    layout, prior, frame = target.design.fixed.layout, target.prior, target.frame
    groups = target.design.layout.groups
    theta = [_scale(each, power=1) for each in prior.parameters.values()]
    theta += [_scale(each, power=2 / 3) for each in target.prior.variances[: groups.width]]
    theta += [_Shape(log=shape) for shape in beta_shapes(groups, target.prior.variances)]
    moves = layout.centre(np.vstack([frame.basis.T, frame.origin]), prior.anchor).T
    precision = prior.precision(moves @ np.append(steps, 1))
    moves[:, -1] -= prior.mu
    signed = moves * np.append(np.ones(len(steps)), -1)
    return Beliefs(
        theta=np.array(theta, dtype=np.float64),
        to_coef=np.ascontiguousarray(moves / prior.scale[:, None]),
        nu=np.where(prior.laplace, LAPLACE, prior.nu),
        normal=signed.T * precision @ signed,
    )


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
