"""Uncertainty as draws from a posterior."""

from collections.abc import Callable
from typing import Any

import numpy as np

from probreg.analysis import mixtures
from probreg.analysis.scales import Scale
from probreg.analysis.uncertainty import Uncertainty
from probreg.arrays import Array
from probreg.design.rows import Block
from probreg.errors import warn
from probreg.layout import Layout, Range

_CELLS_AT_ONCE = 500_000  # of rows by draws [by levels]
_DRAWS_IN_A_TAIL = 20  # fewer do not place an observation's interval well
_FEWEST_IN_A_TAIL = 5


class Draws(Uncertainty):
    """Its quantities are their values under each draw."""

    has_draws = True

    def __init__(self, layout: Layout, draws: Array) -> None:
        self.layout, self.draws, self.values = layout, draws, draws.mean(axis=0)
        coefs, self.parameters = layout.split(draws)
        self.coefs = np.ascontiguousarray(coefs)
        self.root = (draws - self.values).T / np.sqrt(len(draws) - 1)

    @property
    def block_rows(self) -> int:
        return max(_CELLS_AT_ONCE // (len(self.coefs) * self.layout.outcomes), 1)

    def interval(self, level: float) -> Array:
        return equal_tailed(self.draws.T, level)

    def doubt_level(self, level: float) -> None:
        # Too few draws for the usual level have had a warning of their own.
        if level > 0.95 and self._in_a_tail(level) < _FEWEST_IN_A_TAIL:
            warn(
                f"{len(self.coefs):,} draws leave too few outside a {100 * level:g}% interval to "
                f"place its ends, so it is likely too narrow. Sample at least "
                f"{2 * _FEWEST_IN_A_TAIL / (1 - level):,.0f} draws in all, or lower the level."
            )

    def _in_a_tail(self, level: float) -> float:
        return round(len(self.coefs) * (1 - level) / 2, 6)

    def etas(self, block: Block, rng: np.random.Generator | None = None) -> Array:
        """Rows by draws. With `rng`, new groups differ from each other."""
        return block.eta(self.coefs)

    def means(self, scale: Scale, block: Block) -> Array:
        """Rows by draws [by levels]."""
        return scale.mean(self.etas(block), block.weight[:, None], self.parameters)

    def expectations(self, scale: Scale, block: Block) -> Array:
        """As `means`, but averaged over the groups that a row may belong to."""
        return self.means(scale, block)

    def mean(self, scale: Scale, block: Block) -> Array:
        return self.eta(block) if scale.is_eta else self.expectations(scale, block).mean(axis=1)

    def mean_with_interval(self, scale: Scale, block: Block, level: float) -> Array:
        means = np.moveaxis(self.means(scale, block), 1, -1)
        return np.concatenate([means.mean(axis=-1, keepdims=True), equal_tailed(means, level)], -1)

    def observation_interval(self, scale: Scale, block: Block, level: float) -> Array:
        family, etas, weight = scale.family, self.etas(block), block.weight[:, None]
        if family.discrete and family.has_twin:
            shares, weights = mixtures.nodes(level)
            nodes = np.sort(etas)[:, np.round(shares * (etas.shape[1] - 1)).astype(int)]
            parameters = self.layout.split(self.some_draws(len(shares)))[1]
            return mixtures.count_interval(family, nodes, weights, weight, parameters, level)
        if family.has_twin and self._in_a_tail(level) < _DRAWS_IN_A_TAIL:
            ends = mixtures.exact_interval(family, etas, weight, self.parameters, level)
        else:
            replicas = family.replicas(etas, weight, **self.parameters)
            ends = equal_tailed(replicas, level, whole=family.discrete)
        return scale.observation(ends)

    def total(self, scale: Scale, block: Block, people: Array) -> Array:
        if scale.is_eta:
            return self.total_eta(block, people)
        return np.tensordot(people, self.expectations(scale, block), 1).T

    def total_eta(self, block: Block, people: Array) -> Array:
        """Eta is linear in the rows, so they are added up before they meet the draws."""
        return self.coefs @ (people @ block.X) + people @ block.offset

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


def equal_tailed(values: Array, level: float, whole: bool = False) -> Array:
    """As np.quantile gives along the last axis, but by sorting, which is several times faster."""
    ordered = np.sort(values)
    rank = mixtures.tails(level) * (ordered.shape[-1] - 1)
    if whole:
        return ordered[..., np.round(rank).astype(int)]
    below, above = ordered[..., np.floor(rank).astype(int)], ordered[..., np.ceil(rank).astype(int)]
    return np.where(above == below, below, below + rank % 1 * (above - below))
