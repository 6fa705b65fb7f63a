"""A `Family` as the numerics see it: what its statement does not say is found by trying it."""

import functools
import inspect
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
from scipy.special import logit

from probreg.arrays import Array
from probreg.compat.pymc import is_distribution, pt, pytensor
from probreg.errors import NoMeanError, OptionError, listing
from probreg.model.families.base import Baseline, Edge, Fault, Observed
from probreg.model.layout import Parameter, Parameters
from probreg.model.own_family import Family
from probreg.model.priors.distributions import frozen, range_of
from probreg.model.ranges import POSITIVE, REAL, SHARE
from probreg.model.statement.from_graph import FromGraph

_EDGE = 1e-6  # of a share, or of a positive parameter's usual size
_FAR = 20.0  # a log-density
_EXAMPLE = "such as lambda eta: pm.Poisson.dist(pm.math.exp(eta))"


class Own(FromGraph):
    options: tuple[str, ...] = ("offset", "frequencies", "exposure")
    ratios = "exponentials"

    def __init__(self, stated: Family) -> None:
        self.stated, self.name, self.priors = stated, stated.name, dict(stated.parameters or {})
        self.parameters = tuple(
            Parameter(name, range_of(prior) or REAL, moves_mean=True)
            for name, prior in self.priors.items()
        )
        self.known = {name: f"column {name}" for name in stated.columns or ()}
        self.options = (*self.options, *self.known.values())
        self.discrete = np.dtype(self._row().distribution.dtype).kind in "iub"
        if self.discrete and not self.parameters:
            self.overdispersed_alternative = "negative_binomial"
        self.known_to_mean = self._behind_the_mean() if self.known else ()

    def _behind_the_mean(self) -> tuple[str, ...]:
        """By trial, since the graph of a mean takes its shape from every input."""
        etas, usual = np.array([0.3, 0.7, 1.4]), self._usual
        try:
            with np.errstate(all="ignore"):
                plain = self.mean(etas, **usual)
                moved = {
                    n: self.mean(etas, **usual, **{n: np.array([0, 0.4, 3])}) for n in self.known
                }
        except NoMeanError:
            return tuple(self.known)
        return tuple(name for name, mean in moved.items() if not np.array_equal(mean, plain))

    @property
    def columns(self) -> dict[str, str]:
        return {option: name for name, option in self.known.items()}

    @property
    def key(self) -> Hashable:
        return self.stated

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]

    def distribution(self, pm: Any, eta: Any, weight: Any, /, **parameters: Any) -> Any:
        called = f"The function of the family {self.name!r}"
        if unstated := [
            name for name in _needs(self.stated.distribution) if name not in parameters
        ]:
            raise OptionError(
                f"{called} takes {listing(unstated)}, with no prior. Give pr.Family one for each, "
                f"as in parameters={{{unstated[0]!r}: pr.Exponential(1)}} for a positive number, "
                "or pr.Beta(2, 2) for a share. For a column of the table, name it in columns=."
            )
        try:
            distribution = self.stated.distribution(eta, **parameters)
        except Exception as error:  # whatever the user's code raises
            raise OptionError(
                f"{called} failed on ({', '.join(['eta', *parameters])}): {error} It must take "
                f"those, and return a distribution made by .dist, {_EXAMPLE}."
            ) from error
        if not is_distribution(distribution):
            raise OptionError(
                f"{called} returned {distribution!r}, which is no PyMC distribution. Return one "
                f"made by .dist, {_EXAMPLE}."
            )
        if distribution.ndim != eta.ndim:
            raise OptionError(
                f"{called} must give one number for each eta. Leave out shape= and size=, and use "
                "a distribution of one variable."
            )
        if eta not in pytensor.graph.ancestors([distribution]):
            raise OptionError(f"{called} does not use eta, so no predictor could matter.")
        return distribution

    def stated_mean(self, distribution: Any, eta: Any, parameters: dict[str, Any]) -> Any:
        if self.stated.mean is None:
            return super().stated_mean(distribution, eta, parameters)
        try:
            return pt.as_tensor_variable(self.stated.mean(eta, **parameters))
        except Exception as error:
            raise OptionError(
                f"The mean= of the family {self.name!r} failed: {error} It must take the same "
                "arguments as its distribution, and use pm.math."
            ) from error

    def describe(self, eta: str, weight: str | None) -> str:
        return f"{self.name}({', '.join([eta, *self.priors, *self.known])})"

    @functools.cached_property
    def _usual(self) -> Parameters:
        """Each prior's median."""
        medians = {name: frozen(prior) for name, prior in self.priors.items()}
        return {n: np.float64(0.0 if d is None else d.ppf(0.5)) for n, d in medians.items()}

    def _at_scale(self, unit: float) -> Parameters:
        """With each positive parameter in the response's units, as a scale is."""
        positive = [each.name for each in self.parameters if each.range == POSITIVE]
        return self._usual | dict.fromkeys(positive, np.float64(unit))

    def faults(self, y: Array, weight: Array, /, **known: Array) -> Iterator[Fault]:
        outside = f"which the family {self.name!r} cannot give. Correct it, or change the family."
        if self.discrete:
            yield Fault(y % 1 != 0, f"not a whole number, {outside}")
        with np.errstate(all="ignore"):
            guesses = [np.nan_to_num(eta, posinf=0, neginf=0) for eta in _links(y)]
        possible = [
            np.isfinite(self.kernel(y, eta, weight, **self._usual, **known)) for eta in guesses
        ]
        yield Fault(~np.any(possible, axis=0), outside)

    def baseline(self, observed: Observed) -> Baseline:
        """The best of some usual links and scales, moved to where the likelihood is highest."""
        from scipy.optimize import minimize_scalar

        def height(eta: float, parameters: Parameters) -> float:
            found = observed.average(
                lambda y, offset, **known: self.kernel(
                    y, eta + offset, np.ones(len(y)), **parameters, **known
                )
            )
            return float(found) if np.isfinite(found) else -np.inf

        with np.errstate(all="ignore"):
            links = _links(np.asarray(observed.centre + observed.offset))
        etas = [float(eta) - observed.offset for eta in links if np.isfinite(eta)]
        tried = [(eta, p) for p in (self._usual, self._at_scale(observed.unit)) for eta in etas]
        start, parameters = max(tried, key=lambda pair: height(*pair))
        # Every fit needs them, so a density that has none is refused before any search.
        self.derivatives(np.zeros(2), np.full(2, start), np.ones(2), **parameters)
        unit = observed.unit if self._is_location(observed, start, parameters) else 1.0
        best = minimize_scalar(
            lambda step: -max(height(start + unit * step, parameters), -1e300),
            bounds=(-5, 5),
            options={"xatol": 1e-4},
        )
        eta = start + unit * best.x if -best.fun > height(start, parameters) else start
        return Baseline(
            eta=eta,
            unit=unit,
            parameters=parameters,
            priors=self.priors,
            edges=self._edges(parameters),
        )

    def _is_location(self, observed: Observed, eta: float, parameters: Parameters) -> bool:
        """Whether eta is in the response's units: moving both alike then changes nothing."""
        y = observed.centre + observed.offset + observed.unit * np.array([[0.0, 1.0], [1.0, 2.0]])
        etas = eta + observed.offset + observed.unit * np.array([[0.0, 0.0], [1.0, 1.0]])
        before, after = self.kernel(y, etas, np.ones(y.shape), **parameters)
        same = np.isfinite(before) & np.isclose(before, after, rtol=1e-6)
        return not self.discrete and bool(same.any())

    def fingerprint(self, parameters: Parameters) -> list[float]:
        """Mean log-densities over a fixed grid, which tell one statement from another."""
        sizes = np.logspace(-3, 6, 500)
        y = np.unique(np.concatenate([-sizes.round(), sizes.round(), -sizes, sizes]))
        y = y[y % 1 == 0] if self.discrete else y
        with np.errstate(all="ignore"):
            etas = [np.nan_to_num(eta, posinf=0, neginf=0) for eta in _links(y)]
            found = [
                self.kernel(y, eta, np.ones(len(y)), **self._usual | parameters) for eta in etas
            ]
        # Far in a tail, versions of PyMC round differently.
        found = [np.nan_to_num(each, nan=-_FAR).clip(-_FAR, _FAR) for each in found]
        return np.mean(found, axis=1).tolist()

    def _edges(self, usual: Parameters) -> dict[str, Edge]:
        edges = {}
        for each in self.parameters:
            why = (
                f"{each.name} goes to the edge of its range ({each.range.words}). Use a family "
                "without it, or sample()."
            )
            if each.range == SHARE:
                edges[each.name] = Edge(_EDGE, 1 - _EDGE, why, rounding=(0.0, 1.0))
            elif each.range == POSITIVE:
                sizes = float(usual[each.name]), float(self._usual[each.name])
                edges[each.name] = Edge(_EDGE * min(sizes), max(sizes) / _EDGE, why)
        return edges


def _needs(function: Callable[..., Any]) -> list[str]:
    """The arguments after eta that have no default."""
    others = list(inspect.signature(function).parameters.values())[1:]
    named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return [each.name for each in others if each.kind in named and each.default is each.empty]


def _links(mean: Array) -> list[Array]:
    return [np.zeros_like(mean), mean, np.log(mean), -np.log(mean), logit(mean)]
