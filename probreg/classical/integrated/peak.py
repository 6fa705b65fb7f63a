"""A multilevel model's parameters as one point of a search, and the estimate at its peak."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from probreg.arrays import Array
from probreg.classical.edges import Edges
from probreg.classical.integrated.charts import AT_ZERO, Chart
from probreg.classical.integrated.integrals import Frame, Integral, Mode
from probreg.classical.integrated.search import Summit
from probreg.data.design.design import Design
from probreg.errors import EdgeError
from probreg.model.predictors import Predictors
from probreg.numerics import differences
from probreg.numerics.sparse.effects import Modes
from probreg.numerics.triangles import inverse, stack

_STEP = 1e-5
_UNBOUNDED = 1e6  # a standard error, along a direction without curvature
_RIDGE = 1e-5  # so that collinear columns, which a prior keeps apart, have a basis too
_UNSETTLED = 1e-2  # a parameter's relative change along a direction without curvature


@dataclass(frozen=True)
class Peak:
    point: Array
    values: Array
    root: Array  # of their covariance; zero in the row of a variance at the edge, or unsettled
    mode: Mode
    modes: Modes
    loglik: float
    distance: float
    converged: bool
    unsettled: list[str]  # the parameters that can trade off with no change in the fit
    cov_slopes: Array | None = None  # of the coefficients' covariance, along each column of root
    smoothing: tuple[float, ...] = ()  # each curve's sd

    @property
    def has_factor(self) -> bool:
        """False without effects; and where a search failed, which its warning says."""
        factor = self.mode.factor
        return factor is not None and bool(np.isfinite(factor.log_det + self.mode.loglik))


@dataclass(frozen=True)
class Space:
    """A point holds steps in the frame, the family's own point, and a point of the chart.

    What takes the intercept's place is measured at the columns' means. A further formula's
    coefficients are steps from the baseline, each of which moves its eta by about one.
    """

    design: Design
    frame: Frame
    chart: Chart

    def start(self, share: float, centred: bool = False) -> Array:
        layout = self.design.layout
        own = self.design.fixed.baseline_point()[layout.rest]
        point = np.concatenate([np.zeros(layout.coef.stop), own, self.chart.start(share, centred)])
        point[layout.vanishing] = np.arcsinh(share) ** 0.5
        return point

    @functools.cached_property
    def coef_frame(self) -> Frame:
        """Of all the coefficients."""
        design, bases = self.design, [self.frame.basis]
        for own in design.further.values():
            R = own.triangle[:, :-1] / np.sqrt(own.totals.weight)
            ridge = _RIDGE * np.diag(own.moments.columns.unit(own.intercept))
            bases.append(inverse(stack(R, ridge)))
        further = design.fixed.baseline_point()[design.layout.mean.stop : design.layout.coef.stop]
        return Frame(np.append(self.frame.origin, further), block_diag(*bases))

    @functools.cached_property
    def edges(self) -> Edges:
        return Edges.of(self.design)

    def require_inside(self, summit: Summit) -> None:
        """Raise if a parameter has left its range."""
        layout, root = self.design.layout, None
        if layout.further and summit.converged and np.isfinite(summit.curvature).all():
            curved, flat = summit.root(layout.mean.stop, self.at_edge(summit.point))
            root = self.carry(summit.point, np.hstack([curved, _UNBOUNDED * flat]))[
                : layout.rest.stop
            ]
        if why := self.edges.reached(self.family_point(summit.point), root):
            raise EdgeError(why)

    def family_point(self, point: Array) -> Array:
        """As the model without its group terms has it."""
        layout = self.design.fixed.layout
        own = np.append(self.coef_frame.coef(point[layout.coef]), point[layout.rest])
        with np.errstate(divide="ignore"):
            own[layout.vanishing] = np.log(
                self.design.baseline.noise * self.chart.sd(point[layout.vanishing])
            )
        return layout.uncentre(own, self.design.anchor) if layout.used.start else own

    def _family_values(self, point: Array) -> Array:
        return self.design.fixed.layout.constrain(self.family_point(point))

    def arguments(self, point: Array) -> tuple[Array, Predictors, Array]:
        """Those of an `Integral`."""
        layout, own = self.design.layout, self._family_values(point)
        root = self.chart.root(point[layout.variances], self.design.usual_noise(own))
        return point[layout.mean], Predictors(layout, own), root

    def values(self, point: Array) -> Array:
        own, variances = self._family_values(point), point[self.design.layout.variances]
        return np.append(own, self.chart.variances(variances, self.design.usual_noise(own)))

    def coef_slope(self, integral: Integral, point: Array) -> Array:
        layout = self.design.layout
        slope = integral.gradient(*self.arguments(point))
        if not layout.used.start:
            return slope
        # The cutpoints move with the coefficients, as a column of minus the means would.
        # Large means multiply this slope's rounding, so it takes long steps.
        move = np.eye(1, len(point), layout.intercepts[0][0])[0]

        def shifted(by: float) -> Array:
            return np.asarray(integral.value(*self.arguments(point + by * move)))

        shift = self.design.anchor[layout.used] @ self.frame.basis
        return slope + shift * differences.slopes(shifted, [0.0], [1.0])

    def carry(self, point: Array, moves: Array) -> Array:
        """How the values move when the point does along each column."""
        steps = np.full(len(point), _STEP)
        steps[self.design.layout.mean] = 1.0  # in which they are linear
        slopes = [self.values(point + by) - self.values(point - by) for by in np.diag(steps)]
        return np.transpose(slopes) / (2 * steps) @ moves

    def at_edge(self, point: Array) -> Array:
        layout, found = self.design.layout, np.zeros(len(point), dtype=bool)
        found[layout.variances] = self.chart.at_zero(point[layout.variances])
        found[layout.vanishing] = np.abs(point[layout.vanishing]) < AT_ZERO
        return found

    def peak(self, summit: Summit, integral: Integral) -> Peak:
        layout, groups = self.design.layout, self.design.layout.groups
        self.require_inside(summit)
        zeros = self.at_edge(summit.point)
        point = np.where(zeros, 0.0, summit.point)
        values = self.values(point)
        # Off the diagonal, zero is no edge unless all that it would be correlated with is gone.
        held = zeros & (np.arange(len(point)) < layout.variances.start + groups.width)
        root, flat = (self.carry(point, each) for each in summit.root(layout.mean.stop, held))
        on_edge = groups.on_edge(values[layout.variances])
        root[layout.variances][on_edge] = flat[layout.variances][on_edge] = 0.0
        sizes = np.abs(values) + np.linalg.norm(root, axis=1)
        moved = np.linalg.norm(flat, axis=1) > _UNSETTLED * sizes
        # Their spread along the curved directions alone would pass for a small error.
        root[layout.coef.stop :][moved[layout.coef.stop :]] = 0.0
        arguments = self.arguments(point)
        return Peak(
            point=point,
            values=values,
            root=root,
            mode=integral.mode(*arguments),
            modes=integral.modes(*arguments),
            loglik=float(integral.value(*arguments)),
            distance=summit.distance,
            converged=summit.converged,
            unsettled=[name for name, moves in zip(layout.names, moved) if moves],
        )
