"""Kinds of response. Each knows how its column becomes y, what its mean is, and the words for both.

The scores of each kind are in `scores.py`, and its simulated data sets in the predictive plots.
"""

import ast
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from probreg.arrays import Array
from probreg.data.columns.table import Label, Table
from probreg.data.design.labels import Classes, check_response, encode_levels
from probreg.data.formula.expressions import State, evaluate, evaluate_labels, label
from probreg.errors import OptionError, check_share, listing
from probreg.model.families.base import Likelihood
from probreg.model.wrappers.censored import Censored
from probreg.numerics.rows import Block

Chances = dict[str, tuple[Array, Array]]  # for each event in words: its counts, and its chance


@dataclass(frozen=True)
class Kind:
    family: Likelihood
    node: ast.expr

    is_chance: ClassVar[bool] = False  # whether its mean is a probability

    @property
    def name(self) -> str:
        return label(self.node)

    @property
    def labels(self) -> list[Label]:
        """Those that y is a position among; none if it is a number."""
        return []

    @property
    def is_label(self) -> bool:
        """Whether each response is one of a few labels, whose chances fix its variance."""
        return bool(self.labels)

    @property
    def facts(self) -> list[str]:
        return []

    def encode(self, table: Table, state: State, block: Block) -> Array:
        y = evaluate(self.node, table, state).copy()  # a plain column is still the user's array
        check_response(self.family, self.name, y, block, table)
        return y

    def decode(self, y: Array) -> Any:
        """Simulated responses, as the user would write them."""
        return y

    def chances(self, y: Array, mean: Array) -> Chances:
        """The events that the model gives a probability."""
        return {}

    def mean_in_words(self, odds: bool = False) -> str:
        """For an axis."""
        return f"mean {self.name}"

    def classify(self, mean: Array, threshold: float) -> Array:
        """The position of each row's predicted class among `classes`."""
        raise OptionError(f"A {self.family.name} model has no classes. Use predict().")

    @property
    def classes(self) -> list[Label]:
        return self.labels


class Measurement(Kind):
    pass


class Limited(Measurement):
    """Some of whose values are only limits, so that only the likelihood can score it."""


class Count(Kind):
    pass


@dataclass(frozen=True)
class Event(Kind):
    """One of two labels; or without them, the number of events among some trials."""

    pair: Classes | None

    is_chance = True

    @property
    def labels(self) -> list[Label]:
        return [] if self.pair is None else [self.pair.other, self.pair.event]

    @property
    def event(self) -> str:
        return (
            f"{self.name}, per trial" if self.pair is None else f"{self.name} = {self.pair.event}"
        )

    @property
    def facts(self) -> list[str]:
        return [f"The modelled event is {self.event}."]

    def encode(self, table: Table, state: State, block: Block) -> Array:
        if self.pair is None:
            return super().encode(table, state, block)
        return self.pair.encode(self.name, evaluate_labels(self.node, table, state), table)

    def chances(self, y: Array, mean: Array) -> Chances:
        return {self.event: (y, mean)}

    def mean_in_words(self, odds: bool = False) -> str:
        return self.event if odds else f"P({self.event})"

    def classify(self, mean: Array, threshold: float) -> Array:
        if threshold not in (0, 1):
            check_share("threshold", threshold)
        return (mean > threshold).astype(int)

    @property
    def classes(self) -> list[Label]:
        return self.labels or [0, 1]


class Levels(Kind):
    """One of several labels. Its mean has the chance of each along a last axis."""

    is_chance = True

    @property
    def labels(self) -> list[Label]:
        return list(self.family.levels)

    @property
    def facts(self) -> list[str]:
        return [f"Levels: {listing(self.labels)}."]

    def encode(self, table: Table, state: State, block: Block) -> Array:
        column = evaluate_labels(self.node, table, state)
        return encode_levels(self.name, self.family.levels, column, table)

    def decode(self, y: Array) -> Any:
        return pd.Series(self.labels).take(y.astype(int)).array

    def chances(self, y: Array, mean: Array) -> Chances:
        return {
            f"{self.name} = {each}": (y == k, mean[..., k]) for k, each in enumerate(self.labels)
        }

    def mean_in_words(self, odds: bool = False) -> str:
        return "each level" if odds else "probability"

    def classify(self, mean: Array, threshold: float) -> Array:
        if threshold != 0.5:
            raise OptionError("With several levels the likeliest is given. Leave out threshold=.")
        return mean.argmax(axis=1)


def kind_of(family: Likelihood, node: ast.expr, classes: Classes | None) -> Kind:
    if family.has_levels:
        return Levels(family, node)
    if family.has_event:
        return Event(family, node, classes)
    if isinstance(family, Censored):
        return Limited(family, node)
    return Count(family, node) if family.discrete else Measurement(family, node)
