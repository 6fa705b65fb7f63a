"""What a fit knows of its parameters, and so predicts: as a covariance, or as draws."""

from abc import ABC, abstractmethod

import numpy as np

from probreg.analysis.scales import Scale
from probreg.arrays import Array
from probreg.design.rows import Block
from probreg.layout import Layout


class Uncertainty(ABC):
    layout: Layout
    values: Array  # the estimate of every parameter
    root: Array  # root @ root.T is their covariance; kept as a root, since x'Vx would cancel
    block_rows: int

    @property
    def se(self) -> Array:
        return np.linalg.norm(self.root, axis=1)

    @abstractmethod
    def interval(self, level: float) -> Array:
        """Parameters by lower and upper."""

    def doubt_level(self, level: float) -> None:  # noqa: B027
        """Warn if the interval of a coefficient, a mean or an effect cannot reach this level."""

    @abstractmethod
    def mean(self, scale: Scale, block: Block) -> Array:
        """Each row's predicted mean."""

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
            expected = self.mean(scale, block) * block.extras.get("trials", 1.0)
            return np.column_stack([expected, self.observation_interval(scale, block, level)])

    @abstractmethod
    def total(self, scale: Scale, block: Block, people: Array) -> Array:
        """The sum of the people's means, in a form that can be added up and given to `change`.

        A mean with levels has them along the first axis.
        """

    @abstractmethod
    def change(self, scale: Scale, start: Array, end: Array, level: float) -> list[float]:
        """Estimate, se, lower and upper of the step from one average to another."""

    @abstractmethod
    def some_draws(self, count: int) -> Array:
        """Plausible values, the same on every call."""
