"""The user's own words for a report's columns, levels and parameters."""

import functools
import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from probreg.data.columns.table import Label
from probreg.data.design.encoding import Encoding, labelled_part
from probreg.data.design.keys import canonical_name
from probreg.data.formula.expressions import column_name, label, operands
from probreg.errors import OptionError, listing
from probreg.output import labels as worded
from probreg.output.labels import Labels
from probreg.output.plots.axes import shown

# In a finding these may be the finding's own words, and not the columns of that name.
_PROSE = {
    "a", "answer", "checks", "clusters", "curve", "effect", "event", "fit", "groups", "interval",
    "level", "levels", "model", "noise", "observations", "part", "prediction", "problem", "rank",
    "residual", "row", "rows", "sd", "share", "slope", "times", "trials", "values", "variance",
    "zero", "zeros",
}  # fmt: skip
_CODE = '"[^"]*"'  # to paste, which must keep the table's own names


@dataclass(frozen=True)
class Naming:
    encoding: Encoding
    labels: Labels

    @classmethod
    def checked(cls, encoding: Encoding, labels: Any) -> "Naming":
        """A report names more than a table does: the groupings, the options and the outcomes."""
        further = {*encoding.groupings, *encoding.formula.grouping_columns}
        further |= {*encoding.options.values(), *map(str, encoding.family.levels)}
        if encoding.classes is not None:
            further |= {str(encoding.classes.event), str(encoding.classes.other)}
        own = {}
        if isinstance(labels, Mapping):
            own = {str(k): v for k, v in labels.items() if str(k) in further and isinstance(v, str)}
            labels = {key: words for key, words in labels.items() if str(key) not in own}
        given = worded.check_labels(labels, [encoding])
        respelled = {canonical_name(key, encoding): words for key, words in given.items()}
        naming = cls(encoding, {**respelled, **given, **own})
        naming._refuse_strayed_labels()
        return naming

    def _refuse_strayed_labels(self) -> None:
        """A level's label serves every column, so one meant for a vote "N" would name a region."""
        encoding = self.encoding
        levels = {label(labelled_part(f)): {*map(str, v)} for f, v in encoding.levelled.items()}
        events = (encoding.classes.event, encoding.classes.other) if encoding.classes else ()
        levels[encoding.response] = {*map(str, (*encoding.family.levels, *events))}
        keys = self.labels.keys() - {*encoding.formula.predictors, *encoding.formula.outcomes}
        for (meant, whole), (other, part) in itertools.permutations(levels.items(), 2):
            if whole <= keys and part - keys and (shared := part & keys) and shared <= whole:
                raise OptionError(
                    f"labels= names the levels of {meant!r}, and so would rename "
                    f"{listing(sorted(shared))} in {other!r} too. If that is right, label the "
                    f"other levels of {other!r}. If not, rename the levels of {meant!r} in the data."
                )

    def column(self, name: str) -> str:
        """A label for `C(arm)` serves for `arm`."""
        for factor in self.encoding.levelled:
            if column_name(labelled_part(factor)) == name and label(factor) in self.labels:
                return self.labels.get(name, self.labels[label(factor)])
        return self.labels.get(name, name)

    def level(self, value: Label) -> str:
        formula = self.encoding.formula
        if str(value) in self.labels and str(value) not in (*formula.predictors, *formula.outcomes):
            return self.labels[str(value)]
        return shown(value)

    def value(self, name: str, value: Label) -> str:
        """Labels are for levels, and not for a number that reads the same."""
        factors = (column_name(labelled_part(factor)) for factor in self.encoding.levelled)
        return self.level(value) if name in factors else shown(value)

    def grouping(self, name: str) -> str:
        return self.labels.get(name, ":".join(map(self.column, self.encoding.groupings[name].by)))

    @property
    def response(self) -> str:
        return self._expression(self.encoding.formula.response)

    @property
    def unlogged_response(self) -> str:
        return self._expression(operands(self.encoding.formula.response)[0])

    def _expression(self, node: Any) -> str:
        words = worded.of_factor(node, self.labels)
        return label(node) if words == worded.of_factor(node, {}) else words

    @functools.cached_property
    def parameters(self) -> dict[str, str]:
        """By name; as the fit names them, unless there are labels."""
        if not self.labels:
            return {name: name for name in self.encoding.layout.names}
        found = worded.readable(self.encoding, self.labels)
        for term in self.encoding.layout.groups.terms:
            group = self.grouping(term.group)
            slopes = [found.get(column, self.column(column)) for column in term.columns]
            words = [f"sd({slope} | {group})" for slope in slopes]
            words += [f"cor({slopes[i]}, {slopes[j]} | {group})" for i, j in term.pairs]
            found |= {n: self.labels.get(n, w) for n, w in zip(term.sds + term.cors, words)}
        return found

    def in_prose(self, text: str) -> str:
        """Words that were written with the fit's own names."""
        encoding, formula = self.encoding, self.encoding.formula
        columns = [*formula.predictors, *formula.grouping_columns, *encoding.options.values()]
        words = {name: self.column(name) for name in (*columns, *formula.outcomes)}
        words |= {name: own for name, own in self.parameters.items() if not name.isidentifier()}
        words[encoding.response] = self.response
        events = [*encoding.family.levels, *([encoding.classes.event] if encoding.classes else [])]
        for event in events:
            words[f"{encoding.response} = {event}"] = f"{self.response} = {self.level(event)}"
        for factor, levels in encoding.levelled.items():
            if (name := column_name(labelled_part(factor))) in words:
                words |= {f"{name} is {v}": f"{words[name]} is {self.level(v)}" for v in levels}
        names = sorted(set(words) - _PROSE, key=len, reverse=True)
        if not (self.labels and names):
            return text
        pattern = rf"{_CODE}|(?<![\w-])({'|'.join(map(re.escape, names))})(?![\w-])"
        return re.sub(pattern, lambda found: words.get(found[1], found[0]), text)

    def in_quotes(self, text: str) -> str:
        """A message that lists parameters, as `listing` quotes them."""
        words = {repr(name): f"'{own}'" for name, own in self.parameters.items() if own != name}
        if not words:
            return text
        pattern = rf"{_CODE}|(?<![=\[(])({'|'.join(map(re.escape, words))})"
        return re.sub(pattern, lambda found: words.get(found[1], found[0]), text)


def as_written(number: str) -> str:
    """Without the comma of a four-digit number, which may be a year."""
    return re.sub(r"^(-?\d),(\d{3})(?!,)", r"\1\2", number)


def joined(words: Iterable[str], most: int = 12) -> str:
    """Such as "a, b and c"."""
    every = list(words)
    if len(every) > most:
        every = [*every[: most - 1], f"{len(every) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(every[:-1]), *every[-1:]]))
