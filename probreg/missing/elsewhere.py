"""Fits to tables that another program completed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from probreg.arrays import Array
from probreg.data.columns.levels import match_labels
from probreg.data.columns.table import Column, Table
from probreg.data.design.completions import Completions, Filled
from probreg.errors import DataError, OptionError, listing
from probreg.inference.answer import Answer, AnyAnswer, SampledAnswer
from probreg.inference.method_names import METHODS
from probreg.missing.pooling import pool


def pool_fits(answers: Sequence[AnyAnswer]) -> AnyAnswer:
    first = answers[0]
    for number, other in enumerate(answers, start=1):
        if other.source.completions is not None:
            raise OptionError(f"Fit {number} is pooled already. Give the fits to single tables.")
        if (difference := _difference(first, other)) is not None:
            raise OptionError(f"Fits 1 and {number} cannot be pooled, since {difference}")
    filled = _gaps(answers)
    if filled == {} or all(
        np.array_equal(a.uncertainty.values, first.uncertainty.values) for a in answers
    ):
        raise DataError(
            "The fits are all the same, or are all to the same table, so pooling would hide the "
            "uncertainty of the gaps. Fit each completed table in turn."
        )
    if filled is None:
        source = replace(first.source.without_rows(), changes=first.source.usual_changes)
        answers = [replace(first, source=source), *answers[1:]]
    completions = Completions(
        count=len(answers),
        gaps={name: len(each.rows) for name, each in (filled or {}).items()},
        incomplete=len(set().union(*(each.rows.tolist() for each in (filled or {}).values()))),
        filled=filled or {},
    )
    return pool(answers, completions)


def _difference(one: Answer, other: Answer) -> str | None:
    if one.method != other.method:
        return f"they are by {METHODS[one.method]} and {METHODS[other.method]}. Use one method."
    if one.layout.names != other.layout.names:
        names = sorted({*one.layout.names} ^ {*other.layout.names}) or one.layout.names
        return f"their terms differ in {listing(names)}. Fit one formula, with the same levels."
    if one.source.nobs != other.source.nobs:
        return f"they have {one.source.nobs:,} and {other.source.nobs:,} rows. Complete one table."
    if _model(one) != _model(other):
        return "their responses, families, options, groups or kinds of error differ. Fit one model."
    learned = [
        name
        for name, state in one.encoding.state.items()
        if state != other.encoding.state.get(name)
    ]
    if learned:
        return (
            f"{listing(learned)} learned from each table, so its coefficients mean different things. "
            "Give it fixed numbers, as in I(x - 50), or impute with missing=pr.Impute()."
        )
    if len({each.chains.shape for each in (one, other) if isinstance(each, SampledAnswer)}) > 1:
        return "they have different numbers of draws. Sample them alike."
    return None


def _model(answer: Answer) -> tuple[object, ...]:
    encoding = answer.encoding
    groups = {name: each.levels for name, each in encoding.groupings.items()}
    errors = getattr(answer, "errors", None), getattr(answer, "integration", None)
    family = answer.family.key, answer.family.levels, dict(answer.family.wrapping)
    return encoding.response, answer.event, family, encoding.options, groups, errors


def _gaps(answers: Sequence[Answer]) -> dict[str, Filled] | None:
    """The cells in which the tables differ. None unless all are at hand, with their rows in step."""
    designs = [each.source.design for each in answers]
    tables: list[Table] = [
        each.table for each in designs if each is not None and each.table is not None
    ]
    if len(tables) < len(answers) or len({len(each) for each in tables}) > 1:
        return None
    filled = {}
    for name, first in tables[0].columns.items():
        columns = [each.columns[name] for each in tables]
        values = [_in_terms_of(first, each) for each in columns]
        if any(each is None for each in values):
            return None
        stacked = np.array(values)
        if len(rows := np.flatnonzero(np.any(stacked != stacked[0], axis=0) & ~first.missing)):
            filled[name] = Filled(rows, stacked[:, rows])
    return filled


def _in_terms_of(first: Column, other: Column) -> Array | None:
    if np.any(first.missing != other.missing) or (first.labels is None) != (other.labels is None):
        return None
    if first.labels is None or other.labels is None:
        return other.values if np.can_cast(other.values.dtype, first.values.dtype) else None
    codes = match_labels(other.labels, first.labels)[other.values]
    return None if np.any(codes[~first.missing] < 0) else codes
