"""How a formula spells a column's name, and a piece of text."""

import keyword
import re

CONSTANTS = ("True", "False", "None", "Treatment", "Sum", "Helmert", "Diff", "Poly")
TEXT = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""


def is_plain(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and name not in CONSTANTS


def spelled(name: str) -> str:
    """A column's name as it must be typed, for any message that suggests a formula."""
    if is_plain(name) and re.fullmatch(r"\w+", name):
        return name
    return f"`{name}`" if name and "`" not in name else f"Q({name!r})"
