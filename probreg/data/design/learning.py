"""Learn an Encoding from the complete rows, in passes: transforms, levels and the response's labels."""

import ast
from collections.abc import Callable
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.data.columns import levels
from probreg.data.columns.advice import reading_remedy
from probreg.data.columns.levels import Tally
from probreg.data.columns.spelling import spelled
from probreg.data.columns.table import Table
from probreg.data.design.encoding import Encoding, labelled_part
from probreg.data.design.groupings import learn_groupings
from probreg.data.design.labels import Classes, Labelling, learn_levels
from probreg.data.design.options import people
from probreg.data.formula.expressions import (
    called,
    column_name,
    evaluate,
    evaluate_labels,
    inside_out,
    label,
    operands,
)
from probreg.data.formula.parser import Formula
from probreg.data.formula.smooth_terms import is_smooth, without_levels
from probreg.data.formula.transforms import TRANSFORMS, arguments
from probreg.errors import DataError, FormulaError, ProbregError, listing
from probreg.model.families.base import Likelihood
from probreg.numerics.parts import Parts


def learn_encoding(
    family: Likelihood,
    formula: Formula,
    options: dict[str, str],
    labelling: Labelling,
    tables: Parts[Table],
    text_columns: set[str],
    given: Parts[Table],
) -> tuple[Encoding, list[str]]:
    """Return the encoding, and warnings about it. `given` has the dropped rows too."""
    state: dict[str, Any] = {}
    _check_smooths(formula, family, text_columns)

    def frequency(table: Table) -> Array:
        counts = people(table, options)
        return np.ones(len(table)) if counts is None else counts

    for factor in (formula.response, *formula.factors):
        for node in inside_out(factor):
            if (
                isinstance(node, ast.Call)
                and called(node) in TRANSFORMS
                and label(node) not in state
            ):
                state[label(node)] = _learn_transform(node, tables, frequency, dict(state))

    categorical = [f for f in formula.factors if called(f) == "C" or column_name(f) in text_columns]
    has_classes = family.has_event and "trials" not in options
    counted = [labelled_part(factor) for factor in categorical]
    if has_classes or family.has_levels:
        counted.append(formula.response)
    tallies: tuple[Tally, ...] = ()
    if counted:
        tallies = tables.reduce(
            lambda table: tuple(Tally.of(evaluate_labels(node, table, state)) for node in counted)
        )

    notes = without_levels(formula.terms, formula.grouping_columns)
    for factor, tally in zip(categorical, tallies):
        if (name := column_name(factor)) is not None:
            notes += _doubt_factor(name, tally, tables, given)
        found = _learn_levels(factor, tally)
        state[label(factor)] = {"levels": found}
        notes += levels.look_alikes(label(factor), found)
    classes = Classes.learn(formula.response, tallies[-1], labelling.event) if has_classes else None
    if family.has_levels:
        name = label(formula.response)
        found, doubts = learn_levels(name, tallies[-1], labelling.levels, family.needs_order)
        family, notes = family.with_levels(found), notes + doubts
    groupings, doubts = learn_groupings(formula, tables)
    return Encoding(family, formula, options, state, classes, groupings=groupings), notes + doubts


def _check_smooths(formula: Formula, family: Likelihood, text_columns: set[str]) -> None:
    for part in (formula, *dict(formula.further).values()):
        for smooth, *by in (term for term in part.terms if is_smooth(term[0])):
            if family.has_levels and not family.needs_order:
                raise FormulaError(f"The {family.name} family takes no s(). Write cr(x, df=4).")
            if (name := column_name(operands(smooth)[0])) in text_columns:
                raise FormulaError(
                    f"s() needs numbers, and column {name!r} holds text. For a factor, write "
                    f"{spelled(str(name))} or (1 | {spelled(str(name))}); for a curve in each of its "
                    f"levels, s(x, by={spelled(str(name))})."
                )
            for each in by:
                if called(each) != "C" and column_name(each) not in text_columns:
                    raise FormulaError(
                        f"{label(smooth)} can differ only by a factor, and {label(each)} is a "
                        f"number. If its values are levels, write by=C({ast.unparse(each)})."
                    )


def _learn_transform(
    call: ast.Call, tables: Parts[Table], frequency: Callable[[Table], Array], state: dict[str, Any]
) -> dict[str, Any]:
    sample = tables.map(lambda table: (evaluate(call.args[0], table, state), frequency(table)))
    try:
        return TRANSFORMS[str(called(call))].learn(sample, **arguments(call))
    except ProbregError:
        raise
    except ValueError as error:
        raise DataError(f"{label(call)} cannot be learned: {str(error).rstrip('.')}.") from None


def _doubt_factor(name: str, tally: Tally, used: Parts[Table], given: Parts[Table]) -> list[str]:
    """Refuse, or warn of, a column that no C() made a factor and that may not be meant as one."""

    def everywhere() -> list[Any]:
        return list(given.reduce(lambda table: Tally.of(table.columns[name])).counts)

    if tally.order is None:
        if levels.is_numbers_with_strays(tally):
            as_levels = f" If these are levels, write C({spelled(name)})."
            remedy = reading_remedy(name, everywhere()) + as_levels
            used.reduce(lambda table: len(table.numbers(name, remedy)))  # raises, and names the row
        levels.check_text_factor(name, tally, everywhere)
    return levels.numbers_as_levels(name, tally, everywhere)


def _learn_levels(factor: ast.expr, tally: Tally) -> list[Any]:
    name, found = column_name(factor), tally.levels()
    levels.check_level_count(label(factor), found)
    given = arguments(factor).get("levels") if isinstance(factor, ast.Call) and not name else None
    if given is None:
        return found
    positions = levels.match_labels(found, given)
    if positions.min() < 0:
        left_out = [level for level, position in zip(found, positions) if position < 0]
        raise DataError(f"{label(factor)} leaves out {listing(left_out)}. Add them to levels=.")
    return [given[position] for position in np.unique(positions)]
