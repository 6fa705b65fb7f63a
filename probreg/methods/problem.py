"""A design with its priors, and the facts about it that several methods need, each found once."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from probreg import progress
from probreg.arrays import Array
from probreg.bayes.default_priors import resolve, with_curves, with_horseshoe
from probreg.classical import irls, peaks
from probreg.classical.absorbed import Within, within
from probreg.classical.collinearity import HIGH_INFLATION, Rank, find_rank, variance_inflation
from probreg.classical.edges import Edges
from probreg.classical.separation.margins import Separation
from probreg.data.design.design import Design
from probreg.data.design.redundancy import explain
from probreg.data.formula.expressions import label
from probreg.errors import CollinearityError, EdgeError, ExactFitError, SeparationError, listing
from probreg.inference.answer import AnyAnswer
from probreg.inference.source import Source
from probreg.methods.variances import unbounded_sds
from probreg.model.priors.arrays import PriorArrays
from probreg.model.priors.stated import Priors
from probreg.numerics.newton import Optimum

_NO_RESIDUAL = 1e-6  # sigma, over the response's spread around the coefficients' own fit


@dataclass(frozen=True)
class Problem:
    design: Design
    stated: Priors
    anchor: Array | None = None  # for the intercept's prior, if not this design's own

    @property
    def source(self) -> Source:
        return Source.of(self.design)

    def solve(self, method: Callable[..., AnyAnswer], *arguments: Any) -> AnyAnswer:
        with progress.waiting("Fitting"):
            return method(self, *arguments)

    def refuse_imputed(self, what: str, why: str) -> None:
        """For work that needs one table."""

    @functools.cached_property
    def fixed(self) -> "Problem":
        """Without the group terms."""
        return Problem(self.design.fixed, self.stated) if self.design.layout.groups else self

    @functools.cached_property
    def straight(self) -> "Problem":
        """Without the curves' wiggles, whose prior leaves no doubt of their rank or their bounds."""
        return Problem(self.design.straight, self.stated) if self.design.layout.curves else self

    @functools.cached_property
    def within(self) -> Within:
        return within(self.design)

    @property
    def classical_method(self) -> str | None:
        family, layout = self.design.family, self.design.layout
        if layout.groups or layout.curves or any(each.can_vanish for each in family.parameters):
            return "reml" if family.is_normal else None
        if not family.has_twin:
            return None
        return "ols" if self.design.encoding.is_least_squares else "irls"

    @property
    def no_estimate(self) -> EdgeError | None:
        """If the responses alone leave the likelihood no maximum."""
        # Without other parameters the baseline is not needed, and may cost a pass.
        why = self.design.baseline.no_estimate if self.design.layout.parameters else None
        return None if why is None else EdgeError(f"There is no estimate: {why}")

    @functools.cached_property
    def priors(self) -> Priors:
        return resolve(self.stated, self.design)

    @functools.cached_property
    def prior_arrays(self) -> PriorArrays:
        anchor = self.design.anchor if self.anchor is None else self.anchor
        arrays = PriorArrays.of(self.priors, self.design.layout, anchor)
        if arrays.smoothing:
            return with_curves(arrays, self.design)
        return with_horseshoe(arrays, self.priors, self.design) if arrays.own_parameters else arrays

    @functools.cached_property
    def factor(self) -> Array:
        return irls.factorise(self.design.rows, self.design.family)

    @functools.cached_property
    def classical_mle(self) -> Optimum | Separation:
        """For a design of full rank, and a family with a twin."""
        if not self.peaks:
            return irls.solve(self.design, self.factor)
        search, top = irls.Search(self.design, Edges.of(self.design)), self.peaks[0]
        return search.climb(self.design.rows, top.point, top.root, steps=200)

    @functools.cached_property
    def peaks(self) -> list[Optimum]:
        """Of the likelihood, if it has several."""
        if (
            self.design.layout.groups
            or self.design.layout.curves
            or not self.design.family.has_many_peaks
        ):
            return []
        if not find_rank(self.factor[:, :-1]).full:
            return []
        return peaks.find_peaks(self.design, self.factor)

    def peak_starts(self, anchor: Array) -> list[Array]:
        return [self.design.layout.centre(peak.point, anchor) for peak in self.peaks]

    @property
    def rival_peak(self) -> tuple[str, ...]:
        """A warning, if the likelihood's second peak is nearly as high as its first."""
        if not self.peaks or self.peaks[0].value - self.peaks[1].value > peaks.RIVAL:
            return ()
        (top, rival, *_), coef = self.peaks, self.design.layout.coef
        gaps = np.abs(top.point - rival.point) / np.linalg.norm(top.root, axis=1)
        most = int(gaps[coef].argmax())
        return (
            f"The likelihood has two peaks of nearly equal height, with {self.names([most])[0]!r} "
            f"at {top.point[most]:.4g} and at {rival.point[most]:.4g}: the rows follow more than "
            "one line, and this answer describes only one. Look for groups in the residuals, and "
            "add the term that tells them apart.",
        )

    @property
    def can_separate(self) -> bool:
        first = self.design.first_rows[:1]
        return (
            self.design.family.as_binary(first.X, first.y, first.weight, **first.known) is not None
        )

    @functools.cached_property
    def separated(self) -> Separation | None:
        """For a design of full rank."""
        if not self.can_separate or self.no_estimate:
            return None
        if not self.design.family.has_twin:
            return irls.separation(self.design, self.factor[: len(self.design.columns), :-1])
        return self.classical_mle if isinstance(self.classical_mle, Separation) else None

    @functools.cached_property
    def one_sided_levels(self) -> str:
        """The usual cause of separation, which the terms hide if the level is the baseline."""
        encoding, first, said = self.design.encoding, self.design.first_rows, []
        counts = self.design.used.reduce(encoding.sides_by_level) if encoding.levelled else ()
        for (factor, levels), sides in zip(encoding.levelled.items(), counts):
            for side, words in zip(
                sides, encoding.family.one_sided(first.y, first.weight, **first.known)
            ):
                if found := [level for level, count in zip(levels, side) if count == 0]:
                    said.append(f"{label(factor)!r} has {words} at {listing(found, 5)}")
        return f" ({'; '.join(said)})" if said else ""

    def terms(self, columns: Array) -> list[str]:
        return [self.design.columns[column] for column in columns]

    def names(self, positions: Iterable[int]) -> list[str]:
        return [self.design.layout.names[position] for position in positions]

    def require_full_rank(self, R: Array) -> tuple[str, ...]:
        """Raise on collinearity, and return a warning of near-collinearity if there is any."""
        rank = find_rank(R)
        if not rank.full:
            raise self.collinearity(rank)
        if self.further_collinearity is not None:
            raise self.further_collinearity
        inflation = variance_inflation(R, self.design.intercept)
        if not (high := np.flatnonzero(inflation > HIGH_INFLATION)).size:
            return ()
        return (
            f"{listing(self.terms(high))} are nearly collinear (variance inflation up to "
            f"{inflation.max():,.0f}), so their separate coefficients are unstable. Remove one if it "
            "repeats the others; for powers and products, centre the columns or use poly().",
        )

    def require_finite(self) -> None:
        """Raise if the likelihood rises for ever. For a design of full rank."""
        if (error := self.no_estimate) is not None:
            raise error
        if self.fixed.separated is not None:
            raise self.separation(self.fixed.separated)
        for name, why in unbounded_sds(self.design).items():
            raise SeparationError(
                f"{why}. There is no maximum-likelihood estimate. Model one row for each level, "
                "without that group term, or use sample() with a prior on that sd that you believe.",
                [name],
            )

    def require_residual(self, sigma: float) -> None:
        """Raise if the group effects leave a linear model no noise."""
        design = self.design
        if not (design.layout.groups and design.encoding.is_least_squares):
            return
        spread = np.linalg.norm(self.fixed.factor[len(design.columns) :, -1])
        floor = max(
            _NO_RESIDUAL * spread / np.sqrt(design.totals.nobs), 1e-13 * design.baseline.unit
        )
        if not sigma > floor:
            raise ExactFitError(
                "The terms and the group effects fit the response exactly, so sigma collapses to zero. "
                f"If {design.encoding.response!r} never varies within a level, model one row for each "
                "level, without that group term."
            )

    def collinearity(self, rank: Rank) -> CollinearityError:
        cause = explain(self.design, rank.dependent)
        return CollinearityError(
            f"The terms are collinear: {cause}. The data alone give no unique answer. Remove a "
            "term or merge levels, or let a prior decide with map() or sample().",
            self.terms(rank.dependent),
        )

    @functools.cached_property
    def further_collinearity(self) -> CollinearityError | None:
        for name, own in self.design.further.items():
            if not (rank := find_rank(own.triangle[:, :-1])).full:
                error = Problem(own, self.stated).collinearity(rank)
                return CollinearityError(
                    str(error).replace("The terms", f"The terms of {name}", 1),
                    [f"{name} ~ {term}" for term in error.terms],
                )
        return None

    def separation(self, found: Separation) -> SeparationError:
        terms = self.names(found.columns)
        if found.borderline:
            cause = f"The classes overlap on {listing(terms)} by too little to tell from separation"
        elif found.is_undetermined:
            cause = (
                f"Separation: the rows above zero say nothing of {listing(terms)}"
                f"{self.one_sided_levels}"
            )
        elif found.complete:
            cause = f"Complete separation: every row is predicted perfectly by {listing(terms)}"
        else:
            cause = (
                f"Quasi-complete separation: some rows are predicted perfectly by {listing(terms)}"
            ) + self.one_sided_levels
        has_firth = self.design.family.has_firth and not self.design.layout.groups
        remedy = "Use firth(), or" if has_firth else "Merge levels, or use"
        return SeparationError(
            f"{cause}. There is no usable maximum-likelihood estimate, and how large these "
            f"coefficients are depends on a prior. {remedy} sample() with priors you believe.",
            terms,
        )
