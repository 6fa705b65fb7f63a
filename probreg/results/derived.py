"""What follows from a fit's parameters: contrasts, adjusted means and average effects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from probreg.analysis import contrasts, effects
from probreg.analysis.averages import COMPARISONS, Population, subgroups
from probreg.analysis.quantities import Derived, tabulate
from probreg.design.derivatives import has_slope, has_steps
from probreg.design.encoding import IN_ETA
from probreg.errors import OptionError, check_choice, check_share, warn
from probreg.results.answer import Answer
from probreg.results.multilevel import for_averages
from probreg.results.questions import scale_for
from probreg.tables.parts import InMemory
from probreg.tables.table import Table


def table(
    answer: Answer, derived: list[Derived], level: float, rope: Any, index: str
) -> pd.DataFrame:
    check_share("level", level)
    answer.doubt_intervals()
    answer.uncertainty.doubt_level(level)
    found = tabulate(answer.uncertainty, derived, level, rope, index)
    return found.drop(columns="p_value", errors="ignore") if answer.method == "map" else found


def captioned(found: pd.DataFrame, derived: list[Derived], *more: str) -> pd.DataFrame:
    """Say, as the name of the columns, what the p-values or probabilities compare with."""
    nulls = {each.null for each in derived}
    if {"p_value", "prob_positive"} & {*found.columns}:  # briefly, or pandas hides columns
        more = (*more, "p vs 0; exp() vs 1" if len(nulls) > 1 else f"p vs {nulls.pop():g}")
    return found.rename_axis(columns="; ".join(more) or None)


def held_as_observed(answer: Answer) -> list[str]:
    """Words for the exposure and the offset, which an average leaves as each row has them."""
    options = answer.encoding.options
    return [f"at own {options[option]}" for option in IN_ETA if option in options]


def contrast(answer: Answer, expressions: Any) -> list[Derived]:
    return [
        contrasts.contrast_of(text, answer.encoding, answer.uncertainty)
        for text in contrasts.as_texts(expressions, "a - b")
    ]


def _populations(
    answer: Answer, need: str, new: Any, by: Any, back_transform: bool
) -> tuple[Table, list[Population]]:
    scale, options = scale_for(answer, "mean", back_transform)
    names = [] if by is None else contrasts.as_texts(by, "region")
    if answer.layout.groups:
        answer = for_averages(answer, new, names, need)
    rows = answer.source.complete_rows(new, need, *options, by=names)
    return rows, [
        Population(answer.encoding, answer.uncertainty, scale, part, about)
        for about, part in subgroups(rows, names)
    ]


def _usual(answer: Answer, rows: Table, variables: Any) -> effects.Changes:
    if answer.source.usual_changes is not None:
        return answer.source.usual_changes
    if not isinstance(variables, Mapping):
        warn(
            "This fit was saved without its training quartiles, so numbers go between those "
            "of the new rows. Give the ends, as in effects({'x': (0, 10)}, new)."
        )
    return effects.usual_changes(answer.encoding, InMemory(rows))


def means(answer: Answer, variable: Any, by: Any, new: Any, back_transform: bool) -> list[Derived]:
    rows, populations = _populations(answer, "means()", new, by, back_transform)
    name, values = variable_of(variable), None
    if isinstance(variable, Mapping):
        values = [np.asarray(value).item() for value in np.atleast_1d(variable[name])]
    usual = _usual(answer, rows, variable)
    effects.check_variable(name, usual)
    values = values or usual[name]
    effects.doubt_changes([(name, value, value) for value in values], answer.source.ranges)
    return [mean for each in populations for mean in each.means(name, values)]


def variable_of(variable: Any) -> str:
    names = list(variable) if isinstance(variable, Mapping) else [variable]
    if len(names) != 1 or not isinstance(names[0], str):
        raise OptionError("means() takes one column, as 'arm', or as {'dose': [0, 10, 20]}.")
    return names[0]


def average_effects(
    answer: Answer, variables: Any, new: Any, by: Any, how: str, level: float, back_transform: bool
) -> list[Derived]:
    check_share("level", level)
    check_choice("scale", how, (*COMPARISONS, "slope"))
    if how == "odds_ratio" and not (answer.family.has_event or answer.family.has_levels):
        raise OptionError(f"A {answer.family.name} model has no odds. Use scale='ratio'.")
    rows, populations = _populations(answer, "effects()", new, by, back_transform)
    changes = list(effects.chosen_changes(variables, _usual(answer, rows, variables)))
    names, ranges = list(dict.fromkeys(name for name, *_ in changes)), answer.source.ranges
    if how == "slope":
        return [
            slope
            for name in _with_slopes(answer, rows, names, variables)
            for each in populations
            for slope in each.slope(name, ranges.get(name))
        ]
    effects.doubt_changes(changes, ranges)
    return [
        effect
        for name in names
        for each in populations
        for effect in each.compared([c for c in changes if c[0] == name], how, level)
    ]


def _with_slopes(answer: Answer, rows: Table, names: list[str], variables: Any) -> list[str]:
    if isinstance(variables, Mapping):
        raise OptionError(
            "A slope is taken at each row's own value. List the columns, without ends."
        )
    lacking = {}
    for name in names:
        if effects.levels_of(answer.encoding, rows, name):
            lacking[name] = "is a factor"
        elif not has_slope(answer.encoding, name):
            lacking[name] = "enters the model only by steps"
    if lacking and (variables is not None or len(lacking) == len(names)):
        name, why = next(iter(lacking.items()))
        raise OptionError(f"{name!r} {why}, and has no slope. Use scale='difference'.")
    return [name for name in names if name not in lacking]


def with_steps_named(answer: Answer, slopes: pd.DataFrame) -> pd.DataFrame:
    """Say, as the name of the columns, which slopes are not all of their column's effect."""
    stepped = [name for name in slopes.index.unique() if has_steps(answer.encoding, name)]
    return slopes.rename_axis(columns=f"without steps in {', '.join(stepped)}" if stepped else None)


def as_draws(derived: list[Derived]) -> pd.DataFrame:
    def heading(each: Derived) -> str:
        about = dict(each.about)
        start, end = about.pop("from"), about.pop("to")
        change = "slope" if start == end == "slope" else f"{_shown(start)} to {_shown(end)}"
        return ", ".join([f"{each.name}: {change}", *(f"{k} = {v}" for k, v in about.items())])

    values = np.transpose([each.quantity for each in derived])
    return pd.DataFrame(values, columns=[*map(heading, derived)]).rename_axis("draw")


def _shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
