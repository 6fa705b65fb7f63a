"""The model at parameters of the user's choosing: its likelihood, and simulated responses."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from probreg.arrays import Array
from probreg.classical import goodness
from probreg.design.build import Design
from probreg.errors import OptionError, listing
from probreg.seeds import generator


def loglik(design: Design, coef: Any, sigma: Any) -> float:
    values, sigma = _coefficients(design, coef), _sigma(design, sigma)
    return goodness.loglik(design, goodness.kernel(design, values), sigma)


def simulate(design: Design, coef: Any, sigma: Any, seed: Any) -> pd.Series:
    values, sigma = _coefficients(design, coef), _sigma(design, sigma)
    table, block = design.whole("simulate()")
    drawn = design.family.simulate(generator(seed), block.eta(values), block.weight, sigma)
    return pd.Series(drawn, table.index, name=design.encoding.response)


def _coefficients(design: Design, coef: Any) -> Array:
    names = design.names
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


def _sigma(design: Design, sigma: Any) -> float:
    if not design.family.has_sigma:
        if sigma is not None:
            raise OptionError("A logistic model has no sigma. Leave it out.")
        return 1.0
    if not isinstance(sigma, Real) or not 0 < float(sigma) < np.inf:
        raise OptionError(f"sigma={sigma!r}: a linear model needs the noise's sd, above zero.")
    return float(sigma)
