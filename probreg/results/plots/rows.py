"""Plots that set a fit beside its rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import ndtr

from probreg.analysis import checks
from probreg.analysis.scales import Scale
from probreg.analysis.scores import Fitted
from probreg.arrays import Array
from probreg.design.rows import Block
from probreg.errors import OptionError
from probreg.reporting.plots import data, draws
from probreg.reporting.plots.data import Axis
from probreg.reporting.text import number
from probreg.results.answer import Answer
from probreg.results.plots.axes import MOST_ROWS, grid_along, held_values, predictors, rows_to_show
from probreg.results.questions import fitted

_REPLICAS, _COUNT_REPLICAS, _LINES, _COVERAGE_DRAWS = 50, 200, 40, 200


def fit(answer: Answer, x: Any = None, new: Any = None) -> Figure:
    encoding, family = answer.encoding, answer.family
    table, note = rows_to_show(answer, new, "plot('fit')")
    (axis,) = predictors(answer, table, x, 1)
    positions, values = grid_along(axis, 100)
    if axis.levels is not None:
        positions, values = np.arange(len(axis.levels)), axis.levels
    held, where = held_values(answer, table, [axis])
    grid, scale = checks.grid_block(encoding, held, {axis.label: values}), Scale(family)
    block = encoding.block(table, *encoding.options, response=True)
    mean, spread = answer.uncertainty.predict(scale, grid, 0.95, noisy=False), None
    if family.has_levels:
        return data.fit_levels(
            axis, encoding.response, list(family.levels), positions, mean, note + where
        )
    y = Axis(encoding.response, block.y)
    if family.has_event:
        y = Axis(f"P({answer.source.event})", block.y / block.weight)
    elif (exposure := encoding.options.get("exposure")) not in (None, axis.label):
        size = float(held[exposure])
        y = Axis(
            f"{y.label} per {number(size)} of {exposure}",
            y.values * size / block.extras["exposure"],
        )
    elif not block.has_weight and not where:
        spread = answer.uncertainty.predict(scale, grid, 0.95, noisy=True)
    return data.fit(axis, y, positions, mean, spread, note + where)


def _groups(block: Block, along: Array, most: int) -> Array:
    people = block.people
    return checks.bins(along, people, int(np.clip(people.sum() ** 0.5 / 1.5, 3, most)))


def _events(answer: Answer, rows: Fitted) -> dict[str, tuple[Block, Array]]:
    """Each event that the model gives a probability: its counts, and that probability."""
    if answer.family.has_event:
        return {answer.source.event: (rows.block, rows.mean)}
    return {
        f"{answer.encoding.response} = {level}": (
            replace(rows.block, y=rows.block.y == k),
            rows.mean[:, k],
        )
        for k, level in enumerate(answer.family.levels)
    }


def residuals(answer: Answer, x: Any = None, new: Any = None) -> Figure:
    family, (table, note) = answer.family, rows_to_show(answer, new, "plot('residuals')")
    rows = fitted(answer, table)
    given = None if x is None else predictors(answer, table, x, 1)[0]
    if not (family.has_event or family.has_levels):
        block, rng = rows.block, np.random.default_rng(0)
        scores = family.normal_scores(rng, block.y, rows.eta, block.weight, **rows.parameters)
        unit = "in units of sigma" if family.normal_noise else "as a normal score"
        axis = given or Axis(f"predicted {answer.encoding.response}", rows.mean)
        return data.residuals(axis, scores, block.frequency, unit, note)
    panels: list[tuple[str, Axis, pd.DataFrame]] = []
    for event, (block, chance) in _events(answer, rows).items():
        axis = given or Axis(f"predicted P({event})", chance)
        group = _groups(block, axis.values, 40)
        if axis.levels is not None:
            group = np.unique(axis.values, return_inverse=True)[1]
        panels.append((event, axis, checks.binned(block, chance, axis.values, group)))
    return data.binned_residuals(panels, note)


def calibration(answer: Answer, new: Any = None) -> Figure:
    family, (table, note) = answer.family, rows_to_show(answer, new, "plot('calibration')")
    if family.has_event or family.has_levels:
        events = _events(answer, fitted(answer, table))
        bins = {e: checks.binned(b, p, p, _groups(b, p, 10)) for e, (b, p) in events.items()}
        return data.calibration(bins, note)
    # A row lies inside every interval whose level exceeds twice its distance from the median.
    block = answer.encoding.block(table, *answer.encoding.options, response=True)
    below = _ranks(answer, block)
    levels = np.append(np.arange(1, 10) / 10, [0.95, 0.99])
    inside = block.frequency @ (2 * np.abs(below - 0.5)[:, None] <= levels)
    return data.coverage(answer.encoding.response, levels, inside / block.frequency.sum(), note)


def _ranks(answer: Answer, block: Block) -> Array:
    """The share of each row's predictive distribution that lies below its response."""
    family, layout, uncertainty = answer.family, answer.layout, answer.uncertainty
    with np.errstate(divide="ignore", invalid="ignore"):
        if family.discrete or not family.has_twin:  # whose ranks are jittered or simulated
            coef, parameters = layout.split(uncertainty.values)
            rng, eta = np.random.default_rng(0), block.eta(coef)
            return ndtr(family.normal_scores(rng, block.y, eta, block.weight, **parameters))
        coefs, parameters = layout.split(uncertainty.some_draws(_COVERAGE_DRAWS))
        shares = family.cdf(block.y[:, None], block.eta(coefs), block.weight[:, None], **parameters)
    return shares.mean(axis=1)


