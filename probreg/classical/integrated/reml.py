"""Restricted maximum likelihood: the coefficients are integrated out with the group effects."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from probreg.arrays import Array
from probreg.classical.integrated.charts import Triangles
from probreg.classical.integrated.exact import normal_integral
from probreg.classical.integrated.integrals import Frame
from probreg.classical.integrated.peak import Peak, Space
from probreg.classical.integrated.search import Summit, Surface, climb
from probreg.data.design.design import Design
from probreg.numerics.triangles import inverse

_STARTS = 0.5, 5.0  # the effects' size over the noise's; the second, if the first ends at an edge
_STEP = 1e-3  # standard errors


def solve(design: Design, frame: Frame) -> Peak:
    exact, space = normal_integral(design, frame), Space(design, frame, Triangles(design))
    count, has_one_sigma = design.layout.mean.stop, design.encoding.is_least_squares
    constant = count / 2 * np.log(2 * np.pi) + np.linalg.slogdet(frame.basis).logabsdet

    def reduced(rest: Array) -> tuple[float, Array]:
        """The value without the residual's part, and R of what is left. `rest` is all but the mean."""
        value, corner = exact.reduced(*space.arguments(np.append(np.zeros(count), rest))[1:])
        try:
            R = np.linalg.cholesky(corner, upper=True)
        except np.linalg.LinAlgError:
            R = np.nan * corner
        return value + constant - np.log(np.diag(R)[:-1]).sum(), R

    def restricted(rest: Array) -> float:
        value, R = reduced(rest)
        return value - R[-1, -1] ** 2 / 2

    def completed(searched: Array) -> Array:
        """A constant sigma has a closed form, given the variances over its square."""
        if not has_one_sigma:
            return searched
        residual = reduced(np.append(0.0, searched))[1][-1, -1]
        return np.append(np.log(residual / np.sqrt(design.totals.nobs - count)), searched)

    def coef_root(rest: Array) -> Array:
        return frame.basis @ inverse(reduced(rest)[1][:-1, :-1])

    def from_start(share: float, centred: bool = False) -> Summit:
        start = space.start(share, centred)[count + has_one_sigma :]
        return climb(Surface(lambda searched: restricted(completed(searched))), start)

    def at_zero(searched: Array) -> Array:
        return space.at_edge(np.append(np.zeros(count), completed(searched)))[-len(searched) :]

    best, sds = from_start(_STARTS[0]), slice(-len(space.chart.groups.cors) or None)
    if at_zero(best.point)[sds].any() or not best.converged:
        best = best.or_higher(from_start(_STARTS[1]))
    if design.has_off_centre_slopes:
        best = best.or_higher(from_start(_STARTS[0], centred=True))
    rest = completed(np.where(at_zero(best.point), 0.0, best.point))
    R, curvature = reduced(rest)[1], Surface(restricted).quadratic(rest).curvature
    point = np.append(inverse(R[:-1, :-1]) @ R[:-1, -1], rest)
    summit = Summit(point, best.value, block_diag(np.eye(count), curvature), best.distance)
    peak = space.peak(summit, exact)

    # Satterthwaite's degrees of freedom need to know how the covariance moves with the variances.
    held = space.at_edge(point) & (
        np.arange(len(point)) < len(point) - len(design.layout.groups.cors)
    )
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
        cov_slopes=np.reshape(slopes, (-1, count, count)),
    )
