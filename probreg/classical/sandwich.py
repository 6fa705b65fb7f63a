"""Standard errors other than the observed information's: the expected one's, and HC3."""

import numpy as np

from probreg.arrays import Array
from probreg.classical.newton import in_basis
from probreg.classical.qr import inverse, stack, triangle
from probreg.design.rows import Block, Rows
from probreg.errors import DataError
from probreg.families.base import Likelihood
from probreg.layout import Parameters


def expected_root(
    rows: Rows, family: Likelihood, coef: Array, parameters: Parameters, frame: Array
) -> Array:
    """A root of the inverse expected information, with the other parameters held."""

    def part(block: Block) -> Array:
        weight = family.information(block.eta(coef), block.weight, **parameters)
        assert weight is not None
        return triangle(in_basis(block, frame) * np.sqrt(block.counted(weight))[:, None])

    return frame @ inverse(rows.reduce(part, stack))


def hc3_root(
    rows: Rows, family: Likelihood, coef: Array, parameters: Parameters, root: Array
) -> Array:
    """A root of the sandwich covariance. `root` is that of the inverse expected information."""

    def part(block: Block) -> Array:
        Z, eta = in_basis(block, root), block.eta(coef)
        slope = family.derivatives(block.y, eta, block.weight, **parameters).slopes[0]
        freedom = 1 - family.information(eta, block.weight, **parameters) * np.sum(Z**2, axis=1)
        if np.any(freedom < 1e-9):
            raise DataError(
                "HC3 is undefined, since one row alone decides a coefficient (its leverage is 1), "
                "as when a level occurs once. Merge such levels, or use cov='classical'."
            )
        return triangle(Z * (np.sqrt(block.frequency) * slope / freedom)[:, None])

    return root @ rows.reduce(part, stack).T
