"""A continuous family, some of whose responses are known only to lie beyond their value."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from probreg.arrays import Array
from probreg.model.families.amounts import EXACT
from probreg.model.families.base import (
    ABOVE,
    BELOW,
    Baseline,
    Binary,
    Derivatives,
    Edge,
    Fault,
    Likelihood,
    Observed,
)
from probreg.model.layout import Parameters
from probreg.model.wrappers.base import Wrapper, inputs_of, of_rows
from probreg.numerics import differences

LIMITS = ("observed", "floor", "ceiling")
_COLLAPSED = 1e-9  # of the noise without predictors
# For a mean over a tail: shares of it that are exp(-depth), with Laguerre's weights.
_DEPTHS, _WEIGHTS = np.polynomial.laguerre.laggauss(16)
_NEAREST = 1e-15  # to 0 or 1, of a share that still has a quantile


class Censored(Wrapper):
    """Its means and quantiles are the base's. Its simulations keep to any floor and ceiling."""

    def __init__(self, base: Likelihood, limits: Mapping[str, Any]) -> None:
        super().__init__(base)
        self.known, self.options = {name: name for name in limits}, (*base.options, *limits)
        self.wrapping = {name: each for name, each in limits.items() if isinstance(each, float)}
        if "observed" in limits and base.ratios in ("ratios", "mean ratios"):
            self.ratios = "time ratios"

    @property
    def title(self) -> str:
        return f"Censored {self.base.noun}"

    @property
    def has_group_sampler(self) -> bool:
        return self.base.has_compiled_tails

    def _sides(self, y: Any, given: Parameters) -> dict[int, Any]:
        """The rows that are censored on each side that can have any; for arrays or symbols."""
        sides = {}
        if "floor" in self.known:
            sides[BELOW] = y <= given["floor"]
        if "ceiling" in self.known:
            sides[ABOVE] = y >= given["ceiling"]
        if "observed" in self.known:
            sides[ABOVE] = (given["observed"] < 1) | sides.get(ABOVE, np.False_)
        return sides

    def distribution(self, pm: Any, eta: Any, weight: Any, /, **given: Any) -> Any:
        def logp(y: Any, eta: Any, weight: Any, **given: Any) -> Any:
            def only(rows: Any) -> tuple[Any, Any, Parameters]:
                """Harmless inputs for the other rows, whose overflow would spoil the slope."""
                own = {n: pm.math.switch(rows, v, 1.0) for n, v in self.own(given).items()}
                return pm.math.switch(rows, y, 0.5), pm.math.switch(rows, eta, 0.0), own

            total, is_exact = 0.0, np.True_
            for side, rows in self._sides(y, given).items():
                limit, etas, own = only(rows)
                tail = self.base.stated_tail(pm, limit, etas, weight, side, **own)
                total, is_exact = total + pm.math.switch(rows, tail, 0.0), ~rows & is_exact
            value, etas, own = only(is_exact)
            exact = pm.logp(self.base.distribution(pm, etas, weight, **own), value, warn_rvs=False)
            return total + pm.math.switch(is_exact, exact, 0.0)

        return self.custom(pm, logp, eta, weight, given)

    def describe(self, eta: str, weight: str | None) -> str:
        places = {
            "observed": "where not observed",
            "floor": "at the floor",
            "ceiling": "at the ceiling",
        }
        where = " and ".join(places[name] for name in self.known)
        return f"{super().describe(eta, weight)}, censored {where}"

    def faults(self, y: Array, weight: Array, /, **known: Array) -> Iterator[Fault]:
        yield from self.base.faults(y, weight)
        floor, ceiling = (
            np.broadcast_to(known.get(n, s * np.inf), y.shape)
            for n, s in (("floor", -1), ("ceiling", 1))
        )
        crossed, under, over = floor >= ceiling, y < floor, y > ceiling
        yield Fault(crossed, "where the floor is not under the ceiling. Correct them.")
        remedy = "Write a censored value as its limit, or correct the limit."
        yield Fault(under, f"which is under its floor of {floor[under.argmax()]:.15g}. {remedy}")
        yield Fault(over, f"which is over its ceiling of {ceiling[over.argmax()]:.15g}. {remedy}")
        yield Fault(
            (y == floor) & (known.get("observed", 1) == 0),
            "which is its floor and is not observed either, so it says nothing. Leave it out.",
        )

    def baseline(self, observed: Observed) -> Baseline:
        """The recorded values understate the spread, and lie to one side of the centre."""

        def censored(y: Array, offset: Array, **known: Array) -> Array:
            sides = self._sides(y, known)
            return np.array([sides.get(side, np.zeros(len(y))) for side in (BELOW, ABOVE)], float)

        below, above = observed.average(censored)
        exact = 1 - below - above
        least = max(exact, 1 / observed.count)
        found = self.base.baseline(
            replace(
                observed,
                unit=observed.unit / np.sqrt(least),
                average=lambda function: observed.average(
                    lambda y, offset, **_: function(y, offset)
                ),
            )
        )
        collapses = {
            each.name: Edge(
                _COLLAPSED * found.parameters[each.name],
                np.inf,
                f"{each.name} goes to zero, {EXACT}",
            )
            for each in self.parameters
            if each.is_noise
        }
        every = "every response is censored, so nothing sets their scale. Check "
        every += " and ".join(f"{name}=" for name in self.known)
        every += ", or use sample() with priors you believe."
        return replace(
            found,
            eta=found.eta + found.unit * float(np.log((least + above) / (least + below))),
            edges=collapses | found.edges,
            no_estimate=every if exact * observed.count < 0.5 else None,
        )

    def _tails(self, y: Array, eta: Array, weight: Array, given: Parameters) -> Iterator[Any]:
        """For each side: its rows, and their y, eta, weight and the base's parameters."""
        for side, mask in self._sides(y, given).items():
            if (rows := mask.ravel()).any():
                yield (
                    side,
                    rows,
                    of_rows(rows, eta, y, eta, weight),
                    inputs_of(rows, eta, self.own(given)),
                )

    def kernel(self, y: Array, eta: Array, weight: Array, /, **given: Array) -> Array:
        with np.errstate(over="ignore", divide="ignore"):
            found = self.base.loglik(y, eta, weight, **self.own(given))
            for side, rows, (limits, etas, weights), own in self._tails(y, eta, weight, given):
                found[rows] = self.base.log_tail(limits, etas, weights, side, **own)
        return found

    def derivatives(self, y: Array, eta: Array, weight: Array, /, **given: Array) -> Derivatives:
        kernel, slopes, curvature = super().derivatives(y, eta, weight, **given)
        kernel += self.base.constant(y, weight)
        for side, rows, (limits, etas, weights), own in self._tails(y, eta, weight, given):
            tail = tail_of(self.base, limits, weights, side)
            scales = scales_of(self.base, etas, weights, own)
            found = differences.expansion(tail, [etas, *own.values()], scales)
            kernel[rows], slopes[:, rows], curvature[:, :, rows] = found
        return Derivatives(kernel, slopes, curvature)

    def noise_on_eta(self, mean: float, /, **given: Array) -> Array | float | None:
        return self.base.noise_on_eta(mean, **self.own(given))

    def mean_over(self, eta: Array, sd: Array, /, **given: Array) -> Array:
        return self.base.mean_over(eta, sd, **self.own(given))

    def variance_unit(self, **given: Array) -> Array | float:
        return self.base.variance_unit(**self.own(given))

    def simulate(
        self, rng: np.random.Generator, eta: Array, weight: Array, /, **given: Array
    ) -> Array:
        drawn = super().simulate(rng, eta, weight, **given)
        return np.clip(drawn, given.get("floor", -np.inf), given.get("ceiling", np.inf))

    def log_tail(self, y: Array, eta: Array, weight: Array, side: int, /, **given: Array) -> Array:
        return self.base.log_tail(y, eta, weight, side, **self.own(given))

    def has_mass(self, y: Array, /, **known: Array) -> Array:
        return np.any([*self._sides(y, known).values()], axis=0)

    def sides(self, y: Array, /, **known: Array) -> Array:
        return np.sum([side * rows for side, rows in self._sides(y, known).items()], axis=0)

    def completed(self, y: Array, eta: Array, weight: Array, /, **given: Array) -> Array:
        found = np.array(np.broadcast_to(y, eta.shape))
        for side, rows, (limits, etas, weights), own in self._tails(y, eta, weight, given):
            found[rows] = mean_beyond(self.base, limits, etas, weights, side, own)
        return found

    def normal_scores(
        self, within: Array, y: Array, eta: Array, weight: Array, /, **given: Array
    ) -> Array:
        """A censored row takes a place at random within its tail."""
        scores, luck = (
            self.base.normal_scores(within, y, eta, weight, **self.own(given)),
            within,
        )
        for side, rows, (limits, etas, weights), own in self._tails(y, eta, weight, given):
            with np.errstate(divide="ignore"):
                share = luck[rows] * np.exp(self.base.log_tail(limits, etas, weights, side, **own))
            scores[rows] = -side * ndtri(np.maximum(share, _NEAREST))
        return scores

    def rough_eta(self, y: Array, weight: Array) -> Array | None:
        return self.base.rough_eta(y, weight)

    def as_binary(self, X: Array, y: Array, weight: Array, **known: Array) -> Binary:
        # A censored row lets eta go to its side for ever. Any other holds it on both.
        sides = self._sides(y, known)
        return Binary(
            X,
            np.where(sides.get(BELOW, False), 0.0, np.ones(len(y))),
            2.0 - self.has_mass(y, **known),
        )

    def one_sided(self, y: Array, weight: Array, **known: Array) -> dict[str, Array]:
        return {"only censored rows": ~self.has_mass(y, **known)}


