"""Ordered levels, such as ratings: P(y <= k) = expit(cut_k - eta)."""

import itertools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from probreg.arrays import Array
from probreg.model.families.base import ABOVE, BELOW, Baseline, Binary, Derivatives, Observed
from probreg.model.families.levels import Levels
from probreg.model.layout import Parameter
from probreg.model.ranges import RISING
from probreg.numerics.simd import exp_in_place


class Ordinal(Levels):
    name = "ordinal"
    options = ("offset", "frequencies", "levels")
    ratios = "odds ratios"
    needs_order = True

    def with_levels(self, levels: Sequence[Any]) -> Self:
        family = super().with_levels(levels)
        labels = tuple(f"{low}|{high}" for low, high in itertools.pairwise(levels))
        family.parameters = (Parameter("cutpoints", RISING, labels, is_intercept=True),)
        return family

    def distribution(self, pm: Any, eta: Any, weight: Any, /, cutpoints: Any) -> Any:
        # As products: pm.OrderedLogistic subtracts probabilities, which rounds to zero in a tail.
        gaps = cutpoints - eta[..., None]
        below, above = pm.math.sigmoid(gaps), pm.math.sigmoid(-gaps)
        widths = pm.math.exp(pm.math.log1mexp(cutpoints[..., :-1] - cutpoints[..., 1:]))
        chances = [below[..., :1], above[..., :-1] * below[..., 1:] * widths, above[..., -1:]]
        return pm.Categorical.dist(pm.math.concatenate(chances, axis=-1))

    def describe(self, eta: str, weight: str | None) -> str:
        return f"OrderedLogistic({eta}, cutpoints)"

    def baseline(self, observed: Observed) -> Baseline:
        cuts = np.arange(len(self.levels) - 1)[:, None]
        shares = observed.average(lambda y, offset: y <= cuts)
        cutpoints = logit(shares) + observed.offset
        return Baseline(eta=observed.offset, parameters={"cutpoints": cutpoints})

    def sides(self, y: Array, /) -> Array:
        return BELOW * (y == 0) + ABOVE * (y == len(self.levels) - 1)

    def kernel(self, y: Array, eta: Array, weight: Array, /, cutpoints: Array) -> Array:
        edges, level = _edges(cutpoints).T, y.ravel().astype(int)
        if cutpoints.ndim < eta.ndim:
            edges = edges[:, None]
        widths = -np.expm1(edges[:-1] - edges[1:])
        with np.errstate(over="ignore", divide="ignore"):
            above, below = exp_in_place(eta - edges[level + 1]), exp_in_place(edges[level] - eta)
            return np.log(widths[level] / ((1 + above) * (1 + below)))

    def noise_on_eta(self, mean: float, /, cutpoints: Array) -> float:
        return np.pi**2 / 3

    def derivatives(self, y: Array, eta: Array, weight: Array, /, cutpoints: Array) -> Derivatives:
        # The kernel has three parts, each a function of one difference of two inputs.
        edges, level, inputs = (
            _edges(cutpoints),
            y.astype(int),
            np.arange(len(self.levels))[:, None],
        )
        lower, upper = edges[level], edges[level + 1]
        is_eta = (inputs == 0) * 1.0
        is_lower, is_upper = (inputs == level) * (level > 0) * 1.0, (inputs == level + 1) * 1.0
        over, under, narrow = expit(eta - upper), expit(lower - eta), 1 / np.expm1(upper - lower)
        differences = np.array([is_eta - is_upper, is_eta - is_lower, is_upper - is_lower])
        slopes = np.array([-over, under, narrow])
        bends = np.array([over * (1 - over), under * (1 - under), narrow * (1 + narrow)])
        return Derivatives(
            self.kernel(y, eta, weight, cutpoints=cutpoints),
            np.einsum("pjn,pn->jn", differences, slopes),
            np.einsum("pjn,pkn->jkn", differences * bends[:, None], differences),
        )

    def mean(self, eta: Array, /, cutpoints: Array) -> Array:
        edges = _edges(cutpoints)
        lower, upper, eta = edges[..., :-1], edges[..., 1:], eta[..., None]
        return expit(upper - eta) * expit(eta - lower) * -np.expm1(lower - upper)

    def mean_slopes(self, eta: Array, /, cutpoints: Array) -> Array:
        gaps, count = cutpoints[:, None] - eta, len(cutpoints)
        # Raising a cutpoint moves probability from the level above it to the one below.
        moved = np.eye(count, count + 1) - np.eye(count, count + 1, 1)
        in_cuts = (expit(gaps) * expit(-gaps))[:, :, None] * moved[:, None]
        return np.concatenate([-in_cuts.sum(axis=0, keepdims=True), in_cuts])

    def as_binary(self, X: Array, y: Array, weight: Array) -> Binary:
        # Each row is below the cutpoint over it, and not below the one under it.
        count, level = len(self.levels) - 1, y.astype(int)
        rows = np.append(np.flatnonzero(level < count), np.flatnonzero(level > 0))
        is_below = np.arange(len(rows)) < np.sum(level < count)
        cuts = np.eye(count)[np.where(is_below, level[rows], level[rows] - 1)]
        return Binary(np.hstack([-X[rows, 1:], cuts]), is_below * 1.0, np.ones(len(rows)))

    def one_sided(self, y: Array, weight: Array) -> dict[str, Array]:
        lowest, *_, highest = self.levels
        return {f"only {lowest!r}": y > 0, f"only {highest!r}": y < len(self.levels) - 1}


def _edges(cutpoints: Array) -> Array:
    end = np.full((*cutpoints.shape[:-1], 1), np.inf)
    return np.concatenate([-end, cutpoints, end], axis=-1)
