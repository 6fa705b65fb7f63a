"""Read a table from a file as people save it."""

import csv
import io
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from probreg.design.cells import NUMERIC_GAPS, PADDING, Notation, is_number, option, typed
from probreg.errors import DataError, OptionError, ProbregError, listing, warn

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}
# A table has too few words to tell legacy code pages apart, so only the commonest is tried.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
SEPARATORS = ",;\t|"
ONE_COLUMN = "\x1f"  # a separator that no text holds
SAMPLE = 200  # rows that decide the separator and the header
FOOTER = 20  # rows that may be notes or totals
TOTAL = r"(?i)(?:(?:grand |sub-? ?)?totals?|sum|mean|average|summe|gesamt):?"

# Cells by the line on which their row starts.
Rows = dict[int, list[str]]


def read_data(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    sheet: str | int | None = None,
    na_values: str | float | Iterable[str | float] | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file into a table.

    The separator, the notation of numbers, the encoding and the header are worked out from the
    file. Where it is ambiguous, an error or a warning names the option that settles it.

    Parameters
    ----------
    path : str or path-like
        A local file, whose extension gives the format. Text may be compressed
        (``.gz``, ``.bz2``, ``.xz``, ``.zip``).
    sep : str, optional
        The character between the fields of a text file.
    decimal : {".", ","}, optional
        The decimal mark.
    thousands : {",", ".", " ", "'", "_", ""}, optional
        The character that groups digits; ``""`` if nothing does.
    encoding : str, optional
        The encoding of a text file. Needed unless it is Unicode or Windows-1252.
    skip_rows : int, optional
        The number of lines above the header, empty ones included.
    sheet : str or int, optional
        The name of a workbook's sheet, or its position from 0. Needed if several hold data.
    na_values : str, number or list of them, optional
        More spellings of "missing". If ``""`` is among them, they are the only ones in text
        columns, so ``na_values=""`` keeps "NA" as a level.

    Returns
    -------
    pandas.DataFrame
        The table, with a RangeIndex. A column of numbers with some stray words has dtype
        object and holds both, so that only a fit that uses it fails.

    Raises
    ------
    DataError
        If the file cannot be read, has ragged rows, or is ambiguous.
    OptionError
        If an option is invalid or does not apply to the format.

    Examples
    --------
    >>> import probreg as pr
    >>> pr.read_data("data/penguins.csv").shape
    (344, 8)
    """
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"path must be the name of a file, not a {type(path).__name__}.")
    file, source = repr(os.fspath(path)), Path(os.path.expanduser(path)).absolute()
    sep = "\t" if sep in ("\\t", "tab") else sep  # a tab is hard to type in a shell
    given = {"sep": sep, "decimal": decimal, "thousands": thousands, "encoding": encoding}
    options = {**given, "skip_rows": skip_rows, "sheet": sheet, "na_values": na_values}
    _check_options(file, source.suffix.lower(), options)
    notation = Notation(file, decimal, thousands, _spellings(file, na_values))
    if not os.path.exists(source):
        raise DataError(f"There is no file {file}. Check the name; it was sought at {source}.")
    if source.is_dir():
        raise DataError(f"{file} is a folder. Name one of the files in it.")
    if source.suffix.lower() in PARQUET:
        table = _read_parquet(file, source)
    elif source.suffix.lower() in WORKBOOKS:
        table = _read_sheet(file, source, sheet, skip_rows, notation)
    else:
        table = _read_text(file, _decode(file, source, encoding), sep, skip_rows, notation)
    if table.empty:
        raise DataError(f"{file} has a header but no rows of data. Export it again.")
    return table.reset_index(drop=True)


def _check_options(file: str, suffix: str, options: dict[str, Any]) -> None:
    def count(value: Any) -> bool:
        return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0

    sep, decimal, thousands, encoding, skip_rows, sheet, _ = options.values()
    rules = {
        "sep": (
            isinstance(sep, str) and re.fullmatch(r"[\t !#-/:-@\[-`{-~]", sep),
            "one punctuation mark, a space or a tab, such as ';'",
        ),
        "decimal": (decimal in (".", ","), "'.' or ','"),
        "thousands": (
            thousands in (",", ".", " ", "'", "_", "") and thousands != decimal,
            """one of ',', '.', ' ', "'", '_' and '' that is not the decimal mark""",
        ),
        "encoding": (isinstance(encoding, str) and encoding, "a name such as 'cp1250'"),
        "skip_rows": (count(skip_rows), "the number of lines above the header, 0 or more"),
        "sheet": (isinstance(sheet, str) or count(sheet), "a name, or a position from 0"),
    }
    kind, unused = "a text file", {"sheet"}
    if suffix in WORKBOOKS:
        kind, unused = "a workbook", {"sep", "encoding"}
    elif suffix in PARQUET:
        kind, unused = "a Parquet file", set(options)
    for name, value in options.items():
        valid, wanted = rules.get(name, (True, ""))
        if value is not None and name in unused:
            raise OptionError(f"{option(name, value)} does not apply to {file}, {kind}. Omit it.")
        if value is not None and not valid:
            raise OptionError(f"Cannot read {file} with {option(name, value)}. Give {wanted}.")


def _spellings(file: str, na_values: Any) -> list[str] | None:
    if na_values is None:
        return None
    many = isinstance(na_values, Iterable) and not isinstance(na_values, str | bytes | dict)
    values = list(na_values) if many else [na_values]
    if not all(isinstance(value, str | int | float | np.number) for value in values):
        raise OptionError(
            f"Cannot read {file} with {option('na_values', na_values)}. "
            "Give words or numbers, such as ['refused', -99]."
        )
    return [str(value).strip() for value in values] or [""]


@contextmanager
def _reading(file: str, kind: str) -> Iterator[None]:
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


def _read_parquet(file: str, source: Path) -> pd.DataFrame:
    with _reading(file, "Parquet"):
        table = pd.read_parquet(source)
        named = [name for name in table.index.names if name is not None and name not in table]
        table = table.reset_index(named) if named else table
    table.columns = _names(file, [str(name).strip(PADDING) for name in table])
    for name, column in table.items():
        kind = pd.api.types.infer_dtype(column)
        if kind == "string":
            text = column.str.strip(PADDING)
            table[name] = text.mask(text == "")
        elif kind == "decimal":
            table[name] = column.astype(float)
        elif kind == "boolean" and column.dtype == object:
            table[name] = column.astype("boolean")
    return table


def _read_sheet(
    file: str, source: Path, sheet: str | int | None, skip_rows: int | None, notation: Notation
) -> pd.DataFrame:
    from python_calamine import CalamineWorkbook

    with (
        _reading(file, "a workbook"),
        CalamineWorkbook.from_filelike(io.BytesIO(source.read_bytes())) as book,
    ):
        page = book.get_sheet_by_name(_sheet_name(file, book, sheet))
        grid = page.to_python(skip_empty_area=False)
        merged = page.merged_cell_ranges or []
    # A label merged down several rows belongs to each, but is stored only in the first.
    for (top, left), (bottom, right) in merged:
        for row in grid[top + 1 : bottom + 1] if left == right and left < len(grid[0]) else []:
            row[left] = grid[top][left]
    values = pd.DataFrame(grid, range(1, len(grid) + 1), dtype=object).iloc[skip_rows:]
    cells = values.map(_spell).astype("str")
    rows = dict(islice(((n, row) for n, *row in cells.itertuples() if any(row)), SAMPLE))
    line = _header_line(file, rows, skip_rows)
    cells = _body(file, rows[line], cells.loc[line + 1 :])
    values = values.loc[cells.index, cells.columns]
    stored = values.map(lambda cell: cell if type(cell) in (int, float) else np.nan).astype(float)
    table = _table(file, rows[line], cells, stored, notation)
    for name, place in zip(table, cells):
        present = values[place][table[name].notna()]
        if len(present) and all(isinstance(cell, date) for cell in present):
            table[name] = pd.to_datetime(present)
    return table


def _sheet_name(file: str, book: Any, sheet: str | int | None) -> str:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    names: list[str] = book.sheet_names
    if sheet is None:
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        visible = [meta.name for meta in book.sheets_metadata if (meta.typ, meta.visible) == shown]
        filled = [name for name in visible if book.get_sheet_by_name(name).height]
        if len(filled) > 1:
            raise DataError(
                f"{file} has data on the sheets {listing(filled)}. "
                f"Choose one, as in {option('sheet', filled[0])}."
            )
        return (filled or names)[0]
    if sheet in names:
        return str(sheet)
    if str(sheet).isdecimal() and int(sheet) < len(names):
        return names[int(sheet)]
    raise OptionError(f"{file} has no {option('sheet', sheet)}. Choose from {listing(names)}.")


def _spell(cell: Any) -> str:
    # A workbook keeps every number as a float, but the level 3 is not spelled "3.0".
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip(PADDING)


def _decode(file: str, source: Path, encoding: str | None) -> str:
    from charset_normalizer import from_bytes
    from pandas.io.common import get_handle

    with _reading(file, "text"), get_handle(source, "rb", compression="infer", is_text=False) as f:
        raw = f.handle.read()
    if encoding:
        try:
            return raw.decode(encoding)
        except (LookupError, ValueError) as error:
            raise OptionError(
                f"Cannot read {file} with {option('encoding', encoding)}: {error}. "
                "Name another encoding, or omit it."
            ) from error
    match = from_bytes(raw, cp_isolation=ENCODINGS, threshold=1).best()
    if match is None or re.search("[\x01-\x08\x0e-\x19]|(\0[^\0]){3}", str(match)[:10_000]):
        raise DataError(
            f"{file} is binary, or text in an unusual encoding. A workbook, a Parquet file or an "
            f"archive needs its usual extension; for text, pass e.g. {option('encoding', 'cp932')}."
        )
    text = str(match)
    if match.encoding == "cp1252" and (letter := re.search(r"[^\0-\x7f\xa0]\w{0,20}", text)):
        word = re.split(r"\W", text[max(letter.start() - 20, 0) : letter.start()])[-1] + letter[0]
        warn(
            f"{file} is not Unicode, and was read as Western European, which gives {word!r}. "
            f"Confirm that with {option('encoding', 'cp1252')}, or name the right encoding."
        )
    return text


def _read_text(
    file: str, text: str, sep: str | None, skip_rows: int | None, notation: Notation
) -> pd.DataFrame:
    data = text.removeprefix("\N{BYTE ORDER MARK}").encode(errors="replace")
    del text
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    skip = int(skip_rows or 0)
    if hint := re.match(rb'"?sep=([\t -~])"?[,; \t]*\n', data):  # Excel's own first line
        sep, skip = sep or hint[1].decode(), max(skip, 1)
    head = [line.decode() for line in islice(io.BytesIO(data), skip, skip + SAMPLE)]
    sep = sep or _separator(file, head)
    rows = dict(islice(((n, r) for n, r in _records(file, data, sep, skip) if any(r)), SAMPLE))
    line = _header_line(file, rows, skip_rows)
    header, below = rows[line], [row for n, row in rows.items() if n > line]
    # A separator may end every line but the header, or the header alone.
    width = Counter(map(len, below)).most_common(1)[0][0] if below else len(header)
    if width < _extent(header) or any(_extent(row) > len(header) for row in below):
        width = len(header)
    cells = _regular_cells(data, sep, line, width) if width == len(header) else None
    if cells is None:
        cells = _any_cells(file, data, sep, line, width)
    return _table(file, header, _body(file, header, cells), None, replace(notation, sep=sep))


def _separator(file: str, head: list[str]) -> str:
    from clevercsv import Sniffer

    lines = [line.strip() for line in head if line.strip()]
    if not lines or ("," not in lines[0] and all(map(is_number, lines[1:]))):
        return ONE_COLUMN  # whose decimal commas would pass for separators
    # Decimal commas can be as regular as the separator, but a semicolon in every line is no chance.
    unquoted = [re.sub('"[^"]*"', "", line) for line in lines]
    sure = [sep for sep in ";\t" if all(sep in line for line in unquoted)]
    sample = "".join(head)[:50_000].replace("\0", "")  # padding, which the sniffer rejects
    dialect = Sniffer().sniff(sample, delimiters=sure or list(SEPARATORS))
    if dialect and dialect.delimiter:
        return str(dialect.delimiter)
    for sep in SEPARATORS + " ":
        if sep in unquoted[0] and sum(sep in line for line in unquoted) > max(len(lines) / 2, 1):
            warn(f"{file} was read as one column. If it has more, pass {option('sep', sep)}.")
            break
    return ONE_COLUMN


def _records(file: str, data: bytes, sep: str, skip: int) -> Iterator[tuple[int, list[str]]]:
    def lines() -> Iterator[str]:
        for line in islice(io.BytesIO(data), skip, None):
            record.append(line.decode())
            yield record[-1].strip(" \n") + "\n"

    record: list[str] = []
    line = skip + 1
    try:
        for row in csv.reader(lines(), delimiter=sep, skipinitialspace=True):
            if len(record) > 1:  # or else an unmatched quote would swallow rows unnoticed
                next(csv.reader(record, delimiter=sep, skipinitialspace=True, strict=True))
            yield line, [cell.strip(PADDING) for cell in row]
            line += len(record)
            record.clear()
    except csv.Error as error:
        raise DataError(
            f"Cannot split line {line} of {file} ({error}). Check that its quotes are closed."
        ) from error


def _regular_cells(data: bytes, sep: str, header: int, width: int) -> pd.DataFrame | None:
    """Split quickly, if every line is one full row; otherwise give None."""
    import pyarrow as pa
    from pyarrow import csv as arrow

    if sep == " " or (b'"' in data and (f'{sep} "'.encode() in data or b'  "' in data)):
        return None  # Arrow takes a quote after padding for text
    names = [str(place) for place in range(width)]
    with suppress(pa.ArrowInvalid):
        table = arrow.read_csv(
            pa.BufferReader(data),
            arrow.ReadOptions(skip_rows=header, column_names=names),
            arrow.ParseOptions(delimiter=sep, ignore_empty_lines=False),
            arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
        last = data.count(b"\n") + (not data.endswith(b"\n"))
        if table.num_rows == last - header:
            cells = {i: _stripped(c) for i, c in enumerate(table.columns)}
            return pd.DataFrame(cells).set_axis(range(header + 1, last + 1))
    return None


def _stripped(column: Any) -> pd.Series:
    # Padding lies outside printable ASCII, and looking for it costs far less than stripping.
    chunks = [np.frombuffer(chunk.buffers()[2], np.int8) for chunk in column.chunks]
    padded = any(chunk.min(initial=127) <= ord(" ") for chunk in chunks)
    return column.to_pandas().str.strip(PADDING) if padded else column.to_pandas()


def _any_cells(file: str, data: bytes, sep: str, header: int, width: int) -> pd.DataFrame:
    records = _records(file, data, sep, header - 1)
    names = next(records)[1]
    rows = {line: row for line, row in records if any(row)}
    for line in reversed(rows):  # a note below the table need not have its separators
        if not _is_note(rows[line]):
            break
        rows[line] = (rows[line] + [""] * width)[:width]
    for line, row in rows.items():
        if len(row) != width or _extent(row) > len(names):
            raise DataError(
                f"Line {line} of {file} has {len(row)} fields ({listing(row, 4)}), but the header "
                f"on line {header} has {len(names)}. Mend the line, and quote any cell that holds "
                f"{sep!r}. If the separator or the header was mistaken, pass sep= or skip_rows= "
                "(--sep or --skip-rows on the command line)."
            )
    return pd.DataFrame(list(rows.values()), list(rows), range(width), dtype="str")


def _extent(row: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(row) if cell), default=0)


def _is_note(row: list[str]) -> bool:
    filled = [cell for cell in row if cell]
    return len(filled) == 1 and bool(re.search("[ :`#]", filled[0])) and not is_number(filled[0])


def _header_line(file: str, rows: Rows, skip_rows: int | None) -> int:
    """Find the header among the first rows that are not empty."""
    if not rows:
        below = f" below {option('skip_rows', skip_rows)}" if skip_rows else ""
        raise DataError(f"{file} is empty{below}. It needs a header and rows of data.")
    if skip_rows is not None:
        return min(rows)
    filled = {line: sum(map(bool, row)) for line, row in rows.items()}
    usual = Counter(map(_extent, rows.values())).most_common()
    extent = max(usual, key=lambda pair: pair[::-1])[0]
    size = sorted(filled.values())[len(rows) // 2]
    # Titles and export details are narrower than the table.
    line = next((n for n in rows if _extent(rows[n]) >= extent and 2 * filled[n] > size), min(rows))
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


def _body(file: str, header: list[str], cells: pd.DataFrame) -> pd.DataFrame:
    """Leave out empty rows, nameless empty columns, and the notes and totals at the end."""
    filled = cells != ""
    cells = cells[filled.any(axis=1)]
    end = len(cells)
    while (
        end > max(1, len(cells) - FOOTER) and _extent(header) > 1 and _is_footer(cells.iloc[:end])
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
    if not (_is_note(row) or (re.fullmatch(TOTAL, label) and figures)):
        return False
    return bool((cells[place] == label).sum() == 1)  # a label that recurs is a level


def _names(file: str, header: list[str]) -> list[str]:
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


def _table(
    file: str,
    header: list[str],
    cells: pd.DataFrame,
    stored: pd.DataFrame | None,
    notation: Notation,
) -> pd.DataFrame:
    names = _names(file, [header[place] for place in cells])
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
