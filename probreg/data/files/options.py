"""What the caller asked for, and how to say that it cannot be done."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from probreg.errors import DataError, OptionError, ProbregError, listing


@dataclass(frozen=True)
class Options:
    file: str  # quoted, for messages
    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    label_rows: int | None = None
    sheet: str | int | None = None
    na_values: list[str] | None = None
    keep_empty_rows: bool = False
    as_text: bool = False

    def check(self, kind: str, applicable: set[str]) -> None:
        is_sep = isinstance(self.sep, str) and re.fullmatch(r"[\t !#-/:-@\[-`{-~]", self.sep)
        groups = self.thousands in (",", ".", " ", "'", "_", "") and self.thousands != self.decimal
        rules = {
            "sep": (is_sep, "one punctuation mark, a space or a tab, such as ';'"),
            "decimal": (self.decimal in (".", ","), "'.' or ','"),
            "thousands": (groups, "one of , . ' _ and a space that is not the decimal mark, or ''"),
            "encoding": (isinstance(self.encoding, str) and self.encoding, "a name like 'cp1250'"),
            "skip_rows": (_is_count(self.skip_rows), "the number of lines above the header"),
            "label_rows": (_is_count(self.label_rows), "the number of rows of labels, 0 or more"),
            "sheet": (isinstance(self.sheet, str) or _is_count(self.sheet), "a name or a position"),
            "na_values": (True, ""),
        }
        for name, (valid, wanted) in rules.items():
            given = option(name, value := getattr(self, name))
            if value is not None and name not in applicable:
                raise OptionError(f"{given} does not apply to {self.file}, {kind}. Omit it.")
            if value is not None and not valid:
                raise OptionError(f"Cannot read {self.file} with {given}. Give {wanted}.")


def spellings(file: str, na_values: Any) -> list[str]:
    many = isinstance(na_values, Iterable) and not isinstance(na_values, str | bytes | dict)
    values = list(na_values) if many else [na_values]
    if not all(isinstance(value, str | Real) for value in values):
        given = option("na_values", na_values)
        raise OptionError(f"Cannot read {file} with {given}. Give words or numbers, such as [-99].")
    return [str(value).strip() for value in values] or [""]


def chosen_table(names: list[str], options: Options) -> str:
    """The table that `sheet` names, of those in one file."""
    file, sheet = options.file, options.sheet
    if sheet is None:
        if len(names) > 1:
            raise DataError(
                f"{file} has data in {listing(names)}. Choose one, as in {option('sheet', names[0])}."
            )
        return names[0]
    if sheet in names:
        return str(sheet)
    if str(sheet).isdecimal() and int(sheet) < len(names):
        return names[int(sheet)]
    raise OptionError(f"{file} has no {option('sheet', sheet)}. Choose from {listing(names)}.")


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0


def option(name: str, value: Any) -> str:
    """Spell an option for both kinds of user."""
    return f"{name}={value!r} (--{name.replace('_', '-')} on the command line)"


@contextmanager
def reading(file: str, kind: str) -> Iterator[None]:
    # Each decompressor and parser has exceptions of its own, with no common base.
    try:
        yield
    except (ProbregError, MemoryError):
        raise
    except Exception as error:
        raise DataError(
            f"{file} cannot be read as {kind}: {error}. Check that it is readable and complete, "
            "and that its extension matches its format."
        ) from error
