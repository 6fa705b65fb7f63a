"""ArviZ's own plots, as matplotlib figures, under either generation."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from probreg.arrays import Array
from probreg.compat.arviz import OLD, az, from_groups
from probreg.compat.quiet import quietly

Chains = dict[str, Array]  # chains by draws, for each name


@contextmanager
def _without_numba() -> Iterator[None]:
    """ArviZ 0.x would spend many seconds compiling a histogram that NumPy does at once."""
    if not (OLD and az.Numba.numba_flag):
        yield
        return
    az.Numba.disable_numba()
    try:
        yield
    finally:
        az.Numba.enable_numba()


def _figure(draw: Callable[[], Any], size: tuple[float, float]) -> Figure:
    """ArviZ draws through pyplot. Take the figure out of it, and leave the user's as they were."""
    with quietly(), plt.ioff(), _without_numba():
        before = set(plt.get_fignums())
        current = plt.gcf() if before else None
        try:
            draw()
            figure = plt.gcf()
        finally:
            for number in set(plt.get_fignums()) - before:
                plt.close(number)
            if current is not None:
                plt.figure(current)
    figure.set_size_inches(size)
    figure.set_layout_engine("constrained")
    return figure


def _grid(
    kind: str, chains: Chains, old: dict[str, Any], new: dict[str, Any], **stats: Array
) -> Figure:
    data = from_groups({"posterior": chains} | ({"sample_stats": stats} if stats else {}), {}, {})
    columns = min(len(chains), 3 if len(chains) != 4 else 2)
    rows = -(-len(chains) // columns)

    def draw() -> None:
        if OLD:
            getattr(az, kind)(data, grid=(rows, columns), backend="matplotlib", show=False, **old)
        else:
            getattr(az, kind)(data, col_wrap=columns, backend="matplotlib", **new)

    return _figure(draw, (max(3.2 * columns, 5), 2.1 * rows + 0.7))


def trace(chains: Chains, statistics: dict[str, Array]) -> Figure:
    diverging = {name: values for name, values in statistics.items() if name == "diverging"}
    if not OLD:
        return _grid("plot_trace", chains, {}, {"visuals": {"trace": {"width": 0.5}}}, **diverging)
    data = from_groups({"posterior": chains, "sample_stats": statistics}, {}, {})
    return _figure(
        lambda: az.plot_trace(data, compact=False, backend="matplotlib", show=False),
        (9.6, 1.3 * len(chains) + 0.5),
    )


def rank(chains: Chains) -> Figure:
    return _grid("plot_rank", chains, {}, {})


def dist(chains: Chains) -> Figure:
    # ArviZ 0.x can mark only highest-density intervals, and ours are equal-tailed.
    old = {"hdi_prob": "hide", "point_estimate": None, "textsize": 9}
    new = {
        "visuals": dict.fromkeys(
            ("credible_interval", "point_estimate", "point_estimate_text"), False
        )
    }
    return _grid("plot_posterior" if OLD else "plot_dist", chains, old, new)


def pair(chains: Chains) -> Figure:
    data = from_groups({"posterior": chains}, {}, {})
    options: dict[str, Any] = {"visuals": {"scatter": {"alpha": 0.2, "size": 6}}}
    if OLD:
        options = {"scatter_kwargs": {"alpha": 0.2}, "textsize": 9, "show": False}
    side = max(1.7 * len(chains), 5)
    return _figure(lambda: az.plot_pair(data, backend="matplotlib", **options), (side, side))


def energy(values: Array) -> Figure:
    data = from_groups({"sample_stats": {"energy": values}}, {}, {})
    options = {"bfmi": False, "show": False} if OLD else {"show_bfmi": False}
    return _figure(lambda: az.plot_energy(data, backend="matplotlib", **options), (7, 4))
