"""Predictors that were computed from others before the formula saw them, such as a square."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from probreg.arrays import Array
from probreg.data.columns.spelling import spelled
from probreg.data.columns.table import Label, Table
from probreg.data.design.design import Design

_SCREENED_ROWS = 300
_MOST_FACTORS = 100  # of products, whose pairs are all tried
_MOST_LEVELS = 12  # of a column whose levels may be factors
_POWERS = 2, 3, 4
_ROUNDING = 1e-3  # of the column's sd; files keep few digits


class DerivedColumn(NamedTuple):
    expression: str  # as a formula has it, up to the column's units
    sources: list[str]


class _Factor(NamedTuple):
    """A column to a power, about a centre; or the indicator of one of its levels."""

    name: str
    power: int = 1
    centre: float = 0.0
    level: Label | None = None

    def of(self, table: Table) -> Array:
        if self.level is None:
            return (table.numbers(self.name) - self.centre) ** self.power
        column = table.columns[self.name]
        return np.array([label == self.level for label in column.labels or []])[column.values] * 1.0

    def __str__(self) -> str:
        text = spelled(self.name)
        if self.level is not None:
            return f"({text} == {self.level!r})"
        if self.centre:
            text = f"({text} {'-' if self.centre > 0 else '+'} {abs(self.centre):.6g})"
        return text if self.power == 1 else f"{text}**{self.power}"


_Guess = tuple[str, tuple[_Factor, ...]]  # a column, and the factors of its product


def find_derived(design: Design) -> dict[str, DerivedColumn]:
    """A few rows suggest each relation, and then all the rows must bear it out."""
    names = design.encoding.formula.predictors
    if len(names) < 2:
        return {}
    with np.errstate(all="ignore"):
        guesses = list(_guesses(design.some_rows(_SCREENED_ROWS), names))
        if not guesses:
            return {}
        sums = design.used.reduce(lambda table: np.array([_sums(table, g) for g in guesses]))
    found: dict[str, DerivedColumn] = {}
    for (name, factors), (count, total, own, cross, other) in zip(guesses, sums):
        sources = list(dict.fromkeys(factor.name for factor in factors))
        is_circular = any(name in found[each].sources for each in sources if each in found)
        if own - cross**2 / other < _ROUNDING**2 * (own - total**2 / count) and not is_circular:
            found.setdefault(name, DerivedColumn(f"I({' * '.join(map(str, factors))})", sources))
    return found


def _sums(table: Table, guess: _Guess) -> list[Any]:
    name, factors = guess
    own, other = table.numbers(name), np.prod([factor.of(table) for factor in factors], axis=0)
    return [len(own), own.sum(), own @ own, own @ other, other @ other]


def _guesses(table: Table, names: list[str]) -> Iterator[_Guess]:
    """The plainest first: powers, products, and then squares about a centre."""
    numbers = [name for name in names if table.columns[name].labels is None]
    if not numbers or len(table) == 0:
        return
    columns = np.array([table.numbers(name) for name in numbers])
    factors = [_Factor(name) for name in numbers]
    for name in names:
        labels = table.columns[name].labels
        if labels is not None and len(labels) <= _MOST_LEVELS:
            factors += [_Factor(name, level=label) for label in labels]
    distinct = {name: len(np.unique(values)) for name, values in zip(numbers, columns)}
    values = {factor: factor.of(table) for factor in factors}

    def matching(products: list[tuple[_Factor, ...]], each: list[Array]) -> Iterator[_Guess]:
        for product, column in np.argwhere(_proportional(np.array(each, ndmin=2), columns)):
            if all(factor.name != numbers[column] for factor in products[product]):
                yield numbers[column], products[product]

    if powers := [(_Factor(n, power),) for power in _POWERS for n in numbers if distinct[n] > 2]:
        yield from matching([*powers], [power.of(table) for (power,) in powers])
    pairs = itertools.combinations(factors[:_MOST_FACTORS], 2)
    if products := [(one, other) for one, other in pairs if one.name != other.name]:
        yield from matching([*products], [values[one] * values[other] for one, other in products])
    for name, x in zip(numbers, columns):
        if distinct[name] > 4:
            yield from _centred_squares(name, x, numbers, columns)


def _proportional(candidates: Array, columns: Array) -> Array:
    """Candidates by columns. A column that is constant in these rows shows nothing."""
    along = candidates @ columns.T / np.linalg.norm(candidates, axis=1, keepdims=True)
    spread = columns.shape[1] * columns.var(axis=1)
    return (np.sum(columns**2, axis=1) - along**2 < _ROUNDING**2 * spread) & (spread > 0)


def _centred_squares(name: str, x: Array, numbers: list[str], columns: Array) -> Iterator[_Guess]:
    mean, sd = x.mean(), x.std()
    (square, slope, _), left, *_ = np.polyfit((x - mean) / sd, columns.T, 2, full=True)
    is_parabola = left < _ROUNDING**2 * len(x) * columns.var(axis=1)
    for j in np.flatnonzero(is_parabola & (abs(square) > abs(slope) / 10)):
        yield numbers[j], (_Factor(name, 2, centre=float(mean - sd * slope[j] / square[j] / 2)),)
