"""Plots of the coefficients: their intervals, and their path to the optimum."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from probreg.inference.method_names import METHODS
from probreg.output.plots.drawing.canvas import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    finish,
    panels,
    tick,
    wrap,
)

_MOST_TERMS, _MOST_PATHS, _MOST_POINTS = 48, 9, 1000
_COLOURS = {"mle": ORANGE, "map": GREEN, "posterior": BLUE, "firth": PURPLE}


def intervals(summaries: Mapping[str, pd.DataFrame], columns: int = 3) -> Figure:
    """A panel for each term, since terms in different units cannot share an axis."""
    terms = next(iter(summaries.values())).index
    shown = terms[:_MOST_TERMS]
    columns = min(len(shown), columns if len(shown) != 4 else min(columns, 2))
    rows = -(-len(shown) // columns)
    size = 2.9 * columns + 0.9, (0.72 + 0.16 * len(summaries)) * rows + 0.3
    figure, axes = panels(rows, columns, size, len(shown))
    for i, (term, panel) in enumerate(zip(shown, axes)):
        for row, (method, summary) in enumerate(summaries.items()):
            estimate, lower, upper = summary.loc[term, ["estimate", "lower", "upper"]]
            panel.plot([lower, upper], [row, row], color=_COLOURS.get(method, "#333"), lw=2)
            panel.plot(estimate, row, "o", color=_COLOURS.get(method, "#333"), ms=5)
        low, high = panel.get_xlim()
        if low < 0 < high or (len(summaries) == 1 and term != "Intercept"):
            panel.axvline(0, color=GREY, lw=0.8, ls="--")
        labels = [METHODS[method] if i % columns == 0 else "" for method in summaries]
        panel.set_yticks(range(len(summaries)), labels)
        panel.set_ylim(len(summaries) - 0.4, -0.6)
        panel.set_title(wrap(term), fontsize=9, loc="left", fontweight="bold")
        panel.tick_params(labelsize=8, left=False)
        panel.spines["left"].set_visible(False)
        panel.xaxis.set_major_locator(MaxNLocator(4))
        panel.xaxis.set_major_formatter(FuncFormatter(tick))
    capped = f" The first {len(shown)} of {len(terms)} terms." if len(terms) > len(shown) else ""
    return finish(figure, f"Estimates and 95% intervals.{capped}")


def history(path: pd.DataFrame) -> Figure:
    terms = path.columns[1 : 1 + _MOST_PATHS - 1]
    columns = min(len(terms) + 1, 3)
    rows = -(-(len(terms) + 1) // columns)
    figure, axes = panels(rows, columns, (3.2 * columns, 2.3 * rows + 0.3), len(terms) + 1)
    # Dense at the start, where everything happens.
    steps = np.unique(np.geomspace(1, len(path), _MOST_POINTS).round().astype(int)) - 1
    for name, panel in zip(["cost", *terms], axes):
        style = {"marker": "o", "ms": 3} if len(path) < 30 else {}
        panel.plot(steps, path[name].iloc[steps], color=ORANGE if name == "cost" else BLUE, **style)
        panel.set_title(wrap(name), fontsize=10)
        panel.set_xlabel("iteration")
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    capped = len(path.columns) - 1 > len(terms)
    return finish(figure, f"The first {len(terms)} coefficients." if capped else "")
