"""The group effects and their errors, given the parameters. A saved fit holds them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from probreg.arrays import Array

_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class EffectErrors:
    """Their covariance is ``own @ own.T + link @ shared @ link.T``."""

    own: sparse.csr_array
    link: sparse.csr_array
    shared: Array

    def variance(self, combinations: sparse.csr_array) -> Array:
        """Of each row's combination of the effects."""
        own, link = combinations @ self.own, combinations @ self.link
        variance = own.power(2).sum(axis=1)
        if len(self.shared):
            step = max(_CELLS_AT_ONCE // len(self.shared), 1)
            for start in range(0, len(variance), step):
                some = link[start : start + step]
                variance[start : start + step] += some.multiply(some @ self.shared).sum(axis=1)
        return np.asarray(variance)

    def times(self, columns: Array) -> Array:
        """The covariance times some columns."""
        shared = self.link @ (self.shared @ (self.link.T @ columns))
        return self.own @ (self.own.T @ columns) + shared


@dataclass(frozen=True)
class Modes:
    """The likeliest effects."""

    effects: Array
    errors: EffectErrors
    drift: Array  # how they move with each of the layout's locations
