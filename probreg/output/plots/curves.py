"""The prediction along one column: for each value of another, and against a reference value."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from probreg.arrays import Array
from probreg.data.columns.table import Label, Table
from probreg.errors import OptionError, check_choice, listing
from probreg.inference.answer import Answer
from probreg.inference.checks.observations import doubt_observations
from probreg.inference.effects.averages import COMPARISONS, Population
from probreg.inference.effects.changes import doubt_changes
from probreg.inference.uncertainty.quantities import tabulate
from probreg.inference.uncertainty.scales import Scale, logs_in_response
from probreg.numerics.quartiles import Counted
from probreg.numerics.rows import Block
from probreg.output.plots import by_group
from probreg.output.plots.axes import (
    axis_of,
    chosen,
    held_values,
    in_bins,
    predictors,
    rows_to_show,
    shown,
)
from probreg.output.plots.bins import binned, grid_block
from probreg.output.plots.drawing import bands
from probreg.output.plots.drawing.bands import Curve, Panels
from probreg.output.plots.drawing.canvas import PALETTE
from probreg.output.plots.drawing.caterpillars import add_level_lines
from probreg.output.plots.drawing.points import Axis

_POINTS, _FEW_VALUES = 100, 5
_NARROW = 0.5  # a span of probabilities that points at 0 and 1 would dwarf


@dataclass(frozen=True)
class _Slice:
    """One value of `by`, or the whole table."""

    label: str
    held: dict[str, Label]
    rows: Array  # a mask of those that are drawn with it
    span: Array  # the values of x that its curve reaches


def fit(
    answer: Answer,
    x: Any = None,
    new: Any = None,
    by: Any = None,
    reference: Any = None,
    scale: str | None = None,
) -> Figure:
    if scale is not None and reference is None:
        raise OptionError("scale= says how to compare with a reference. Give reference= too.")
    table, note = rows_to_show(answer, new, "plot('fit')")
    if reference is None and by_group.is_grouping(answer, by):
        return _with_each_level(answer, table, x, by, note)
    other = None if by is None else axis_of(answer, table, _name_of(answer, by))
    axis = _along(answer, table, x, other)
    held, where = held_values(answer, table, [axis] if other is None else [axis, other])
    slices = [_Slice("", held, np.ones(len(table), dtype=bool), axis.values)]
    if other is not None:
        slices = _slices(answer, table, slices[0], other, by)
    key = "" if other is None else other.label
    if reference is not None:
        return _against(answer, table, axis, slices, key, reference, scale, note + where)
    return _predictions(answer, table, axis, slices, key, note + where, whole=not (where or key))


def _with_each_level(answer: Answer, table: Table, x: Any, by: str, note: str) -> Figure:
    axis = _along(answer, table, x, None)
    held, where = held_values(answer, table, [axis])
    positions, values = _grid(axis, axis.values)
    means, lines = by_group.level_means(answer, table, by, held, axis.label, values)
    typical = _Slice("", held, np.ones(len(table), dtype=bool), axis.values)
    figure = _predictions(answer, table, axis, [typical], "", note + where + lines, whole=False)
    return add_level_lines(figure, positions, means)


def _name_of(answer: Answer, by: Any) -> str:
    names = list(by) if isinstance(by, Mapping) else [by]
    if len(names) != 1 or not isinstance(names[0], str):
        raise OptionError(f"by={by!r} must be one column, as 'sex', or as {{'age': [30, 60]}}.")
    return chosen(names, answer.encoding.formula.predictors, option="by")[0]


def _along(answer: Answer, table: Table, x: Any, other: Axis | None) -> Axis:
    for axis in predictors(answer, table, x, 2 if x is None else 1):
        if other is None or axis.label != other.label:
            return axis
    raise OptionError("x= and by= must be two different columns of the model. Leave out by=.")


def _position(answer: Answer, axis: Axis, value: Any, option: str) -> float:
    """Where on its axis a value that the user gave lies."""
    if axis.levels is not None:
        if np.ndim(value) or value not in axis.levels:
            raise OptionError(
                f"{option}= has {value!r}, which is not a level of {axis.label!r}. "
                f"Choose from {listing(axis.levels)}."
            )
        return axis.levels.index(value)
    if not isinstance(value, Real) or not np.isfinite(float(value)):
        raise OptionError(f"{option}= has {value!r}, but {axis.label!r} needs a finite number.")
    doubt_changes([(axis.label, float(value), float(value))], answer.source.ranges)
    return float(value)


def _slices(answer: Answer, table: Table, whole: _Slice, other: Axis, by: Any) -> list[_Slice]:
    places: Any = np.unique(other.values)
    if isinstance(by, Mapping):
        given = by[other.label]
        places = [_position(answer, other, v, "by") for v in (given if np.ndim(given) else [given])]
    elif other.levels is None and len(places) > _FEW_VALUES:
        counted = Counted.of(other.values, answer.encoding.people(table))
        places = np.unique(counted.at((counted.counts.sum() - 1) * np.array([1, 5, 9]) // 10))
    if not 0 < len(places) <= len(PALETTE):
        raise OptionError(
            f"by={other.label!r} has {len(places):,} values, and a plot can show 1 to "
            f"{len(PALETTE)}. Choose some, as by={{{other.label!r}: [...]}}."
        )
    nearest, slices = np.abs(other.values[:, None] - places).argmin(axis=1), []
    for number, place in enumerate(places):
        value, rows, span = float(place), nearest == number, whole.span
        if other.levels is not None:
            value, rows = other.levels[place], other.values == place
            span = span[rows] if len(np.unique(span[rows])) > 1 else span
        slices.append(_Slice(shown(value), whole.held | {other.label: value}, rows, span))
    return slices


def _grid(axis: Axis, span: Array, *through: float) -> tuple[Array, list[Any]]:
    """Positions along the axis, and the column's value at each."""
    if axis.levels is not None:
        return np.arange(len(axis.levels)), axis.levels
    span = np.append(span, through)
    positions = np.union1d(np.linspace(span.min(), span.max(), _POINTS), through)
    return positions, positions.tolist()


