"""A table of estimates, such as effects or subgroups, read as labelled lines to print or draw.

Users may have sliced or joined such tables, so nothing is assumed of one that its attrs do not say.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from probreg import rounding
from probreg.errors import OptionError, check_choice, listing, suggestion

COUNT, INTERACTION = "n", "p for interaction"  # headings

_NEEDED = ("estimate", "lower", "upper")
_NUMBERS = (*_NEEDED, "se", "p_value")
_PROBABILITIES = ("prob_positive", "prob_rope")
# Any other column says what its row is about.
_NOT_LABELS = (
    *_NUMBERS, *_PROBABILITIES, "n", "p_interaction", "df", "fmi", "r_hat", "ess_bulk", "ess_tail",
    "from", "to",
)  # fmt: skip
_NULLS = {
    "difference": 0.0, "ratio": 1.0, "odds_ratio": 1.0, "slope": 0.0, "mean": None, "contrast": 0.0,
    "hazard_ratio": 1.0,
}  # fmt: skip
_LINKS = {
    "difference": "in",
    "slope": "of",
    "mean": "of",
    "ratio": "for",
    "odds_ratio": "for",
    "hazard_ratio": "for",
}

Words = Callable[[Any], str]  # the user's, for a name or a value


@dataclass(frozen=True, kw_only=True)
class Line:
    label: str
    under: str = ""  # its heading
    numbers: dict[str, float] = field(default_factory=dict)  # a heading has none
    beside: dict[str, str] = field(default_factory=dict)  # further cells, by their headings


@dataclass(frozen=True, kw_only=True)
class Estimates:
    lines: list[Line]
    name: str  # of the measure
    subject: str  # what it is a measure of, if that is known
    null: float | None
    level: float | None
    is_posterior: bool
    notes: list[str]

    @property
    def is_ratio(self) -> bool:
        return self.null == 1

    def heading(self, has_errors: bool = False) -> str:
        spread = spread_name(self.level, self.is_posterior, has_errors)
        return f"{self.name.capitalize()} ({spread})"

    def caption(self, has_errors: bool = False) -> str:
        if has_errors:
            spread = f"{'posterior SDs' if self.is_posterior else 'standard errors'} in brackets"
        elif self.level is None:
            spread = "intervals"
        else:
            kind = "credible" if self.is_posterior else "confidence"
            spread = f"{100 * self.level:g}% {kind} intervals"
        return f"{self.name.capitalize()}{self.subject}, with {spread}."


def spread_name(level: float | None, is_posterior: bool, has_errors: bool) -> str:
    """For a heading: what the brackets hold."""
    if has_errors:
        return "SD" if is_posterior else "SE"
    return "interval" if level is None else f"{100 * level:g}% {'CrI' if is_posterior else 'CI'}"


def are_tables(given: Any) -> bool:
    each = list(given.values()) if isinstance(given, Mapping) else []
    return bool(each) and all(isinstance(table, pd.DataFrame) for table in each)


def refuse_options(exponentiate: Any, method: Any = None) -> None:
    if not (pd.api.types.is_bool(exponentiate) and not exponentiate):
        raise OptionError(
            "exponentiate= is for fits, and a table of estimates is shown as it is. For ratios, "
            "make the table with scale='ratio', or write exp(...) in a contrast."
        )
    if method is not None:
        raise OptionError("A table of estimates has its intervals already. Leave out method=.")


def refuse_measure(measure: Any) -> None:
    if measure is not None:
        raise OptionError("measure= is for a table of estimates. For fits, use exponentiate=.")


def read(
    tables: Mapping[str, pd.DataFrame],
    labels: Any,
    *,
    show: Any = None,
    hide: Any = None,
    level: float | None = None,
    measure: str | None = None,
) -> dict[str, Estimates]:
    for table in tables.values():
        _check(table, level, measure)
    tables = {name: _named_rows(_as_measure(table, measure)) for name, table in tables.items()}
    in_rows = [name for table in tables.values() for row in _names(table) for name in row]
    subjects = [
        t.attrs.get(key)
        for t in tables.values()
        for key in ("response", "event", "trials", "variable")
    ]
    axes = [name for table in tables.values() for name in table.index.names]
    words = _words(labels, [*in_rows, *filter(None, [*subjects, *axes])])
    shown, hidden = _chosen("show", show, in_rows), _chosen("hide", hide, in_rows)
    found = {}
    for name, table in tables.items():
        kept = [(show is None or bool(shown & row)) and not hidden & row for row in _names(table)]
        found[name] = _estimates(table, _lines(table[kept], words), words)
    if not any(each.lines for each in found.values()):
        raise OptionError("No row is left to show. Hide fewer.")
    return found


def _check(table: pd.DataFrame, level: float | None, measure: str | None) -> None:
    if not table.columns.is_unique:
        raise OptionError("The table repeats a column. Give several tables as a dict, by name.")
    for name in (*_NUMBERS, *_PROBABILITIES, "n", "p_interaction"):
        is_sound = (
            pd.api.types.is_numeric_dtype(table[name]) if name in table else name not in _NEEDED
        )
        if not is_sound:
            raise OptionError(
                f"A table of estimates needs numbers in a column {name!r}, as fit.effects() has. "
                f"This one's columns are {listing(table.columns)}."
            )
    if table.empty:
        raise OptionError("The table of estimates has no rows.")
    if level is not None and level != table.attrs.get("level"):
        raise OptionError(
            f"A table of estimates has its intervals already. Give level={level!r} to the call "
            "that makes it, such as effects()."
        )
    if measure is not None:
        check_choice("measure", measure, list(_NULLS))


def _as_measure(table: pd.DataFrame, measure: str | None) -> pd.DataFrame:
    """A mean's test against zero would be taken for a comparison, and is left out."""
    if measure is not None:
        table = table.copy()
        table.attrs = {**table.attrs, "measure": measure, "null": _NULLS[measure]}
    if table.attrs.get("measure") == "mean":
        return table.drop(columns=["p_value", "prob_positive"], errors="ignore")
    return table


