"""Each variable's association with the response, as a sentence for a reader without statistics."""

from collections.abc import Sequence
from dataclasses import dataclass

from probreg.formula.expressions import label, operands
from probreg.reporting.cells import rough_pair, sizes
from probreg.results.checking.records import NAMES, Checked
from probreg.results.plots.axes import shown
from probreg.results.report.associations import Association, Contrast
from probreg.results.report.averages import LEVEL, Averages, Estimate
from probreg.tables.table import Label


@dataclass(frozen=True)
class Sentence:
    headline: str
    figures: str
    asides: list[str]
    is_clear: bool


def outcome(averages: Averages, level: int) -> str:
    """What the averages are of."""
    family, encoding = averages.answer.family, averages.answer.encoding
    if family.needs_order:
        middle = averages.middle_level
        above = " or above" if middle < len(family.levels) - 1 else ""
        return f"chance that {encoding.response} is {family.levels[middle]}{above}"
    if family.has_levels:
        return f"chance that {encoding.response} is {family.levels[level]}"
    if family.has_event:
        event = averages.answer.event
        return (
            f"share of {encoding.response}"
            if event is None
            else f"chance that {encoding.response} is {event}"
        )
    if averages.population.scale.log is not None:
        return label(operands(encoding.formula.response)[0])
    return encoding.response


def sentence(averages: Averages, found: Association, checked: Checked) -> Sentence:
    words, name = _Words(averages, found), found.name
    doubts = [f.code for f in checked.found if name in f.terms and f.code != "variance"]
    is_apart = any(each.estimate.is_clear(checked.widening) for each in found.contrasts)
    is_jointly_clear = found.p_value is not None and found.p_value < 1 - LEVEL
    # Among several levels, one may stand out by chance.
    is_chosen = found.is_of_extremes or len(found.contrasts) > 1
    is_clear = is_jointly_clear or (is_apart and not is_chosen) or found.turn is not None
    seems_clear = any(each.estimate.is_clear() for each in found.contrasts)
    if checked.widening > 1 and seems_clear and not is_clear:
        doubts.append("dispersion")

    figures, asides = words.contrasts(), []
    if "influence" in doubts or (doubts and not is_clear):
        headline = f"The association between {name} and {words.the_outcome} is in doubt"
    elif not is_clear:
        headline = f"No clear association between {name} and {words.the_outcome}"
    elif found.turn is not None and not is_apart:
        headline, figures = (
            f"{name} is associated with {words.the_outcome}, along a curve",
            words.turn(),
        )
    elif is_apart and not (averages.is_factor(name) or found.turn):
        direction = "higher" if found.contrasts[0].estimate.value > 0 else "lower"
        headline = f"Higher {name} is associated with {words.article}{direction} {words.outcome}"
    else:
        headline = f"{name} is associated with {words.the_outcome}"
        if not (is_apart or found.slices):
            asides.append("Its plot shows where, since this one comparison does not.")
    if found.slices:
        asides.append(words.slices())
    if found.turn is not None and figures != words.turn():
        asides.append(f"It follows a curve: {words.turn()}.")
    if doubts:
        asides.append(f"See {' and '.join(NAMES[code] for code in dict.fromkeys(doubts))}, below.")
    return Sentence(headline, figures, asides, is_clear or bool(doubts))


@dataclass(frozen=True)
class _Words:
    averages: Averages
    found: Association

    @property
    def is_share(self) -> bool:
        return self.averages.answer.family.has_event or self.averages.answer.family.has_levels

    @property
    def outcome(self) -> str:
        return outcome(self.averages, self.found.level)

    @property
    def article(self) -> str:
        return "a " if self.is_share else ""

    @property
    def the_outcome(self) -> str:
        return f"the {self.outcome}" if self.is_share else self.outcome

    def _amount(self, estimate: Estimate) -> tuple[str, str]:
        """Such as "12 lower", and "5 to 19" or "19 lower to 3 higher"."""
        value, lower, upper = sizes(*(each * (100 if self.is_share else 1) for each in estimate))
        unit = " percentage points" if self.is_share else ""
        size = f"{value}{unit} {'lower' if estimate.value < 0 else 'higher'}"
        if estimate.lower >= 0:
            return size, f"{lower} to {upper}"
        return (
            size,
            f"{upper} to {lower}" if estimate.upper <= 0 else f"{lower} lower to {upper} higher",
        )

    def _values(self, name: str, one: Label, other: Label) -> tuple[str, str]:
        if self.averages.is_factor(name):
            return shown(one), shown(other)
        return rough_pair(float(one), float(other), digits=3)

    def _compared(self, contrasts: Sequence[Contrast], against: bool) -> str:
        name, parts = self.found.name, list[str]()
        for each in contrasts:
            size, ends = self._amount(each.estimate)
            end, start = self._values(name, each.end, each.start)
            if parts:
                parts.append(f"{size} where it is {end} ({ends})")
            else:
                than = f" rather than {start}" if against else ""
                parts.append(f"{size} where {name} is {end}{than} (95% interval {ends})")
        return ", and ".join([", ".join(parts[:-1]), parts[-1]]) if len(parts) > 1 else parts[0]

    def contrasts(self) -> str:
        said = f"on average {self._compared(self.found.contrasts, against=True)}"
        if exposure := self.averages.answer.encoding.options.get("exposure"):
            said += f", for as much {exposure} as the average row has"
        if self.found.is_of_extremes:
            count = len(self.averages.usual[self.found.name])
            said += f", the two that lie farthest apart of its {count:,} levels"
        return said

    def turn(self) -> str:
        assert self.found.turn is not None
        first = self.found.turn[0]
        which, near = (
            "lowest" if first.estimate.value > 0 else "highest",
            self._values(self.found.name, first.start, first.end)[0],
        )
        return (
            f"{which} near {near}, and on average {self._compared(self.found.turn, against=False)}"
        )

    def slices(self) -> str:
        partner, slices = str(self.found.partner), self.found.slices
        least, *_, most = sorted(slices, key=lambda value: slices[value].value)
        ends = [
            f"{self._amount(slices[value])[0]} where {partner} is {shown}"
            for value, shown in zip((least, most), self._values(partner, least, most))
        ]
        lead = "That difference"
        if len(self.found.contrasts) > 1:
            largest = max(self.found.contrasts, key=lambda each: abs(each.estimate.value))
            lead = f"The difference for {largest.end}"
        return f"{lead} depends on {partner}: from {ends[0]}, to {ends[1]}."
