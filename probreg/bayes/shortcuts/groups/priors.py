"""The priors, as the numbers that the compiled density reads."""

import numpy as np

from probreg.arrays import Array
from probreg.bayes.shortcuts.groups.density import LAPLACE, Beliefs
from probreg.bayes.target import Target
from probreg.distributions import Exponential, Gamma, HalfNormal, HalfStudentT, Prior, general
from probreg.generative.arrays import beta_shapes


def beliefs_of(target: Target, steps: Array) -> Beliefs:
    """With normal stand-ins that pull as the coefficients' priors do at these steps."""
    layout, prior, frame = target.design.fixed.layout, target.prior, target.frame
    groups = target.design.layout.groups
    theta = [_scale(each, power=1) for each in prior.parameters.values()]
    theta += [_scale(each, power=2 / 3) for each in target.prior.variances[: groups.width]]
    theta += [[shape, 0, 0, 0, 0] for shape in beta_shapes(groups, target.prior.variances)]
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


def _scale(prior: Prior, power: float) -> list[float]:
    """`power` is that of the scale in the Jacobian."""
    match general(prior):
        case Exponential(rate):
            return [power, rate, 0, 0, 0]
        case Gamma(shape, rate):
            return [power + shape - 1, rate, 0, 0, 0]
        case HalfNormal(sigma):
            return [power, 0, 0.5 / sigma**2, 0, 0]
        case HalfStudentT(nu, sigma):
            return [power, 0, 0, (nu + 1) / 2, 1 / (nu * sigma**2)]
    return [power, 0, 0, 0, 0]
