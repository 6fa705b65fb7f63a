"""Draws of the parameters, with draws of the group effects."""

import functools

import numpy as np

from probreg.analysis.draws import Draws, equal_tailed
from probreg.analysis.multilevel.scores import normal_scores
from probreg.analysis.scales import Scale
from probreg.arrays import Array
from probreg.bayes.diagnostics import EffectDraws
from probreg.design.rows import Block
from probreg.layout import Layout, Parameters


class GroupedDraws(Draws):
    """Whatever is said of rows comes from the draws whose effects were kept."""

    def __init__(self, layout: Layout, chains: Array, effects: EffectDraws) -> None:
        super().__init__(layout, chains.reshape(-1, layout.size))
        kept = chains[:, :: effects.thinning].reshape(-1, layout.size)
        coefs, self.parameters = layout.split(kept)
        self.coefs, self.variances = np.ascontiguousarray(coefs), kept[:, layout.variances]
        self.groups, self.effects = layout.groups, effects.values.reshape(layout.groups.size, -1)

    @functools.cached_property
    def _mean_effects(self) -> Array:
        return self.effects.mean(axis=1)

    @functools.cached_property
    def _roots(self) -> Array:
        return self.groups.root(self.variances)

    def effect_summary(self, level: float) -> Array:
        """Effects by estimate, se, lower and upper."""
        parts = np.array_split(self.effects, -(-self.effects.size // 1_000_000))
        rest = [np.column_stack([p.std(axis=1, ddof=1), equal_tailed(p, level)]) for p in parts]
        return np.column_stack([self._mean_effects, np.vstack(rest)])

    def eta(self, block: Block) -> Array:
        Z = self.groups.matrix(block.levels, block.slopes)
        # Where effects were thinned, the coefficients' errors must still cancel theirs.
        coef = np.where(Z.count_nonzero(axis=1)[:, None], self.coefs.mean(axis=0), self._coef)
        return np.sum(block.X * coef, axis=1) + block.offset + Z @ self._mean_effects

    @functools.cached_property
    def _coef(self) -> Array:
        return self.layout.split(self.values)[0]

    def _known(self, block: Block) -> Array:
        etas = self.groups.matrix(block.levels, block.slopes) @ self.effects
        etas += block.eta(self.coefs)
        return etas

    def total_eta(self, block: Block, people: Array) -> Array:
        shares = people @ self.groups.matrix(block.levels, block.slopes)
        used = np.flatnonzero(shares)
        return super().total_eta(block, people) + shares[used] @ self.effects[used]

    def etas(self, block: Block, rng: np.random.Generator | None = None) -> Array:
        etas, unseen = self._known(block), self.groups.unseen(block.levels, block.slopes)
        if not unseen.any():
            return etas
        if rng is None:
            scores = normal_scores(*self._roots.shape[:2])
            return etas + unseen @ np.einsum("sjk,sk->js", self._roots, scores)
        for levels, at in zip(block.levels.T, self.groups.placed):
            distinct, which = np.unique(np.minimum(levels, 0), return_inverse=True)
            standard = rng.standard_normal((len(distinct), len(self.coefs), at.term.width))
            effects = np.einsum("sjk,lsk->jls", self._roots[:, at.columns, at.columns], standard)
            for slope, each in zip(unseen[:, at.columns].T, effects):
                etas += slope[:, None] * each[which]
        return etas

    def expectations(self, scale: Scale, block: Block) -> Array:
        unseen = self.groups.unseen(block.levels, block.slopes)
        etas, weight = self._known(block), block.weight[:, None]
        if scale.is_eta or not unseen.any():
            return scale.mean(etas, weight, self.parameters)
        distinct, which = np.unique(unseen, axis=0, return_inverse=True)
        sd = np.linalg.norm(distinct @ self._roots, axis=-1).T
        sd = sd[which.ravel()] if len(sd) > 1 else sd  # NumPy 2.0.0 gives `which` as a column
        return scale.mean_over(etas, sd, weight, self.parameters)

    def mean_with_interval(self, scale: Scale, block: Block, level: float) -> Array:
        found = super().mean_with_interval(scale, block, level)
        if np.any(block.levels < 0):
            found[..., 0] = self.mean(scale, block)
        return found

    def some_etas(self, block: Block, count: int) -> tuple[Array, Parameters]:
        chosen = np.linspace(0, len(self.coefs) - 1, count).astype(int)
        etas = [self.etas(part)[:, chosen] for part in block.split(self.block_rows)]
        return np.concatenate(etas), {name: each[chosen] for name, each in self.parameters.items()}