def boundary(answer: Answer, x: Any = None, new: Any = None) -> Figure:
    encoding, uncertainty = answer.encoding, answer.uncertainty
    if not answer.family.has_event:
        raise OptionError(
            f"A {answer.family.name} model has no boundary between two classes. Try plot('fit')."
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
    grid = checks.grid_block(encoding, held, varied)
    coefs = np.vstack([uncertainty.values, uncertainty.some_draws(_LINES)])
    etas = grid.eta(coefs).T.reshape(-1, len(up), len(across)) - answer.family.even_odds
    return data.boundary((axes[0], axes[1]), (across, up), etas, share, labels, note + where)


def ppc(answer: Answer, new: Any = None) -> Figure:
    encoding, family, rng = answer.encoding, answer.family, np.random.default_rng(0)
    table, note = rows_to_show(answer, new, "plot('ppc')")

    def replicas(block: Block, weight: Array, count: int) -> Array:
        coefs, parameters = answer.layout.split(answer.uncertainty.some_draws(count))
        return family.simulate(rng, block.eta(coefs), weight[:, None], **parameters).T

    if family.has_event:
        rows = fitted(answer, table)
        group = _groups(rows.block, rows.mean, 10)
        bins = checks.binned(rows.block, rows.mean, rows.mean, group)
        counts = replicas(rows.block, rows.block.people, _REPLICAS)
        shares = np.array([np.bincount(group, row) for row in counts]) / bins.trials.to_numpy()
        return draws.ppc_shares(answer.source.event, bins, shares, note)
    block = _one_by_one(encoding.block(table, *encoding.options, response=True))
    if not family.discrete:
        simulated = replicas(block, block.weight, _REPLICAS)
        if not family.normal_noise:  # a few wild values would flatten the density of the rest
            low, high = np.quantile(np.append(simulated, block.y), [0.005, 0.995])
            low, high = min(low, block.y.min()), max(high, block.y.max())
            simulated = np.clip(simulated, low, high)
        return draws.ppc(encoding.response, block.y, simulated, note)
    bars = checks.rootogram(block, replicas(block, block.weight, _COUNT_REPLICAS))
    return draws.rootogram(encoding.response, bars, list(family.levels) or None, note)


def _one_by_one(block: Block) -> Block:
    """A row for each observation, or for an even sample of them."""
    total = block.frequency.sum()
    count = int(min(total, MOST_ROWS))
    chosen = np.searchsorted(np.cumsum(block.frequency), np.arange(0.5, count) * total / count)
    return block[chosen].with_extras(frequencies=np.ones(count))
