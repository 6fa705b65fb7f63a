"""Which rows a plot shows, and which predictors it puts on its axes."""

from typing import Any

import numpy as np

from probreg.analysis import checks
from probreg.analysis.effects import levels_of
from probreg.arrays import Array
from probreg.errors import OptionError, listing
from probreg.reporting.plots.data import Axis
from probreg.reporting.text import number
from probreg.results.answer import Answer
from probreg.results.questions import observed
from probreg.tables.table import Table, suggestion

MOST_ROWS = 20_000


def chosen(x: Any, known: list[str], most: int | None = None) -> list[str]:
    names = list(x) if isinstance(x, list | tuple) else [x]
    for name in names:
        if name not in known:
            hint = suggestion(str(name), known)
            raise OptionError(
                f"x={name!r} is not in the model.{hint} Choose from {listing(known)}."
            )
    if not names or len(set(names)) < len(names) or len(names) > (most or len(names)):
        raise OptionError(f"x={x!r} must be up to {most or len(known)} different names.")
    return names


def rows_to_show(answer: Answer, new: Any, need: str) -> tuple[Table, str]:
    """The rows to show, and a note if they are a sample."""
    if new is None:
        design = answer.source.training(need, takes_new=True)
        table, total = design.some_rows(MOST_ROWS), design.totals.rows
    else:
        table = observed(answer, new, need, weighted=True, averaged=True)
        total = len(table)
        table = table.keep(np.random.default_rng(0).random(total) < MOST_ROWS / total)
    sampled = f"From a random sample of {len(table):,} of the {total:,} rows. "
    return table, sampled if len(table) < total else ""


def axis_of(answer: Answer, table: Table, name: str) -> Axis:
    levels = levels_of(answer.encoding, table, name)
    if levels is None:
        return Axis(name, table.numbers(name))
    return Axis(name, checks.level_numbers(table, name, levels), levels)


def predictors(answer: Answer, table: Table, x: Any, count: int) -> list[Axis]:
    """The chosen predictors, or the first ones, numbers before factors."""
    known = answer.encoding.formula.predictors
    if not known:
        raise OptionError("This plot needs a predictor, and the model has none. Try plot('coef').")
    first = [] if x is None else chosen(x, known, count)
    rest = [axis_of(answer, table, name) for name in known if name not in first]
    rest.sort(key=lambda axis: axis.levels is not None or len(np.unique(axis.values)) < 3)
    return ([axis_of(answer, table, name) for name in first] + rest)[:count]


def grid_along(axis: Axis, points: int) -> tuple[Array, list[Any]]:
    """Positions along an axis, and the column's value at each."""
    if axis.levels is None:
        positions = np.linspace(axis.values.min(), axis.values.max(), points)
        return positions, positions.tolist()
    edges = np.arange(len(axis.levels))[:, None] + [-0.499, 0.499]
    return edges.ravel(), [level for level in axis.levels for _ in range(2)]


def held_values(answer: Answer, table: Table, shown: list[Axis]) -> tuple[dict[str, Any], str]:
    held = checks.typical(answer.encoding, table)
    others = [
        f"{name} = {number(value) if isinstance(value, float) else value}"
        for name, value in held.items()
        if name not in [axis.label for axis in shown]
    ]
    more = f" and {len(others) - 6} more" if len(others) > 6 else ""
    return held, f"The model is drawn at {', '.join(others[:6])}{more}." if others else ""
