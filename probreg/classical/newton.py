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
from probreg.classical.qr import inverse
from probreg.design.rows import Block, Rows
from probreg.families import Family


class Quadratic(NamedTuple):
    value: float
    gradient: Array
    curvature: Array  # minus the Hessian, or a positive definite stand-in


Objective = Callable[[Array, Array], Quadratic]  # of the coefficients and a basis


@dataclass(frozen=True)
class Optimum:
    coef: Array
    root: Array  # root @ root.T is the inverse curvature
    value: float
    step: Array  # the full Newton step from the last point evaluated
    converged: bool
    path: list[tuple[float, Array]]


def block_quadratic(Z: Array, value: float, slope: Array, curvature: Array) -> Quadratic:
    """Sum derivatives in eta over a block. Overwrites `Z`, its design in the current basis."""
    gradient = slope @ Z
    Z *= np.sqrt(curvature)[:, None]
    return Quadratic(value, gradient, np.dot(Z.T, Z))  # `@` holds the GIL for a small result


def in_basis(block: Block, basis: Array) -> Array:
    return (basis.T @ block.X.T).T  # column-major, like X


def likelihood(rows: Rows, family: Family) -> Objective:
    """The kernel of the log-likelihood."""

    def objective(coef: Array, basis: Array) -> Quadratic:
        def part(block: Block) -> Quadratic:
            each = family.derivatives(block.y, block.eta(coef), block.weight)
            kernel, slope, curvature = (block.frequency * values for values in each)
            return block_quadratic(in_basis(block, basis), kernel.sum(), slope, curvature)

        return Quadratic(*rows.reduce(part))

    return objective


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
    objective: Objective, coef: Array, basis: Array, max_iter: int = 200, tolerance: float = 1e-8
) -> Optimum:
    """Climb within the span of `basis`, until the step is under `tolerance` standard errors."""
    here, previous = objective(coef, basis), np.inf
    step, path = np.full_like(coef, np.nan), [(here.value, coef)]
    for _ in range(max_iter):
        try:
            whitener = inverse(np.linalg.cholesky(here.curvature, upper=True))
        except np.linalg.LinAlgError:
            break
        basis, whitened = basis @ whitener, here.gradient @ whitener
        step, distance = basis @ whitened, float(np.linalg.norm(whitened))
        if is_settled(here.curvature) and _close(distance, previous, here.curvature, tolerance):
            return Optimum(coef + step, basis, here.value, step, True, path)
        moved = _halve_until_better(objective, coef, step, basis, here.value)
        if moved is None:
            break
        (coef, here), previous = moved, distance
        path.append((here.value, coef))
    return Optimum(coef, basis, here.value, step, False, path)


def _halve_until_better(
    objective: Objective, coef: Array, step: Array, basis: Array, value: float
) -> tuple[Array, Quadratic] | None:
    rounding = 1e-7 * (1 + abs(value) ** 0.5)
    for _ in range(100):
        there = objective(coef + step, basis)
        if there.value >= value - rounding:
            return coef + step, there
        step = step / 2
    return None
