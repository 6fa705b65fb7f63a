"""What follows from a fit's parameters: contrasts, averages, adjusted means and effects."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from probreg.data.columns.table import Table
from probreg.data.design.derivatives import has_slope, has_steps
from probreg.data.design.options import IN_ETA
from probreg.errors import OptionError, check_choice, check_share, warn
from probreg.inference import contrasts
from probreg.inference.answer import Answer, PointAnswer
from probreg.inference.effects import adjusting, cautions
from probreg.inference.effects.averages import COMPARISONS
from probreg.inference.effects.changes import (
    Changes,
    check_variable,
    chosen_changes,
    doubt_changes,
    levels_of,
    usual_changes,
)
from probreg.inference.effects.populations import Ask, Over, Rows
from probreg.inference.uncertainty.quantities import Derived, tabulate
from probreg.model.ranges import SHARE
from probreg.numerics.parts import InMemory


@dataclass(frozen=True, kw_only=True)
class Shown:
    """How the estimates are set out."""

    level: float = 0.95
    rope: Any = None
    adjust: str | None = None

    def check(self, answer: Answer) -> None:
        check_share("level", self.level)
        adjusting.check_adjustment(answer, self.adjust)
        answer.doubt_intervals()
        answer.uncertainty.doubt_level(self.level)

    def table(self, answer: Answer, derived: list[Derived], measure: str) -> pd.DataFrame:
        """Its `attrs` say what the estimates are, for `pr.table` and `pr.forest`."""
        table = tabulate(answer.uncertainty, derived, self.level, self.rope, "")
        if answer.method == "map":
            table = table.drop(columns="p_value", errors="ignore")
        notes, nulls = [], {each.null for each in derived}
        if self.adjust is not None and derived:
            table, note = adjusting.adjusted(table, answer, derived, self.level, self.adjust)
            notes.append(note)
        if isinstance(answer, PointAnswer) and answer.few_clusters and derived:
            is_used = np.any([each.quantity[1:] for each in derived], axis=0)  # by the gradients
            used = {name: name for name in compress(answer.layout.names, is_used)}
            notes += cautions.few_cluster_notes(answer, used)
        table.attrs = {
            "measure": measure,
            "null": nulls.pop() if len(nulls) == 1 and measure != "mean" else None,
            "level": self.level,
            "method": answer.method,
            "response": answer.encoding.response,
            "event": answer.event,
            "trials": answer.encoding.options.get("trials"),
            "notes": notes,
        }
        return table

    @property
    def caption(self) -> list[str]:
        return [] if self.adjust is None else [f"p by {self.adjust.capitalize()}"]


def _captioned(table: pd.DataFrame, index: str | None, words: list[str]) -> pd.DataFrame:
    """In the name of the columns; briefly, or pandas hides some of them."""
    return table.rename_axis(index=index, columns="; ".join(words) or None)


def _compared_with(table: pd.DataFrame, nulls: set[float]) -> list[str]:
    if "p_value" in table:
        return ["p vs 0; exp() vs 1" if len(nulls) > 1 else f"p vs {nulls.pop():g}"]
    if "prob_positive" in table:
        return ["P(> 0); exp() > 1" if len(nulls) > 1 else f"P(> {nulls.pop():g})"]
    return []


def _held_as_observed(answer: Answer) -> list[str]:
    """Words for the exposure and the offset, which an average leaves as each row has them."""
    options = answer.encoding.options
    return [f"at own {options[option]}" for option in IN_ETA if option in options]


def contrast(answer: Answer, expressions: Any, shown: Shown) -> pd.DataFrame:
    shown.check(answer)
    found = [
        contrasts.contrast_of(text, answer.encoding, answer.uncertainty)
        for text in contrasts.as_texts(expressions, "a - b")
    ]
    table = shown.table(answer, found, "contrast")
    words = _compared_with(table, {each.null for each in found})
    return _captioned(table, "contrast", words + shown.caption)


def _averaged(rows: Rows, ask: Ask, shown: Shown, measure: str) -> pd.DataFrame:
    whole = rows.with_unseen_levels()
    table = shown.table(whole.answer, whole.answers_to(ask), measure)
    if whole.answer is not rows.answer:  # as in predict(), an unseen level has the mean of all
        table["estimate"] = (
            Shown().table(rows.answer, rows.answers_to(ask), measure).estimate.to_numpy()
        )
    table.attrs["notes"] += rows.notes
    if any(each.scale.log for each in rows.populations):  # the log has been undone
        table.attrs["response"] = rows.answer.encoding.formula.outcomes[0]
    if (parameter := rows.scale.parameter) is not None:
        table.attrs |= {"response": parameter.name, "event": None}
    return table


def average(answer: Answer, over: Over, shown: Shown) -> pd.DataFrame:
    shown.check(answer)
    rows = Rows.of(answer, over, "average()")
    table = _averaged(
        rows, lambda of: [m for each in of.populations for m in each.as_it_is()], shown, "mean"
    )
    table = table.drop(columns=["p_value", "prob_positive"], errors="ignore")
    return _captioned(table, None, _held_as_observed(answer) + rows.caption)


def means(answer: Answer, variable: Any, over: Over, shown: Shown) -> pd.DataFrame:
    shown.check(answer)
    rows, name, values = Rows.of(answer, over, "means()"), _variable_of(variable), None
    if isinstance(variable, Mapping):
        values = [np.asarray(value).item() for value in np.atleast_1d(variable[name])]
    usual = _usual(answer, rows.table, variable)
    check_variable(name, usual)
    chosen = values or usual[name]
    doubt_changes([(name, value, value) for value in chosen], answer.source.ranges)
    cautions.about_moving(answer, [name])
    cautions.about_ignored_groups(rows, over, "means()")
    table = _averaged(
        rows, lambda of: [m for p in of.populations for m in p.means(name, chosen)], shown, "mean"
    )
    words = _held_as_observed(answer) + rows.caption + _compared_with(table, {0.0})
    return _captioned(table, name, words)


@dataclass(frozen=True, kw_only=True)
class Effects:
    """Which effects are asked for."""

    variables: Any
    scale: str
    pairs: bool = False

    def table(self, answer: Answer, over: Over, shown: Shown) -> pd.DataFrame:
        shown.check(answer)
        rows, ask = self._prepared(answer, over, shown.level)
        table = _averaged(rows, ask, shown, self.scale)
        if (own := rows.in_own_groups(over)) is not None:
            alone = replace(shown, rope=None)
            other = alone.table(own.answer, own.answers_to(ask), self.scale)
            cautions.about_population(table, other, is_new=over.new is not None)
        words = [f"of {over.parameter}"] if over.parameter else []
        words += rows.caption + shown.caption
        if self.scale == "slope":
            stepped = [n for n in table.index.unique() if has_steps(answer.encoding, n)]
            words += [f"without steps in {', '.join(stepped)}"] if stepped else []
        return _captioned(table, "variable", words)

    def draws(self, answer: Answer, over: Over) -> pd.DataFrame:
        rows, ask = self._prepared(answer, over, Shown.level)
        found = rows.with_unseen_levels().answers_to(ask)
        if (own := rows.in_own_groups(over)) is not None:
            ours = Shown().table(rows.answer, found, self.scale)
            other = Shown().table(own.answer, own.answers_to(ask), self.scale)
            cautions.about_population(ours, other, is_new=over.new is not None)
        return _as_draws(found)

    def _prepared(self, answer: Answer, over: Over, level: float) -> tuple[Rows, Ask]:
        how, ranges = self.scale, answer.source.ranges
        check_choice("scale", how, (*COMPARISONS, "slope"))
        rows = Rows.of(answer, over, "effects()")
        if how == "odds_ratio" and rows.scale.range != SHARE:
            raise OptionError(f"A {answer.family.name} model has no odds. Use scale='ratio'.")
        usual, movers = (
            _usual(answer, rows.table, self.variables),
            rows.scale.variables(answer.encoding),
        )
        if over.parameter is not None and not movers:
            raise OptionError(
                f"No column moves {over.parameter}. Give it a formula, as in "
                f"'y ~ x; {over.parameter} ~ x'."
            )
        variables = movers if self.variables is None else self.variables
        changes = list(chosen_changes(variables, usual, self.pairs))
        _require_movers(answer, [name for name, *_ in changes], movers)
        names = list(dict.fromkeys(name for name, *_ in changes))
        if self.pairs:
            self._check_pairs(answer, rows.table, names)
        if how == "slope":
            names = _with_slopes(answer, rows.table, names, self.variables)
        else:
            doubt_changes(changes, ranges)
        cautions.about_moving(answer, names)
        cautions.about_subgroups(rows, names)

        def ask(rows: Rows) -> list[Derived]:
            found: list[Derived] = []
            for name in names:
                own = [change for change in changes if change[0] == name]
                for each in rows.populations:
                    if how == "slope":
                        found += each.slope(name, ranges.get(name))
                    else:
                        found += each.compared(own, how, level)
            return found

        return rows, ask

    def _check_pairs(self, answer: Answer, rows: Table, names: list[str]) -> None:
        if not isinstance(self.pairs, bool | np.bool_):
            raise OptionError(f"pairs={self.pairs!r} must be True or False.")
        has_levels = any(levels_of(answer.encoding, rows, name) for name in names)
        if self.scale == "slope" or isinstance(self.variables, Mapping) or not has_levels:
            raise OptionError(
                "pairs=True compares every two levels of a factor. Name one, without ends or "
                "scale='slope'; for a column of numbers, write C(...) around it in the formula."
            )


def _usual(answer: Answer, rows: Table, variables: Any) -> Changes:
    if answer.source.usual_changes is not None:
        return answer.source.usual_changes
    if not isinstance(variables, Mapping):
        warn(
            "This fit was saved without its training quartiles, so numbers go between those "
            "of the new rows. Give the ends, as in effects({'x': (0, 10)}, new)."
        )
    return usual_changes(answer.encoding, InMemory(rows))


def _require_movers(answer: Answer, names: list[str], movers: list[str]) -> None:
    for name in (name for name in names if name not in movers):
        parts = answer.encoding.parts
        owner = next(key for key, part in parts.items() if name in part.formula.predictors)
        remedy = f"Pass parameter={owner!r}" if owner else "Leave out parameter="
        raise OptionError(f"{name!r} moves only {owner or 'the mean'}. {remedy}.")


def _variable_of(variable: Any) -> str:
    names = list(variable) if isinstance(variable, Mapping) else [variable]
    if len(names) != 1 or not isinstance(names[0], str):
        raise OptionError("means() takes one column, as 'arm', or as {'dose': [0, 10, 20]}.")
    return names[0]


def _with_slopes(answer: Answer, rows: Table, names: list[str], variables: Any) -> list[str]:
    if isinstance(variables, Mapping):
        raise OptionError(
            "A slope is taken at each row's own value. List the columns, without ends."
        )
    lacking = {}
    for name in names:
        if levels_of(answer.encoding, rows, name):
            lacking[name] = "is a factor"
        elif not has_slope(answer.encoding, name):
            lacking[name] = "enters the model only by steps"
    if lacking and (variables is not None or len(lacking) == len(names)):
        name, why = next(iter(lacking.items()))
        raise OptionError(f"{name!r} {why}, and has no slope. Use scale='difference'.")
    return [name for name in names if name not in lacking]


def _as_draws(derived: list[Derived]) -> pd.DataFrame:
    def heading(each: Derived) -> str:
        about = dict(each.about)
        start, end = about.pop("from"), about.pop("to")
        change = "slope" if start == end == "slope" else f"{_shown(start)} to {_shown(end)}"
        return ", ".join([f"{each.name}: {change}", *(f"{k} = {v}" for k, v in about.items())])

    values = np.transpose([each.quantity for each in derived])
    return pd.DataFrame(values, columns=[*map(heading, derived)]).rename_axis("draw")


def _shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
