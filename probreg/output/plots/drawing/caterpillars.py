"""Levels in rising order, each with its interval."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from probreg.arrays import Array
from probreg.output.plots.drawing.canvas import BLUE, GREY, RED, finish, panels, tick, wrap

_MOST_IN_A_COLUMN, _MOST_NAMED, _MOST_DRAWN = 30, 60, 500
_PER_NAME = 0.15  # inches


def caterpillars(tables: Mapping[str, pd.DataFrame], note: str) -> Figure:
    """Each has ``estimate``, ``lower`` and ``upper`` by level, and may have ``observed``."""
    named = max(len(table) if len(table) <= _MOST_NAMED else 0 for table in tables.values())
    length = _PER_NAME * named + 0.9
    is_across = named > _MOST_IN_A_COLUMN  # a column of so many names would outgrow a screen
    if is_across:
        figure, axes = panels(len(tables), 1, (length, 2.6 * len(tables) + 0.3))
        letters = 28
    else:
        columns = 2 if len(tables) == 4 else min(len(tables), 3)
        rows = -(-len(tables) // columns)
        size = max(3.6 * columns, 6), rows * max(3.2, length) + 0.3
        figure, axes = panels(rows, columns, size, len(tables))
        letters = 60 if columns == 1 else 36
    for (title, table), panel in zip(tables.items(), axes):
        _caterpillar(panel, table, wrap(title, letters), is_across)
    if any(len(table) > _MOST_DRAWN for table in tables.values()):
        note += f" At most {_MOST_DRAWN} levels are drawn, at even ranks."
    return finish(figure, note)


def _caterpillar(panel: Any, table: pd.DataFrame, title: str, is_across: bool) -> None:
    places = np.unique(np.linspace(0, len(table) - 1, _MOST_DRAWN).round().astype(int))
    some, ranks = table.sort_values("estimate", kind="stable").iloc[places], places + 1
    is_named = len(table) <= _MOST_NAMED
    of_levels, of_values = (panel.xaxis, panel.yaxis) if is_across else (panel.yaxis, panel.xaxis)
    bars, rule = (panel.vlines, panel.axhline) if is_across else (panel.hlines, panel.axvline)

    def marks(values: pd.Series, shape: str, colour: str, size: float) -> None:
        x, y = (ranks, values) if is_across else (values, ranks)
        panel.plot(x, y, shape, color=colour, ms=size if is_named else 0.4 * size)

    style = {"lw": 1.5} if is_named else {"lw": 0.7, "alpha": 0.4}
    bars(ranks, some.lower, some.upper, color=BLUE, **style)
    marks(some.estimate, "o", BLUE, 4)
    if "observed" in some:
        marks(some.observed, "x", RED, 5)
    else:
        rule(0, color=GREY, lw=0.8, ls="--", zorder=1)
    if is_named:
        names = [str(level)[: 14 if is_across else 24] for level in some.index]
        of_levels.set_ticks(ranks, names, rotation=90 if is_across else 0)
    else:
        of_levels.set_label_text(f"rank among {len(table):,} levels")
    if is_across:
        panel.margins(x=0.015)
    of_values.set_label_text(title)
    of_values.set_major_locator(MaxNLocator(5))
    of_values.set_major_formatter(FuncFormatter(tick))
    panel.tick_params(labelsize=8)


def add_level_lines(figure: Figure, positions: Array, means: Array) -> Figure:
    """`means` are levels by positions. They go behind the typical group's curve."""
    figure.axes[0].plot(positions, means.T, color=RED, lw=0.6, alpha=0.5, zorder=1.5)
    return figure
