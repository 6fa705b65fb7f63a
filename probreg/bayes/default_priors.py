"""Fill in the priors that the user left out, with rstanarm's defaults."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from probreg.classical.likelihood import row_derivatives
from probreg.data.design.design import Design
from probreg.data.design.keys import canonical_name
from probreg.errors import PriorError, listing, suggestion
from probreg.model.families.base import Baseline
from probreg.model.layout import Curve, Parameter
from probreg.model.priors.arrays import PriorArrays
from probreg.model.priors.distributions import (
    FORMS,
    LKJ,
    Exponential,
    Flat,
    HalfCauchy,
    Horseshoe,
    Normal,
    Prior,
    frozen,
    range_of,
)
from probreg.model.priors.stated import Priors, SigmaPrior, on_parameters
from probreg.model.ranges import CORRELATION, POSITIVE
from probreg.numerics.rows import Block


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
    further = [name for each in design.layout.further for name in each.names]
    further += [each.term for each in design.encoding.coefficients if each.parameter]
    known = dict.fromkeys([*columns.names[first:], *columns.terms[first:], *further])
    places = [j for curve in design.layout.curves for j in range(curve.coef.start, curve.coef.stop)]
    of_curves = {
        n for j in places for n in (design.layout.names[j], design.encoding.coefficients[j].term)
    }
    named = {}
    for key, prior in priors.coef.items():
        name = canonical_name(key, design.encoding)
        if name not in known:
            hint = " For the intercept, use intercept=." if name == "Intercept" else ""
            raise PriorError(
                f"There is a prior for {name!r}, but no such slope or term."
                f"{hint or suggestion(str(name), known)} The model has {listing(known, 40)}."
            )
        if name in of_curves:
            raise PriorError(
                f"{name!r} is a smooth, whose prior is on its sd, as in parameters="
                f"{{{design.layout.curves[0].sd!r}: pr.HalfNormal(1)}}."
            )
        if name in named:
            raise PriorError(f"{name!r} has two priors, one of them as {key!r}. Remove one.")
        if name in further and isinstance(prior, Horseshoe):
            raise PriorError(f"A horseshoe is for the mean's slopes. Give {name!r} pr.Laplace.")
        named[name] = prior
    return replace(priors, coef=named)


def _check_parameters(priors: Priors, design: Design) -> None:
    family, groups = design.family, design.layout.groups
    if priors.group_sd is not None and not groups.sds:
        raise PriorError("The formula has no group term. Remove group_sd= from the priors.")
    if priors.group_cor is not None and not groups.cors:
        raise PriorError("No group term has a correlation. Remove group_cor= from the priors.")
    ranges = {each.name: each.range for each in family.parameters if not each.is_intercept}
    ranges |= dict.fromkeys((curve.sd for curve in design.layout.curves), POSITIVE)
    ranges |= dict.fromkeys(groups.sds, POSITIVE) | dict.fromkeys(groups.cors, CORRELATION)
    for name, prior in on_parameters(priors).items():
        if name in design.further:
            raise PriorError(
                f"{name} has a formula, so its priors are on those coefficients, as in "
                f"coef={{'{name} ~ {design.further[name].columns[0]}': pr.Normal(0, 1)}}. Remove "
                "its own."
            )
        if name not in ranges:
            has = f"It has {listing(ranges)}." if ranges else "It has coefficients only."
            raise PriorError(f"A {family.name} model has no {name}. Remove its prior. {has}")
        if range_of(prior) not in (None, ranges[name]):
            suitable = [kind.__name__ for kind, form in FORMS.items() if form.range == ranges[name]]
            raise PriorError(
                f"{name} is {ranges[name].words}, and {prior} has another range. Use one of "
                f"{', '.join(suitable or ['LKJ'])}."
            )


def slope_width(priors: Priors, design: Design) -> float:
    """The sd of the default prior on a standardised column's slope."""
    return (priors.slope_scale or priors.default_scale) * design.baseline.unit


def resolve(priors: Priors, design: Design) -> Priors:
    """The priors in force: one for each design column and each other parameter, by name."""
    baseline, columns, first = design.baseline, design.encoding.columns, int(design.intercept)
    width = slope_width(priors, design)
    named = priors.coef if isinstance(priors.coef, Mapping) else {}
    shared = None if isinstance(priors.coef, Mapping) else priors.coef
    units = design.moments.columns.unit(design.intercept)
    coef = {
        name: named.get(name) or named.get(term) or shared or Normal(0, width / unit)
        for name, term, unit in list(zip(columns.names, columns.terms, units))[first:]
    }
    coef |= _on_further(priors, design)
    for j in np.flatnonzero(design.layout.curve_of >= 0):
        del coef[design.layout.names[j]]
    intercept = priors.intercept
    if design.intercept and intercept is None:
        intercept = Normal(baseline.eta, priors.default_scale * baseline.unit)
    others: dict[str, Any] = (
        baseline.priors | _on_curves(design) | on_parameters(priors) | _on_groups(priors, design)
    )
    others = {name: prior for name, prior in others.items() if name not in design.further}
    sigma = others.pop("sigma") if isinstance(others.get("sigma"), SigmaPrior) else None
    return replace(priors, coef=coef, intercept=intercept, sigma=sigma, parameters=others or None)


