"""A variable's figures, in words for a reader without statistics."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from probreg.data.columns.table import Label
from probreg.model.ranges import SHARE
from probreg.model.wrappers.surviving import Surviving
from probreg.output.report.associations import Association, Contrast, Product
from probreg.output.report.averages import Averages, Estimate
from probreg.output.report.naming import Naming, as_written, joined
from probreg.rounding import rough, rough_pair, sizes

_MOST_STEPS, _ROWS_OF_A_STEP = 30, 4  # for a number to count as going in steps


def outcome(averages: Averages, naming: Naming, level: int) -> str:
    """What the averages are of."""
    family, response = averages.answer.family, naming.response
    if (parameter := averages.scale.parameter) is not None:
        return parameter.in_words(response)
    if isinstance(asked := averages.scale.family, Surviving):
        return f"chance that {response} is over {asked.time:,.10g}"
    if family.needs_order:
        middle = averages.middle_level
        above = " or above" if middle < len(family.levels) - 1 else ""
        return f"chance that {response} is {naming.level(family.levels[middle])}{above}"
    if family.has_levels:
        return f"chance that {response} is {naming.level(family.levels[level])}"
    if family.has_event:
        if (event := averages.answer.event) is None:
            return f"share of {response}"
        return f"chance that {response} is {naming.level(event)}"
    return response if averages.population.scale.log is None else naming.unlogged_response


@dataclass(frozen=True)
class Words:
    averages: Averages
    naming: Naming
    found: Association

    @property
    def name(self) -> str:
        return self.naming.column(self.found.name)

    @property
    def _is_share(self) -> bool:
        return self.averages.scale.range == SHARE

    def outcome(self, sign: float = 0) -> str:
        """Such as "the chance that ...", or with a sign "a lower chance that ..."."""
        words = outcome(self.averages, self.naming, self.found.level)
        if not sign:
            return f"the {words}" if self._is_share else words
        return f"{'a ' if self._is_share else ''}{direction(sign)} {words}"

    def size(self, estimate: Estimate) -> str:
        """Such as "12 lower"."""
        value = self._sizes(estimate)[0]
        if float(value.replace(",", "")) == 0:
            return "no different"
        unit = f" percentage point{'' if value == '1' else 's'}" if self._is_share else ""
        return f"{value}{unit} {direction(estimate.value)}"

    def ends(self, estimate: Estimate) -> str:
        """Such as "5 to 19", or "19 lower to 3 higher"."""
        _, lower, upper = self._sizes(estimate)
        if estimate.lower >= 0:
            return f"{lower} to {upper}"
        return f"{upper} to {lower}" if estimate.upper <= 0 else f"{lower} lower to {upper} higher"

    def _sizes(self, estimate: Estimate) -> list[str]:
        numbers = [each * (100 if self._is_share else 1) for each in estimate]
        return sizes(*numbers) if estimate.has_interval else [rough(abs(numbers[0]))] * 3

    def _interval(self, estimate: Estimate, lead: str = "95% interval ") -> str:
        return f"({lead}{self.ends(estimate)})" if estimate.has_interval else "(no interval)"

    def values(self, name: str, one: Label, other: Label) -> tuple[str, str]:
        if self.averages.is_factor(name):
            return self.naming.value(name, one), self.naming.value(name, other)
        first, second = map(as_written, rough_pair(float(one), float(other), digits=3))
        return first, second

    def _compared(self, contrasts: Sequence[Contrast], against: bool) -> str:
        parts = list[str]()
        for each in contrasts:
            size = self.size(each.estimate)
            end, start = self.values(self.found.name, each.end, each.start)
            if parts:
                parts.append(f"{size} where it is {end} {self._interval(each.estimate, '')}")
            else:
                than = f" rather than {start}" if against else ""
                parts.append(
                    f"{size} where {self.name} is {end}{than} {self._interval(each.estimate)}"
                )
        return ", and ".join([", ".join(parts[:-1]), parts[-1]]) if len(parts) > 1 else parts[0]

    def contrasts(self) -> str:
        found = self.found
        said = f"on average {self._compared(found.contrasts, against=True)}"
        if found.is_of_extremes:
            count = len(self.averages.usual[found.name])
            said += f", the two that lie farthest apart of its {count:,} levels"
            if found.passed_over:
                said += f" (without {found.passed_over:,} that few rows or clusters decide)"
        return said + self._setting()

    def _setting(self) -> str:
        """The exposure and the groups that the figures are for."""
        averages, encoding = self.averages, self.averages.answer.encoding
        said, table = "", averages.population.table
        if averages.scale.parameter is not None:
            return said
        if exposure := encoding.options.get("exposure"):
            name = self.naming.column(exposure)
            mean = rough(np.average(table.numbers(exposure), weights=encoding.people(table)), 3)
            said = (
                f", for an exposure ({name}) that averages {mean}"
                if averages.has_rows
                else f", per unit of {name}"
            )
        return f"{said}, {self.in_groups}" if encoding.formula.varying else said

    @property
    def in_groups(self) -> str:
        return "in the groups studied" if self.averages.has_rows else "in a typical group"

    def between_values(self) -> str | None:
        """A word for quartiles that no row can have, since they fall between its steps."""
        name, main = self.found.name, self.found.main
        if self.averages.is_factor(name) or not self.averages.has_rows:
            return None
        values = self.averages.population.table.numbers(name)
        seen, ends = np.unique(values), np.array([main.start, main.end], dtype=float)
        shown = self.values(name, main.start, main.end)
        is_split = np.all(seen == seen.round()) and any("." in each for each in shown)
        has_steps = len(seen) <= min(_MOST_STEPS, len(values) / _ROWS_OF_A_STEP)
        if not (is_split or has_steps) or np.isin(ends, seen).all():
            return None
        return (
            f"Those are the quartiles of {self.name}, which fall between the values that it takes."
        )

    def levels_apart(self, clear: list[Contrast]) -> str:
        """Such as "higher where g is b or c than where it is a"."""
        name, sides = self.found.name, list[str]()
        for sign in (1, -1):
            ends = [self.naming.value(name, c.end) for c in clear if sign * c.estimate.value > 0]
            if ends:
                subject = "it" if sides else self.name
                sides.append(f"{direction(sign)} where {subject} is {' or '.join(ends)}")
        said = f"{sides[0]}, and {sides[1]}," if len(sides) > 1 else sides[0]
        return f"{said} than where it is {self.naming.value(name, clear[0].start)}"

    def turn(self) -> str:
        assert self.found.turn is not None
        first = self.found.turn[0]
        which = "lowest" if first.estimate.value > 0 else "highest"
        near = self.values(self.found.name, first.start, first.end)[0]
        compared = self._compared(self.found.turn, against=False)
        return f"{which} near {near}, and on average {compared}"

    @property
    def _that_difference(self) -> str:
        if len(self.found.contrasts) == 1:
            return "that difference"
        level = self.naming.value(self.found.name, self.found.main.end)
        return f"the difference for {self.name} = {level}"

    def opposite(self) -> str | None:
        """Chances add up to one, so half of the story is where they go."""
        if self.found.opposite is None:
            return None
        level, estimate = self.found.opposite
        return (
            f"Against {self._that_difference}, the {outcome(self.averages, self.naming, level)} "
            f"moves most the other way: {self.size(estimate)} {self._interval(estimate)}."
        )

    def slices(self) -> str:
        partner, slices = str(self.found.partner), self.found.slices
        least, *_, most = sorted(slices, key=lambda value: slices[value].value)
        name, lead = self.naming.column(partner), self._that_difference
        ends = [
            f"{self.size(slices[value])} where {name} is {shown}"
            for value, shown in zip((least, most), self.values(partner, least, most))
        ]
        said = f"{lead[0].upper()}{lead[1:]} depends on {name}: from {ends[0]}, to {ends[1]}."
        if all(slices[value].has_interval for value in (least, most)):
            said += (
                f" Their intervals are {self.ends(slices[least])}, and {self.ends(slices[most])}."
            )
        if (count := len(self.averages.usual[partner])) > len(slices):
            said += f" That is among the first {len(slices)} of its {count:,} levels."
        if further := self.found.further_partners:
            said += f" It also depends on {joined(map(self.naming.column, further))}."
        return said

    def population(self) -> str:
        estimate = self.found.in_population
        assert estimate is not None
        return (
            "The conclusion differs for the wider population that the groups come from: there "
            f"{self._that_difference} averages {self.size(estimate)} {self._interval(estimate)}."
        )

    def parts(self, widening: float) -> str:
        """Which part of a two-part model the variable moves."""
        is_hurdle = self.averages.answer.family.wrapping["zeros"] == "hurdle"
        where = "where it is above zero" if is_hurdle else "apart from extra zeros"
        words = {
            None: f"the size of {self.naming.response} {where}",
            "zero": f"the chance of {'a' if is_hurdle else 'an extra'} zero",
        }
        tests = self.found.in_parts
        clear = [words[part] for part in tests if tests[part].is_clear(widening)]
        unclear = [words[part] for part in tests if words[part] not in clear]
        if len(tests) == 1:
            return f"The model lets it move only {[*clear, *unclear][0]}."
        if not clear:
            return f"It clearly moves neither {' nor '.join(unclear)}."
        if not unclear:
            return f"It moves both {' and '.join(clear)}."
        return f"It moves {clear[0]}, and not clearly {unclear[0]}."

    def product(self, found: Product) -> str:
        main, gap = self.found.main, found.contrast
        end, start = self.values(self.found.name, main.end, main.start)
        there, here = self.values(found.partner, gap.end, gap.start)
        said = (
            f"the difference that goes with {self.name} being {end} rather than {start} is "
            f"{self.size(gap.estimate)} where {self.naming.column(found.partner)} is {there} "
            f"rather than {here} {self._interval(gap.estimate)}"
        )
        if (count := len(self.averages.usual[found.partner])) > 2:
            said += f", the largest such gap among its {count:,} levels"
        return said + self._setting()


def direction(sign: float) -> str:
    return "lower" if sign < 0 else "higher"
