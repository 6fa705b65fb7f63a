"""The model at parameters of the user's choosing: its likelihood, and simulated responses."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from probreg.arrays import Array
from probreg.bayes.self_check import check_twin, likelihood_only
from probreg.data.design.absorbing import refuse_absorbed
from probreg.data.design.design import Design
from probreg.errors import OptionError, listing
from probreg.model.predictors import Predictors
from probreg.seeds import generator


def loglik(design: Design, coef: Any, sigma: Any, parameters: Any) -> float:
    values = _values(design, coef, sigma, parameters)
    if design.layout.groups:
        return _integrated(design, values)
    point = design.layout.unconstrain(values)
    density = likelihood_only(design.family, design.layout)
    return float(design.rows.reduce(lambda block: density.log_likelihood(point, block)))


def _integrated(design: Design, values: Array) -> float:
    from probreg.classical.integrated.choice import integral_of
    from probreg.classical.integrated.integrals import Frame

    layout, count = design.layout, design.layout.mean.stop
    integral = integral_of(design, Frame(values[layout.mean], np.eye(count)))
    root = layout.groups.root(values[layout.variances])
    return float(integral.value(np.zeros(count), Predictors(layout, values), root))


def simulate(design: Design, coef: Any, sigma: Any, parameters: Any, seed: Any) -> pd.Series:
    values, family = _values(design, coef, sigma, parameters), design.family
    table, block = design.whole("simulate()")
    layout, groups, rng = design.layout, design.layout.groups, generator(seed)
    check_twin(design.fixed, values[None, : layout.rest.stop])
    effects = groups.scaled(groups.root(values[layout.variances]), rng.standard_normal(groups.size))
    eta, parameters = Predictors(layout, values, effects).at(block)
    drawn = family.simulate(rng, eta, block.weight, **parameters)
    return pd.Series(design.encoding.kind.decode(drawn), table.index, name=design.encoding.response)


def _values(design: Design, coef: Any, sigma: Any, parameters: Any) -> Array:
    refuse_absorbed(design, "A model at given coefficients")
    layout, family = design.layout, design.family
    if not isinstance(parameters, Mapping | pd.Series | None):
        raise OptionError(f"parameters={parameters!r} must be a dict by name, like {{'nu': 4}}.")
    given = {} if parameters is None else dict(parameters)
    if sigma is not None:
        if "sigma" in given:
            raise OptionError("Sigma is given twice, as sigma= and in parameters=. Remove one.")
        given["sigma"] = sigma
    names = layout.names[layout.coef.stop :]
    if unknown := [name for name in given if name not in names]:
        raise OptionError(f"A {family.name} model has no {unknown[0]}. Leave it out.")
    numbers = [given[name] if isinstance(given.get(name), Real) else np.nan for name in names]
    values = np.concatenate([_coefficients(design, coef), numbers])
    with np.errstate(all="ignore"):
        point = layout.unconstrain(values)
    point[layout.variances][values[layout.variances] == 0] = 0.0  # an sd may be zero
    for parameter, place in layout.all_blocks.items():
        if not np.isfinite(point[place]).all():
            found = {name: given.get(name) for name in parameter.names}
            option = "sigma=" if parameter.name == "sigma" else "parameters={name: value}"
            raise OptionError(
                f"A {family.name} model needs {parameter.name}, {parameter.range.words}, and has "
                f"{found}. Give it as {option}."
            )
    return values


def _coefficients(design: Design, coef: Any) -> Array:
    names = design.encoding.names
    by_name = isinstance(coef, Mapping) or (
        isinstance(coef, pd.Series) and not isinstance(coef.index, pd.RangeIndex)
    )
    if by_name:
        if set(coef.keys()) != set(names):
            raise OptionError(
                f"coef names {listing(coef.keys())}. Give exactly {listing(names, 40)}."
            )
        coef = [coef[name] for name in names]
    values = np.atleast_1d(coef)
    if (
        values.dtype.kind not in "fiub"
        or values.shape != (len(names),)
        or not np.isfinite(values).all()
    ):
        raise OptionError(
            f"coef={coef!r} must be {len(names)} finite number(s), for {listing(names, 40)}."
        )
    return values.astype(np.float64)
