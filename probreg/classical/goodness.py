"""The log-likelihood and deviances of a fit."""

from dataclasses import dataclass, replace

import numpy as np

from probreg.arrays import Array
from probreg.classical.likelihood import likelihood
from probreg.data.design.design import Design
from probreg.model.predictors import Predictors
from probreg.numerics.moments import Moments
from probreg.numerics.newton import maximise
from probreg.numerics.rows import Block, Rows

_ROWS = 65_536


@dataclass(frozen=True)
class Goodness:
    loglik: float | None
    deviance: float
    null_deviance: float
    within_deviance: float | None = None  # of a linear model's absorbed factors alone


def of_least_squares(design: Design, rss: float) -> Goodness:
    """With sigma where the likelihood is highest."""
    nobs = design.totals.nobs
    loglik = -nobs / 2 * (1 + np.log(rss / nobs)) + design.totals.constant if rss else np.inf
    if not design.intercept:
        null = design.rows.reduce(lambda b: b.counted(b.weight) @ (b.y - b.offset) ** 2, size=_ROWS)
    else:
        null = design.rows.reduce(
            lambda b: Moments.of(b.y - b.offset, b.counted(b.weight)), size=_ROWS
        ).squares
    return Goodness(float(loglik), rss, float(null))


def at(design: Design, values: Array) -> Goodness:
    family, predictors = design.family, Predictors(design.layout, values)

    def sums(block: Block) -> tuple[float, float]:
        eta, parameters = predictors.at(block)
        given = block.y, eta, block.weight
        deviance = block.counted(family.deviance(*given, **parameters)).sum()
        if design.encoding.is_least_squares:
            return 0.0, deviance
        return block.counted(family.kernel(*given, **parameters)).sum(), deviance

    with np.errstate(all="ignore"):
        kernel, deviance = design.rows.reduce(sums)
    if design.encoding.is_least_squares:
        return of_least_squares(design, float(deviance))
    if np.isnan(deviance) or design.further:  # rows with other dispersions share no scale
        return Goodness(float(kernel + design.totals.constant), np.nan, np.nan)
    null = null_deviance(design, values)
    return Goodness(float(kernel + design.totals.constant), max(float(deviance), 0.0), null)


def null_deviance(design: Design, values: Array) -> float:
    """With the offset, the weights and any intercept. Other parameters keep the fit's values."""
    family, totals, rows = design.family, design.totals, design.rows.columns(slice(1))
    layout = replace(design.layout, columns=design.layout.columns[:1])
    parameters = design.layout.split(values)[1]
    point = layout.unconstrain(layout.join(np.zeros(layout.coef.stop), parameters))
    if design.intercept:
        searched, basis = rows, np.eye(layout.size)[:, layout.intercepts[0]]
        if family.pools_trials and "offset" not in design.encoding.options:
            trials = {"trials": np.array([totals.weight])}
            searched = Rows.of(Block(np.ones((1, 1)), np.array([totals.y]), trials))
        else:
            point[layout.coef], basis = design.baseline.eta, basis * design.baseline.unit
            if layout.used.start:
                point = design.baseline_point()[design.layout.rest]
        point = maximise(likelihood(searched, family, layout), point, basis).point
    null = Predictors(layout, layout.constrain(point))

    def deviance(block: Block) -> float:
        eta, parameters = null.at(block)
        each = family.deviance(block.y, eta, block.weight, **parameters)
        return block.counted(each).sum()

    with np.errstate(all="ignore"):
        return float(rows.reduce(deviance, size=_ROWS))
