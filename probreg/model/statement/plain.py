"""The model as a PyMC user would write it, with names, dims and data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.compat.graphs import stable_logp
from probreg.compat.pymc import distribution_name, pm, pt, pytensor, resized
from probreg.compat.steady import steadied
from probreg.model.families.base import Likelihood
from probreg.model.layout import Layout
from probreg.model.names import EFFECTS, coordinates
from probreg.model.priors.arrays import PriorArrays
from probreg.model.statement.generative import Beliefs, Data, Unknowns, declare, response, state
from probreg.numerics.rows import Block


def plain_model(
    family: Likelihood, layout: Layout, block: Block, prior: PriorArrays, effects: Sequence[str]
) -> Any:
    """`effects` are their labels."""
    coords = coordinates(layout)[0] | ({"effect": list(effects)} if effects else {})
    columns, eta_dims = "term", ["row"]
    if len(layout.predictors) > 1 or layout.levels:
        columns, coords["column"] = "column", list(layout.columns)
    if layout.levels is not None:
        eta_dims, coords["level"] = ["row", "level"], list(layout.levels)
    coords |= {f"{name}_column": list(each) for name, each in layout.designs.items()}
    with pm.Model(coords=coords, model=None) as model:
        data = _data(family, layout, block, columns)
        eta, parameters = state(layout, _reported(layout, prior), data)
        eta = pm.Deterministic("eta", eta, dims=eta_dims)
        parameters |= {n: pm.Deterministic(n, parameters[n], dims="row") for n in layout.designs}
        distribution = steadied(response(family, eta, data.weight, parameters))
        if "frequencies" in block.extras:
            distribution = _counted(family, eta, data.weight, parameters, block)
        observed = pm.Data("y_observed", block.y.astype(distribution.dtype), dims="row")
        model.register_rv(distribution, "y", observed=observed, dims=("row",))
    return model


def prior_model(layout: Layout, prior: PriorArrays) -> Any:
    """The same model without its rows."""
    coords = coordinates(layout)[0] | {"effect": range(layout.groups.size)}
    with pm.Model(coords=coords, model=None) as model:
        _reported(layout, prior)
    return model


def _data(family: Likelihood, layout: Layout, block: Block, columns: str) -> Data:
    def of(name: Any, values: Array, *dims: str) -> Any:
        return pm.Data(name, np.array(values), dims=("row", *dims))

    groups = layout.groups
    return Data(
        X=of("X", block.X[:, layout.used], columns),
        further={n: of(f"X_{n}", block.design_of(n), f"{n}_column") for n in layout.designs},
        known={
            name: of(
                name,
                block.known[name],
            )
            for name in family.known
        },
        offset=_offset(block),
        weight=of(family.weight_option, block.weight) if block.has_weight else None,
        places=of("effect_of_row", groups.places(block.levels), "sd") if groups else None,
        slopes=of("slopes", block.slopes, "sd") if groups else None,
    )


def _reported(layout: Layout, prior: PriorArrays) -> Unknowns:
    """State the priors, and name the unknowns as a fit reports them."""
    beliefs, groups = Beliefs.of(prior, layout.groups), layout.groups
    present = {name: stated for name, stated in beliefs.coef.items() if len(beliefs.places[name])}
    free = declare(layout, replace(beliefs, coef=present), dims="effect")
    coef, parameters = _uncentred(layout, free.coef, free.parameters, prior.anchor)
    if not groups:
        return Unknowns(coef, parameters)
    scales = pm.Deterministic("group_sd", pt.sqrt(pt.sum(free.root**2, axis=1)), dims="sd")
    if groups.cors:
        unit = free.root / scales[:, None]
        pm.Deterministic("group_cor", groups.of_pairs(pt.dot(unit, unit.T)), dims="cor")
    effects = pm.Deterministic(EFFECTS, free.effects, dims="effect")
    return Unknowns(coef, parameters, free.root, effects)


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
    layout: Layout, theta: Any, parameters: dict[str, Any], anchor: Array
) -> tuple[Any, dict[str, Any]]:
    """The coefficients and parameters as they are reported, with the intercept at zero."""
    coef, reported, dims = theta, dict(parameters), coordinates(layout)[1]
    for predictor in layout.predictors:
        shift = pt.dot(theta[predictor.coef], anchor[predictor.span].astype(theta.dtype))
        if not layout.used.start:
            coef = coef[predictor.coef.start].inc(-shift)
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
        return resized(distribution(*inputs), size)

    def logp(y: Any, *inputs: Any) -> Any:
        each = stable_logp(distribution(*inputs), y)
        return each * block.frequency.astype(pytensor.config.floatX)

    vectors = [each.name for each in family.parameters if each.labels]
    axes = [
        "(k)" if eta.ndim == 2 else "()",
        *("(m)" if n in vectors else "()" for n in parameters),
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
