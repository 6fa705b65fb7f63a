"""The data among data sets that are simulated from the posterior or the prior."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator
from scipy.ndimage import gaussian_filter1d

from probreg.arrays import Array
from probreg.output.plots.drawing.canvas import (
    BLUE,
    finish,
    for_each,
    legend,
    name_y,
    panels,
    tick,
    wrap,
)
from probreg.output.plots.drawing.points import bulk

Steps = tuple[Array, Array]  # rising values, and the share of rows above each

_GRID, _MOST_LINES, _MOST_STEPS = 400, 50, 500
_FAR_WIDER = 30  # than the data, for simulations to need a log scale


def _titled(axes: list[Any], titles: Any, x: str, y: str) -> None:
    for panel, title in zip(axes, titles):
        panel.set_title(wrap(title), fontsize=10)
        panel.set_xlabel(wrap(x, 70 if len(axes) == 1 else 34))
    name_y(axes, y)


def _observed_and_simulated(figure: Figure, simulated: str = "simulated") -> None:
    handles = [Line2D([], [], color="k"), Line2D([], [], color=BLUE, alpha=0.6)]
    legend(figure, handles, ["observed", simulated])


def densities(response: str, groups: Mapping[str, tuple[Array, Array]], note: str) -> Figure:
    """Each group has its observations, and data sets by simulated ones."""
    figure, axes = for_each(len(groups), (7, 4))
    observed, simulated = (np.concatenate(each, axis=-1) for each in zip(*groups.values()))
    low, high = bulk(observed, *np.quantile(simulated, [0.005, 0.995]))
    edges = np.linspace(low, high if high > low else low + 1, _GRID + 1)
    middles = (edges[1:] + edges[:-1]) / 2
    for panel, (own, replicas) in zip(axes, groups.values()):
        # Silverman's width, from the simulations, so that it exists for a group of one row.
        quartiles = np.quantile(replicas, [0.25, 0.75])
        width = 0.9 * np.ptp(quartiles) / 1.34 * len(own) ** -0.2
        panel.plot(middles, _density(replicas, edges, width).T, color=BLUE, alpha=0.2, lw=0.8)
        panel.plot(middles, _density(own[None], edges, width)[0], color="k")
        panel.set(yticks=[], ylim=(0, None))
        panel.xaxis.set_major_locator(MaxNLocator(8 if len(axes) == 1 else 4))
    _titled(axes, groups, response, "density")
    _observed_and_simulated(figure)
    if beyond := np.sum((observed < low) | (observed > high)):
        note += f" The axis leaves out {beyond:,} far observation(s)."
    return finish(figure, note)


def _density(samples: Array, edges: Array, width: float) -> Array:
    """Reflected at the ends, so that none of a positive response leaks below zero."""
    step = edges[1] - edges[0]
    counts = np.array([np.histogram(sample, edges)[0] for sample in samples])
    return gaussian_filter1d(counts / samples.shape[1] / step, max(width / step, 0.5))


def shares_above(
    response: str, groups: Mapping[str, tuple[Steps, list[Steps]]], is_time: bool, note: str
) -> Figure:
    """Each group has its observed curve, and simulated ones."""
    figure, axes = for_each(len(groups), (7, 4), share=True)
    values = np.concatenate([own[0] for own, _ in groups.values()])
    start, end = (min(values.min(), 0), values.max()) if is_time else bulk(values)
    margin = 0.02 * (end - start) or 1.0

    def draw(panel: Any, curve: Steps, **style: Any) -> None:
        panel.step(
            np.append(start - margin, curve[0]), np.append(1, curve[1]), where="post", **style
        )

    for panel, (own, replicas) in zip(axes, groups.values()):
        for replica in replicas:
            draw(panel, replica, color=BLUE, alpha=0.2, lw=0.8)
        draw(panel, own, color="k")
        panel.set(xlim=(start - margin, end + margin), ylim=(0, 1.02))
        panel.xaxis.set_major_formatter(FuncFormatter(tick))
    _titled(axes, groups, response, "share without the event" if is_time else "share of rows above")
    _observed_and_simulated(figure)
    if is_time:
        note = f"Kaplan-Meier curves. The simulated times are censored as the data are. {note}"
    return finish(figure, note)


def shares(event: str, groups: Mapping[str, tuple[pd.DataFrame, Array]], note: str) -> Figure:
    """For a yes or no, whose overall histogram always fits: the share of events in each bin."""
    figure, axes = for_each(len(groups), (7, 4), share=True)
    for panel, (bins, replicas) in zip(axes, groups.values()):
        panel.plot(bins.predicted, replicas.T, ".-", color=BLUE, alpha=0.15, lw=0.8)
        panel.plot(bins.predicted, bins.observed, "o-", color="k")
    _titled(axes, groups, f"predicted P({event})", "share of events")
    _observed_and_simulated(figure)
    return finish(figure, f"Rows are grouped by their prediction. {note}")


def rootogram(
    response: str, groups: Mapping[str, pd.DataFrame], labels: list[Any] | None, note: str
) -> Figure:
    figure, axes = for_each(len(groups), (7, 4))
    for panel, bars in zip(axes, groups.values()):
        step = bars.index[1] - bars.index[0] if len(bars) > 1 else 1
        panel.bar(bars.index, bars.observed, 0.85 * step, color="#ccc", label="observed")
        panel.vlines(bars.index, bars.lower, bars.upper, color=BLUE, alpha=0.6)
        style = {"ms": 4 if len(axes) == 1 else 2.5, "label": "simulated, with 95% range"}
        panel.plot(bars.index, bars.expected, "o", color=BLUE, **style)
        if labels is None:
            panel.set_yscale("function", functions=(lambda v: np.sqrt(np.maximum(v, 0)), np.square))
            _tick_counts(panel, bars, 5 if len(axes) == 1 else 3)
        else:
            panel.set_xticks(range(len(labels)), [wrap(label, 14) for label in labels])
        panel.set_ylim(0)
    _titled(axes, groups, response, "rows" if labels else "rows, on a square-root scale")
    legend(figure, *axes[0].get_legend_handles_labels())
    if any(np.any(bars.most > bars.least) for bars in groups.values()):
        has_zero = any(0 in bars.index for bars in groups.values())
        note += f" A bar holds several counts{', but zero has its own' if has_zero else ''}."
    return finish(figure, note if labels else f"{note} The last bar holds all larger counts too.")


def _tick_counts(panel: Any, bars: pd.DataFrame, most: int) -> None:
    """The last bar holds the whole tail, and would look astray without a tick that says so."""
    first, last = bars.index[[0, -1]]
    step = bars.index[1] - first if len(bars) > 1 else 1
    ticks = MaxNLocator(most, integer=True).tick_values(first / step, last / step) * np.array(step)
    ticks = ticks[(ticks >= first) & (ticks < last - (last - first) / (most + 1))]
    ends = bars.loc[ticks, ["least", "most"]].to_numpy()
    labels = ["\u2013".join(map(tick, np.unique(each))) for each in ends]
    panel.set_xticks([*ticks, last], [*labels, f"{tick(bars.least.iloc[-1])}+"])


def prior_responses(response: str, observed: Array, replicas: Array, note: str) -> Figure:
    """As cumulative shares, since a prior's data sets differ too much in scale for densities."""
    figure, (panel,) = panels(1, 1, (7, 4))
    ranks = np.unique(np.linspace(0, len(observed) - 1, _MOST_STEPS).astype(int))
    heights, ranks = np.append(0, ranks + 1) / len(observed), np.append(0, ranks)
    lines = np.sort(replicas[:_MOST_LINES])[:, ranks]
    panel.step(lines.T, heights, where="post", color=BLUE, alpha=0.25, lw=0.8)
    panel.step(np.sort(observed)[ranks], heights, where="post", color="k", lw=2)
    least, most = observed.min(), observed.max()
    low, high = np.quantile(replicas, [0.01, 0.99], method="nearest")
    low, high = min(low, least), max(high, most)
    if low >= 0 and high > _FAR_WIDER * most > 0:
        panel.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(observed[observed > 0].min())))
        panel.xaxis.get_major_locator().set_params(numticks=5)
        panel.xaxis.set_major_formatter(FuncFormatter(tick))
        panel.set_xlim(0, high)
    elif high > low:
        panel.set_xlim(low - 0.02 * (high - low), high + 0.02 * (high - low))
    _titled([panel], [""], response, "share of rows at or below")
    _observed_and_simulated(figure, "simulated from the priors")
    return finish(
        figure,
        f"Each line is a data set. Of the simulated values, {np.mean(replicas < least):.0%} are "
        f"below every observed one, and {np.mean(replicas > most):.0%} above. {note}",
    )


def prior_chances(events: Mapping[str, tuple[float, Array]], note: str) -> Figure:
    """Each event has its observed share, and its probability for every row and draw."""
    figure, axes = for_each(len(events), (7, 4))
    for panel, (event, (share, chances)) in zip(axes, events.items()):
        top = min(1.0, 1.2 * max(share, np.quantile(chances, 0.995))) or 1.0
        style = {"color": BLUE, "alpha": 0.6, "label": "under the priors"}
        panel.hist(chances.ravel(), 40, range=(0, top), density=True, **style)
        panel.axvline(share, color="k", lw=2, label="observed share")
        panel.set(xlabel=wrap(f"P({event})", 70 if len(axes) == 1 else 30), yticks=[])
    axes[0].set_ylabel("density")
    legend(figure, *axes[0].get_legend_handles_labels())
    return finish(figure, f"Every row's probability, under each draw from the priors. {note}")
