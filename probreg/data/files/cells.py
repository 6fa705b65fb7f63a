"""Decide what the cells of a table mean: numbers, flags, dates, text or gaps."""

import re
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from probreg.compat.pandas import arrow_text, usual_text
from probreg.data.files.options import Options, option
from probreg.errors import DataError, listing, warn

# A spreadsheet's errors in any language, such as #DIV/0!, #NAME?, #¡VALOR! and Err:502.
ERROR = r"#[¡¿]?[^\sa-z#0-9][^\sa-z]{2,}[!?]|#(?:N/[ABD]|NV|Н/Д|GETTING_DATA)|Err:[0-9]{3}"  # noqa: RUF001
CODE = r"\.[a-zA-Z_]"  # the missing values of Stata and SAS
# No level is spelled like this, except "NA" among other codes.
SURE_GAP = rf"NA|N/A|n/a|n\.a\.|<NA>|NaN|nan|NULL|null|\.|\?|{ERROR}|{CODE}"
# Among numbers these are gaps too. Among words they may well be levels.
OTHER_GAP = r"na|n/a|#n/a|n\.a\.|<na>|nan|#null!|null|none|nil|missing|unknown|\\n|--?"
GAP = f"(?:{SURE_GAP}|(?i:{OTHER_GAP})|\N{EN DASH}|\N{EM DASH})"
CHOICES = r"[1-9]?[0-9](?:,[1-9]?[0-9])*"  # the boxes that were ticked in a survey
SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"
PADDING = SPACES + "\t\r\n\0\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}"
SAMPLE = 200  # rows that decide the separator, the header and a plain notation
EXACT_BELOW = 2**53  # a float rounds longer whole numbers
OTHER_MARK = {".": ",", ",": "."}


def _pattern(decimal: str, thousands: str | None = None) -> str:
    whole, groupers = "[0-9]+", OTHER_MARK[decimal] + SPACES + APOSTROPHES
    if thousands is not None:
        groupers = {" ": SPACES, "'": APOSTROPHES}.get(thousands, thousands)
    if groupers:
        whole += f"|[1-9][0-9]{{0,2}}(?:[{groupers}][0-9]{{3}})+"
    if "," in groupers:
        whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # lakhs and crores
    digits = f"(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return f"[-+\N{MINUS SIGN}]?(?:(?:{digits})(?:[eE][-+]?[0-9]+)?|[iI]nf(?:inity)?)"


def is_number(cell: str) -> bool:
    return any(re.fullmatch(_pattern(mark), cell) for mark in ".,")


def has_number(cells: pd.Series) -> bool:
    return any(cells.str.fullmatch(_pattern(mark)).any() for mark in ".,")


def is_value(cell: str) -> bool:
    return is_number(cell) or bool(re.fullmatch(GAP, cell))


def spell(cell: Any) -> str:
    # A workbook keeps every number as a float, but the level 3 is not spelled "3.0".
    return repr(cell).removesuffix(".0") if type(cell) is float else str(cell).strip(PADDING)


def _parse(text: pd.Series, mark: str, thousands: str | None) -> pd.Series:
    """Read cells with this decimal mark; those that are not numbers become NaN."""
    if mark == "." or not text.str.contains(".", regex=False).any():
        with suppress(ValueError):
            return _cast(text, "float64")
    text = text.str.replace("\N{MINUS SIGN}", "-")
    found = text[text.str.fullmatch(_pattern(mark, thousands), na=False)]
    digits = found.str.replace(f"[{OTHER_MARK[mark]}{SPACES}{APOSTROPHES}_]", "", regex=True)
    return _cast(digits.str.replace(mark, "."), "float64").reindex(text.index)


def _gaps(text: pd.Series) -> set[str]:
    return set(filter(re.compile(GAP).fullmatch, text.dropna().unique().tolist()))


def _cast(text: pd.Series, dtype: str) -> pd.Series:
    # Arrow rounds correctly, as float() does; pandas.to_numeric does not.
    return pd.Series(np.array(pa.array(text).cast(dtype)), text.index)


