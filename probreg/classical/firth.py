"""Firth's estimate: the mode of the logistic likelihood under Jeffreys' prior. It is always finite."""

from dataclasses import replace

import numpy as np

from probreg.classical.newton import (
    Objective,
    Optimum,
    Quadratic,
    block_quadratic,
    in_basis,
    maximise,
)
from probreg.classical.qr import inverse, stack, triangle
from probreg.design.rows import Block, Rows
from probreg.families import LOGISTIC, Array


def penalised_likelihood(rows: Rows, frame: Array) -> Objective:
    """The kernel plus half the log-determinant of the information, measured in `frame`."""

    def objective(coef: Array, basis: Array) -> Quadratic:
        R = _information_triangle(rows, coef, frame)
        if not np.abs(np.diag(R)).min() > 1e-150:
            return Quadratic(-np.inf, np.zeros(basis.shape[1]), np.zeros((basis.shape[1],) * 2))
        root = frame @ inverse(R)

        def part(block: Block) -> Quadratic:
            eta, f = block.eta(coef), block.frequency
            kernel, slope, weight = (
                f * v for v in LOGISTIC.derivatives(block.y, eta, block.weight)
            )
            leverage = weight * np.sum(in_basis(block, root) ** 2, axis=1)
            # As if each row had `leverage` more trials, half of them successes.
            slope = slope + leverage * (0.5 - LOGISTIC.mean(eta))
            weight = weight + leverage * LOGISTIC.mean_slope(eta)
            return block_quadratic(in_basis(block, basis), kernel.sum(), slope, weight)

        kernel, gradient, curvature = rows.reduce(part)
        return Quadratic(kernel + np.log(np.abs(np.diag(R))).sum(), gradient, curvature)

    return objective


def solve(rows: Rows, start: Array, frame: Array) -> Optimum:
    """`frame` whitens the design. The result's root is that of the unpenalised information."""
    optimum = maximise(penalised_likelihood(rows, frame), start, frame, max_iter=1000)
    return replace(optimum, root=frame @ inverse(_information_triangle(rows, optimum.coef, frame)))


def _information_triangle(rows: Rows, coef: Array, frame: Array) -> Array:
    def part(block: Block) -> Array:
        weight = block.frequency * block.weight * LOGISTIC.mean_slope(block.eta(coef))
        return triangle(in_basis(block, frame) * np.sqrt(weight)[:, None])

    return rows.reduce(part, stack)
