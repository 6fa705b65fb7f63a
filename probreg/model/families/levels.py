"""What the families of labels share. Their y is the position of a row's label among the levels."""

import copy
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np

from probreg.arrays import Array
from probreg.model.families.base import Likelihood


class Levels(Likelihood):
    discrete = has_levels = is_share = True

    @property
    def key(self) -> Hashable:
        return type(self), len(self.levels)

    def with_levels(self, levels: Sequence[Any]) -> Self:
        family = copy.copy(self)
        family.levels = tuple(levels)
        return family

    def as_mean(self, y: Array, weight: Array) -> Array:
        return (y[..., None] == np.arange(len(self.levels))).astype(np.float64)

    def variance(self, eta: Array, weight: Array, /, **parameters: Array) -> Array:
        chances = self.mean(eta, **parameters)
        return np.maximum(chances * (1 - chances), 1e-300)

    def simulate(
        self, rng: np.random.Generator, eta: Array, weight: Array, /, **parameters: Array
    ) -> Array:
        below = self.mean(eta, **parameters)[..., :-1].cumsum(axis=-1)
        return np.sum(rng.random((*below.shape[:-1], 1)) > below, axis=-1)

    def deviance(self, y: Array, eta: Array, weight: Array, /, **parameters: Array) -> Array:
        return -2 * self.kernel(y, eta, weight, **parameters)
