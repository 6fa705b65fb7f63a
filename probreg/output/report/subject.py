"""What a report is about: which variables it speaks of, and which are only adjustments."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from probreg.data.design.encoding import Encoding
from probreg.data.design.keys import canonical_name
from probreg.errors import OptionError, listing, suggestion
from probreg.inference.answer import Answer, PointAnswer
from probreg.output import labels as worded
from probreg.output.report.naming import Naming
from probreg.output.tables.columns import named


@dataclass(frozen=True)
class Subject:
    naming: Naming
    focus: list[tuple[str, ...]]  # each a column, the columns of a product, or a grouping
    hide: list[str]  # as a table takes them

    @classmethod
    def checked(
        cls, encoding: Encoding, focus: Any = None, labels: Any = None, hide: Any = None
    ) -> "Subject":
        chosen = [_columns_of(key, encoding) for key in _as_names("focus", focus)]
        if focus is not None and not chosen:
            raise OptionError("focus= is empty. Name a variable, or leave it out.")
        subject = cls(
            naming=Naming.checked(encoding, labels),
            focus=list(dict.fromkeys(chosen)),
            hide=_as_names("hide", hide),
        )
        for key in subject.hide:
            if not named(key, encoding) and key not in encoding.groupings:
                blocks = [each.name for each in encoding.layout.all_blocks]
                terms = encoding.columns.terms[encoding.layout.used]
                raise _unknown("hide", key, [*_variables(encoding), *terms, *blocks])
        for name in subject.focused:
            if subject.is_hidden(name):
                raise OptionError(f"{name!r} is in both focus= and hide=. Take it out of one.")
        return subject

    @property
    def focused(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.focus for name in names))

    @property
    def hidden_parameters(self) -> set[str]:
        return set().union(*(named(key, self.naming.encoding) for key in self.hide))

    def shown(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table by parameter, in the user's words and without the hidden rows."""
        return table[~table.index.isin(self.hidden_parameters)].rename(index=self.naming.parameters)

    def is_hidden(self, name: str) -> bool:
        """A column is hidden by its name, or with all the coefficients that it has alone."""
        rows = worded.rows(self.naming.encoding)
        own = {row.name for row in rows if row.name is not None and row.columns == (name,)}
        return name in self.hide or (bool(own) and own <= self.hidden_parameters)

    def clusters(self, answer: Answer) -> list[str]:
        """The factors that the errors are clustered by, whose own dummies have no sound errors."""
        errors = answer.errors if isinstance(answer, PointAnswer) else None
        return [
            name
            for name in answer.encoding.formula.predictors
            if name not in answer.source.ranges
            and name not in self.focused
            and any(f"{lead} {name} (" in (errors or "") for lead in ("clustered by", ") and"))
        ]

    def variables(self, answer: Answer, sources: list[set[str]]) -> tuple[list[str], list[str]]:
        """The columns with coefficients that it speaks of, and those that are adjustments."""
        with_coefficients = set().union(*sources)
        names = [name for name in answer.encoding.formula.predictors if name in with_coefficients]
        if self.focus:
            spoken = [name for name in self.focused if name in names]
        else:
            clusters = self.clusters(answer)
            spoken = [
                n for n in names if n not in clusters and not (self.hide and self.is_hidden(n))
            ]
        return spoken, [name for name in names if name not in spoken]


def _as_names(option: str, given: Any) -> list[str]:
    names = [] if given is None else [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple | set) or not all(isinstance(n, str) for n in names):
        raise OptionError(
            f"{option}={given!r} must name variables, as in {option}='arm' or "
            f"{option}=['arm', 'dose']."
        )
    return sorted(names) if isinstance(names, set) else list(names)


def _variables(encoding: Encoding) -> list[str]:
    with_coefficients = set().union(*(each.sources for each in encoding.coefficients))
    return [
        *(n for n in encoding.formula.predictors if n in with_coefficients),
        *encoding.groupings,
    ]


def _columns_of(key: str, encoding: Encoding) -> tuple[str, ...]:
    """Of a column, a grouping, a term or a coefficient."""
    if key in _variables(encoding):
        return (key,)
    name = canonical_name(key, encoding)
    for row in worded.rows(encoding):
        if row.columns and name in (row.term, row.column):
            return row.columns
    if key in encoding.formula.outcomes:
        raise OptionError(
            f"focus= has {key!r}, which is the response. Name the variable whose association "
            f"with it you study, from {listing(_variables(encoding)) or 'a model that has one'}."
        )
    raise _unknown("focus", key, _variables(encoding))


def _unknown(option: str, key: str, known: list[str]) -> OptionError:
    remedy = f"Choose from {listing(dict.fromkeys(known))}." if known else "Leave it out."
    return OptionError(
        f"{option}= has {key!r}, which is no variable or term of the model."
        f"{suggestion(key, known)} {remedy}"
    )
