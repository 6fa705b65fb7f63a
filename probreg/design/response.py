"""The response: which label is the event, and which values a family allows."""

import ast
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.errors import DataError, listing
from probreg.families.base import Likelihood
from probreg.formula import expressions
from probreg.tables.levels import Tally
from probreg.tables.spelling import spelled
from probreg.tables.table import Column, Label, Table, as_number

_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def _meaning(label: Label) -> Any:
    """What a label means, so that 'Yes', 'yes ', True and 1 are one class."""
    word = str(label).strip().casefold()
    number = _WORDS.get(word, as_number(label))
    return word if np.isnan(number) else number


def is_two_valued(tally: Tally) -> bool:
    return len(tally.counts) == 2 or len({_meaning(label) for label in tally.counts}) == 2


@dataclass(frozen=True)
class Classes:
    other: Label
    event: Label

    @classmethod
    def learn(cls, response: ast.expr, tally: Tally, event: Any) -> "Classes":
        name, spellings = expressions.label(response), defaultdict(list)
        for label in sorted(tally.levels(), key=lambda label: -tally.counts[label]):
            spellings[_meaning(label)].append(label)
        labels = [group[0] for group in spellings.values()]
        if len(labels) == 1 and len(tally.counts) == 2 and event in tally.counts:
            labels = tally.levels()  # such as "A" and "a"
        if len(labels) == 1:
            raise DataError(
                f"The response {name!r} has one class only, {labels[0]!r}, in the rows used. "
                "A model of events needs rows of both classes."
            )
        if len(labels) > 2:
            raise DataError(_too_many(response, labels))
        if event is None and set(spellings) != {0.0, 1.0}:
            raise DataError(
                f"The response {name!r} has the labels {listing(labels)}. Say which one to model, "
                f"as in event={labels[1]!r}. If they count successes, give trials=."
            )
        wanted = 1.0 if event is None else _meaning(event)
        found = [x for x in labels if x == event] or [x for x in labels if _meaning(x) == wanted]
        if not found:
            raise DataError(f"event={event!r} is not in {name!r}. Choose from {listing(labels)}.")
        return cls(other=next(label for label in labels if label != found[0]), event=found[0])

    def encode(self, name: str, column: Column, table: Table) -> Array:
        exact = {self.other: 0.0, self.event: 1.0}
        meant = {_meaning(label): code for label, code in exact.items()}
        codes = [exact.get(x, meant.get(_meaning(x), np.nan)) for x in column.labels or []]
        y = np.array(codes, dtype=np.float64)[column.values]
        if np.isnan(y).any():
            first = int(np.isnan(y).argmax())
            raise DataError(
                f"The response {name!r} has {column.item(first)!r} in {table.row(first)}. "
                f"Use {self.other!r} or {self.event!r}."
            )
        return y


def _too_many(response: ast.expr, labels: list[Label]) -> str:
    name = expressions.label(response)
    numbers = np.array([as_number(label) for label in labels])
    if np.isnan(numbers).any():
        indicator = f"I({spelled(expressions.column_name(response) or name)} == {labels[0]!r})"
        remedy = f"Correct stray labels, or set one against the rest: {indicator}."
    elif np.all((numbers >= 0) & (numbers % 1 == 0)):
        remedy = "If they count successes, name the column of attempts with trials=."
    else:
        remedy = "For proportions, give counts and trials=; for measurements, use LinearModel."
    return f"The response {name!r} has more than two values: {listing(labels, 6)}. {remedy}"


def check_response(family: Likelihood, name: str, y: Array, weight: Array, table: Table) -> None:
    if len(y) == 0:
        return
    for fault in family.faults(y, weight):
        if fault.rows.any():
            first = int(fault.rows.argmax())
            raise DataError(
                f"The response {name!r} has {y[first]:.15g} in {table.row(first)}, {fault.why}"
            )
