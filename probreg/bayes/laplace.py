"""The shape of a logistic posterior: its mode and curvature."""

import numpy as np
from scipy.linalg import qr

from probreg.arrays import Array
from probreg.bayes.approximation import Approximation, Unwhitened, standard_t
from probreg.bayes.target import Target
from probreg.classical.newton import in_basis, maximise
from probreg.design.rows import Block


class Laplace(Approximation):
    def __init__(self, target: Target, start: Array, basis: Array | None = None) -> None:
        basis = target.whitener(start) if basis is None else basis
        optimum = maximise(target.quadratic, start, basis, tolerance=1e-2)
        self.target, self.mode, root = target, optimum.coef, optimum.root
        # Turn the axes, so that each coefficient left to its prior has one of its own.
        pull = root.T * np.sqrt(target.prior.precision(self.mode))
        self.root = root @ qr(pull, pivoting=True)[0]
        self.log_volume = float(np.linalg.slogdet(root).logabsdet)

    def propose(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        z, log_density = standard_t(rng, count, len(self.mode))
        return self.mode + (z + self._skew()) @ self.root.T, log_density

    def _skew(self) -> Array:
        """From the mode to the mean, to first order in the third derivatives; whitened."""
        family, mode, root = self.target.family, self.mode, self.root

        def part(block: Block) -> Array:
            Z, eta = in_basis(block, root), block.eta(mode)
            third = block.weight * family.mean_slope(eta) * -np.tanh(eta / 2)
            return (np.einsum("ij,ij->i", Z, Z) * third) @ Z

        return -0.5 * self.target.rows.reduce(part)

    def unwhiten(self, z: Array) -> Unwhitened:
        return self.mode + self.root @ z, 0.0, lambda gradient: gradient @ self.root
