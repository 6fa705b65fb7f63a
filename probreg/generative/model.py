"""The generative model. It is stated here once; every Bayesian answer and the MLE come from it."""

from typing import Any, NamedTuple

import numpy as np

from probreg.compat.pymc import pm, pt
from probreg.design.rows import Block
from probreg.families import Family
from probreg.generative.arrays import PriorArrays
from probreg.generative.priors import Exponential, Flat, HalfNormal


class Inputs(NamedTuple):
    """What the model is given: arrays for `to_pymc`, or symbols for a graph that is built once."""

    normal: Any  # rows: mu, sigma
    student: Any  # rows: nu, mu, sigma
    flat: Any  # zeros, one for each coefficient with a flat prior
    order: Any  # puts the three groups back in the order of the design columns
    noise: Any  # nu and scale of sigma's prior
    X: Any  # minus the anchor
    y: Any
    offset: Any
    frequency: Any
    weight: Any  # precisions or trials


def regression(family: Family, noise: str, given: Inputs, constants: bool = True) -> Any:
    """State the model in the current ``pm.Model``, and return its coefficients theta."""
    groups = []
    if _present(given.normal):
        groups.append(pm.Normal("theta_normal", given.normal[0], given.normal[1]))
    if _present(given.student):
        nu, mu, scale = (given.student[row] for row in range(3))
        groups.append(pm.StudentT("theta_student", nu=nu, mu=mu, sigma=scale))
    if _present(given.flat):
        groups.append(pm.Flat("theta_flat", shape=given.flat.shape))
    theta = pt.concatenate(groups)[given.order]
    eta = pt.dot(given.X, theta) + given.offset

    if family.has_sigma:
        sigma = SIGMA_PRIORS[noise](given.noise[0], given.noise[1])
        spread, dist = sigma / pt.sqrt(given.weight), _normal
    else:
        spread, dist = given.weight, _binomial

    def logp(y: Any, eta: Any, spread: Any, frequency: Any) -> Any:
        if family.has_sigma:
            return frequency * pm.logp(pm.Normal.dist(eta, spread), y)
        # Written out, since PyMC's own Binomial overflows from eta = 37 on.
        size, trials = pt.abs(eta), spread
        kernel = y * (eta - size) / 2 - (trials - y) * (eta + size) / 2
        kernel -= trials * pt.log1p(pt.exp(-size))
        return frequency * (kernel + _log_choose(trials, y) if constants else kernel)

    pm.CustomDist("y", eta, spread, given.frequency, dist=dist, logp=logp, observed=given.y)
    return theta


SIGMA_PRIORS = {
    "exponential": lambda nu, scale: pm.Exponential("sigma", scale=scale),
    "half_normal": lambda nu, scale: pm.HalfNormal("sigma", sigma=scale),
    "half_student": lambda nu, scale: pm.HalfStudentT("sigma", nu=nu, sigma=scale),
    "flat": lambda nu, scale: pm.HalfFlat("sigma"),
}


def _present(group: Any) -> bool:
    return not isinstance(group, np.ndarray) or group.size > 0


def _normal(eta: Any, spread: Any, frequency: Any, size: Any) -> Any:
    return pm.Normal.dist(eta, spread, size=size)


def _binomial(eta: Any, spread: Any, frequency: Any, size: Any) -> Any:
    return pm.Binomial.dist(pt.cast(spread, "int64"), logit_p=eta, size=size)


def _log_choose(n: Any, k: Any) -> Any:
    return pt.gammaln(n + 1) - pt.gammaln(k + 1) - pt.gammaln(n - k + 1)


def prior_inputs(prior: PriorArrays) -> tuple[str, tuple[Any, ...]]:
    """The kind of sigma's prior, and the inputs that come before the data."""
    masks = ~prior.flat & ~prior.student, prior.student, prior.flat
    order = np.argsort(np.concatenate([np.flatnonzero(mask) for mask in masks]))
    normal = np.ascontiguousarray(np.array([prior.mu, prior.scale])[:, masks[0]])
    student = np.ascontiguousarray(np.array([prior.nu, prior.mu, prior.scale])[:, masks[1]])
    match prior.sigma:
        case None | Flat():
            kind, noise = "flat", (1.0, 1.0)
        case Exponential(rate):
            kind, noise = "exponential", (1.0, 1 / rate)
        case HalfNormal(scale):
            kind, noise = "half_normal", (1.0, scale)
        case student_or_cauchy:
            kind = "half_student"
            noise = getattr(student_or_cauchy, "nu", 1.0), student_or_cauchy.sigma
    return kind, (normal, student, np.zeros(masks[2].sum()), order, np.array(noise))


def plain_model(family: Family, block: Block, prior: PriorArrays, names: list[str]) -> Any:
    """A fresh model on all the rows, with the reported coefficients as `coef`."""
    kind, before_data = prior_inputs(prior)
    data = (np.array(values) for values in vars(block.centred(prior.anchor)).values())
    with pm.Model(coords={"term": names}, model=None) as model:
        theta = regression(family, kind, Inputs(*before_data, *data))
        pm.Deterministic("coef", theta[0].inc(-pt.dot(prior.anchor, theta)), dims="term")
    return model
