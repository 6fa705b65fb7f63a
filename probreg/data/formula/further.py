"""Split a text such as "y ~ x; sigma ~ g" into the mean's formula and those of other parameters."""

import re

from probreg.data.columns.spelling import TEXT
from probreg.errors import FormulaError

_SEMICOLON = re.compile(rf"{TEXT}|`[^`]*`|(;)")
_TILDE = re.compile(rf"{TEXT}|`[^`]*`|(~)")
_EXAMPLE = "as in 'y ~ x; sigma ~ g'"


def split_formulas(text: str) -> list[tuple[str, str]]:
    """Each parameter's name, with a formula that has the response on its left. The mean's is ""."""
    mean, *others = _split(text, _SEMICOLON)
    response, found = _split(mean, _TILDE)[0], {"": mean}
    for part in filter(str.strip, others):
        name, *right = (side.strip() for side in _split(part, _TILDE))
        if len(right) != 1 or not right[0] or not name.isidentifier():
            raise FormulaError(
                f"After a semicolon comes a parameter with its formula, {_EXAMPLE}, and "
                f"{part.strip()[:200]!r} is none."
            )
        if name in found:
            raise FormulaError(f"{name} has two formulas. Join their terms with +.")
        found[name] = f"{response}~ {right[0]}"
    return list(found.items())


def _split(text: str, separator: re.Pattern[str]) -> list[str]:
    """Only outside quotes and backticks."""
    cuts = [found.start() for found in separator.finditer(text) if found[1]]
    return [text[start + 1 : stop] for start, stop in zip([-1, *cuts], [*cuts, len(text)])]
