"""What number() and days() make of a column's labels. Nothing is learned, so nothing is guessed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from probreg.arrays import Array

_MISSING_CODE = re.compile(
    r"""\#[^\sa-z]+[!?] | \#[^\sa-z\d]+   # a spreadsheet's #DIV/0! or #N/A, in any language
      | Err:\d{3}                         # LibreOffice
      | \.[a-zA-Z_]?                      # Stata and SAS""",
    re.VERBOSE,
)
_SPACERS = r"\s'\N{RIGHT SINGLE QUOTATION MARK}"
_GROUPERS = {".": "," + _SPACERS, ",": "." + _SPACERS}  # of thousands, by decimal mark
_NUMERAL = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{groupers}]\d{{2,3}})*[{groupers}]\d{{3}})"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    )
    for mark, groupers in _GROUPERS.items()
}
# With these units, nobody writes 1,500 for one and a half; with those, 1.500 for fifteen hundred.
_COMMA_GROUPS = ("$", "£", "¥", "₹")
_POINT_IS_DECIMAL = ("", "%")
_DURATION = re.compile(r"(?:-?\d+ days?,? \+?)?\d+:\d\d:\d\d(?:\.\d+)?")
_DAY = pd.Timedelta(days=1).as_unit("s")
_EPOCH = pd.Timestamp("1970-01-01", tz="UTC").as_unit("s")


def is_missing_code(label: Any) -> bool:
    """Whether a label is what a spreadsheet or Stata puts where it has no number."""
    return isinstance(label, str) and _MISSING_CODE.fullmatch(label.strip()) is not None


@dataclass(frozen=True)
class Numbers:
    """number(x): numerals, perhaps with a unit before or after them."""

    unit: str = ""
    decimal: str | None = None
    missing: Sequence[str] = ()

    def read(self, texts: Sequence[str]) -> Array:
        """NaN for text that is no number, or could be either of two."""
        return np.array([self._number(text) for text in texts], dtype=np.float64)

    def code(self, column: str) -> str:
        decimal = [f"decimal={self.decimal!r}"] if self.decimal else []
        return _call("number", column, self.unit, decimal, self.missing)

    def _number(self, text: str) -> float:
        text = text.strip().replace("\N{MINUS SIGN}", "-")
        if text.startswith("(") and text.endswith(")"):  # an accountant's minus
            text = "-" + text[1:-1]
        sign = text[:1] if text.startswith(("-", "+")) else ""
        unsigned = text.removeprefix(sign).strip()
        digits = unsigned.removeprefix(self.unit).removesuffix(self.unit).strip()
        value = _with_mark(sign + digits, self.decimal or ".")
        if self.unit == "%" and digits == unsigned and 0 < abs(value) < 1:
            return np.nan  # 0.5 beside 5% may be a half or a half of one percent
        if self.decimal or self.unit in (_COMMA_GROUPS if "," in digits else _POINT_IS_DECIMAL):
            return value
        other = _with_mark(sign + digits, ",")
        return value if np.isnan(other) or other == value else np.nan


@dataclass(frozen=True)
class Days:
    """days(x): a date as the days since 1970 began in UTC, and a duration as its length in days."""

    format: str = ""
    missing: Sequence[str] = ()

    def read(self, texts: Sequence[str]) -> Array:
        """NaN for text that is not in the format, which by default is ISO 8601."""
        cells = pd.Series([text.strip() for text in texts], dtype=object)
        cells = cells.where(cells.str.contains(r"\d"))  # pandas would read "today"
        dates = pd.to_datetime(cells, format=self.format or "ISO8601", errors="coerce", utc=True)
        if self.format:
            return in_days(dates)
        clocks = [cell if is_duration(cell) else None for cell in cells]
        durations = pd.to_timedelta(pd.Series(clocks, dtype=object), errors="coerce")
        return np.where(dates.isna(), in_days(durations), in_days(dates))

    def code(self, column: str) -> str:
        return _call("days", column, self.format, [], self.missing)


Reading = Numbers | Days
READINGS: dict[str, type[Reading]] = {"number": Numbers, "days": Days}


def is_duration(label: Any) -> bool:
    return _DURATION.fullmatch(str(label).strip()) is not None


def in_days(times: pd.Series) -> Array:
    """Of a column whose type is a date or a duration."""
    if times.dtype.kind == "M":
        times = pd.to_datetime(times, utc=True) - _EPOCH
    return (pd.to_timedelta(times) / _DAY).to_numpy(np.float64, na_value=np.nan)


def _with_mark(text: str, mark: str) -> float:
    if not _NUMERAL[mark].fullmatch(text):
        return np.nan
    return float(re.sub(f"[{_GROUPERS[mark]}]", "", text).replace(mark, "."))


def _call(function: str, column: str, form: str, named: list[str], missing: Sequence[str]) -> str:
    parts = [column, repr(form), *named] if form else [column, *named]
    if missing:
        parts.append(f"missing={list(missing)!r}")
    return f"{function}({', '.join(parts)})"
