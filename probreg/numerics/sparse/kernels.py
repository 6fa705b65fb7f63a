"""The factor L of Λ'HΛ + I, where H = Z'WZ and Λ turns standard normal effects into real ones.

The first columns belong to a chain of nested terms, and have no entry where H has none. The rest,
of terms that cross that chain, are dense.

Small matrices take only arithmetic and square roots, with no branch on a value. So plain Python
rounds as machine code does, and it can factorise a batch at once, along one more axis at the end.
"""

from typing import NamedTuple

import numpy as np

from probreg.arrays import Array
from probreg.compat.kernels import internal, kernel

_LAPACK_FROM = 64  # columns
_BLAS_FROM = 10_000  # multiplications
_PIVOTS_IN_A_LOG = 8  # since a log costs more than the rest of a short column


class Pattern(NamedTuple):
    """Compressed columns. Those of one level have the same rows, their own first."""

    starts: Array
    diagonal: Array  # the position of each sparse column's own entry
    rows: Array
    kinds: Array  # the slopes' column of each effect
    spans: Array  # for each of those, how many columns are left in its term, itself included


class Matrix(NamedTuple):
    """A symmetric matrix over the effects, any coefficients, and a response; or its factor."""

    sparse: Array
    dense: Array
    cross: Array  # effects by the coefficients and the response
    corner: Array  # those by themselves


@kernel
def accumulate(
    pattern: Pattern, sums: Matrix, places: Array, slopes: Array, weight: Array, weighted: Array
) -> None:
    """Add rows to all but the corner. `weighted` is their columns and response, times `weight`."""
    starts, rows, chained = pattern.starts, pattern.rows, len(pattern.diagonal)
    sparse, dense, cross = sums.sparse, sums.dense, sums.cross
    for i in range(len(places)):
        for a in range(places.shape[1]):
            column, slope = places[i, a], slopes[i, a]
            for k in range(weighted.shape[1]):
                cross[column, k] += slope * weighted[i, k]
            for b in range(places.shape[1]):
                row, value = places[i, b], slope * weight[i] * slopes[i, b]
                if column >= chained and row >= chained:
                    dense[row - chained, column - chained] += value
                elif column < chained and row >= rows[starts[column]]:
                    low, high = starts[column], starts[column + 1] - 1
                    while low < high:
                        middle = (low + high) // 2
                        low, high = (middle + 1, high) if rows[middle] < row else (low, middle)
                    sparse[low] += value


@kernel
def factorise(pattern: Pattern, sums: Matrix, root: Array, factor: Matrix) -> None:
    """Eliminate the effects. The diagonal has a NaN if there is no factor.

    The factor's cross is then L⁻¹Λ' times that of the sums, and its corner is what is left.
    """
    _scale(pattern, sums, root, factor)
    _eliminate_chain(pattern, factor)
    cholesky(factor.dense, len(factor.dense))
    pull_back(pattern, root, sums.cross, factor.cross)
    solve(pattern, factor, factor.cross)
    _subtract_square(sums.corner, factor.cross, factor.corner)


@internal
def _subtract_square(given: Array, columns: Array, out: Array) -> None:
    is_large = len(columns) * len(out) ** 2 // 2 >= _BLAS_FROM
    if is_large:
        np.dot(columns.T, columns, out)
    for j in range(len(out)):
        for k in range(j + 1):
            total = out[j, k] if is_large else 0.0
            for i in range(0 if is_large else len(columns)):
                total += columns[i, j] * columns[i, k]
            out[j, k] = out[k, j] = given[j, k] - total


@internal
def log_det(pattern: Pattern, factor: Matrix, columns: int) -> float:
    """Of L, and of the corner's first columns once they are eliminated too."""
    total, product = 0.0, 1.0
    for j, entry in enumerate(pattern.diagonal):
        product *= factor.sparse[entry]
        if j % _PIVOTS_IN_A_LOG == 0:
            total, product = total + np.log(product), 1.0
    for j in range(len(factor.dense)):
        total += np.log(factor.dense[j, j])
    for j in range(columns):
        total += np.log(factor.corner[j, j])
    return total + np.log(product)


@internal
def _scale(pattern: Pattern, sums: Matrix, root: Array, factor: Matrix) -> None:
    starts, diagonal, rows, kinds, spans = pattern
    given, sparse, block, dense = sums.sparse, factor.sparse, sums.dense, factor.dense
    chained = len(diagonal)
    for j in range(chained):
        across, length = kinds[j], starts[j + 1] - starts[j]
        for entry in range(diagonal[j], starts[j + 1]):
            down, total = kinds[rows[entry]], 0.0
            for b in range(spans[across]):
                for a in range(spans[down]):
                    total += (
                        root[down + a, down]
                        * root[across + b, across]
                        * given[entry + a + b * length]
                    )
            sparse[entry] = total
        sparse[diagonal[j]] += 1.0
    for i in range(len(dense)):
        down = kinds[chained + i]
        for j in range(i + 1):
            across, total = kinds[chained + j], 0.0
            for a in range(spans[down]):
                for b in range(spans[across]):
                    total += root[down + a, down] * root[across + b, across] * block[i + a, j + b]
            dense[i, j] = total
        dense[i, i] += 1.0


