"""Plots of a posterior's draws. ArviZ draws those that it has."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from probreg.arrays import Array
from probreg.model.priors import distributions
from probreg.output.plots.drawing.canvas import BLUE, GREY, ORANGE, RED, finish, panels, wrap
from probreg.output.plots.drawing.ticks import ReadableLayout

MOST_PANELS = {"trace": 9, "rank": 12, "dist": 12, "prior": 12, "pair": 5}
_MOST_DRAWS, _MOST_POINTS = 1000, 5000


def _arviz() -> Any:
    """Imported on demand, since it takes seconds and most plots do without it."""
    from probreg.compat import arviz_plots

    return arviz_plots


def chains(
    kind: str, draws: Mapping[str, Array], statistics: dict[str, Array], note: str
) -> Figure:
    """`draws` holds chains by draws for each parameter."""
    length = next(iter(draws.values())).shape[1]
    every = -(-length // (_MOST_DRAWS // 4 if kind == "pair" else _MOST_DRAWS))
    # ArviZ gets stand-in names, since it gives meaning to slashes, tildes and dollar signs.
    names = {f"name{i:03}": name for i, name in enumerate(draws)}
    thinned = {key: draws[name][:, ::every] for key, name in names.items()}
    if kind == "trace":
        figure = _arviz().trace(thinned, {k: v[:, ::every] for k, v in statistics.items()})
    else:
        figure = getattr(_arviz(), kind if len(draws) > 1 or kind != "pair" else "dist")(thinned)
    figure.set_layout_engine(ReadableLayout())
    width = 22 if kind == "pair" else 34
    for text in figure.findobj(Text):
        text.set_text(re.sub(r"name\d{3}", lambda key: wrap(names[key[0]], width), text.get_text()))
        text.set_fontsize(9)
    for panel in figure.axes:
        panel.tick_params(labelsize=8)
        if kind in ("pair", "dist"):
            panel.xaxis.set_major_locator(MaxNLocator(3))
    return finish(figure, note + (f" One draw in {every} is shown." if every > 1 else ""))


def energy(statistics: Mapping[str, Array]) -> Figure:
    hamiltonian = "energy" in statistics
    figure = _arviz().energy(statistics["energy"] if hamiltonian else -statistics["lp"])
    figure.axes[0].set_xlabel("energy, centred" if hamiltonian else "minus log posterior, centred")
    note = "Transitions much narrower than the marginal mean that the tails are explored slowly."
    if not hamiltonian:
        note += " The independence sampler has no momentum, so this is potential energy alone."
    return finish(figure, note)


def prior_and_posterior(draws: Mapping[str, Array], stated: list[Any], note: str) -> Figure:
    columns = min(len(draws), 3)
    rows = -(-len(draws) // columns)
    figure, axes = panels(rows, columns, (max(3.2 * columns, 5), 2 * rows + 0.9), len(draws))
    for (name, values), prior, panel in zip(draws.items(), stated, axes):
        low, high = np.quantile(values, [0.001, 0.999])
        panel.hist(values.ravel(), np.linspace(low, high, 40), density=True, color=BLUE, alpha=0.7)
        if (frozen := distributions.frozen(prior)) is not None:
            # Out to the prior's bulk, but not so far that the posterior becomes a line.
            reach = 3 * (high - low)
            ends = np.clip(frozen.ppf(np.array([0.01, 0.99])), low - reach, high + reach)
            grid = np.linspace(min(ends[0], low), max(ends[1], high), 400)
            panel.plot(grid, frozen.pdf(grid), color=ORANGE, lw=2)
        panel.set_title(f"{wrap(name)}\n{prior}", fontsize=9)
        panel.set_yticks([])
        panel.tick_params(labelsize=8)
        panel.xaxis.set_major_locator(MaxNLocator(4))
    if not all(panel.lines for panel in axes):
        note += " A flat, LKJ or horseshoe prior has no curve to draw."
    handles = [Line2D([], [], color=ORANGE, lw=2), Line2D([], [], color=BLUE, lw=6, alpha=0.7)]
    figure.legend(
        handles, ["prior", "posterior"], loc="outside upper center", ncols=2, frameon=False
    )
    return finish(figure, note)


def pareto_k(k: pd.Series, limit: float) -> Figure:
    figure, (panel,) = panels(1, 1, (7, 4))
    values = np.nan_to_num(k.to_numpy(), nan=2.0, posinf=2.0)
    worst = np.argsort(values)[::-1]
    shown = np.union1d(worst[:200], np.linspace(0, len(k) - 1, _MOST_POINTS).astype(int))
    colours = np.where(values[shown] > limit, RED, BLUE)
    panel.scatter(shown + 1, values[shown], c=colours, s=12, alpha=0.7, lw=0)
    panel.axhline(limit, color=GREY, ls="--")
    for row in worst[:5][values[worst[:5]] > limit]:
        panel.annotate(f" {k.index[row]}", (row + 1, values[row]), fontsize=8)
    panel.set(xlabel="row", ylabel="Pareto k")
    capped = f" {len(shown):,} rows are drawn, with the highest." if len(shown) < len(k) else ""
    return finish(
        figure, f"Above the line, a row is too influential for LOO to be reliable.{capped}"
    )
