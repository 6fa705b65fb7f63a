"""The likelihood of the variances and the curves' sds, by Laplace's method around an inner peak.

The inner search moves the mean's coefficients, any cutpoints and every wiggle. The outer one moves
the rest. For normal noise, and no curve in a further formula, the integral is exact.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from probreg.arrays import Array
from probreg.classical.curves.expansion import Expansion, expansion_of
from probreg.classical.integrated.charts import Chart
from probreg.classical.integrated.integrals import Frame
from probreg.classical.integrated.peak import Space
from probreg.data.design.design import Design
from probreg.numerics.newton import Quadratic, made_definite, whitening

_NEWTON_STEPS, _HALVINGS = 100, 40
_AT_THE_PEAK, _ROUNDING = 1e-9, 1e-5  # a step's length, in standard errors
_NEAR = 0.3  # from where a step is trusted, since the slope may leave out a little of the value's

# From the values and the curves' sds: a log prior without the wiggles' own, along a basis of points.
LogPrior = Callable[[Array, Array, Array], Quadratic]


class Inner(NamedTuple):
    height: float  # of the outer surface
    loglik: float  # the same without the priors
    point: Array  # of the model without its group terms
    values: Array  # of every parameter
    root: Array  # of the point's covariance, given the outer point
    effects_root: Array
    sds: Array  # of the curves


@dataclass
class Marginal:
    """An outer point holds steps of the family's parameters, a point of the chart, and the curves'."""

    design: Design
    chart: Chart
    expansion: Expansion
    start: Array  # a point of the model, at the baseline
    inner_basis: Array  # without the wiggles
    outer_basis: Array
    is_restricted: bool  # whether the mean's other coefficients are integrated out too
    prior: LogPrior | None
    last: Inner | None = None  # where the next inner search starts

    @classmethod
    def of(
        cls, design: Design, frame: Frame, chart: Chart, is_restricted: bool, prior: LogPrior | None
    ) -> "Marginal":
        """`frame` is that of the design without wiggles."""
        layout, straight = design.fixed.layout, design.straight.fixed
        space = Space(straight, frame, chart)
        places = np.flatnonzero(
            np.append(layout.curve_of < 0, np.ones(layout.size - layout.coef.stop, bool))
        )
        count, moves = straight.layout.size, np.zeros((layout.size, straight.layout.size))
        moves[places] = block_diag(
            space.coef_frame.basis, np.eye(count - straight.layout.coef.stop)
        )
        start = design.fixed.baseline_point()
        start[places[straight.layout.mean]] = frame.origin
        if layout.used.start:  # the cutpoints are measured at the columns' means
            start, moves = (
                layout.uncentre(start, design.anchor),
                layout.uncentre(moves.T, design.anchor).T,
            )
        inner, outer = np.hsplit(moves, [straight.layout.locations.stop])
        return cls(
            design=design,
            chart=chart,
            expansion=expansion_of(design, frame.with_wiggles(design)),
            start=start,
            inner_basis=inner,
            outer_basis=outer,
            is_restricted=is_restricted,
            prior=prior,
        )

    @property
    def variances(self) -> slice:
        """In an outer point."""
        return slice(self.outer_basis.shape[1], -len(self.design.layout.curves))

    def outer_start(self, share: float, centred: bool = False) -> Array:
        """Where the effects and the wiggles move eta by this share of the noise."""
        curves = np.full(len(self.design.layout.curves), self.chart.of_sd(share / self._resolution))
        return np.concatenate(
            [np.zeros(self.variances.start), self.chart.start(share, centred), curves]
        )

    @property
    def _resolution(self) -> float:
        return self.design.totals.weight**-0.5

    def at(self, outer: Array) -> Inner:
        design, layout = self.design, self.design.fixed.layout
        point = self.start + self.outer_basis @ outer[: self.variances.start]
        noise = design.usual_noise(layout.constrain(point))
        units = [noise if curve.coef.stop <= layout.mean.stop else 1.0 for curve in layout.curves]
        sds = self._resolution * self.chart.sd(outer[self.variances.stop :]) * units
        variances = self.chart.variances(outer[self.variances], noise)
        effects_root = self.chart.root(outer[self.variances], noise)
        wiggles = np.flatnonzero(layout.curve_of >= 0)
        scale = sds[layout.curve_of[wiggles]]
        basis = np.hstack([self.inner_basis, np.eye(layout.size)[:, wiggles] * scale])
        count = self.inner_basis.shape[1]

        def penalised(steps: Array) -> tuple[Quadratic, float]:
            """And the log prior. A wiggle's step is in units of its sd."""
            here, standard = point + basis @ steps, np.append(np.zeros(count), steps[count:])
            value, gradient, curvature = self.expansion.at(here, basis, effects_root)
            own = Quadratic(0.0, 0 * gradient, 0 * curvature)
            if self.prior is not None:
                own = self.prior(np.append(layout.constrain(here), variances), sds, basis)
            value += own.value - float(standard @ standard) / 2
            curvature = curvature + own.curvature + np.diag(np.arange(len(steps)) >= count)
            return Quadratic(value, gradient + own.gradient - standard, curvature), own.value

        with np.errstate(all="ignore"):
            steps, (top, prior) = _climb(penalised, self._first_steps(point, wiggles, scale))
            integrated = slice(0 if self.is_restricted else count, None)
            whitener, own = (
                whitening(top.curvature),
                whitening(top.curvature[integrated, integrated]),
            )
        height, root = -np.inf, np.full(basis.shape, np.nan)
        if whitener is not None and own is not None and np.isfinite(top.value):
            height, root = top.value + np.log(np.diag(own)).sum(), basis @ whitener
        if self.is_restricted:
            free = self.inner_basis[self.inner_basis.any(axis=1)]
            height += count / 2 * np.log(2 * np.pi) + np.linalg.slogdet(free).logabsdet
        point = point + basis @ steps
        found = Inner(
            height=height,
            loglik=height - prior,
            point=point,
            values=np.append(layout.constrain(point), variances),
            root=root,
            effects_root=effects_root,
            sds=sds,
        )
        if np.isfinite(height) and (self.last is None or height > self.last.height - 1):
            self.last = found
        return found

    def _first_steps(self, point: Array, wiggles: Array, scale: Array) -> Array:
        """To the last peak; but a wiggle shrinks with its sd."""
        if self.last is None:
            return np.zeros(self.inner_basis.shape[1] + len(wiggles))
        moved, is_inner = self.last.point - point, self.inner_basis.any(axis=1)
        widest = np.maximum(scale, self.last.sds[self.design.layout.curve_of[wiggles]])
        standard = np.divide(moved[wiggles], widest, out=np.zeros(len(scale)), where=widest > 0)
        return np.append(np.linalg.solve(self.inner_basis[is_inner], moved[is_inner]), standard)


def _climb(
    objective: Callable[[Array], tuple[Quadratic, float]], steps: Array
) -> tuple[Array, tuple[Quadratic, float]]:
    found, previous = objective(steps), np.inf
    for _ in range(_NEWTON_STEPS):
        here = found[0]
        if (whitener := whitening(made_definite(here.curvature))) is None:
            break
        whitened = here.gradient @ whitener
        distance, step = float(np.linalg.norm(whitened)), whitener @ whitened
        if distance < _AT_THE_PEAK or previous / 2 <= distance < _ROUNDING:
            return steps, found
        for _ in range(_HALVINGS):
            found = objective(steps + step)
            if found[0].value >= here.value or (distance < _NEAR and np.isfinite(found[0].value)):
                break
            step /= 2
        else:
            break
        steps, previous = steps + step, distance
    return steps, (found[0]._replace(value=-np.inf), found[1])
