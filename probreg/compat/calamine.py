"""Newer releases of python-calamine read merged cells only on request."""

import inspect

from python_calamine import CalamineSheet, CalamineWorkbook


def sheet(book: CalamineWorkbook, name: str, merged_cells: bool) -> CalamineSheet:
    if "load_merged_cells" in inspect.signature(book.get_sheet_by_name).parameters:
        return book.get_sheet_by_name(name, load_merged_cells=merged_cells)
    return book.get_sheet_by_name(name)
