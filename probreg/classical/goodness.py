"""The log-likelihood and deviances of a fit."""

import numpy as np

from probreg.arrays import Array
from probreg.classical.newton import likelihood, maximise
from probreg.design.build import Design
from probreg.tables.moments import Moments


def kernel(design: Design, coef: Array) -> float:
    family = design.family
    return float(
        design.rows.reduce(
            lambda b: (b.frequency * family.kernel(b.y, b.eta(coef), b.weight)).sum()
        )
    )


def loglik(design: Design, kernel: float, sigma: float = 1.0) -> float:
    totals = design.totals
    if sigma == 0:
        return np.inf
    return float(kernel / sigma**2 - totals.nobs * np.log(sigma) + totals.constant)


def deviance(design: Design, kernel: float) -> float:
    return max(2 * (design.totals.saturated - kernel), 0.0)


def null_deviance(design: Design) -> float:
    """With the offset and the weights, and the intercept if the model has one."""
    family, rows, totals = design.family, design.rows, design.totals
    if not design.intercept:
        return deviance(design, kernel(design, np.zeros(len(design.names))))
    if family.has_sigma:
        spread = rows.reduce(
            lambda b: Moments.of(b.y - b.offset, b.frequency * b.weight), size=2**16
        )
        return float(spread.squares)
    log_odds = np.log([totals.y / (totals.weight - totals.y)])
    if "offset" not in design.encoding.options:
        best = family.kernel(np.array([totals.y]), log_odds, np.array([totals.weight]))
        return deviance(design, float(best[0]))
    alone = likelihood(rows.columns(slice(1)), family)
    return deviance(design, maximise(alone, log_odds - design.moments[2].mean, np.eye(1)).value)
