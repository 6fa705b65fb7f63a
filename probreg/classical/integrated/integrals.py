"""The log-likelihood with the group effects integrated out: what each way to it shares."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from probreg import limits
from probreg.arrays import Array
from probreg.data.design.design import Design
from probreg.errors import DataError, listing
from probreg.model.predictors import Predictors
from probreg.numerics.sparse.effects import Modes
from probreg.numerics.sparse.system import Factor, chain_and_crossed, count_effects
from probreg.numerics.triangles import inverse, triangle

_WEAKLY = 1e-3  # or a prior would leave a linear model a large response, and so few digits


@dataclass(frozen=True)
class Frame:
    """Coefficients as ``origin + basis @ steps``, so that sums of squares keep their digits."""

    origin: Array
    basis: Array

    @classmethod
    def of(cls, design: Design, factor: Array, pulls: Array | None = None) -> "Frame":
        """From R of the columns beside a rough eta; a step is about a standard error.

        `pulls` are the rows of a root of the priors' precision.
        """
        layout, unit, first = design.layout, design.baseline.unit, design.first_rows
        baseline = design.fixed.baseline_point()[layout.mean]
        if layout.used.start:
            factor = factor[1:, 1:]  # that of the centred columns
        if pulls is not None:
            rows = _WEAKLY * unit * pulls
            factor = np.vstack([factor, np.column_stack([rows, rows @ baseline])])
        size, R = factor.shape[1] - 1, triangle(factor)
        basis = inverse(R[:size, :size])
        has_guess = design.family.rough_eta(first.y, first.weight) is not None
        return cls(basis @ R[:size, size] if has_guess else baseline, basis * unit)

    def with_wiggles(self, design: Design) -> "Frame":
        """From that of the design without them. They stay apart, since their prior may be narrow."""
        kept = design.layout.curve_of[design.layout.mean] < 0
        origin, basis = np.zeros(len(kept)), design.baseline.unit * np.eye(len(kept))
        origin[kept], basis[np.ix_(kept, kept)] = self.origin, self.basis
        return Frame(origin, basis)

    def coef(self, steps: Array) -> Array:
        return self.origin + steps @ self.basis.T


class Mode(NamedTuple):
    """Of the effects, before the root scales them."""

    standard: Array
    root: Array
    factor: Factor | None  # None without effects
    loglik: float  # of the rows, given these effects


class Integral(ABC):
    """`steps` are along the frame's basis, and `root` is that of the effects' covariance.

    Of `given`, only the parameters other than the mean are read.
    """

    @abstractmethod
    def value(self, steps: Array, given: Predictors, root: Array) -> float: ...

    @abstractmethod
    def gradient(self, steps: Array, given: Predictors, root: Array) -> Array:
        """In the steps."""

    @abstractmethod
    def mode(self, steps: Array, given: Predictors, root: Array) -> Mode: ...

    @abstractmethod
    def modes(self, steps: Array, given: Predictors, root: Array) -> Modes: ...


def _crossing(design: Design) -> tuple[list[int], list[int], int]:
    groups = design.layout.groups
    chain, crossed = chain_and_crossed(design.group_survey, range(len(groups.terms)))
    return chain, crossed, count_effects(groups, crossed)


def can_factorise(design: Design) -> bool:
    """Whether a factor of all the terms at once has a small enough dense part."""
    return _crossing(design)[2] <= limits.CROSSED_EFFECTS


def check_crossing(design: Design) -> None:
    if can_factorise(design):
        return
    groups, (chain, crossed, count) = design.layout.groups, _crossing(design)
    remedy = "Leave one of those terms out, or fit the rows of fewer levels."
    if design.has_group_sampler:
        remedy = "Use sample(), whose default sampler takes crossed terms one at a time."
    raise DataError(
        f"{listing({groups.terms[t].group for t in crossed})} and "
        f"{groups.terms[chain[0]].group!r} are crossed, which fills the factor for {count:,} "
        f"effects; the limit is {limits.CROSSED_EFFECTS:,}. {remedy}"
    )
