"""One Newton loop for IRLS, Firth's estimate, profiles and posterior modes.

Derivatives are taken along the columns of a basis that whitened the previous curvature. Each step
thus updates the QR factor of the weighted design by the Cholesky factor of a matrix close to the
identity, and the condition of X is never squared.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from probreg.arrays import Array
from probreg.design.predictors import Predictors, designs, summed_gradient
from probreg.design.rows import Block, Rows
from probreg.families.base import Derivatives, Likelihood
from probreg.layout import Layout
from probreg.triangles import inverse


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


def row_derivatives(family: Likelihood, layout: Layout, values: Array, block: Block) -> Derivatives:
    """Counting frequencies. A far step may overflow, and is then turned down for its value."""
    with np.errstate(all="ignore"):
        each = Predictors(layout, values).derivatives(family, block)
        return Derivatives(*map(block.counted, each))


def value_and_gradient(
    family: Likelihood, layout: Layout, point: Array, block: Block
) -> tuple[float, Array]:
    """Of the kernel of the log-likelihood."""
    kernel, slopes, _ = row_derivatives(family, layout, layout.constrain(point), block)
    return float(kernel.sum()), layout.pull_back(point, summed_gradient(layout, block, slopes))


def likelihood(rows: Rows, family: Likelihood, layout: Layout) -> Objective:
    """The kernel of the log-likelihood."""

    def objective(point: Array, basis: Array) -> Quadratic:
        values, moves = layout.constrain(point), layout.carry(point, basis)
        frames, mixes = zip(*(_factored(moves[each.coef]) for each in layout.predictors))
        mix = np.concatenate([*mixes, moves[layout.rest]])

        def part(block: Block) -> Quadratic:
            with np.errstate(all="ignore"):
                framed = [(frame.T @ X.T).T for frame, X in zip(frames, designs(layout, block))]
                return _summed(framed, row_derivatives(family, layout, values, block))

        value, gradient, curvature = rows.reduce(part)
        if layout.is_plain:
            return Quadratic(value, gradient, curvature)
        with np.errstate(all="ignore"):
            # The transforms curve too, by as much as the gradient in the values is not zero.
            in_values = np.zeros(layout.size)
            in_values[layout.rest] = gradient[len(gradient) - len(moves[layout.rest]) :]
            bend = layout.pull_back(point, in_values) * layout.bend(point)
            return Quadratic(
                value, gradient @ mix, mix.T @ curvature @ mix - basis.T * bend @ basis
            )

    return objective


def _factored(moves: Array) -> tuple[Array, Array]:
    """One predictor's rows of a basis, as a frame of few columns times an orthonormal mix."""
    if moves.shape[0] >= moves.shape[1]:
        return moves, np.eye(moves.shape[1])
    Q, R = np.linalg.qr(moves.T)
    return R.T, Q.T


def _summed(framed: list[Array], rows: Derivatives) -> Quadratic:
    """Add up the rows, in each predictor's design and then in the other parameters."""
    count = len(framed)
    gradient = [slope @ Z for slope, Z in zip(rows.slopes, framed)]
    gradient.append(rows.slopes[count:].sum(axis=1))
    blocks: list[list[Any]] = [[None] * (count + 1) for _ in range(count + 1)]
    blocks[count][count] = rows.curvature[count:, count:].sum(axis=2)
    for j, Z in enumerate(framed):
        blocks[j][count] = (rows.curvature[j, count:] @ Z).T
        for k in range(j + 1, count):
            blocks[j][k] = np.dot(Z.T, framed[k] * rows.curvature[j, k][:, None])
        for k in range(j + 1, count + 1):
            blocks[k][j] = blocks[j][k].T
        blocks[j][j] = weighted_square(Z, rows.curvature[j, j])
    curvature = blocks[0][0] if len(rows.slopes) == 1 else np.block(blocks)
    return Quadratic(rows.kernel.sum(), np.concatenate(gradient), curvature)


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
        there = objective(point + step, basis)
        if there.value >= value - rounding:
            return point + step, there
        step = step / 2
    return None