@internal
def _eliminate_chain(pattern: Pattern, factor: Matrix) -> None:
    starts, diagonal, rows = pattern.starts, pattern.diagonal, pattern.rows
    sparse, dense, chained = factor.sparse, factor.dense, len(diagonal)
    for j in range(chained):
        pivot, end = np.sqrt(sparse[diagonal[j]]), starts[j + 1]
        sparse[diagonal[j]] = pivot
        first = diagonal[j] + 1
        for entry in range(first, end):
            sparse[entry] /= pivot
        while first < end and rows[first] < chained:
            target = diagonal[rows[first]]
            for entry in range(first, end):
                while rows[target] < rows[entry]:
                    target += 1
                sparse[target] -= sparse[entry] * sparse[first]
            first += 1
        for entry in range(first, end):
            row, value = np.uint64(rows[entry] - chained), sparse[entry]
            for other in range(np.uint64(first), np.uint64(entry + 1)):  # unsigned skips a check
                dense[row, np.uint64(rows[other] - chained)] -= value * sparse[other]


@kernel
def cholesky(matrix: Array, columns: int) -> None:
    """Eliminate the first columns of a lower triangle in place."""
    done = 0
    if columns >= _LAPACK_FROM:
        try:
            lower = np.linalg.cholesky(matrix[:columns, :columns])
        except Exception:
            matrix.fill(np.nan)
            return
        for i in range(columns):  # assigning to a slice takes seconds to compile
            for j in range(columns):
                matrix[i, j] = lower[i, j]
        done = columns
    for i in range(done, len(matrix)):
        for j in range(i + 1):
            total = matrix[i, j]
            for k in range(min(j, columns)):
                total -= matrix[i, k] * matrix[j, k]
            if j < columns:
                total = np.sqrt(total) if i == j else total / matrix[j, j]
            matrix[i, j] = total


@kernel
def pull_back(pattern: Pattern, root: Array, given: Array, out: Array) -> None:
    """Λ' times each column."""
    kinds, spans = pattern.kinds, pattern.spans
    for j in range(len(kinds)):
        kind = kinds[j]
        for k in range(given.shape[1]):
            out[j, k] = root[kind, kind] * given[j, k]
        for a in range(1, spans[kind]):
            for k in range(given.shape[1]):
                out[j, k] += root[kind + a, kind] * given[j + a, k]


@kernel
def scale_effects(pattern: Pattern, root: Array, standard: Array, out: Array) -> None:
    """Λ times a vector."""
    kinds, spans = pattern.kinds, pattern.spans
    out[:] = 0.0
    for j in range(len(kinds)):
        for a in range(spans[kinds[j]]):
            out[j + a] += root[kinds[j] + a, kinds[j]] * standard[j]


@kernel
def solve(pattern: Pattern, factor: Matrix, columns: Array) -> None:
    """L⁻¹ times each column, in place."""
    starts, diagonal, rows = pattern.starts, pattern.diagonal, pattern.rows
    sparse, dense, chained, width = factor.sparse, factor.dense, len(diagonal), columns.shape[1]
    for j in range(chained):
        inverse = 1 / sparse[diagonal[j]]
        for k in range(width):
            columns[j, k] *= inverse
        for entry in range(diagonal[j] + 1, starts[j + 1]):
            row, value = rows[entry], sparse[entry]
            for k in range(width):
                columns[row, k] -= value * columns[j, k]
    for i in range(len(dense)):
        for k in range(width):
            total = columns[chained + i, k]
            for j in range(i):
                total -= dense[i, j] * columns[chained + j, k]
            columns[chained + i, k] = total / dense[i, i]


@kernel
def solve_back(pattern: Pattern, factor: Matrix, vector: Array) -> None:
    """L'⁻¹ times a vector, in place."""
    starts, diagonal, rows = pattern.starts, pattern.diagonal, pattern.rows
    sparse, dense, chained = factor.sparse, factor.dense, len(diagonal)
    solve_back_dense(dense, vector[chained : chained + len(dense)])
    for j in range(chained - 1, -1, -1):
        total = vector[j]
        for entry in range(diagonal[j] + 1, starts[j + 1]):
            total -= sparse[entry] * vector[rows[entry]]
        vector[j] = total / sparse[diagonal[j]]


@kernel
def solve_back_dense(triangle: Array, vector: Array) -> None:
    for i in range(len(vector) - 1, -1, -1):
        vector[i] /= triangle[i, i]
        for j in range(i):
            vector[j] -= triangle[i, j] * vector[i]


@kernel
def multiply_back(pattern: Pattern, factor: Matrix, vector: Array) -> None:
    """L' times a vector, in place."""
    starts, diagonal, rows = pattern.starts, pattern.diagonal, pattern.rows
    sparse, dense, chained = factor.sparse, factor.dense, len(diagonal)
    for j in range(chained):
        total = 0.0
        for entry in range(diagonal[j], starts[j + 1]):
            total += sparse[entry] * vector[rows[entry]]
        vector[j] = total
    multiply_back_dense(dense, vector[chained : chained + len(dense)])


@kernel
def multiply_back_dense(triangle: Array, vector: Array) -> None:
    for i in range(len(vector)):
        for j in range(i):
            vector[j] += triangle[i, j] * vector[i]
        vector[i] *= triangle[i, i]
