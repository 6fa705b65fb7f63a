"""The estimates of one model or several, on one axis."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from probreg.output.plots.drawing.canvas import (
    GREY,
    PALETTE,
    finish,
    legend,
    panels,
    ratio_scale,
    tick,
    wrap,
)
from probreg.rounding import with_interval

Cell = tuple[float, float, float] | None  # estimate, lower and upper; None for a reference level

_MARKERS = "osD^vPX"
_FARTHEST = 1e12  # of a ratio, or of its inverse, on the axis
_LETTER, _GAP = 4.9, 12  # points, across a column of text and between two


class Row(NamedTuple):
    label: str
    is_heading: bool = False
    is_indented: bool = False


class Axis(NamedTuple):
    label: str
    null: float | None  # the value that means no effect
    is_ratio: bool


def forest(
    rows: Sequence[Row],
    models: Mapping[str, Mapping[int, Cell]],
    axis: Axis,
    note: str,
    heading: str = "",
    beside: Mapping[str, Mapping[tuple[str, int], str]] | None = None,
) -> Figure:
    """Each model has a cell for some of the rows, by their position.

    `heading` is over the estimates as text. `beside` has further columns, by model and position.
    """
    names, count = [wrap(row.label, 36) for row in rows], len(models)
    lines = max(count, *(name.count("\n") + 1 for name in names))
    height = (0.12 + 0.16 * lines) * len(names) + (1.1 if count == 1 else 1.4)
    height += 0.3 * bool(heading) + 0.14 * (len(note) // 120)
    figure, (panel,) = panels(1, 1, (8 + 0.6 * len(beside or ()), height))
    offsets = {name: 0.84 * ((k + 0.5) / count - 0.5) for k, name in enumerate(models)}
    numbers, handles = {}, []
    for (name, cells), colour, marker in zip(models.items(), PALETTE, _MARKERS):
        handles.append(Line2D([], [], color=colour, marker=marker))
        for row, cell in cells.items():
            place = row + offsets[name]
            numbers[place] = _draw(panel, place, cell, axis.is_ratio, colour, marker)
    _lay_axis(panel, axis)
    _label_rows(panel, rows, names)

    columns = {heading: numbers}
    for title, texts in (beside or {}).items():
        columns[title] = {row + offsets[name]: words for (name, row), words in texts.items()}
    distance = 0.0
    for title, column in columns.items():
        distance += _write_column(panel, title, column, distance)
    if count > 1:
        legend(figure, handles, list(models))
    return finish(figure, note)


def _draw(panel: Any, place: float, cell: Cell, is_ratio: bool, colour: str, marker: str) -> str:
    """Draw one estimate, and give it as text."""
    if cell is None:
        panel.plot(float(is_ratio), place, marker, color=colour, mfc="w", ms=5)
        return "reference"
    estimate, *ends = np.clip(cell, 1 / _FARTHEST, _FARTHEST) if is_ratio else cell
    panel.plot(ends, [place, place], color=colour, lw=1.8)
    panel.plot(estimate, place, marker, color=colour, ms=5)
    return with_interval(*cell, is_ratio, None)


def _lay_axis(panel: Any, axis: Axis) -> None:
    if axis.null is not None:
        panel.axvline(axis.null, color=GREY, lw=0.8, ls="--", zorder=1)
    if axis.is_ratio:
        ratio_scale(panel, "x")
    else:
        panel.xaxis.set_major_locator(MaxNLocator(5))
        panel.xaxis.set_major_formatter(FuncFormatter(tick))
    panel.set_xlabel(wrap(axis.label, 60))


def _label_rows(panel: Any, rows: Sequence[Row], names: list[str]) -> None:
    """Every other row is shaded; or every other heading, with the rows under it."""
    bands = np.cumsum([not row.is_indented for row in rows])
    for place in np.flatnonzero(bands % 2):
        panel.axhspan(place - 0.5, place + 0.5, color="#f3f3f3", lw=0, zorder=0)
    panel.set_yticks(range(len(names)), names)
    panel.set_ylim(len(names) - 0.5, -0.5)
    panel.tick_params(labelsize=9, left=False)
    panel.spines["left"].set_visible(False)
    if not any(row.is_heading for row in rows):
        return
    labels = panel.get_yticklabels()
    for label, row in zip(labels, rows):
        label.set(fontweight="bold" if row.is_heading else "normal", ha="left", parse_math=False)
    widest = max(label.get_window_extent().width for label in labels) * 72 / panel.figure.dpi
    for mark, row in zip(panel.yaxis.get_major_ticks(), rows):
        pad = widest + (_GAP / 2 if row.is_indented else 1.5 * _GAP)
        mark.label1.set_transform(panel.get_yaxis_text1_transform(pad)[0])


def _write_column(panel: Any, title: str, texts: Mapping[float, str], distance: float) -> float:
    """So many points to the right of the panel. Give its width."""
    column = panel.secondary_yaxis("right")
    column.set_yticks(list(texts), list(texts.values()))
    column.tick_params(labelsize=8, right=False, pad=distance + _GAP / 2)
    column.spines["right"].set_visible(False)
    title = wrap(title, max([11, *map(len, texts.values())]))
    if title:
        panel.annotate(
            title,
            (1, 1),
            xycoords="axes fraction",
            xytext=(distance + _GAP / 2 + 3.5, 3),
            textcoords="offset points",
            fontsize=8,
            fontweight="bold",
        )
    widths = [1.15 * len(line) for line in title.split("\n")] + [*map(len, texts.values())]
    return _LETTER * max(widths) + _GAP
