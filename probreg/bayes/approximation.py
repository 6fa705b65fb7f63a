"""An approximation of a posterior, which guides both samplers. It is never the answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from probreg.arrays import Array

# A tail is long if the log-density has fallen less than this, this far out. A normal's falls by 8.
LEAST_FALL, PROBE_SDS = 4.8, 4.0

# A point, the log Jacobian there, and a function that carries a gradient back to z.
Unwhitened = tuple[Array, float, Callable[[Array], Array]]


class Approximation(ABC):
    mode: Array
    root: Array  # of theta's covariance at the mode
    log_volume: float  # with the density at the mode, this estimates the mass around it
    has_other_peaks = False  # which its proposals cover, but NUTS and a mode may miss

    @abstractmethod
    def propose(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """Independent points, and the log-density of each up to a constant."""

    @abstractmethod
    def unwhiten(self, z: Array) -> Unwhitened:
        """Map coordinates in which the posterior is near a standard normal to a point."""

    def probes(self, sds: float) -> Array:
        """The mode, then points `sds` to both sides of it along each column of the covariance."""
        p = len(self.root)
        columns = (self.root / np.linalg.norm(self.root, axis=1, keepdims=True)) @ self.root.T
        points = np.tile(self.mode, (2 * p + 1, 1))
        points[1:, :p] += sds * np.concatenate([columns, -columns])
        return points


def standard_t(
    rng: np.random.Generator, count: int, size: int, nu: float | None = None
) -> tuple[Array, Array]:
    """Multivariate t draws, and their log-densities; by default near normal, with tails to spare."""
    nu = nu or max(10, 4 * size)
    z = rng.standard_normal((count, size)) / np.sqrt(rng.chisquare(nu, (count, 1)) / nu)
    return z, -0.5 * (nu + size) * np.log1p(np.sum(z**2, axis=1) / nu)
