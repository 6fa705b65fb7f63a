"""The integral over one effect a level: by a fixed rule to climb, and a refined one to check it."""

import numpy as np
from scipy.special import logsumexp

from probreg.arrays import Array
from probreg.classical.integrated.integrals import Frame
from probreg.classical.integrated.laplace import Approximate, EffectsPeak
from probreg.data.design.design import Design
from probreg.model.families.base import normal_nodes
from probreg.model.predictors import Predictors
from probreg.numerics.rows import Block

_PRIOR_REACH = 10.0  # sds
_FIRST_STEP, _HALVINGS = 0.5, 10
_SETTLED = 1e-4  # the change that a halving makes in the log-likelihood


class Quadrature(Approximate):
    """For one effect a level, by Gauss-Hermite nodes around each level's mode."""

    def __init__(self, design: Design, frame: Frame, block: Block, nodes: int) -> None:
        super().__init__(design, frame, block)
        self.nodes, weights = normal_nodes(nodes)
        self.log_weights = np.log(weights) + self.nodes**2 / 2

    def _by_level(self, values: Array) -> Array:
        return np.bincount(self.block.levels[:, 0], values, self.groups.size)

    def _at_nodes(self, peak: EffectsPeak, root: Array) -> tuple[Array, Array, Array]:
        """Each level's sd; and nodes by levels of log terms, and by rows of slopes."""
        loading, levels = root[0, 0] * self.block.slopes[:, 0], self.block.levels[:, 0]
        sd = (1 + self._by_level(peak.curvature * loading**2)) ** -0.5
        terms, slopes = [], []
        for node, log_weight in zip(self.nodes, self.log_weights):
            kernel, slope, _ = self._derivatives(
                peak.eta + loading * sd[levels] * node, peak.parameters
            )
            terms.append(self._by_level(kernel) - (peak.standard + sd * node) ** 2 / 2 + log_weight)
            slopes.append(np.nan_to_num(slope, posinf=0, neginf=0))
        return sd, np.nan_to_num(terms, nan=-np.inf), np.array(slopes)

    def value(self, steps: Array, given: Predictors, root: Array) -> float:
        sd, terms, _ = self._at_nodes(self.peak(steps, given, root)[0], root)
        return float(np.sum(logsumexp(terms, axis=0) + np.log(sd))) + self.constant

    def gradient(self, steps: Array, given: Predictors, root: Array) -> Array:
        peak = self.peak(steps, given, root)[0]
        sd, terms, slopes = self._at_nodes(peak, root)
        loading, levels = root[0, 0] * self.block.slopes[:, 0], self.block.levels[:, 0]
        shares, nodes = np.exp(terms - logsumexp(terms, axis=0)), self.nodes[:, None]
        slopes *= shares[:, levels]
        pulls = np.array([self._by_level(loading * slope) for slope in slopes])
        pulls -= shares * (peak.standard + sd * nodes)
        # The nodes follow each level's mode and sd, which move with its rows' etas.
        in_sd = 1 / sd + np.sum(pulls * nodes, axis=0)
        by_sd = (in_sd * -(sd**3) / 2)[levels] * self._bend(peak) * loading**2
        in_mode = pulls.sum(axis=0) + self._by_level(by_sd * loading)
        by_mode = -(in_mode * sd**2)[levels] * peak.curvature * loading
        return (slopes.sum(axis=0) + by_sd + by_mode) @ self.columns @ self.frame.basis


def refined(integral: Approximate, steps: Array, given: Predictors, root: Array) -> float:
    """The log-likelihood by the trapezoid rule, whose step is halved until it settles.

    Where all of a level's rows agree, its integrand is the prior cut off by a cliff, which no
    Gauss-Hermite rule follows. Nodes at sinh(t) are dense near the mode, and still reach the tails.
    """
    block, peak = integral.block, integral.peak(steps, given, root)[0]
    loading, levels = root[0, 0] * block.slopes[:, 0], block.levels[:, 0]
    count = len(peak.standard)
    sd = (1 + np.maximum(np.bincount(levels, peak.curvature * loading**2, count), 0)) ** -0.5

    def log_term(t: float) -> Array:
        move = sd * np.sinh(t)
        eta = peak.eta + loading * move[levels]
        kernel = block.counted(
            integral.family.kernel(block.y, eta, block.weight, **peak.parameters)
        )
        term = np.bincount(levels, kernel, count) - (peak.standard + move) ** 2 / 2
        return np.where(np.isnan(term), -np.inf, term + np.log(sd * np.cosh(t)))

    reach = np.ceil(np.arcsinh(np.max((_PRIOR_REACH + abs(peak.standard)) / sd)))
    if not np.isfinite(reach):
        return np.nan
    step, nodes = _FIRST_STEP, np.arange(-reach, reach, _FIRST_STEP)
    sums, each = np.full(count, -np.inf), np.zeros(count)
    for _ in range(_HALVINGS):
        for t in nodes:
            sums = np.logaddexp(sums, log_term(t))
        previous, each = each, sums + np.log(step / np.sqrt(2 * np.pi))
        if np.sum(abs(each - previous)) < _SETTLED:
            break
        step, nodes = step / 2, np.arange(-reach + step / 2, reach, step)
    return float(each.sum()) + integral.constant
