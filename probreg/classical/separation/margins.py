"""Signed rows, the coordinates in which their margins are judged, and the verdict."""

from dataclasses import dataclass

import numpy as np

from probreg.arrays import Array
from probreg.classical.collinearity import unit_columns
from probreg.numerics.rows import Block
from probreg.numerics.triangles import inverse


@dataclass(frozen=True)
class Separation:
    complete: bool
    columns: Array
    borderline: bool  # the classes overlap, but by too little to tell from rounding
    direction: Array  # the last one found, in centred coordinates
    is_undetermined: bool = False  # no row that speaks of these columns tells them apart


@dataclass(frozen=True)
class Frame:
    """Whitened coordinates, in which margins can be compared with a fixed tolerance."""

    anchor: Array
    basis: Array
    rounding: float

    @classmethod
    def of(cls, R: Array, intercept: bool) -> "Frame":
        # Centring is exact for a column such as epoch seconds, where whitening alone loses digits.
        anchor = np.append(0.0, R[0, 1:] / R[0, 0]) if intercept else np.zeros(R.shape[1])
        R = R - np.outer(R[:, 0], anchor)
        return cls(anchor, inverse(R), min(1e-14 * np.linalg.cond(unit_columns(R)), 1e-6))

    @property
    def tolerance(self) -> float:
        return max(1e-9, self.rounding)

    def unit_rows(self, signed: Array) -> Array:
        return unit_columns(((signed - signed[:, :1] * self.anchor) @ self.basis).T).T


def signed_rows(block: Block) -> Array:
    return np.concatenate([block.X[block.y > 0], -block.X[block.y < block.weight]])
