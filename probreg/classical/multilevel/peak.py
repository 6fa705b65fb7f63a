"""A multilevel model's parameters as one point of a search, and the estimate at its peak."""

from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array
from probreg.classical.multilevel.charts import Chart
from probreg.classical.multilevel.integrals import Frame, Integral, Mode
from probreg.classical.multilevel.search import Summit
from probreg.design.design import Design
from probreg.layout import Parameters
from probreg.sparse.effects import Modes

_STEP = 1e-5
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

    @property
    def has_factor(self) -> bool:
        """False only where a search failed, which its warning says."""
        return bool(np.isfinite(self.mode.factor.log_det + self.mode.loglik))


@dataclass(frozen=True)
class Space:
    """A point holds steps in the frame, the family's own point, and a point of the chart.

    What takes the intercept's place is measured at the columns' means.
    """

    design: Design
    frame: Frame
    chart: Chart

    def start(self, share: float) -> Array:
        layout = self.design.layout
        own = self.design.fixed.baseline_point()[layout.rest]
        return np.concatenate([np.zeros(layout.coef.stop), own, self.chart.start(share)])

    def family_values(self, point: Array) -> Array:
        """The coefficients, and the family's parameters."""
        layout = self.design.fixed.layout
        own = np.append(self.frame.coef(point[layout.coef]), point[layout.rest])
        if layout.used.start:
            own = layout.uncentre(own, self.design.anchor)
        return layout.constrain(own)

    def arguments(self, point: Array) -> tuple[Array, Parameters, Array]:
        """Those of an `Integral`."""
        layout = self.design.layout
        parameters = layout.split(self.family_values(point))[1]
        root = self.chart.root(point[layout.variances], float(layout.noise(parameters)))
        return point[layout.coef], parameters, root

    def values(self, point: Array) -> Array:
        layout, own = self.design.layout, self.family_values(point)
        noise = float(layout.noise(layout.split(own)[1]))
        return np.append(own, self.chart.variances(point[layout.variances], noise))

    def coef_slope(self, integral: Integral, point: Array) -> Array:
        layout = self.design.layout
        slope = integral.gradient(*self.arguments(point))
        if not layout.used.start:
            return slope
        # The cutpoints move with the coefficients, as a column of minus the means would.
        move = _STEP * np.eye(1, len(point), layout.intercepts[0][0])[0]
        above, below = (integral.value(*self.arguments(point + by)) for by in (move, -move))
        shift = self.design.anchor[layout.used] @ self.frame.basis
        return slope + shift * (above - below) / (2 * _STEP)

    def carry(self, point: Array, moves: Array) -> Array:
        """How the values move when the point does along each column."""
        steps = np.full(len(point), _STEP)
        steps[self.design.layout.coef] = 1.0  # in which they are linear
        slopes = [self.values(point + by) - self.values(point - by) for by in np.diag(steps)]
        return np.transpose(slopes) / (2 * steps) @ moves

    def at_edge(self, point: Array) -> Array:
        variances = self.design.layout.variances
        return np.append(
            np.zeros(variances.start, dtype=bool), self.chart.at_zero(point[variances])
        )

    def peak(self, summit: Summit, integral: Integral) -> Peak:
        layout, groups = self.design.layout, self.design.layout.groups
        zeros = self.at_edge(summit.point)
        point = np.where(zeros, 0.0, summit.point)
        values = self.values(point)
        # Off the diagonal, zero is no edge unless all that it would be correlated with is gone.
        held = zeros & (np.arange(len(point)) < layout.variances.start + groups.width)
        root, flat = (self.carry(point, each) for each in summit.root(layout.coef.stop, held))
        sds = values[layout.variances][: groups.width]
        gone = groups.covariance(np.append(sds, np.ones(len(groups.cors)))) == 0
        cors = values[layout.variances][groups.width :]
        on_edge = np.append(sds == 0, groups.of_pairs(gone) | (np.abs(cors) > 1 - 1e-9))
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
