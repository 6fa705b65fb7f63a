"""Whom an average is over: which rows, with what weights, and in which groups."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from probreg import progress
from probreg.data.columns.table import Table
from probreg.data.design.groupings import settled_by
from probreg.data.design.options import COUNTS, option_values
from probreg.errors import DataError, OptionError
from probreg.inference import contrasts
from probreg.inference.answer import Answer
from probreg.inference.completions import parameters_in, pool_derived
from probreg.inference.effects.averages import Population, subgroups
from probreg.inference.effects.unseen import with_unseen_levels
from probreg.inference.follow_up import doubt_follow_up
from probreg.inference.predictions import scale_for
from probreg.inference.uncertainty.quantities import Derived
from probreg.inference.uncertainty.scales import Scale

# In a table's corner, and in a sentence.
_WORDS = {
    "own": ("own groups", "Averaged over the rows in their own groups of {}."),
    "new": ("new groups", "Averaged over the population of {}, and not only the groups studied."),
    "none": ("typical group", "For a typical group of {}, whose effects are zero."),
}


@dataclass(frozen=True, kw_only=True)
class Over:
    """As the user gave it."""

    new: Any = None
    by: Any = None
    groups: str | None = None
    weights: str | None = None
    back_transform: bool = False
    parameter: str | None = None

    @property
    def names(self) -> list[str]:
        return [] if self.by is None else contrasts.as_texts(self.by, "region")


@dataclass(frozen=True)
class Rows:
    answer: Answer  # whose encoding says how they take their groups' effects
    scale: Scale
    table: Table
    by: list[str]
    is_new: bool

    @classmethod
    def of(cls, answer: Answer, over: Over, need: str) -> "Rows":
        scale, options = scale_for(answer, "mean", over.back_transform, over.parameter)
        if over.groups is not None:
            answer = answer.pooling(over.groups)
        elif answer.layout.groups:
            answer = _by_default(answer, over, need)
        if over.weights is None:
            table = answer.source.complete_rows(over.new, need, *options, by=over.names)
        else:
            answer, table = _weighted(answer, over, need, options)
        doubt_follow_up(answer, scale, table)
        return cls(answer, scale, table, over.names, is_new=over.new is not None)

    def answers_to(self, ask: "Ask") -> list[Derived]:
        """A pooled fit's training rows differ between the completions, as its parameters do."""
        completions, design = self.answer.source.completions, self.answer.source.design
        if completions is None or design is None or design.table is None or self.is_new:
            return ask(self)
        rows, each = np.searchsorted(design.table.positions, self.table.positions), []
        for number in progress.each(range(completions.count), "Averaging", " tables"):
            completed = completions.table(design.table, number).take(rows).columns
            filled = {name: completed[name] for name in completions.filled}
            table = replace(self.table, columns=self.table.columns | filled)
            each.append(ask(replace(self, answer=parameters_in(self.answer, number), table=table)))
        return pool_derived(self.answer, each)

    @property
    def populations(self) -> list[Population]:
        encoding, uncertainty = self.answer.encoding, self.answer.uncertainty
        return [
            Population(encoding, uncertainty, self.scale, part, about)
            for about, part in subgroups(self.table, self.by)
        ]

    def with_unseen_levels(self) -> "Rows":
        return replace(self, answer=with_unseen_levels(self.answer, self.table))

    def in_own_groups(self, over: Over) -> "Rows | None":
        """The same rows, where the default has left out groups that they name."""
        encoding = self.answer.encoding
        if over.groups is not None or not encoding.pooled:
            return None
        table, columns = self.table, encoding.formula.grouping_columns
        if over.new is not None:
            labels = encoding.read(over.new, [], optional=columns).take(table.positions)
            table = replace(table, columns=labels.columns | table.columns)
        named = [name for name in columns if name in table.columns and table.complete([name]).all()]
        answer = self.answer.pooling("new", but=named)
        if answer.encoding.pooled == encoding.pooled:
            return None
        return replace(self, answer=answer, table=table)

    @property
    def _kinds(self) -> dict[str, list[str]]:
        encoding, kinds = self.answer.encoding, dict[str, list[str]]()
        for name in encoding.groupings if encoding.formula.varying else ():
            kinds.setdefault(encoding.pooled.get(name, "own"), []).append(name)
        return kinds

    @property
    def caption(self) -> list[str]:
        if len(kinds := self._kinds) > 1:
            return [f"{kind} {', '.join(names)}" for kind, names in kinds.items()]
        return [_WORDS[kind][0] for kind in kinds]

    @property
    def notes(self) -> list[str]:
        return [_WORDS[kind][1].format(" and ".join(names)) for kind, names in self._kinds.items()]


Ask = Callable[[Rows], list[Derived]]


def _by_default(answer: Answer, over: Over, need: str) -> Answer:
    """Over the population of groups: those at hand would hide how much the others may differ.

    Where `by` names a grouping, each subgroup keeps the levels that all its rows share.
    """
    encoding, columns, by = answer.encoding, answer.encoding.formula.grouping_columns, over.names
    if {*by}.isdisjoint(columns):
        return answer.pooling("new")
    if over.new is None:
        rows = answer.source.complete_rows(None, need, by=by)
    else:
        rows = encoding.read(over.new, by, optional=[name for name in columns if name not in by])
    return answer.pooling("new", but=settled_by(by, encoding.groupings.values(), rows))


def _weighted(
    answer: Answer, over: Over, need: str, options: tuple[str, ...]
) -> tuple[Answer, Table]:
    """The column counts the people, in place of any that the fit counts its own by."""
    name = over.weights
    if not isinstance(name, str):
        raise OptionError("weights= must name a column. Add the values to the table.")
    if over.new is None:
        table = answer.source.complete_rows(None, need, by=[*over.names, name])
    kept = {role: column for role, column in answer.encoding.options.items() if role not in COUNTS}
    encoding = replace(answer.encoding, options=kept | {"weights": name}, mean_weight=1.0)
    answer = replace(answer, source=replace(answer.source, encoding=encoding))
    if over.new is not None:
        table = answer.source.complete_rows(over.new, need, *options, "weights", by=over.names)
    table = table.keep(option_values(table, "weights", name) > 0)
    if len(table) == 0:
        raise DataError(f"All the weights in {name!r} are 0. Give some a weight above zero.")
    return answer, table
