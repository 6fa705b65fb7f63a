"""A share of zeros beside a family: on top of its own zeros, or as a hurdle in their place."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from probreg.arrays import Array
from probreg.model.families.base import (
    BELOW,
    Baseline,
    Binary,
    Derivatives,
    Edge,
    Fault,
    Likelihood,
    Observed,
)
from probreg.model.families.counts import Counts
from probreg.model.layout import Parameter, Parameters
from probreg.model.priors.distributions import Beta
from probreg.model.ranges import SHARE
from probreg.model.wrappers.base import Wrapper, inputs_of

_EDGE = 1e-3  # extra zeros, in the whole table
_LEAST_START = 0.02


class Zeros(Wrapper):
    """The response is zero with the chance `zero`, and else comes from the base."""

    def __init__(self, base: Likelihood, kind: str) -> None:
        super().__init__(base)
        self.wrapping, self.is_hurdle = {"zeros": kind}, kind == "hurdle"
        self.is_truncated = self.is_hurdle and base.discrete
        words = "chance that {} is zero" if self.is_hurdle else "chance of an extra zero in {}"
        self.parameters = (
            *(replace(p, moves_mean=p.moves_mean or self.is_truncated) for p in base.parameters),
            Parameter("zero", SHARE, moves_mean=True, words=words),
        )

    @property
    def key(self) -> Hashable:
        return super().key, self.is_hurdle

    @property
    def title(self) -> str:
        return f"{'Hurdle' if self.is_hurdle else 'Zero-inflated'} {self.base.noun}"

    def distribution(self, pm: Any, eta: Any, weight: Any, /, **given: Any) -> Any:
        switch, log = pm.math.switch, pm.math.log

        def logp(y: Any, eta: Any, weight: Any, zero: Any, **own: Any) -> Any:
            count, is_zero = self.base.distribution(pm, eta, weight, **own), pm.math.eq(y, 0)
            if not self.is_hurdle:
                # Each branch is fed only its own rows, or the other's overflow would spoil the slope.
                own_part = pm.logp(count, y, warn_rvs=False)
                of_zero = zero + (1 - zero) * pm.math.exp(switch(is_zero, own_part, 0.0))
                return log(switch(is_zero, of_zero, 1 - zero)) + switch(is_zero, 0.0, own_part)
            positive = pm.logp(count, switch(is_zero, 1, y), warn_rvs=False)
            if self.is_truncated:
                positive -= pm.math.log1mexp(pm.logp(count, 0 * y, warn_rvs=False))
            return log(switch(is_zero, zero, 1 - zero)) + switch(is_zero, 0.0, positive)

        return self.custom(pm, logp, eta, weight, given)

    def describe(self, eta: str, weight: str | None) -> str:
        given = ", given that it is above 0" if self.is_truncated else ""
        return f"0 with the chance zero, and else {self.base.describe(eta, weight)}{given}"

    def faults(self, y: Array, weight: Array, /) -> Iterator[Fault]:
        return self.base.faults(self._usable(y), weight)

    def check_totals(self, y: float, weight: float) -> str | None:
        return (
            None if y else "is zero in every row, which leaves no amount to model. Add more rows."
        )

    def baseline(self, observed: Observed) -> Baseline:
        share = float(observed.average(lambda y, offset: y == 0))

        def over_positives(function: Callable[..., Any]) -> Any:
            total = observed.average(lambda y, offset: function(self._usable(y), offset) * (y > 0))
            return total / (1 - share)

        own = replace(observed, average=over_positives) if self.is_hurdle else observed
        found, remedy = self.base.baseline(own), "Leave out zeros=, or use sample()."
        start = np.clip(share if self.is_hurdle else share / 2, _LEAST_START, 1 - _LEAST_START)
        none = f"zero goes to 0, since no response is zero. {remedy}"
        enough = f"zero goes to 0, since the {self.base.noun} has zeros enough of its own. {remedy}"
        edge = Edge(_EDGE / observed.count, 1.0, enough if share else none, rounding=(0.0, 1.0))
        return replace(
            found,
            parameters=found.parameters | {"zero": start},
            priors=found.priors | {"zero": Beta(1, 1)},
            edges=found.edges | {"zero": edge},
            no_estimate=None if share else none,
        )

    def _usable(self, y: Array) -> Array:
        """With a stand-in for the zeros that the base does not see."""
        return np.where(y == 0, 1.0, y) if self.is_hurdle else y

    def _at_zero(self, method: Callable[..., Any], eta: Array, own: Parameters) -> Any:
        """A count's kernel at zero is the log of its chance, since the constant vanishes there."""
        column = np.zeros(eta.shape[:1] + (1,) * (eta.ndim - 1))
        return method(column, eta, column + 1, **own)

    def _kept(self, eta: Array, own: Parameters) -> Array:
        """The share of the base's distribution that gets over the hurdle."""
        if not self.is_truncated:
            return np.ones(())
        with np.errstate(invalid="ignore"):
            return np.maximum(-np.expm1(self._at_zero(self.base.kernel, eta, own)), 1e-300)

    def kernel(self, y: Array, eta: Array, weight: Array, /, zero: Array, **own: Array) -> Array:
        rows = y.ravel() == 0
        share = inputs_of(rows, eta, {"zero": zero})["zero"]
        with np.errstate(divide="ignore"):
            if self.is_hurdle:  # whose zeros, often most of the rows, need nothing of the base
                found = np.empty(eta.shape)
                found[rows] = np.log(share)
                given = inputs_of(~rows, eta, own | {"zero": zero})
                found[~rows] = self._over_hurdle(y[~rows], eta[~rows], weight[~rows], **given)
                return found
            found = self.base.kernel(y, eta, weight, **own)
            of_zeros = np.log(share + (1 - share) * np.exp(found[rows]))
            found += np.log(1 - zero)
        found[rows] = of_zeros
        return found

    def _over_hurdle(
        self, y: Array, eta: Array, weight: Array, /, zero: Array, **own: Array
    ) -> Array:
        return self.base.kernel(y, eta, weight, **own) + np.log((1 - zero) / self._kept(eta, own))

    def constant(self, y: Array, weight: Array) -> Array:
        return np.where(y == 0, 0.0, self.base.constant(self._usable(y), weight))

    def derivatives(
        self, y: Array, eta: Array, weight: Array, /, zero: Array, **own: Array
    ) -> Derivatives:
        kernel, slopes, curvature = self.base.derivatives(self._usable(y), eta, weight, **own)
        is_zero = y == 0
        chance = np.zeros(()) if self.is_hurdle else np.exp(np.where(is_zero, kernel, 0.0))
        whole = np.where(is_zero, zero + (1 - zero) * chance, 1 - zero)
        # How far each row comes from the base.
        from_base = np.where(is_zero, (1 - zero) * chance / whole, 1.0)
        if self.is_truncated:
            at_zero = self._at_zero(self.base.derivatives, eta, own)
            odds = 1 / np.expm1(-at_zero.kernel)
            pull = odds * at_zero.slopes
            kernel, slopes = kernel + np.log1p(odds), slopes + pull
            curvature = (
                curvature + odds * at_zero.curvature - pull[:, None] * (pull + at_zero.slopes)
            )
        in_zero = np.where(is_zero, 1 - chance, -1.0) / whole
        both = np.empty((len(slopes) + 1, len(slopes) + 1, *kernel.shape))
        both[:-1, :-1] = from_base * (curvature - (1 - from_base) * slopes[:, None] * slopes)
        both[-1, :-1] = both[:-1, -1] = is_zero * slopes * chance / whole**2
        both[-1, -1] = in_zero**2
        return Derivatives(
            np.log(whole) + np.where(is_zero, 0.0, kernel),
            np.concatenate([from_base * slopes, in_zero[None]]),
            both,
        )

    def mean(self, eta: Array, /, zero: Array, **own: Array) -> Array:
        mean = self.base.mean(eta, **own) / self._kept(eta, own)
        return (1 - zero) * (np.maximum(mean, 1.0) if self.is_truncated else mean)

    def mean_over(self, eta: Array, sd: Array, /, zero: Array, **own: Array) -> Array:
        if self.is_truncated:
            return super().mean_over(eta, sd, zero=zero, **own)
        return (1 - zero) * self.base.mean_over(eta, sd, **own)

    def mean_slopes(self, eta: Array, /, zero: Array, **own: Array) -> Array:
        kept = self._kept(eta, own)
        mean, slopes = self.base.mean(eta, **own) / kept, self.base.mean_slopes(eta, **own) / kept
        if self.is_truncated:
            slopes += mean * (1 / kept - 1) * self._at_zero(self.base.derivatives, eta, own).slopes
        return np.concatenate([(1 - zero) * slopes, -mean[None]])

    def variance(self, eta: Array, weight: Array, /, zero: Array, **own: Array) -> Array:
        share, mean = (1 - zero) / self._kept(eta, own), self.base.mean(eta, **own)
        variance = self.base.variance(eta, weight, **own) * self.base.variance_unit(**own)
        return share * (variance + (1 - share) * mean**2)

    def simulate(
        self, rng: np.random.Generator, eta: Array, weight: Array, /, zero: Array, **own: Array
    ) -> Array:
        if isinstance(self.base, Counts) and self.is_hurdle:
            drawn = self.base.simulate_positive(rng, eta, **own)
        else:
            drawn = self.base.simulate(rng, eta, weight, **own)
        return np.where(rng.random(eta.shape) < zero, 0, drawn)

    def cdf(self, y: Array, eta: Array, weight: Array, /, zero: Array, **own: Array) -> Array:
        above = (1 - self.base.cdf(y, eta, weight, **own)) / self._kept(eta, own)
        return 1 - (1 - zero) * np.where(self.is_hurdle & (y == 0), 1.0, np.minimum(above, 1.0))

    def has_mass(self, y: Array, /) -> Array:
        return self.discrete | (y == 0)

    def sides(self, y: Array, /) -> Array:
        return BELOW * (self.is_hurdle & (y == 0))

    def quantile(
        self, share: Array, eta: Array, weight: Array, /, zero: Array, **own: Array
    ) -> Array:
        within = np.clip((share - zero) / np.maximum(1 - zero, 1e-300), 1e-300, None)
        with np.errstate(invalid="ignore"):
            return np.where(share > zero, self.base.quantile(within, eta, weight, **own), 0.0)

    def normal_scores(
        self, within: Array, y: Array, eta: Array, weight: Array, /, **given: Array
    ) -> Array:
        if self.discrete:
            return super().normal_scores(within, y, eta, weight, **given)
        share = self.cdf(y, eta, weight, **given) * np.where(y == 0, within, 1.0)
        return ndtri(np.clip(share, 1e-15, 1 - 1e-15))

    def rough_eta(self, y: Array, weight: Array) -> Array | None:
        return self.base.rough_eta(y, weight) if self.discrete else None

    def as_binary(self, X: Array, y: Array, weight: Array) -> Binary | None:
        if not self.is_hurdle:
            return self.base.as_binary(X, y, weight)
        # Zeros say nothing of eta. A truncated count of one lets it fall for ever.
        holds = (y[y > 0] > self.is_truncated) * 1.0
        return Binary(X[y > 0], holds, holds + 1)

    def further_events(self, y: Array) -> dict[str, Array]:
        return {"zero": y == 0}

    def one_sided(self, y: Array, weight: Array) -> dict[str, Array]:
        sides = {"only zeros": y, "no zeros": y == 0}
        return sides | ({"no count above 1": y > 1} if self.is_truncated else {})