def _named_rows(table: pd.DataFrame) -> pd.DataFrame:
    """After reset_index(), the labels are among the columns."""
    about = _about(table)
    if not about or table.index.names != [None] or not pd.api.types.is_integer_dtype(table.index):
        return table
    return table.set_index(["by", "subgroup"] if {"by", "subgroup"} <= {*about} else about[0])


def _about(table: pd.DataFrame) -> list[Any]:
    return [name for name in table.columns if name not in _NOT_LABELS]


def _rows(table: pd.DataFrame) -> Iterator[tuple[tuple[Any, ...], dict[Any, Any]]]:
    """Each row's labels in the index, and the cells that it has."""
    for key, row in zip(table.index, table.to_dict("records")):
        present = {name: value for name, value in row.items() if not pd.isna(value)}
        yield (key if isinstance(key, tuple) else (key,)), present


def _names(table: pd.DataFrame) -> list[set[str]]:
    """All that a user may call each row, or a part of its label, by."""
    about = _about(table)
    return [
        {
            *map(rounding.of_column, key),
            *(rounding.of_column(row[name]) for name in (*about, "from", "to") if name in row),
            *(str(name).strip("`") for name in about if name in row),
        }
        for key, row in _rows(table)
    ]


def _words(labels: Any, known: list[Any]) -> Words:
    labels = {} if labels is None else labels
    if not isinstance(labels, Mapping) or not all(isinstance(s, str) for s in labels.values()):
        raise OptionError("labels= must map names to text, as in labels={'edu': 'Education'}.")
    _chosen("labels", list(labels), [*map(str, known)])
    given = {rounding.of_column(key): words for key, words in labels.items()}
    return lambda value: given.get(rounding.of_column(value), rounding.of_column(value))


def _chosen(option: str, given: Any, known: list[str]) -> set[str]:
    if given is None:
        return set()
    names = [*map(rounding.of_column, given if isinstance(given, list | tuple | set) else [given])]
    for name in names:
        if name not in known:
            choices = sorted({*known})
            raise OptionError(
                f"{option}= has {name!r}, which is not in the table.{suggestion(name, choices)} "
                f"Choose from {listing(choices)}."
            )
    return set(names)


