"""What all plots share: the figure, the colours, and the handling of users' text."""

import base64
import io
import textwrap
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from probreg.output.plots.drawing.ticks import ReadableLayout

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, GREY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#666",
)
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, "#56B4E9", "#333")


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Show in a notebook, even one that never imported pyplot."""
        return png(self, self.dpi)


def panels(rows: int, columns: int, size: tuple[float, float], count: int | None = None) -> Any:
    """A figure, and the first `count` axes of a grid on it."""
    figure = _Figure(figsize=size, layout=ReadableLayout())
    axes = [figure.add_subplot(rows, columns, i + 1) for i in range(count or rows * columns)]
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
    return figure, axes


def for_each(count: int, alone: tuple[float, float], share: bool = False) -> Any:
    """One panel of that size, or a grid of small ones, which may `share` their y axis."""
    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    size = alone if count == 1 else (3.3 * columns + 0.4, 2.9 * rows + 0.7)
    figure, axes = panels(rows, columns, size, count)
    if share:
        for panel in axes[1:]:
            panel.sharey(axes[0])
    return figure, axes


def name_y(axes: list[Any], label: str) -> None:
    for panel in axes:
        if panel.get_subplotspec().is_first_col():
            panel.set_ylabel(wrap(label, 50 if len(axes) == 1 else 24))


def legend(figure: Figure, handles: list[Any], labels: list[Any], title: str = "") -> None:
    """Above the panels, in as many columns as fit."""
    labels = [wrap(label, 28) for label in labels]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    columns = max(int(figure.get_figwidth() / (0.6 + 0.068 * longest)), 1)
    style: dict[str, Any] = {"frameon": False, "fontsize": 9, "title_fontsize": 9}
    # The labels are set afterwards, since matplotlib would drop one that starts with "_".
    box = figure.legend(
        handles,
        ["."] * len(labels),
        loc="outside upper center",
        ncols=columns,
        title=title,
        **style,
    )
    for text, label in zip(box.get_texts(), labels):
        text.set_text(label)


def tick(value: float, position: int = 0) -> str:
    """Each tick in full: a shared offset or power of ten is easily missed in a small panel."""
    if value == 0 or 1e-4 <= abs(value) < 1e4:  # without a comma, since it may be a year
        return f"{value:z.10g}"
    if 1e4 <= abs(value) < 1e7:
        return f"{value:z,.10g}"
    return np.format_float_scientific(float(f"{value:.9g}"), trim="-", exp_digits=1)


def in_full(axis: Any, values: Any, most: int) -> None:
    """Ticks for a column's numbers. Large ones are whole, so that no year is split."""
    is_large = bool(np.abs(values).max() >= 1000)
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10], integer=is_large))
    axis.set_major_formatter(FuncFormatter(tick))


def ratio_scale(panel: Any, name: str) -> None:
    """Make the axis "x" or "y" logarithmic, with ticks in plain numbers."""
    panel.set(**{f"{name}scale": "log"})
    axis = getattr(panel, f"{name}axis")
    decades = np.ptp(np.log10(getattr(panel, f"get_{name}lim")()))
    if decades < 0.6:
        axis.set_major_locator(MaxNLocator(9, steps=[1, 2, 2.5, 5, 10]))
    else:
        steps = (1, 1.5, 2, 3, 5, 7) if decades < 1.3 else (1, 2, 5) if decades < 3 else (1,)
        axis.set_major_locator(LogLocator(subs=steps, numticks=8))
    axis.set_major_formatter(FuncFormatter(tick))
    axis.set_minor_locator(NullLocator())


def wrap(text: Any, width: int = 34) -> str:
    return "\n".join(textwrap.wrap(str(text), width, break_on_hyphens=False)) or str(text)


def finish(figure: Figure, note: str = "") -> Figure:
    """Add a note, and keep matplotlib from reading dollar signs as mathematics."""
    if note:
        width = int(15 * figure.get_figwidth())
        figure.supxlabel(wrap(" ".join(note.split()), width), fontsize=8, color=GREY)
    for text in figure.findobj(Text):
        if "\\mathdefault" not in text.get_text():
            text.set(parse_math=False, wrap=False)  # wrapping would parse it all the same
    return figure


def png(figure: Figure, dpi: float) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()


def data_url(figure: Figure) -> str:
    return "data:image/png;base64," + base64.b64encode(png(figure, 110)).decode()
