"""What a fit knows of its parameters and effects, and so predicts: as a covariance, or as draws.

A row takes its levels' own effects, or else those of a new group. There may be no effects at all.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.errors import NoMeanError, warn
from probreg.inference.uncertainty.scales import Scale
from probreg.model.families.base import Likelihood
from probreg.model.layout import Layout
from probreg.model.predictors import Inputs, Predictors
from probreg.model.ranges import Range
from probreg.numerics.rows import Block


class Uncertainty(ABC):
    layout: Layout
    values: Array  # the estimate of every parameter
    root: Array  # root @ root.T is their covariance; kept as a root, since x'Vx would cancel
    has_draws = False

    @property
    @abstractmethod
    def estimate(self) -> Predictors:
        """At `values`, with the estimates of any effects."""

    @property
    @abstractmethod
    def block_rows(self) -> int:
        """How many rows to answer for at once."""

    @property
    def se(self) -> Array:
        return np.linalg.norm(self.root, axis=1)

    @property
    def covariance(self) -> Array:
        return self.root @ self.root.T

    @abstractmethod
    def interval(self, level: float) -> Array:
        """Parameters by lower and upper."""

    def doubt_level(self, level: float) -> None:  # noqa: B027
        """Warn if the interval of a coefficient, a mean or an effect cannot reach this level."""

    @abstractmethod
    def effect_summary(self, level: float) -> Array:
        """Group effects by estimate, se, lower and upper."""

    @abstractmethod
    def drawn(self) -> Predictors:
        """Plausible effects, with parameters that go with them; the same on every call."""

    def eta(self, block: Block) -> Array:
        """Each row's, at the estimate."""
        return self.estimate.eta(block)

    @abstractmethod
    def some_etas(self, block: Block, count: int) -> Inputs:
        """Rows by plausible etas, and the other parameters that go with each column."""

    @abstractmethod
    def mean(self, scale: Scale, block: Block) -> Array:
        """Each row's predicted mean."""

    @abstractmethod
    def log_density(self, family: Likelihood, block: Block) -> Array:
        """Of each row's response: at an estimate, or on average over the draws."""

    @abstractmethod
    def mean_with_interval(self, scale: Scale, block: Block, level: float) -> Array:
        """Rows [by levels] by estimate, lower and upper."""

    @abstractmethod
    def observation_interval(self, scale: Scale, block: Block, level: float) -> Array:
        """Rows by lower and upper."""

    def predict(self, scale: Scale, block: Block, level: float, noisy: bool) -> Array:
        """Estimate, lower and upper: of the mean, or with noise of an observation."""
        with np.errstate(invalid="ignore", over="ignore"):  # far out, a mean can be infinite
            if not noisy:
                return self.mean_with_interval(scale, block, level)
            try:
                expected = self.mean(scale, block) * block.extras.get("trials", 1.0)
            except NoMeanError as error:  # the interval is simulated, and needs none
                warn(f"The estimates are NaN, and only the intervals are given. {error}")
                expected = np.full(len(block), np.nan)
            return np.column_stack([expected, self.observation_interval(scale, block, level)])

    # A quantity is a function of the parameters, held as an array that can be added and scaled.

    @abstractmethod
    def parameter(self, position: int) -> Array:
        """As a quantity."""

    @abstractmethod
    def total(self, scale: Scale, block: Block, people: Array) -> Array:
        """The sum of the people's means, as a quantity; or one for each level."""

    @abstractmethod
    def apply(self, function: Callable[..., Array], *quantities: Array) -> Array:
        """The quantity that a function of arrays makes of others."""

    @abstractmethod
    def plausible(self, quantity: Array) -> Array:
        """The values of a quantity at which `apply` would take a function."""

    @abstractmethod
    def summarise(self, quantity: Array, level: float, within: Range) -> list[float]:
        """Estimate, se, lower and upper."""

    @abstractmethod
    def evidence(self, quantity: Array, null: float, within: Range, rope: Any) -> dict[str, float]:
        """Of the side of `null` on which a quantity lies."""

    def skewed_difference(
        self, scale: Scale, start: Array, end: Array, level: float
    ) -> Array | None:
        """The interval of one average minus another, where `summarise` would give a poor one."""
        return None

    @abstractmethod
    def some_draws(self, count: int) -> Array:
        """Plausible values, the same on every call."""
