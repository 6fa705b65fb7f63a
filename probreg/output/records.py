"""Results for other programs to read: CSV and JSON."""

import json
import math
import re
from collections.abc import Iterable
from typing import Any, TextIO

import numpy as np
import pandas as pd

from probreg.data.columns.table import column_names, unknown_column
from probreg.errors import DataError
from probreg.terminal import printable

_FORMULA_STARTS = ("=", "+", "-", "@")
_NUMBER = re.compile(r"-[0-9]+([.,][0-9]+)?")


def plain(value: Any) -> Any:
    """The same in JSON's types, with null for what is missing or infinite."""
    if isinstance(value, pd.DataFrame):
        return plain(value.to_dict("records"))
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    if pd.isna(value) or (isinstance(value, float) and math.isinf(value)):
        return None
    return value if isinstance(value, str | int | float) else str(value)


def beside(table: pd.DataFrame, kept: list[str], answers: pd.DataFrame) -> pd.DataFrame:
    """The answers, after some columns of the input."""
    available = column_names(table)
    for name in kept:
        if name not in available:
            raise unknown_column(name, available)
        if name in answers:
            raise DataError(f"The output has its own column {name!r}. Rename the one to keep.")
    return pd.concat([table[list(dict.fromkeys(kept))], answers], axis=1)


def as_text(cell: Any) -> Any:
    """Keep a cell on one line, and keep a spreadsheet from running it as a formula."""
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return cell
    return "'" * cell.lstrip().startswith(_FORMULA_STARTS) + printable(cell)


def write_csv(parts: Iterable[pd.DataFrame], file: TextIO) -> None:
    for number, part in enumerate(parts):
        safe = part.rename(columns=as_text)
        for name in safe.select_dtypes(exclude="number"):
            safe[name] = np.array([*map(as_text, safe[name])], dtype=object)
        safe.to_csv(file, header=number == 0, index=False, lineterminator="\n")


def write_json(parts: Iterable[pd.DataFrame], file: TextIO) -> None:
    file.write("[")
    for number, row in enumerate(row for part in parts for row in plain(part)):
        file.write(",\n" * (number > 0) + json.dumps(row))
    file.write("]\n")
