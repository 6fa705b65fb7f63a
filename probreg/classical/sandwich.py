"""HC3 standard errors, which hold when the variance is not what the model says."""

import numpy as np

from probreg.arrays import Array
from probreg.classical.newton import in_basis
from probreg.classical.qr import stack, triangle
from probreg.design.rows import Block, Rows
from probreg.errors import DataError
from probreg.families import Family


def hc3_root(rows: Rows, family: Family, coef: Array, root: Array) -> Array:
    """A root of the sandwich covariance. `root` is that of the inverse of X'WX."""

    def part(block: Block) -> Array:
        Z = in_basis(block, root)
        _, slope, weight = family.derivatives(block.y, block.eta(coef), block.weight)
        freedom = 1 - weight * np.sum(Z**2, axis=1)
        if np.any(freedom < 1e-9):
            raise DataError(
                "HC3 is undefined, since one row alone decides a coefficient (its leverage is 1), "
                "as when a level occurs once. Merge such levels, or use cov='classical'."
            )
        return triangle(Z * (np.sqrt(block.frequency) * slope / freedom)[:, None])

    return root @ rows.reduce(part, stack).T
