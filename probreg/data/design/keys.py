"""Find a term or a coefficient under any spelling that means the same."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from probreg.data.design.encoding import Encoding
from probreg.data.formula.columns import INTERCEPT
from probreg.data.formula.expressions import (
    FUNCTIONS,
    called,
    column_name,
    label,
    operands,
    reading_of,
)
from probreg.data.formula.parser import parse, parse_expression
from probreg.data.formula.transforms import arguments
from probreg.errors import FormulaError


def canonical_name(key: str, encoding: Encoding) -> str:
    """The model's own name for a term or coefficient; the key itself, if it names neither.

    Quotes, spaces, backticks, keywords and the order of an interaction's factors may differ.
    """
    known = {*encoding.columns.names, *encoding.columns.terms}
    if not isinstance(key, str) or key in known or key.strip() == INTERCEPT:
        return key
    parameter, _, rest = (part.strip() for part in key.partition("~"))
    if rest and parameter in encoding.further:
        return f"{parameter} ~ {canonical_name(rest, encoding.further[parameter])}"
    for suffixes in _splits(key, encoding):
        for term in encoding.formula.terms:
            if set(term) == set(suffixes):
                name = ":".join(label(factor) + suffixes[factor] for factor in term)
                # A column that would pass for something else has backticks in its name.
                for candidate in (f"`{name}`", name):
                    if candidate in known:
                        return candidate
    return key


def _splits(key: str, encoding: Encoding) -> Iterator[dict[ast.expr, str]]:
    """Each way to read a key as factors, each with a suffix such as [T.b] or with none."""
    # Names and levels may hold colons and brackets too, so every one of them is tried as the end.
    for end in re.finditer(r"[:\[]|\Z", key):
        factor = _factor(key[: end.start()].strip(), encoding)
        if factor is None:
            continue
        for suffix in _suffixes(factor, encoding):
            if not key.startswith(suffix, end.start()):
                continue
            rest = key[end.start() + len(suffix) :].strip()
            if not rest:
                yield {factor: suffix}
            elif rest.startswith(":"):
                for others in _splits(rest[1:], encoding):
                    if factor not in others:
                        yield {factor: suffix, **others}


def _suffixes(factor: ast.expr, encoding: Encoding) -> set[str]:
    coded = (c for product in encoding.columns.products for c in product if c.factor is factor)
    return {"", *(name.removeprefix(label(factor)) for c in coded for name in c.names)}


def _factor(text: str, encoding: Encoding) -> ast.expr | None:
    formula = encoding.formula
    for factor in formula.factors:
        if label(factor) == text:
            return factor
    with suppress(FormulaError):  # a formula would take "a - b" for the term a
        if isinstance(parse_expression(text, formula.available), ast.BinOp | ast.UnaryOp):
            return None
    try:
        typed = parse(f"{ast.unparse(formula.response)} ~ 0 + {text}", formula.available)
    except FormulaError:
        return None
    if len(typed.factors) != 1 or typed.intercept:
        return None
    meaning = _meaning(typed.factors[0])
    return next((factor for factor in formula.factors if _meaning(factor) == meaning), None)


def _meaning(node: ast.expr) -> Any:
    """A value that is equal for all the spellings of an expression."""
    if (name := column_name(node)) is not None:
        return name, reading_of(node)
    parts = [_meaning(part) for part in operands(node)]
    match node:
        case ast.Call(ast.Name("I"), [inner]) if column_name(inner) is None:
            return parts[0]  # as {x**2} spells it
        case ast.Call():
            return called(node), parts, {} if called(node) in FUNCTIONS else arguments(node)
        case ast.BinOp(op=operator) | ast.UnaryOp(op=operator):
            return type(operator), parts
        case ast.Compare(ops=[comparison]):
            return type(comparison), parts
    return ast.literal_eval(node)
