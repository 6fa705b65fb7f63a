"""From delimited text to a grid of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from probreg.errors import DataError, OptionError, listing, warn
from probreg.files.cells import PADDING, Notation, is_number, option
from probreg.files.grid import (
    SAMPLE,
    body,
    extent_of,
    finished_table,
    header_line,
    is_note,
    reading,
)

# A table has too few words to tell legacy code pages apart, so only the commonest is tried.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
SEPARATORS = ",;\t|"
ONE_COLUMN = "\x1f"  # a separator that no text holds


def decode(file: str, source: Path, encoding: str | None) -> str:
    from charset_normalizer import from_bytes
    from pandas.io.common import get_handle

    with reading(file, "text"), get_handle(source, "rb", compression="infer", is_text=False) as f:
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


def read_text(
    file: str, text: str, sep: str | None, skip_rows: int | None, notation: Notation
) -> tuple[pd.DataFrame, list[int]]:
    """The table, indexed by line, and the lines of rows whose cells are all empty."""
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
    line = header_line(file, rows, skip_rows)
    header, below = rows[line], [row for n, row in rows.items() if n > line]
    # A separator may end every line but the header, or the header alone.
    width = Counter(map(len, below)).most_common(1)[0][0] if below else len(header)
    if width < extent_of(header) or any(extent_of(row) > len(header) for row in below):
        width = len(header)
    cells = _regular_cells(data, sep, line, width) if width == len(header) else None
    if cells is None:
        cells = _any_cells(file, data, sep, line, width)
    table = finished_table(
        file, header, body(file, header, cells), None, replace(notation, sep=sep)
    )
    return table, _empty_rows(data, sep, line, table)


def _empty_rows(data: bytes, sep: str, header: int, table: pd.DataFrame) -> list[int]:
    if header + len(table) >= data.count(b"\n") + (not data.endswith(b"\n")):
        return []
    lines = enumerate(data.replace(b" ", b"").split(b"\n")[header:], header + 1)
    blank_counts_until = max(table.index[-1:], default=0) if table.shape[1] == 1 else 0
    return [
        number
        for number, text in lines
        if not text.replace(b'""', b"").strip(sep.encode())
        and (text or number < blank_counts_until)
    ]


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
        if not is_note(rows[line]):
            break
        rows[line] = (rows[line] + [""] * width)[:width]
    for line, row in rows.items():
        if len(row) != width or extent_of(row) > len(names):
            raise DataError(
                f"Line {line} of {file} has {len(row)} fields ({listing(row, 4)}), but the header "
                f"on line {header} has {len(names)}. Mend the line, and quote any cell that holds "
                f"{sep!r}. If the separator or the header was mistaken, pass sep= or skip_rows= "
                "(--sep or --skip-rows on the command line)."
            )
    return pd.DataFrame(list(rows.values()), list(rows), range(width), dtype="str")
