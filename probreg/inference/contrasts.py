"""Expressions in a fit's parameters. The formula's interpreter reads them, so they are not code."""

import ast
import re
from typing import Any

import numpy as np
import pandas as pd

from probreg.arrays import Array
from probreg.data.columns.spelling import TEXT, spelled
from probreg.data.columns.table import Table
from probreg.data.design.encoding import Encoding
from probreg.data.design.keys import canonical_name
from probreg.data.formula import expressions
from probreg.data.formula.parser import parse_expression
from probreg.errors import DataError, FormulaError, OptionError, UnknownColumnError, listing
from probreg.inference.uncertainty.base import Uncertainty
from probreg.inference.uncertainty.quantities import Derived
from probreg.model.ranges import POSITIVE, REAL

_QUOTED_OR_EQUALS = re.compile(rf"`[^`]+`|{TEXT}|[<>!]=|(==?)")


def as_texts(given: Any, example: str) -> list[str]:
    texts = list(given) if isinstance(given, list | tuple) else [given]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise OptionError(f"{given!r} must be text such as {example!r}, or a list of such.")
    return texts


def contrast_of(text: str, encoding: Encoding, uncertainty: Uncertainty) -> Derived:
    quantity, names = quantity_of(text, encoding, uncertainty), encoding.layout.names
    if canonical_name(text.strip(), encoding) in names:
        return Derived(text, quantity, {})
    node = _parsed(text, names)
    within = POSITIVE if _is_positive(node) else REAL
    return Derived(text, quantity, {}, within, null=1.0 if _is_ratio(node) else 0.0)


def _is_ratio(node: ast.expr) -> bool:
    """Whether it is an exponential, so that no effect makes it 1."""
    match node:
        case ast.Call(ast.Name("exp")) | ast.BinOp(ast.Constant(), ast.Pow()):
            return bool(expressions.columns(node))
        case ast.Call(ast.Name("I" | "sqrt"), [inner]) | ast.BinOp(inner, ast.Pow()):
            return _is_ratio(inner)
        case ast.BinOp(ast.Constant(1), ast.Div(), inner):
            return _is_ratio(inner)
        case ast.BinOp(left, ast.Mult() | ast.Div(), right):
            return _is_ratio(left) and _is_ratio(right)
    return False


def _is_positive(node: ast.expr) -> bool:
    match node:
        case ast.Constant(int() | float() as number):
            return number > 0
        case ast.BinOp(left, ast.Add() | ast.Mult() | ast.Div(), right):
            return _is_positive(left) and _is_positive(right)
    return _is_ratio(node) or expressions.called(node) == "exp"


def quantity_of(text: str, encoding: Encoding, uncertainty: Uncertainty) -> Array:
    names = encoding.layout.names
    if (name := canonical_name(text.strip(), encoding)) in names:
        return uncertainty.parameter(names.index(name))
    node = _parsed(text, names)
    used = expressions.columns(node)
    if not uncertainty.has_draws and any(isinstance(n, ast.Compare) for n in ast.walk(node)):
        raise OptionError(
            f"{text!r} is true or false, and only a posterior gives that a probability. Use "
            "sample(), or contrast the difference."
        )

    def evaluate(*values: Array) -> Array:
        table = Table.of(pd.DataFrame(dict(zip(used, values))), used)
        try:
            return expressions.evaluate(node, table, {})
        except DataError:
            raise OptionError(
                f"{text!r} is not a finite number at every plausible value of {listing(used)}. "
                "Look for a log or a root of what may be negative."
            ) from None

    return uncertainty.apply(evaluate, *(uncertainty.parameter(names.index(n)) for n in used))


def _parsed(text: str, names: list[str]) -> ast.expr:
    try:
        node = parse_expression(text, tuple(names))
    except UnknownColumnError:
        raise OptionError(
            f"{text!r} names something that is not a parameter. The fit has "
            f"{', '.join(map(spelled, names[:30]))}{', ...' if len(names) > 30 else ''}; keep the "
            "backticks."
        ) from None
    for part in expressions.inside_out(node):
        if expressions.column_name(part) is None and expressions.label(part) in names:
            name = expressions.label(part)
            raise OptionError(f"In {text!r}, {name} may be a coefficient. Write {spelled(name)}.")
        if expressions.called(part) not in (None, "Q", *expressions.FUNCTIONS):
            raise FormulaError(f"{expressions.label(part)} needs a column, and is no contrast.")
    return node


def restrictions(text: str, encoding: Encoding, uncertainty: Uncertainty) -> Array:
    """The gaps that an equation says are zero."""
    signs = [sign for sign in _QUOTED_OR_EQUALS.finditer(text) if sign[1]]
    starts, ends = [0, *(sign.end() for sign in signs)], [*(sign.start() for sign in signs), None]
    first, *others = (_quoted(text[a:b].strip(), encoding) for a, b in zip(starts, ends))
    gaps = [f"({first}) - ({other})" for other in others] or [first]
    return np.array([quantity_of(gap, encoding, uncertainty) for gap in gaps])


def _quoted(side: str, encoding: Encoding) -> str:
    name = canonical_name(side, encoding)
    return spelled(name) if name in encoding.layout.names else side


def positions(name: str, encoding: Encoding) -> list[int]:
    """Those of a term's coefficients; for a column that is no term, of all the terms that use it.

    A column is looked for in the mean's formula first.
    """
    every, term, column = (
        list(enumerate(encoding.coefficients)),
        canonical_name(name, encoding),
        name.strip("`"),
    )
    using = [(j, each) for j, each in every if column in each.sources]
    return (
        [j for j, each in every if each.term == term]
        or [j for j, each in using if each.parameter is None]
        or [j for j, _ in using]
    )


def term_name(term: tuple[ast.expr, ...], encoding: Encoding) -> str:
    name = ":".join(map(expressions.label, term))
    return f"`{name}`" if f"`{name}`" in encoding.columns.terms else name
