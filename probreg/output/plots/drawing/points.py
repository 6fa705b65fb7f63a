"""Plots that set a fit beside its data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import betaincinv, ndtri

from probreg.arrays import Array
from probreg.numerics.quartiles import Counted
from probreg.output.plots.drawing.canvas import (
    BLUE,
    GREY,
    ORANGE,
    PALETTE,
    RED,
    finish,
    for_each,
    in_full,
    legend,
    name_y,
    panels,
    ratio_scale,
    wrap,
)
from probreg.seeds import steady_rng

MOST_POINTS, _MOST_TICKS, _NAMED_ROWS = 2000, 25, 3


@dataclass(frozen=True)
class Axis:
    label: str
    values: Array  # for a factor, the number of each row's level
    levels: list[Any] | None = None
    is_dates: bool = False  # the values are days since 1970, as matplotlib's dates are

    def scattered(self, stream: int = 0) -> Array:
        """The values, with levels spread out so that their points do not hide each other."""
        jitter = steady_rng(stream).uniform(-0.2, 0.2, len(self.values))
        return self.values + (0 if self.levels is None else jitter)

    def name(self, axis: Any) -> None:
        axis.set_label_text(wrap(self.label, 60))
        if self.is_dates:
            axis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))
            axis.set_major_formatter(ConciseDateFormatter(locator))
        elif self.levels is None:
            in_full(axis, self.values, 7)
        if self.levels is not None:
            every = -(-len(self.levels) // _MOST_TICKS)
            labels = [wrap(level, 18) for level in self.levels[::every]]
            axis.set_ticks(range(0, len(self.levels), every), labels)


def dots(
    panel: Any, x: Array, y: Array, colour: Any = GREY, most: int = MOST_POINTS, faint: bool = False
) -> str:
    """Draw the points, or some of them, and say so if it is only some."""
    chosen = steady_rng().permutation(len(x))[:most]
    colour = colour if isinstance(colour, str) else colour[chosen]
    alpha = 0.3 if faint else 0.4 if len(x) > 600 else 0.7
    panel.scatter(x[chosen], y[chosen], s=14, c=colour, alpha=alpha, lw=0)
    return f" {len(chosen):,} of the points are drawn." if len(chosen) < len(x) else ""


def bulk(values: Array, *needed: float) -> tuple[float, float]:
    """Ends for an axis that hold what is `needed`, and all but the values that would dwarf the rest."""
    low, high = np.quantile(values, [0.02, 0.98])
    low, high = min([low, *needed]), max([high, *needed])
    reach = (high - low) / 2 or np.inf
    near = np.append(values[(values >= low - reach) & (values <= high + reach)], [low, high])
    return near.min(), near.max()


def residuals(
    x: Axis, standardised: Array, frequency: Array, unit: str, note: str, log: bool
) -> Figure:
    figure, (left, right) = panels(1, 2, (9.6, 3.8))
    note += dots(left, x.scattered(), standardised)
    left.axhline(0, color=BLUE)
    left.set_ylabel(f"residual, {unit}")
    x.name(left.xaxis)
    if log:
        ratio_scale(left, "x")
    total = frequency.sum()
    ranks = np.unique(np.linspace(0, total - 1, MOST_POINTS).astype(int))
    dots(right, ndtri((ranks + 0.5) / total), Counted.of(standardised, frequency).at(ranks))
    right.axline((0, 0), slope=1, color=BLUE)
    right.set(xlabel="normal quantile", ylabel="sorted residual")
    return finish(figure, note)


def binned_residuals(events: list[tuple[str, Axis, pd.DataFrame]], note: str) -> Figure:
    figure, axes = for_each(len(events), (7, 4))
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
    name_y(axes, "observed minus predicted share")
    return finish(figure, f"Rows are grouped; about 95% of groups should be in the band. {note}")


def calibration(events: dict[str, pd.DataFrame], note: str) -> Figure:
    figure, axes = for_each(len(events), (5.4, 5))
    for panel, (event, bins) in zip(axes, events.items()):
        count = bins.observed * bins.trials
        ends = (betaincinv(count + 0.5, bins.trials - count + 0.5, q) for q in (0.025, 0.975))
        panel.vlines(bins.predicted, *ends, color=BLUE, alpha=0.6)
        panel.plot(bins.predicted, bins.observed, "o", color=BLUE)
        both = [*panel.get_xlim(), *panel.get_ylim()]
        limits = min(both), max(both)
        panel.plot(limits, limits, color=GREY, ls="--", lw=1)
        panel.set(xlim=limits, ylim=limits)
        panel.set_xlabel(wrap(f"predicted P({event})", 55 if len(events) == 1 else 30))
    name_y(axes, "observed share")
    return finish(figure, f"Groups of rows with 95% intervals; the diagonal is perfect. {note}")


def roc(curves: dict[str, tuple[Array, Array, float]], note: str) -> Figure:
    """Each event has its rates of false and of true positives, and the area under them."""
    figure, (panel,) = panels(1, 1, (5.4, 5.4))
    for k, (false, true, _) in enumerate(curves.values()):
        panel.plot(false, true, color=PALETTE[k % len(PALETTE)], lw=2)
    labels = [f"{event}: AUC {area:.3f}" for event, (*_, area) in curves.items()]
    legend(figure, list(panel.lines), labels)
    panel.plot([0, 1], [0, 1], color=GREY, ls="--", lw=1)
    panel.set(xlabel="false positive rate (1 - specificity)")
    panel.set(ylabel="true positive rate (sensitivity)")
    return finish(figure, f"The diagonal is guessing. {note}")


def influence(rows: pd.DataFrame, residual: str) -> Figure:
    """`rows` is as `Fit.influence` gives it."""
    figure, (left, right) = panels(1, 2, (9.6, 3.9))
    leverage, studentized, cooks = rows[["leverage", "studentized", "cooks_distance"]].T.to_numpy()
    cooks, judged = np.nan_to_num(cooks), np.isfinite(studentized)
    extremes = [np.argsort(-each)[:100] for each in (cooks, leverage, np.abs(studentized))]
    even = np.linspace(0, len(rows) - 1, MOST_POINTS).astype(int)
    drawn = np.unique(np.concatenate([even, *extremes]))
    worst = [row for row in extremes[0][:_NAMED_ROWS] if judged[row]]
    colours = np.where(np.isin(drawn, worst), RED, BLUE)
    sizes = 8 + 220 * cooks[drawn] / (cooks.max() or 1)
    left.scatter(leverage[drawn], studentized[drawn], sizes, colours, alpha=0.5, lw=0)
    left.axhline(0, color=GREY, lw=0.8)
    left.axvline(2 * leverage.mean(), color=GREY, lw=0.8, ls="--")
    left.set(xlabel="leverage", ylabel=residual)
    right.vlines(drawn + 1, 0, cooks[drawn], colours, lw=1)
    right.set(xlabel="row, in order", ylabel="Cook's distance")
    for k, row in enumerate(sorted(worst, key=lambda row: studentized[row])):
        name, style = wrap(rows.index[row], 20), {"textcoords": "offset points", "fontsize": 8}
        left.annotate(name, (leverage[row], studentized[row]), (9, 9 * k - 12), **style)
        side = sorted(worst).index(row) - (len(worst) - 1) / 2  # apart, should they be neighbours
        right.annotate(name, (row + 1, cooks[row]), (14 * side, 2), ha="center", **style)
    left.margins(0.08)
    left.locator_params(axis="x", nbins=5)
    note = "A circle grows with Cook's distance, and the largest are named by their index. "
    note += "The dashed line is twice the mean leverage."
    if not judged.all():
        note += f" {np.sum(~judged):,} row(s) decide a coefficient alone, so have no residual."
    if len(drawn) < len(rows):
        note += f" {len(drawn):,} rows are drawn, with the most extreme."
    return finish(figure, note)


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
    note += dots(panel, axes[0].scattered(), axes[1].scattered(1), colours)
    axes[0].name(panel.xaxis)
    axes[1].name(panel.yaxis)
    handles = [Line2D([], [], color=colour, marker="o", ls="") for colour in (BLUE, ORANGE)]
    handles += [Line2D([], [], color="k", lw=2), Line2D([], [], color="k", lw=0.7, alpha=0.4)]
    legend(figure, handles, [*classes, "P = 0.5", "plausible lines"])
    return finish(figure, note)
