"""An estimate with group effects, whose errors follow the coefficients' and add their own."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from probreg.analysis.multilevel.scores import normal_scores
from probreg.analysis.scales import Scale
from probreg.analysis.wald import Wald, critical
from probreg.arrays import Array
from probreg.design.rows import Block
from probreg.families.base import normal_nodes
from probreg.groups import Groups
from probreg.sparse.effects import Modes

_NODES = 40


@dataclass(frozen=True, kw_only=True)
class GroupedWald(Wald):
    """A quantity's gradient may go on past the parameters, with that in the effects."""

    modes: Modes
    # For Satterthwaite's degrees of freedom: how the coefficients' covariance moves along each of
    # the root's last columns.
    cov_slopes: Array | None = None

    @property
    def groups(self) -> Groups:
        return self.layout.groups

    @functools.cached_property
    def _covariance(self) -> Array:
        return self.groups.covariance(self.values[self.layout.variances])

    @functools.cached_property
    def _covariance_slopes(self) -> Array:
        """In each variance parameter. It is quadratic in each, so any step is exact."""
        variances = self.values[self.layout.variances]
        steps = np.diag(np.abs(variances) + (variances == 0))
        change = self.groups.covariance(variances + steps) - self.groups.covariance(
            variances - steps
        )
        return change / (2 * np.diag(steps))[:, None, None]

    @property
    def se(self) -> Array:
        """A variance at the edge of its range has none."""
        return np.where(self.root.any(axis=1), super().se, np.nan)

    def interval(self, level: float) -> Array:
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return super().interval(level)

    def effect_summary(self, level: float) -> Array:
        """Effects by estimate, se, lower and upper."""
        effects, moves = self.modes.effects, self.modes.drift @ self.root[self.layout.locations]
        own = self.modes.errors.variance(sparse.eye_array(len(effects), format="csr"))
        se = np.sqrt(own + np.sum(moves**2, axis=1))
        reach = critical(level, np.inf) * se
        return np.column_stack([effects, se, effects - reach, effects + reach])

    def _Z(self, block: Block) -> sparse.csr_array:
        return self.groups.matrix(block.levels, block.slopes)

    def _moved_by(self, block: Block) -> Array:
        """How each row's eta moves with the locations, once the effects have followed."""
        moved = self._Z(block) @ self.modes.drift
        moved[:, self.layout.coef] += block.X[:, self.layout.used]
        return moved

    def _new_sd(self, block: Block) -> Array:
        unseen = self.groups.unseen(block.levels, block.slopes)
        return np.sqrt(np.maximum(np.sum(unseen @ self._covariance * unseen, axis=1), 0))

    def eta(self, block: Block) -> Array:
        return block.eta(self.coef) + self._Z(block) @ self.modes.effects

    def _eta_roots(self, block: Block) -> list[Array]:
        return [self._moved_by(block) @ self.root[self.layout.locations]]

    def _apart(self, block: Block) -> Array:
        return np.sqrt(self.modes.errors.variance(self._Z(block)) + self._new_sd(block) ** 2)

    def _etas(self, block: Block, draws: Array) -> Array:
        moved = self._moved_by(block) @ (draws - self.values)[:, self.layout.locations].T
        return (
            self.eta(block)[:, None]
            + moved
            + self._apart(block)[:, None] * normal_scores(len(draws), 1).T
        )

    def mean(self, scale: Scale, block: Block) -> Array:
        return scale.mean_over(self.eta(block), self._new_sd(block), block.weight, self.parameters)

    def total(self, scale: Scale, block: Block, people: Array) -> Array:
        eta, sd, Z = self.eta(block), self._new_sd(block), self._Z(block)
        slopes: Any = 0.0
        in_sd: Any = 0.0
        for node, weight in zip(*normal_nodes(_NODES if sd.any() and not scale.is_eta else 1)):
            at_node = np.atleast_3d(scale.slopes(eta + node * sd, block.weight, self.parameters))
            slopes, in_sd = slopes + weight * at_node, in_sd + weight * node * at_node[0]
        unseen = self.groups.unseen(block.levels, block.slopes)
        per_variance = np.divide(people, 2 * sd, out=np.zeros(len(sd)), where=sd > 0)
        values, found = np.atleast_1d(people @ self.mean(scale, block)), []
        for level, value in enumerate(values):
            own = slopes[..., level] * people
            in_effects, gradient = own[0] @ Z, self.layout.sum_rows(block.X, own)
            gradient[self.layout.locations] += in_effects @ self.modes.drift
            in_covariance = unseen.T * (per_variance * in_sd[:, level]) @ unseen
            in_variances = np.tensordot(self._covariance_slopes, in_covariance)
            found.append(np.concatenate([[value], gradient, in_variances, in_effects]))
        return np.array(found) if scale.family.has_levels else found[0]

    def _se_of(self, quantity: Array) -> Array:
        own, in_effects = np.split(quantity, [1 + self.layout.size], axis=-1)
        se = super()._se_of(own)
        if not in_effects.any():
            return se
        variance = self.modes.errors.variance(sparse.csr_array(np.atleast_2d(in_effects)))
        return np.sqrt(se**2 + variance.reshape(se.shape))

    def covariance_of(self, quantities: Array) -> Array:
        own, in_effects = np.split(quantities, [1 + self.layout.size], axis=1)
        found = super().covariance_of(own)
        if in_effects.any():
            found += in_effects @ self.modes.errors.times(in_effects.T)
        return found

    def skewed_difference(self, scale: Scale, start: Array, end: Array, level: float) -> None:
        return None

    def some_draws(self, count: int) -> Array:
        """With the variances held."""
        size = self.layout.rest.stop
        fixed = Wald(replace(self.layout, groups=Groups()), self.values[:size], self.root[:size])
        return np.hstack([fixed.some_draws(count), np.tile(self.values[size:], (count, 1))])

    def _satterthwaite(self, in_coefs: Array, se: Array, further: Any = 0.0) -> Any:
        """`further` is how other parts of each variance move along the same columns."""
        if self.cov_slopes is None:
            return np.inf
        moves = np.transpose(
            [np.sum(in_coefs @ each * in_coefs, axis=1) for each in self.cov_slopes]
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            df = 2 / np.sum(((moves + further) / se[:, None] ** 2) ** 2, axis=1)
        return np.where(np.isnan(df), np.inf, df)

    def df_of(self, gradients: Array, se: Array) -> Any:
        return self._satterthwaite(gradients[:, self.layout.coef], se)

    @property
    def dfs(self) -> Any:
        return self.df_of(np.eye(self.layout.size), self.se)

    def row_df(self, block: Block, se: Array, noisy: bool) -> Any:
        if self.cov_slopes is None:
            return np.inf
        axes, unseen = (
            self.root[:, -len(self.cov_slopes) :],
            self.groups.unseen(block.levels, block.slopes),
        )
        in_variances = np.einsum("ij,vjk,ik->iv", unseen, self._covariance_slopes, unseen)
        further = in_variances @ axes[self.layout.variances]
        if noisy:
            further += np.outer(2 * self.parameters["sigma"] / block.weight, axes[self.layout.rest])
        return self._satterthwaite(self._moved_by(block), se, further)

    def joint_df(self, quantities: Array) -> float:
        """Fai and Cornelius (1996): match the mean of F to that of its independent parts."""
        gradients = quantities[:, 1:]
        axes, se, _ = np.linalg.svd(gradients @ self.root, full_matrices=False)
        kept = se > 1e-10 * se[0]
        each = np.atleast_1d(self.df_of(axes[:, kept].T @ gradients, se[kept]))
        if len(each) == 1 or each.min() <= 2 or each.min() == np.inf:
            return float(each.min())
        return float(2 + 1 / np.mean(1 / (each - 2)))
