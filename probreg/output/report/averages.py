"""The average predictions behind a report's sentences and plots: those of effects() and means()."""

import functools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from probreg.arrays import Array
from probreg.data.columns.table import Label, Table
from probreg.data.design.encoding import Encoding
from probreg.inference.answer import Answer, SampledAnswer
from probreg.inference.effects.averages import Population
from probreg.inference.effects.changes import Change, Changes
from probreg.inference.uncertainty.base import Uncertainty
from probreg.inference.uncertainty.draws import Draws
from probreg.inference.uncertainty.quantities import Derived, tabulate
from probreg.inference.uncertainty.scales import Scale, log_of_response
from probreg.model.layout import Parameter
from probreg.model.wrappers.surviving import Surviving
from probreg.numerics.quartiles import Counted

LEVEL = 0.95
_NEUTRAL = {"offset": 0.0, "exposure": 1.0, "precisions": 1.0}
_CELLS = 200_000_000  # of rows by draws by averages, for all the sentences
_FEWEST_ROWS, _MOST_ROWS = 500, 100_000
_MOST_SORTED = 300_000  # rows, to choose those from
_ROUGH_ROWS, _ROUGH_DRAWS = 300, 400  # enough for a plot
_VANISHED = 1e-9  # an interval's width, over its estimate


class Estimate(NamedTuple):
    value: float
    lower: float
    upper: float

    @property
    def has_interval(self) -> bool:
        """An error that is blank or zero gives none."""
        return self.upper - self.lower > _VANISHED * abs(self.value)

    def sign(self, widening: float = 1.0) -> int:
        """The side of zero that holds the interval, when it is made so many times as wide; or 0."""
        lower, upper = (self.value + widening * (end - self.value) for end in self[1:])
        return int(lower > 0) - int(upper < 0) if self.has_interval else 0

    def is_clear(self, widening: float = 1.0) -> bool:
        return self.sign(widening) != 0


