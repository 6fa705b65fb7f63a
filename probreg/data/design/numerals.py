"""Text that holds only numbers and codes for a missing one, such as #DIV/0! and Stata's .a."""

import ast
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from probreg.data.columns.readings import is_missing_code
from probreg.data.columns.table import Column, Label, Table, as_number
from probreg.data.formula.expressions import called, column_name, columns, inside_out, operands
from probreg.data.formula.parser import Formula

Contents = Counter[tuple[str, str]]  # by column, whether it holds a "number", "code" or "word"


def is_numeral(label: Label) -> bool:
    padded = isinstance(label, str) and re.fullmatch(r"0\d+", label)  # 007 is a name
    return not padded and not np.isnan(as_number(label))


def contents(table: Table) -> Contents:
    return Counter((name, kind) for name, c in table.columns.items() for kind in _kinds(c))


def _kinds(column: Column) -> set[str]:
    if column.labels is None:
        return set() if column.missing.all() else {"number"}
    kinds = set()
    for position in np.flatnonzero(np.bincount(column.values[~column.missing])):
        label = column.labels[position]
        if is_missing_code(label):
            kinds.add("code")
        elif is_numeral(label):
            kinds.add("number")
        else:
            return {"word"}
    return kinds


def to_clean(formula: Formula, text: set[str], found: Contents) -> tuple[set[str], set[str]]:
    """The text columns of numerals to clean, and those among them that stay labels."""
    numerals = {name for name in text if found[name, "number"] and not found[name, "word"]}
    numerals -= quoted_columns(formula)
    coded = {name for name in numerals if found[name, "code"]}
    factors = {column_name(operands(f)[0]) for f in formula.factors if called(f) == "C"}
    factors.update(formula.grouping_columns)
    bare = {column_name(node) for node in (formula.response, *formula.factors)}
    return coded | (numerals - factors - bare), numerals & factors


def quoted_columns(formula: Formula) -> set[str]:
    """Those that the formula compares with text, or whose codes it names as levels."""
    names = set()
    for factor in (formula.response, *formula.factors):
        for node in inside_out(factor):
            match node:
                case ast.Compare(comparators=[ast.Constant(value=str())]):
                    names.update(columns(node))
                case ast.Call(ast.Name("C")):
                    constants = (c.value for c in ast.walk(node) if isinstance(c, ast.Constant))
                    if any(map(is_missing_code, constants)):
                        names.update(columns(node))
    return names


def clean(table: Table, names: Collection[str], labelled: Collection[str]) -> Table:
    """Make the codes in these columns missing, and the rest numbers unless it is `labelled`."""
    cleaned = {
        name: _cleaned(column, name in labelled)
        for name, column in table.columns.items()
        if name in names and column.labels is not None
    }
    return replace(table, columns=table.columns | cleaned)


def _cleaned(column: Column, labelled: bool) -> Column:
    labels = column.labels or []
    missing = column.missing | np.array([*map(is_missing_code, labels), True])[column.values]
    codes = np.where(missing, -1, column.values)
    numbers = np.array([*map(as_number, labels), 0.0])[codes]
    if labelled or np.isnan(numbers).any():  # a word is refused later, if its row is used
        return replace(column, values=codes, missing=missing)
    whole = np.all(np.abs(numbers) < 2**53) and np.all(numbers % 1 == 0)
    return Column(numbers.astype(np.int64) if whole else numbers, missing)
