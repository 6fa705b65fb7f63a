"""A family seen through one question: the chance that a response is above some value."""

from dataclasses import replace
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.model.families.base import ABOVE, Likelihood
from probreg.model.wrappers.base import Wrapper
from probreg.model.wrappers.censored import scales_of, tail_of
from probreg.numerics import differences

_NODES = np.linspace(-6, 6, 121)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


class Surviving(Wrapper):
    """That chance is its mean, so it gets its intervals as any mean does."""

    def __init__(self, base: Likelihood, time: float) -> None:
        super().__init__(base)
        self.time, self.is_share, self.is_location = np.array(time, float), True, False
        self.parameters = tuple(replace(each, moves_mean=True) for each in base.parameters)

    def mean(self, eta: Array, /, **given: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.exp(self.base.log_tail(self.time, eta, np.ones(()), ABOVE, **self.own(given)))

    def mean_over(self, eta: Array, sd: Array, /, **given: Array) -> Array:
        """The chance can fall within much less than an sd, so the nodes lie close."""
        total: Any = 0.0
        for node, weight in zip(_NODES, _WEIGHTS):
            total += weight * self.mean(eta + sd * node, **given)
        return total

    def mean_slopes(self, eta: Array, /, **given: Array) -> Array:
        own, one = self.own(given), np.ones(())
        tail, scales = (
            tail_of(self.base, self.time, one, ABOVE),
            scales_of(self.base, eta, one, own),
        )
        with np.errstate(all="ignore"):
            slopes = differences.slopes(tail, [eta, *own.values()], scales)
        return np.nan_to_num(slopes * self.mean(eta, **given))
