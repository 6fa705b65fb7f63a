"""Which call of number() or days() would read some text. It is suggested, and never applied."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from probreg.data.columns.readings import Days, Numbers, Reading, is_missing_code
from probreg.data.columns.spelling import spelled

_MEASURE = re.compile(r"[-+(\N{MINUS SIGN}]?(?P<before>\D*?)-?[.,]?\d(?:.*\d)?(?P<after>\D*?)\)?")
_CURRENCY_CODES = ("USD", "EUR", "GBP", "CHF", "JPY", "CNY", "INR", "CAD", "AUD", "Rs", "Rs.", "kr")
_NOT_UNITS = ("st", "nd", "rd", "th", "s", "+")  # 5th, 1990s and 65+ are labels
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE = re.compile(rf"\d[-/.]\d+[-/.]\d|\d/\d{{4}}|(?:{_MONTHS}).*\d\d", re.IGNORECASE)
_DATE_FORMATS = (
    *(
        mark.join([*order, year])
        for mark in "/.-"
        for year in ("%Y", "%y")
        for order in (("%d", "%m"), ("%m", "%d"))
    ),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y"),
    *("%b %Y", "%B %Y", "%b-%y", "%m/%Y"),
)
_TIME_FORMATS = (" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
# With fewer distinct values than these, a factor is as likely to be meant.
_FEW, _SEVERAL = 3, 8


@dataclass(frozen=True)
class Advice:
    readings: list[Reading]  # several, if the text does not say which is right
    read: list[str]
    strays: list[str]

    @property
    def outweighs_a_factor(self) -> bool:
        """Whether levels like these are more probably numbers."""
        reading = self.readings[0]
        if any(_has_digit(stray) for stray in self.strays):  # 0, 1, 2 and "3 or more"
            return len(self.read) >= _SEVERAL
        if isinstance(reading, Days) or reading.unit == "%" or _is_currency(reading.unit):
            return len(self.read) >= _FEW
        if any(re.fullmatch(r"0\d+", text) for text in self.read):  # codes, such as 007
            return False
        whole = all(text.strip().isdigit() for text in self.read)
        if reading.unit or (whole and not self.strays):  # doses, or groups that are numbered
            return len(self.read) >= _SEVERAL
        return len(self.read) >= _FEW

    def remedy(self, name: str) -> str:
        calls = [replace(r, missing=self.strays).code(spelled(name)) for r in self.readings]
        doubt = ", whichever is meant," if len(calls) > 1 else ""
        return f"For numbers, write {' or '.join(calls)}{doubt} in its place."


def advise(labels: Iterable[object]) -> Advice | None:
    """The readings that read the most labels, if that is more than half of them."""
    texts = [str(label) for label in labels if not is_missing_code(label)]
    with_digits = [text for text in texts if _has_digit(text)]
    if 2 * len(with_digits) <= len(texts):
        return None
    unit = Counter(map(_unit, with_digits))
    del unit[""]
    commonest = unit.most_common(1)[0][0] if unit else ""
    # A later group is chosen only if it reads more; within a group, a tie is an ambiguity.
    groups: list[list[Reading]] = [
        [Numbers()],
        [Numbers(decimal="."), Numbers(decimal=",")],
    ]
    if unit[commonest] > 1 or len(texts) == 1:
        groups += [[Numbers(commonest)], [Numbers(commonest, "."), Numbers(commonest, ",")]]
    groups += [[Days()], [Days(form) for form in _date_formats(with_digits)]]
    best = Advice(readings=[], read=[], strays=texts)
    for group in groups:
        for reading in group:
            unread = np.isnan(reading.read(texts))
            read = [text for text, failed in zip(texts, unread) if not failed]
            if len(read) > len(best.read):
                strays = [text for text, failed in zip(texts, unread) if failed]
                best = Advice(readings=[reading], read=read, strays=strays)
            elif read and read == best.read and best.readings[0] in group:
                best = replace(best, readings=[*best.readings, reading])
    return best if len(best.read) > len(best.strays) else None


def reading_remedy(name: str, labels: Iterable[object]) -> str:
    """A sentence to end a message with, if some reading would help."""
    advice = advise(labels)
    return "" if advice is None else f" {advice.remedy(name)}"


def are_amounts(labels: Iterable[object]) -> bool:
    """Whether labels are mostly single sums of money, even if no reading takes them: $1.5k."""
    texts = [str(label) for label in labels]
    single = [text for text in texts if len(re.findall(r"\d[\d.,]*", text)) == 1]
    amounts = [text for text in single if _is_currency(_unit(text))]
    return len(amounts) >= _SEVERAL and 2 * len(amounts) > len(texts)


def _has_digit(text: str) -> bool:
    return re.search(r"\d", text) is not None


def _is_currency(unit: str) -> bool:
    return unit in _CURRENCY_CODES or any(unicodedata.category(sign) == "Sc" for sign in unit)


def _unit(text: str) -> str:
    """What follows a number, or the currency before it: Q1 has no unit."""
    found = _MEASURE.fullmatch(text.strip())
    if found is None:
        return ""
    before, after = found["before"].strip(), found["after"].strip()
    if _is_currency(before) or before == "%":
        return before
    return "" if after in _NOT_UNITS else after


def _date_formats(texts: list[str]) -> list[str]:
    dates = [text for text in texts if _DATE.search(text)]
    if not dates:
        return []
    times = _TIME_FORMATS if ":" in dates[0] else ("",)
    return [date + time for date in _DATE_FORMATS for time in times]
