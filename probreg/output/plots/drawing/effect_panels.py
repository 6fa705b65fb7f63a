"""A small figure for each variable: the average prediction as that variable alone changes."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from probreg.output.plots.drawing.bands import Curve
from probreg.output.plots.drawing.canvas import PALETTE, finish, in_full, legend, panels, tick, wrap
from probreg.output.plots.drawing.points import Axis

_SIZE = 3.5, 2.8
_FARTHEST_BAND = 1.0  # beyond the estimates, in units of their range
_LETTERS_ACROSS, _MOST_LINES = 36, 3


@dataclass(frozen=True)
class Panel:
    x: Axis
    curves: list[Curve]
    key: str  # what the curves differ in
    note: str


def on_one_scale(each: list[Panel], y: str, is_share: bool) -> list[Figure]:
    """They share a y axis, so that a weak effect looks weak."""
    if not each:
        return []
    limits = _limits(np.concatenate([curve.mean for one in each for curve in one.curves]))
    return [_draw(one, y, limits, is_share) for one in each]


def _limits(means: Any) -> tuple[float, float] | None:
    """Room for the estimates and their bands, unless a band is so wide as to flatten the rest."""
    means = means[np.isfinite(means[:, 0])]
    estimates = means[:, 0]
    means = np.where(np.isfinite(means), means, estimates[:, None])  # an interval may be blank
    if not len(means) or not np.ptp(means):
        return None
    reach = max(_FARTHEST_BAND * np.ptp(estimates), np.median(means[:, 2] - means[:, 1]))
    low, high = max(means.min(), estimates.min() - reach), min(means.max(), estimates.max() + reach)
    return low - 0.04 * (high - low), high + 0.04 * (high - low)


def _draw(one: Panel, y: str, limits: tuple[float, float] | None, is_share: bool) -> Figure:
    figure, (panel,) = panels(1, 1, _SIZE)
    handles, levels = [], one.x.levels
    for k, (curve, colour) in enumerate(zip(one.curves, PALETTE)):
        estimate, lower, upper = curve.mean.T
        if levels is None:
            panel.fill_between(curve.grid, lower, upper, color=colour, alpha=0.2, lw=0)
            handles += panel.plot(curve.grid, estimate, color=colour)
        else:
            places = curve.grid + 0.6 * ((k + 0.5) / len(one.curves) - 0.5)
            panel.vlines(places, lower, upper, color=colour, lw=1.8)
            handles += panel.plot(places, estimate, "o", color=colour, ms=5)
    if levels is None:
        in_full(panel.xaxis, one.x.values, 5)
    else:
        panel.set_xticks(one.x.values, _short(levels))
        panel.set_xlim(-0.5, len(levels) - 0.5)
    panel.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    panel.yaxis.set_major_formatter(FuncFormatter(_percent if is_share else tick))
    panel.set_ylim(limits)
    panel.set_xlabel(wrap(one.x.label), fontweight="bold")
    panel.set_ylabel(wrap(y, 28), fontsize=9)
    panel.tick_params(labelsize=9)
    panel.grid(axis="y", color="#eee")
    if one.key:
        legend(figure, handles, [curve.label for curve in one.curves], one.key)
    return finish(figure, one.note)


def _short(levels: list[str]) -> list[str]:
    """On a few lines each, if their words fit side by side; and else cut, to be set upright."""
    width = _LETTERS_ACROSS // len(levels)
    lines = [textwrap.wrap(level, max(width, 1), break_long_words=False) for level in levels]
    if all(len(each) <= _MOST_LINES and all(len(line) <= width for line in each) for each in lines):
        return ["\n".join(each) for each in lines]
    return [level if len(level) <= 16 else f"{level[:15]}\u2026" for level in levels]


def _percent(value: float, position: int) -> str:
    return f"{tick(100 * value)}%"
