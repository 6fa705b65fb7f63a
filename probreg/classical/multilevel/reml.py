"""Restricted maximum likelihood: the coefficients are integrated out with the group effects."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from probreg.arrays import Array
from probreg.classical.multilevel.charts import Triangles
from probreg.classical.multilevel.integrals import Exact, Frame
from probreg.classical.multilevel.peak import Peak, Space
from probreg.classical.multilevel.search import Summit, Surface, climb
from probreg.classical.qr import inverse
from probreg.design.design import Design

_STARTS = 0.5, 5.0  # the effects' size over the noise's; the second, if the first ends at an edge
_STEP = 1e-3  # standard errors


def solve(design: Design, frame: Frame) -> Peak:
    exact, space = Exact(design, frame), Space(design, frame, Triangles(design))
    count, df = design.layout.coef.stop, design.totals.nobs - design.layout.coef.stop
    constant = count / 2 * np.log(2 * np.pi) + np.linalg.slogdet(frame.basis).logabsdet

    def reduced(point: Array) -> tuple[float, Array]:
        """At a sigma of one: the value without the residual's part, and R of what is left."""
        value, corner = exact.reduced(1.0, space.chart.root(point, 1.0))
        try:
            R = np.linalg.cholesky(corner, upper=True)
        except np.linalg.LinAlgError:
            R = np.nan * corner
        return value + constant - np.log(np.diag(R)[:-1]).sum(), R

    def restricted(point: Array) -> float:
        log_sigma, (value, R) = point[0], reduced(point[1:])
        return value - df * log_sigma - (R[-1, -1] / np.exp(log_sigma)) ** 2 / 2

    def with_sigma(point: Array) -> Array:
        return np.append(np.log(reduced(point)[1][-1, -1] / np.sqrt(df)), point)

    def coef_root(point: Array) -> Array:
        return frame.basis @ inverse(reduced(point[1:])[1][:-1, :-1]) * np.exp(point[0])

    profiled = Surface(lambda point: restricted(with_sigma(point)))
    best = climb(profiled, space.chart.start(_STARTS[0]))
    if space.chart.at_zero(best.point)[: design.layout.groups.width].any() or not best.converged:
        other = climb(profiled, space.chart.start(_STARTS[1]))
        best = other if other.value > best.value + 1e-6 else best

    rest = with_sigma(np.where(space.chart.at_zero(best.point), 0.0, best.point))
    R, curvature = reduced(rest[1:])[1], Surface(restricted).quadratic(rest).curvature
    point = np.append(inverse(R[:-1, :-1]) @ R[:-1, -1], rest)
    summit = Summit(point, best.value, block_diag(np.eye(count), curvature), best.distance)
    peak = space.peak(summit, exact)

    # Satterthwaite's degrees of freedom need to know how the covariance moves with the variances.
    held = space.at_edge(point) & (np.arange(len(point)) <= count + design.layout.groups.width)
    held[:count] = True
    axes = summit.root(0, held)[0]
    slopes = []
    for move in _STEP * axes[count:].T:
        above, below = coef_root(rest + move), coef_root(rest - move)
        slopes.append((above @ above.T - below @ below.T) / (2 * _STEP))
    others = space.carry(point, axes)[count:]
    others[~peak.root[count:].any(axis=1)] = 0.0
    return replace(
        peak,
        root=block_diag(coef_root(rest), others),
        loglik=restricted(rest),
        cov_slopes=np.array(slopes),
    )
