"""Uncertainty as an estimate with a normal, or Student-t, sampling distribution."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, expit, logit, ndtr, ndtri, stdtr, stdtrit

from probreg.analysis import lognormal, mixtures
from probreg.analysis.draws import Draws
from probreg.analysis.scales import Scale
from probreg.analysis.uncertainty import Uncertainty
from probreg.arrays import Array
from probreg.design.rows import Block
from probreg.layout import Layout, Parameters

_DRAWS = 4000  # that stand in for the sampling distribution, where no formula does


@dataclass(frozen=True)
class Wald(Uncertainty):
    layout: Layout
    values: Array
    root: Array
    df: float = np.inf  # finite where the dispersion is estimated from that many squares
    block_rows: int = 4096

    def __post_init__(self) -> None:
        # One memory order, so that sums come out the same after a save.
        object.__setattr__(self, "root", np.ascontiguousarray(self.root))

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

    def critical(self, level: float) -> float:
        tail = 0.5 + level / 2
        return float(ndtri(tail) if self.df == np.inf else stdtrit(self.df, tail))

    def p_values(self) -> Array:
        """Of the coefficients."""
        with np.errstate(divide="ignore", invalid="ignore"):
            statistic = -np.abs(self.values / self.se)[self.layout.coef]
        return 2 * (ndtr(statistic) if self.df == np.inf else stdtr(self.df, statistic))

    def interval(self, level: float) -> Array:
        se = self.se
        reach = se * self.critical(level)
        ends = np.column_stack([self.values - reach, self.values + reach])
        for parameter, place in self.layout.blocks.items():
            values = self.values[place]
            if self.df == np.inf:
                ends[place] = parameter.range.interval(values, reach[place])
            elif values > 0:
                # Some power of it is a mean square: the square of a scale, or a dispersion itself.
                power = se[place] / values * np.sqrt(self.df / 2)
                ends[place] = values * (self.df / chdtri(self.df, mixtures.tails(level))) ** power
        return ends

    def mean(self, scale: Scale, block: Block) -> Array:
        return scale.mean(block.eta(self.coef), block.weight, self.parameters)

    def _eta_roots(self, block: Block) -> list[Array]:
        X = block.X[:, self.layout.used]
        return [X @ self.root[place] for place in self.layout.per_predictor]

    def mean_with_interval(self, scale: Scale, block: Block, level: float) -> Array:
        eta, roots, sides = block.eta(self.coef), self._eta_roots(block), np.array([-1, 1])
        mean, critical = self.mean(scale, block)[..., None], self.critical(level)
        if scale.is_eta:
            se = np.linalg.norm(np.stack(roots, axis=1), axis=-1).reshape(mean.shape)
            ends = mean + critical * se * sides
        elif scale.family.has_levels:
            slopes = scale.slopes(eta, block.weight, self.parameters)
            inputs = [*(root[:, None] for root in roots), *self.root[self.layout.rest]]
            se = np.linalg.norm(sum(s[..., None] * r for s, r in zip(slopes, inputs)), axis=-1)
            with np.errstate(divide="ignore"):  # on the log-odds, which keeps the ends in range
                reach = critical * se[..., None] / np.maximum(mean * (1 - mean), 1e-300)
                ends = expit(logit(mean) + reach * sides)
        else:
            reach = self._reach_in_eta(scale, block, roots[0], level)
            ends = np.sort(scale.mean(eta[:, None] + reach, block.weight[:, None], self.parameters))
        return np.concatenate([mean, ends], axis=-1)

    def _reach_in_eta(self, scale: Scale, block: Block, root: Array, level: float) -> Array:
        """How far down and up eta must go to move the mean as all the errors together do."""
        if scale.log is not None:
            noise_reach = np.outer(scale.log.rate / 2 / block.weight, self._variance_reach(level))
            reach = self.critical(level) * np.linalg.norm(root, axis=1)
            return lognormal.log_mean_reach(reach, noise_reach)
        if self.layout.others:
            in_eta, *in_others = scale.slopes(block.eta(self.coef), block.weight, self.parameters)
            as_eta = np.divide(in_others, in_eta, where=in_eta != 0, out=np.zeros_like(in_others))
            root = root + as_eta.T @ self.root[self.layout.rest]
        return np.outer(self.critical(level) * np.linalg.norm(root, axis=1), [-1, 1])

    def _variance_reach(self, level: float) -> Array:
        """How far sigma squared may lie below and above its estimate."""
        ends = self.interval(level)[self.layout.names.index("sigma")]
        return np.abs(ends**2 - self.parameters["sigma"] ** 2)

    def observation_interval(self, scale: Scale, block: Block, level: float) -> Array:
        family, eta = scale.family, block.eta(self.coef)
        se = np.linalg.norm(self._eta_roots(block)[0], axis=1)
        if family.normal_noise:
            spread = np.sqrt(se**2 + self.parameters["sigma"] ** 2 / block.weight)
            return scale.observation(
                eta[:, None] + np.outer(spread, [-1, 1]) * self.critical(level)
            )
        if not np.isfinite(self.root).all():
            return np.full((len(block), 2), np.nan)
        if family.discrete and family.has_twin:
            shares, weights = mixtures.nodes(level)
            nodes = eta[:, None] + np.outer(se, ndtri(shares))
            parameters = self.layout.split(self.some_draws(len(shares)))[1]
            weight = block.weight[:, None]
            return mixtures.count_interval(family, nodes, weights, weight, parameters, level)
        draws = Draws(self.layout, self.some_draws(_DRAWS))
        parts = block.split(draws.block_rows)
        return np.concatenate([draws.observation_interval(scale, part, level) for part in parts])

    def total(self, scale: Scale, block: Block, people: Array) -> Array:
        """The value, then its gradient in the values."""
        slopes = scale.slopes(block.eta(self.coef), block.weight, self.parameters)
        value = people @ self.mean(scale, block)
        if not scale.family.has_levels:
            return np.append(value, self.layout.sum_rows(block.X, slopes * people))
        by_level = [self.layout.sum_rows(block.X, s * people) for s in np.moveaxis(slopes, -1, 0)]
        return np.column_stack([value, by_level])

    def change(self, scale: Scale, start: Array, end: Array, level: float) -> list[float]:
        step = end - start
        se = float(np.linalg.norm(step[1:] @ self.root))
        if scale.log is None or not np.isfinite(se):
            reach = se * self.critical(level)
            return [step[0], se, step[0] - reach, step[0] + reach]
        coef, sigma = self.layout.coef, self.parameters["sigma"]
        means = np.array([start[0], end[0]]) + scale.log.shift
        of_logs = np.array([start[1:], end[1:]]) / means[:, None]
        in_variance = of_logs[:, self.layout.names.index("sigma")] / (2 * sigma or 1.0)
        ends = lognormal.difference_interval(
            means,
            of_logs[:, coef] @ self.root[coef] * self.critical(level),
            np.outer(in_variance, self._variance_reach(level)),
        )
        return [step[0], se, *ends]

    def some_draws(self, count: int) -> Array:
        with np.errstate(all="ignore"):  # an exact fit has a sigma of zero
            point = self.layout.unconstrain(self.values)
        root = self.as_point()[1] if np.isfinite(point).all() else self.root
        z = np.random.default_rng(0).standard_normal((count, self.root.shape[1]))
        return self.layout.constrain(point + z @ root.T)
