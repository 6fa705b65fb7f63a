"""What a fit says of each smooth: how wiggly it is, and whether it differs from flat."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from probreg.arrays import Array
from probreg.inference.answer import Answer, PointAnswer, SampledAnswer
from probreg.inference.completions import parameters_in
from probreg.inference.uncertainty.draws import Draws
from probreg.model.layout import Curve
from probreg.model.names import curve_sd_name

_SLIGHT = 0.05  # degrees of freedom, which a test does without


def _sds(answer: Answer, curve: Curve) -> Array:
    """One for each draw, or the estimate."""
    number = answer.layout.curves.index(curve)
    if isinstance(answer, SampledAnswer):
        return answer.latent[curve_sd_name(number)].ravel()
    assert isinstance(answer, PointAnswer)
    return np.array([answer.smoothing[number]])


def _left_to_the_prior(answer: Answer, curve: Curve) -> tuple[Array, Array]:
    """The shares of their prior's variance that the data leave the wiggles, rising; and their axes."""
    if not _sds(answer, curve).any():
        return np.ones(curve.rank), np.eye(curve.rank)
    each = [answer]
    if (completions := answer.source.completions) is not None:
        each = [parameters_in(answer, number) for number in range(completions.count)]
    return np.linalg.eigh(np.mean([_covariance(one, curve) for one in each], axis=0))


def _covariance(answer: Answer, curve: Curve) -> Array:
    """Of the wiggles given their sd, in units of it."""
    sds, uncertainty = _sds(answer, curve), answer.uncertainty
    if isinstance(uncertainty, Draws):
        # Draws with nearly the same sd differ as they would given that sd.
        standard = (uncertainty.draws[:, curve.wiggles] / sds[:, None])[np.argsort(sds)]
        root = np.diff(standard, axis=0).T / np.sqrt(2 * (len(sds) - 1))
    else:
        root = uncertainty.root[curve.wiggles] / sds
    return root @ root.T


def edf(answer: Answer, curve: Curve) -> float:
    """The effective degrees of freedom: 1 for a straight line."""
    return 1 + max(float(np.sum(1 - _left_to_the_prior(answer, curve)[0])), 0.0)


def tested(answer: Answer, places: Any) -> Array:
    """The combinations of these coefficients that their joint test sets to zero.

    Of a curve's wiggles it takes only as many as the data can speak to.
    """
    layout, each = answer.layout, np.eye(len(places))
    found = [each[layout.curve_of[places] < 0]]
    for number, curve in enumerate(layout.curves):
        if (own := layout.curve_of[places] == number).any():
            left, axes = _left_to_the_prior(answer, curve)
            count = int(np.ceil(max(np.sum(1 - left**2) - _SLIGHT, 0)))
            found.append(axes[:, :count].T @ each[own])
    return np.vstack(found)


def quantities(answer: Answer, places: Any) -> Array:
    return tested(answer, places) @ [answer.uncertainty.parameter(int(j)) for j in places]


def smooths(answer: Answer) -> pd.DataFrame:
    curves = answer.layout.curves
    columns: dict[str, Any] = {
        "edf": [edf(answer, curve) for curve in curves],
        "k": [curve.rank + 2 for curve in curves],
        "sd": [np.median(_sds(answer, curve)) for curve in curves],
    }
    if isinstance(answer, PointAnswer) and answer.method != "map":
        columns["p_value"] = [_p_value(answer, curve) for curve in curves]
    return pd.DataFrame(columns, pd.Index([curve.name for curve in curves], name="term"))


def _p_value(answer: PointAnswer, curve: Curve) -> float:
    own = quantities(answer, np.arange(curve.coef.start, curve.coef.stop))
    (statistic, count), df = answer.wald.chi_squared(own), answer.wald.joint_df(own)
    return float(chdtrc(count, statistic) if np.isinf(df) else fdtrc(count, df, statistic / count))
