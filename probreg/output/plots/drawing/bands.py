"""Predictions along one column, and their comparison with a reference value."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from probreg.arrays import Array
from probreg.output.plots.drawing.canvas import (
    BLUE,
    GREY,
    PALETTE,
    finish,
    for_each,
    legend,
    name_y,
    ratio_scale,
    wrap,
)
from probreg.output.plots.drawing.points import MOST_POINTS, Axis, bulk, dots
from probreg.seeds import steady_rng

_DASHES = ("-", "--", ":")  # once the colours run out
_MOST_IN_A_RUG = 500


@dataclass(frozen=True)
class Curve:
    """`mean` and `spread` are grid points by estimate, lower and upper."""

    label: str
    grid: Array
    mean: Array
    spread: Array | None = None
    points: tuple[Array, Array] | None = None  # the rows, or groups of them
    grouped: bool = False


Panels = dict[str, list[Curve]]  # by title


def fit(x: Axis, y: str, panels: Panels, key: str, note: str) -> Figure:
    """`key` says what the curves of a panel differ in."""
    figure, axes, more = _draw(x, y, panels, key)
    if any(curve.points is not None for curves in panels.values() for curve in curves):
        more += _without_strays(axes[0], *panels.values())
    else:
        axes[0].set_ylim(0, None)
    return finish(figure, note + more)


def against(
    x: Axis, y: str, panels: Panels, key: str, reference: float, is_ratio: bool, note: str
) -> Figure:
    figure, axes, _ = _draw(x, y, panels, key)
    rug = np.quantile(
        x.values, np.linspace(0, 1, min(len(x.values), _MOST_IN_A_RUG)), method="lower"
    )
    for panel in axes:
        if is_ratio:
            ratio_scale(panel, "y")
        panel.axhline(float(is_ratio), color=GREY, lw=0.8, ls="--")
        if x.levels is None:
            panel.plot(reference, float(is_ratio), "o", color="k", mfc="w")
            panel.vlines(rug, 0, 0.025, GREY, lw=0.5, transform=panel.get_xaxis_transform())
    return finish(figure, note)


def _draw(x: Axis, y: str, panels: Panels, key: str) -> tuple[Figure, list[Any], str]:
    figure, axes = for_each(len(panels), (7, 4.4), share=True)
    drawn = total = 0
    for panel, (title, curves) in zip(axes, panels.items()):
        handles = []
        for k, curve in enumerate(curves):
            colour = PALETTE[k % len(PALETTE)] if key else BLUE
            aside = 0.0 if x.levels is None else 0.7 * ((k + 0.5) / len(curves) - 0.5)
            if curve.points is not None:
                total += len(curve.points[0])
                drawn += _points(panel, x, curve, colour if key else GREY, aside, len(curves))
            dashes = _DASHES[k // len(PALETTE) % len(_DASHES)]
            handles.append(_curve(panel, x, curve, colour, dashes, aside, alone=not key))
        x.name(panel.xaxis)
        panel.set_title(wrap(title), fontsize=10)
    name_y(axes, y)
    if key:
        legend(figure, handles, [curve.label for curve in curves], key)
    else:
        legend(figure, *axes[0].get_legend_handles_labels())
    return figure, axes, f" {drawn:,} of the points are drawn." if drawn < total else ""


def _points(panel: Any, x: Axis, curve: Curve, colour: str, aside: float, curves: int) -> int:
    assert curve.points is not None
    along, up = curve.points
    if curve.grouped:
        beside = along + aside + (0 if x.levels is None else 0.1 / curves)
        panel.scatter(beside, up, s=26, fc="w", ec=colour, zorder=3, label="observed share")
        return len(along)
    if x.levels is not None:
        along = along + aside + steady_rng().uniform(-0.2, 0.2, len(along)) / curves
    most = MOST_POINTS // curves
    dots(panel, along, up, colour, most, faint=curves > 1)
    return min(len(along), most)


def _curve(
    panel: Any, x: Axis, curve: Curve, colour: str, dashes: str, aside: float, alone: bool
) -> Any:
    grid = curve.grid + aside
    bands = [(curve.mean, 0.35 if alone else 0.2, "95% interval")]
    if curve.spread is not None:
        bands = [(curve.mean, 0.35, "95% interval of the mean")]
        bands.append((curve.spread, 0.12, "95% of observations"))
    for band, alpha, label in bands:
        if x.levels is None:
            panel.fill_between(grid, *band.T[1:], color=colour, alpha=alpha, lw=0, label=label)
        elif band is curve.mean:
            panel.vlines(grid, *band.T[1:], color="#222", lw=1.8, zorder=2.5, label=label)
        else:
            panel.vlines(grid, *band.T[1:], color=colour, alpha=0.3, lw=7, label=label)
    look: dict[str, Any] = {"ls": dashes}
    if x.levels is not None:
        look = {"ls": "", "marker": "D", "ms": 6, "mec": "#222", "zorder": 3}
    return panel.plot(grid, curve.mean[:, 0], color=colour, label="estimate", **look)[0]


def _without_strays(panel: Any, curves: list[Curve]) -> str:
    """Keep a few far points from flattening the curves."""
    values = np.concatenate([curve.points[1] for curve in curves if curve.points is not None])
    bands = np.concatenate([c.mean if c.spread is None else c.spread for c in curves])
    low, high = bulk(values, *bands[np.isfinite(bands)])
    if not (beyond := np.sum((values < low) | (values > high))):
        return ""
    panel.set_ylim(low - 0.04 * (high - low), high + 0.04 * (high - low))
    return f" The axis leaves out {beyond:,} far point(s)."
