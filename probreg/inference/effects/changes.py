"""The changes that an effect is of: one raw column going from low to high."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from probreg.data.columns.levels import Tally
from probreg.data.columns.table import Label, Table
from probreg.data.design.encoding import Encoding, labelled_part
from probreg.data.design.ranges import Ranges, extrapolation, far_outside
from probreg.data.formula.columns import contrasts_of
from probreg.data.formula.expressions import column_name, label
from probreg.errors import DataError, OptionError, listing, suggestion, warn
from probreg.numerics.parts import Parts
from probreg.numerics.quartiles import Counted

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
            base = getattr(contrasts_of(factor, learned["levels"]), "base", None)
            return sorted(learned["levels"], key=lambda level: level != base)
    column = table.columns[name]
    if column.labels is None or (column.declared and not isinstance(column.labels[0], str)):
        return None
    return Tally.of(column).levels()


def usual_changes(encoding: Encoding, tables: Parts[Table]) -> Changes:
    """Between the quartiles of a number, and from the baseline to each other level."""
    names = encoding.formula.predictors

    def counted(table: Table, name: str) -> Counted:
        return Counted.of(table.numbers(name), encoding.people(table))

    def survey(table: Table) -> dict[str, Any]:
        return {n: levels_of(encoding, table, n) or counted(table, n).sketch() for n in names}

    found = _by_name(tables, survey)
    sketches = {name: each for name, each in found.items() if isinstance(each, Counted)}
    near = _by_name(
        tables,
        lambda table: {n: counted(table, n).near_quartiles(s) for n, s in sketches.items()},
    )
    changes = {}
    for name in names:
        if name not in sketches:
            changes[name] = list(dict.fromkeys(found[name]))
            continue
        values, quartiles = sketches[name].values, near[name].quartiles()
        changes[name] = values.tolist() if len(values) == 2 else [*quartiles]
    if tied := [name for name in sketches if changes[name][0] == changes[name][1]]:
        whole = _by_name(tables, lambda table: {name: counted(table, name) for name in tied})
        changes |= {name: whole[name].around_a_tie() for name in tied}
    return changes


def _by_name(tables: Parts[Table], function: Callable[[Table], dict[str, Any]]) -> dict[str, Any]:
    """Add up, name by name, what a function finds in each part that has rows."""

    def merge(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
        return {name: one[name] + other[name] for name in one} if one and other else one or other

    return tables.reduce(lambda table: function(table) if len(table) else {}, merge)


def chosen_changes(variables: Any, usual: Changes, pairs: bool = False) -> Iterator[Change]:
    variables = usual if variables is None else variables
    if isinstance(variables, str):
        variables = [variables]
    if not isinstance(variables, Iterable):
        raise OptionError("variables must be a list of columns, or a dict like {'x': (0, 10)}.")
    for name in variables:
        check_variable(name, usual)
        given = (
            variables[name] if isinstance(variables, Mapping) and variables is not usual else None
        )
        if isinstance(given, Real):
            yield name, Shift(0.0), Shift(float(given))
            continue
        if given is not None and not _is_pair(given):
            raise OptionError(f"For {name!r}, {given!r} must be (low, high), or a number to add.")
        start, *ends = usual[name] if given is None else [np.asarray(v).item() for v in given]
        if pairs:
            yield from ((name, *pair) for pair in itertools.combinations([start, *ends], 2))
        else:
            yield from ((name, start, end) for end in ends)


def check_variable(name: str, usual: Changes) -> None:
    if name not in usual:
        raise DataError(
            f"{name!r} is not a column that the model's terms use."
            f"{suggestion(str(name), usual)} Choose from {listing(usual)}."
        )


def doubt_changes(changes: list[Change], ranges: Ranges) -> None:
    for name, *ends in changes:
        if name not in ranges:
            continue
        for end in ends:
            values = np.add(ranges[name], end.amount) if isinstance(end, Shift) else [end]
            if isinstance(values[0], Real) and far_outside(ranges, name, np.array(values)).any():
                warn(extrapolation(ranges, name, f"{name!r} is set to {end}"))


def _is_pair(given: Any) -> bool:
    values = list(given) if isinstance(given, list | tuple | np.ndarray) else []
    return len(values) == 2 and all(isinstance(v, str | Real | np.bool_) for v in values)
