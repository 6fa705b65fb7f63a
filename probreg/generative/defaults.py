"""Fill in the priors that the user left out, with rstanarm's defaults."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from probreg.design.build import Design
from probreg.design.keys import canonical_name
from probreg.errors import PriorError, listing
from probreg.generative.priors import Exponential, Normal, Priors
from probreg.tables.table import suggestion


def check_priors(priors: Priors | None, design: Design) -> Priors:
    """Refuse priors on what the model does not have."""
    if priors is None:
        return Priors()
    if not isinstance(priors, Priors):
        raise PriorError(f"priors={priors!r} must be a pr.Priors, such as pr.Priors(coef=...).")
    if priors.sigma is not None and not design.family.has_sigma:
        raise PriorError("A logistic model has no sigma. Remove sigma= from its priors.")
    if priors.intercept is not None and not design.intercept:
        raise PriorError("The formula has no intercept. Remove intercept= from the priors.")
    if not isinstance(priors.coef, Mapping):
        return priors
    layout, first = design.encoding.columns, int(design.intercept)
    known = dict.fromkeys([*layout.names[first:], *layout.terms[first:]])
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


def resolve(priors: Priors, design: Design) -> Priors:
    """The priors in force: one for each coefficient, by name."""
    columns, response, offset = design.moments
    layout, first, linear = design.encoding.columns, int(design.intercept), design.family.has_sigma
    y_unit = float(response.unit(design.intercept)) if linear else 1.0
    width = priors.default_scale * y_unit
    slope_width = (priors.slope_scale or priors.default_scale) * y_unit

    named = priors.coef if isinstance(priors.coef, Mapping) else {}
    shared = None if isinstance(priors.coef, Mapping) else priors.coef
    slopes = list(zip(layout.names, layout.terms, columns.unit(design.intercept)))[first:]
    coef = {
        name: named.get(name) or named.get(term) or shared or Normal(0, slope_width / unit)
        for name, term, unit in slopes
    }
    intercept, sigma = priors.intercept, priors.sigma
    if design.intercept and intercept is None:
        intercept = Normal(response.mean if linear else 0.0 - offset.mean, width)
    if linear and sigma is None:
        sigma = Exponential(1 / (y_unit * np.sqrt(design.totals.weight / design.totals.nobs)))
    return replace(priors, coef=coef, intercept=intercept, sigma=sigma)
