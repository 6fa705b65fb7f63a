"""The levels of a factor: finding them, doubting them, and matching new labels to them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from probreg import limits
from probreg.arrays import Array
from probreg.data.columns.advice import advise, are_amounts, reading_remedy
from probreg.data.columns.spelling import spelled
from probreg.data.columns.table import Column, Label, Table, as_number
from probreg.errors import DataError, listing

# Finds a column's labels in all rows. A remedy must read those of the dropped rows too.
Labels = Callable[[], Iterable[Label]]

_NUMERALS_AS_LEVELS = 20
_ROWS_FOR_AN_ID = 20
_MEASURE = re.compile(r"[^\w\s]{0,2}\s?\d[\d\s.,:/-]*\D{0,8}")  # $1,200 or 39.1 mm or 2024-01-31


@dataclass(frozen=True)
class Tally:
    """How often each label occurs. Counting stops soon after there are too many to be levels."""

    counts: dict[Label, int]
    order: list[Label] | None  # that of a categorical column, if every part has the same
    is_ordered: bool = False  # that column is an ordered categorical

    @classmethod
    def of(cls, column: Column) -> "Tally":
        order = column.labels if column.declared else None
        return cls(column.counts(2 * limits.DESIGN_COLUMNS), order, column.ordered)

    def __add__(self, other: "Tally") -> "Tally":
        if not self.counts:
            return other
        if not other.counts or len(self.counts) > limits.DESIGN_COLUMNS:
            return self
        counts = dict(self.counts)
        for label, count in other.counts.items():
            counts[label] = counts.get(label, 0) + count
        if self.order != other.order:
            return Tally(counts, None)
        return Tally(counts, self.order, self.is_ordered and other.is_ordered)

    def levels(self) -> list[Label]:
        if self.order is not None:
            return [label for label in self.order if label in self.counts]
        return sorted(self.counts, key=lambda label: (isinstance(label, str), label))


def is_numbers_with_strays(tally: Tally) -> bool:
    """Whether a column of text is really numbers, with a few words among them."""
    numerals = {label for label in tally.counts if not np.isnan(as_number(label))}
    rows = sum(tally.counts.values())
    strays = rows - sum(tally.counts[label] for label in numerals)
    few = strays <= max(1, 0.05 * rows) or len(numerals) > _NUMERALS_AS_LEVELS
    return 0 < strays < rows / 2 and few


def check_text_factor(name: str, tally: Tally, everywhere: Labels) -> None:
    """Refuse text that becomes a factor only by accident. C() skips these checks."""
    numbers = np.array([as_number(label) for label in tally.counts])
    if np.isfinite(numbers).all() and (len(numbers) > _NUMERALS_AS_LEVELS or np.any(numbers % 1)):
        raise DataError(
            f"Column {name!r} holds numbers as text, such as {listing(tally.counts, 3)}. As a "
            f"factor it would have a level for each. Write I({spelled(name)}) for numbers, or "
            f"C({spelled(name)}) for levels; if it is an ID, leave it out."
        )
    measures = [label for label in tally.counts if _MEASURE.fullmatch(str(label).strip())]
    if len(measures) > max(_NUMERALS_AS_LEVELS, len(tally.counts) / 2):
        raise DataError(
            f"Column {name!r} holds text such as {listing(measures, 3)}, and as a factor would have "
            f"a level for each.{reading_remedy(name, everywhere()) or ' Convert it to numbers.'} "
            f"If these are levels, write C({spelled(name)}); if it is an ID, leave it out."
        )
    if len(tally.counts) >= _ROWS_FOR_AN_ID and max(tally.counts.values()) == 1:
        raise DataError(
            f"Column {name!r} has a different label in every row, such as "
            f"{listing(tally.counts, 3)}, so it looks like an ID. Leave it out of the formula."
            f"{reading_remedy(name, everywhere())}"
        )


def numbers_as_levels(name: str, tally: Tally, everywhere: Labels) -> list[str]:
    """A warning, if a factor's levels look like numbers, amounts or dates. C() skips it."""
    if tally.order is not None and not np.isnan([as_number(x) for x in tally.counts]).any():
        return []  # plain numbers, which the user made categorical
    advice = advise(tally.counts)
    if advice is not None and advice.outweighs_a_factor:
        examples, remedy = listing(advice.read, 3), (advise(everywhere()) or advice).remedy(name)
    elif are_amounts(tally.counts):
        examples, remedy = listing(tally.counts, 3), "For numbers, convert it to a single unit."
    else:
        return []
    return [
        f"Column {name!r} holds text such as {examples}, and was taken as a factor with "
        f"{len(tally.counts):,} levels. {remedy} If these are levels, write C({spelled(name)})."
    ]


def check_level_count(name: str, levels: Sequence[Label]) -> None:
    if len(levels) > limits.DESIGN_COLUMNS:
        raise DataError(
            f"{name!r} has more levels than the limit of {limits.DESIGN_COLUMNS:,} design columns. "
            "If it is an ID, leave it out; otherwise group its levels."
        )
    if len(levels) < 2:
        raise DataError(
            f"{name!r} has the one level {listing(levels)} in the rows used, so it can have no "
            "effect. Leave it out of the formula."
        )


def look_alikes(name: str, levels: Sequence[Label]) -> list[str]:
    """A warning, if some levels differ only in case or spacing."""
    groups = defaultdict(list)
    for level in levels:
        plain = unicodedata.normalize("NFKC", str(level)).casefold()
        groups["".join(plain.split()).rstrip(".,;")].append(level)
    alike = [listing(group) for group in groups.values() if len(group) > 1]
    message = (
        f"Levels of {name!r} differ only in case or spacing, and were kept apart: "
        f"{'; '.join(alike[:5])}. If they mean the same, spell them the same."
    )
    return [message] if alike else []


def match_labels(labels: Sequence[Label], levels: Sequence[Label]) -> Array:
    """The position of each label among the levels, or -1."""
    exact = {level: position for position, level in enumerate(levels)}
    if all(label in exact for label in labels):
        return np.array([exact[label] for label in labels], dtype=np.intp)
    # A file may give 6 or True where the training table had "6" or "True", or the other way round.
    by_text = {str(level): position for position, level in enumerate(levels)}

    def position(label: Label) -> int:
        if label in exact:
            return exact[label]
        if isinstance(label, str):
            return exact.get(as_number(label), by_text.get(label, -1))
        return by_text.get(str(label), by_text.get(f"{label:.15g}", -1))

    return np.array([position(label) for label in labels], dtype=np.intp)


def level_numbers(table: Table, name: str, levels: list[Label]) -> Array:
    column = table.columns[name].labelled()
    return match_labels(column.labels or [], levels)[column.values]
