"""The priors in force, as plain arrays."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.generative.priors import Cauchy, Flat, Priors, SigmaPrior


@dataclass(frozen=True)
class PriorArrays:
    """Priors on theta: the coefficients, with the intercept taken at `anchor`."""

    mu: Array
    scale: Array  # infinite for a flat prior
    nu: Array  # infinite for a normal or flat prior
    sigma: SigmaPrior | None
    anchor: Array

    @classmethod
    def of(cls, resolved: Priors, means: Array) -> "PriorArrays":
        slopes: Any = resolved.coef
        priors = [resolved.intercept] * (resolved.intercept is not None) + [*slopes.values()]
        return cls(
            np.array([getattr(prior, "mu", 0.0) for prior in priors]),
            np.array([getattr(prior, "sigma", np.inf) for prior in priors]),
            np.array([getattr(p, "nu", 1.0 if isinstance(p, Cauchy) else np.inf) for p in priors]),
            resolved.sigma,
            means * resolved.center,
        )

    @property
    def flat(self) -> Array:
        return np.isinf(self.scale)

    @property
    def student(self) -> Array:
        return np.isfinite(self.nu)

    def flattened(self) -> "PriorArrays":
        endless = np.full_like(self.mu, np.inf)
        sigma = None if self.sigma is None else Flat()
        return PriorArrays(np.zeros_like(self.mu), endless, endless, sigma, self.anchor)

    def widened(self) -> "PriorArrays":
        """Priors so weak that the mode is where the data alone would have it."""
        return replace(self, scale=self.scale * 1e6, nu=np.full_like(self.nu, np.inf))

    def holding(self, held: Array) -> "PriorArrays":
        """Normal priors that keep these heavy-tailed coefficients central, and let the rest go."""
        scale = np.where(self.student & ~held, self.scale * 1e6, self.scale)
        return replace(self, scale=scale, nu=np.full_like(self.nu, np.inf))

    def in_tail(self, theta: Array) -> Array:
        """Which coefficients are where their prior's log-density curves upwards."""
        return ((theta - self.mu) / self.scale) ** 2 > self.nu

    def precision(self, theta: Array) -> Array:
        """That of the normal prior which pulls on theta exactly as the true one does."""
        squares = ((theta - self.mu) / self.scale) ** 2
        return (1 + 1 / self.nu) / (1 + squares / self.nu) / self.scale**2

    def curvature(self, theta: Array) -> Array:
        """Minus the second derivative of the log-density, which is negative in a Student's tail."""
        tail = ((theta - self.mu) / self.scale) ** 2 / self.nu
        return self.precision(theta) * (1 - tail) / (1 + tail)

    def kernel(self, theta: Array) -> float:
        """The log-density up to a constant. It only guides searches: scores come from PyMC."""
        squares, nu = ((theta - self.mu) / self.scale) ** 2, self.nu[self.student]
        tails = (nu + 1) @ np.log1p(squares[self.student] / nu)
        return -0.5 * float(squares[~self.student].sum() + tails)
