"""Find the table in a grid of cells: its header, its body and its footer."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from probreg.errors import DataError, ProbregError, listing, warn
from probreg.files.cells import NUMERIC_GAPS, Notation, is_number, option, typed

SAMPLE = 200  # rows that decide the separator and the header
FOOTER = 20  # rows that may be notes or totals
TOTAL = r"(?i)(?:(?:grand |sub-? ?)?totals?|sum|mean|average|summe|gesamt):?"
# Cells by the line on which their row starts.
Rows = dict[int, list[str]]


@contextmanager
def reading(file: str, kind: str) -> Iterator[None]:
    # Each decompressor and parser has exceptions of its own, with no common base.
    try:
        yield
    except (ProbregError, MemoryError):
        raise
    except Exception as error:
        raise DataError(
            f"Cannot read {file} as {kind}: {error}. Check that it is readable and complete, "
            "and that its extension matches its format."
        ) from error


def extent_of(row: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(row) if cell), default=0)


def is_note(row: list[str]) -> bool:
    filled = [cell for cell in row if cell]
    return len(filled) == 1 and bool(re.search("[ :`#]", filled[0])) and not is_number(filled[0])


def header_line(file: str, rows: Rows, skip_rows: int | None) -> int:
    """Find the header among the first rows that are not empty."""
    if not rows:
        below = f" below {option('skip_rows', skip_rows)}" if skip_rows else ""
        raise DataError(f"{file} is empty{below}. It needs a header and rows of data.")
    if skip_rows is not None:
        return min(rows)
    filled = {line: sum(map(bool, row)) for line, row in rows.items()}
    usual = Counter(map(extent_of, rows.values())).most_common()
    extent = max(usual, key=lambda pair: pair[::-1])[0]
    size = sorted(filled.values())[len(rows) // 2]
    # Titles and export details are narrower than the table.
    line = next(
        (n for n in rows if extent_of(rows[n]) >= extent and 2 * filled[n] > size), min(rows)
    )
    later = {pair for n, row in rows.items() if n > line for pair in enumerate(row)}
    if any(
        cell and (is_number(cell) or cell.lower() in NUMERIC_GAPS or (place, cell) in later)
        for place, cell in enumerate(rows[line])
    ):
        # This may be data already, under a header that lacks names. Data are never skipped.
        block = line
        while block - 1 in rows and (filled[block - 1] > 1 or size <= 2):
            block -= 1
        line = block
    numbers = [cell for cell in rows[line] if is_number(cell)]
    if len(numbers) == filled[line] or not all(map(str.isdecimal, numbers)):
        warn(
            f"Line {line} of {file} was taken as the header, but it has numbers "
            f"({listing(numbers, 3)}). Add a line of column names above it, or confirm it with "
            f"{option('skip_rows', line - 1)}."
        )
    return line


def body(file: str, header: list[str], cells: pd.DataFrame) -> pd.DataFrame:
    """Leave out empty rows, nameless empty columns, and the notes and totals at the end."""
    filled = cells != ""
    cells = cells[filled.any(axis=1)]
    end = len(cells)
    while (
        end > max(1, len(cells) - FOOTER) and extent_of(header) > 1 and _is_footer(cells.iloc[:end])
    ):
        end -= 1
    for line, *row in cells.iloc[end:].itertuples():
        warn(
            f"Line {line} of {file} ({listing(filter(None, row), 3)}) was left out as a total or a "
            "note. Delete it from the file or, if it is data, move it up."
        )
    used = filled.loc[cells.index[:end]].any()
    return cells.iloc[:end][[i for i in cells if used[i] or any(header[i : i + 1])]]


def _is_footer(cells: pd.DataFrame) -> bool:
    row = list(cells.iloc[-1])
    place, label = next((place, cell) for place, cell in enumerate(row) if cell)
    figures = all(is_number(cell) or not re.search(r"\w{4}", cell) for cell in row[place + 1 :])
    if not (is_note(row) or (re.fullmatch(TOTAL, label) and figures)):
        return False
    return bool((cells[place] == label).sum() == 1)  # a label that recurs is a level


def distinct_names(file: str, header: list[str]) -> list[str]:
    names = [unicodedata.normalize("NFC", name) for name in header]
    taken, seen = set(names), set()
    for place, name in enumerate(names):
        if not name or name in seen:
            stem, number = (name, 2) if name else ("unnamed", 1)
            while f"{stem}_{number}" in taken:
                number += 1
            names[place] = f"{stem}_{number}"
            taken.add(names[place])
        if name and name in seen:
            warn(f"{file} repeats the column name {name!r}; the repeat is now {names[place]!r}.")
        seen.add(name)
    return names


def finished_table(
    file: str,
    header: list[str],
    cells: pd.DataFrame,
    stored: pd.DataFrame | None,
    notation: Notation,
) -> pd.DataFrame:
    names = distinct_names(file, [header[place] for place in cells])
    stored = None if stored is None else stored.set_axis(names, axis=1)
    table = typed(cells.set_axis(names, axis=1), stored, notation)
    if len(table) > 3:
        _warn_of_odd_rows(file, table)
    return table


def _warn_of_odd_rows(file: str, table: pd.DataFrame) -> None:
    """Point out rows that were kept although they may not be data."""
    numbers, mixed = table.select_dtypes("number"), table.loc[:, table.dtypes == "object"]
    first, last = table.index[[0, -1]]
    words = [cell for cell in mixed.iloc[0] if isinstance(cell, str)]
    if len(words) > 1 and numbers.iloc[0].isna().all():
        warn(
            f"Line {first} of {file} has words ({listing(words, 3)}) above columns of numbers. "
            f"If it is the header, pass {option('skip_rows', int(first) - 1)}; if not, delete it."
        )
    with np.errstate(all="ignore"):
        bottom, above = numbers.iloc[-1].dropna(), numbers.iloc[:-1]
        sums = [np.isclose(x, above[name].sum(), atol=0) for name, x in bottom.items() if x]
    labels = table.iloc[:, 0]
    totals = [last] if len(sums) > 1 and all(sums) else []
    if labels.dtype == "str":
        totals += list(labels.index[labels.str.fullmatch(r"(?i)(?:grand |sub-? ?)?totals?:?")])
    if totals:
        warn(
            f"Line {totals[0]} of {file} looks like a total of other rows, and was kept. "
            "Delete any totals, or they will be fitted as data."
        )
