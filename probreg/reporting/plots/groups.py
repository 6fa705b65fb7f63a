"""Levels in rising order, each with its interval."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from probreg.arrays import Array
from probreg.reporting.plots.canvas import BLUE, GREY, RED, finish, panels, tick, wrap

_MOST_NAMED, _MOST_DRAWN = 60, 500


def caterpillars(tables: Mapping[str, pd.DataFrame], note: str) -> Figure:
    """Each has ``estimate``, ``lower`` and ``upper`` by level, and may have ``observed``."""
    columns = 2 if len(tables) == 4 else min(len(tables), 3)
    rows = -(-len(tables) // columns)
    named = max(len(table) if len(table) <= _MOST_NAMED else 0 for table in tables.values())
    height = max(3.2, 0.15 * named + 0.9)
    figure, axes = panels(rows, columns, (max(3.6 * columns, 6), rows * height + 0.3), len(tables))
    for (title, table), panel in zip(tables.items(), axes):
        ordered = table.sort_values("estimate", kind="stable")
        ranks = np.unique(np.linspace(0, len(table) - 1, _MOST_DRAWN).round().astype(int))
        some, is_named = ordered.iloc[ranks], len(table) <= _MOST_NAMED
        style = {"lw": 1.5} if is_named else {"lw": 0.7, "alpha": 0.4}
        panel.hlines(ranks + 1, some.lower, some.upper, color=BLUE, **style)
        panel.plot(some.estimate, ranks + 1, "o", color=BLUE, ms=4 if is_named else 1.5)
        if "observed" in some:
            panel.plot(some.observed, ranks + 1, "x", color=RED, ms=5 if is_named else 2)
        else:
            panel.axvline(0, color=GREY, lw=0.8, ls="--", zorder=1)
        if is_named:
            panel.set_yticks(ranks + 1, [str(level)[:24] for level in some.index])
        else:
            panel.set_ylabel(f"rank among {len(table):,} levels")
        panel.set_xlabel(wrap(title, 60 if columns == 1 else 36))
        panel.xaxis.set_major_locator(MaxNLocator(5))
        panel.xaxis.set_major_formatter(FuncFormatter(tick))
        panel.tick_params(labelsize=8)
    if any(len(table) > _MOST_DRAWN for table in tables.values()):
        note += f" At most {_MOST_DRAWN} levels are drawn, at even ranks."
    return finish(figure, note)


def add_level_lines(figure: Figure, positions: Array, means: Array) -> Figure:
    """`means` are levels by positions. They go behind the typical group's curve."""
    figure.axes[0].plot(positions, means.T, color=RED, lw=0.6, alpha=0.5, zorder=1.5)
    return figure
