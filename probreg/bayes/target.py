"""The posterior to be explored: the PyMC model's density on compressed, centred rows."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from probreg import limits
from probreg.arrays import Array
from probreg.classical.newton import Quadratic, likelihood
from probreg.classical.qr import inverse, triangle
from probreg.design.rows import Block, Rows
from probreg.errors import ConvergenceError, DataError
from probreg.families import Family
from probreg.generative.arrays import PriorArrays
from probreg.generative.density import Density, ValueAndGradient

_SCORING_ROWS = 512
_CHECKED_POINTS = 3
_HALF_LOG_2PI = 0.5 * np.log(2 * np.pi)
_CHECKED_ROWS = 32_768
# From here on NumPy's vectorised exp and log beat the compiled graph's scalar ones.
TALL = 4_000
THREADED = 25_000  # with fewer rows, chains in threads only fight for the GIL


@dataclass(frozen=True)
class Target:
    """A point is theta, followed by log sigma in a linear model."""

    family: Family
    rows: Rows
    prior: PriorArrays
    y_shift: float  # taken off the response, and so off the intercept and its prior
    nobs: int
    R: Array  # R'R is X'WX, at sigma = 1 or at even odds

    @functools.cached_property
    def density(self) -> Density:
        return Density.of(self.family, self.prior)

    @property
    def size(self) -> int:
        return len(self.prior.mu)

    def with_prior(self, prior: PriorArrays) -> "Target":
        return replace(self, prior=prior)

    def uncentre(self, theta: Array) -> Array:
        """The same change of the coefficients (along the last axis), with the intercept at zero."""
        coef = theta.copy()
        coef[..., 0] -= theta @ self.prior.anchor
        return coef

    def report(self, points: Array) -> tuple[Array, Array | None]:
        """The coefficients and sigma, as users know them."""
        coef = self.uncentre(points[..., : self.size])
        coef[..., 0] += self.y_shift
        return coef, np.exp(points[..., -1]) if self.family.has_sigma else None

    def whitener(self, theta: Array, sigma: float = 1.0) -> Array:
        """Whitens theta exactly given sigma, or roughly in a logistic model; from X alone."""
        pull = np.diag(np.sqrt(self.prior.precision(theta)))
        return inverse(triangle(np.concatenate([self.R / sigma, pull])))

    def quadratic(self, theta: Array, basis: Array) -> Quadratic:
        """A logistic log posterior and its derivatives in NumPy, to guide a search."""
        value, gradient, curvature = likelihood(self.rows, self.family)(theta, basis)
        precision = self.prior.precision(theta)
        return Quadratic(
            value + self.prior.kernel(theta),
            gradient + (precision * (self.prior.mu - theta)) @ basis,
            curvature + (basis.T * precision) @ basis,
        )

    def mode_density(self) -> Callable[[Array], ValueAndGradient]:
        """PyMC's log posterior without the Jacobian, so that flat priors give the MLE."""
        density, rows = self.density, self.rows

        def evaluate(point: Array) -> ValueAndGradient:
            prior, pull = density.prior(point)
            value, gradient = rows.reduce(
                lambda b: density.likelihood(point, b), size=_CHECKED_ROWS
            )
            return float(prior + value), pull + gradient

        # Built now: worker threads could not do it while find_MAP holds PyTensor.
        density.likelihood(np.zeros(self.size + self.family.has_sigma), _no_rows(self.size))
        return evaluate

    def scores(self, points: Array) -> Array:
        """The log posterior of many points, in one pass, with a few checked against PyMC."""
        family, density, p = self.family, self.density, self.size
        coefs = np.vstack([points[:, :p].T, np.ones(len(points))])
        checked = np.linspace(0, len(points) - 1, _CHECKED_POINTS).astype(int)

        def kernels(block: Block) -> Array:
            X = np.column_stack([block.X, block.offset])
            return family.summed_kernels(X, block.y, block.frequency * block.weight, coefs)

        with np.errstate(all="ignore"):
            fast, stated = self.rows.reduce_each(
                (kernels, _SCORING_ROWS),
                (lambda block: density.likelihoods(points[checked], block), _CHECKED_ROWS),
            )
            if family.has_sigma:
                log_sigma = points[:, -1]
                fast = fast * np.exp(-2 * log_sigma) - self.nobs * (log_sigma + _HALF_LOG_2PI)
            _check(fast[checked], stated)
            return np.nan_to_num(fast + density.priors(points), nan=-np.inf, neginf=-np.inf)

    def nuts_density(self, near: Array) -> tuple[Callable[[Array], ValueAndGradient], bool]:
        """The log posterior for NUTS, and whether chains gain from running in threads."""
        block = self._gathered()
        if len(block) < TALL:
            return self.density.compiled(block), False
        family, prior = self.family, self.density.compiled(_no_rows(self.size))
        pieces = [replace(b, X=np.asfortranarray(b.X)) for b in block.split(32_768)]

        def evaluate(point: Array) -> ValueAndGradient:
            value, gradient = prior(point)
            for piece in pieces:
                kernel, slope, _ = family.derivatives(piece.y, piece.eta(point), piece.weight)
                # Unlike @, np.dot lets go of the GIL when its result is short.
                value, gradient = value + kernel.sum(), gradient + np.dot(slope, piece.X)
            return value, gradient

        stated = self.density.priors(near) + self.density.likelihoods(near, block)
        _check(np.array([evaluate(point)[0] for point in near]), stated)
        return evaluate, len(block) >= THREADED

    def _gathered(self) -> Block:
        if self.rows.whole is not None:
            return self.rows.whole
        if self.rows.reduce(lambda block: block.X.size) > limits.GATHERED_CELLS:
            raise DataError(
                "This posterior needs NUTS, which reads every row thousands of times, and the Dask "
                f"table is over the {limits.GATHERED_CELLS:,} numbers that are gathered unasked. "
                "Merge rare levels or tighten their priors, so that the posterior is near normal; "
                "or build the model from table.compute(), if that fits in memory."
            )
        return self.rows.parts.reduce(lambda block: block, Block.join)


def _no_rows(columns: int) -> Block:
    return Block(np.empty((0, columns)), *[np.empty(0)] * 4)


def _check(fast: Array, stated: Array) -> None:
    if not np.allclose(fast, stated, rtol=1e-9, atol=1e-3, equal_nan=True):
        raise ConvergenceError(
            f"The fast log-density gave {fast}, where the PyMC model gives {stated}. This is a fault "
            "in probreg, so no draws are returned. Please report it; pm.sample on model.to_pymc() "
            "does not use the fast path."
        )
