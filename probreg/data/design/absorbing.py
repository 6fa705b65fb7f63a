"""Which models can absorb factors, and the rows that their levels leave nothing to say."""

from dataclasses import replace

import numpy as np

from probreg.arrays import Array
from probreg.data.columns.spelling import spelled
from probreg.data.columns.table import Table
from probreg.data.design.design import Design
from probreg.data.design.groupings import combined
from probreg.data.design.options import people, usable_rows
from probreg.data.formula.expressions import evaluate, evaluate_labels
from probreg.data.formula.parser import Formula
from probreg.data.formula.smooth_terms import is_smooth
from probreg.errors import DataError, FormulaError, OptionError
from probreg.model.families.base import Likelihood
from probreg.numerics.parts import InMemory, Parts

_ALONE, _PERFECT = "alone in an absorbed level", "in a level that fits perfectly"


def check_absorbing(formula: Formula, family: Likelihood) -> None:
    other = f"(1 | {':'.join(map(spelled, formula.absorbed[0]))})"
    if not family.has_canonical_link:
        raise FormulaError(
            f"absorb() is for linear, Poisson and logistic models, and this one is {family.noun}. "
            f"Write {other}, or C() for a few levels."
        )
    if formula.varying or formula.further or any(map(is_smooth, formula.factors)):
        raise FormulaError(
            f"absorb() does not go with group terms, further formulas or s(). Write {other} in its "
            "place, or cr(x, df=4) for a curve."
        )


def without_idle_rows(
    formula: Formula, family: Likelihood, options: dict[str, str], tables: Parts[Table]
) -> tuple[Parts[Table], list[str]]:
    """Such rows lose their level, and so count as incomplete. It gives a warning of them too."""
    if not isinstance(tables, InMemory):
        raise DataError("absorb() needs the table in memory. Build the model from table.compute().")
    table, used = tables.whole, usable_rows(tables.whole, options)
    factors = [
        combined([used.columns[name].labelled() for name in by], len(used))
        for by in formula.absorbed
    ]
    counts = people(used, options)
    counts, sides = (
        np.ones(len(used)) if counts is None else counts,
        _sides(formula, family, options, used),
    )
    is_kept, dropped = np.ones(len(used), dtype=bool), {_ALONE: 0, _PERFECT: 0}

    def drop(why: str, amounts: Array, least: float) -> bool:
        before = dropped[why]
        for codes in factors:
            is_idle = is_kept & (np.bincount(codes, amounts * is_kept) <= least)[codes]
            is_kept[is_idle], dropped[why] = False, dropped[why] + int(is_idle.sum())
        return dropped[why] > before

    while drop(_ALONE, counts, 1) or any(drop(_PERFECT, side, 0) for side in sides):
        pass
    if is_kept.all():
        return tables, []
    causes = " and ".join(f"{count:,} {why}" for why, count in dropped.items() if count)
    if not is_kept.any():
        raise DataError(f"No row is left: {causes}. Absorb a coarser factor, or leave it out.")
    name, is_lost = formula.absorbed[0][0], np.isin(table.positions, used.positions[~is_kept])
    column = replace(table.columns[name], missing=table.columns[name].missing | is_lost)
    count = f"{int(is_lost.sum()):,} of {len(used):,} rows"
    note = f"Dropped {count}, which say nothing of the coefficients: {causes}."
    return InMemory(replace(table, columns=table.columns | {name: column})), [note]


def _sides(
    formula: Formula, family: Likelihood, options: dict[str, str], table: Table
) -> list[Array]:
    """What a level must have some of, for its effect to be finite."""
    if not family.discrete:
        return []
    if family.has_event and "trials" not in options:
        is_first = (labels := evaluate_labels(formula.response, table, {}).values) == labels[0]
        return [is_first * 1.0, 1.0 - is_first]
    y = evaluate(formula.response, table, {})
    return (
        [np.abs(y), np.abs(table.numbers(options["trials"]) - y)]
        if family.has_event
        else [np.abs(y)]
    )


def refuse_absorbed(design: Design, need: str) -> None:
    if design.layout.absorbed:
        raise OptionError(
            f"{need} would need the absorbed effects, which have no prior and no names. Write those "
            "factors as C(g) or (1 | g)."
        )
