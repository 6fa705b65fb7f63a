"""Warnings of imputations that should not be trusted."""

import numpy as np

from probreg.data.formula.expressions import columns
from probreg.errors import listing
from probreg.missing.chains import Chain
from probreg.missing.plan import Plan
from probreg.missing.variables import Variable

_FAR_BEYOND = 0.25  # residual sds
_STUCK = 0.1  # the share of gaps that a sweep moves
_FEWEST_BEYOND, _MANY_BEYOND = 10, 0.25  # gaps past another column's range, and their share


def doubts(plan: Plan, chains: list[Chain]) -> list[str]:
    def mean(record: str, name: str, otherwise: float) -> float:
        return float(np.mean([getattr(chain, record).get(name, otherwise) for chain in chains]))

    formula, notes = plan.design.encoding.formula, []
    names = [each.name for each in plan.incomplete]
    if plan.short:
        notes.append(
            f"{listing(plan.short)} has too few values for a regression on all the other columns, "
            "so it is imputed from the closest. Its link with the rest is weakened: use fewer terms."
        )
    if beyond := [name for name in names if mean("beyond", name, 0.0) > _FAR_BEYOND]:
        notes.append(
            f"The other columns put many missing values of {listing(beyond)} far outside the range that "
            "was observed, where none are imputed. That can bias the answer: compare it with "
            "that of missing='drop'."
        )
    if stuck := [name for name in names if mean("moved", name, 1.0) < _STUCK]:
        notes.append(
            f"The response so nearly fixes {listing(stuck)} that its imputations hardly moved. They "
            "may not have settled: compare the answer with that of another seed."
        )
    in_products = {n for term in formula.terms if len(term) > 1 for f in term for n in columns(f)}
    unweighed = [v for v in plan.incomplete if not plan.is_weighed or v.group is not None]
    unweighed = [v for v in unweighed if v.name in formula.predictors]
    if flat := [v.name for v in unweighed if v.name in in_products or not v.is_linear]:
        notes.append(
            f"{listing(flat)} is imputed without regard to its product or curve, since it describes "
            "whole groups or the response has several columns. That weakens the product or curve."
        )
    for each in plan.incomplete:
        if (rows := _never_observed(plan, each)) is not None:
            notes.append(
                f"{each.name!r} is never observed {rows}. Its values there are guesses, and so is "
                "what the fit says of such rows. Leave them out, unless you trust the model so far."
            )
    return notes


def _never_observed(plan: Plan, variable: Variable) -> str | None:
    """Words for rows with gaps that are unlike every row without."""
    for other in (each for each in plan.variables if each is not variable):
        is_known = np.ones(len(other.values), dtype=bool)
        is_known[other.missing] = False
        with_value, without = (
            rows[is_known[rows]] for rows in (variable.observed, variable.missing)
        )
        if not (len(with_value) and len(without)):
            continue
        seen, column = other.values[with_value], plan.table.columns[other.name]
        if other.classes:
            if len(unseen := without[~np.isin(other.values[without], seen)]):
                return f"where {other.name!r} is {column.item(unseen[0])!r}"
            continue
        for side, word in (1, "above"), (-1, "below"):
            raw = side * column.values.astype(float)
            beyond = np.sum(raw[without] > (end := raw[with_value].max()))
            if beyond >= max(_FEWEST_BEYOND, _MANY_BEYOND * len(variable.missing)):
                return f"where {other.name!r} is {word} {side * end:.4g}"
    return None
