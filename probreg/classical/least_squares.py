"""Least squares by QR, refined once in double-double arithmetic."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from probreg.arrays import Array
from probreg.classical.collinearity import unit_columns
from probreg.classical.weighted_qr import weighted_triangle
from probreg.numerics.rows import Block, Rows
from probreg.numerics.triangles import inverse, stack


@dataclass(frozen=True)
class LeastSquares:
    coef: Array
    root: Array  # root @ root.T is the inverse of X'WX
    rss: float


def factorise(rows: Rows) -> Array:
    """R of the weighted ``[X, y - offset]``, uncentred: centring would round the data."""
    return rows.reduce(lambda block: weighted_triangle(block, block.y - block.offset), stack)


def solve(rows: Rows, factor: Array, count: int) -> LeastSquares:
    p = factor.shape[1] - 1
    R, root = factor[:p, :p], inverse(factor[:, :p])
    coef, rss = solve_triangular(R, factor[:p, p]), float(np.sum(factor[p:, p] ** 2))
    # Refinement costs five times the QR, and a large, well-conditioned problem gains nothing.
    if count * p > 1e6 and np.linalg.cond(unit_columns(R)) < 1e3:
        return LeastSquares(coef, root, rss)
    pieces, rss = rows.reduce(lambda block: _exact_gradient(block, coef))
    gradient = np.array([math.fsum(column) for column in zip(*pieces)])
    whitened = solve_triangular(R, gradient, trans="T")
    refined = coef + solve_triangular(R, whitened)
    return LeastSquares(refined, root, max(float(rss - whitened @ whitened), 0.0))


def _exact_gradient(block: Block, coef: Array) -> tuple[list[Array], float]:
    """Pieces that add up to X'Wr with about 30 digits, and the weighted sum of r squared."""
    high, low = _two_sum(block.y, -block.offset)
    for column, value in zip(block.X.T, coef):
        product, product_error = _two_product(column, -value)
        high, sum_error = _two_sum(high, product)
        low = low + (sum_error + product_error)
    residual, low = _two_sum(high, low)
    weight = block.frequency * block.weight
    weighted, error = _two_product(residual, weight)
    terms, errors = _two_product(block.X, weighted[:, None])
    # Rounded to a common grid, the terms add up without error, and what they lose is tiny.
    grid = np.ldexp(1.0, np.frexp(np.abs(terms).sum(axis=0))[1] + 2)
    coarse = (terms + grid) - grid
    rest = (terms - coarse + errors).sum(axis=0) + (error + low * weight) @ block.X
    return [coarse.sum(axis=0), rest], float(weighted @ residual)


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """A sum and its rounding error (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """A product and its rounding error (Dekker)."""
    (a_high, a_low), (b_high, b_low), product = _halves(a), _halves(b), a * b
    return product, (a_high * b_high - product + a_high * b_low + a_low * b_high) + a_low * b_low


def _halves(a: Array) -> tuple[Array, Array]:
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high
