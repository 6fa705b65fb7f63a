"""The model at parameters of the user's choosing: its likelihood, and simulated responses."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from probreg.arrays import Array
from probreg.design.design import Design
from probreg.errors import OptionError, listing
from probreg.generative.checks import check_twin, likelihood_only
from probreg.seeds import generator


def loglik(design: Design, coef: Any, sigma: Any, parameters: Any) -> float:
    point = design.layout.unconstrain(_values(design, coef, sigma, parameters))
    density = likelihood_only(design.family, design.layout)
    return float(design.rows.reduce(lambda block: density.log_likelihood(point, block)))


def simulate(design: Design, coef: Any, sigma: Any, parameters: Any, seed: Any) -> pd.Series:
    values, family = _values(design, coef, sigma, parameters), design.family
    table, block = design.whole("simulate()")
    check_twin(design, values[None])
    coef, parameters = design.layout.split(values)
    drawn = family.simulate(generator(seed), block.eta(coef), block.weight, **parameters)
    if family.has_levels:
        drawn = pd.Series(family.levels).take(drawn).array
    return pd.Series(drawn, table.index, name=design.encoding.response)


def _values(design: Design, coef: Any, sigma: Any, parameters: Any) -> Array:
    layout, family = design.layout, design.family
    if not isinstance(parameters, Mapping | pd.Series | None):
        raise OptionError(f"parameters={parameters!r} must be a dict by name, like {{'nu': 4}}.")
    given = {} if parameters is None else dict(parameters)
    if sigma is not None:
        if "sigma" in given:
            raise OptionError("Sigma is given twice, as sigma= and in parameters=. Remove one.")
        given["sigma"] = sigma
    names = layout.names[layout.rest]
    if unknown := [name for name in given if name not in names]:
        raise OptionError(f"A {family.name} model has no {unknown[0]}. Leave it out.")
    numbers = [given[name] if isinstance(given.get(name), Real) else np.nan for name in names]
    values = np.concatenate([_coefficients(design, coef), numbers])
    with np.errstate(all="ignore"):
        point = layout.unconstrain(values)
    for parameter, place in layout.blocks.items():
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
