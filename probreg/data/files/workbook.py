"""From a sheet of a workbook to a grid of cells."""

import io
from collections.abc import Iterator
from datetime import date, time
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

import pandas as pd
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from probreg.compat import calamine
from probreg.compat.pandas import arrow_text
from probreg.data.files.cells import spell
from probreg.data.files.grid import header_line, table_of
from probreg.data.files.options import Options, chosen_table, reading

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_sheet(raw: bytes, suffix: str, options: Options) -> pd.DataFrame:
    with reading(options.file, "a workbook"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        page = calamine.sheet(book, _sheet_name(book, options), merged_cells=suffix != ".ods")
        grid = page.to_python(skip_empty_area=False)
        merged = list(_ods_merges(raw, page.name)) if suffix == ".ods" else page.merged_cell_ranges
    stored = pd.DataFrame(grid, range(1, len(grid) + 1), dtype=object)
    # A label merged down several rows belongs to each, but is stored only in the first.
    for (top, left), (bottom, right) in merged or []:
        if left == right and left in stored and top < len(stored):
            stored.iloc[top : bottom + 1, left] = grid[top][left]
    for place, column in stored.items():
        if any(isinstance(cell, time) for cell in column):
            stored[place] = pd.Series(map(_as_duration, column), column.index, object)
    cells = stored.iloc[options.skip_rows :].map(spell).astype(arrow_text())
    line, last = header_line(cells, options), cells.index[(cells != "").any(axis=1)][-1]
    return table_of(list(cells.loc[line]), cells.loc[line + 1 : last], stored, options)


def _as_duration(cell: Any) -> Any:
    """Among times of day, 30 hours comes as a date just after Excel's calendar begins."""
    if not isinstance(cell, date) or cell.year not in (1900, 1904):
        return cell
    moment = pd.Timestamp(cell)
    if cell.year == 1904:
        return moment - pd.Timestamp("1904-01-01")
    # Excel counts a 29 February 1900.
    return moment - pd.Timestamp("1899-12-31" if cell.month < 3 else "1899-12-30")


def _ods_merges(raw: bytes, sheet: str) -> Iterator[Any]:
    """The corners of the merged ranges, which calamine gives only for Excel's formats."""
    content = ElementTree.fromstring(ZipFile(io.BytesIO(raw)).read("content.xml"))
    page = next(page for page in content.iter(f"{ODS}table") if page.get(f"{ODS}name") == sheet)
    top = 0
    for row in page.iter(f"{ODS}table-row"):
        left = 0
        for cell in row:
            if (down := int(cell.get(f"{ODS}number-rows-spanned", 1))) > 1:
                across = int(cell.get(f"{ODS}number-columns-spanned", 1))
                yield (top, left), (top + down - 1, left + across - 1)
            left += int(cell.get(f"{ODS}number-columns-repeated", 1))
        top += int(row.get(f"{ODS}number-rows-repeated", 1))


def _sheet_name(book: Any, options: Options) -> str:
    if options.sheet is not None:
        return chosen_table(book.sheet_names, options)
    shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    visible = [meta.name for meta in book.sheets_metadata if (meta.typ, meta.visible) == shown]
    filled = [name for name in visible if calamine.sheet(book, name, merged_cells=False).height]
    return chosen_table(filled or book.sheet_names[:1], options)
