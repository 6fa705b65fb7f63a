"""Which rows a plot shows, and which predictors it puts on its axes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.data.columns.levels import level_numbers
from probreg.data.columns.table import Table
from probreg.data.design.encoding import labelled_part
from probreg.data.formula.expressions import column_name
from probreg.errors import OptionError, listing, suggestion
from probreg.inference.answer import Answer
from probreg.inference.effects.changes import levels_of
from probreg.numerics.rows import Block
from probreg.output.plots import bins
from probreg.output.plots.drawing.points import Axis
from probreg.rounding import number
from probreg.seeds import steady_rng

MOST_ROWS = 20_000


def chosen(x: Any, known: list[str], most: int | None = None, option: str = "x") -> list[str]:
    names = list(x) if isinstance(x, list | tuple) else [x]
    for name in names:
        if name not in known:
            hint = suggestion(str(name), known)
            raise OptionError(
                f"{option}={name!r} is not in the model.{hint} Choose from {listing(known)}."
            )
    if not names or len(set(names)) < len(names) or len(names) > (most or len(names)):
        raise OptionError(f"{option}={x!r} must be up to {most or len(known)} different names.")
    return names


def shown(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    if value.is_integer() and abs(value) < 1e9:  # a year takes no comma
        return f"{value:z.0f}" if abs(value) < 1e4 else f"{value:,.0f}"
    return number(value)


def in_own_order(answer: Answer, name: str, values: Iterable[Any]) -> list[Any]:
    """Some of a column's values, with a factor's reference level in its place and not first."""
    for factor, levels in answer.encoding.levelled.items():
        if column_name(labelled_part(factor)) == name:
            return sorted(values, key=levels.index)
    return list(values)


def rows_to_show(answer: Answer, new: Any, need: str, by: str | None = None) -> tuple[Table, str]:
    """The rows to show, with any column `by`, and a note if they are a sample."""
    further = [] if by in (None, *answer.encoding.needs(response=True)) else [str(by)]
    if new is None and not further:
        design = answer.source.training(need, takes_new=True)
        table, total = design.some_rows(MOST_ROWS), design.totals.rows
    else:
        options = "trials", "precisions"
        table = answer.source.complete_rows(new, need, *options, response=True, by=further)
        total = len(table)
        table = table.keep(steady_rng().random(total) < MOST_ROWS / total)
    sampled = f"From a random sample of {len(table):,} of the {total:,} rows. "
    is_imputed = new is None and answer.source.completions is not None
    imputed = "Gaps have the values of the first imputation. " if is_imputed else ""
    return table, (sampled if len(table) < total else "") + imputed


def in_bins(block: Block, axis: Axis, most: int) -> Array:
    """Number the rows by their level, or by bins of about as many people each."""
    if axis.levels is not None:
        return np.unique(axis.values, return_inverse=True)[1]
    people = block.people
    return bins.bins(axis.values, people, int(np.clip(people.sum() ** 0.5 / 1.5, 3, most)))


def axis_of(answer: Answer, table: Table, name: str) -> Axis:
    levels = levels_of(answer.encoding, table, name)
    if levels is None:
        return Axis(name, table.numbers(name), is_dates=table.columns[name].is_dates)
    levels = in_own_order(answer, name, levels)
    return Axis(name, level_numbers(table, name, levels), levels)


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


def held_values(answer: Answer, table: Table, varied: list[Axis]) -> tuple[dict[str, Any], str]:
    held = bins.typical(answer.encoding, table)
    exposure = answer.encoding.options.get("exposure")
    if exposure is not None and exposure not in answer.encoding.formula.predictors:
        held[exposure] = float(10 ** np.round(np.log10(float(held[exposure]))))  # a rate's unit
    others = [
        f"{name} = {shown(value)}"
        for name, value in held.items()
        if name not in [axis.label for axis in varied]
    ]
    if answer.layout.groups:
        others.insert(0, "group effects of zero")
    if answer.layout.absorbed:
        others.insert(0, "the average absorbed effect")
    more = f" and {len(others) - 6} more" if len(others) > 6 else ""
    return held, f"The model is drawn at {', '.join(others[:6])}{more}." if others else ""
