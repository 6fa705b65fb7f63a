"""The generative model. It is stated here once; every Bayesian answer and the MLE come from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from probreg.compat.pymc import pm, pt
from probreg.model.families.base import Likelihood
from probreg.model.layout import Layout
from probreg.model.names import PARTIALS, STANDARD, curve_sd_name, free_name, sd_name
from probreg.model.priors.arrays import GROUPS, PriorArrays, Wiggle, beta_shapes
from probreg.model.priors.distributions import FORMS, Flat, Horseshoe, Prior, general
from probreg.model.ranges import POSITIVE, REAL, RISING, SHARE, Range
from probreg.model.statement import curves, horseshoe
from probreg.numerics.effect_layout import Groups, cholesky_entries

_INVERSE_LINKS: dict[str | None, Any] = {None: lambda eta: eta, "log": pt.exp, "logit": pt.sigmoid}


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
    """All the priors, as numbers or as symbols."""

    coef: dict[str, Stated]  # by kind
    places: dict[str, Any]  # of each kind's coefficients
    order: Any  # puts the kinds' coefficients back in the layout's order
    parameters: dict[str, Stated]
    sds: list[Stated]
    shapes: Any  # of the partial correlations' betas
    kinds: Any  # the slopes' column of each effect
    smoothing: list[Stated]

    @classmethod
    def of(cls, prior: PriorArrays, groups: Groups) -> "Beliefs":
        return cls(
            coef={name: Stated(GROUPS[name], prior.arguments(name)) for name in prior.groups},
            places=prior.groups,
            order=np.argsort(np.concatenate([*prior.groups.values()])),
            parameters={name: Stated.of(each) for name, each in prior.parameters.items()},
            sds=[Stated.of(each) for each in prior.variances[: groups.width]],
            shapes=beta_shapes(groups, prior.variances),
            kinds=groups.kinds,
            smoothing=[*map(Stated.of, prior.smoothing)],
        )

    @property
    def priors(self) -> list[Stated]:
        return [*self.coef.values(), *self.parameters.values(), *self.sds, *self.smoothing]

    @property
    def inputs(self) -> list[Any]:
        """All that may differ between models that share a graph."""
        arguments = [argument for stated in self.priors for argument in stated.arguments]
        return [*arguments, *self.places.values(), self.order, self.shapes, self.kinds]

    def symbolic(self) -> "Beliefs":
        def like(value: Any) -> Any:
            return pt.tensor(dtype=value.dtype.name, shape=(None,) * value.ndim)

        def restated(stated: Stated) -> Stated:
            return Stated(stated.kind, [*map(like, stated.arguments)])

        return Beliefs(
            coef={name: restated(each) for name, each in self.coef.items()},
            places={name: like(each) for name, each in self.places.items()},
            order=like(self.order),
            parameters={name: restated(each) for name, each in self.parameters.items()},
            sds=[*map(restated, self.sds)],
            shapes=like(self.shapes),
            kinds=like(self.kinds),
            smoothing=[*map(restated, self.smoothing)],
        )


@dataclass(frozen=True)
class Unknowns:
    coef: Any
    parameters: dict[str, Any]  # those that are constant
    root: Any = None  # of the effects' covariance
    effects: Any = None


@dataclass(frozen=True)
class Data:
    """The rows, as symbols or as ``pm.Data``. Whatever they lack is None."""

    X: Any  # the mean's columns that have coefficients
    further: dict[str, Any]  # those of each parameter that has a formula
    known: dict[str, Any]  # the family's further inputs
    offset: Any
    weight: Any
    places: Any  # of each row's effects
    slopes: Any


def state(layout: Layout, unknowns: Unknowns, data: Data) -> tuple[Any, dict[str, Any]]:
    """Each row's eta and other parameters, which `response` makes its distribution."""
    coef, parameters = unknowns.coef, unknowns.parameters | data.known
    for each in reversed(layout.parameters):  # from the end, for any number of columns
        if (design := data.further.get(each.name)) is not None:
            coef, own = coef[: -design.shape[1]], coef[-design.shape[1] :]
            parameters[each.name] = _INVERSE_LINKS[each.range.link](pt.dot(design, own))
    if layout.levels is not None:
        coef = coef.reshape((len(layout.levels), -1)).T
    eta = pt.dot(data.X, coef)
    if data.offset is not None:
        eta += data.offset
    if layout.groups:
        own = unknowns.effects[data.places.ravel()].reshape(data.slopes.shape)
        eta += pt.sum(data.slopes * own, axis=1)
    return eta, parameters


