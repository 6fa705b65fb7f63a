"""The coefficients of one model or several, on one axis."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from probreg.reporting.cells import with_interval
from probreg.reporting.plots.canvas import (
    GREY,
    PALETTE,
    finish,
    legend,
    panels,
    ratio_scale,
    tick,
    wrap,
)

Cell = tuple[float, float, float] | None  # estimate, lower and upper; None for a reference level

_MARKERS = "osD^vPX"
_FARTHEST = 1e12  # of a ratio, or of its inverse, on the axis


def forest(
    labels: Sequence[str],
    models: Mapping[str, Mapping[int, Cell]],
    measure: str,
    is_ratio: bool,
    note: str,
) -> Figure:
    """Each model has a cell for some of the rows, by their position in `labels`."""
    names, count, null = [wrap(label, 36) for label in labels], len(models), float(is_ratio)
    lines = max(count, *(name.count("\n") + 1 for name in names))
    height = (0.12 + 0.16 * lines) * len(names) + (1.1 if count == 1 else 1.4)
    figure, (panel,) = panels(1, 1, (8, height))
    places, numbers, handles = [], [], []
    for k, cells in enumerate(models.values()):
        colour, marker = PALETTE[k], _MARKERS[k]
        handles.append(Line2D([], [], color=colour, marker=marker))
        for row, cell in cells.items():
            place = row + 0.84 * ((k + 0.5) / count - 0.5)
            if cell is None:
                panel.plot(null, place, marker, color=colour, mfc="w", ms=5)
            else:
                estimate, *ends = np.clip(cell, 1 / _FARTHEST, _FARTHEST) if is_ratio else cell
                panel.plot(ends, [place, place], color=colour, lw=1.8)
                panel.plot(estimate, place, marker, color=colour, ms=5)
            places.append(place)
            numbers.append("reference" if cell is None else with_interval(*cell, is_ratio, None))
    panel.axvline(null, color=GREY, lw=0.8, ls="--", zorder=1)
    for row in range(0, len(names), 2):
        panel.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", lw=0, zorder=0)
    if is_ratio:
        ratio_scale(panel, "x")
    else:
        panel.xaxis.set_major_locator(MaxNLocator(5))
        panel.xaxis.set_major_formatter(FuncFormatter(tick))
    panel.set_yticks(range(len(names)), names)
    panel.set(ylim=(len(names) - 0.5, -0.5), xlabel=wrap(measure, 60))
    panel.tick_params(labelsize=9, left=False)
    panel.spines["left"].set_visible(False)
    beside = panel.secondary_yaxis("right")
    beside.set_yticks(places, numbers)
    beside.tick_params(labelsize=8, right=False)
    beside.spines["right"].set_visible(False)
    if count > 1:
        legend(figure, handles, list(models))
    return finish(figure, note)
