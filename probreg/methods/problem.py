"""A design with its priors, and the facts about it that several methods need, each found once."""

import functools
from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array
from probreg.classical import irls
from probreg.classical.collinearity import HIGH_INFLATION, Rank, find_rank, variance_inflation
from probreg.classical.newton import Optimum
from probreg.classical.separation import Separation
from probreg.design.build import Design
from probreg.design.redundancy import explain
from probreg.errors import CollinearityError, SeparationError, listing
from probreg.formula.expressions import label
from probreg.generative.arrays import PriorArrays
from probreg.generative.defaults import resolve
from probreg.generative.priors import Priors


@dataclass(frozen=True)
class Problem:
    design: Design
    stated: Priors

    @functools.cached_property
    def priors(self) -> Priors:
        return resolve(self.stated, self.design)

    @functools.cached_property
    def prior_arrays(self) -> PriorArrays:
        return PriorArrays.of(self.priors, self.design.anchor)

    @functools.cached_property
    def logistic_factor(self) -> Array:
        return irls.factorise(self.design.rows)

    @functools.cached_property
    def logistic_mle(self) -> Optimum | Separation:
        """For a design of full rank."""
        return irls.solve(self.design.rows, self.logistic_factor, self.design.intercept)

    @functools.cached_property
    def one_sided_levels(self) -> str:
        """The usual cause of separation, which the terms hide if the level is the baseline."""
        encoding, said = self.design.encoding, []
        counts = self.design.used.reduce(encoding.events_by_level) if encoding.levelled else ()
        for (factor, levels), sides in zip(encoding.levelled.items(), counts):
            for side, words in zip(sides, ("no events", "only events")):
                if found := [level for level, count in zip(levels, side) if count == 0]:
                    said.append(f"{label(factor)!r} has {words} at {listing(found, 5)}")
        return f" ({'; '.join(said)})" if said else ""

    def terms(self, columns: Array) -> list[str]:
        return [self.design.names[column] for column in columns]

    def require_full_rank(self, R: Array) -> tuple[str, ...]:
        """Raise on collinearity, and return a warning of near-collinearity if there is any."""
        rank = find_rank(R)
        if not rank.full:
            raise self.collinearity(rank)
        inflation = variance_inflation(R, self.design.intercept)
        if not (high := np.flatnonzero(inflation > HIGH_INFLATION)).size:
            return ()
        return (
            f"{listing(self.terms(high))} are nearly collinear (variance inflation up to "
            f"{inflation.max():,.0f}), so their separate coefficients are unstable. Remove one if it "
            "repeats the others; for powers and products, centre the columns or use poly().",
        )

    def collinearity(self, rank: Rank) -> CollinearityError:
        cause = explain(self.design, rank.dependent)
        return CollinearityError(
            f"The terms are collinear: {cause}. The data alone give no unique answer. Remove a "
            "term or merge levels, or let a prior decide with map() or sample().",
            self.terms(rank.dependent),
        )

    def separation(self, found: Separation) -> SeparationError:
        terms = self.terms(found.columns)
        if found.borderline:
            cause = f"The classes overlap on {listing(terms)} by too little to tell from separation"
        elif found.complete:
            cause = f"Complete separation: every row is predicted perfectly by {listing(terms)}"
        else:
            cause = (
                f"Quasi-complete separation: some rows are predicted perfectly by {listing(terms)}"
            ) + self.one_sided_levels
        return SeparationError(
            f"{cause}. There is no usable maximum-likelihood estimate, and how large these "
            "coefficients are depends on a prior. Use firth(), or sample() with priors you believe.",
            terms,
        )
