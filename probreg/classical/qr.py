"""The triangular factor of a tall matrix, built block by block."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from probreg.arrays import Array
from probreg.design.rows import Block, Rows


def triangle(A: Array) -> Array:
    """R of the QR decomposition, with min(rows, columns) rows."""
    if not A.size:
        return A[:0]
    # NumPy's qr holds the GIL on a narrow matrix, so blocks would not run in parallel.
    columns = A.shape[1]
    return np.triu(lapack.dgeqrf(A, lwork=64 * columns)[0][:columns])


def stack(upper: Array, lower: Array) -> Array:
    """R of two sets of rows together, from the R of each."""
    return triangle(np.concatenate([upper, lower]))


def weighted_triangle(block: Block, response: Array, anchor: Array | float = 0.0) -> Array:
    """R of ``[X - anchor, response]``, each row scaled by the root of its total weight."""
    A = np.empty((len(block), block.X.shape[1] + 1), order="F")
    np.subtract(block.X, anchor, out=A[:, :-1])
    A[:, -1] = response
    weight = block.frequency * block.weight
    if np.any(weight != 1):
        A *= np.sqrt(weight)[:, None]
    return triangle(A)


def design_triangle(rows: Rows) -> Array:
    """R of the weighted design alone."""
    return rows.reduce(lambda block: weighted_triangle(block, block.y), stack)[:, :-1]


def inverse(R: Array) -> Array:
    """The inverse of the leading square of a triangle."""
    size = R.shape[1]
    return solve_triangular(R[:size], np.eye(size), check_finite=False)
