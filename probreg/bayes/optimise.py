"""The MLE and the MAP by ``pm.find_MAP``, in coordinates where it converges.

The search never starts from the classical answer, and nothing but find_MAP moves the point, so a
fault in the model or in its compression shows as a disagreement with OLS or IRLS.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from probreg.arrays import Array
from probreg.bayes.target import Target
from probreg.classical.newton import is_settled
from probreg.classical.qr import inverse
from probreg.compat.pymc import find_map
from probreg.generative.density import ValueAndGradient

LogDensity = Callable[[Array], ValueAndGradient]

_ROUNDS = 60
_AIM, _ACCEPTED = 1e-7, 1e-4  # distances from the mode, in standard errors


@dataclass(frozen=True)
class Mode:
    point: Array
    root: Array  # of the inverse curvature; its rows for theta give theta's covariance
    value: float
    distance: float  # the norm of the whitened gradient
    converged: bool


def find_mode(target: Target, other_starts: list[Array]) -> Mode:
    """The highest mode that is reached from the priors' centre, or from the other starts."""
    mode = _climb(target, _start(target))
    prior, p = target.prior, target.size
    share = prior.precision(mode.point[:p]) @ np.sum(mode.root[:p] ** 2, axis=1)
    if target.family.has_sigma and not share < 0.1:
        # Priors that matter can hold a mode of their own, so come from the data's side as well.
        weak = target.with_prior(prior.widened())
        other_starts = [*other_starts, _climb(weak, _start(weak)).point]
    for start in other_starts:
        other = _climb(target, start)
        if other.converged and (other.value > mode.value + 1e-6 or not mode.converged):
            mode = other
    return mode


def _start(target: Target) -> Array:
    theta, block = target.prior.mu, target.rows.whole
    if not target.family.has_sigma or block is None:
        return theta
    return np.append(theta, 0.5 * np.log(np.mean((block.y - block.eta(theta)) ** 2)))


def _climb(target: Target, point: Array) -> Mode:
    """Run find_MAP, whiten again where it stopped, and repeat until the gradient says enough."""
    density = target.mode_density()
    value, gradient = density(point)
    basis, _ = _whiten(target, density, point, None)
    distance, settled = float(np.linalg.norm(gradient @ basis)), False
    for _ in range(_ROUNDS):
        previous = distance
        if distance > 0:
            point = point + _search(density, point, value, gradient, basis)
        value, gradient = density(point)
        basis, settled = _whiten(target, density, point, basis)
        distance = float(np.linalg.norm(gradient @ basis))
        at_rounding_floor = distance == previous or previous < distance < 0.01
        if not np.isfinite(distance) or (settled and (distance < _AIM or at_rounding_floor)):
            break
    root = _exact_root(target, density, point, basis)
    converged = root is not None and settled and distance < _ACCEPTED
    return Mode(point, np.nan * basis if root is None else root, value, distance, converged)


def _search(
    density: LogDensity, point: Array, value: float, gradient: Array, basis: Array
) -> Array:
    distance = float(np.linalg.norm(gradient @ basis))
    unit = basis * distance  # L-BFGS begins with a step of length one; make that the Newton step

    def whitened(z: Array) -> ValueAndGradient:
        move = unit @ z
        there, slope = density(point + move) if z.any() else (value, gradient)
        if not np.isfinite(there) or not np.isfinite(slope).all():
            return -1e10 * (1 + z @ z), -2e10 * z  # a wall, from which the line search can return
        # Near the mode the gain drowns in the rounding of the log-density, but not of its slope.
        gain = there - value if distance > 0.01 else (gradient + slope) @ move / 2
        return gain / distance**2, slope @ unit / distance**2

    return unit @ find_map(whitened, len(point), gtol=1e-3 / max(distance, 1.0))


def _whiten(
    target: Target, density: LogDensity, point: Array, old: Array | None
) -> tuple[Array, bool]:
    """A basis that whitens the curvature here, and whether the old one nearly did."""
    if target.family.has_sigma:
        # A flat prior gives 2n. Far from the mode that is a safer guess than the true curvature.
        bend = max(-_sigma_column(target, density, point)[-1], 0.1 * target.nobs)
        basis = block_diag(target.whitener(point[:-1], np.exp(point[-1])), bend**-0.5)
        return basis, True
    if old is None:
        return target.whitener(point), False
    curvature = target.quadratic(point, old).curvature
    try:
        return old @ inverse(np.linalg.cholesky(curvature, upper=True)), is_settled(curvature)
    except np.linalg.LinAlgError:
        return old, False


def _sigma_column(target: Target, density: LogDensity, point: Array) -> Array:
    """The Hessian's column for log sigma, by differences of PyMC's gradient."""
    nudge = np.append(np.zeros(target.size), 1e-4)
    return (density(point + nudge)[1] - density(point - nudge)[1]) / 2e-4


def _exact_root(target: Target, density: LogDensity, point: Array, basis: Array) -> Array | None:
    """Correct the basis for Student tails and for sigma's cross terms; None off a maximum."""
    p, prior = target.size, target.prior
    excess = prior.precision(point[:p]) - prior.curvature(point[:p])
    curvature = np.eye(len(point)) - (basis[:p].T * excess) @ basis[:p]
    if target.family.has_sigma:
        column = -_sigma_column(target, density, point) @ basis * basis[-1, -1]
        curvature[-1], curvature[:, -1] = column, column
    try:
        return basis @ inverse(np.linalg.cholesky(curvature, upper=True))
    except np.linalg.LinAlgError:
        return None
