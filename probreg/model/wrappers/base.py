"""A family that is made from another, and by default answers as that one does."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.model.families.base import Baseline, Derivatives, Fault, Likelihood, Observed
from probreg.model.layout import Parameters

_INHERITED = (
    "name", "parameters", "options", "weight_option", "discrete", "is_share", "ratios",
    "is_location", "normal_noise", "at_edge", "overdispersed_alternative",
)  # fmt: skip


class Wrapper(Likelihood):
    def __init__(self, base: Likelihood) -> None:
        self.base = base
        for trait in _INHERITED:
            setattr(self, trait, getattr(base, trait))

    @property
    def bare(self) -> Likelihood:
        return self.base

    @property
    def key(self) -> Hashable:
        return type(self), self.base.key, tuple(self.known)

    def own(self, parameters: Parameters) -> Parameters:
        """Those of the base."""
        return {each.name: parameters[each.name] for each in self.base.parameters}

    def custom(
        self, pm: Any, logp: Callable[..., Any], eta: Any, weight: Any, given: Parameters
    ) -> Any:
        """The distribution with the density `logp(y, eta, weight, **given)`; the twin simulates."""
        names, has_weight = list(given), weight is not None

        def density(y: Any, eta: Any, *rest: Any) -> Any:
            return logp(y, eta, rest[-1] if has_weight else None, **dict(zip(names, rest)))

        def random(*inputs: Array, rng: np.random.Generator, size: Any) -> Array:
            shape = np.broadcast_shapes(*map(np.shape, inputs)) if size is None else tuple(size)
            eta, *rest = (np.broadcast_to(each, shape) for each in inputs)
            weight = rest[-1] if has_weight else np.ones(shape)
            return self.simulate(rng, eta, weight, **dict(zip(names, rest)))

        return pm.CustomDist.dist(
            eta,
            *given.values(),
            *([weight] if has_weight else []),
            logp=density,
            random=random,
            class_name=self.title.title().replace(" ", "").replace("-", ""),
            dtype="int64" if self.discrete else eta.dtype,
        )

    def distribution(self, pm: Any, eta: Any, weight: Any, /, **given: Any) -> Any:
        return self.base.distribution(pm, eta, weight, **self.own(given))

    def describe(self, eta: str, weight: str | None) -> str:
        return self.base.describe(eta, weight)

    def baseline(self, observed: Observed) -> Baseline:
        return self.base.baseline(observed)

    def faults(self, y: Array, weight: Array, /, **known: Array) -> Iterator[Fault]:
        return self.base.faults(y, weight)

    def kernel(self, y: Array, eta: Array, weight: Array, /, **given: Array) -> Array:
        return self.base.kernel(y, eta, weight, **self.own(given))

    def derivatives(self, y: Array, eta: Array, weight: Array, /, **given: Array) -> Derivatives:
        return self.base.derivatives(y, eta, weight, **self.own(given))

    def mean(self, eta: Array, /, **given: Array) -> Array:
        return self.base.mean(eta, **self.own(given))

    def mean_slopes(self, eta: Array, /, **given: Array) -> Array:
        return self.base.mean_slopes(eta, **self.own(given))

    def variance(self, eta: Array, weight: Array, /, **given: Array) -> Array:
        return self.base.variance(eta, weight, **self.own(given))

    def simulate(
        self, rng: np.random.Generator, eta: Array, weight: Array, /, **given: Array
    ) -> Array:
        return self.base.simulate(rng, eta, weight, **self.own(given))

    def cdf(self, y: Array, eta: Array, weight: Array, /, **given: Array) -> Array:
        return self.base.cdf(y, eta, weight, **self.own(given))

    def quantile(self, share: Array, eta: Array, weight: Array, /, **given: Array) -> Array:
        return self.base.quantile(share, eta, weight, **self.own(given))


def of_rows(rows: Array, like: Array, *values: Any) -> list[Any]:
    """Some rows of each value that has an axis of rows, as `like` does. Constants stay whole."""
    return [
        each[rows] if np.ndim(each) == like.ndim and len(each) == len(like) else each
        for each in values
    ]


def inputs_of(rows: Array, eta: Array, given: Parameters) -> Parameters:
    return dict(zip(given, of_rows(rows, eta, *given.values())))
