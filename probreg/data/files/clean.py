"""A large, clean file at once, by Arrow. Any doubt leaves it to `text.py`, which gives the same."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from probreg.arrays import Array
from probreg.compat.pandas import arrow_text
from probreg.data.files import grid
from probreg.data.files.cells import PADDING, has_number, is_value, typed
from probreg.data.files.options import Options

_LARGE, _HEAD = 1_000_000, 100_000  # bytes
_GAPS = ["", "NA"]
# Without a leading zero, which would make it a code; and not so long as to be rounded.
_PLAIN = r"^(?:-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:e-[0-9]+)?|NA|)$"
_ODD_TEXT = '^"|[\\x00-\\x1f]'  # a quote after a space, a line break, or no text at all


def read_clean(raw: bytes, options: Options) -> pd.DataFrame | None:
    """It has commas or tabs, a header on its first line, and nothing else but rows."""
    header = raw[:_HEAD].partition(b"\n")[0]
    separators = [sep for sep in ",;\t|" if sep.encode() in header]
    if (
        len(raw) < _LARGE
        or options != Options(file=options.file)
        or separators not in ([","], ["\t"])
    ):
        return None
    try:
        table = _parsed(raw, separators[0])
        names = [name.strip(PADDING) for name in table.column_names]
    except (pa.ArrowInvalid, UnicodeDecodeError):
        return None
    columns = [*map(_numbers, table.columns)]
    if (
        not all(names[1:])
        or any(is_value(name) or re.search(_ODD_TEXT, name) for name in names)
        or not any(each is not None and np.isfinite(each).all() for each in columns)
        or _ends_with_a_note(table)
    ):
        return None
    found = {}
    for name, numbers, text in zip(
        grid.distinct_names(options.file, names), columns, table.columns
    ):
        found[name] = _words(name, text, options) if numbers is None else numbers
        if found[name] is None:
            return None
    whole = pd.DataFrame(found, pd.RangeIndex(2, len(table) + 2), copy=False)
    grid.warn_of_odd_rows(options.file, whole)
    return whole


def _parsed(raw: bytes, sep: str) -> pa.Table:
    """Columns that start with fractions are read as numbers, and all others as text."""
    parse = csv.ParseOptions(
        delimiter=sep, ignore_empty_lines=False, newlines_in_values=b'"' in raw
    )
    start, gaps = (
        pa.py_buffer(raw[:_HEAD].rpartition(b"\n")[0]),
        csv.ConvertOptions(null_values=_GAPS),
    )
    head = csv.read_csv(start, parse_options=parse, convert_options=gaps)
    gaps.column_types = {
        name: column.type if _has_fractions(column) else pa.large_string()
        for name, column in zip(head.column_names, head.columns)
    }
    return csv.read_csv(pa.py_buffer(raw), parse_options=parse, convert_options=gaps)


def _has_fractions(column: pa.ChunkedArray) -> bool:
    return column.type == pa.float64() and bool(
        pc.any(pc.not_equal(pc.floor(column), column)).as_py()
    )


def _numbers(column: pa.ChunkedArray) -> Array | None:
    if column.type == pa.float64():
        return np.require(column.to_numpy(), requirements="W")
    distinct, places = _distinct(column)
    is_gap = pc.is_in(distinct, pa.array(_GAPS, distinct.type))
    if pc.all(is_gap).as_py() or not pc.all(pc.match_substring_regex(distinct, _PLAIN)).as_py():
        return None
    values = pc.if_else(is_gap, None, distinct).cast("float64").to_numpy(zero_copy_only=False)
    return (values.astype(np.int64) if np.all(values == np.floor(values)) else values)[places]


def _distinct(column: pa.ChunkedArray) -> tuple[pa.Array, Array]:
    encoded = column.combine_chunks().dictionary_encode()
    return encoded.dictionary, encoded.indices.to_numpy()


def _words(name: str, column: pa.ChunkedArray, options: Options) -> Any:
    """By its distinct cells; None if any is a number, whose notation may change how all are read."""
    distinct, places = _distinct(column)
    cells = pd.Series(pd.array(pc.utf8_trim(distinct, PADDING), arrow_text()))
    if cells.str.contains(_ODD_TEXT).any() or has_number(cells):
        return None
    return typed({name: cells}, None, options)[name].array.take(places)


def _ends_with_a_note(table: pa.Table) -> bool:
    row = [str(column[-1].as_py() or "").strip(PADDING) for column in table.columns]
    return grid.is_note(row) or bool(re.fullmatch(grid.TOTAL, next(filter(None, row), "")))
