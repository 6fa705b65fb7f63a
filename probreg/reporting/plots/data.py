"""Plots that set a fit beside its data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import betaincinv, ndtri

from probreg.analysis.quartiles import Counted
from probreg.arrays import Array
from probreg.reporting.plots.canvas import BLUE, GREY, ORANGE, PALETTE, RED, finish, panels, wrap

_MOST_POINTS, _MOST_TICKS = 2000, 25


@dataclass(frozen=True)
class Axis:
    label: str
    values: Array  # for a factor, the number of each row's level
    levels: list[Any] | None = None

    def scattered(self, seed: int = 0) -> Array:
        """The values, with levels spread out so that their points do not hide each other."""
        jitter = np.random.default_rng(seed).uniform(-0.2, 0.2, len(self.values))
        return self.values + (0 if self.levels is None else jitter)

    def name(self, axis: Any) -> None:
        axis.set_label_text(wrap(self.label, 60))
        if self.levels is not None:
            every = -(-len(self.levels) // _MOST_TICKS)
            crowded = axis.axis_name == "x" and len(self.levels) > 6
            labels = [wrap(level, 18) for level in self.levels[::every]]
            axis.set_ticks(range(0, len(self.levels), every), labels, rotation=90 * crowded)


def _dots(panel: Any, x: Array, y: Array, colour: Any = GREY) -> str:
    """Draw the points, or some of them, and say so if it is only some."""
    chosen = np.random.default_rng(0).permutation(len(x))[:_MOST_POINTS]
    colour = colour if isinstance(colour, str) else colour[chosen]
    panel.scatter(x[chosen], y[chosen], s=14, c=colour, alpha=0.4 if len(x) > 600 else 0.7, lw=0)
    return f" {len(chosen):,} of the points are drawn." if len(chosen) < len(x) else ""


def fit(x: Axis, y: Axis, grid: Array, mean: Array, spread: Array | None, note: str) -> Figure:
    """`mean` and `spread` are grid points by estimate, lower and upper."""
    figure, (panel,) = panels(1, 1, (7, 4.4))
    note += _dots(panel, x.scattered(), y.values)
    bands = [(mean, 0.35, "95% interval of the mean"), (spread, 0.12, "95% of observations")]
    for band, alpha, label in bands[: 1 + (spread is not None)]:
        assert band is not None
        if x.levels is None:
            panel.fill_between(grid, *band.T[1:], color=BLUE, alpha=alpha, lw=0, label=label)
        else:
            panel.vlines(grid, *band.T[1:], color=BLUE, alpha=2 * alpha, lw=7, label=label)
    panel.plot(grid, mean[:, 0], "-" if x.levels is None else "D", color=BLUE, label="prediction")
    x.name(panel.xaxis)
    y.name(panel.yaxis)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9)
    return finish(figure, note)


def residuals(x: Axis, standardised: Array, frequency: Array, unit: str, note: str) -> Figure:
    figure, (left, right) = panels(1, 2, (9.6, 3.8))
    note += _dots(left, x.scattered(), standardised)
    left.axhline(0, color=BLUE)
    left.set_ylabel(f"residual, {unit}")
    x.name(left.xaxis)
    total = frequency.sum()
    ranks = np.unique(np.linspace(0, total - 1, _MOST_POINTS).astype(int))
    _dots(right, ndtri((ranks + 0.5) / total), Counted.of(standardised, frequency).at(ranks))
    right.axline((0, 0), slope=1, color=BLUE)
    right.set(xlabel="normal quantile", ylabel="sorted residual")
    return finish(figure, note)


def fit_levels(
    x: Axis, response: str, levels: list[Any], grid: Array, chances: Array, note: str
) -> Figure:
    """`chances` is grid points by levels by estimate, lower and upper."""
    figure, (panel,) = panels(1, 1, (7, 4.4))
    for k, level in enumerate(levels):
        (estimate, *ends), colour = chances[:, k].T, PALETTE[k % len(PALETTE)]
        if x.levels is None:
            panel.fill_between(grid, *ends, color=colour, alpha=0.15, lw=0)
            panel.plot(grid, estimate, color=colour, label=wrap(level, 18))
        else:
            beside = grid + 0.6 * ((k + 0.5) / len(levels) - 0.5)
            panel.vlines(beside, *ends, color=colour, lw=2)
            panel.plot(beside, estimate, "o", color=colour, label=wrap(level, 18))
    x.name(panel.xaxis)
    panel.set(ylabel=wrap(f"probability of each level of {response}", 50), ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=min(len(levels), 6), frameon=False, fontsize=9)
    return finish(figure, f"With 95% intervals. {note}")


def _for_each(count: int, alone: tuple[float, float]) -> Any:
    """One panel of that size, or a grid of small ones."""
    columns = min(count, 3)
    rows = -(-count // columns)
    return panels(rows, columns, alone if count == 1 else (3.3 * columns, 3 * rows + 0.3), count)


def binned_residuals(events: list[tuple[str, Axis, pd.DataFrame]], note: str) -> Figure:
    figure, axes = _for_each(len(events), (7, 4))
    for panel, (event, x, bins) in zip(axes, events):
        gap, reach = bins.observed - bins.predicted, 1.96 * bins.se
        if x.levels is None and len(bins) > 2:
            panel.fill_between(bins.position, -reach, reach, color=BLUE, alpha=0.15, lw=0)
        else:
            panel.vlines(bins.position, -reach, reach, color=BLUE, alpha=0.2, lw=14)
        panel.axhline(0, color=BLUE)
        panel.scatter(bins.position, gap, c=np.where(gap.abs() > reach, RED, "#333"), s=22)
        x.name(panel.xaxis)
        if len(events) > 1:
            panel.set_title(wrap(event), fontsize=10)
    axes[0].set_ylabel("observed minus predicted share")
    return finish(figure, f"Rows are grouped; about 95% of groups should be in the band. {note}")


def calibration(events: dict[str, pd.DataFrame], note: str) -> Figure:
    figure, axes = _for_each(len(events), (5.4, 5))
    for panel, (event, bins) in zip(axes, events.items()):
        count = bins.observed * bins.trials
        ends = (betaincinv(count + 0.5, bins.trials - count + 0.5, q) for q in (0.025, 0.975))
        panel.vlines(bins.predicted, *ends, color=BLUE, alpha=0.6)
        panel.plot(bins.predicted, bins.observed, "o", color=BLUE)
        panel.plot([0, 1], [0, 1], color=GREY, ls="--", lw=1)
        panel.set_xlabel(wrap(f"predicted P({event})", 55 if len(events) == 1 else 30))
    axes[0].set_ylabel("observed share")
    return finish(figure, f"Groups of rows with 95% intervals; the diagonal is perfect. {note}")


def coverage(response: str, levels: Array, covered: Array, note: str) -> Figure:
    figure, (panel,) = panels(1, 1, (5.4, 5))
    panel.plot([0, 1], [0, 1], color=GREY, ls="--", lw=1)
    panel.plot(levels, covered, "o-", color=BLUE)
    panel.set(
        xlabel="level of the prediction interval", ylabel=wrap(f"share of {response} inside", 50)
    )
    return finish(figure, f"The diagonal is perfect. {note}")


def boundary(
    axes: tuple[Axis, Axis],
    grids: tuple[Array, Array],
    etas: Array,
    observed: Array,
    classes: list[str],
    note: str,
) -> Figure:
    """`etas` holds log-odds on the grid: the estimate's first, then plausible ones."""
    figure, (panel,) = panels(1, 1, (7, 5.4))
    for i, eta in reversed(list(enumerate(etas))):
        if eta.min() < 0 < eta.max():
            style = {"linewidths": 0.7, "alpha": 0.18} if i else {"linewidths": 2}
            panel.contour(*grids, eta, [0], colors="k", **style)
    if not etas[0].min() < 0 < etas[0].max():
        note += " The estimate gives one class everywhere in this plane."
    shade = panel.contourf(*grids, etas[0] > 0, [-1, 0.5, 2], colors=[BLUE, ORANGE], alpha=0.07)
    shade.set_zorder(0)
    panel.use_sticky_edges = False
    panel.margins(0.02)
    colours = np.where(observed > 0.5, ORANGE, BLUE)
    note += _dots(panel, axes[0].scattered(), axes[1].scattered(1), colours)
    axes[0].name(panel.xaxis)
    axes[1].name(panel.yaxis)
    handles = [Line2D([], [], color=colour, marker="o", ls="") for colour in (BLUE, ORANGE)]
    handles += [Line2D([], [], color="k", lw=2), Line2D([], [], color="k", lw=0.7, alpha=0.4)]
    labels = [*(wrap(name, 24) for name in classes), "P = 0.5", "plausible lines"]
    figure.legend(handles, labels, loc="outside upper center", ncols=4, frameon=False, fontsize=9)
    return finish(figure, note)
