"""Sample under a horseshoe, whose own parameters NUTS moves between the coefficients and the rest."""

import numpy as np

from probreg.arrays import Array
from probreg.bayes import nuts
from probreg.bayes.approximation import Unwhitened
from probreg.bayes.sampler import Drawn, Sampler, Trouble
from probreg.bayes.target import Target
from probreg.model.names import GLOBAL, LOCAL, SLAB
from probreg.model.statement.horseshoe import unit_and_sd

# Each coefficient is now near zero and now free, and the chains need time to go between the two.
_EFFORTS = {
    None: nuts.Effort(tune=500, acceptance=0.9, thinning=2),
    Trouble.SLOW: nuts.Effort(tune=1000, acceptance=0.9, thinning=8),
    Trouble.DIVERGED: nuts.Effort(tune=1000, acceptance=0.99, thinning=3),
}


class NutsForHorseshoe(Sampler):
    name, reason = "nuts", "a horseshoe is far from normal"

    @staticmethod
    def applies(target: Target) -> bool:
        return target.prior.own_parameters > 0

    def sample(self, rng: np.random.Generator, trouble: Trouble | None) -> Drawn:
        target = self.target
        layout, prior, start = target.layout, target.prior, target.start
        shrunk, count = prior.groups["horseshoe"], layout.coef.stop
        own = np.arange(count, count + prior.own_parameters)
        centre = np.insert(start, count, np.zeros(len(own)))
        unit = np.insert(np.linalg.norm(target.whitener(start), axis=1), count, np.ones(len(own)))
        unit[shrunk] = 1.0

        def unwhiten(z: Array) -> Unwhitened:
            return centre + unit * z, 0.0, lambda gradient: gradient * unit

        density = target.density.compiled(target.gathered())
        moved, statistics = nuts.run(self.task, density, unwhiten, rng, _EFFORTS[trouble])
        points, scales = np.delete(moved, own, axis=-1), np.exp(moved[..., own])
        named = {GLOBAL: scales[..., :1], SLAB: scales[..., 1:2], LOCAL: scales[..., 2:]}
        noise = layout.noise(layout.split(layout.constrain(points))[1])
        free = points[..., shrunk]
        points[..., shrunk] *= unit_and_sd(
            named, prior.arguments("horseshoe"), np.atleast_3d(noise)
        )[0]
        latent = {GLOBAL: scales[..., 0], SLAB: scales[..., 1], LOCAL: named[LOCAL]}
        return Drawn(target.values(points), statistics, latent=latent | {"theta_horseshoe": free})
