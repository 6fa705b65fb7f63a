"""From a sheet of a workbook to a grid of cells."""

import io
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from probreg.errors import DataError, OptionError, listing
from probreg.files.cells import PADDING, Notation, option
from probreg.files.grid import SAMPLE, body, finished_table, header_line, reading


def read_sheet(
    file: str, source: Path, sheet: str | int | None, skip_rows: int | None, notation: Notation
) -> tuple[pd.DataFrame, list[int]]:
    """The table, indexed by line, and the lines of empty rows within it."""
    from python_calamine import CalamineWorkbook

    with (
        reading(file, "a workbook"),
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
    line = header_line(file, rows, skip_rows)
    cells = body(file, rows[line], cells.loc[line + 1 :])
    values = values.loc[cells.index, cells.columns]
    stored = values.map(lambda cell: cell if type(cell) in (int, float) else np.nan).astype(float)
    table = finished_table(file, rows[line], cells, stored, notation)
    for name, place in zip(table, cells):
        present = values[place][table[name].notna()]
        if (
            len(present)
            and not notation.as_text
            and all(isinstance(cell, date) for cell in present)
        ):
            table[name] = pd.to_datetime(present)
    return table, sorted(set(range(line + 1, max(table.index, default=0))) - set(table.index))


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
