"""A large, clean file at once, by Arrow. Any doubt leaves it to `text.py`, which gives the same."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from probreg.compat.pandas import arrow_text
from probreg.data.files import grid
from probreg.data.files.cells import EXACT_BELOW, PADDING, has_number, is_value, typed
from probreg.data.files.options import Options

_LARGE, _HEAD = 1_000_000, 100_000  # bytes
_IN_CACHE = 65_536  # bytes
_WORDS = pa.dictionary(pa.int32(), pa.large_string())
_ODD_TEXT = '^"|[\\x00-\\x1f]'  # a quote after a space, a line break, or no text at all
_CODE = r'[,\t\r\n][ "]*0[0-9]+[ "]*(?:[,\t\r\n]|$)'  # such as 007, which is no number


def read_clean(raw: bytes, options: Options) -> pd.DataFrame | None:
    """It has commas or tabs, a header on its first line, and nothing else but rows."""
    header = raw[:_HEAD].partition(b"\n")[0]
    separators = [sep for sep in ",;\t|" if sep.encode() in header]
    is_unadvised = options == Options(file=options.file)
    if len(raw) < _LARGE or not is_unadvised or separators not in ([","], ["\t"]):
        return None
    try:
        table = _parsed(raw, separators[0])
        names = [name.strip(PADDING) for name in table.column_names]
    except (pa.ArrowInvalid, UnicodeDecodeError):
        return None
    if not all(names[1:]) or any(is_value(name) or re.search(_ODD_TEXT, name) for name in names):
        return None
    if _ends_with_a_note(table) or (columns := _columns(raw, table, names, options)) is None:
        return None
    found = dict(zip(grid.distinct_names(options.file, names), columns))
    whole = pd.DataFrame(found, pd.RangeIndex(2, len(table) + 2), copy=False)
    grid.warn_of_odd_rows(options.file, whole)
    return whole


def _parsed(raw: bytes, sep: str) -> pa.Table:
    """Columns that start with numbers are read as floats, and all others as words."""
    parse = csv.ParseOptions(
        delimiter=sep, ignore_empty_lines=False, newlines_in_values=b'"' in raw
    )
    convert = csv.ConvertOptions(null_values=["", "NA"])
    start = pa.py_buffer(raw[:_HEAD].rpartition(b"\n")[0])
    convert.column_types = {
        field.name: pa.float64() if field.type in (pa.int64(), pa.float64()) else _WORDS
        for field in csv.read_csv(start, parse_options=parse, convert_options=convert).schema
    }
    return csv.read_csv(pa.py_buffer(raw), parse_options=parse, convert_options=convert)


def _columns(raw: bytes, table: pa.Table, names: list[str], options: Options) -> list[Any] | None:
    columns, has_wholes, has_a_full_column = [], False, False
    for name, column in zip(names, table.columns):
        if column.type == _WORDS:
            if (words := _words(name, column.combine_chunks(), options)) is None:
                return None
            columns.append(words)
            continue
        values = np.require(column.to_numpy(), requirements="W")
        wholes = values[values == np.floor(values)]
        if np.any(np.abs(wholes) >= EXACT_BELOW):  # perhaps an ID, which has been rounded
            return None
        has_wholes |= len(wholes) > 0
        has_a_full_column = has_a_full_column or not np.isnan(values).any()  # so no row is empty
        columns.append(values.astype(np.int64) if len(wholes) == len(values) else values)
    return columns if has_a_full_column and not (has_wholes and _has_a_code(raw)) else None


def _has_a_code(raw: bytes) -> bool:
    """The pattern takes longer than the parsing, so look first for a zero that leads a digit."""
    codes = np.frombuffer(raw, np.uint8)
    parts = (codes[start : start + _IN_CACHE + 2] for start in range(0, len(raw), _IN_CACHE))
    zero, comma = b"0,"  # quotes, spaces and line breaks all come before the comma
    return any(
        np.any((part[:-2] <= comma) & (part[1:-1] == zero) & (part[2:] >= zero)) for part in parts
    ) and bool(pc.match_substring_regex(pa.scalar(raw, pa.large_binary()), _CODE).as_py())


def _words(name: str, column: pa.DictionaryArray, options: Options) -> Any:
    """By its distinct cells; None if any is a number, whose notation may change how all are read."""
    cells = pd.Series(pd.array(pc.utf8_trim(column.dictionary, PADDING), arrow_text()))
    if cells.str.contains(_ODD_TEXT).any() or has_number(cells):
        return None
    return typed({name: cells}, None, options)[name].array.take(column.indices.to_numpy())


def _ends_with_a_note(table: pa.Table) -> bool:
    row = [str(column[-1].as_py() or "").strip(PADDING) for column in table.columns]
    return grid.is_note(row) or bool(re.fullmatch(grid.TOTAL, next(filter(None, row), "")))
