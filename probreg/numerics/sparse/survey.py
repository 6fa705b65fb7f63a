"""What the rows say of the group terms: their slopes, and how their levels meet."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from probreg.arrays import Array
from probreg.numerics.effect_layout import Groups, GroupTerm
from probreg.numerics.moments import Moments
from probreg.numerics.rows import Block, Rows

_OFF_CENTRE = 5.0  # sds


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
    def from_centred(self) -> Array:
        """A root of the effects' covariance, if each moves eta by one at the slopes' means."""
        terms, unit = self.groups.terms, self.slopes.unit(centred=True)
        root, groupings = np.diag(1 / unit), np.array([terms[t].group for t in self.groups.owners])
        is_constant = self.slopes.sd() == 0
        for j in np.flatnonzero(is_constant):
            own = (groupings == groupings[j]) & ~is_constant
            root[j, own] = -self.slopes.mean[own] / unit[own] / unit[j]
        return root

    @property
    def is_off_centre(self) -> bool:
        """Whether a slope is so far from zero that the variances may have a second peak.

        A slope's effects can then stand in for the intercept's. Or both are large, and cancel.
        """
        root = self.from_centred
        return bool(np.any(np.abs(root) > _OFF_CENTRE * np.diag(root)[:, None]))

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
