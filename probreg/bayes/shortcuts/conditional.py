"""A least-squares posterior: log sigma on a grid, and theta normal given sigma.

With few residual degrees of freedom the posterior is a funnel, which no fixed whitening undoes.
One SVD gives axes w in which the likelihood and normal priors are both diagonal, so the mean and
spread of theta follow for every sigma at once. Other priors are replaced by normal ones here.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import beta

from probreg.arrays import Array
from probreg.bayes.approximation import Approximation, Unwhitened, standard_t
from probreg.bayes.target import Target
from probreg.numerics.triangles import inverse

_OFF_GRID = 0.01  # the share of proposals for log sigma that come from a t, to cover everything
_OFF_GRID_NU = 4


class Conditional(Approximation):
    """Its points are theta and then log sigma, which is all that such a family has."""

    def __init__(self, target: Target, near: Array) -> None:
        block, prior, p = target.rows.whole, target.prior, target.layout.coef.stop
        assert block is not None
        self.exact, self.mu = prior.is_gaussian, prior.mu
        residual = (block.y - block.eta(prior.mu)) * np.sqrt(block.frequency)
        total, unexplained = np.linalg.norm(residual), np.linalg.norm(residual[p:])
        self.unit = float(unexplained if unexplained > 0 else total or 1.0) / target.nobs**0.5

        pull = np.diag(np.sqrt(prior.precision(near)))
        Q, T = np.linalg.qr(np.concatenate([target.R / self.unit, pull]))
        U, singular, Vt = np.linalg.svd(Q[:-p])
        k, rotated = len(singular), residual @ U / self.unit
        cosine, fit = np.pad(singular, (0, p - k)), np.pad(rotated[:k], (0, p - k))
        self.axes = inverse(T) @ Vt.T
        self.data, self.belief = cosine**2, np.sum((Q[-p:] @ Vt.T) ** 2, axis=0)
        self.evidence = cosine * fit

        sigma_only = prior.for_each([], prior.parameters, prior.anchor)
        sigma_prior = replace(target.density, prior=sigma_only).log_priors

        def log_marginal(s: Array) -> Array:
            t, precision = self._given(s[:, None])
            misfit = np.sum(rotated[k:] ** 2) + np.sum(fit**2 * self.belief / precision, axis=1)
            spread = np.log(precision).sum(axis=1)
            return sigma_prior(s[:, None]) - target.nobs * s - (spread + t[:, 0] * misfit) / 2

        widest = np.log(max(self.unit, total / target.nobs**0.5))
        self.grid, height = _tabulate(log_marginal, np.log(self.unit) - 30, widest + 30)
        heights = np.exp(height - height.max())
        mass = (heights[1:] + heights[:-1]) * np.diff(self.grid)
        self.mass, middles = mass / mass.sum(), (self.grid[1:] + self.grid[:-1]) / 2
        self.middle = float(self.mass @ middles)
        self.spread = float(np.sqrt(self.mass @ (middles - self.middle) ** 2))
        self.has_other_peaks = bool(np.sum(_peaks(height) & (heights > 1e-4)) > 1)

        s = self.grid[height.argmax()]
        t, precision = self._given(s)
        self.mode = np.append(self.mu + self.axes @ (t * self.evidence / precision), s)
        self.root = self.axes / np.sqrt(precision)
        self.log_volume = float(np.linalg.slogdet(self.root).logabsdet + np.log(mass.sum()))

    def _given(self, log_sigma: Array) -> tuple[Array, Array]:
        """The weight of the data at this sigma, and the precision of each w."""
        t = self.unit**2 * np.exp(-2 * log_sigma)
        return t, t * self.data + self.belief

    def propose(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        s, log_density = self._propose_log_sigma(rng, count)
        if self.exact:
            z = rng.standard_normal((count, len(self.mu)))
            log_density -= np.sum(z**2, axis=1) / 2
        else:
            z, given_sigma = standard_t(rng, count, len(self.mu))
            log_density += given_sigma
        with np.errstate(all="ignore"):  # a far sigma may overflow, and is then rejected
            t, precision = self._given(s[:, None])
            w = t * self.evidence / precision + z / np.sqrt(precision)
            points = np.column_stack([self.mu + w @ self.axes.T, s])
            return points, log_density + np.log(precision).sum(axis=1) / 2

    def _propose_log_sigma(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        on_grid = np.interp(rng.random(count), np.append(0, np.cumsum(self.mass)), self.grid)
        off_grid = self.middle + self.spread * rng.standard_t(_OFF_GRID_NU, count)
        s = np.where(rng.random(count) < _OFF_GRID, off_grid, on_grid)
        steps = np.pad(self.mass / np.diff(self.grid), 1)[np.searchsorted(self.grid, s)]
        student = _t_density((s - self.middle) / self.spread, _OFF_GRID_NU) / self.spread
        return s, np.log((1 - _OFF_GRID) * steps + _OFF_GRID * student)

    def unwhiten(self, z: Array) -> Unwhitened:
        point = np.empty(len(z))
        point[-1] = self.middle + self.spread * z[-1]
        t, precision = self._given(point[-1])
        sd, weight = precision**-0.5, t / precision
        mean, deviation, share = weight * self.evidence, sd * z[:-1], weight * self.data
        point[:-1] = self.mu + self.axes @ (mean + deviation)

        def pull_back(gradient: Array) -> Array:
            along, whitened = gradient[:-1] @ self.axes, np.empty(len(z))
            drift = share * deviation - 2 * mean * self.belief / precision  # of w, with log sigma
            whitened[:-1] = along * sd
            whitened[-1] = self.spread * (gradient[-1] + along @ drift + share.sum())
            return whitened

        return point, np.log(sd).sum(), pull_back


def applies(target: Target) -> bool:
    return target.design.encoding.is_least_squares


def settle(target: Target, start: Array) -> Conditional:
    """Refit the normal stand-ins for other priors until they pull as the true priors do."""
    start = start[target.layout.coef]
    found = Conditional(target, start)
    for _ in range(0 if found.exact else 50):
        before, start = target.prior.precision(start), found.mode[target.layout.coef]
        if np.allclose(before, target.prior.precision(start), rtol=1e-2, atol=0):
            break
        found = Conditional(target, start)
    return found


def _t_density(z: Array, nu: float) -> Array:
    return (1 + z**2 / nu) ** (-(nu + 1) / 2) / (np.sqrt(nu) * beta(nu / 2, 0.5))


def _peaks(height: Array) -> Array:
    padded = np.pad(height, 1, constant_values=np.inf)
    return (height > padded[:-2]) & (height >= padded[2:])


def _tabulate(function: Callable[[Array], Array], low: float, high: float) -> tuple[Array, Array]:
    """A grid that is fine wherever the log-density has mass, or a peak that might hide some."""
    grid = np.arange(low, high, 0.25)
    height = function(grid)
    for _ in range(10):
        steep = np.abs(np.diff(height)) > 0.2
        split = steep & (np.maximum(height[1:], height[:-1]) > height.max() - 12)
        for peak in np.flatnonzero(_peaks(height)):
            split[peak - 1 : peak + 1] |= steep[peak - 1 : peak + 1].any()
        if not split.any():
            break
        extra = (
            grid[:-1][split, None] + np.diff(grid)[split, None] * np.arange(1, 32) / 32
        ).ravel()
        grid, height = np.append(grid, extra), np.append(height, function(extra))
        order = np.argsort(grid)
        grid, height = grid[order], height[order]
    return grid, height
