"""What one pass shows of the group terms, and the terms that it shows to have no estimate."""

import itertools
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from probreg.arrays import Array
from probreg.design.encoding import Encoding, labelled_part
from probreg.design.rows import Block, Rows
from probreg.errors import DataError, FormulaError
from probreg.formula.columns import INTERCEPT
from probreg.formula.expressions import column_name, label
from probreg.groups import Groups, GroupTerm
from probreg.tables.moments import Moments

_FAR_FROM_ZERO = 20.0  # sds


@dataclass(frozen=True)
class GroupSurvey:
    groups: Groups
    slopes: Moments
    squares: Array  # the sum of each person's slopes times their transpose
    people: float  # rows, counting frequencies and trials
    meetings: sparse.csr_array  # how many observations each two levels share, over all terms
    lows: Array  # of each effect's column, within its level
    highs: Array
    inverse_precision: float  # summed over the rows

    @classmethod
    def of(cls, groups: Groups, rows: Rows) -> "GroupSurvey":
        return rows.parts.reduce(lambda block: cls._of_block(groups, block))

    @classmethod
    def _of_block(cls, groups: Groups, block: Block) -> "GroupSurvey":
        intercepts = Groups(tuple(GroupTerm("", ("",), term.levels) for term in groups.terms))
        members = intercepts.matrix(block.levels, block.frequency[:, None] ** 0.5)
        places, slopes = groups.places(block.levels).ravel(), block.slopes
        lows, highs = np.full(groups.size, np.inf), np.full(groups.size, -np.inf)
        np.minimum.at(lows, places, slopes.ravel())
        np.maximum.at(highs, places, slopes.ravel())
        return cls(
            groups=groups,
            slopes=Moments.of(slopes, block.frequency),
            squares=slopes.T * block.people @ slopes,
            people=float(block.people.sum()),
            meetings=(members.T @ members).tocsr(),
            lows=lows,
            highs=highs,
            inverse_precision=float(np.sum(block.frequency / block.extras.get("precisions", 1.0))),
        )

    def __add__(self, other: "GroupSurvey") -> "GroupSurvey":
        return GroupSurvey(
            groups=self.groups,
            slopes=self.slopes + other.slopes,
            squares=self.squares + other.squares,
            people=self.people + other.people,
            meetings=self.meetings + other.meetings,
            lows=np.minimum(self.lows, other.lows),
            highs=np.maximum(self.highs, other.highs),
            inverse_precision=self.inverse_precision + other.inverse_precision,
        )

    @property
    def mean_squares(self) -> Array:
        return self.squares / self.people

    @property
    def owners(self) -> Array:
        """The term of each row of `meetings`."""
        terms = self.groups.terms
        return np.repeat(np.arange(len(terms)), [term.levels for term in terms])

    @property
    def spread(self) -> Array:
        """How many of the second term's levels each of the first's meets: 1 if it is nested."""
        terms, owners, meetings = self.groups.terms, self.owners, self.meetings
        first = np.repeat(owners, np.diff(meetings.indptr))
        pairs = np.bincount(first * len(terms) + owners[meetings.indices])
        return pairs.reshape(len(terms), -1) / [[term.levels] for term in terms]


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
                "their sd and its prior mean little. Centre it in the group term, with center()."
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
