"""Fill in the priors that the user left out, with rstanarm's defaults."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from probreg.design.design import Design
from probreg.design.keys import canonical_name
from probreg.distributions import FORMS, Normal, range_of
from probreg.errors import PriorError, listing
from probreg.generative.priors import Priors, SigmaPrior, on_parameters
from probreg.tables.table import suggestion


def check_priors(priors: Priors | None, design: Design) -> Priors:
    """Refuse priors on what the model does not have."""
    if priors is None:
        return Priors()
    if not isinstance(priors, Priors):
        raise PriorError(f"priors={priors!r} must be a pr.Priors, such as pr.Priors(coef=...).")
    _check_parameters(priors, design)
    if priors.intercept is not None and not design.intercept:
        raise PriorError("The formula has no intercept. Remove intercept= from the priors.")
    if not isinstance(priors.coef, Mapping):
        return priors
    columns, first = design.encoding.columns, int(design.intercept)
    known = dict.fromkeys([*columns.names[first:], *columns.terms[first:]])
    named = {}
    for key, prior in priors.coef.items():
        name = canonical_name(key, design.encoding)
        if name not in known:
            hint = " For the intercept, use intercept=." if name == "Intercept" else ""
            raise PriorError(
                f"There is a prior for {name!r}, but no such slope or term."
                f"{hint or suggestion(str(name), known)} The model has {listing(known, 40)}."
            )
        if name in named:
            raise PriorError(f"{name!r} has two priors, one of them as {key!r}. Remove one.")
        named[name] = prior
    return replace(priors, coef=named)


def _check_parameters(priors: Priors, design: Design) -> None:
    family = design.family
    ranges = {each.name: each.range for each in family.parameters if not each.is_intercept}
    for name, prior in on_parameters(priors).items():
        if name not in ranges:
            has = f"It has {listing(ranges)}." if ranges else "It has coefficients only."
            raise PriorError(f"A {family.name} model has no {name}. Remove its prior. {has}")
        if range_of(prior) not in (None, ranges[name]):
            suitable = [kind.__name__ for kind, form in FORMS.items() if form.range == ranges[name]]
            raise PriorError(
                f"{name} is {ranges[name].words}, and {prior} has another range. Use one of "
                f"{', '.join(suitable)}."
            )


def resolve(priors: Priors, design: Design) -> Priors:
    """The priors in force: one for each design column and each other parameter, by name."""
    baseline, columns, first = design.baseline, design.encoding.columns, int(design.intercept)
    slope_width = (priors.slope_scale or priors.default_scale) * baseline.unit
    named = priors.coef if isinstance(priors.coef, Mapping) else {}
    shared = None if isinstance(priors.coef, Mapping) else priors.coef
    units = design.moments.columns.unit(design.intercept)
    coef = {
        name: named.get(name) or named.get(term) or shared or Normal(0, slope_width / unit)
        for name, term, unit in list(zip(columns.names, columns.terms, units))[first:]
    }
    intercept = priors.intercept
    if design.intercept and intercept is None:
        intercept = Normal(baseline.eta, priors.default_scale * baseline.unit)
    others: dict[str, Any] = baseline.priors | on_parameters(priors)
    sigma = others.pop("sigma") if isinstance(others.get("sigma"), SigmaPrior) else None
    return replace(priors, coef=coef, intercept=intercept, sigma=sigma, parameters=others or None)
