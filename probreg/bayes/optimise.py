"""The MLE and the MAP by ``pm.find_MAP``, in coordinates where it converges.

The search never starts from the classical answer, and nothing but find_MAP moves the point, so a
fault in the model or in its compression shows as a disagreement with OLS or IRLS.
"""

from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array
from probreg.bayes.target import Target
from probreg.compat.pymc import find_map
from probreg.model.statement.density import LogDensity, ValueAndGradient
from probreg.numerics.newton import is_settled, made_definite, whitening

_ROUNDS = 60
_AIM, _ACCEPTED = 1e-7, 1e-4  # distances from the mode, in standard errors
_PRIORS_MATTER = 0.1  # their share of the precision, summed over the coefficients
_CHECKED_SDS = 2.0
_WALL = 4.0  # a fall, over twice the gain that Newton's step expects


@dataclass(frozen=True)
class Mode:
    point: Array
    root: Array  # of the inverse curvature
    value: float
    distance: float  # the norm of the whitened gradient
    converged: bool


def find_mode(target: Target, other_starts: list[Array]) -> Mode:
    """The highest mode that is reached from the priors' centre, or from the other starts."""
    prior, coef = target.prior, target.layout.coef
    start = target.at(np.where(prior.flat, target.start[coef], prior.mu))
    if prior.laplace.any():  # whose centre is a kink
        start, *other_starts = other_starts
    mode = _climb(target, start)
    share = prior.precision(mode.point[coef]) @ np.sum(mode.root[coef] ** 2, axis=1)
    has_own_mode = not prior.flat.all() and not prior.laplace.any()
    if target.layout.parameters and has_own_mode and not share < _PRIORS_MATTER:
        # Priors that matter can hold a mode of their own, so come from the data's side as well.
        weak = target.with_prior(prior.widened())
        other_starts = [*other_starts, _climb(weak, weak.start).point]
    for start in other_starts:
        other = _climb(target, start)
        if _is_final(target, other) and (
            other.value > mode.value + 1e-6 or not _is_final(target, mode)
        ):
            mode = other
    # The curvature came from the family's twin. Scoring checks that against the PyMC model.
    step = np.nan_to_num(mode.root).sum(axis=1) * _CHECKED_SDS / np.sqrt(len(mode.point))
    step /= np.abs(step[target.layout.rest]).max(initial=1.0)  # near an edge, an sd is vast
    target.scores(np.array([mode.point - step, mode.point, mode.point + step]))
    return mode


def _is_final(target: Target, mode: Mode) -> bool:
    return mode.converged or target.edges.reached(mode.point, None) is not None


def _climb(target: Target, point: Array) -> Mode:
    """Run find_MAP, whiten again where it stopped, and repeat until the gradient says enough."""
    density = target.mode_density()
    value, gradient = density(point)
    basis, settled = target.whitener(point), False
    if target.layout.parameters:
        basis, _ = _whiten(target, point, basis)
    distance = float(np.linalg.norm(gradient @ basis))
    for _ in range(_ROUNDS):
        previous = distance
        if distance > 0:
            point = point + search(density, point, value, gradient, basis)
        value, gradient = density(point)
        basis, settled = _whiten(target, point, basis)
        distance = float(np.linalg.norm(gradient @ basis))
        at_rounding_floor = distance == previous or previous < distance < 0.01
        if not np.isfinite(distance) or (settled and (distance < _AIM or at_rounding_floor)):
            break
        if target.edges.leaves(point, basis @ (gradient @ basis)):
            break
    root: Array | None = basis
    if target.layout.parameters or not target.prior.is_gaussian:
        exact = whitening(target.quadratic(point, basis, jacobian=False, exact=True).curvature)
        root = None if exact is None else basis @ exact
    converged = root is not None and settled and distance < _ACCEPTED
    return Mode(point, np.nan * basis if root is None else root, value, distance, converged)


def search(density: LogDensity, point: Array, value: float, gradient: Array, basis: Array) -> Array:
    distance = float(np.linalg.norm(gradient @ basis))
    unit = basis * distance  # L-BFGS begins with a step of length one; make that the Newton step

    def whitened(z: Array) -> ValueAndGradient:
        move = unit @ z
        there, slope = density(point + move) if z.any() else (value, gradient)
        # From the foot of a real cliff, the line search would return only a hair from its start.
        wall = -_WALL * (1 + z @ z), -2 * _WALL * z
        if not np.isfinite(there) or not np.isfinite(slope).all():
            return wall
        # Near the mode the gain drowns in the rounding of the log-density, but not of its slope.
        gain = there - value if distance > 0.01 else (gradient + slope) @ move / 2
        return (
            wall
            if gain / distance**2 < wall[0]
            else (gain / distance**2, slope @ unit / distance**2)
        )

    return unit @ find_map(whitened, len(point), gtol=1e-3 / max(distance, 1.0))


def _whiten(target: Target, point: Array, old: Array) -> tuple[Array, bool]:
    """A basis that whitens the curvature here, and whether the old one nearly did.

    The mean's coefficients and the rest are whitened apart, since far from the mode each part is concave
    where the whole is not.
    """
    coef, rest = target.layout.mean, slice(target.layout.mean.stop, None)
    curvature = target.quadratic(point, old, jacobian=False).curvature
    curvature[coef, rest], curvature[rest, coef] = 0.0, 0.0
    basis = old.copy()
    for part in (coef, rest):
        if not curvature[part, part].size:
            continue
        whitener = whitening(made_definite(curvature[part, part]))
        if whitener is None:
            return old, False
        basis[:, part] = old[:, part] @ whitener
    return basis, is_settled(curvature)
