"""What a family says about itself. Nothing outside this folder asks which family it has.

A family states one row's distribution in PyMC, and everything can be derived from that
(`statement/from_graph.py`). A built-in family also has a twin in NumPy, so that classical fits and
saved fits need no PyMC. Whatever uses both checks the twin against the statement.

Throughout, `eta` is the linear predictor, `weight` is a row's precision or trials, and the other
parameters come by name, as does whatever else is `known` of each row. All broadcast as rows
[by draws], and then any axis of their own.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, roots_hermitenorm

from probreg.arrays import Array
from probreg.model.layout import Layout, Parameter, Parameters
from probreg.model.priors.distributions import Prior

BELOW, ABOVE = -1, 1  # the sides of a distribution
TILE, TILE_ROWS = 256, 512  # draws and rows scored at once: about a core's cache
_MOST_NODES = 100


class Derivatives(NamedTuple):
    """Of each row's kernel, in its inputs: each entry of eta, then each other parameter."""

    kernel: Array
    slopes: Array  # inputs by rows
    curvature: Array  # minus the second derivatives: inputs by inputs by rows


class Fault(NamedTuple):
    """Responses that a family cannot have."""

    rows: Array
    why: str


class Binary(NamedTuple):
    """Rows of a logistic regression whose MLE is finite exactly when the family's is."""

    X: Array
    y: Array
    trials: Array


@dataclass(frozen=True)
class Observed:
    """What a family may ask of the data, to set its defaults. Frequencies count."""

    centre: float  # the mean of y minus the offset
    unit: float  # its sd, or without an intercept its root mean square
    offset: float  # the mean offset
    weight: float  # the mean weight
    count: int
    average: Callable[[Callable[..., Any]], Any]  # of a function of y, the offset and the known


@dataclass(frozen=True)
class Edge:
    """Where a parameter has in effect left its range, so that there is no estimate."""

    low: float
    high: float
    why: str
    # How far a search may follow it, if that is farther: one row may lie past the edge by right.
    rounding: tuple[float, float] | None = None


@dataclass(frozen=True)
class Baseline:
    """The model without predictors, which scales the default priors and starts each search."""

    eta: float
    unit: float = 1.0  # a large change in eta
    noise: float = 1.0  # the scale of the response around eta, where no parameter is that
    parameters: Parameters = field(default_factory=dict)
    priors: dict[str, Prior] = field(default_factory=dict)
    edges: dict[str, Edge] = field(default_factory=dict)
    no_estimate: str | None = None  # why the likelihood has no maximum, whatever the terms


