"""The generative model. It is stated here once; every Bayesian answer and the MLE come from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from probreg.compat.pymc import pm, pt
from probreg.distributions import FORMS, Flat, Horseshoe, Prior, general
from probreg.families.base import Likelihood
from probreg.generative import horseshoe
from probreg.generative.arrays import GROUPS, PriorArrays
from probreg.generative.names import free_name
from probreg.layout import Layout
from probreg.ranges import POSITIVE, REAL, RISING, SHARE, Range


class _Rising(pm.distributions.transforms.Ordered):
    """PyMC starts all the values alike, and several of its functions refuse an initval."""

    def forward(self, value: Any, *inputs: Any) -> Any:
        steps = super().forward(value, *inputs)
        return pt.switch(pt.isinf(steps), 0, steps)


@dataclass(frozen=True)
class Stated:
    """A prior whose arguments are arrays, or symbols for a graph that serves many models."""

    kind: type[Prior]
    arguments: list[Any]

    @classmethod
    def of(cls, prior: Prior) -> "Stated":
        return cls(type(general(prior)), [np.float64(v) for v in vars(general(prior)).values()])

    def declare(self, name: str, within: Range, **options: Any) -> Any:
        if within == RISING:
            options["default_transform"] = _Rising()
        if self.kind is not Flat:
            return FORMS[self.kind].declare(pm, name, *self.arguments, **options)
        flat = {POSITIVE: pm.HalfFlat, SHARE: pm.Uniform}.get(within, pm.Flat)
        return flat(name, **options)


@dataclass(frozen=True)
class Beliefs:
    groups: dict[str, Stated]  # of coefficients
    sizes: dict[str, Any]  # of those groups
    order: Any  # puts the groups' coefficients back in the layout's order
    parameters: dict[str, Stated]

    @classmethod
    def of(cls, prior: PriorArrays) -> "Beliefs":
        groups = prior.groups
        return cls(
            groups={name: Stated(GROUPS[name], prior.arguments(name)) for name in groups},
            sizes={name: np.int64(len(places)) for name, places in groups.items()},
            order=np.argsort(np.concatenate([*groups.values()])),
            parameters={name: Stated.of(each) for name, each in prior.parameters.items()},
        )


def declare_priors(layout: Layout, beliefs: Beliefs) -> tuple[Any, dict[str, Any]]:
    """State theta and the other parameters in the current ``pm.Model``."""
    groups = [
        stated.declare(f"theta_{name}", REAL, shape=(beliefs.sizes[name],))
        for name, stated in beliefs.groups.items()
        if stated.kind is not Horseshoe
    ]
    parameters = {}
    for each in layout.others:
        options = {} if each.labels is None else {"shape": len(each.labels)}
        name = free_name(each)
        parameters[each.name] = beliefs.parameters[each.name].declare(name, each.range, **options)
    if (shrunk := beliefs.groups.get("horseshoe")) is not None:
        noise = layout.noise(parameters)
        groups.append(horseshoe.declare(beliefs.sizes["horseshoe"], shrunk.arguments, noise))
    return pt.concatenate(groups)[beliefs.order] if groups else pt.zeros(0), parameters


def linear_predictor(layout: Layout, X: Any, coef: Any, offset: Any) -> Any:
    """`X` holds the columns that have coefficients; `offset` may be None."""
    if layout.levels is not None:
        coef = coef.reshape((len(layout.levels), -1)).T
    eta = pt.dot(X, coef)
    return eta if offset is None else eta + offset


def response(family: Likelihood, eta: Any, weight: Any, parameters: dict[str, Any]) -> Any:
    """The distribution of y."""
    return family.distribution(pm, eta, weight, **parameters)
