"""Uncertainty as draws from a posterior."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logsumexp

from probreg.arrays import Array
from probreg.errors import warn
from probreg.inference.uncertainty import mixtures
from probreg.inference.uncertainty.base import Uncertainty
from probreg.inference.uncertainty.scales import Scale
from probreg.model.families.base import Likelihood
from probreg.model.layout import Layout
from probreg.model.predictors import Inputs, Predictors, effect_matrix
from probreg.model.ranges import Range
from probreg.numerics.quantiles import equal_tailed
from probreg.numerics.rows import Block

_CELLS_AT_ONCE = 500_000  # of rows by draws [by levels]
_DRAWS_IN_A_TAIL = 20  # fewer do not place an observation's interval well
_FEWEST_IN_A_TAIL = 5


class Draws(Uncertainty):
    """Its quantities are their values under each draw.

    Whatever is said of rows comes from the draws whose effects were kept.
    """

    has_draws = True

    def __init__(self, layout: Layout, draws: Array, kept: Predictors | None = None) -> None:
        self.layout, self.draws, self.values = layout, draws, draws.mean(axis=0)
        self.kept = kept or Predictors(layout, draws, np.empty((0, len(draws))))
        self.count, self.effects = len(self.kept.values), self.kept.effects
        self.root = (draws - self.values).T / np.sqrt(len(draws) - 1)

    @functools.cached_property
    def estimate(self) -> Predictors:
        return Predictors(self.layout, self.values, self.effects.mean(axis=1))

    def drawn(self) -> Predictors:
        if not self.layout.effect_count:
            return self.estimate
        values = self.values.copy()
        for part in (self.layout.coef, self.layout.locations):  # cutpoints go with their slopes
            values[part] = self.kept.values[-1, part]
        return Predictors(self.layout, values, self.effects[:, -1])

    @functools.cached_property
    def _group_roots(self) -> Array:
        return self.layout.groups.root(self.kept.values[:, self.layout.variances])

    def effect_summary(self, level: float) -> Array:
        parts = np.array_split(self.effects, -(-self.effects.size // 1_000_000))
        rest = [np.column_stack([p.std(axis=1, ddof=1), equal_tailed(p, level)]) for p in parts]
        return np.column_stack([self.effects.mean(axis=1), np.vstack(rest)])

    @property
    def block_rows(self) -> int:
        return max(_CELLS_AT_ONCE // (self.count * self.layout.outcomes), 1)

    def interval(self, level: float) -> Array:
        return equal_tailed(self.draws.T, level)

    def doubt_level(self, level: float) -> None:
        # Too few draws for the usual level have had a warning of their own.
        if level > 0.95 and self._in_a_tail(level) < _FEWEST_IN_A_TAIL:
            warn(
                f"{self.count:,} draws leave too few outside a {100 * level:g}% interval to "
                f"place its ends, so it is likely too narrow. Sample at least "
                f"{2 * _FEWEST_IN_A_TAIL / (1 - level):,.0f} draws in all, or lower the level."
            )

    def _in_a_tail(self, level: float) -> float:
        return round(self.count * (1 - level) / 2, 6)

    def eta(self, block: Block) -> Array:
        eta = super().eta(block)
        if self.count < len(self.draws):  # the kept coefficients' errors cancel the kept effects'
            has_effects = effect_matrix(self.layout, block).count_nonzero(axis=1) > 0
            eta += has_effects * (block.X @ (self.kept.coef.mean(axis=0) - self.estimate.coef))
        return eta

    def by_draw(self, block: Block, rng: np.random.Generator | None = None) -> Inputs:
        """Rows by draws. With `rng`, new groups differ from each other."""
        etas, parameters = self.kept.at(block)
        unseen, roots = self.layout.groups.unseen(block.levels, block.slopes), self._group_roots
        if unseen.any() and rng is None:
            scores = mixtures.new_group_scores(*roots.shape[:2])
            etas += unseen @ np.einsum("sjk,sk->js", roots, scores)
        elif unseen.any() and rng is not None:
            for levels, at in zip(block.levels.T, self.layout.groups.placed):
                distinct, which = np.unique(np.minimum(levels, 0), return_inverse=True)
                standard = rng.standard_normal((len(distinct), self.count, at.term.width))
                effects = np.einsum("sjk,lsk->jls", roots[:, at.columns, at.columns], standard)
                for slope, each in zip(unseen[:, at.columns].T, effects):
                    etas += slope[:, None] * each[which]
        return Inputs(etas, parameters)

    def some_etas(self, block: Block, count: int) -> Inputs:
        chosen = np.linspace(0, self.count - 1, count).astype(int)
        few = Predictors(self.layout, self.kept.values[chosen], self.effects[:, chosen])
        return Draws(self.layout, few.values, few).by_draw(block)

    def means(self, scale: Scale, block: Block, rng: np.random.Generator | None = None) -> Array:
        """Rows by draws [by levels]."""
        etas, parameters = self.by_draw(block, rng)
        return scale.mean(etas, block.weight[:, None], parameters)

    def expectations(self, scale: Scale, block: Block) -> Array:
        """As `means`, but averaged over the groups that a row may belong to."""
        unseen = self.layout.groups.unseen(block.levels, block.slopes)
        (etas, parameters), weight = self.kept.at(block), block.weight[:, None]
        if scale.is_eta or not unseen.any():
            return scale.mean(etas, weight, parameters)
        distinct, which = np.unique(unseen, axis=0, return_inverse=True)
        sd = np.linalg.norm(distinct @ self._group_roots, axis=-1).T
        sd = sd[which.ravel()] if len(sd) > 1 else sd  # NumPy 2.0.0 gives `which` as a column
        return scale.mean_over(etas, sd, weight, parameters)

    def mean(self, scale: Scale, block: Block) -> Array:
        return self.eta(block) if scale.is_eta else self.expectations(scale, block).mean(axis=1)

    def log_density(self, family: Likelihood, block: Block) -> Array:
        etas, parameters = self.by_draw(block)
        each = family.loglik(block.y[:, None], etas, block.weight[:, None], **parameters)
        return logsumexp(each, axis=1) - np.log(self.count)

    def mean_with_interval(self, scale: Scale, block: Block, level: float) -> Array:
        means = np.moveaxis(self.means(scale, block), 1, -1)
        estimate = self.mean(scale, block) if np.any(block.levels < 0) else means.mean(axis=-1)
        return np.concatenate([estimate[..., None], equal_tailed(means, level)], axis=-1)

    def observation_interval(self, scale: Scale, block: Block, level: float) -> Array:
        family, weight = scale.family, block.weight[:, None]
        etas, parameters = self.by_draw(block)
        if family.discrete and family.has_twin:
            shares, weights = mixtures.nodes(level)
            nodes = np.sort(etas)[:, np.round(shares * (etas.shape[1] - 1)).astype(int)]
            parameters = Predictors(self.layout, self.some_draws(len(shares))).parameters(block)
            return mixtures.count_interval(family, nodes, weights, weight, parameters, level)
        if family.has_twin and self._in_a_tail(level) < _DRAWS_IN_A_TAIL:
            ends = mixtures.exact_interval(family, etas, weight, parameters, level)
        else:
            replicas = family.replicas(etas, weight, **parameters)
            ends = equal_tailed(replicas, level, whole=family.discrete)
        return scale.observation(ends)

    def total(self, scale: Scale, block: Block, people: Array) -> Array:
        if scale.is_eta:
            return self.total_eta(block, people)
        return np.tensordot(people, self.expectations(scale, block), 1).T

    def total_eta(self, block: Block, people: Array) -> Array:
        """Eta is linear in the rows, so they are added up before they meet the draws."""
        shares = people @ effect_matrix(self.layout, block)
        used = np.flatnonzero(shares)
        fixed = self.kept.coef @ (people @ block.X) + people @ block.offset
        return fixed + shares[used] @ self.effects[used]

    def parameter(self, position: int) -> Array:
        return self.draws[:, position]

    def apply(self, function: Callable[..., Array], *quantities: Array) -> Array:
        return function(*quantities)

    def plausible(self, quantity: Array) -> Array:
        return quantity

    def summarise(self, quantity: Array, level: float, within: Range) -> list[float]:
        return [quantity.mean(), quantity.std(ddof=1), *equal_tailed(quantity, level)]

    def evidence(self, quantity: Array, null: float, within: Range, rope: Any) -> dict[str, float]:
        found = {"prob_positive": float(np.mean(quantity > null))}
        if rope is not None:
            found["prob_rope"] = float(np.mean((rope[0] <= quantity) & (quantity <= rope[1])))
        return found

    def some_draws(self, count: int) -> Array:
        return self.draws[np.linspace(0, len(self.draws) - 1, count).astype(int)]
