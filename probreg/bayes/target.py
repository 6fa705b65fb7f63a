"""The posterior to be explored: the PyMC model's density on centred, perhaps compressed, rows."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from probreg import limits
from probreg.arrays import Array
from probreg.bayes.self_check import require_same, rounding
from probreg.classical.edges import Edges
from probreg.classical.integrated.integrals import Frame
from probreg.classical.likelihood import likelihood, row_derivatives, value_and_gradient
from probreg.data.design.design import Design
from probreg.errors import DataError
from probreg.model.families.base import TILE, TILE_ROWS, Likelihood
from probreg.model.layout import Layout
from probreg.model.predictors import Predictors
from probreg.model.priors.arrays import PriorArrays
from probreg.model.statement.density import Density, LogDensity, ValueAndGradient
from probreg.numerics.newton import Quadratic
from probreg.numerics.rows import Block, Rows
from probreg.numerics.triangles import inverse, triangle

_CHECKED_POINTS = 3
_GRAPH_ROWS = 16_384
_MOST_TILES = 8  # of rows in one block, where the points are too few to fill a tile
# From here on NumPy's vectorised exp and log beat the compiled graph's scalar ones.
TALL = 4_000
THREADED = 25_000  # with fewer rows, chains in threads only fight for the GIL


@dataclass(frozen=True)
class Target:
    """Its points hold theta: the coefficients, with the intercept at the priors' anchor."""

    design: Design
    rows: Rows
    prior: PriorArrays
    start: Array  # a point at the baseline, without any variances
    shift: float  # taken off the response, and so off the intercept and its prior
    R: Array  # R'R is X'WX, with W the frequencies times the weights
    factor: Callable[[], Array]  # R of the design beside a rough eta; it may cost a pass

    @property
    def family(self) -> Likelihood:
        return self.design.family

    @property
    def layout(self) -> Layout:
        return self.design.layout

    @property
    def nobs(self) -> int:
        return self.design.totals.nobs

    @functools.cached_property
    def edges(self) -> Edges:
        return Edges.of(self.design).centred(self.design.fixed.layout, self.prior.anchor)

    @functools.cached_property
    def straight_frame(self) -> Frame:
        """For the mean's coefficients but the wiggles. Priors keep collinear columns apart."""
        layout, prior = self.design.fixed.layout, self.prior
        kept = layout.curve_of[layout.mean] < 0
        centring = layout.centre(np.eye(layout.size), prior.anchor)[layout.mean, layout.mean].T
        pulls = np.sqrt(prior.precision(prior.mu))[layout.mean, None] * centring[:, kept]
        factor = self.factor()[:, np.r_[[True] * layout.used.start, kept, True].astype(bool)]
        return Frame.of(self.design.straight, factor, pulls[kept & ~prior.flat[layout.mean]])

    @functools.cached_property
    def frame(self) -> Frame:
        """For all the mean's coefficients, beside effects that are integrated out."""
        return self.straight_frame.with_wiggles(self.design)

    @property
    def rounding(self) -> float:
        """Of a sum of log-likelihoods."""
        return rounding(self.family, self.design.totals.y, self.design.totals.weight)

    def require_same(self, fast: Array, stated: Array) -> None:
        require_same(fast, stated, self.rounding)

    @functools.cached_property
    def density(self) -> Density:
        return Density(self.family, self.layout, self.prior)

    def with_prior(self, prior: PriorArrays) -> "Target":
        return replace(self, prior=prior)

    def at(self, theta: Array) -> Array:
        """The starting point, with these coefficients."""
        return np.concatenate([theta, self.start[self.layout.rest]])

    def uncentre(self, points: Array) -> Array:
        """The same points, for the columns and the response as they were given."""
        moved = self.layout.uncentre(points, self.prior.anchor)
        moved[..., 0] += self.shift
        return moved

    def values(self, points: Array) -> Array:
        """The parameters of points, as a fit reports them."""
        return self.layout.constrain(self.uncentre(points[..., : self.layout.size]))

    def point(self, values: Array) -> Array:
        """The other way, without the effects."""
        with np.errstate(divide="ignore"):  # an sd may be zero
            point = self.layout.centre(self.layout.unconstrain(values), self.prior.anchor)
        point[..., 0] -= self.shift
        return point

    def stated(self, points: Iterable[Array], block: Block) -> Array:
        """Some rows' log-likelihood by the PyMC model."""
        return np.array([self.density.log_likelihood(point, block) for point in points])

    def whitener(self, point: Array) -> Array:
        """From the design alone, as if every row had the mean curvature at this point."""
        layout, values = self.layout, self.layout.constrain(point)

        def sums(block: Block) -> tuple[Array, float]:
            curvature = row_derivatives(self.family, layout, values, block).curvature
            diagonal = np.abs(np.einsum("jjn->jn", curvature))
            return diagonal.sum(axis=1), block.counted(block.weight).sum()

        curvature, weight = self.rows.reduce(sums)
        curvature = np.where(np.isfinite(curvature) & (curvature > 0), curvature, weight)
        pull = np.sqrt(self.prior.precision(point[layout.coef]))
        triangles = [self.R[:, layout.used]] * len(layout.of_mean)
        for own, further in zip(layout.further, self.design.further.values()):
            R = further.triangle[:, :-1]
            triangles.append(R - np.outer(R[:, 0], self.prior.anchor[own.span]))
        each = [
            inverse(
                triangle(np.concatenate([R * np.sqrt(total / weight), np.diag(pull[own.coef])]))
            )
            for own, R, total in zip(layout.predictors, triangles, curvature)
        ]
        return block_diag(*each, np.eye(len(point[layout.rest])) / np.sqrt(self.nobs))

    def quadratic(
        self, point: Array, basis: Array, jacobian: bool = True, exact: bool = False
    ) -> Quadratic:
        """The log posterior and its derivatives. Unless `exact`, heavy tails count as concave."""
        layout, density = self.layout, self.density
        fit = self.edges.walled(likelihood(self.rows, self.family, layout))(point, basis)
        prior, pull = density.prior_gradient(point, jacobian)
        in_theta = self.prior.precision(point[layout.coef])
        if exact and not self.prior.is_gaussian:  # the coefficients' priors are independent
            along = np.zeros(layout.size)
            along[layout.coef] = 1.0
            in_theta = density.prior_curvature(point, along, jacobian)[layout.coef]
        curvature = fit.curvature + (basis[layout.coef].T * in_theta) @ basis[layout.coef]
        for j in range(layout.rest.start, layout.size):
            column = density.prior_curvature(point, np.eye(1, layout.size, j)[0], jacobian)
            curvature += np.outer(column @ basis, basis[j])
        return Quadratic(fit.value + prior, fit.gradient + pull @ basis, curvature)

    def mode_density(self) -> LogDensity:
        """PyMC's log posterior without the Jacobian, so that flat priors give the MLE."""
        density, rows = self.density, self.rows

        def evaluate(point: Array) -> ValueAndGradient:
            if self.edges.forbids(point):
                return -np.inf, np.zeros(len(point))
            prior, pull = density.prior_gradient(point, jacobian=False)
            value, gradient = rows.reduce(
                lambda block: density.likelihood_gradient(point, block), size=_GRAPH_ROWS
            )
            return prior + value, pull + gradient

        return evaluate

    def scores(self, points: Array) -> Array:
        """The log posterior of many points, in one pass, with a few checked against PyMC."""
        density = self.density
        # Past an edge, PyMC's own density is mostly rounding.
        inside = np.flatnonzero(self.edges.hold(points))
        checked = inside[:: max(len(inside) // (_CHECKED_POINTS - 1), 1)][:_CHECKED_POINTS]
        kernels = _Kernels(self.family, self.layout, self.layout.constrain(points))

        def stated(block: Block) -> Array:
            constant = block.counted(self.family.constant(block.y, block.weight)).sum()
            return self.stated(points[checked], block) - constant

        fast, slow = self.rows.reduce_each((kernels.summed, kernels.rows), (stated, _GRAPH_ROWS))
        self.require_same(fast[checked], slow)
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(fast + density.log_priors(points), nan=-np.inf, neginf=-np.inf)

    def kernels(self, points: Array, rows: Rows) -> Array:
        """The kernel of some rows' log-likelihood at many points."""
        kernels = _Kernels(self.family, self.layout, self.layout.constrain(points))
        return rows.reduce(kernels.summed, size=kernels.rows)

    def nuts_density(self, near: Array) -> tuple[LogDensity, bool]:
        """The log posterior for NUTS, and whether chains gain from running in threads."""
        block, family, layout = self.gathered(), self.family, self.layout
        if len(block) < TALL or not (family.has_twin and layout.is_plain):
            return self.density.compiled(block), False
        prior = self.density.compiled(block[:0])
        pieces = [replace(b, X=np.asfortranarray(b.X)) for b in block.split(32_768)]

        def evaluate(point: Array) -> ValueAndGradient:
            value, gradient = prior(point)
            for piece in pieces:
                kernel, slope = value_and_gradient(family, layout, point, piece)
                value, gradient = value + kernel, gradient + slope
            return value, gradient

        self.require_same(np.array([evaluate(p)[0] for p in near]), self.scores(near))
        return evaluate, len(block) >= THREADED

    def gathered(self) -> Block:
        if self.rows.whole is not None:
            return self.rows.whole
        if self.rows.reduce(lambda block: block.X.size) > limits.GATHERED_CELLS:
            raise DataError(
                "This posterior needs NUTS, which reads every row thousands of times, and the Dask "
                f"table is over the {limits.GATHERED_CELLS:,} numbers that are gathered unasked. "
                "Use normal priors and merge rare levels, so that the posterior is near normal; "
                "or build the model from table.compute(), if that fits in memory."
            )
        return self.rows.parts.reduce(lambda block: block, Block.join)


@dataclass(frozen=True)
class _Kernels:
    """The kernel of the log-likelihood at many parameter values."""

    family: Likelihood
    layout: Layout
    values: Array

    @functools.cached_property
    def _with_offset(self) -> Array:
        """The coefficients in columns, over a 1 for the offset."""
        return np.vstack([self.values.T, np.ones(len(self.values))])

    @property
    def rows(self) -> int:
        return TILE_ROWS * int(np.clip(TILE // len(self.values), 1, _MOST_TILES))

    def summed(self, block: Block) -> Array:
        family, y, weight = self.family, block.y, block.weight
        with np.errstate(all="ignore"):
            if self.layout.is_plain:
                X = np.column_stack([block.X, block.offset])
                sums = family.summed_kernels(X, y, weight, block.frequency, self._with_offset)
                if sums is not None:
                    return sums
            frequency, tiles = np.ascontiguousarray(block.frequency), []
            draws = TILE * max(TILE_ROWS // max(len(block), 1), 1)
            for start in range(0, len(self.values), draws):
                etas, parameters = Predictors(self.layout, self.values[start : start + draws]).at(
                    block
                )
                each = family.kernel(y[:, None], etas, weight[:, None], **parameters)
                tiles.append(frequency @ each)
        return np.concatenate(tiles)
