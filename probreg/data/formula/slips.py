"""Arithmetic and logic that a formula would misread, with what to write in their place."""

import re
from collections.abc import Iterator

from probreg.data.columns.spelling import TEXT
from probreg.errors import FormulaError

_COMPARISON = re.compile(r"[<>]|[=!]=")
_OPERATOR = re.compile(r"[-+*/^%&|:<>]|[=!]=")
_NUMBER = r"(?<![\w.])(?![01](?![\w.]))\.?\d[\w.]*"  # but not the 0 or 1 of an intercept
_EXPONENT = re.compile(r"(?:\*\*|\^)\s*\d+")
# A sign after an operator, or before a lone number, parts no terms.
_BETWEEN_TERMS = rf"(?<=[\w.)}}])\s*[-+](?!\s*{_NUMBER}\s*(?:[-+]|$))"


def check_formula(text: str) -> None:
    sides = _split(text, "~")
    if len(sides) == 2:
        _check_response(sides[0])
        for side in sides:
            _check_terms(side)


def check_logic(expression: str) -> None:
    """Refuse a > 0 & b, which would mean a > (0 & b)."""
    for argument in _split(expression, ","):
        if (mended := _bracketed(argument)) != argument:
            raise FormulaError(
                f"In {argument}, & and | would apply before the comparison. Write {mended}."
            )
        for _, inside in _brackets(argument):
            check_logic(inside)


def _check_response(response: str) -> None:
    while re.fullmatch(r"\(_*\)", _outline(response)):
        response = response[1:-1].strip()
    operators = set(_OPERATOR.findall(_outline(response)))
    if not operators:
        return
    remedy = "" if ":" in operators else f" Write {_as_value(response)} to compute it."
    if operators & {"+", "/", ":"}:
        remedy += (
            " For successes out of attempts, make the successes the response and name the "
            "attempts with trials=."
        )
    raise FormulaError(
        f"The response must be one column, or one expression inside I(), not {response}.{remedy}"
    )


def _check_terms(terms: str) -> None:
    for term in _split(terms, _BETWEEN_TERMS):
        outline = _EXPONENT.sub("", _outline(term))
        has_number = re.search(_NUMBER, outline) and not re.fullmatch(r"[-+\d.\s]*", outline)
        if _COMPARISON.search(outline) or (has_number and ":" not in outline):
            raise FormulaError(
                f"Outside I(), operators combine terms and compute nothing. Write "
                f"{_as_value(term)} in place of {term}."
            )
        for is_call, inside in _brackets(term):
            if is_call:
                check_logic(inside)
                continue
            for side in _split(inside, r"\|+"):
                _check_terms(side)


def _as_value(expression: str) -> str:
    with_powers = "**".join(_split(expression, r"\^"))
    return f"I({_bracketed(with_powers)})"


def _bracketed(expression: str) -> str:
    """With brackets around each comparison that stands beside & or |."""
    parts = _split(expression, "[&|]+")
    if len(parts) == 1 or not _COMPARISON.search(_outline(expression)):
        return expression
    first, *rest = (f"({part})" if _COMPARISON.search(_outline(part)) else part for part in parts)
    signs = re.findall("([&|])+", _outline(expression))
    return first + "".join(f" {sign} {part}" for sign, part in zip(signs, rest))


def _outline(text: str) -> str:
    """The text with an underscore for each character in quotes or within brackets."""
    kept, depth = [], 0
    for character in re.sub(rf"{TEXT}|`[^`]+`", lambda quoted: "_" * len(quoted[0]), text):
        depth -= character in ")]}"
        kept.append("_" if depth > 0 else character)
        depth += character in "([{"
    return "".join(kept)


def _split(text: str, pattern: str) -> list[str]:
    """At the matches that are in no quotes and no brackets."""
    cuts = [place for found in re.finditer(pattern, _outline(text)) for place in found.span()]
    ends = [0, *cuts, len(text)]
    return [text[start:end].strip() for start, end in zip(ends[::2], ends[1::2])]


def _brackets(text: str) -> Iterator[tuple[bool, str]]:
    """For each outermost pair, whether it is a call's, and what it holds."""
    outline = _outline(text)
    for found in re.finditer(r"[({](_*)[)}]", outline):
        before = outline[: found.start()].rstrip()[-1:]
        is_call = found[0].startswith("{") or before.isalnum()
        yield is_call, text[found.start(1) : found.end(1)]
