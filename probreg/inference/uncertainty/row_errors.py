"""An estimate's intervals for rows: of their means, and of new observations."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtri

from probreg.arrays import Array
from probreg.inference.uncertainty import lognormal, mixtures
from probreg.inference.uncertainty.covariance import Covariance
from probreg.inference.uncertainty.scales import Scale
from probreg.model.families.base import Likelihood
from probreg.model.layout import Parameter, Parameters
from probreg.model.predictors import Inputs
from probreg.model.ranges import REAL, SHARE, Range
from probreg.numerics.quantiles import critical, equal_tailed, tails
from probreg.numerics.rows import Block

# Points that stand in for an observation's distribution, where no formula does.
_POINTS_IN_A_TAIL, _FEWEST_POINTS, _MOST_POINTS = 400, 2**13, 2**17
_CELLS_AT_ONCE = 4_000_000
_REDUNDANT = 1e-8  # a singular value, of moves of unit length
_SIDES = np.array([-1, 1])


@dataclass(frozen=True)
class RowErrors:
    """Each interval follows from its row's own errors, and so depends on no other row."""

    wald: Covariance
    block: Block
    inputs: Inputs
    moves: list[Array]  # of each predictor's eta and each constant, along the root's columns
    apart: Array  # the sd of the part of eta that is independent of the parameters

    def _se(self, moves: Array) -> Array:
        return np.hypot(self.wald.spread(moves), self.apart)

    def _reach(self, se: Array, level: float, noisy: bool = False) -> Array:
        return se * critical(level, self.wald.row_df(self.block, se, noisy))

    def of_mean(self, scale: Scale, mean: Array, level: float) -> Array:
        """Rows [by levels] by lower and upper."""
        wald, weight, (eta, parameters) = self.wald, self.block.weight, self.inputs
        if scale.parameter is not None:
            ends = self._of_parameter(scale.parameter, level)
            return scale.parameter.range.unconstrain(ends) if scale.link else ends
        if scale.is_eta:
            entries = self.moves[: len(wald.layout.of_mean)]
            reach = np.transpose([self._reach(self._se(each), level) for each in entries])
            return mean[..., None] + reach.reshape(*mean.shape, 1) * _SIDES
        if scale.log is None and scale.family.has_twin and len(scale.depends_on) > 1:
            return self._on_own_link(scale, level)
        if not scale.family.has_levels:
            ends = eta + self._reach_in_eta(scale, level).T
            return np.sort(np.column_stack([scale.mean(end, weight, parameters) for end in ends]))
        slopes = scale.slopes(self.wald.layout, eta, weight, parameters)
        se = wald.spread(np.moveaxis(slopes, 0, -1) @ np.stack(np.broadcast_arrays(*self.moves), 1))
        se = np.hypot(se, slopes[0] * self.apart[:, None])
        with np.errstate(divide="ignore"):  # on the log-odds, which keeps the ends in range
            reach = critical(level, wald.test_df) * se / np.maximum(mean * (1 - mean), 1e-300)
            return expit(logit(mean)[..., None] + reach[..., None] * _SIDES)

    def _on_own_link(self, scale: Scale, level: float) -> Array:
        """For a mean that several parameters move: on its log, or its log-odds."""
        wald, weight, (eta, parameters), within = (
            self.wald,
            self.block.weight,
            self.inputs,
            scale.range,
        )

        def linked(eta: Array) -> Array:
            mean = np.maximum(scale.mean(eta, weight, parameters), 1e-300)
            return within.unconstrain(np.minimum(mean, 1 - 2**-53) if within == SHARE else mean)

        point, slopes = linked(eta), scale.slopes(wald.layout, eta, weight, parameters)
        slopes = slopes / within.slope(within.constrain(point))
        moved = [slope[:, None] * move for slope, move in zip(slopes, self.moves)]
        se = wald.spread(np.sum(moved, axis=0))
        quantile = critical(level, wald.test_df)
        of_groups = np.transpose(
            [linked(eta + side * quantile * self.apart) - point for side in _SIDES]
        )
        return within.constrain(
            point[:, None] + np.hypot(quantile * se[:, None], of_groups) * _SIDES
        )

    def _of_parameter(self, parameter: Parameter, level: float) -> Array:
        wald, within = self.wald, parameter.range
        if parameter in wald.layout.others:
            return np.tile(
                wald.interval(level)[wald.layout.blocks[parameter]], (len(self.block), 1)
            )
        eta, se = self._further[parameter]
        return within.constrain(eta[:, None] + np.outer(se * critical(level, wald.test_df), _SIDES))

    @functools.cached_property
    def _further(self) -> dict[Parameter, tuple[Array, Array]]:
        """Each row's eta and its error, for the parameters that have a formula."""
        wald, found = self.wald, {}
        for each, moves in zip(wald.layout.further, self.moves[1:]):
            assert each.parameter is not None
            eta = self.block.design_of(each.parameter.name) @ wald.values[each.coef]
            found[each.parameter] = eta, wald.spread(moves)
        return found

    def _reach_in_eta(self, scale: Scale, level: float) -> Array:
        """How far down and up eta must go to move the mean as all the errors together do."""
        (eta, parameters), weight = self.inputs, self.block.weight
        together, *others = self.moves
        if scale.log is not None:
            sigma = self._of_parameter(scale.family.parameters[0], level)
            squares = np.abs(sigma**2 - np.reshape(parameters["sigma"], (-1, 1)) ** 2)
            noise_reach = squares * (scale.log.rate / 2 / weight)[:, None]
            return lognormal.log_mean_reach(self._reach(self._se(together), level), noise_reach)
        if others:
            in_eta, *in_others = scale.slopes(self.wald.layout, eta, weight, parameters)
            as_eta = np.divide(in_others, in_eta, where=in_eta != 0, out=np.zeros_like(in_others))
            together = together + sum(by[:, None] * move for by, move in zip(as_eta, others))
        return np.outer(self._reach(self._se(together), level), _SIDES)

    def of_observation(self, scale: Scale, level: float) -> Array:
        """Rows by lower and upper."""
        family, (eta, parameters), se = scale.family, self.inputs, self._se(self.moves[0])
        if family.normal_noise:
            spread = np.sqrt(se**2 + family.variance_unit(**parameters) / self.block.weight)
            reach = self._reach(spread, level, noisy=True)
            return scale.observation(eta[:, None] + np.outer(reach, _SIDES))
        if not np.isfinite(self.wald.root).all():
            return np.full((len(eta), 2), np.nan)
        interval = self._of_count if family.discrete and family.has_twin else self._by_points
        return np.where(np.isnan(se)[:, None], np.nan, interval(family, np.nan_to_num(se), level))

    def _of_count(self, family: Likelihood, se: Array, level: float) -> Array:
        shares, weights = mixtures.nodes(level)
        nodes = self.inputs.eta[:, None] + np.outer(se, ndtri(shares))
        parameters = self._parameters_at(ndtri(self._spread_shares(len(shares))[2:]), slice(None))
        weight = self.block.weight[:, None]
        return mixtures.count_interval(family, nodes, weights, weight, parameters, level)

    def _by_points(self, family: Likelihood, se: Array, level: float) -> Array:
        """From points spread evenly over a row's eta, its noise and the family's parameters.

        Draws of the coefficients would depend on which root of the covariance the fit found.
        """
        wanted = 2 ** int(np.ceil(np.log2(_POINTS_IN_A_TAIL / tails(level)[0])))
        is_exact = family.has_twin and wanted > _MOST_POINTS
        count = _FEWEST_POINTS if is_exact else min(max(wanted, _FEWEST_POINTS), _MOST_POINTS)
        own, noise, *others = self._spread_shares(count)
        scores = ndtri([own, *others])
        shared = self.moves[0] @ self._constant_axes.T
        moves = np.column_stack([np.sqrt(np.maximum(se**2 - np.sum(shared**2, 1), 0)), shared])
        size, ends = _CELLS_AT_ONCE // count, []
        for start in range(0, len(se), size):
            rows = slice(start, start + size)
            etas = self.inputs.eta[rows, None] + moves[rows] @ scores[: moves.shape[1]]
            parameters = self._parameters_at(scores[1:], rows)
            weight = self.block.weight[rows, None]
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
        return mixtures.spread_shares(count, 1 + len(self.moves))

    @functools.cached_property
    def _constant_axes(self) -> Array:
        """Orthonormal mixes of the root's columns, one nearest each constant."""
        moves = self.wald.root[self.wald.layout.rest] * self.wald.positive
        lengths = np.linalg.norm(moves, axis=1, keepdims=True)
        left, sizes, right = np.linalg.svd(moves / (lengths + (lengths == 0)), full_matrices=False)
        return left * (sizes > _REDUNDANT) @ right

    def _parameters_at(self, scores: Array, rows: slice) -> Parameters:
        """So many standard errors along each of `_constant_axes`, and then each further eta's own."""
        wald, (scores, own) = self.wald, np.split(scores, [len(self._constant_axes)])
        moves = wald.root * wald.positive @ self._constant_axes.T
        found = {name: each[rows, None] for name, each in self.block.known.items()}
        for parameter, place in wald.layout.blocks.items():
            within = parameter.range
            point = within.unconstrain(wald.values[place])
            steps = np.linalg.solve(within.jacobian(point), moves[place]) @ scores
            found[parameter.name] = within.constrain(point + _tamed(steps, within).T)[:, 0]
        for (parameter, (eta, se)), score in zip(self._further.items(), own):
            steps = _tamed(np.outer(np.nan_to_num(se[rows]), score), parameter.range)
            found[parameter.name] = parameter.range.constrain(eta[rows, None] + steps)
        return found


def _tamed(steps: Array, within: Range) -> Array:
    """Near an edge, as when nu is large, an error is linear in the parameter or in its inverse.

    On the log it would reach values that the data rule out.
    """
    return steps if within == REAL else np.arcsinh(steps)