def response(family: Likelihood, eta: Any, weight: Any, parameters: dict[str, Any]) -> Any:
    """The distribution of y."""
    return family.distribution(pm, eta, weight, **parameters)


def declare(layout: Layout, beliefs: Beliefs, **of_effects: Any) -> Unknowns:
    """State the priors in the current ``pm.Model``. The intercepts are taken at the anchor."""
    kinds = [
        stated.declare(f"theta_{name}", REAL, shape=(beliefs.places[name].shape[0],))
        for name, stated in beliefs.coef.items()
        if stated.kind not in (Horseshoe, Wiggle)
    ]
    parameters = {}
    for each in layout.others:
        options = {} if each.labels is None else {"shape": len(each.labels)}
        name = free_name(each)
        parameters[each.name] = beliefs.parameters[each.name].declare(name, each.range, **options)
    if (shrunk := beliefs.coef.get("horseshoe")) is not None:
        count = beliefs.places["horseshoe"].shape[0]
        kinds.append(horseshoe.declare(count, shrunk.arguments, layout.noise(parameters)))
    if beliefs.smoothing:
        sds = [each.declare(curve_sd_name(j), POSITIVE) for j, each in enumerate(beliefs.smoothing)]
        kinds.append(curves.declare(sds, *beliefs.coef["wiggle"].arguments))
    coef = pt.concatenate(kinds)[beliefs.order] if kinds else pt.zeros(0)
    if not layout.groups:
        return Unknowns(coef, parameters)
    root = _declare_root(layout.groups, beliefs.sds, beliefs.shapes)
    effects = declare_effects(layout.groups, root, beliefs.kinds, **of_effects)
    return Unknowns(coef, parameters, root, effects)


def _declare_root(groups: Groups, sds: list[Stated], shapes: Any) -> Any:
    """State the variances, and give their covariance's root."""
    scales = [stated.declare(sd_name(j), POSITIVE) for j, stated in enumerate(sds)]
    partials = []
    if groups.cors:
        shares = pm.Beta(PARTIALS, shapes, shapes, shape=len(groups.cors))
        partials = [2 * shares[j] - 1 for j in range(len(groups.cors))]
    entries = [[pt.zeros((), dtype=scales[0].dtype)] * groups.width for _ in scales]
    for at in groups.placed:
        first = at.columns.start
        for (row, column), entry in cholesky_entries(at.term, partials[at.cors]).items():
            entries[first + row][first + column] = scales[first + row] * entry
    return pt.stack([entry for row in entries for entry in row]).reshape((groups.width,) * 2)


def declare_effects(groups: Groups, root: Any, kinds: Any, **options: Any) -> Any:
    """Standard normal effects, scaled by their sds and correlations."""
    # Were the shape left to dims, PyMC would redraw the effects of draws that are labelled otherwise.
    standard = pm.Normal(STANDARD, shape=(kinds.shape[0],), **options)
    kinds, positions = pt.as_tensor(kinds), pt.arange(kinds.shape[0])
    effects = pt.diag(root)[kinds] * standard
    for back in range(1, max(term.width for term in groups.terms)):
        # Past the start of its own level, an effect meets only zeros of the root.
        band = pt.concatenate([pt.zeros(back, dtype=root.dtype), pt.diag(root, -back)])
        effects += band[kinds] * standard[positions - back]
    return effects
