"""What all plots share: the figure, the colours, and the handling of users' text."""

import base64
import io
import textwrap
from typing import Any

from matplotlib.figure import Figure
from matplotlib.text import Text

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
    figure = _Figure(figsize=size, layout="constrained")
    axes = [figure.add_subplot(rows, columns, i + 1) for i in range(count or rows * columns)]
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
    return figure, axes


def wrap(text: Any, width: int = 34) -> str:
    return "\n".join(textwrap.wrap(str(text), width, break_on_hyphens=False)) or str(text)


def finish(figure: Figure, note: str = "") -> Figure:
    """Add a note, and keep matplotlib from reading dollar signs as mathematics."""
    if note:
        width = int(15 * figure.get_figwidth())
        figure.supxlabel(wrap(note.strip(), width), fontsize=8, color=GREY)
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
