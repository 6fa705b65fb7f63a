"""NUTS on the PyMC model's density, in coordinates from a normal approximation at its peak."""

import numpy as np
from scipy import sparse

from probreg import limits
from probreg.arrays import Array
from probreg.bayes import nuts
from probreg.bayes.approximation import Unwhitened
from probreg.bayes.multilevel.optimise import LogPrior, surface_of
from probreg.bayes.multilevel.target import GroupDraws, GroupTarget
from probreg.classical.multilevel.charts import Logs
from probreg.classical.multilevel.peak import Space
from probreg.classical.multilevel.search import climb
from probreg.errors import OptionError

EFFORTS = nuts.Effort(tune=400, acceptance=0.9), nuts.Effort(tune=1000, acceptance=0.99, thinning=2)
_NUDGE = 0.05  # sds
_NEAR_ENOUGH = 0.05  # sds


class Coordinates:
    """The effects follow the parameters as their mode does.

    A level with much data fixes its real effect, and one with little its standard effect. Each
    effect's coordinate lies between the two accordingly, which leaves no funnel either way.
    """

    def __init__(self, target: GroupTarget) -> None:
        design, integral = target.design, target.integral()
        layout, groups, space = (
            design.layout,
            design.layout.groups,
            Space(design, target.frame, Logs(design)),
        )
        surface = surface_of(space, integral, LogPrior(target, space, jacobian=True))
        summit = climb(surface, space.start(0.5), aim=_NEAR_ENOUGH)
        curved, flat = summit.root(layout.coef.stop, np.zeros(layout.size, dtype=bool))

        def at(point: Array) -> Array:
            standard = integral.mode(*space.arguments(point)).standard
            return np.append(target.point(space.values(point)), standard)

        moves = _NUDGE * np.hstack([curved, flat]).T
        axes = np.transpose([at(summit.point + by) - at(summit.point - by) for by in moves])
        self.centre, self.axes, self.size = at(summit.point), axes / (2 * _NUDGE), layout.size
        steps, parameters, root = space.arguments(summit.point)
        self.factor = integral.mode(steps, parameters, root).factor
        errors = integral.modes(steps, parameters, root).errors
        left = errors.variance(sparse.eye_array(groups.size, format="csr"))
        self.known = np.clip(1 - left / np.sum(root**2, axis=1)[groups.kinds], 0, 1)
        self.sds = layout.variances.start + groups.kinds  # of each effect, in a point
        self.axes[self.size :] += (self.known * self.centre[self.size :])[:, None] * self.axes[
            self.sds
        ]

    def unwhiten(self, z: Array) -> Unwhitened:
        size, factor = self.size, self.factor
        point = self.centre + self.axes @ z[:size]
        logs = self.known * (self.centre - point)[self.sds]
        stretch, standard = np.exp(logs), point[size:]
        standard += factor.system.in_layout(factor.solve_back(z[size:]))
        standard *= stretch

        def pull_back(gradient: Array) -> Array:
            pulled = gradient.copy()
            pulled[:size] -= np.bincount(
                self.sds, self.known * (gradient[size:] * standard + 1), size
            )
            pulled[size:] *= stretch
            return np.append(pulled @ self.axes, factor.solve(pulled[size:][factor.system.order]))

        return point, logs.sum(), pull_back


class Sampler:
    def __init__(self, target: GroupTarget, draws: int, chains: int) -> None:
        design, size = target.design, target.density.size
        if chains * draws * size > limits.KEPT_EFFECTS:
            raise OptionError(
                f"NUTS keeps every draw of {size:,} effects and parameters, and {chains} chains of "
                f"{draws:,} are over the limit of {limits.KEPT_EFFECTS:,} values. Take fewer draws."
            )
        block = design.whole("NUTS for group terms")[1].centred(target.prior.anchor)
        self.target, self.draws, self.chains = target, draws, chains
        self.coordinates, self.density = Coordinates(target), target.density.compiled(block)

    def sample(self, rng: np.random.Generator, harder: bool) -> GroupDraws:
        layout, size = self.target.design.layout, self.target.density.size
        effort = EFFORTS[1] if harder else EFFORTS[0]
        points, statistics = nuts.run(
            self.density, self.coordinates.unwhiten, size, self.draws, self.chains, rng, effort
        )
        values = layout.constrain(
            layout.uncentre(points[..., : layout.size], self.target.prior.anchor)
        )
        root = layout.groups.root(values[..., layout.variances])
        effects = np.moveaxis(layout.groups.scaled(root, points[..., layout.size :]), -1, 0)
        return GroupDraws(values, np.ascontiguousarray(effects), 1, statistics)
