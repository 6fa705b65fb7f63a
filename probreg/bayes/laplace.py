"""A posterior's mode and curvature: the approximation that suits any family."""

import numpy as np
from scipy.linalg import qr

from probreg.arrays import Array
from probreg.bayes.approximation import Approximation, Unwhitened, standard_t
from probreg.bayes.target import Target
from probreg.numerics.newton import in_basis, maximise
from probreg.numerics.rows import Block

_ROUNDINGS = 50
_NUDGE = 1e-3  # in eta's sds, to find how its curvature changes


class Laplace(Approximation):
    def __init__(self, target: Target, start: Array, basis: Array | None = None) -> None:
        basis = target.whitener(start) if basis is None else basis
        leaves = target.edges.leaves if target.layout.further else None
        optimum = maximise(target.quadratic, start, basis, tolerance=1e-2, leaves=leaves)
        self.target, self.mode, root = target, optimum.point, optimum.root
        # Turn the axes, so that each coefficient left to its prior has one of its own.
        coef = target.layout.coef
        pull = root[coef].T * np.sqrt(target.prior.precision(self.mode[coef]))
        self.axes = root @ qr(pull, pivoting=True)[0] if pull.size else root
        self.root = self.axes[coef]
        self.log_volume = float(np.linalg.slogdet(root).logabsdet)

    def propose(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        z, log_density = standard_t(rng, count, len(self.mode))
        if self.target.layout.is_plain:
            z += self._skew()
        return self.mode + z @ self.axes.T, log_density

    def _skew(self) -> Array:
        """From the mode to the mean, to first order in the third derivatives; whitened."""
        family, mode, axes = self.target.family, self.mode, self.axes

        def part(block: Block) -> Array:
            Z, eta = in_basis(block, axes), block.eta(mode)
            sd = np.sqrt(np.einsum("ij,ij->i", Z, Z))
            below, above = (
                family.derivatives(
                    block.y, eta + side * _NUDGE * sd, block.weight, **block.known
                ).curvature[0, 0]
                for side in (-1, 1)
            )
            return block.counted(sd * (above - below) / (2 * _NUDGE)) @ Z

        return np.nan_to_num(-0.5 * self.target.rows.reduce(part))

    def probes(self, sds: float) -> Array:
        columns = (self.root / np.linalg.norm(self.root, axis=1, keepdims=True)) @ self.axes.T
        return self.mode + sds * np.concatenate([np.zeros((1, len(self.mode))), columns, -columns])

    def unwhiten(self, z: Array) -> Unwhitened:
        return self.mode + self.axes @ z, 0.0, lambda gradient: gradient @ self.axes


def settle(target: Target, start: Array) -> Laplace:
    """The same, with the peaks of any Laplace priors rounded off."""
    if not target.prior.laplace.any():
        return Laplace(target, start)
    prior, coef = target.prior, target.layout.coef
    for _ in range(_ROUNDINGS):
        near = Laplace(target.with_prior(prior.rounded(start[coef])), start)
        before, start = prior.precision(start[coef]), near.mode
        if np.allclose(before, prior.precision(start[coef]), rtol=0.02, atol=0):
            break
    return near
