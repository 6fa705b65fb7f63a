"""The response: its event or its levels, and which values a family allows."""

import ast
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from probreg import limits
from probreg.arrays import Array
from probreg.data.columns.levels import Tally, look_alikes, match_labels
from probreg.data.columns.spelling import spelled
from probreg.data.columns.table import Column, Label, Table, as_number
from probreg.data.formula import expressions
from probreg.errors import DataError, OptionError, listing
from probreg.model.families.base import Likelihood
from probreg.numerics.rows import Block

_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def _meaning(label: Label) -> Any:
    """What a label means, so that 'Yes', 'yes ', True and 1 are one class."""
    word = str(label).strip().casefold()
    number = _WORDS.get(word, as_number(label))
    return word if np.isnan(number) else number


def is_two_valued(tally: Tally) -> bool:
    return len(tally.counts) == 2 or len({_meaning(label) for label in tally.counts}) == 2


@dataclass(frozen=True)
class Labelling:
    """What the user says of the response's labels."""

    event: Any = None
    levels: list[Label] | None = None

    @classmethod
    def checked(cls, event: Any, levels: Any) -> "Labelling":
        if not isinstance(event, str | int | float | np.generic | None):
            raise OptionError(f"event={event!r} must be one label of the response.")
        if levels is None:
            return cls(event)
        labels = []
        if is_list_like(levels, allow_sets=False):
            labels = [x.item() if isinstance(x, np.generic) else x for x in levels]
        are_labels = all(isinstance(label, str | int | float) for label in labels)
        if len(labels) < 2 or not are_labels or len(set(labels)) < len(labels):
            raise OptionError(
                f"levels={levels!r} must list each label of the response once, as in "
                "['low', 'medium', 'high']."
            )
        return cls(event, labels)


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
        remedy = (
            f"Correct stray labels, or set one against the rest: {indicator}. To model them all, "
            "use family='multinomial', which takes no offset or group term; or 'ordinal', with their "
            "order in levels=."
        )
    elif np.all((numbers >= 0) & (numbers % 1 == 0)):
        remedy = "If they count successes, name the column of attempts with trials=."
    else:
        remedy = "For proportions, give counts and trials=; for measurements, use LinearModel."
    return f"The response {name!r} has more than two values: {listing(labels, 6)}. {remedy}"


def learn_levels(
    name: str, tally: Tally, given: list[Label] | None, needs_order: bool
) -> tuple[list[Label], list[str]]:
    """The levels of a response in their order, and warnings about them."""
    found = tally.levels()
    if len(found) > limits.RESPONSE_LEVELS:
        raise DataError(
            f"The response {name!r} has more than {limits.RESPONSE_LEVELS} levels, such as "
            f"{listing(found, 4)}. Merge some, or use family='linear' for a measurement."
        )
    if len(found) == 1:
        raise DataError(
            f"The response {name!r} has one level only, {found[0]!r}, in the rows used. "
            "The model needs rows of two or more."
        )
    notes = look_alikes(name, found)
    if given is not None:
        return _in_given_order(name, found, given), notes
    if unused := [label for label in tally.order or [] if label not in tally.counts]:
        notes.append(
            f"No row used has the level {listing(unused)} of the response {name!r}, so the model "
            "leaves it out and never predicts it. Remove the category to say so."
        )
    are_numbers = not np.isnan([as_number(label) for label in found]).any()
    if tally.is_ordered or not needs_order:
        return found, notes
    if not are_numbers:
        raise DataError(
            f"The response {name!r} has the labels {listing(found)}, which have no known order. "
            "Give them from lowest to highest with levels=[...], or as an ordered categorical."
        )
    return sorted(found, key=as_number), notes


def _in_given_order(name: str, found: list[Label], given: list[Label]) -> list[Label]:
    positions = match_labels(found, given)
    if left_out := [label for label, position in zip(found, positions) if position < 0]:
        raise DataError(
            f"The response {name!r} has {listing(left_out)}, which levels= leaves out. Add that, "
            "or correct those rows."
        )
    if unused := [label for position, label in enumerate(given) if position not in positions]:
        raise DataError(
            f"No row used has the level {listing(unused)} of the response {name!r}, so its "
            "probability has no estimate. Leave it out of levels=."
        )
    return [found[i] for i in np.unique(positions, return_index=True)[1]]


def encode_levels(name: str, levels: tuple[Label, ...], column: Column, table: Table) -> Array:
    positions = match_labels(column.labels or [], levels)[column.values]
    if len(positions) and positions.min() < 0:
        first = int(positions.argmin())
        raise DataError(
            f"The response {name!r} has {column.item(first)!r} in {table.row(first)}. "
            f"Use one of {listing(levels)}."
        )
    return positions.astype(np.float64)


def check_response(family: Likelihood, name: str, y: Array, block: Block, table: Table) -> None:
    if len(y) == 0:
        return
    for fault in family.faults(y, block.weight, **block.known):
        if fault.rows.any():
            first = int(fault.rows.argmax())
            raise DataError(
                f"The response {name!r} has {y[first]:.15g} in {table.row(first)}, {fault.why}"
            )
