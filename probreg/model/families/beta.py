"""Proportions strictly between 0 and 1, with eta as the log-odds of their mean."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import betainc, betaincinv, digamma, expit, gammaln, logit, polygamma

from probreg.arrays import Array
from probreg.model.families.amounts import EXACT
from probreg.model.families.base import (
    ABOVE,
    Baseline,
    Derivatives,
    Edge,
    Fault,
    Likelihood,
    Observed,
    gathered,
    only_in_eta,
)
from probreg.model.layout import Parameter
from probreg.model.priors.distributions import HalfCauchy
from probreg.model.ranges import POSITIVE

PRECISION = Parameter("precision", POSITIVE, is_spread=True, words="precision of {}")
MOST_PRECISION = 1e9  # above it, the density is mostly rounding
_PRIOR_ROOM = 5  # times the precision without predictors, which they can only raise
_INSIDE = 2.0**-53


class Beta(Likelihood):
    name = "beta"
    parameters = (PRECISION,)
    ratios = "odds ratios"
    is_share = True

    def distribution(self, pm: Any, eta: Any, weight: Any, /, precision: Any) -> Any:
        return pm.Beta.dist(*stated_shapes(pm, eta, precision))

    def describe(self, eta: str, weight: str | None) -> str:
        return f"Beta(mean logistic({eta}), precision)"

    def stated_tail(
        self, pm: Any, y: Any, eta: Any, weight: Any, side: int, /, precision: Any
    ) -> Any:
        shapes = stated_shapes(pm, -side * eta, precision)
        return pm.math.log(pm.math.pt.betainc(*shapes, 1 - y if side == ABOVE else y))

    def faults(self, y: Array, weight: Array, /) -> Iterator[Fault]:
        lead = "but a beta response must lie between 0 and 1."
        yield Fault((y < 0) | (y > 1), f"{lead} Divide a percentage by 100, as in I(y / 100).")
        yield Fault(
            (y == 0) | (y == 1),
            f"{lead[:-1]}, and reach neither. For successes among some trials, model their count "
            "with family='beta_binomial' and trials=. If it is only too near the end to measure, "
            "write the nearest value that can be, and give that as floor= or ceiling=.",
        )

    def baseline(self, observed: Observed) -> Baseline:
        mean = observed.average(lambda y, offset: y)
        variance = observed.average(lambda y, offset: (y - mean) ** 2)
        precision = np.clip(
            mean * (1 - mean) / max(variance, 1e-300) - 1, 0.1, MOST_PRECISION / 100
        )
        why = f"the precision goes to infinity, {EXACT}"
        return Baseline(
            eta=float(logit(mean)) - observed.offset,
            parameters={"precision": precision},
            priors={"precision": HalfCauchy(_PRIOR_ROOM * precision)},
            edges={"precision": Edge(0.0, MOST_PRECISION, why)},
        )

    def kernel(self, y: Array, eta: Array, weight: Array, /, precision: Array) -> Array:
        a, b = shapes(eta, precision)
        return gammaln(precision) - gammaln(a) - gammaln(b) + a * np.log(y) + b * np.log1p(-y)

    def constant(self, y: Array, weight: Array) -> Array:
        return -np.log(y) - np.log1p(-y)

    def noise_on_eta(self, mean: float, /, precision: Array) -> Array:
        return polygamma(1, mean * precision) + polygamma(1, (1 - mean) * precision)

    def derivatives(self, y: Array, eta: Array, weight: Array, /, precision: Array) -> Derivatives:
        a, b = shapes(eta, precision)
        return from_shapes(
            self.kernel(y, eta, weight, precision=precision),
            eta,
            precision,
            slopes=(np.log(y) - digamma(a), np.log1p(-y) - digamma(b), digamma(precision)),
            curvatures=(polygamma(1, a), polygamma(1, b), -polygamma(1, precision)),
        )

    def mean(self, eta: Array, /, precision: Array) -> Array:
        return expit(eta)

    def mean_slopes(self, eta: Array, /, precision: Array) -> Array:
        return only_in_eta(expit(eta) * expit(-eta), others=1)

    def variance(self, eta: Array, weight: Array, /, precision: Array) -> Array:
        return expit(eta) * expit(-eta) / (1 + precision)

    def simulate(
        self, rng: np.random.Generator, eta: Array, weight: Array, /, precision: Array
    ) -> Array:
        return np.clip(rng.beta(*shapes(eta, precision)), 1e-300, 1 - _INSIDE)

    def cdf(self, y: Array, eta: Array, weight: Array, /, precision: Array) -> Array:
        return betainc(*shapes(eta, precision), y)

    def log_tail(
        self, y: Array, eta: Array, weight: Array, side: int, /, precision: Array
    ) -> Array:
        return np.log(betainc(*shapes(-side * eta, precision), 1 - y if side == ABOVE else y))

    def quantile(self, share: Array, eta: Array, weight: Array, /, precision: Array) -> Array:
        return betaincinv(*shapes(eta, precision), share)

    def rough_eta(self, y: Array, weight: Array) -> Array:
        return logit(np.clip(y, 1e-4, 1 - 1e-4))


def shapes(eta: Array, precision: Array) -> tuple[Array, Array]:
    return np.maximum(expit(eta) * precision, 1e-300), np.maximum(expit(-eta) * precision, 1e-300)


def stated_shapes(pm: Any, eta: Any, precision: Any) -> tuple[Any, Any]:
    return pm.math.sigmoid(eta) * precision, pm.math.sigmoid(-eta) * precision


def from_shapes(
    kernel: Array,
    eta: Array,
    precision: Array,
    slopes: tuple[Array, ...],
    curvatures: tuple[Array, ...],
) -> Derivatives:
    """Of a sum of three parts: one in each shape, and one in their total."""
    (in_a, in_b, in_total), (of_a, of_b, of_total) = slopes, curvatures
    mean, rest = expit(eta), expit(-eta)
    move = precision * mean * rest  # of the first shape, with eta
    slope = move * (in_a - in_b)
    return gathered(
        kernel,
        [slope, mean * in_a + rest * in_b + in_total],
        [
            [
                move**2 * (of_a + of_b) - slope * (rest - mean),
                move * (mean * of_a - rest * of_b) - slope / precision,
            ],
            [mean**2 * of_a + rest**2 * of_b + of_total],
        ],
    )
