"""Score points without the rows: a cubic expansion of the log-likelihood, with a proven bound.

Let z be a point's whitened offset from the mode, and t = Z z how far that moves a row's eta. If the
row's fourth derivative is at most w exp|t|, with w its curvature at the mode, its remainder is at
most w t^4 (4 + exp|t|) / 120. With t^2 <= |Z|^2 |z|^2, the sum over rows is a quadratic form in z.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from probreg import limits
from probreg.arrays import Array
from probreg.bayes.approximation import Approximation
from probreg.bayes.scoring import Scorer
from probreg.bayes.self_check import require_same
from probreg.bayes.target import Target
from probreg.numerics.newton import in_basis, weighted_square
from probreg.numerics.parts import add
from probreg.numerics.rows import Block, Rows

_FEWEST_ROWS = 1000
_MOST_COLUMNS = 60  # the third derivatives cost their cube
_SHORT_MOVE = 0.5  # of eta, at a typical point; rows that may move more would spoil the bound
_LOOSE = 0.5  # a score with a wider bound cannot judge a proposal
_ROWS_AT_ONCE = 2048


class _Sums(NamedTuple):
    """Over the expanded rows, in whitened coordinates."""

    value: float
    gradient: Array
    curvature: Array
    third: Array  # the curvature's derivatives
    remainder: Array  # the sum of w |Z|^2 Z Z'


@dataclass(frozen=True)
class _Expansion:
    sums: _Sums
    widest: float  # the largest |Z|^2 of an expanded row
    held: list[Block]  # the other rows, which are scored exactly

    def __add__(self, other: "_Expansion") -> "_Expansion":
        held = self.held + other.held
        if sum(block.X.size for block in held) > limits.GATHERED_CELLS:
            return replace(self, widest=np.inf, held=[])
        sums = _Sums(*add(self.sums, other.sums))
        return _Expansion(sums, max(self.widest, other.widest), held)


def scorer(target: Target, approximation: Approximation) -> Scorer:
    """The squeeze where it can save time, and otherwise full scoring."""
    size, whole = target.layout.size, target.rows.whole
    rows = target.nobs if whole is None else len(whole)
    # A typical bound is about size^3 / (5 rows).
    is_tall = rows >= max(_FEWEST_ROWS, size**3)
    if not (target.family.has_bounded_expansion and is_tall and size <= _MOST_COLUMNS):
        return Scorer(target)
    mode, root = approximation.mode, approximation.root
    expansion = target.rows.reduce(lambda b: _expand(target, mode, root, b), size=_ROWS_AT_ONCE)
    if np.isinf(expansion.widest) or sum(map(len, expansion.held)) > rows / 2:
        return Scorer(target)
    return Squeeze(target, mode, root, expansion)


class Squeeze(Scorer):
    def __init__(self, target: Target, mode: Array, root: Array, expansion: _Expansion) -> None:
        super().__init__(target)
        self.mode, self.sums, self.widest = mode, expansion.sums, expansion.widest
        sds = np.linalg.norm(root, axis=1)
        self.whitener = np.linalg.inv(root / sds[:, None]) / sds
        self.held = Rows.of(Block.join(*expansion.held)) if expansion.held else None

    def bounded(self, points: Array) -> tuple[Array, Array]:
        scores, bounds = self.expanded(points)
        if (loose := ~(bounds <= _LOOSE)).any():
            scores[loose], bounds[loose] = self.exact(points[loose]), 0.0
        return scores, bounds

    def exact(self, points: Array) -> Array:
        """These are checked against PyMC, and so check the expansion too."""
        exact, (scores, bounds) = super().exact(points), self.expanded(points)
        known = np.isfinite(bounds)
        nearest = np.clip(exact, scores - bounds, scores + bounds)
        require_same(nearest[known], exact[known], self.target.rounding)
        return exact

    def expanded(self, points: Array) -> tuple[Array, Array]:
        sums, z = self.sums, (points - self.mode) @ self.whitener.T
        cubic = sum(z[:, j] * _quadratic(z, matrix) for j, matrix in enumerate(sums.third))
        scores = sums.value + z @ sums.gradient - _quadratic(z, sums.curvature) / 2 - cubic / 6
        scores += self.target.density.log_priors(points)
        if self.held is not None:
            scores += self.target.kernels(points, self.held)
        squared = np.sum(z**2, axis=1)
        with np.errstate(over="ignore", invalid="ignore"):
            growth = 4 + np.exp(np.sqrt(self.widest * squared))
            bounds = squared * _quadratic(z, sums.remainder) * growth / 120
        rounding = 1e-7 + 1e-13 * abs(sums.value)
        return np.nan_to_num(scores, nan=-np.inf, neginf=-np.inf), bounds + rounding


def _quadratic(z: Array, matrix: Array) -> Array:
    return np.einsum("ij,ij->i", z @ matrix, z)


def _expand(target: Target, mode: Array, root: Array, block: Block) -> _Expansion:
    Z, size, held = in_basis(block, root), len(mode), []
    squared = np.einsum("ij,ij->i", Z, Z)
    if (far := squared * size > _SHORT_MOVE**2).any():
        held, block, Z, squared = [block[far]], block[~far], Z[~far], squared[~far]
    eta, family = block.eta(mode), target.family
    kernel, (slope,), ((weight,),) = map(
        block.counted, family.derivatives(block.y, eta, block.weight)
    )
    tilted = Z * (weight * family.relative_curvature_slope(eta))[:, None]
    third = np.empty((size, size, size))
    for j in range(size):  # by symmetry, only the entries whose least index is j
        face = np.dot(Z[:, j:].T, tilted[:, j:] * Z[:, j, None])
        third[j, j:, j:] = third[j:, j, j:] = third[j:, j:, j] = face
    sums = _Sums(
        value=kernel.sum(),
        gradient=slope @ Z,
        curvature=weighted_square(Z.copy(order="K"), weight),
        third=third,
        remainder=weighted_square(Z, weight * squared),
    )
    return _Expansion(sums, squared.max(initial=0), held)
