"""The triangular factor of a tall matrix, built block by block."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from probreg.arrays import Array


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


def inverse(R: Array) -> Array:
    """The inverse of the leading square of a triangle."""
    size = R.shape[1]
    return solve_triangular(R[:size], np.eye(size), check_finite=False)