def tail_of(family: Likelihood, y: Array, weight: Array, side: int) -> differences.Function:
    """The log of the tail's chance, as a function of eta and then each parameter."""
    names = [each.name for each in family.parameters]
    return lambda eta, *others: family.log_tail(y, eta, weight, side, **dict(zip(names, others)))


def scales_of(family: Likelihood, eta: Array, weight: Array, own: Parameters) -> list[Array]:
    """For the same inputs, a change over which a tail bends."""
    noise = family.noise_on_eta(family.mean(eta, **own), **own)
    assert noise is not None
    sd = np.sqrt(noise / weight)
    return [sd if family.is_location else np.fmin(sd, 1.0), *own.values()]


def mean_beyond(
    family: Likelihood, y: Array, eta: Array, weight: Array, side: int, own: Parameters
) -> Array:
    """The expected response, given that it lies on that side of y."""
    with np.errstate(divide="ignore"):
        tail, total = np.exp(family.log_tail(y, eta, weight, side, **own)), np.zeros(eta.shape)
    for depth, share in zip(_DEPTHS, _WEIGHTS):
        beyond = np.clip(tail * np.exp(-depth), _NEAREST, 1 - _NEAREST)
        value = family.quantile(1 - beyond if side == ABOVE else beyond, eta, weight, **own)
        total += share * side * np.maximum(side * value, side * y)
    return total