class Likelihood(ABC):
    name: str
    is_named_after_someone = False
    parameters: tuple[Parameter, ...] = ()

    # The response and the options.
    options: tuple[str, ...] = ("offset", "frequencies")
    needs_option: str | None = None
    weight_option: str | None = None  # the option that gives `weight`
    known: Mapping[str, str] = {}  # a row's further inputs, each with the option that gives it
    known_to_mean: tuple[str, ...] = ()  # those of them that every prediction needs
    wrapping: Mapping[str, Any] = {}  # its options that are no columns
    discrete = False
    is_share = False  # its mean lies between 0 and 1
    has_event = False  # the response is an event or not, or counts events among trials
    even_odds = 0.0  # the eta at which an event has a probability of a half
    has_levels = False  # the response is one of several labels, each with its probability
    levels: tuple[Any, ...] = ()  # those labels, in order
    needs_order = False  # of those labels
    ratios: str | None = None  # what the exponential of a coefficient is, if anything
    is_location = False  # eta is in the response's own units

    # What lets a method or a shortcut apply.
    has_twin = True
    normal_noise = False  # y is eta plus normal noise of variance `variance_unit` / weight
    is_normal = False  # and so is its likelihood, so that effects are integrated out exactly
    least_squares = False  # the rows count only through their number and their squared errors
    pools_trials = False  # equal rows can be added up into counts
    has_firth = False
    has_proportional_hazards = False
    at_edge: str | None = None  # the family that it becomes as its last parameter goes to zero
    overdispersed_alternative: str | None = None
    has_many_peaks = False  # which `other_starts` then looks for
    has_canonical_link = False  # then the observed information in eta is the expected
    has_compiled_tails = False  # for the group sampler
    # The kernel's fourth derivative at eta + t is at most its curvature at eta, times exp|t|.
    has_bounded_expansion = False
    max_curvature: float | None = None  # of the kernel in eta, for a unit weight
    classical_note: str | None = None  # how the classical errors differ from the MLE's
    pearson_dispersion: str | None = None  # the parameter that the classical fit takes by moments

    @property
    def key(self) -> Hashable:
        """Equal for families that have the same graph."""
        return type(self)

    @property
    def columns(self) -> dict[str, str]:
        """The options that it sets itself, with their columns."""
        return {}

    @property
    def bare(self) -> "Likelihood":
        """Without zeros, censoring or known errors."""
        return self

    @property
    def has_group_sampler(self) -> bool:
        return self.has_twin and (self.needs_order or not self.has_levels)

    @property
    def title(self) -> str:
        return self.name.replace("_", " ").capitalize()

    @property
    def noun(self) -> str:
        """Its title, within a sentence."""
        return self.title if self.is_named_after_someone else self.title.lower()

    def fingerprint(self, parameters: Parameters) -> list[float]:
        """Numbers by which a saved fit knows its family, where the name does not settle it."""
        return []

    def with_levels(self, levels: Sequence[Any]) -> "Likelihood":
        """This family for a response with these labels, if it has levels."""
        return self

    def layout(self, columns: tuple[str, ...]) -> Layout:
        return Layout(columns, self.parameters)

    @abstractmethod
    def distribution(self, pm: Any, eta: Any, weight: Any, /, **parameters: Any) -> Any:
        """The statement: the response's distribution in PyMC. `weight` is None if not given."""

    @abstractmethod
    def describe(self, eta: str, weight: str | None) -> str:
        """The distribution in words, given those for eta and the weight."""

    @abstractmethod
    def baseline(self, observed: Observed) -> Baseline: ...

    def faults(self, y: Array, weight: Array, /, **known: Array) -> Iterator[Fault]:
        return iter(())

    def check_totals(self, y: float, weight: float) -> str | None:
        """Why responses that add up to this leave nothing to model, if they do."""
        return None

    def stated_tail(
        self, pm: Any, y: Any, eta: Any, weight: Any, side: int, /, **given: Any
    ) -> Any:
        """`log_tail` in PyMC."""
        raise NotImplementedError

    # The twin.

    @abstractmethod
    def kernel(self, y: Array, eta: Array, weight: Array, /, **parameters: Array) -> Array:
        """Each row's log-likelihood, without its `constant`."""

    def constant(self, y: Array, weight: Array) -> Array:
        """The part of each row's log-likelihood that depends on no parameter."""
        return np.zeros(y.shape)

    def loglik(self, y: Array, eta: Array, weight: Array, /, **parameters: Array) -> Array:
        return self.kernel(y, eta, weight, **parameters) + self.constant(y, weight)

    def summed_kernels(
        self, X: Array, y: Array, weight: Array, frequency: Array, coefs: Array
    ) -> Array | None:
        """A faster way to the sum over rows, at each column of `coefs`; None if there is none."""
        return None

    @abstractmethod
    def derivatives(
        self, y: Array, eta: Array, weight: Array, /, **parameters: Array
    ) -> Derivatives: ...

    def relative_curvature_slope(self, eta: Array, /) -> Array:
        """The derivative of the log of the curvature. Needed only for a bounded expansion."""
        raise NotImplementedError

    @abstractmethod
    def mean(self, eta: Array, /, **parameters: Array) -> Array:
        """For one trial; with levels, the probability of each along a last axis."""

    def mean_over(self, eta: Array, sd: Array, /, **parameters: Array) -> Array:
        """The mean over etas that are normal around these."""
        # Enough for a logistic's mean to five digits.
        nodes, weights = normal_nodes(
            int(min(4 + 4 * np.nanmax(sd, initial=0) ** 1.5, _MOST_NODES))
        )
        total: Any = 0.0
        for node, weight in zip(nodes, weights):
            total += weight * self.mean(eta + sd * node, **parameters)
        return total

    def noise_on_eta(self, mean: Any, /, **parameters: Array) -> Array | float | None:
        """The variance that one observation adds on eta's scale, given the mean response."""
        return None

    @abstractmethod
    def mean_slopes(self, eta: Array, /, **parameters: Array) -> Array:
        """The derivatives of `mean`, by inputs as in `Derivatives`."""

    @abstractmethod
    def variance(self, eta: Array, weight: Array, /, **parameters: Array) -> Array:
        """Of `as_mean`."""

    def variance_unit(self, **parameters: Array) -> Array | float:
        """What `variance` leaves out, as R's Pearson residuals do."""
        return 1.0

    @abstractmethod
    def simulate(
        self, rng: np.random.Generator, eta: Array, weight: Array, /, **parameters: Array
    ) -> Array:
        """Draw one response for each eta."""

    def as_mean(self, y: Array, weight: Array) -> Array:
        """A response on the scale of `mean`."""
        return y

    def cdf(self, y: Array, eta: Array, weight: Array, /, **parameters: Array) -> Array:
        raise NotImplementedError

    def log_tail(self, y: Array, eta: Array, weight: Array, side: int, /, **given: Array) -> Array:
        """The log of the chance of a response on that side of y. Censoring needs it."""
        raise NotImplementedError

    def has_mass(self, y: Array, /, **known: Array) -> Array:
        """The rows whose likelihood is a probability, and not a density."""
        return np.full(y.shape, self.discrete)

    def sides(self, y: Array, /, **known: Array) -> Array:
        """`BELOW` or `ABOVE` for a row that stands for all to that side of some point; else 0."""
        return np.zeros(y.shape)

    def completed(self, y: Array, eta: Array, weight: Array, /, **parameters: Array) -> Array:
        """As `as_mean`, with each censored response replaced by its expected value."""
        return self.as_mean(y, weight)

    def quantile(self, share: Array, eta: Array, weight: Array, /, **parameters: Array) -> Array:
        """Needed only of a continuous family."""
        raise NotImplementedError

    def replicas(self, etas: Array, weight: Array, /, **parameters: Array) -> Array:
        """A continuous response for each row and draw, the same on every call.

        The errors are evenly spread and shared by all rows, so that a row's interval depends
        neither on chance nor on the rows beside it.
        """
        return self.quantile(_shuffled_shares(etas.shape[1]), etas, weight, **parameters)

    def normal_scores(
        self, within: Array, y: Array, eta: Array, weight: Array, /, **parameters: Array
    ) -> Array:
        """Residuals that are standard normal if the model is right.

        `within` places each row in its share of the distribution, where that has a mass: at random.
        """
        share = self.cdf(y, eta, weight, **parameters)
        if self.discrete:
            below = np.where(y > 0, self.cdf(np.maximum(y - 1, 0), eta, weight, **parameters), 0)
            share = below + within * (share - below)
        return ndtri(np.clip(share, 1e-15, 1 - 1e-15))

    def deviance(self, y: Array, eta: Array, weight: Array, /, **parameters: Array) -> Array:
        """Each row's, as in R; NaN if the family has none."""
        return np.full(y.shape, np.nan)

    # The classical fit.

    def rough_eta(self, y: Array, weight: Array) -> Array | None:
        """A guess from each row alone, whose least-squares fit starts IRLS."""
        return None

    def information(self, eta: Array, weight: Array, /, **parameters: Array) -> Array | None:
        """The expected curvature in eta, if the classical errors use it and not the observed."""
        return None

    def other_starts(self, X: Array, y: Array, weight: Array) -> list[tuple[Array, Parameters]]:
        """Coefficients and parameters near each peak of the likelihood."""
        return []

    def as_binary(self, X: Array, y: Array, weight: Array, **known: Array) -> Binary | None:
        """For the test of separation; None if the family cannot separate."""
        return None

    def further_events(self, y: Array) -> dict[str, Array]:
        """For a parameter that is a chance: the rows whose likelihood rises with it."""
        return {}

    def one_sided(self, y: Array, weight: Array, **known: Array) -> dict[str, Array]:
        """What each row has, keyed by words for a factor's level at which no row has it."""
        return {}


