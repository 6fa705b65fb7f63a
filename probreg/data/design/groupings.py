"""The levels of a grouping: learning them, and finding each row's."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from probreg.arrays import Array
from probreg.data.columns.levels import look_alikes, match_labels
from probreg.data.columns.table import Column, Label, Table
from probreg.data.formula.parser import Formula
from probreg.errors import DataError, UnknownColumnError, listing
from probreg.numerics.parts import Parts

Level = tuple[Label, ...]  # a label from each of the grouping's columns


@dataclass(frozen=True, eq=False)
class Grouping:
    by: tuple[str, ...]
    levels: list[Level]

    @property
    def names(self) -> list[Label]:
        """Each level's label; for several columns, their labels joined by colons."""
        if len(self.by) == 1:
            return [label for (label,) in self.levels]
        return [":".join(map(str, level)) for level in self.levels]

    @functools.cached_property
    def labels(self) -> list[list[Label]]:
        """The distinct labels of each column."""
        return [list(dict.fromkeys(column)) for column in _columns(self.levels)]

    @functools.cached_property
    def _index(self) -> pd.MultiIndex:
        columns = zip(_columns(self.levels), self.labels)
        return pd.MultiIndex.from_arrays([match_labels(*pair) for pair in columns])

    def require_columns(self, table: Table) -> None:
        for name in self.by:
            if name not in table.columns:
                raise UnknownColumnError(
                    f"There is no column {name!r}, which gives each row's group. Add it; or pass "
                    "groups='new' for a group that the fit has not seen, or 'none' for a typical one."
                )

    def codes(self, table: Table) -> Array:
        """Each complete row's level. Those that are not known count down from -1."""
        columns = [table.columns[name].labelled() for name in self.by]
        each = [
            match_labels(c.labels or [], known)[c.values] for c, known in zip(columns, self.labels)
        ]
        codes = each[0]
        if len(each) > 1:
            codes = self._index.get_indexer(pd.MultiIndex.from_arrays(each))
        return codes if np.all(codes >= 0) else np.where(codes < 0, self.as_new(table), codes)

    def known_codes(self, table: Table) -> Array:
        """For an absorbed factor, whose levels come from no population."""
        codes = self.codes(table)
        if (is_unseen := codes < 0).any():
            first = int(is_unseen.argmax())
            level = ":".join(str(table.columns[name].item(first)) for name in self.by)
            raise DataError(
                f"Column {listing(self.by)} has the level {level!r} in {table.row(first)}, for which "
                "the fit has no effect: it was not in the table, or its rows were dropped. Leave "
                f"those rows out. To predict for new levels, fit (1 | {':'.join(self.by)})."
            )
        return codes

    def widened(self, table: Table) -> "Grouping":
        """With the levels of these complete rows that it lacks, after its own."""
        unseen = table.keep(self.codes(table) < 0)
        if len(unseen) == 0:
            return self
        more = _in_order(list(_levels(unseen, self.by)), [None] * len(self.by))
        return Grouping(self.by, self.levels + more)

    def as_new(self, table: Table) -> Array:
        """Codes for levels that are all new. Without their columns, the rows share one."""
        columns = [table.columns[name].labelled() for name in self.by if name in table.columns]
        return -1 - combined(columns, len(table))


def settled_by(by: Sequence[str], groupings: Iterable[Grouping], table: Table) -> list[str]:
    """`by`, and the columns of each grouping whose level it settles, as a class does its school's."""
    at_hand = [each.by for each in groupings if {*each.by} <= {*table.columns}]

    def is_settled(columns: tuple[str, ...]) -> bool:
        rows = table.keep(table.complete([*by, *columns]))
        return len(_levels(rows, (*by, *columns))) == len(_levels(rows, (*by,)))

    return [*by, *(name for columns in filter(is_settled, at_hand) for name in columns)]


def combined(columns: list[Column], rows: int) -> Array:
    """A number for each distinct combination of labels."""
    if len(columns) == 1 and not columns[0].missing.any() and np.bincount(columns[0].values).all():
        return columns[0].values.astype(np.int64, copy=False)
    codes = np.zeros(rows, dtype=np.int64)
    for column in columns:
        codes = pd.factorize(codes * (len(column.labels or []) + 1) + column.values + 1)[0]
    return codes


def learn_groupings(
    formula: Formula, tables: Parts[Table]
) -> tuple[dict[str, Grouping], list[str]]:
    """The groupings by name, and warnings about them."""
    wanted = formula.groupings
    if not wanted:
        return {}, []

    def survey(table: Table) -> list[Any]:
        declared = {n: c.labels for n, c in table.columns.items() if c.declared}
        return [({name: _levels(table, by) for name, by in wanted.items()}, declared)]

    parts = tables.reduce(survey)
    groupings, notes = {}, []
    for name, by in wanted.items():
        levels = set().union(*(found[name] for found, _ in parts))
        orders = [parts[0][1].get(column) for column in by]
        groupings[name] = Grouping(by, _in_order(list(levels), orders))
        if len(levels) < 2:
            raise DataError(
                f"The grouping {name!r} has the one level {groupings[name].names[0]!r} in the rows "
                "used, so nothing can vary between its levels. Leave out that term."
            )
        for column, labels in zip(by, groupings[name].labels):
            notes += look_alikes(column, [label for label in labels if isinstance(label, str)])
    return groupings, list(dict.fromkeys(notes))


def _levels(table: Table, by: tuple[str, ...]) -> set[Level]:
    columns = [table.columns[name].labelled() for name in by]
    codes = combined(columns, len(table))
    examples = np.zeros(codes.max(initial=-1) + 1, dtype=int)
    examples[codes] = np.arange(len(table))
    labels = ([(c.labels or [])[i] for i in c.values[examples].tolist()] for c in columns)
    return set(zip(*(map(_whole, each) for each in labels)))


def _columns(levels: list[Level]) -> list[list[Label]]:
    """As zip(*levels), which is slow for very many."""
    return [[level[j] for level in levels] for j in range(len(levels[0]) if levels else 0)]


def _whole(label: Label) -> Label:
    """A gap in a column of IDs makes them all floats."""
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _in_order(levels: list[Level], declared: list[list[Label] | None]) -> list[Level]:
    """By each column's own order if it is categorical; else numbers, and then text."""
    ranks = []
    for column, order in zip(_columns(levels), declared):
        words = {label for label in column if isinstance(label, str)}
        usual = sorted(set(column) - words) + sorted(words)
        rank = {label: i for i, label in enumerate(dict.fromkeys([*(order or []), *usual]))}
        ranks.append([rank[label] for label in column])
    return [levels[i] for i in np.lexsort(ranks[::-1]).tolist()]
