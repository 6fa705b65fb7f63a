"""What one pass shows of the group terms, and the terms that it shows to have no estimate."""

import itertools
from collections import Counter

import numpy as np

from probreg.data.design.encoding import Encoding, labelled_part
from probreg.data.formula.columns import INTERCEPT
from probreg.data.formula.expressions import column_name, label
from probreg.errors import DataError, FormulaError
from probreg.numerics.effect_layout import GroupTerm
from probreg.numerics.sparse.survey import GroupSurvey

_FAR_FROM_ZERO = 20.0  # sds


def check_formula(encoding: Encoding) -> None:
    family, formula, groups = encoding.family, encoding.formula, encoding.groups
    if encoding.layout.levels is not None:
        raise FormulaError(
            f"Group terms need one linear predictor, and the {family.name} family has several. "
            "Use family='ordinal' if the levels have an order, or a logistic model for each level."
        )
    for name, count in Counter(groups.sds).items():
        if count > 1:
            raise FormulaError(
                f"The formula gives {name} twice. A group term has an intercept unless it starts "
                "with 0, so write (1 + x | g), or (1 | g) + (0 + x | g); and (1 | a/b) holds (1 | a)."
            )
    for term in formula.terms:
        if all(factor in encoding.levelled for factor in term):
            columns = {column_name(labelled_part(factor)) for factor in term}
            for each in formula.varying:
                if each.slopes.intercept and set(each.by) == columns:
                    raise FormulaError(
                        f"{':'.join(map(label, term))} gives each level a coefficient of its own, "
                        f"which leaves nothing for (1 | {each.group}). Remove one of the two."
                    )


def check_rows(encoding: Encoding, survey: GroupSurvey) -> list[str]:
    """Refuse the terms whose variance the rows cannot show, and return warnings of others."""
    groups, spread = encoding.groups, survey.spread
    for (i, one), (j, other) in itertools.combinations(enumerate(groups.terms), 2):
        if spread[i, j] == spread[j, i] == 1 and set(one.columns) & set(other.columns):
            raise DataError(
                f"{one.group!r} and {other.group!r} put the rows in the same groups, so their "
                "variances cannot be told apart. Remove one of the two group terms."
            )
    notes = [note for term in groups.terms for note in _one_row_each(encoding, term, survey)]
    varies = np.bincount(groups.kinds, survey.highs > survey.lows) > 0
    with_intercept = {term.group for term in groups.terms if INTERCEPT in term.columns}
    columns = [(term.group, column) for term in groups.terms for column in term.columns]
    for j, (group, column) in enumerate(columns):
        if column == INTERCEPT or group not in with_intercept:
            continue
        if not varies[j]:
            raise DataError(
                f"{column!r} never varies within a level of {group!r}, so no level shows a slope "
                "of its own. Keep it among the ordinary terms, and take it out of the group term."
            )
        if abs(survey.slopes.mean[j]) > _FAR_FROM_ZERO * survey.slopes.sd()[j]:
            notes.append(
                f"{column!r} is far from zero, where the intercepts of {group!r} are measured, so "
                "their sd means little, and its prior can hide how much the slopes vary. Centre "
                "it in the group term, with center()."
            )
    return notes


def _one_row_each(encoding: Encoding, term: GroupTerm, survey: GroupSurvey) -> list[str]:
    family = encoding.family
    if term.levels < round(survey.slopes.count):
        return []
    cause = f"Each level of {term.group!r} has one row, so its effect cannot be told from"
    remedy = "Group by a column whose labels repeat, or leave out that group term."
    if any(parameter.is_noise for parameter in family.parameters):
        raise DataError(f"{cause} that row's noise. {remedy}")
    if encoding.kind.is_label:
        return [f"{cause} chance, and its sd rests on the prior. {remedy}"]
    return []
