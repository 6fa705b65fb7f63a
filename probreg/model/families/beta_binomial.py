"""Successes among trials, whose probability varies from row to row as a beta."""

from typing import Any

import numpy as np
from scipy.special import betainc, betaln, digamma, expit, gammaln, polygamma

from probreg.arrays import Array
from probreg.model.families.base import Baseline, Derivatives, Edge, Observed, only_in_eta
from probreg.model.families.beta import (
    MOST_PRECISION,
    PRECISION,
    from_shapes,
    shapes,
    stated_shapes,
)
from probreg.model.families.events import Events
from probreg.model.priors.distributions import Exponential

# Precisions, over a row's trials. The variance is a binomial's times about 1 + trials / precision.
_AS_GOOD_AS_BINOMIAL, _PRIOR_MEAN = 1e4, 5
_MOST_SUMMED = 400  # successes; past that, an integral is quicker
_SDS = np.linspace(-12, 12, 73)


class BetaBinomial(Events):
    name = "beta_binomial"
    parameters = (PRECISION,)
    options = ("offset", "frequencies", "trials")
    needs_option = "trials"
    ratios = "odds ratios"
    at_edge = "logistic"
    pools_trials = False
    overdispersed_alternative = None

    @property
    def title(self) -> str:
        return "Beta-binomial"

    def log_odds(self, pm: Any, eta: Any) -> Any:
        return eta

    def distribution(self, pm: Any, eta: Any, weight: Any, /, precision: Any) -> Any:
        trials = 1 if weight is None else weight.astype("int64")
        return pm.BetaBinomial.dist(*stated_shapes(pm, eta, precision), n=trials)

    def describe(self, eta: str, weight: str | None) -> str:
        return f"BetaBinomial({weight}, mean logistic({eta}), precision)"

    def baseline(self, observed: Observed) -> Baseline:
        binomial = (
            "the precision goes to infinity, since the counts vary no more than a binomial's. Use "
            "family='logistic', or sample()."
        )
        single = (
            "every row has one trial, which says nothing of the precision. Use family='logistic', "
            "with a group term for rows that belong together."
        )
        most = min(_AS_GOOD_AS_BINOMIAL * observed.weight, MOST_PRECISION)
        return Baseline(
            eta=0.0 - observed.offset,
            parameters={"precision": np.float64(2)},
            priors={"precision": Exponential(1 / (_PRIOR_MEAN * observed.weight))},
            edges={"precision": Edge(0.0, most, binomial, rounding=(0.0, MOST_PRECISION))},
            no_estimate=single if observed.weight == 1 else None,
        )

    def kernel(self, y: Array, eta: Array, weight: Array, /, precision: Array) -> Array:
        a, b = shapes(eta, precision)
        rises = gammaln(a + y) - gammaln(a) + gammaln(b + (weight - y)) - gammaln(b)
        return rises - gammaln(precision + weight) + gammaln(precision)

    def derivatives(self, y: Array, eta: Array, weight: Array, /, precision: Array) -> Derivatives:
        a, b = shapes(eta, precision)
        pairs = (a + y, a), (b + (weight - y), b), (precision, precision + weight)
        return from_shapes(
            self.kernel(y, eta, weight, precision=precision),
            eta,
            precision,
            slopes=tuple(digamma(end) - digamma(start) for end, start in pairs),
            curvatures=tuple(polygamma(1, start) - polygamma(1, end) for end, start in pairs),
        )

    def mean(self, eta: Array, /, precision: Array) -> Array:
        return expit(eta)

    def mean_slopes(self, eta: Array, /, precision: Array) -> Array:
        return only_in_eta(expit(eta) * expit(-eta), others=1)

    def variance(self, eta: Array, weight: Array, /, precision: Array) -> Array:
        return expit(eta) * expit(-eta) * (1 + precision / weight) / (1 + precision)

    def simulate(
        self, rng: np.random.Generator, eta: Array, weight: Array, /, precision: Array
    ) -> Array:
        return rng.binomial(weight.astype(np.int64), rng.beta(*shapes(eta, precision)))

    def cdf(self, y: Array, eta: Array, weight: Array, /, precision: Array) -> Array:
        below = np.minimum(y, weight - 1)
        route = _summed if np.nanmax(below, initial=0) <= _MOST_SUMMED else _integrated
        return np.where(y < weight, route(below, weight, *shapes(eta, precision)), 1.0)

    def deviance(self, y: Array, eta: Array, weight: Array, /, precision: Array) -> Array:
        return np.full(y.shape, np.nan)

    def rough_eta(self, y: Array, weight: Array) -> Array:
        return np.log((y + 0.5) / (weight - y + 0.5))


def _summed(y: Array, trials: Array, a: Array, b: Array) -> Array:
    log_chance = betaln(a, b + trials) - betaln(a, b)
    total = np.exp(log_chance)
    for k in range(int(np.nanmax(y, initial=0))):
        left = np.maximum(trials - k, 1)
        log_chance = log_chance + np.log(left * (a + k) / ((k + 1) * (b + (left - 1))))
        total = total + np.exp(np.where(k < y, log_chance, -np.inf))
    return total


def _integrated(y: Array, trials: Array, a: Array, b: Array) -> Array:
    """The chance that one beta lies under another, over the log-odds of the narrower."""
    own, other = np.broadcast_arrays(a, b, y + 1)[:2], np.broadcast_arrays(y + 1, trials - y, a)[:2]
    is_narrower = sum(polygamma(1, own)) < sum(polygamma(1, other))
    narrow = np.where(is_narrower, own, other)
    wide = np.where(is_narrower, other, own)
    centre, sd = digamma(narrow[0]) - digamma(narrow[1]), np.sqrt(sum(polygamma(1, narrow)))
    total, mass = np.zeros(centre.shape), np.zeros(centre.shape)
    for log_odds in (centre + sds * sd for sds in _SDS):
        height = narrow[0] * log_odds - sum(narrow) * np.logaddexp(0, log_odds) - betaln(*narrow)
        total += np.exp(height) * betainc(*wide, expit(log_odds))
        mass += np.exp(height)
    return np.where(is_narrower, 1 - total / mass, total / mass)
