"""A model's log-likelihood with its derivatives, as an objective for Newton's method."""

from typing import Any

import numpy as np

from probreg.arrays import Array
from probreg.model.families.base import Derivatives, Likelihood
from probreg.model.layout import Layout
from probreg.model.predictors import Predictors, designs, summed_gradient
from probreg.numerics.newton import Objective, Quadratic, weighted_square
from probreg.numerics.rows import Block, Rows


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