@dataclass(frozen=True)
class Averages:
    answer: Answer
    population: Population
    usual: Changes
    note: str  # on the rows, unless they are all the training rows

    @classmethod
    def of(cls, answer: Answer) -> "Averages":
        if answer.layout.absorbed and answer.source.design is None:
            answer = replace(
                answer, source=replace(answer.source, encoding=answer.encoding.pooling("none"))
            )
        if answer.layout.groups:
            answer = _in_groups_studied(answer)
        encoding, design, usual = answer.encoding, answer.source.design, answer.source.usual_changes
        assert usual is not None
        if design is None:
            table = _typical_row(answer, usual)
            note = (
                "This fit was saved without its rows, so the other numbers are held midway between "
                "their quartiles, factors at their first level, any offset at 0 and exposure at 1."
            )
            if answer.layout.groups:
                note += " Its figures are for a typical group, whose own effects are zero."
        else:
            draws = len(answer.uncertainty.draws) if isinstance(answer.uncertainty, Draws) else 1
            cost = draws * sum(map(len, usual.values())) * len(answer.family.levels or [None])
            most = int(np.clip(_CELLS // max(cost, 1), _FEWEST_ROWS, _MOST_ROWS))
            table = _evenly(encoding, answer.uncertainty, design.some_rows(_MOST_SORTED), most)
            sampled = f"The averages are over a sample of {len(table):,} rows."
            note = sampled if len(table) < design.totals.rows else ""
            if answer.source.completions is not None:
                note += " The rows averaged over have the values of the first imputation."
        log = log_of_response(encoding) if answer.family.normal_noise else None
        scale = Scale(answer.family, log=log)
        if (censoring := answer.source.censoring) is not None and _is_of_times(answer):
            # A mean time would rest on times after the study's end.
            scale = Scale(Surviving(answer.family.bare, float(f"{censoring.follow_up / 2:.1g}")))
        elif censoring is not None:
            note += f" The figures are for {encoding.response} uncensored. As recorded, it differs less."
        return cls(
            answer, Population(encoding, answer.uncertainty, scale, table, {}), usual, note.strip()
        )

    @property
    def has_rows(self) -> bool:
        return self.answer.source.design is not None

    @property
    def scale(self) -> Scale:
        return self.population.scale

    def of_parameter(self, parameter: Parameter) -> "Averages":
        scale = Scale(self.answer.family, parameter=parameter)
        return replace(self, population=replace(self.population, scale=scale))

    @property
    def sources(self) -> list[set[str]]:
        """The table's columns behind each design column that moves these averages."""
        return [used for part in self.scale.parts(self.answer.encoding) for used in part.sources]

    def places_of(self, *names: str) -> Array:
        """Of the coefficients that move them, and whose terms have all these columns."""
        every, parameters = self.answer.encoding.coefficients, self.scale.depends_on
        return np.flatnonzero([c.parameter in parameters and {*names} <= c.sources for c in every])

    @functools.cached_property
    def over_new_groups(self) -> "Averages":
        """Over the population that the groups come from, as `effects` is by default."""
        answer, population = self.answer.pooling("new"), self.population
        # Each row then costs an integral under every draw.
        table = (
            self.rough.population.table if population.uncertainty.has_draws else population.table
        )
        population = replace(population, encoding=answer.encoding, table=table)
        return replace(self, answer=answer, population=population)

    @functools.cached_property
    def rough(self) -> "Averages":
        """From fewer rows and draws."""
        table, uncertainty = self.population.table, self.population.uncertainty
        if isinstance(self.answer, SampledAnswer) and (effects := self.answer.effects) is not None:
            step = max(effects.values[0].size // _ROUGH_DRAWS, 1)
            values, thinning = effects.values[..., ::step], effects.thinning * step
            thinned = replace(
                self.answer, effects=replace(effects, values=values, thinning=thinning)
            )
            uncertainty = thinned.with_all_effects().uncertainty
        elif isinstance(uncertainty, Draws):
            uncertainty = Draws(uncertainty.layout, uncertainty.some_draws(_ROUGH_DRAWS))
        table = _evenly(self.population.encoding, uncertainty, table, _ROUGH_ROWS)
        return replace(
            self, population=replace(self.population, table=table, uncertainty=uncertainty)
        )

    def where(self, name: str, value: Label) -> "Averages":
        table = self.population.table.with_value(name, value)
        return replace(self, population=replace(self.population, table=table))

    def is_factor(self, name: str) -> bool:
        """Or a number with two values, which has nothing between them to draw."""
        limits = self.answer.source.ranges.get(name)
        if limits is None:
            return True
        values = self.population.table.numbers(name)
        return self.usual[name] == limits and len(np.unique(values)) == 2

    def grid(self, name: str, points: int, margin: float) -> list[float]:
        """Across a number's range, without this share of the people at each end."""
        low, high = self.answer.source.ranges[name]
        table = self.population.table
        is_whole = False
        if self.has_rows:
            counted = Counted.of(table.numbers(name), self.answer.encoding.people(table))
            if len(counted.values) <= points:
                return list(counted.values.tolist())
            is_whole = bool(np.all(counted.values == counted.values.round()))
            inner = counted.at(
                np.round((counted.counts.sum() - 1) * np.array([margin, 1 - margin]))
            )
            low, high = inner if inner[0] < inner[1] else (low, high)
        digits = 2 - int(np.floor(np.log10(high - low)))  # so that a sentence can name them
        inside = np.round(np.linspace(low, high, points), min(digits, 0) if is_whole else digits)
        least, most = self.answer.source.ranges[name]
        return list(np.unique(np.clip(inside + 0.0, least, most)).tolist())

    @functools.cached_property
    def middle_level(self) -> int:
        """Of ordered levels, the one from which the upper half of the people begins, or nearly."""
        rows = self.rough.population
        each = rows.uncertainty.mean(rows.scale, rows.encoding.block(rows.table))
        shares = np.average(each, axis=0, weights=rows.encoding.people(rows.table))
        return 1 + int(np.abs(np.cumsum(shares)[:-1] - 0.5).argmin())

    def levels_spoken_of(self, level: int) -> list[int]:
        """The response's levels whose chances add up to a sentence's figure."""
        family = self.answer.family
        return [*range(self.middle_level, len(family.levels))] if family.needs_order else [level]

    def differences(self, name: str, start: Label, ends: list[Label]) -> list[list[Estimate]]:
        """By end; then by level of the response, if it has several without an order."""
        found = list(
            self.population.compared([(name, start, e) for e in ends], "difference", LEVEL)
        )
        return [[Estimate(*row) for row in end] for end in self._summary(found, len(ends))]

    def differences_of_differences(
        self, change: Change, partner: str, start: Label, ends: list[Label]
    ) -> list[list[Estimate]]:
        """How much more a change gives at each of the partner's `ends` than at its `start`."""
        first, *others = (
            list(self.where(partner, value).population.compared([change], "difference", LEVEL))
            for value in (start, *ends)
        )
        found = [
            replace(there, quantity=there.quantity - here.quantity, ends=None, tested=None)
            for each in others
            for here, there in zip(first, each)
        ]
        return [[Estimate(*row) for row in end] for end in self._summary(found, len(ends))]

    def means(self, name: str, values: list[Any]) -> Array:
        """Values by levels, as for `differences`, by estimate, lower and upper."""
        return self._summary(list(self.population.means(name, values)), len(values))

    def _summary(self, found: list[Derived], count: int) -> Array:
        if self.answer.family.needs_order:
            size = len(self.answer.family.levels)
            upper = (found[k + self.middle_level : k + size] for k in range(0, len(found), size))
            found = [
                replace(part[0], quantity=np.sum([d.quantity for d in part], 0)) for part in upper
            ]
        table = tabulate(self.population.uncertainty, found, LEVEL, None, "")
        return table[["estimate", "lower", "upper"]].to_numpy().reshape(count, -1, 3)


def _evenly(encoding: Encoding, uncertainty: Uncertainty, table: Table, count: int) -> Table:
    """So many rows, evenly through the predictions, so that an average stays nearly what it was."""
    if len(table) <= count:
        return table
    coef = uncertainty.layout.split(uncertainty.values)[0]
    eta = encoding.block(table).eta(coef).reshape(len(table), -1)
    places = (np.arange(count) + 0.5) * len(table) / count
    return table.take(np.argsort(eta[:, 0])[places.astype(int)])


def _is_of_times(answer: Answer) -> bool:
    return "observed" in answer.family.known and not answer.family.is_location


def _in_groups_studied(answer: Answer) -> Answer:
    """Each row with its own groups' effects; without rows, with none.

    A grouping that is also a variable is averaged over, since its rows cannot keep their level.
    """
    if answer.source.design is None:
        return answer.pooling("none")
    formula = answer.encoding.formula
    return answer.pooling("new", but=set(formula.grouping_columns) - set(formula.predictors))


def _typical_row(answer: Answer, usual: Changes) -> Table:
    options, ranges = answer.encoding.options, answer.source.ranges
    row: dict[str, Any] = {options[o]: value for o, value in _NEUTRAL.items() if o in options}
    for name, values in usual.items():
        is_spread = name in ranges and values != ranges[name]
        row[name] = sum(map(float, values)) / 2 if is_spread else values[0]
    table = Table({}, pd.RangeIndex(1), np.arange(1))
    for name, value in row.items():
        table = table.with_value(name, value)
    return table
