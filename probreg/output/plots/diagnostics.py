"""Plots that set a fit beside its rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.integrate import trapezoid
from scipy.special import ndtr

from probreg.arrays import Array
from probreg.errors import DataError, OptionError
from probreg.inference.answer import Answer, SampledAnswer
from probreg.inference.influence import influence as influence_of
from probreg.inference.predictions import fitted, observed
from probreg.inference.scores import Fitted, ranks
from probreg.numerics.rows import Block
from probreg.output.plots.axes import grid_along, held_values, in_bins, predictors, rows_to_show
from probreg.output.plots.bins import binned, grid_block
from probreg.output.plots.drawing import points
from probreg.output.plots.drawing.points import Axis
from probreg.output.plots.parameters import loo
from probreg.seeds import steady_rng

_LINES, _COVERAGE_DRAWS = 40, 200
_WIDE = 20  # a ratio of predictions at which most would crowd the left of a plain axis


def _events(answer: Answer, rows: Fitted) -> dict[str, tuple[Block, Array]]:
    chances = answer.kind.chances(rows.block.y, rows.mean)
    return {event: (replace(rows.block, y=y), chance) for event, (y, chance) in chances.items()}


def residuals(answer: Answer, x: Any = None, new: Any = None) -> Figure:
    family, (table, note) = answer.family, rows_to_show(answer, new, "plot('residuals')")
    rows = fitted(answer, table)
    given = None if x is None else predictors(answer, table, x, 1)[0]
    if not answer.kind.is_chance:
        block, rng = rows.block, steady_rng()
        scores = family.normal_scores(
            rng.random(len(block)), block.y, rows.eta, block.weight, **rows.parameters
        )
        unit = "in units of sigma" if family.normal_noise else "as a normal score"
        axis = given or Axis(f"predicted {answer.encoding.response}", rows.mean)
        skewed = not family.is_location and rows.mean.max() > _WIDE * rows.mean.min() > 0
        return points.residuals(axis, scores, block.frequency, unit, note, skewed and x is None)
    panels: list[tuple[str, Axis, pd.DataFrame]] = []
    for event, (block, chance) in _events(answer, rows).items():
        axis = given or Axis(f"predicted P({event})", chance)
        group = in_bins(block, axis, 40)
        panels.append((event, axis, binned(block, chance, axis.values, group)))
    return points.binned_residuals(panels, note)


def calibration(answer: Answer, new: Any = None) -> Figure:
    table, note = rows_to_show(answer, new, "plot('calibration')")
    if answer.kind.is_chance:
        events = _events(answer, fitted(answer, table))
        bins = {e: binned(b, p, p, in_bins(b, Axis(e, p), 10)) for e, (b, p) in events.items()}
        return points.calibration(bins, note)
    # A row lies inside every interval whose level exceeds twice its distance from the median.
    block = answer.encoding.block(table, *answer.encoding.options, response=True)
    below = _ranks(answer, block)
    levels = np.append(np.arange(1, 10) / 10, [0.95, 0.99])
    inside = block.frequency @ (2 * np.abs(below - 0.5)[:, None] <= levels)
    return points.coverage(answer.encoding.response, levels, inside / block.frequency.sum(), note)


def _ranks(answer: Answer, block: Block) -> Array:
    """The share of each row's predictive distribution that lies below its response."""
    family, uncertainty = answer.family, answer.uncertainty
    with np.errstate(divide="ignore", invalid="ignore"):
        if (
            family.has_mass(block.y, **block.known).any() or not family.has_twin
        ):  # jittered or simulated
            parameters = uncertainty.estimate.parameters(block)
            rng, eta = steady_rng(), uncertainty.eta(block)
            return ndtr(
                family.normal_scores(
                    rng.random(len(block)), block.y, eta, block.weight, **parameters
                )
            )
        etas, parameters = uncertainty.some_etas(block, _COVERAGE_DRAWS)
        shares = family.cdf(block.y[:, None], etas, block.weight[:, None], **parameters)
    return shares.mean(axis=1)


def boundary(answer: Answer, x: Any = None, new: Any = None) -> Figure:
    encoding, uncertainty = answer.encoding, answer.uncertainty
    if not answer.family.has_event:
        raise OptionError(
            f"The {answer.family.name} family has no boundary between two classes. Try plot('fit')."
        )
    table, note = rows_to_show(answer, new, "plot('boundary')")
    block = encoding.block(table, *encoding.options, response=True)
    share, axes = block.y / block.weight, predictors(answer, table, x, 2)
    held, where = held_values(answer, table, axes)
    labels = ["mostly failures", "mostly successes"]
    if encoding.classes is not None:
        labels = [f"{encoding.response} = {label}" for label in vars(encoding.classes).values()]
    if len(axes) == 1:  # the boundary is then a point, drawn across both classes
        axes.append(Axis("", (share > 0.5).astype(int), labels))
    (across, across_values), (up, up_values) = (grid_along(axis, 60) for axis in axes)
    varied = {
        axes[0].label: across_values * len(up),
        axes[1].label: [value for value in up_values for _ in across],
    }
    grid = grid_block(encoding, held, varied)
    coefs = np.vstack([uncertainty.values, uncertainty.some_draws(_LINES)])[:, answer.layout.coef]
    etas = grid.eta(coefs).T.reshape(-1, len(up), len(across)) - answer.family.even_odds
    return points.boundary((axes[0], axes[1]), (across, up), etas, share, labels, note + where)


def roc(answer: Answer, new: Any = None) -> Figure:
    family = answer.family
    if not answer.kind.is_chance:
        raise OptionError(
            f"The {family.name} family has no classes to tell apart. Try plot('fit')."
        )
    # Every row where that is possible, since a sample might hold few of a rare event.
    design = answer.source.design
    if new is None and (design is None or design.table is None):
        table, note = rows_to_show(answer, new, "plot('roc')")
    else:
        table, note = observed(answer, new, "plot('roc')", weighted=False, averaged=True), ""
    curves = {}
    for event, (block, chance) in _events(answer, fitted(answer, table)).items():
        tie, events = ranks(-chance), block.frequency * block.y
        true, false = (np.bincount(tie, each).cumsum() for each in (events, block.people - events))
        if true[-1] > 0 and false[-1] > 0:
            true, false = np.append(0, true / true[-1]), np.append(0, false / false[-1])
            curves[event] = false, true, trapezoid(true, false)
    if not curves:
        raise DataError(
            "plot('roc') needs rows of two classes, and these have one. Pass more rows."
        )
    if family.has_levels:
        note += "Each level is set against the rest. "
    if new is None:
        note += "These are the training rows, which flatter a model."
    return points.roc(curves, note)


def influence(answer: Answer) -> Figure:
    if isinstance(answer, SampledAnswer):
        return loo(answer)
    residual = "root deviance, standardised" if answer.family.has_levels else "studentized residual"
    return points.influence(influence_of(answer), residual)
