"""A multilevel posterior: the PyMC model's density, with the rows and a frame for its coefficients."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from probreg.arrays import Array
from probreg.classical.multilevel.integrals import Frame, Integral, integral_of
from probreg.design.design import Design
from probreg.distributions import Prior
from probreg.generative.arrays import PriorArrays
from probreg.generative.checks import require_same, rounding
from probreg.generative.groups import GroupDensity


@dataclass(frozen=True)
class GroupTarget:
    design: Design
    frame: Frame
    prior: PriorArrays
    variances: tuple[Prior, ...]

    @functools.cached_property
    def density(self) -> GroupDensity:
        design = self.design
        fixed, groups = design.fixed.layout, design.layout.groups
        return GroupDensity(design.family, fixed, self.prior, groups, self.variances)

    def integral(self) -> Integral:
        return integral_of(self.design, self.frame)

    def point(self, values: Array) -> Array:
        """As the density has it, without the effects."""
        with np.errstate(divide="ignore"):
            return self.design.layout.centre(
                self.design.layout.unconstrain(values), self.prior.anchor
            )

    def log_likelihoods(self, points: Array) -> Array:
        """By the PyMC model, for points with their standard effects."""
        density, anchor = self.density, self.prior.anchor
        return self.design.rows.reduce(
            lambda block: np.array(
                [density.log_likelihood(p, block.centred(anchor)) for p in points]
            ),
            size=65_536,
        )

    def require_same(self, fast: Array, stated: Array) -> None:
        totals = self.design.totals
        require_same(fast, stated, rounding(self.design.family, totals.y, totals.weight))

    def with_prior(self, prior: PriorArrays, variances: tuple[Prior, ...]) -> "GroupTarget":
        return replace(self, prior=prior, variances=variances)


@dataclass(frozen=True)
class GroupDraws:
    values: Array  # chains by draws by parameters
    effects: Array  # effects by chains by every `thinning`th draw
    thinning: int
    statistics: dict[str, Array]