@functools.cache
def normal_nodes(count: int) -> tuple[Array, Array]:
    """Gauss-Hermite nodes for a standard normal, and their weights."""
    nodes, weights = roots_hermitenorm(count)
    return nodes, weights / weights.sum()


@functools.lru_cache(maxsize=2)
def _shuffled_shares(count: int) -> Array:
    return np.random.default_rng(0).permutation((np.arange(count) + 0.5) / count)


def of_eta(kernel: Array, slope: Array, curvature: Array) -> Derivatives:
    """The derivatives of a family without other parameters."""
    return Derivatives(kernel, slope[None], curvature[None, None])


def gathered(kernel: Array, slopes: list[Array], upper: list[list[Array]]) -> Derivatives:
    """Derivatives from lists; row j of `upper` starts at the curvature's diagonal."""
    curvature = np.empty((len(slopes), len(slopes), *kernel.shape))
    for j, row in enumerate(upper):
        for k, entry in enumerate(row, start=j):
            curvature[j, k] = curvature[k, j] = entry
    return Derivatives(kernel, np.array(slopes), curvature)


def only_in_eta(slope: Array, others: int) -> Array:
    """The slopes of a mean that no other parameter moves."""
    return np.concatenate([slope[None], np.zeros((others, *slope.shape))])
