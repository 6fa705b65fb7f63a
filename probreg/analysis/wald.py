"""Uncertainty as an estimate with a normal, or Student-t, sampling distribution."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtri, expit, logit, ndtr, ndtri, stdtr, stdtrit

from probreg.analysis import lognormal, mixtures
from probreg.analysis.draws import equal_tailed
from probreg.analysis.scales import Scale
from probreg.analysis.uncertainty import Uncertainty
from probreg.arrays import Array
from probreg.design.rows import Block
from probreg.errors import OptionError, UntestableError
from probreg.families.base import Likelihood
from probreg.layout import REAL, Layout, Parameters, Range

# Points that stand in for an observation's distribution, where no formula does.
_POINTS_IN_A_TAIL, _FEWEST_POINTS, _MOST_POINTS = 400, 2**13, 2**17
_CELLS_AT_ONCE = 4_000_000
_MOST_DF = 1e15
_STEP = 1e-4  # standard errors, for a derivative
_REDUNDANT = 1e-8  # a singular value, of restrictions of unit length


@dataclass(frozen=True)
class Wald(Uncertainty):
    """Its quantities are a value and then its gradient, for the delta method."""

    layout: Layout
    values: Array
    root: Array
    df: float = np.inf  # finite where the dispersion is estimated from that many squares
    t_df: float | None = None  # of tests and intervals, where clusters make it fewer than `df`
    # Of the root's columns, for a sandwich: -1 where a two-way covariance is not positive. Those
    # with 0 add no variance, but are a floor: an error under theirs has vanished, and is blank.
    signs: Array | None = None

    def __post_init__(self) -> None:
        # One memory order, so that sums come out the same after a save.
        object.__setattr__(self, "root", np.ascontiguousarray(self.root))

    @property
    def block_rows(self) -> int:
        """A row has a gradient for each input of its distribution."""
        return int(np.clip(_CELLS_AT_ONCE * 2 // (self.layout.inputs * self.layout.size), 1, 4096))

    @classmethod
    def at(cls, layout: Layout, point: Array, root: Array) -> "Wald":
        """From a point, and the root of its covariance."""
        return cls(layout, layout.constrain(point), layout.carry(point, root))

    def as_point(self) -> tuple[Array, Array]:
        point = self.layout.unconstrain(self.values)
        return point, self.layout.carry(point, self.root, back=True)

    @functools.cached_property
    def coef(self) -> Array:
        return self.layout.split(self.values)[0]

    @functools.cached_property
    def parameters(self) -> Parameters:
        return self.layout.split(self.values)[1]

    @property
    def test_df(self) -> float:
        return self.t_df or self.df

    def df_of(self, gradients: Array, se: Array) -> Any:
        """The degrees of freedom of the quantities with these gradients and errors."""
        return self.test_df

    def joint_df(self, quantities: Array) -> float:
        """Those of an F test's denominator."""
        return self.test_df

    def row_df(self, block: Block, se: Array, noisy: bool) -> Any:
        """Those of each row's prediction."""
        return self.test_df

    @property
    def dfs(self) -> Any:
        """Those of each parameter."""
        return self.test_df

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
        return self.spread(self.root)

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

    def covariance_of(self, quantities: Array) -> Array:
        return self.covariance_along(quantities[:, 1:] @ self.root)

    def p_values(self) -> Array:
        """Of the coefficients."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return _p_value(self.values / self.se, self.dfs)[self.layout.coef]

    def interval(self, level: float) -> Array:
        se = self.se
        reach = se * critical(level, self.dfs)
        ends = np.column_stack([self.values - reach, self.values + reach])
        for parameter, place in self.layout.all_blocks.items():
            values = self.values[place]
            if self.df == np.inf:
                ends[place] = parameter.range.interval(values, reach[place])
            elif values > 0:
                # Some power of it is a mean square: the square of a scale, or a dispersion itself.
                power = se[place] / values * np.sqrt(self.df / 2)
                ends[place] = values * (self.df / chdtri(self.df, mixtures.tails(level))) ** power
        return ends

    def eta(self, block: Block) -> Array:
        return block.eta(self.coef)

    def mean(self, scale: Scale, block: Block) -> Array:
        return scale.mean(self.eta(block), block.weight, self.parameters)

    def _eta_roots(self, block: Block) -> list[Array]:
        X = block.X[:, self.layout.used]
        return [X @ self.root[place] for place in self.layout.per_predictor]

    def _apart(self, block: Block) -> Array:
        """The sd of any part of each row's eta that is independent of the parameters."""
        return np.zeros(len(block))

    def mean_with_interval(self, scale: Scale, block: Block, level: float) -> Array:
        eta, roots, sides = self.eta(block), self._eta_roots(block), np.array([-1, 1])
        mean, apart = self.mean(scale, block)[..., None], self._apart(block)
        if scale.is_eta:
            se = np.hypot(self.spread(np.stack(roots)), apart)
            reach = critical(level, self.row_df(block, se[0], noisy=False)) * se
            ends = mean + reach.T.reshape(mean.shape) * sides
        elif scale.family.has_levels:
            slopes = scale.slopes(eta, block.weight, self.parameters)
            inputs = np.stack(np.broadcast_arrays(*roots, *self.root[self.layout.rest]), axis=1)
            se = self.spread(np.moveaxis(slopes, 0, -1) @ inputs)
            se = np.hypot(se, slopes[0] * apart[:, None])[..., None]
            with np.errstate(divide="ignore"):  # on the log-odds, which keeps the ends in range
                reach = critical(level, self.test_df) * se / np.maximum(mean * (1 - mean), 1e-300)
                ends = expit(logit(mean) + reach * sides)
        else:
            reach = self._reach_in_eta(scale, block, roots[0], apart, level)
            ends = np.sort(scale.mean(eta[:, None] + reach, block.weight[:, None], self.parameters))
        return np.concatenate([mean, ends], axis=-1)

    def _reach_in_eta(
        self, scale: Scale, block: Block, root: Array, apart: Array, level: float
    ) -> Array:
        """How far down and up eta must go to move the mean as all the errors together do."""
        if scale.log is None and self.layout.others:
            in_eta, *in_others = scale.slopes(self.eta(block), block.weight, self.parameters)
            as_eta = np.divide(in_others, in_eta, where=in_eta != 0, out=np.zeros_like(in_others))
            root = root + as_eta.T @ self.root[self.layout.rest]
        se = np.hypot(self.spread(root), apart)
        reach = critical(level, self.row_df(block, se, noisy=False)) * se
        if scale.log is None:
            return np.outer(reach, [-1, 1])
        noise_reach = np.outer(scale.log.rate / 2 / block.weight, self._variance_reach(level))
        return lognormal.log_mean_reach(reach, noise_reach)

    def _variance_reach(self, level: float) -> Array:
        """How far sigma squared may lie below and above its estimate."""
        ends = self.interval(level)[self.layout.names.index("sigma")]
        return np.abs(ends**2 - self.parameters["sigma"] ** 2)

    def observation_interval(self, scale: Scale, block: Block, level: float) -> Array:
        family, eta = scale.family, self.eta(block)
        se = np.hypot(self.spread(self._eta_roots(block)[0]), self._apart(block))
        if family.normal_noise:
            spread = np.sqrt(se**2 + self.parameters["sigma"] ** 2 / block.weight)
            reach = spread * critical(level, self.row_df(block, spread, noisy=True))
            return scale.observation(eta[:, None] + np.outer(reach, [-1, 1]))
        if not np.isfinite(self.root).all():
            return np.full((len(block), 2), np.nan)
        is_counted = family.discrete and family.has_twin
        interval = self._count_interval if is_counted else self._noisy_interval
        ends = interval(family, block, np.nan_to_num(se), level)
        return np.where(np.isnan(se)[:, None], np.nan, ends)

    def _count_interval(self, family: Likelihood, block: Block, se: Array, level: float) -> Array:
        shares, weights = mixtures.nodes(level)
        nodes = self.eta(block)[:, None] + np.outer(se, ndtri(shares))
        parameters = self._others_at(ndtri(self._spread_shares(len(shares))[2:]))
        weight = block.weight[:, None]
        return mixtures.count_interval(family, nodes, weights, weight, parameters, level)

    def _noisy_interval(self, family: Likelihood, block: Block, se: Array, level: float) -> Array:
        """From points spread evenly over a row's eta, its noise and the family's parameters.

        They follow from the row's own errors. Draws of the coefficients would depend on which
        root of the covariance the fit happened to find.
        """
        wanted = 2 ** int(np.ceil(np.log2(_POINTS_IN_A_TAIL / mixtures.tails(level)[0])))
        is_exact = family.has_twin and wanted > _MOST_POINTS
        count = _FEWEST_POINTS if is_exact else min(max(wanted, _FEWEST_POINTS), _MOST_POINTS)
        own, noise, *others = self._spread_shares(count)
        scores = ndtri([own, *others])
        parameters = self._others_at(scores[1:])
        shared = self._eta_roots(block)[0] @ self._other_axes.T
        moves = np.column_stack([np.sqrt(np.maximum(se**2 - np.sum(shared**2, 1), 0)), shared])
        eta, size, ends = self.eta(block), _CELLS_AT_ONCE // count, []
        for start in range(0, len(block), size):
            rows = slice(start, start + size)
            etas, weight = eta[rows, None] + moves[rows] @ scores, block.weight[rows, None]
            if is_exact:
                ends.append(mixtures.exact_interval(family, etas, weight, parameters, level))
            elif family.has_twin:
                ordered = np.sort(family.quantile(noise, etas, weight, **parameters))
                ends.append(mixtures.ends_of_midpoints(ordered, level))
            else:
                replicas = family.replicas(etas, weight, **parameters)
                ends.append(equal_tailed(replicas, level, whole=family.discrete))
        return np.concatenate(ends)

    def _spread_shares(self, count: int) -> Array:
        """For eta, the noise, and then each of the family's parameters."""
        return mixtures.spread_shares(count, 2 + len(self.values[self.layout.rest]))

    @functools.cached_property
    def _other_axes(self) -> Array:
        """Orthonormal mixes of the root's columns, one nearest each of the family's parameters."""
        moves = self.root[self.layout.rest] * self.positive
        lengths = np.linalg.norm(moves, axis=1, keepdims=True)
        left, sizes, right = np.linalg.svd(moves / (lengths + (lengths == 0)), full_matrices=False)
        return left * (sizes > _REDUNDANT) @ right

    def _others_at(self, scores: Array) -> Parameters:
        """The family's parameters, so many standard errors along each of `_other_axes`."""
        moves, found = self.root * self.positive @ self._other_axes.T, {}
        for parameter, place in self.layout.blocks.items():
            within = parameter.range
            point = within.unconstrain(self.values[place])
            steps = np.linalg.solve(within.jacobian(point), moves[place]) @ scores
            if within != REAL:
                # Near an edge, as when nu is large, an error is linear in the parameter or in its
                # inverse. On the log it would reach values that the data rule out.
                steps = np.arcsinh(steps)
            found[parameter.name] = within.constrain(point + steps.T)[:, 0]
        return found

    def _etas(self, block: Block, draws: Array) -> Array:
        """Rows by draws, for some draws of the parameters."""
        return block.eta(self.layout.split(draws)[0])

    def some_etas(self, block: Block, count: int) -> tuple[Array, Parameters]:
        draws = self.some_draws(count)
        return self._etas(block, draws), self.layout.split(draws)[1]

    def total(self, scale: Scale, block: Block, people: Array) -> Array:
        slopes = scale.slopes(block.eta(self.coef), block.weight, self.parameters)
        value = people @ self.mean(scale, block)
        if not scale.family.has_levels:
            return np.append(value, self.layout.sum_rows(block.X, slopes * people))
        by_level = [self.layout.sum_rows(block.X, s * people) for s in np.moveaxis(slopes, -1, 0)]
        return np.column_stack([value, by_level])

    def parameter(self, position: int) -> Array:
        return np.append(self.values[position], np.eye(1, self.layout.size, position))

    def _se_of(self, quantity: Array) -> Array:
        return self.spread(quantity[..., 1:] @ self.root)

    def apply(self, function: Callable[..., Array], *quantities: Array) -> Array:
        given, count = np.array(quantities), len(quantities)
        values = given[:, :1]
        steps = np.fmax(_STEP * self._se_of(given), 1e-9 * np.abs(given[:, 0]) + 1e-300)
        above, below = values + np.diag(steps), values - np.diag(steps)
        found = function(*np.hstack([values, above, below]))
        slopes = (found[1 : 1 + count] - found[1 + count :]) / np.diag(above - below)
        return np.append(found[0], slopes @ given[:, 1:])

    def plausible(self, quantity: Array) -> Array:
        return quantity[:1]

    def summarise(self, quantity: Array, level: float, within: Range) -> list[float]:
        value, se = quantity[:1], self._se_of(quantity[None])
        reach = se * critical(level, self.df_of(quantity[None, 1:], se))
        ends = within.interval(value, reach)[0]
        if np.isnan(ends).any():  # a probability that has rounded to an end of its range
            ends = value + reach * [-1, 1]
        return [value[0], se[0], *ends]

    def evidence(self, quantity: Array, null: float, within: Range, rope: Any) -> dict[str, float]:
        if rope is not None:
            raise OptionError(
                "rope= asks for a probability, which only a posterior has. Use sample()."
            )
        se = self._se_of(quantity[None])
        statistic = (quantity[0] - null) / se
        if null:  # a ratio is tested where its interval is made
            point, at_null = within.unconstrain(np.array([[quantity[0]], [null]]))
            statistic = (point - at_null)[0] * within.jacobian(point)[0, 0] / se
        return {"p_value": float(_p_value(statistic, self.df_of(quantity[None, 1:], se))[0])}

    def chi_squared(self, quantities: Array) -> tuple[float, int]:
        """Wald's statistic that all are zero, and how many of them are distinct."""
        gradients = quantities[:, 1:] * np.linalg.norm(self.root, axis=1)
        lengths = np.linalg.norm(gradients, axis=1)
        if not lengths.all():
            raise OptionError("A restriction depends on no parameter, or on none with an error.")
        axes, sizes, _ = np.linalg.svd(gradients / lengths[:, None], full_matrices=False)
        axes, scaled = axes[:, sizes > _REDUNDANT], quantities / lengths[:, None]
        distinct = axes.T @ scaled
        if not np.allclose(axes @ distinct[:, 0], scaled[:, 0], rtol=1e-5, atol=1e-5):
            raise OptionError("The restrictions contradict each other. Remove one.")
        moves = distinct[:, 1:] @ self.root
        has_vanished = self._has_vanished(moves)
        if self.signs is not None and np.any(self.signs < 0):
            variances, turned = np.linalg.eigh(moves * self.signs @ moves.T)
            moves = turned * np.sqrt(variances) if variances[0] > 0 else moves * self.positive
        else:
            moves = moves * self.positive
        whitened, _, rank, _ = np.linalg.lstsq(moves, distinct[:, 0], rcond=1e-11)
        if has_vanished or rank < len(distinct):
            raise UntestableError(
                f"The clusters give too little to test {len(distinct):,} restriction(s) together, "
                "as for fixed effects of the clusters themselves. Test others, or fewer, with test()."
            )
        return float(whitened @ whitened), len(distinct)

    def _has_vanished(self, moves: Array) -> bool:
        """Whether some combination of these quantities has an error under its floor."""
        if self.signs is None or self.signs.all():
            return False
        floor = np.linalg.qr(moves[:, self.signs == 0].T, mode="r").T
        over_floor = np.linalg.lstsq(floor, moves[:, self.signs != 0])[0]
        return bool(np.sum(np.linalg.svd(over_floor, compute_uv=False) > 1) < len(moves))

    def skewed_difference(
        self, scale: Scale, start: Array, end: Array, level: float
    ) -> Array | None:
        if scale.log is None or not np.isfinite(self._se_of(end - start)):
            return None
        coef, sigma = self.layout.coef, self.parameters["sigma"]
        means = np.array([start[0], end[0]]) + scale.log.shift
        of_logs = np.array([start[1:], end[1:]]) / means[:, None]
        in_variance = of_logs[:, self.layout.names.index("sigma")] / (2 * sigma or 1.0)
        return lognormal.difference_interval(
            means,
            of_logs[:, coef] @ self.root[coef] * self.positive * critical(level, self.test_df),
            np.outer(in_variance, self._variance_reach(level)),
        )

    def some_draws(self, count: int) -> Array:
        with np.errstate(all="ignore"):  # an exact fit has a sigma of zero
            point = self.layout.unconstrain(self.values)
        root = self.as_point()[1] if np.isfinite(point).all() else self.root
        # Cholesky's root, which is the same whichever one the fit found.
        triangle = np.linalg.qr((root * self.positive).T, mode="r")
        triangle *= np.copysign(1, np.diag(triangle))[:, None]
        z = np.random.default_rng(0).standard_normal((count, len(triangle)))
        return self.layout.constrain(point + z @ triangle)


def critical(level: float, df: Any) -> Any:
    tail = 0.5 + level / 2
    return ndtri(tail) if np.all(df == np.inf) else stdtrit(np.minimum(df, _MOST_DF), tail)


def _p_value(statistic: Array, df: Any) -> Array:
    below = -np.abs(statistic)
    return 2 * (ndtr(below) if np.all(df == np.inf) else stdtr(np.minimum(df, _MOST_DF), below))
