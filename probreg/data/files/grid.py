"""Find the table in a grid of cells: its header, its body and its footer."""

import re
from itertools import count
from statistics import multimode

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from probreg.data.files.cells import SAMPLE, is_number, is_value, typed
from probreg.data.files.options import Options, option
from probreg.errors import DataError, listing, warn

FOOTER = 20  # rows that may be notes or totals
SUBTOTAL = r"(?:grand |sub-? ?)?totals?:?"
TOTAL = rf"(?i){SUBTOTAL}|(?:sum|mean|average|summe|gesamt):?"
NOTE = r"(?i)^(?:data )?(?:sources?|notes?|quelle|(?:last )?updated)(?:$|\s*:)"
RESPONSE = ["Response", "Open-Ended Response"]  # SurveyMonkey's labels
IMPORT_ID = r"""{\s*["']ImportId["']"""  # and those of Qualtrics


def extent_of(row: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(row) if cell), default=0)


def is_note(row: list[str]) -> bool:
    first, *rest = [cell for cell in row if cell] or [""]
    return bool(re.search(NOTE if rest else "[ :`#]", first)) and not is_value(first)


def header_line(cells: pd.DataFrame, options: Options) -> int:
    rows = {n: row for n, *row in cells[(cells != "").any(axis=1)].head(SAMPLE).itertuples()}
    file, skip_rows = options.file, options.skip_rows
    if not rows:
        below = f" below {option('skip_rows', skip_rows)}" if skip_rows else ""
        raise DataError(f"{file} is empty{below}. It needs a header and rows of data.")
    if skip_rows is not None:
        return min(rows)
    filled = {line: sum(map(bool, row)) for line, row in rows.items()}
    extent = max(multimode(map(extent_of, rows.values())))
    size = sorted(filled.values())[len(rows) // 2]
    # Titles and export details are narrower than the table.
    wide = (n for n in rows if extent_of(rows[n]) >= extent and 2 * filled[n] > size)
    line = next(wide, min(rows))
    later = {pair for n, row in rows.items() if n > line for pair in enumerate(row)}
    labels = not rows[line][0] and set(RESPONSE) & set(rows[line])
    if labels or any(c and (is_value(c) or (i, c) in later) for i, c in enumerate(rows[line])):
        # This may be data already, under a header that lacks names. Data are never skipped.
        while line - 1 in rows and (filled[line - 1] > 1 or size <= 2):
            line -= 1
    numbers = [cell for cell in rows[line] if is_number(cell)]
    if len(numbers) == filled[line] or not all(map(str.isdecimal, numbers)):
        warn(
            f"Line {line} of {file} was taken as the header, but has numbers: {listing(numbers, 3)}. "
            f"Add column names above it, or confirm it with {option('skip_rows', line - 1)}."
        )
    return line


def table_of(
    header: list[str], cells: pd.DataFrame, stored: pd.DataFrame | None, options: Options
) -> pd.DataFrame:
    """Type the cells under a header. Rows are indexed by line, and columns by place."""
    file, labels = options.file, options.label_rows
    cells = cells.iloc[_label_rows(file, cells) if labels is None else labels :]
    filled = (cells != "").any(axis=1)
    body = _without_footer(file, cells[filled]) if extent_of(header) > 1 else cells[filled]
    places = [i for i in body if any(header[i : i + 1]) or (body[i] != "").any()]
    names = distinct_names(file, [header[place] for place in places])
    table = typed({name: body[place] for name, place in zip(names, places)}, stored, options)
    if len(table) > 3:
        warn_of_odd_rows(file, table)
    if options.keep_empty_rows:
        last = body.index[-1] if len(body) < filled.sum() else None  # none above a footer
        return table.reindex(cells.loc[:last].index)
    return table


def _label_rows(file: str, cells: pd.DataFrame) -> int:
    """Count the rows of labels that a survey's export certainly has under its header."""
    found = 0
    for position, row in enumerate(cells.head(2).to_numpy()):
        # An answer that is spelled "Response" would recur, or come with a respondent's ID.
        marked, anonymous = np.isin(row, RESPONSE), not row[0] or set(row) <= {"", *RESPONSE}
        recurs = cells.iloc[1:, marked].isin(RESPONSE).any(axis=None)
        if (marked.any() and anonymous and not recurs) or any(
            re.match(IMPORT_ID, cell) for cell in row
        ):
            found = position + 1
    if found:
        warn(
            f"In {file}, {found} row(s) under the header hold a survey's labels, and were left "
            f"out. Confirm that with {option('label_rows', found)}, or keep them with 0."
        )
    return found


def _without_footer(file: str, cells: pd.DataFrame) -> pd.DataFrame:
    for line, *row in cells.iloc[1:].tail(FOOTER)[::-1].itertuples():
        place, label = next((place, cell) for place, cell in enumerate(row) if cell)
        figures = all(is_number(cell) or not re.search(r"\w{4}", cell) for cell in row[place + 1 :])
        is_total = re.fullmatch(TOTAL, label) and figures
        if not (is_note(row) or is_total) or (cells[place] == label).sum() > 1:
            break  # a label that recurs is a level
        warn(
            f"Line {line} of {file} ({listing(filter(None, row), 3)}) was left out as a total or a "
            "note. Delete it from the file or, if it is data, move it up."
        )
        cells = cells.iloc[:-1]
    return cells


def distinct_names(file: str, header: list[str]) -> list[str]:
    written = pd.Index(header, dtype=object).str.normalize("NFC")
    names = list(written)
    for place in np.flatnonzero(written.duplicated() | (written == "")):
        name, taken = names[place], set(names)
        numbered = (f"{name}_{n + 1}" if name else f"unnamed_{n}" for n in count(1))
        names[place] = next(new for new in numbered if new not in taken)
        if name:
            warn(f"{file} repeats the column name {name!r}; the repeat is now {names[place]!r}.")
    return names


def warn_of_odd_rows(file: str, table: pd.DataFrame) -> None:
    """Point out rows that were kept although they may not be data."""
    numbers = table.select_dtypes("number")
    mixed = table.loc[:, [infer_dtype(column).startswith("mixed") for _, column in table.items()]]
    first, last = table.index[[0, -1]]
    words = [cell for cell in mixed.iloc[0] if isinstance(cell, str)]
    if len(words) > 1 and numbers.iloc[0].isna().all():
        warn(
            f"Line {first} of {file} has words ({listing(words, 3)}) above numbers. For labels or "
            f"units, pass {option('label_rows', 1)}; for the header, pass skip_rows={first - 1}."
        )
    with np.errstate(all="ignore"):
        bottom = [(name, x) for name, x in numbers.iloc[-1].dropna().items() if x]
        sums = (np.isclose(x, numbers[name].iloc[:-1].sum(), atol=0) for name, x in bottom)
        totals = [last] if len(bottom) > 1 and all(sums) else []
    if infer_dtype(labels := table.iloc[:, 0]) == "string":
        totals += list(labels.index[labels.str.fullmatch(SUBTOTAL, case=False, na=False)])
    if totals:
        warn(
            f"Line {totals[0]} of {file} looks like a total of other rows, and was kept. "
            "Delete any totals, or they will be fitted as data."
        )
