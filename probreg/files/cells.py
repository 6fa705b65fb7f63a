"""Decide what the cells of a table mean: numbers, flags, text or gaps."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from probreg.errors import DataError, listing, warn

# No level is spelled like this, except "NA" among other codes.
GAPS = {"NA", "N/A", "n/a", "n.a.", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", ".", "?"}
# Among numbers these are gaps too, in any case. Among words they may well be levels.
NUMERIC_GAPS = {gap.lower() for gap in GAPS} | {
    *("none", "nil", "missing", "unknown", "#null!", "\\n"),
    *("-", "--", "\N{EN DASH}", "\N{EM DASH}"),
}
SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"
PADDING = SPACES + "\t\r\n\0\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}"
OTHER_MARK = {".": ",", ",": "."}
SURE_POINT = r"-?[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,})"  # no group of thousands looks like this


def option(name: str, value: Any) -> str:
    """Spell an option for both kinds of user."""
    return f"{name}={value!r} (--{name.replace('_', '-')} on the command line)"


def _groupers(decimal: str, thousands: str | None) -> str:
    if thousands is None:
        return OTHER_MARK[decimal] + SPACES + APOSTROPHES
    return {" ": SPACES, "'": APOSTROPHES}.get(thousands, thousands)


def _pattern(decimal: str, thousands: str | None = None) -> str:
    whole, groupers = "[0-9]+", _groupers(decimal, thousands)
    if groupers:
        whole += f"|[1-9][0-9]{{0,2}}(?:[{groupers}][0-9]{{3}})+"
    if "," in groupers:
        whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # lakhs and crores
    digits = f"(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return f"[-+\N{MINUS SIGN}]?(?:(?:{digits})(?:[eE][-+]?[0-9]+)?|[iI]nf(?:inity)?)"


def is_number(cell: str) -> bool:
    """Say whether a cell is a number with either decimal mark."""
    return any(re.fullmatch(_pattern(mark), cell) for mark in ".,")


@dataclass
class Notation:
    """How a file writes numbers and gaps, as far as the caller and the separator tell."""

    file: str
    decimal: str | None
    thousands: str | None
    na_values: list[str] | None
    sep: str | None = None
    as_text: bool = False

    def parse(self, text: pd.Series, mark: str) -> np.ndarray:
        """Read cells with this decimal mark; those that are not numbers become NaN."""
        # Most columns are plain, and a cast is several times faster than a pattern.
        if mark == "." or not text.str.contains(".", regex=False).any():
            with suppress(ValueError):
                return _floats(text if mark == "." else text.str.replace(",", "."))
        text = text.where(text.str.fullmatch(_pattern(mark, self.thousands)))
        if groupers := _groupers(mark, self.thousands):
            text = text.str.replace(f"[{groupers}]", "", regex=True)
        return _floats(text.str.replace(mark, ".").str.replace("\N{MINUS SIGN}", "-"))


def _floats(text: pd.Series) -> np.ndarray:
    # Arrow rounds correctly, as float() does; pandas.to_numeric does not.
    return _cast(text, "float64")


def _cast(text: pd.Series, dtype: str) -> np.ndarray:
    import pyarrow as pa

    return np.array(pa.array(text).cast(dtype))


class Column:
    """The cells of one column, read with each decimal mark that they may use.

    `stored` holds the numbers that a workbook keeps as such, which no notation applies to.
    """

    def __init__(
        self, name: str, cells: pd.Series, stored: np.ndarray | None, notation: Notation
    ) -> None:
        self.name, self.notation = name, notation
        self.text = _without(cells, {"", *(notation.na_values or [])})
        self.written = self.text if stored is None else self.text.where(np.isnan(stored))
        self.readings = self._readings()
        if stored is not None:
            kept = self.text.notna().to_numpy() & ~np.isnan(stored)
            self.readings = {m: np.where(kept, stored, x) for m, x in self.readings.items()}
        point, comma = (~np.isnan(self.readings[mark]) for mark in ".,")
        words = self.text[~(point | comma)].dropna().drop_duplicates()
        self.gaps = set(words[words.str.lower().isin(NUMERIC_GAPS)])
        self.filled = _without(self.text, self.gaps)
        self.numeric = 2 * (point | comma).sum() > self.filled.count() and not self._has_codes()
        self.two_way = point & comma & (self.readings["."] != self.readings[","])
        votes = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
        self.votes, self.mark = max(votes.values()), max(votes, key=votes.__getitem__)

    def _readings(self) -> dict[str, np.ndarray]:
        # The gaps near the top are usually all there are, and without them a plain cast succeeds.
        gaps = {cell for cell in self.written.head(1000).dropna() if cell.lower() in NUMERIC_GAPS}
        text, notation = _without(self.written, gaps), self.notation
        if mark := notation.decimal or OTHER_MARK.get(notation.thousands or ""):
            return dict.fromkeys(".,", notation.parse(text, mark))
        point = notation.parse(text, ".")
        # To save time, the other mark is tried only where it could change the outcome.
        both = np.isnan(point) & text.notna().to_numpy()
        if not both.any() and text.head(100).str.fullmatch(SURE_POINT).any():
            return {".": point, ",": np.full_like(point, np.nan)}
        both |= text.str.contains("[.,]").to_numpy()
        comma = point.copy()
        comma[both] = notation.parse(text[both], ",")
        return {".": point, ",": comma}

    def _has_codes(self) -> bool:
        whole = self.written[self.readings["."] == np.floor(self.readings["."])]
        return bool(whole[whole.str.startswith("0")].str.fullmatch("0[0-9]+").any())

    def decimal_mark(self, marks: set[str]) -> str:
        """Choose from the column's own cells or else from the `marks` of the whole file."""
        if self.votes >= self.two_way.sum():
            return self.mark
        file, sep = self.notation.file, self.notation.sep
        line = self.text.index[self.two_way.argmax()]
        cell = self.text[line]
        point, comma = (self.readings[mark][self.two_way.argmax()] for mark in ".,")
        doubt = (
            f"In {file}, {cell!r} (line {line}, column {self.name!r}) is {point:g} with "
            f"{option('decimal', '.')} and {comma:g} with decimal=','."
        )
        if len(marks) == 1 and (sep != "," or marks == {"."}):
            return next(iter(marks))
        # This is how any program writes three decimals, so it cannot be held against a file.
        if not marks and "." in cell and sep != ";":
            return "."
        if not marks and sep == ",":
            warn(f"{doubt} It was read as {point:g}; pass the option to settle it.")
            return "."
        raise DataError(f"{doubt} The other cells do not settle it: pass one of the two.")

    def numbers(self, mark: str) -> pd.Series:
        values = pd.Series(self.readings[mark], self.text.index)
        stray = values.isna() & self.filled.notna()
        codes = pd.Series(self.notation.na_values or [], dtype="str")
        values = values.mask(values.isin(self.notation.parse(codes, mark)))  # -99 is also -99.0
        if stray.any():
            if values.nunique() < self.filled[values.notna()].nunique():
                return self.filled  # perhaps codes, in which 250.1 and 250.10 differ
            return values.astype(object).mask(stray, self.filled.astype(object))
        if not ((values == np.floor(values)) & (values.abs() < 2**63)).all():
            return values
        with suppress(ValueError):  # from the digits, as a float holds only 15 of them
            return pd.Series(_cast(self.filled, "int64"), values.index)
        return values.astype("int64")

    def words(self, numeric_gaps: set[str]) -> pd.Series:
        """Read flags or levels, given the spellings of a gap that the numeric columns use."""
        levels = pd.Series(self.filled.dropna().unique())
        if len(levels) and levels.str.lower().isin(["true", "false"]).all():
            flags = self.filled.str.lower() == "true"
            gaps = self.filled.isna()
            return flags.astype("boolean").mask(gaps) if gaps.any() else flags
        text = _without(self.text, self._text_gaps(levels, numeric_gaps))
        if text.isna().all():
            return pd.Series(np.nan, text.index)
        # macOS stores an accent apart from its letter, which would make a second, identical level.
        accented = {s: unicodedata.normalize("NFC", s) for s in levels[~levels.str.isascii()]}
        changed = {old: new for old, new in accented.items() if old != new}
        return text.map(changed).fillna(text).astype("str") if changed else text

    def _text_gaps(self, levels: pd.Series, numeric_gaps: set[str]) -> set[str]:
        given, where = self.notation.na_values, f"In {self.notation.file}, column {self.name!r},"
        if given is not None and "" in given:
            return set()
        gaps = self.gaps & GAPS
        keep = f"To keep it as a level, pass {option('na_values', '')}."
        if "NA" in gaps and levels.str.fullmatch("[A-Z]{2}").any() and "YES" not in set(levels):
            warn(
                f"{where} 'NA' was read as missing, but it may be a code like "
                f"{listing(levels, 3)}. {keep} If it is missing, pass na_values='NA'."
            )
        for gap in sorted(self.gaps & numeric_gaps - GAPS):
            warn(
                f"{where} {gap!r} was read as missing, as it is in the numeric columns. "
                f"{keep} If it is missing, pass na_values={gap!r}."
            )
        return gaps | self.gaps & numeric_gaps


def _without(text: pd.Series, gaps: set[str]) -> pd.Series:
    for gap in gaps:  # for a few values, faster than isin
        found = text == gap
        text = text.mask(found) if found.any() else text
    return text


def typed(cells: pd.DataFrame, stored: pd.DataFrame | None, notation: Notation) -> pd.DataFrame:
    """Give each column of text its type. The index holds line numbers, for messages."""
    if notation.as_text:
        return cells
    columns = [
        Column(name, cells[name], None if stored is None else stored[name].to_numpy(), notation)
        for name in cells
    ]
    marks = {column.mark: column.name for column in columns if column.numeric and column.votes}
    gaps = {gap for column in columns if column.numeric for gap in column.gaps}
    values = {
        c.name: c.numbers(c.decimal_mark(set(marks))) if c.numeric else c.words(gaps)
        for c in columns
    }
    if len(marks) > 1:
        warn(
            f"In {notation.file}, column {marks['.']!r} was read with decimal points and "
            f"{marks[',']!r} with decimal commas. To allow only one, pass "
            f"{option('decimal', '.')} or decimal=','."
        )
    return pd.DataFrame(values, copy=False)
