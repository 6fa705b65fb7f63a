"""Climb the marginal likelihood, and give the estimate at its peak. Its errors hold the curves' sds."""

import numpy as np
from scipy.linalg import block_diag

from probreg.arrays import Array
from probreg.classical.curves.marginal import Marginal
from probreg.classical.edges import Edges
from probreg.classical.integrated.charts import AT_ZERO
from probreg.classical.integrated.peak import Peak
from probreg.classical.integrated.search import Move, Summit, Surface, climb, newton_move
from probreg.errors import ConvergenceError, EdgeError

_STARTS = 0.5, 10.0  # the second, if the first ends at an edge
_STEP = 1e-2  # standard errors


def summit_of(marginal: Marginal, move: Move = newton_move) -> Summit:
    edges = Edges.of(marginal.design)

    def point_at(outer: Array) -> Array:
        return marginal.start + marginal.outer_basis @ outer[: marginal.variances.start]

    def height(outer: Array) -> float:
        return -np.inf if edges.forbids(point_at(outer)) else marginal.at(outer).height

    def from_start(share: float, centred: bool = False) -> Summit:
        marginal.last = None
        start = marginal.outer_start(share, centred)
        return climb(
            Surface(height), start, move, leaves=lambda at: bool(edges.crossed(point_at(at)))
        )

    best = from_start(_STARTS[0])
    if _at_zero(marginal, best.point).any() or not best.converged:
        other = from_start(_STARTS[1])
        best = best.or_higher(other) if best.converged else other
    if marginal.design.has_off_centre_slopes:
        best = best.or_higher(from_start(_STARTS[0], centred=True))
    ended = point_at(best.point)
    if why := edges.crossed(ended) if best.converged else edges.reached(ended, None):
        raise EdgeError(why)
    if not np.isfinite(best.value):
        raise ConvergenceError(
            "The search for the curves' smoothness failed. Look for wild values, lower k, or use "
            "sample()."
        )
    return best


def _at_zero(marginal: Marginal, outer: Array) -> Array:
    found, variances = np.abs(outer) < AT_ZERO, marginal.variances
    found[: variances.start] = False
    found[variances] = marginal.chart.at_zero(outer[variances])
    return found


def peak_of(marginal: Marginal, summit: Summit) -> Peak:
    design, layout, groups = marginal.design, marginal.design.layout, marginal.design.layout.groups
    held = _at_zero(marginal, summit.point)
    outer = np.where(held, 0.0, summit.point)
    held[marginal.variances.start + groups.width : marginal.variances.stop] = False
    held[marginal.variances.stop :] = True
    top, axes = marginal.at(outer), summit.root(0, held)[0]
    moves, cov_slopes = [], []
    for axis in _STEP * axes.T:
        above, below = marginal.at(outer + axis), marginal.at(outer - axis)
        moves.append((above.values - below.values) / (2 * _STEP))
        high, low = above.root[layout.mean], below.root[layout.mean]
        cov_slopes.append((high @ high.T - low @ low.T) / (2 * _STEP))
    followed = np.reshape(moves, (-1, layout.size)).T
    if marginal.is_restricted or design.encoding.is_least_squares:  # the expected information
        followed[layout.mean] = 0.0
    followed[layout.variances][groups.on_edge(top.values[layout.variances])] = 0.0
    inner = block_diag(
        design.fixed.layout.carry(top.point, top.root), np.empty((layout.size - len(top.point), 0))
    )
    mode, modes = marginal.expansion.effects(top.point, top.effects_root)
    count = layout.mean.stop
    return Peak(
        point=outer,
        values=top.values,
        root=np.hstack([inner, followed]),
        mode=mode,
        modes=modes,
        loglik=top.loglik,
        distance=summit.distance,
        converged=summit.converged,
        unsettled=[],
        cov_slopes=np.reshape(cov_slopes, (-1, count, count)) if marginal.is_restricted else None,
        smoothing=tuple(top.sds.tolist()),
    )