def _estimates(table: pd.DataFrame, lines: list[Line], words: Words) -> Estimates:
    attrs = table.attrs
    measure, null = attrs.get("measure"), attrs.get("null")
    name = str(measure or "estimate").replace("_", " ")
    if measure is None and str(table.columns.name).endswith("ratios"):  # of summary()
        name, null = str(table.columns.name).removesuffix("s"), 1.0
    if null == 1 and (table[list(_NEEDED)] < 0).any(axis=None):
        raise OptionError(
            "The table is marked as one of ratios, and has numbers below zero. Say what it holds, "
            "as with measure='difference'."
        )
    subject = ""
    if attrs.get("response") and measure in _LINKS:
        response = words(attrs["response"])
        if attrs.get("event") is not None:
            response = f"P({response} = {words(attrs['event'])})"
        elif attrs.get("trials"):  # the averages are shares, not counts
            response = f"{response} / {words(attrs['trials'])}"
        subject = f" {_LINKS[measure]} {response}"
    if attrs.get("variable"):
        changes = _changes(table, words)
        change = f": {changes.pop()}" if len(changes) == 1 else ""
        subject += f" ({words(attrs['variable'])}{change})"
    return Estimates(
        lines=lines,
        name=name,
        subject=subject,
        null=null,
        level=attrs.get("level"),
        is_posterior=attrs.get("method") in ("posterior", "map") or "prob_positive" in table,
        notes=list(attrs.get("notes", ())),
    )


def _changes(table: pd.DataFrame, words: Words) -> set[str]:
    return {_change(row, words) for _, row in _rows(table)} - {""}


def _change(row: Mapping[Any, Any], words: Words) -> str:
    if "from" not in row or "to" not in row:
        return ""
    if row["from"] == row["to"] == "slope":
        return "slope"
    return f"{words(row['to'])} vs {words(row['from'])}"


def _lines(table: pd.DataFrame, words: Words) -> list[Line]:
    # The subgroups' one change is said once, in the caption.
    is_said = bool(table.attrs.get("variable")) and len(_changes(table, words)) == 1
    lines = []
    for key, row in _rows(table):
        change = "" if is_said else _change(row, words)
        under, label = _label(table, key, row, change, words)
        numbers = {name: row.get(name, math.nan) for name in _NUMBERS if name in table}
        lines.append(Line(label=label, under=under, numbers=numbers, beside=_beside(row, table)))
    return _with_headings(_distinct(lines))


def _label(
    table: pd.DataFrame, key: tuple[Any, ...], row: Mapping[Any, Any], change: str, words: Words
) -> tuple[str, str]:
    """A row's heading, if it needs one, and its own words."""
    about = {name: row[name] for name in _about(table) if name in row}
    within = [f"{words(str(name).strip('`'))}: {words(value)}" for name, value in about.items()]
    *outer, own = map(words, key)
    if outer:
        return ", ".join(outer), ", ".join(filter(None, [own, change, *within]))
    subgroup = ", ".join(str(value) for name, value in about.items() if name != "level")
    if table.index.name is None and str(key[0]) == subgroup:  # an average's index repeats them
        own, *within = within[1:] + within[:1] if "level" in about else within
    elif change:
        own = f"{own}: {change}"
    elif table.attrs.get("measure") == "mean" and table.index.name is not None:
        own = f"{words(table.index.name)}: {own}"
    return (own, ", ".join(within)) if within else ("", own)


def _beside(row: Mapping[Any, Any], table: pd.DataFrame) -> dict[str, str]:
    found = {}
    if "n" in row:
        found[COUNT] = f"{row['n']:,.0f}"
    null = table.attrs.get("null")
    headings = "P(> null)" if null is None else f"P(> {null:g})", "P(in ROPE)"
    for name, heading in zip(_PROBABILITIES, headings):
        if name in row:
            found[heading] = rounding.p_value(row[name])
    if "p_interaction" in row:
        found[INTERACTION] = rounding.p_value(row["p_interaction"])
    return found


def _distinct(lines: list[Line]) -> list[Line]:
    """Joined tables may repeat a label, and no row may be lost."""
    counts, seen = Counter((line.under, line.label) for line in lines), Counter[Any]()
    found = []
    for line in lines:
        seen[key := (line.under, line.label)] += 1
        found.append(
            replace(line, label=f"{line.label} ({seen[key]})") if counts[key] > 1 else line
        )
    return found


def _with_headings(lines: list[Line]) -> list[Line]:
    """A test that all the lines under a heading share is the heading's."""
    sections: dict[tuple[str, str], list[Line]] = {}
    for line in lines:
        sections.setdefault((line.under, "" if line.under else line.label), []).append(line)
    found = []
    for (under, _), section in sections.items():
        tests = {line.beside[INTERACTION] for line in section if INTERACTION in line.beside}
        if under and len(tests) == 1:
            found.append(Line(label=under, beside={INTERACTION: tests.pop()}))
            for line in section:
                line.beside.pop(INTERACTION, None)
        elif under:
            found.append(Line(label=under))
        found += section
    return found
