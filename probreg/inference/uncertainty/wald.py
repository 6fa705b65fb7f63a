"""What follows from an estimate with a normal, or Student-t, sampling distribution."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from probreg.arrays import Array
from probreg.errors import OptionError, UntestableError
from probreg.inference.uncertainty import lognormal, mixtures
from probreg.inference.uncertainty.covariance import Covariance
from probreg.inference.uncertainty.row_errors import RowErrors
from probreg.inference.uncertainty.scales import Scale
from probreg.model.families.base import Likelihood, normal_nodes
from probreg.model.predictors import Inputs, Predictors, effect_matrix, summed_gradient
from probreg.model.ranges import POSITIVE, Range
from probreg.numerics.quantiles import critical, two_sided_p
from probreg.numerics.rows import Block

_NODES = 40  # over a new group's effects
_CELLS_AT_ONCE = 4_000_000
_STEP = 1e-4  # standard errors, for a derivative
_REDUNDANT = 1e-8  # a singular value, of restrictions of unit length


@dataclass(frozen=True)
class Wald(Covariance):
    """Its quantities are a value and then its gradient, for the delta method.

    A gradient may go on past the parameters, with that in the effects.
    """

    @property
    def block_rows(self) -> int:
        """A row has a gradient for each input of its distribution."""
        return int(
            np.clip(_CELLS_AT_ONCE * 2 // (self.layout.input_count * self.layout.size), 1, 4096)
        )

    def mean(self, scale: Scale, block: Block) -> Array:
        eta, parameters = self.estimate.at(block)
        return scale.mean_over(eta, self._new_sd(block), block.weight, parameters)

    def log_density(self, family: Likelihood, block: Block) -> Array:
        (eta, parameters), sd = self.estimate.at(block), self._new_sd(block)
        nodes, weights = normal_nodes(_NODES if sd.any() else 1)
        each = [
            family.loglik(block.y, eta + node * sd, block.weight, **parameters) for node in nodes
        ]
        return logsumexp(each, axis=0, b=weights[:, None])

    def mean_with_interval(self, scale: Scale, block: Block, level: float) -> Array:
        ends = self._row_errors(block).of_mean(scale, mean := self.mean(scale, block), level)
        return np.concatenate([mean[..., None], ends], axis=-1)

    def observation_interval(self, scale: Scale, block: Block, level: float) -> Array:
        return self._row_errors(block).of_observation(scale, level)

    def _row_errors(self, block: Block) -> RowErrors:
        return RowErrors(self, block, self.estimate.at(block), self.moves(block), self.apart(block))

    def some_etas(self, block: Block, count: int) -> Inputs:
        draws, locations = self.some_draws(count), self.layout.locations
        effects = self.modes.effects[:, None] + self.modes.follow(
            (draws - self.values)[:, locations].T
        )
        etas, parameters = Predictors(self.layout, draws, effects).at(block)
        if (apart := self.apart(block)).any():
            etas += apart[:, None] * mixtures.new_group_scores(count, 1).T
        return Inputs(etas, parameters)

    def total(self, scale: Scale, block: Block, people: Array) -> Array:
        (eta, parameters), sd = self.estimate.at(block), self._new_sd(block)
        slopes: Any = 0.0
        in_sd: Any = 0.0
        for node, weight in zip(*normal_nodes(_NODES if sd.any() and not scale.is_eta else 1)):
            moved = eta + node * sd if node else eta
            at_node = np.atleast_3d(scale.slopes(self.layout, moved, block.weight, parameters))
            slopes, in_sd = slopes + weight * at_node, in_sd + weight * node * at_node[0]
        found = []
        for level, value in enumerate(np.atleast_1d(people @ self.mean(scale, block))):
            own = slopes[..., level] * people
            gradient = summed_gradient(self.layout, block, own)
            if self.layout.effect_count:
                gradient = self._with_effects(gradient, block, own[0], people * in_sd[:, level])
            found.append(np.append(value, gradient))
        return np.array(found) if scale.family.has_levels else found[0]

    def _with_effects(self, gradient: Array, block: Block, in_eta: Array, in_sd: Array) -> Array:
        """A sum's gradient, carried on to the variances and the effects.

        `in_eta` and `in_sd` are each row's slopes: in its eta, and in the sd of its new group's.
        """
        in_effects, sd = in_eta @ effect_matrix(self.layout, block), self._new_sd(block)
        gradient[self.layout.locations] += in_effects @ self.modes.drift
        unseen = self.layout.groups.unseen(block.levels, block.slopes)
        in_variance = np.divide(in_sd, 2 * sd, out=np.zeros(len(sd)), where=sd > 0)
        in_variances = np.tensordot(self._covariance_slopes, unseen.T * in_variance @ unseen)
        return np.concatenate([gradient, in_variances, in_effects])

    def parameter(self, position: int) -> Array:
        return np.append(self.values[position], np.eye(1, self.layout.size, position))

    def _se_of(self, quantity: Array) -> Array:
        size = 1 + self.layout.size
        se, in_effects = self.spread(quantity[..., 1:size] @ self.root), quantity[..., size:]
        if not in_effects.any():
            return se
        variance = self.modes.errors.variance(sparse.csr_array(np.atleast_2d(in_effects)))
        return np.sqrt(se**2 + variance.reshape(se.shape))

    def covariance_of(self, quantities: Array) -> Array:
        own, in_effects = np.split(quantities, [1 + self.layout.size], axis=1)
        found = self.covariance_along(own[:, 1:] @ self.root)
        if in_effects.any():
            found += in_effects @ self.modes.errors.times(in_effects.T)
        return found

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
        return {"p_value": float(two_sided_p(statistic, self.df_of(quantity[None, 1:], se))[0])}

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
        if scale.parameter is not None and scale.range == POSITIVE:
            return self._difference_of_positives(start, end, level)
        if scale.log is None or self.layout.effect_count or self.layout.further:
            return None
        if not np.isfinite(self._se_of(end - start)):
            return None
        coef, sigma = self.layout.coef, self.estimate.constants["sigma"]
        means = np.array([start[0], end[0]]) + scale.log.shift
        of_logs = np.array([start[1:], end[1:]]) / means[:, None]
        in_variance = of_logs[:, self.layout.names.index("sigma")] / (2 * sigma or 1.0)
        return lognormal.difference_interval(
            means,
            of_logs[:, coef] @ self.root[coef] * self.positive * critical(level, self.test_df),
            np.outer(in_variance, self.variance_reach(level)),
        )

    def _difference_of_positives(self, start: Array, end: Array, level: float) -> Array | None:
        """From each one's interval on its log scale, by Zou and Donner's (2008) recovery."""
        pair = np.array([start, end])
        se = self._se_of(pair)
        if not np.all(np.isfinite(se) & (se > 0)):
            return None
        correlation = (np.sum(se**2) - self._se_of(end - start) ** 2) / (2 * se.prod())
        ends = POSITIVE.interval(pair[:, 0], se * critical(level, self.test_df))
        of_start, of_end = np.abs(ends - pair[:, :1])
        reach = of_start[::-1] ** 2 + of_end**2 - 2 * correlation * of_start[::-1] * of_end
        return end[0] - start[0] + np.sqrt(np.maximum(reach, 0)) * [-1, 1]
