"""Take the group terms, such as (1 + x | g), and the absorbed factors out of a formula's right side."""

import re
from dataclasses import dataclass

from probreg.errors import FormulaError
from probreg.model.boundary import INSTRUMENTS

_EXAMPLE = "as in 'y ~ x + (1 + x | g)'"
_BARE = (
    " For fixed effects, write 'y ~ x + absorb(g)'. For a model of the zeros, 'y ~ x; zero ~ z'. "
    f"Or does the bar lead to instruments? {INSTRUMENTS}"
)


@dataclass(frozen=True)
class Bar:
    slopes: str
    grouping: str
    correlated: bool


def split_bars(right: str) -> tuple[str, list[Bar]]:
    """The other terms, and the group terms. Anywhere inside a call, a bar is "or"."""
    opened: list[re.Match[str]] = []
    bars, rest, done, bar = [], "", 0, None
    for token in re.finditer(r"\w\s*\(|[(){}]|\|+", right):
        if token[0] in ")}":
            if bar is not None and len(opened) == 1:
                start = opened[0]
                rest += _without_plus(right[done : start.start()], right[token.end() :])
                slopes, grouping = (
                    right[start.end() : bar.start()],
                    right[bar.end() : token.start()],
                )
                bars.append(_checked(slopes, bar[0], grouping))
                done, bar = token.end(), None
            opened = opened[:-1]
        elif "|" not in token[0]:
            opened.append(token)
        elif all(bracket[0] == "(" for bracket in opened):
            if len(opened) != 1 or bar is not None:
                raise FormulaError(
                    f"A group term has one bar, in brackets of its own, {_EXAMPLE}. "
                    f"For 'or', write I(a | b).{'' if opened else _BARE}"
                )
            bar = token
    rest += right[done:]
    return (rest if rest.strip() or not bars else "1"), bars


def _without_plus(before: str, after: str) -> str:
    before, after = before.rstrip(), after.lstrip()
    if before[-1:] not in ("", "+") or after[:1] not in ("", "+", "-"):
        raise FormulaError(f"A group term can only be added to the others, {_EXAMPLE}.")
    return before.removesuffix("+")


def _checked(slopes: str, bar: str, grouping: str) -> Bar:
    if not slopes.strip() or not grouping.strip() or len(bar) > 2:
        raise FormulaError(
            f"A group term has what varies, then | or ||, and then the grouping, {_EXAMPLE}."
        )
    return Bar(slopes, grouping, correlated=bar == "|")


def split_absorbed(right: str) -> tuple[str, list[str]]:
    """The other terms, and what is inside each absorb()."""
    found = []
    while term := re.search(r"\babsorb\s*\(([^()]*)\)", right):
        before, after = right[: term.start()].rstrip(), right[term.end() :].lstrip()
        is_added = before[-1:] in ("", "+") and after[:1] in ("", "+", "-")
        if not is_added or before.count("(") > before.count(")") or re.search(r"[^\w\s:]", term[1]):
            break
        right = before.removesuffix("+") + after
        found.append(term[1])
    if re.search(r"\babsorb\b", right) or not all(map(str.strip, found)):
        raise FormulaError(
            "absorb() is added to the other terms, and holds columns as they are. Write "
            "absorb(firm) + absorb(year) for two factors, or absorb(state:year) for each pair."
        )
    return (right if right.strip() or not found else "1"), found
