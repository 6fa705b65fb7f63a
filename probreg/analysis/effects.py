"""Average effects: how the predicted mean changes when one raw column goes from low to high."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from probreg.analysis.scales import Scale
from probreg.analysis.uncertainty import Uncertainty
from probreg.design.encoding import Encoding, labelled_part
from probreg.design.expressions import column_name, label
from probreg.design.levels import Tally
from probreg.design.moments import quantiles
from probreg.design.rows import Rows
from probreg.design.tables import Label, Table, suggestion
from probreg.design.transforms import arguments
from probreg.errors import DataError, OptionError, listing

Changes = dict[str, list[Label]]  # for each column, where to start and then each place to go


@dataclass(frozen=True)
class Shift:
    """Each row's own value, plus an amount."""

    amount: float

    def __str__(self) -> str:
        return f"as observed {self.amount:+g}" if self.amount else "as observed"


Change = tuple[str, Label | Shift, Label | Shift]


def levels_of(encoding: Encoding, table: Table, name: str) -> list[Label] | None:
    """A column's levels, the baseline first; None if it is a number."""
    for factor in encoding.formula.factors:
        learned = encoding.state.get(label(factor), {})
        if "levels" in learned and column_name(labelled_part(factor)) == name:
            call: Any = factor
            contrasts = None if column_name(factor) else arguments(call).get("contrasts")
            base = getattr(contrasts, "base", None)
            return sorted(learned["levels"], key=lambda level: level != base)
    column = table.columns[name]
    if column.labels is None or (column.declared and not isinstance(column.labels[0], str)):
        return None
    return Tally.of(column).levels()


def usual_changes(encoding: Encoding, table: Table) -> Changes:
    """Between the quartiles of a number, and from the baseline to each other level."""
    frequency = encoding.options.get("frequencies")
    weights = table.numbers(frequency) if frequency in table.columns else None
    changes = {}
    for name in encoding.formula.predictors:
        levels = levels_of(encoding, table, name)
        if levels is None:
            values = table.numbers(name)
            ends = [float(values.min()), float(values.max())]
            quartiles = quantiles(values, weights, [0.25, 0.75])
            two_valued = np.all((values == ends[0]) | (values == ends[1]))
            levels = [*(ends if two_valued or quartiles[0] == quartiles[1] else quartiles)]
        changes[name] = levels
    return changes


def chosen_changes(variables: Any, usual: Changes) -> Iterator[Change]:
    variables = usual if variables is None else variables
    if isinstance(variables, str):
        variables = [variables]
    if not isinstance(variables, Iterable):
        raise OptionError("variables must be a list of columns, or a dict like {'x': (0, 10)}.")
    for name in variables:
        if name not in usual:
            raise DataError(
                f"{name!r} is not a column that the model's terms use."
                f"{suggestion(str(name), usual)} Choose from {listing(usual)}."
            )
        given = (
            variables[name] if isinstance(variables, Mapping) and variables is not usual else None
        )
        if isinstance(given, Real):
            yield name, Shift(0.0), Shift(float(given))
            continue
        if given is not None and not _is_pair(given):
            raise OptionError(f"For {name!r}, {given!r} must be (low, high), or a number to add.")
        start, *ends = usual[name] if given is None else [np.asarray(v).item() for v in given]
        yield from ((name, start, end) for end in ends)


def _is_pair(given: Any) -> bool:
    values = list(given) if isinstance(given, list | tuple | np.ndarray) else []
    return len(values) == 2 and all(isinstance(v, str | Real | np.bool_) for v in values)


def average_effects(
    encoding: Encoding,
    uncertainty: Uncertainty,
    scale: Scale,
    table: Table,
    changes: Iterable[Change],
    level: float,
) -> pd.DataFrame:
    def average(name: str, value: Label | Shift) -> Any:
        try:
            if isinstance(value, Shift):
                changed = table.with_numbers(name, table.numbers(name) + value.amount)
            else:
                changed = table.with_value(name, value)
            block = encoding.block(changed, *encoding.options)
        except DataError as error:
            raise DataError(
                f"{name!r} cannot be set to {value}. With that value: {error}"
            ) from None
        rows = Rows.of(block)
        total = rows.reduce(lambda b: uncertainty.total(scale, b), size=uncertainty.block_rows)
        return total / block.frequency.sum()

    names, rows = [], []
    for name, *ends in changes:
        names.append(name)
        change = average(name, ends[1]) - average(name, ends[0])
        shown = [str(end) if isinstance(end, Shift) else end for end in ends]
        rows.append([*uncertainty.summarise(change, level), *shown])
    columns = ["estimate", "se", "lower", "upper", "from", "to"]
    return pd.DataFrame(rows, pd.Index(names, name="variable"), columns)