def _choices(cells: pd.Series) -> list[list[int]]:
    """The distinct cells as lists of ticked boxes, if every cell may be one."""
    distinct = cells.unique() if cells.str.fullmatch(CHOICES).all() else []
    lists = [[int(box) for box in cell.split(",")] for cell in distinct]
    possible = all(len(set(boxes)) == len(boxes) for boxes in lists)
    return lists if possible and any(len(boxes) > 1 for boxes in lists) else []


class Column:
    """The cells of one column, read with each decimal mark that they may use."""

    def __init__(self, name: str, cells: pd.Series, stored: Any, options: Options) -> None:
        self.name, self.options, self.where = name, options, f"In {options.file}, column {name!r},"
        self.stored = None if stored is None else stored.loc[cells.index, cells.name]
        self.text = cells.mask(cells.isin(["", *(options.na_values or [])]))
        exact, written = pd.Series(np.nan, cells.index), self.text
        if self.stored is not None:  # no notation applies to a workbook's own numbers
            is_exact = self.stored.map(type).isin([int, float]) & self.text.notna()
            exact, written = self.stored.where(is_exact).astype(float), written.mask(is_exact)
        if gaps := _gaps(written.head(SAMPLE)):  # without them, a fast cast usually succeeds
            written = written.mask(written.isin(gaps))
        given = options.decimal or OTHER_MARK.get(options.thousands or "")
        point, comma = _parse(written, given or ".", options.thousands), exact
        # Where all cells may have points and most must, the slow second reading is spared.
        points = ~written.dropna().head(SAMPLE).str.fullmatch(_pattern(","))
        if given or point.count() < written.count() or 2 * points.sum() <= len(points):
            comma = _parse(written, given or ",", options.thousands).fillna(exact)
        point = point.fillna(exact)
        self.gaps = _gaps(self.text[point.isna() & comma.isna()])
        self.filled = self.text.mask(self.text.isin(self.gaps)) if self.gaps else self.text
        self.readings = {".": point, ",": comma}
        has_codes = written[point == np.floor(point)].str.fullmatch("0[0-9]+", na=False).any()
        self.numeric = 2 * point.fillna(comma).count() > self.filled.count() and not has_codes
        self.two_way = point.notna() & comma.notna() & (point != comma)
        votes = {".": comma[point.notna()].isna().sum(), ",": point[comma.notna()].isna().sum()}
        self.votes, self.mark = max(votes.values()), max(votes, key=votes.__getitem__)
        in_doubt = self.numeric and given != "," and point.count() < self.filled.count()
        self.choices = _choices(self.filled.dropna()) if in_doubt else []

    def is_ticked(self, marks: set[str]) -> bool:
        """Say whether "1,2" is two choices here, given the `marks` of the other columns."""
        sizes, sep = set(map(len, self.choices)), self.options.sep
        if not sizes or max(sizes) > 2 or self.options.decimal:
            return bool(sizes)
        ascending = all(boxes == sorted(boxes) for boxes in self.choices)
        suspect = sep == "," or (sep in ("\t", "|", None) and ascending and 1 in sizes)
        if "," in marks or not suspect:
            return False
        ticked = ascending and (sep == "," or "." in marks)
        warn(
            f"{self.where} cells such as '1,2' may be ticked choices or numbers, and were read as "
            f"{'text' if ticked else 'numbers'}. To read {self.name!r} with decimal commas, "
            f"pass {option('decimal', ',')}; for choices, pass decimal='.'."
        )
        return ticked

    def decimal_mark(self, marks: set[str]) -> str:
        """Choose from the column's own cells or else from the `marks` of the whole file."""
        if self.votes >= self.two_way.sum():
            return self.mark
        sep, line = self.options.sep, self.two_way.idxmax()
        cell, point, comma = self.text[line], self.readings["."][line], self.readings[","][line]
        doubt = (
            f"In {self.options.file}, {cell!r} (line {line}, column {self.name!r}) is {point:g} "
            f"with {option('decimal', '.')} and {comma:g} with decimal=','."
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
        values = self.readings[mark]
        stray = values.isna() & self.filled.notna()
        codes = pd.Series(self.options.na_values or [], dtype=arrow_text())
        values = values.mask(values.isin(_parse(codes, mark, self.options.thousands)))  # as -99.0
        if stray.any():
            if values.nunique() < self.filled[values.notna()].nunique():
                return usual_text(self.filled)  # perhaps codes, in which 250.1 and 250.10 differ
            return values.astype(object).mask(stray, self.filled.astype(object))
        if not ((values == np.floor(values)) & (values.abs() < 2**63)).all():
            return usual_text(self.filled.where(values.notna())) if self._merges(values) else values
        with suppress(ValueError):  # from the digits, as a float holds only 15 of them
            return _cast(self.filled, "int64")
        return values.astype("int64")

    def _merges(self, values: pd.Series) -> bool:
        """Whether the cells are IDs so long that some have been rounded to the same number."""
        long = values.abs() >= EXACT_BELOW
        cells = self.filled[long]
        return bool(values[long].nunique() < cells.nunique() and cells.str.isdecimal().all())

    def words(self, numeric_gaps: set[str]) -> pd.Series:
        """Read flags, dates or levels, given the spellings of a gap that numeric columns use."""
        levels = self.filled.dropna().unique().tolist()
        if levels and {level.lower() for level in levels} <= {"true", "false"}:
            flags, gaps = self.filled.str.lower() == "true", self.filled.isna()
            return flags.astype("boolean").mask(gaps) if gaps.any() else flags
        text = self.text.mask(self.text.isin(self._text_gaps(levels, numeric_gaps)))
        if text.isna().all():
            return pd.Series(np.nan, text.index)
        if self.stored is not None and all(isinstance(c, date) for c in self.stored[text.notna()]):
            return pd.to_datetime(self.stored.where(text.notna()))
        # macOS stores an accent apart from its letter, which would make a second, identical level.
        return usual_text(text.str.normalize("NFC"))

    def _text_gaps(self, levels: list[str], numeric_gaps: set[str]) -> set[str]:
        if "" in (self.options.na_values or []):
            return set()
        gaps = {gap for gap in self.gaps if re.fullmatch(SURE_GAP, gap)}
        if any(level.startswith(".") for level in levels):  # .c is a level beside .py
            gaps = {gap for gap in gaps if not re.fullmatch(CODE, gap)}
        doubts = dict.fromkeys(self.gaps & numeric_gaps - gaps, "as it is in numeric columns")
        has_codes = any(re.fullmatch("[A-Z]{2}", level) for level in levels)
        if "NA" in gaps and has_codes and "YES" not in levels:
            doubts["NA"] = f"but it may be a code like {listing(levels, 3)}"
        for gap, doubt in sorted(doubts.items()):
            warn(
                f"{self.where} {gap!r} was read as missing, {doubt}. To keep it as a level, pass "
                f"{option('na_values', '')}. If it is missing, pass na_values={gap!r}."
            )
        return gaps | set(doubts)


def typed(cells: dict[str, pd.Series], stored: Any, options: Options) -> pd.DataFrame:
    """Give each column of text its type. The index holds line numbers, for messages."""
    if options.as_text:
        return pd.DataFrame(cells).apply(usual_text)
    columns = [Column(name, text, stored, options) for name, text in cells.items()]
    marks = {c.mark: c.name for c in columns if c.numeric and c.votes and not c.choices}
    numeric = [c for c in columns if c.numeric and not c.is_ticked(set(marks))]
    marks = {c.mark: c.name for c in numeric if c.votes}
    if len(marks) > 1:
        warn(
            f"In {options.file}, {marks['.']!r} was read with decimal points and {marks[',']!r} with "
            f"decimal commas. To allow only one, pass {option('decimal', '.')} or decimal=','."
        )
    gaps = {gap for column in numeric for gap in column.gaps}
    numbers = {column: column.numbers(column.decimal_mark(set(marks))) for column in numeric}
    return pd.DataFrame({c.name: numbers[c] if c in numbers else c.words(gaps) for c in columns})