def _arranged(answer: Answer, found: list[Curve], key: str) -> tuple[Panels, str]:
    """One panel; or, with a curve for each level of the response, a panel for each slice."""
    if not answer.family.has_levels:
        return {"": found}, key
    panels = {
        f"{key} = {curve.label}" if key else "": [
            Curve(str(level), curve.grid, curve.mean[:, k])
            for k, level in enumerate(answer.family.levels)
        ]
        for curve in found
    }
    return panels, answer.encoding.response


def _predictions(
    answer: Answer, table: Table, axis: Axis, slices: list[_Slice], key: str, note: str, whole: bool
) -> Figure:
    """`whole` says that no column is held, so that the rows should lie in the band."""
    encoding, family, scale = answer.encoding, answer.family, Scale(answer.family)
    block, found = encoding.block(table, *encoding.options, response=True), []
    noisy = whole and not (answer.kind.is_chance or block.has_weight or block.known)
    for each in slices:
        positions, values = _grid(axis, each.span)
        grid = grid_block(encoding, each.held, {axis.label: values})
        mean = answer.uncertainty.predict(scale, grid, 0.95, noisy=False)
        spread = answer.uncertainty.predict(scale, grid, 0.95, noisy=True) if noisy else None
        found.append(Curve(each.label, positions, mean, spread))
    if answer.source.censoring is not None:
        note += (
            " Censored rows are drawn at their limits, and the curve is the mean without censoring."
        )
    if noisy and doubt_observations(answer):
        note += " The band of observations rests on the model's variance, which is in doubt."
    label = "probability"
    if not family.has_levels:
        y = _response(answer, block, slices[0].held, [axis.label, key])
        span = np.ptp(np.concatenate([curve.mean for curve in found]))
        grouped = family.has_event and (axis.levels is not None or key != "" or span < _NARROW)
        for number, each in enumerate(slices):
            points = axis.values[each.rows], y.values[each.rows]
            if grouped and each.rows.any():
                points = _shares(block[each.rows], replace(axis, values=points[0]))
            found[number] = replace(found[number], points=points, grouped=grouped)
        label = y.label
        note += " Circles are observed shares, whatever the other columns." if grouped else ""
    if key or family.has_levels:
        note = f"With 95% intervals. {note}"
    return bands.fit(axis, label, *_arranged(answer, found, key), note)


def _response(answer: Answer, block: Block, held: dict[str, Label], varied: list[str]) -> Axis:
    """The rows' responses, on the scale of the curve."""
    encoding = answer.encoding
    if answer.family.has_event:
        return Axis(f"P({answer.source.event})", block.y / block.weight)
    if (exposure := encoding.options.get("exposure")) is None or exposure in varied:
        return Axis(encoding.response, block.y)
    size = float(held[exposure])
    label = f"{encoding.response} per {'unit' if size == 1 else f'{size:,.10g}'} of {exposure}"
    return Axis(label, block.y * size / block.extras["exposure"])


def _shares(block: Block, axis: Axis) -> tuple[Array, Array]:
    group = in_bins(block, axis, 10)
    bins = binned(block, np.zeros(len(block)), axis.values, group)
    return bins.position.to_numpy(), bins.observed.to_numpy()


def _comparison(answer: Answer, how: str | None) -> str:
    """By default the one nearest to what the family's coefficients measure."""
    family = answer.family
    if how is None:
        has_ratios = (family.ratios or "").endswith("ratios")
        if family.has_levels or not has_ratios or logs_in_response(answer.encoding):
            return "difference"
        return "odds_ratio" if family.ratios == "odds ratios" else "ratio"
    check_choice("scale", how, tuple(COMPARISONS))
    if how == "odds_ratio" and not (answer.kind.is_chance or family.is_share):
        raise OptionError(f"The {family.name} family has no odds. Use scale='ratio'.")
    return how


def _against(
    answer: Answer,
    table: Table,
    axis: Axis,
    slices: list[_Slice],
    key: str,
    reference: Any,
    how: str | None,
    note: str,
) -> Figure:
    family, how, found = answer.family, _comparison(answer, how), []
    place = _position(answer, axis, reference, "reference")
    start = place if axis.levels is None else axis.levels[int(place)]
    for each in slices:
        positions, values = _grid(axis, each.span, place)
        row = table.take([0])
        for name, value in each.held.items():
            row = row.with_value(name, value)
        person = Population(
            answer.encoding.pooling("none"), answer.uncertainty, Scale(family), row, {}
        )
        compared = person.compared([(axis.label, start, value) for value in values], how, 0.95)
        ends = tabulate(answer.uncertainty, list(compared), 0.95, None, "")
        ends = ends[["estimate", "lower", "upper"]]
        shape = (len(values), -1, 3) if family.has_levels else (-1, 3)
        found.append(Curve(each.label, positions, ends.to_numpy().reshape(shape)))
    what = answer.kind.mean_in_words(odds=how == "odds_ratio")
    words = {"difference": "difference in", "ratio": "ratio of", "odds_ratio": "odds ratio of"}
    label = f"{words[how]} {what}, against {axis.label} = {shown(start)}"
    note = f"With pointwise 95% intervals. {note}"
    panels, key = _arranged(answer, found, key)
    return bands.against(axis, label, panels, key, place, how != "difference", note)
