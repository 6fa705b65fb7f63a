"""An estimate with the root of its covariance: its errors, degrees of freedom and intervals."""

import functools
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import chdtri

from probreg.arrays import Array
from probreg.inference.uncertainty.base import Uncertainty
from probreg.model.layout import Layout
from probreg.model.predictors import Predictors, effect_matrix, input_moves
from probreg.numerics.effect_layout import Groups
from probreg.numerics.quantiles import critical, tails, two_sided_p
from probreg.numerics.rows import Block
from probreg.numerics.sparse.effects import Modes


@dataclass(frozen=True)
class Covariance(Uncertainty):
    """The effects follow the coefficients, and have errors of their own besides."""

    layout: Layout
    values: Array
    root: Array
    df: float = np.inf  # finite where the dispersion is estimated from that many squares
    t_df: float | None = None  # of tests and intervals, where clusters make it fewer than `df`
    # Of the root's columns, for a sandwich: -1 where a two-way covariance is not positive. Those
    # with 0 add no variance, but are a floor: an error under theirs has vanished, and is blank.
    signs: Array | None = None
    modes: Modes = field(default_factory=Modes.none)
    # For Satterthwaite's degrees of freedom: how the coefficients' covariance moves along each of
    # the root's last columns.
    cov_slopes: Array | None = None

    def __post_init__(self) -> None:
        # One memory order, so that sums come out the same after a save.
        object.__setattr__(self, "root", np.ascontiguousarray(self.root))

    @classmethod
    def at(cls, layout: Layout, point: Array, root: Array) -> Self:
        """From a point, and the root of its covariance."""
        return cls(layout, layout.constrain(point), layout.carry(point, root))

    def as_point(self) -> tuple[Array, Array]:
        point = self.layout.unconstrain(self.values)
        return point, self.layout.carry(point, self.root, back=True)

    @functools.cached_property
    def estimate(self) -> Predictors:
        return Predictors(self.layout, self.values, self.modes.effects)

    def drawn(self) -> Predictors:
        groups, rng = self.layout.groups, np.random.default_rng([*b"checks", 2])
        root = groups.root(self.values[self.layout.variances])
        errors = self.modes.errors.draw(groups, root, rng)
        return Predictors(self.layout, self.values, self.modes.effects + errors)

    @property
    def test_df(self) -> float:
        return self.t_df or self.df

    def _satterthwaite(self, in_coefs: Array, se: Array, further: Any = 0.0) -> Any:
        """`further` is how other parts of each variance move along the same columns."""
        if self.cov_slopes is None:
            return self.test_df
        each = [np.sum(in_coefs @ slope * in_coefs, axis=1) for slope in self.cov_slopes]
        moves = np.reshape(each, (len(each), len(in_coefs))).T
        return _matching_df(moves + further, se)

    def df_of(self, gradients: Array, se: Array) -> Any:
        """The degrees of freedom of the quantities with these gradients and errors."""
        return self._satterthwaite(gradients[:, self.layout.mean], se)

    @property
    def dfs(self) -> Any:
        """Those of each parameter."""
        if self.cov_slopes is None:
            return self.test_df
        return self.df_of(np.eye(self.layout.size), self.se)

    def row_df(self, block: Block, se: Array, noisy: bool) -> Any:
        """Those of each row's prediction. Where `noisy`, it has a normal's noise too."""
        if self.cov_slopes is None:
            if not (noisy and self.layout.further):
                return self.test_df
            return _matching_df(self._noise_moves(block, self.root), se)
        if self.layout.vanishing:  # a small sigma has almost none, and would give absurd intervals
            return self._satterthwaite(self._moved_by(block), self.spread(self.moves(block)[0]))
        axes = self.root[:, self.root.shape[1] - len(self.cov_slopes) :]
        unseen = self.layout.groups.unseen(block.levels, block.slopes)
        in_variances = np.einsum("ij,vjk,ik->iv", unseen, self._covariance_slopes, unseen)
        further = in_variances @ axes[self.layout.variances]
        if noisy:
            further += self._noise_moves(block, axes)
        return self._satterthwaite(self._moved_by(block), se, further)

    def _noise_moves(self, block: Block, axes: Array) -> Array:
        """Of the variance of each row's normal noise, along each axis."""
        sigma = self.estimate.parameters(block)["sigma"]
        slope = 2 * sigma * (sigma if self.layout.further else 1.0) / block.weight
        return slope[:, None] * input_moves(self.layout, block, axes)[1]

    def joint_df(self, quantities: Array) -> float:
        """Fai and Cornelius (1996): match the mean of F to that of its independent parts."""
        if self.cov_slopes is None:
            return self.test_df
        gradients = quantities[:, 1:]
        axes, se, _ = np.linalg.svd(gradients @ self.root, full_matrices=False)
        kept = se > 1e-10 * se[0]
        each = np.atleast_1d(self.df_of(axes[:, kept].T @ gradients, se[kept]))
        if len(each) == 1 or each.min() <= 2 or each.min() == np.inf:
            return float(each.min())
        return float(2 + 1 / np.mean(1 / (each - 2)))

    @functools.cached_property
    def _group_covariance(self) -> Array:
        return self.layout.groups.covariance(self.values[self.layout.variances])

    @functools.cached_property
    def _covariance_slopes(self) -> Array:
        """In each variance parameter. It is quadratic in each, so any step is exact."""
        variances = self.values[self.layout.variances]
        steps = np.diag(np.abs(variances) + (variances == 0))
        change = self.layout.groups.covariance(variances + steps) - self.layout.groups.covariance(
            variances - steps
        )
        return change / (2 * np.diag(steps))[:, None, None]

    def _new_sd(self, block: Block) -> Array:
        unseen = self.layout.groups.unseen(block.levels, block.slopes)
        return np.sqrt(np.maximum(np.sum(unseen @ self._group_covariance * unseen, axis=1), 0))

    def effect_summary(self, level: float) -> Array:
        effects, moves = self.modes.effects, self.modes.drift @ self.root[self.layout.locations]
        own = self.modes.errors.variance(sparse.eye_array(len(effects), format="csr"))
        se = np.sqrt(own + np.sum(moves**2, axis=1))
        reach = critical(level, np.inf) * se
        return np.column_stack([effects, se, effects - reach, effects + reach])

    @property
    def positive(self) -> Array:
        """One for each column of the root that adds variance, and else zero."""
        return np.ones(self.root.shape[1]) if self.signs is None else (self.signs > 0) * 1.0

    def spread(self, moves: Array) -> Array:
        """The standard error of what moves so much along each column of the root."""
        if self.signs is None:
            return np.linalg.norm(moves, axis=-1)
        variance = moves**2 @ self.signs
        variance = np.where(variance > 0, variance, moves**2 @ self.positive)
        return np.sqrt(np.where(variance < moves**2 @ (self.signs == 0), np.nan, variance))

    @property
    def se(self) -> Array:
        """A variance at the edge of its range has none."""
        se = self.spread(self.root)
        return np.where(self.root.any(axis=1), se, np.nan) if self.layout.has_variances else se

    @property
    def covariance(self) -> Array:
        return self.covariance_along(self.root)

    def covariance_along(self, moves: Array) -> Array:
        """Of what moves so much along each column of the root."""
        if self.signs is None:
            return moves @ moves.T
        blank, found = np.isnan(self.spread(moves)), moves * self.signs @ moves.T
        if not np.all(np.diag(found)[~blank] > 0):
            found = moves * self.positive @ moves.T
        return np.where(blank | blank[:, None], np.nan, found)

    def p_values(self) -> Array:
        """Of the coefficients."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return two_sided_p(self.values / self.se, self.dfs)[self.layout.coef]

    def interval(self, level: float) -> Array:
        se = self.se
        reach = se * critical(level, self.dfs)
        ends = np.column_stack([self.values - reach, self.values + reach])
        for parameter, place in self.layout.all_blocks.items():
            values = self.values[place]
            if self.df == np.inf:
                with np.errstate(all="ignore"):  # at the edge of its range
                    ends[place] = parameter.range.interval(values, reach[place])
            elif values > 0:
                # Some power of it is a mean square: the square of a scale, or a dispersion itself.
                power = se[place] / values * np.sqrt(self.df / 2)
                ends[place] = values * (self.df / chdtri(self.df, tails(level))) ** power
        return ends

    def _moved_by(self, block: Block) -> Array:
        """How each row's eta moves with the locations, once the effects have followed."""
        if not self.layout.effect_count:
            return block.X
        moved = effect_matrix(self.layout, block) @ self.modes.drift
        moved[:, self.layout.mean] += block.X[:, self.layout.used]
        return moved

    def moves(self, block: Block) -> list[Array]:
        """Of each predictor's eta and each constant, along the columns of the root."""
        found = input_moves(self.layout, block, self.root)
        if self.layout.effect_count:
            found[0] = self._moved_by(block) @ self.root[self.layout.locations]
        return found

    def apart(self, block: Block) -> Array:
        """The sd of the part of each row's eta that is independent of the parameters."""
        own = self.modes.errors.variance(effect_matrix(self.layout, block))
        return np.sqrt(own + self._new_sd(block) ** 2)

    def variance_reach(self, level: float) -> Array:
        """How far sigma squared may lie below and above its estimate."""
        ends = self.interval(level)[self.layout.names.index("sigma")]
        return np.abs(ends**2 - self.estimate.constants["sigma"] ** 2)

    def some_draws(self, count: int) -> Array:
        """With the groups' variances held."""
        layout, size = replace(self.layout, groups=Groups()), self.layout.rest.stop
        with np.errstate(all="ignore"):  # an exact fit has a sigma of zero
            point, root = layout.unconstrain(self.values[:size]), self.root[:size]
        if np.isfinite(point).all():
            root = layout.carry(point, root, back=True)
        # Cholesky's root, which is the same whichever one the fit found.
        triangle = np.linalg.qr((root * self.positive).T, mode="r")
        triangle *= np.copysign(1, np.diag(triangle))[:, None]
        z = np.random.default_rng(0).standard_normal((count, len(triangle)))
        drawn = layout.constrain(point + z @ triangle)
        return np.hstack([drawn, np.tile(self.values[size:], (count, 1))])


def _matching_df(moves: Array, se: Array) -> Array:
    """Of the mean square that is as uncertain as each squared error, which moves by so much."""
    with np.errstate(divide="ignore", invalid="ignore"):
        df = 2 / np.sum((moves / se[:, None] ** 2) ** 2, axis=1)
    return np.where(np.isnan(df), np.inf, df)
