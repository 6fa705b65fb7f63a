"""NUTS on the PyMC model's density, in coordinates from a normal approximation at its peak."""

import numpy as np

from probreg import limits
from probreg.arrays import Array
from probreg.bayes import nuts
from probreg.bayes.approximation import Unwhitened
from probreg.bayes.integrated.level_moves import Levels
from probreg.bayes.integrated.summits import Summits
from probreg.bayes.sampler import Drawn, Sampler, Task, Trouble
from probreg.bayes.target import Target
from probreg.classical.integrated.integrals import check_crossing
from probreg.errors import EdgeError, OptionError
from probreg.numerics.diagnostics import EffectDraws

EFFORTS = nuts.Effort(tune=400, acceptance=0.9), nuts.Effort(tune=1000, acceptance=0.99, thinning=2)
_NUDGE = 0.05  # sds


class Coordinates:
    """The effects follow the variances as `Levels` moves them, and all else as their mode does."""

    def __init__(self, target: Target) -> None:
        summits = Summits.of(target)
        layout, groups = target.design.layout, target.design.layout.groups
        space, integral, summit = summits.space, summits.integral, summits.main
        if layout.further and (why := space.edges.crossed(space.family_point(summit.point))):
            raise EdgeError(why)
        curved, flat = summit.root(layout.mean.stop, np.zeros(layout.size, dtype=bool))

        def at(point: Array) -> Array:
            standard = integral.mode(*space.arguments(point)).standard
            return np.append(target.point(space.values(point)), standard)

        arguments = space.arguments(summit.point)
        self.centre, self.size, self.variances = at(summit.point), layout.size, layout.variances
        self.factor, errors = integral.mode(*arguments).factor, integral.modes(*arguments).errors
        peak = self.centre[self.size :]
        self.terms = [
            Levels(groups, placed, self.centre[self.variances], peak, errors)
            for placed in groups.placed
        ]

        def unexplained(point: Array) -> Array:
            found = at(point)
            for term in self.terms:
                own = term.at.effects
                found[self.size :][own] -= term.move(found[self.variances], peak[own])[0]
            return found

        moves = _NUDGE * np.hstack([curved, flat]).T
        changes = [unexplained(summit.point + by) - unexplained(summit.point - by) for by in moves]
        self.axes = np.transpose(changes) / (2 * _NUDGE)

    def unwhiten(self, z: Array) -> Unwhitened:
        size, factor = self.size, self.factor
        assert factor is not None
        point = self.centre + self.axes @ z[:size]
        variances, standard = point[self.variances], point[size:]
        standard += factor.system.in_layout(factor.solve_back(z[size:]))
        try:
            moved = [term.move(variances, standard[term.at.effects]) for term in self.terms]
        except np.linalg.LinAlgError:  # so far out that no digits are left: a divergence
            return point, -np.inf, np.zeros_like
        effects, log_jacobians, pulls = zip(*moved)
        standard[:] = np.concatenate(effects)

        def pull_back(gradient: Array) -> Array:
            pulled = gradient.copy()
            for term, pull in zip(self.terms, pulls):
                own = term.at.effects
                pulled[size:][own], in_variances = pull(gradient[size:][own])
                pulled[self.variances][term.own] += in_variances
            return np.append(pulled @ self.axes, factor.solve(pulled[size:][factor.system.order]))

        return point, sum(log_jacobians), pull_back


def effect_coordinates(task: Task) -> Coordinates:
    target, size = task.target, task.target.density.size
    check_crossing(target.design)
    if task.chains * task.draws * size > limits.KEPT_EFFECTS:
        raise OptionError(
            f"NUTS keeps every draw of {size:,} effects and parameters, and {task.chains} chains "
            f"of {task.draws:,} are over the limit of {limits.KEPT_EFFECTS:,} values. Take fewer "
            "draws."
        )
    target.design.whole("NUTS for group terms")
    return Coordinates(target)


def drawn_at(target: Target, points: Array, statistics: dict[str, Array]) -> Drawn:
    layout, values = target.layout, target.values(points)
    if not layout.groups:
        return Drawn(values, statistics)
    root = layout.groups.root(values[..., layout.variances])
    effects = np.moveaxis(layout.groups.scaled(root, points[..., layout.size :]), -1, 0)
    return Drawn(values, statistics, EffectDraws.of(np.ascontiguousarray(effects), thinning=1))


class NutsWithEffects(Sampler):
    name, reason = "nuts", "the group sampler does not know this model"

    @staticmethod
    def applies(target: Target) -> bool:
        return bool(target.layout.groups)

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.coordinates = effect_coordinates(task)
        self.density = task.target.density.compiled(task.target.gathered())

    def sample(self, rng: np.random.Generator, trouble: Trouble | None) -> Drawn:
        unwhiten, effort = self.coordinates.unwhiten, EFFORTS[bool(trouble)]
        return drawn_at(self.target, *nuts.run(self.task, self.density, unwhiten, rng, effort))