def _on_further(priors: Priors, design: Design) -> dict[str, Any]:
    """On a link's scale, around the baseline's value in every row, so that no units matter."""
    named, found = priors.coef if isinstance(priors.coef, Mapping) else {}, {}
    layout, centres = design.layout, design.fixed.baseline_point()
    for predictor, own in zip(layout.further, design.further.values()):
        assert predictor.parameter is not None
        size = _size(predictor.parameter, design.baseline)
        widths = (priors.slope_scale or priors.default_scale) / own.moments.columns.unit(
            own.intercept
        )
        if own.intercept:
            widths[0] = priors.default_scale
        for j, (name, width) in enumerate(zip(predictor.names, widths), start=predictor.coef.start):
            given = named.get(name) or named.get(design.encoding.coefficients[j].term)
            found[name] = given or Normal(centres[j], size * width)
    return found


def _size(parameter: Parameter, baseline: Baseline) -> float:
    """A large change in a parameter's eta. Without a link, only its own prior tells its units."""
    prior = None if parameter.range.link else frozen(baseline.priors[parameter.name])
    return 1.0 if prior is None else float(np.ptp(prior.ppf(ndtr([-1, 1]))) / 2)


def _large_change(design: Design, curve: Curve) -> float:
    """In the eta that a curve is part of."""
    own = next(each for each in design.layout.predictors if curve.coef.stop <= each.coef.stop)
    return design.baseline.unit if own.parameter is None else _size(own.parameter, design.baseline)


def _on_curves(design: Design) -> dict[str, Prior]:
    """A curve with a sharp turn needs an sd far above its own size, so the tail is heavy."""
    return {curve.sd: HalfCauchy(_large_change(design, curve)) for curve in design.layout.curves}


def with_curves(arrays: PriorArrays, design: Design) -> PriorArrays:
    """With each wiggle's size and rough standard error, which guide searches and change no answer."""
    layout, scale = design.layout, arrays.scale.copy()
    sizes = [design.moments.columns.unit(centred=False)[layout.used]]
    sizes += [own.moments.columns.unit(centred=False) for own in design.further.values()]
    for curve in layout.curves:
        scale[curve.wiggles] = _large_change(design, curve)
    errors = scale / np.concatenate(sizes) / np.sqrt(design.totals.nobs)
    return replace(arrays, scale=scale, resolution=errors[arrays.wiggle])


def _on_groups(priors: Priors, design: Design) -> dict[str, Prior]:
    groups, named = design.layout.groups, on_parameters(priors)
    if not groups:
        return {}
    rates = design.group_survey.slopes.unit(centred=True) / design.baseline.unit
    found: dict[str, Prior] = {
        name: named.get(name) or priors.group_sd or Exponential(rate)
        for name, rate in zip(groups.sds, rates)
    }
    for term in groups.terms:
        given = {named[name] for name in term.cors if name in named}
        if len(given) > 1:
            raise PriorError(f"{listing(term.cors)} share one prior. Give them the same.")
        prior = given.pop() if given else priors.group_cor or LKJ()
        found |= dict.fromkeys(term.cors, LKJ(1) if isinstance(prior, Flat) else prior)
    return found


def with_horseshoe(arrays: PriorArrays, resolved: Priors, design: Design) -> PriorArrays:
    """Scale a horseshoe by the data, so that it expects as many real effects as it says."""
    slopes: Any = resolved.coef
    shrunk = [prior.expected for prior in slopes.values() if isinstance(prior, Horseshoe)]
    if len(set(shrunk)) > 1:
        raise PriorError("The slopes share one horseshoe, so give each the same expected=.")
    if shrunk[0] >= len(shrunk):
        raise PriorError(
            f"The horseshoe expects {shrunk[0]:g} real effects among only {len(shrunk)} slope(s). "
            f"Lower that, as in Horseshoe(expected={len(shrunk) / 2:g}), or keep the default priors."
        )
    width, units = slope_width(resolved, design), design.moments.columns.unit(design.intercept)
    slabs, mean = arrays.scale.copy(), design.layout.mean
    slabs[mean] = np.where(
        arrays.horseshoe[mean], design.layout.for_each_coef(width / units), slabs[mean]
    )
    resolution, odds = _information(design) ** -0.5 / width, shrunk[0] / (len(shrunk) - shrunk[0])
    return replace(arrays, scale=slabs, shrinkage=(resolution, odds))


def _information(design: Design) -> float:
    """On a standardised column's slope: for a noise of one, or else without predictors."""
    layout = design.layout
    if any(parameter.is_noise for parameter in layout.others):
        return design.totals.weight
    values = layout.constrain(design.baseline_point())

    def curvature(block: Block) -> float:
        return np.abs(row_derivatives(design.family, layout, values, block).curvature[0, 0]).sum()

    return float(design.rows.reduce(curvature))
