"""The triangular factor of a weighted design."""

import numpy as np

from probreg.arrays import Array
from probreg.numerics.rows import Block, Rows
from probreg.numerics.triangles import stack, triangle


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
