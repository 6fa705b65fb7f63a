"""One Newton loop for IRLS, Firth's estimate, profiles and posterior modes.

Derivatives are taken along the columns of a basis that whitened the previous curvature. Each step
thus updates the QR factor of the weighted design by the Cholesky factor of a matrix close to the
identity, and the condition of X is never squared.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from probreg.arrays import Array
from probreg.numerics.rows import Block
from probreg.numerics.triangles import inverse


class Quadratic(NamedTuple):
    value: float
    gradient: Array
    curvature: Array  # minus the Hessian, or a positive definite stand-in


Objective = Callable[[Array, Array], Quadratic]  # of a point and a basis


@dataclass(frozen=True)
class Optimum:
    point: Array
    root: Array  # root @ root.T is the inverse curvature
    value: float
    step: Array  # the full Newton step from the last point evaluated
    converged: bool
    path: list[tuple[float, Array]]


def in_basis(block: Block, basis: Array) -> Array:
    return (basis.T @ block.X.T).T  # column-major, like X


def weighted_square(Z: Array, weight: Array) -> Array:
    """Z' diag(weight) Z. It may overwrite Z."""
    if weight.min(initial=0) < 0:
        return np.dot(Z.T, Z * weight[:, None])
    Z *= np.sqrt(weight)[:, None]
    return np.dot(Z.T, Z)  # `@` holds the GIL for a small result


def whitening(curvature: Array) -> Array | None:
    """W such that W' curvature W is the identity; None unless it is positive definite."""
    if not np.isfinite(curvature).all():
        return None
    try:
        return inverse(np.linalg.cholesky(curvature, upper=True))
    except np.linalg.LinAlgError:
        return None


def made_definite(curvature: Array) -> Array:
    """The same, but with any upward curve turned down, so that Newton's step still climbs."""
    if not np.isfinite(curvature).all() or whitening(curvature) is not None:
        return curvature
    sizes, axes = np.linalg.eigh(curvature)
    return axes * np.maximum(np.abs(sizes), 1e-8 * np.abs(sizes).max()) @ axes.T


def _drift(curvature: Array) -> float:
    return float(np.abs(curvature - np.eye(len(curvature))).max(initial=0))


def _close(distance: float, previous: float, curvature: Array, tolerance: float) -> bool:
    if distance < tolerance or previous <= distance < 1e-4:  # the latter is rounding's floor
        return True
    # At the last step's rate, would one more pass move the point or the curvature at all?
    rate = distance / previous
    return 0 < rate * max(distance, _drift(curvature)) < tolerance and distance < 1e-4


def is_settled(curvature: Array) -> bool:
    """Whether the last basis still whitens. In a flat tail the gradient is tiny, but this fails."""
    return _drift(curvature) < 0.01


def maximise(
    objective: Objective,
    point: Array,
    basis: Array,
    max_iter: int = 200,
    tolerance: float = 1e-8,
    leaves: Callable[[Array, Array], bool] | None = None,
) -> Optimum:
    """Climb within the span of `basis`, until the step is under `tolerance` standard errors.

    It gives up as soon as `leaves` says that a step from a point leads out of bounds.
    """
    here, previous = objective(point, basis), np.inf
    step, path = np.full_like(point, np.nan), [(here.value, point)]
    for _ in range(max_iter):
        whitener = whitening(here.curvature)
        at_a_peak = whitener is not None
        if not at_a_peak:
            whitener = whitening(made_definite(here.curvature))
        if whitener is None:
            break
        basis, whitened = basis @ whitener, here.gradient @ whitener
        step, distance = basis @ whitened, float(np.linalg.norm(whitened))
        if leaves is not None and leaves(point, step):
            break
        settled = at_a_peak and is_settled(here.curvature)
        if settled and _close(distance, previous, here.curvature, tolerance):
            return Optimum(point + step, basis, here.value, step, True, path)
        moved = _halve_until_better(objective, point, step, basis, here.value)
        if moved is None:
            break
        (point, here), previous = moved, distance
        path.append((here.value, point))
    return Optimum(point, basis, here.value, step, False, path)


def _halve_until_better(
    objective: Objective, point: Array, step: Array, basis: Array, value: float
) -> tuple[Array, Quadratic] | None:
    rounding = 1e-7 * (1 + abs(value) ** 0.5)
    for _ in range(100):
        with np.errstate(all="ignore"):  # a far step is turned down for its value
            there = objective(point + step, basis)
        if there.value >= value - rounding:
            return point + step, there
        step = step / 2
    return None
