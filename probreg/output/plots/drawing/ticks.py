"""Keep tick labels from overlapping, which only the laid-out figure can tell."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FixedLocator, Locator

_GAP = 0.4  # between labels that are read side by side, in units of the font's size
_SMALLEST_FONT, _MOST_ROUNDS = 7, 6


class ReadableLayout(ConstrainedLayoutEngine):
    """Names are turned upright, and then made smaller. Numbers, and at last names, are thinned."""

    def execute(self, fig: Figure) -> Any:
        grids = super().execute(fig)
        axes = [axis for panel in fig.axes for axis in (panel.xaxis, panel.yaxis)]
        for _ in range(_MOST_ROUNDS):
            if not (crowded := [axis for axis in axes if _is_crowded(axis)]):
                break
            for axis in crowded:
                _make_room(axis)
            grids = super().execute(fig)
        return grids


class _EveryOther(Locator):
    def __init__(self, inner: Locator) -> None:
        self.inner = inner

    def __call__(self) -> Any:
        ticks = np.asarray(self.inner())
        return ticks[int(0 in ticks[1::2]) :: 2]


def _in_view(axis: Any) -> list[Any]:
    low, high = sorted(axis.get_view_interval())
    slack, places = 1e-9 * (high - low), axis.get_majorticklocs()
    labels = zip(places, axis.get_majorticklabels())
    return [text for at, text in labels if low - slack <= at <= high + slack and text.get_text()]


def _is_crowded(axis: Any) -> bool:
    if len(labels := _in_view(axis)) < 2:
        return False
    is_x, first = axis.axis_name == "x", labels[0]
    boxes = [label.get_window_extent() for label in labels]
    spans = np.array(sorted(tuple(box.intervalx if is_x else box.intervaly) for box in boxes))
    gap = _GAP * first.get_fontsize() * axis.figure.dpi / 72
    least = gap if is_x and not first.get_rotation() else 0.0
    return bool(np.any(spans[1:, 0] - spans[:-1, 1] < least))


def _make_room(axis: Any) -> None:
    locator, first = axis.get_major_locator(), _in_view(axis)[0]
    has_names = isinstance(locator, FixedLocator)
    if has_names and axis.axis_name == "x" and not first.get_rotation():
        axis.set_tick_params(labelrotation=90)
    elif has_names and first.get_fontsize() > _SMALLEST_FONT:
        axis.set_tick_params(labelsize=_SMALLEST_FONT)
    elif axis.axis_name == "x" or not has_names:  # a row without its name would say nothing
        axis.set_major_locator(_EveryOther(locator))
