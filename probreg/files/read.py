"""Read a table from a file as people save it."""

import os
import re
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from probreg.errors import DataError, OptionError
from probreg.files.cells import PADDING, Notation, option
from probreg.files.grid import distinct_names, reading
from probreg.files.text import decode, read_text
from probreg.files.workbook import read_sheet

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}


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
    keep_empty_rows: bool = False,
    as_text: bool = False,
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
    keep_empty_rows : bool, default False
        Keep a row whose cells are all empty, so that answers line up with the file's rows. A
        wholly blank line of text is a row only within a file of one column.
    as_text : bool, default False
        Give every cell as it is written, with no numbers and no missing values, as for IDs.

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
    notation = Notation(file, decimal, thousands, _spellings(file, na_values), as_text=as_text)
    if not os.path.exists(source):
        raise DataError(f"There is no file {file}. Check the name; it was sought at {source}.")
    if source.is_dir():
        raise DataError(
            f"{file} is a folder. Name a file; or, for a table in many Parquet files, give the "
            "model dask.dataframe.read_parquet(folder)."
        )
    empty: list[int] = []
    if source.suffix.lower() in PARQUET:
        table = _read_parquet(file, source, as_text)
    elif source.suffix.lower() in WORKBOOKS:
        table, empty = read_sheet(file, source, sheet, skip_rows, notation)
    else:
        table, empty = read_text(file, decode(file, source, encoding), sep, skip_rows, notation)
    if table.empty:
        raise DataError(f"{file} has a header but no rows of data. Export it again.")
    if keep_empty_rows and empty:
        table = table.reindex(table.index.union(empty))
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


def _read_parquet(file: str, source: Path, as_text: bool) -> pd.DataFrame:
    with reading(file, "Parquet"):
        table = pd.read_parquet(source, **{"dtype_backend": "pyarrow"} if as_text else {})
        named = [name for name in table.index.names if name is not None and name not in table]
        table = table.reset_index(named) if named else table
    table.columns = distinct_names(file, [str(name).strip(PADDING) for name in table])
    if as_text:
        return table.astype(object).map(str, na_action="ignore").astype("str").fillna("")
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
