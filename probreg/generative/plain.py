"""The model as a PyMC user would write it, with names, dims and data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from probreg.compat.graphs import stable_logp
from probreg.compat.pymc import distribution_name, pm, pt, pytensor
from probreg.compat.steady import steadied
from probreg.design.rows import Block
from probreg.distributions import Prior
from probreg.families.base import Likelihood
from probreg.generative.arrays import PriorArrays
from probreg.generative.groups import beta_shapes, declare_effects, declare_root, group_eta
from probreg.generative.model import Beliefs, Stated, declare_priors, linear_predictor, response
from probreg.generative.names import EFFECTS, coordinates
from probreg.groups import Groups
from probreg.layout import Layout


def plain_model(
    family: Likelihood,
    layout: Layout,
    block: Block,
    prior: PriorArrays,
    variances: Sequence[Prior],
    effect_labels: Sequence[str] | None = None,
) -> Any:
    coords = coordinates(layout)[0]
    columns, eta_dims = "term", ["row"]
    if layout.levels is not None:
        columns, eta_dims = "column", ["row", "level"]
        coords |= {"column": list(layout.columns), "level": list(layout.levels)}

    with pm.Model(coords=coords, model=None) as model:
        X = pm.Data("X", np.array(block.X[:, layout.used]), dims=("row", columns))
        coef, parameters = _parameters(layout, prior)
        eta = linear_predictor(layout, X, coef, _offset(block))
        if layout.groups:
            eta += _of_rows(layout.groups, _effects(layout.groups, variances, effect_labels), block)
        eta = pm.Deterministic("eta", eta, dims=eta_dims)
        weight = None
        if block.has_weight:
            weight = pm.Data(family.weight_option, np.array(block.weight), dims="row")
        distribution = steadied(response(family, eta, weight, parameters))
        if "frequencies" in block.extras:
            distribution = _counted(family, eta, weight, parameters, block)
        observed = pm.Data("y_observed", block.y.astype(distribution.dtype), dims="row")
        model.register_rv(distribution, "y", observed=observed, dims=("row",))
    return model


def prior_model(layout: Layout, prior: PriorArrays, variances: Sequence[Prior]) -> Any:
    """The same model without its rows."""
    with pm.Model(coords=coordinates(layout)[0], model=None) as model:
        _parameters(layout, prior)
        if layout.groups:
            _effects(layout.groups, variances, None)
    return model


def _parameters(layout: Layout, prior: PriorArrays) -> tuple[Any, dict[str, Any]]:
    beliefs = Beliefs.of(prior)
    present = {name: stated for name, stated in beliefs.groups.items() if beliefs.sizes[name]}
    theta, parameters = declare_priors(layout, replace(beliefs, groups=present))
    return _uncentred(layout, theta, parameters, prior.anchor, coordinates(layout)[1])


def _effects(groups: Groups, priors: Sequence[Prior], labels: Sequence[str] | None) -> Any:
    sds = [Stated.of(prior) for prior in priors[: groups.width]]
    root = declare_root(groups, sds, beta_shapes(groups, priors))
    scales = pm.Deterministic("group_sd", pt.sqrt(pt.sum(root**2, axis=1)), dims="sd")
    if groups.cors:
        unit = root / scales[:, None]
        pm.Deterministic("group_cor", groups.of_pairs(pt.dot(unit, unit.T)), dims="cor")
    pm.modelcontext(None).add_coord("effect", labels or range(groups.size))
    # Were the shape left to dims, PyMC would redraw the effects of draws that are labelled otherwise.
    shape = {"shape": (groups.size,), "dims": "effect"}
    effects = declare_effects(groups, root, pt.constant(groups.kinds), **shape)
    return pm.Deterministic(EFFECTS, effects, dims="effect")


def _of_rows(groups: Groups, effects: Any, block: Block) -> Any:
    places = pm.Data("effect_of_row", groups.places(block.levels), dims=("row", "sd"))
    return group_eta(effects, places, pm.Data("slopes", np.array(block.slopes), dims=("row", "sd")))


def _offset(block: Block) -> Any:
    if "offset" not in block.extras:
        return None
    if "exposure" not in block.extras:
        return pm.Data("offset", np.array(block.offset), dims="row")
    exposure = block.extras["exposure"]
    offset = pt.log(pm.Data("exposure", np.array(exposure), dims="row"))
    if (rest := block.offset - np.log(exposure)).any():
        offset += pm.Data("offset", rest, dims="row")
    return offset


def _uncentred(
    layout: Layout, theta: Any, parameters: dict[str, Any], anchor: Any, dims: dict[str, list[str]]
) -> tuple[Any, dict[str, Any]]:
    """The coefficients and parameters as they are reported, with the intercept at zero."""
    coef, reported = theta, dict(parameters)
    for place in (each.coef for each in layout.predictors):
        shift = pt.dot(theta[place], anchor[layout.used].astype(theta.dtype))
        if not layout.used.start:
            coef = coef[place.start].inc(-shift)
    for each in layout.others:
        if each.is_intercept:
            # Sorting matters only to draws from the prior, which ignore the transform.
            cuts = pt.sort(parameters[each.name]) + shift
            reported[each.name] = pm.Deterministic(each.name, cuts, dims=dims[each.name])
    return pm.Deterministic("coef", coef, dims="term"), reported


def _counted(
    family: Likelihood, eta: Any, weight: Any, parameters: dict[str, Any], block: Block
) -> Any:
    """The same distribution, with a density that counts each row as often as its frequency."""
    given = [eta, *parameters.values()] if weight is None else [eta, *parameters.values(), weight]

    def distribution(eta: Any, *rest: Any) -> Any:
        named = dict(zip(parameters, rest))
        return response(family, eta, None if weight is None else rest[len(named)], named)

    def sized(*arguments: Any) -> Any:
        *inputs, size = arguments
        drawn = distribution(*inputs)
        unsized = isinstance(size.type, pt.type_other.NoneTypeT)
        return drawn if unsized else pm.distributions.shape_utils.change_dist_size(drawn, size)

    def logp(y: Any, *inputs: Any) -> Any:
        each = stable_logp(distribution(*inputs), y)
        return each * block.frequency.astype(pytensor.config.floatX)

    axes = [
        "(k)" if eta.ndim == 2 else "()",
        *("(m)" if p.ndim else "()" for p in parameters.values()),
    ]
    signature = ",".join(axes if weight is None else [*axes, "()"]) + "->()"
    real = distribution(*given)
    return pm.CustomDist.dist(
        *given,
        dist=sized,
        logp=logp,
        signature=signature,
        class_name=distribution_name(real),
        dtype=real.dtype,
    )
