"""Move a term's standard effects as their posterior would move with its sds and correlations."""

import itertools
from collections.abc import Callable

import numpy as np
from scipy import sparse

from probreg.arrays import Array
from probreg.numerics.effect_layout import Groups, Placed, cholesky_entries
from probreg.numerics.sparse.effects import EffectErrors

_STEP = 1e-20  # imaginary, so that a derivative loses no digits

# From a gradient in the moved effects to those in the given ones, and in the term's variances.
PullBack = Callable[[Array], tuple[Array, Array]]


class Levels:
    """Each level's likelihood is taken as normal, and as it is at the peak.

    A level with much data then keeps its real effects as the variances change, and one with little
    its standard effects. That leaves no funnel either way, even as an sd nears zero.
    """

    def __init__(
        self, groups: Groups, at: Placed, variances: Array, standard: Array, errors: EffectErrors
    ) -> None:
        """`variances` are all of a point's, and `standard` all the effects, at the peak."""
        self.at, self.identity = at, np.eye(at.term.width)
        self.own = np.r_[at.columns, groups.width + np.r_[at.cors]].astype(int)
        self.inverse_root = np.linalg.inv(self._root(variances)[0])
        covariance = self._covariance(errors, groups.size)
        precision = np.linalg.inv(covariance)
        self.peak = standard[at.effects].reshape(-1, at.term.width, 1)
        self.information, self.score = precision - self.identity, precision @ self.peak
        self.whitener = np.linalg.inv(np.linalg.cholesky(covariance))

    def _root(self, variances: Array) -> tuple[Array, Array]:
        """The root of the term's covariance, and its slope in each of the term's variances."""
        term = self.at.term
        nudged = variances[self.own, None] + 1j * _STEP * np.eye(len(self.own))
        sds, partials = np.exp(nudged[: term.width]), np.tanh(nudged[term.width :] / 2)
        roots = np.zeros((len(self.own), term.width, term.width), dtype=complex)
        for (row, column), entry in cholesky_entries(term, list(partials)).items():
            roots[:, row, column] = sds[row] * entry
        return roots[0].real, roots.imag / _STEP

    def _covariance(self, errors: EffectErrors, size: int) -> Array:
        """Of each level's standard effects, from the variances of their sums."""
        term = self.at.term
        effects = sparse.eye_array(size, format="csr")[self.at.effects]
        sums = np.empty((term.levels, term.width, term.width))
        for i, j in itertools.combinations_with_replacement(range(term.width), 2):
            both = self.inverse_root[[i]] + self.inverse_root[[j]]
            each = sparse.kron(sparse.eye_array(term.levels), both) @ effects
            sums[:, i, j] = sums[:, j, i] = errors.variance(sparse.csr_array(each))
        own = np.diagonal(sums, axis1=1, axis2=2) / 4
        return (sums - own[:, :, None] - own[:, None]) / 2

    def move(self, variances: Array, standard: Array) -> tuple[Array, float, PullBack]:
        """The term's effects for these variances, and the log-Jacobian up to a constant."""
        ratio, slopes = (self.inverse_root @ each for each in self._root(variances))
        informed = self.information @ ratio
        covariance = np.linalg.inv(ratio.T @ informed + self.identity)
        spread, mean = np.linalg.cholesky(covariance), covariance @ (ratio.T @ self.score)
        white = self.whitener @ (standard.reshape(self.peak.shape) - self.peak)

        def pull_back(gradient: Array) -> tuple[Array, Array]:
            in_white = _turned(spread) @ gradient.reshape(self.peak.shape)
            solved = spread @ in_white
            in_spread = np.tril(in_white * _turned(white) + self.identity) * (1 - self.identity / 2)
            in_precision = -solved * _turned(mean) - spread @ in_spread @ _turned(spread)
            in_ratio = informed @ (in_precision + _turned(in_precision))
            in_ratio += self.score * _turned(solved)
            in_variances = np.sum(slopes * in_ratio.sum(axis=0), axis=(1, 2))
            return (_turned(self.whitener) @ in_white).ravel(), in_variances

        log_jacobian = np.log(np.diagonal(spread, axis1=1, axis2=2)).sum()
        return (mean + spread @ white).ravel(), log_jacobian, pull_back


def _turned(matrices: Array) -> Array:
    return matrices.swapaxes(1, 2)
