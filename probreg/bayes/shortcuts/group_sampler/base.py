"""What both ways to run the chains share: theta's layout, the draws, and the check against PyMC."""

import functools
from collections.abc import Callable, Iterable

import numpy as np

from probreg import limits
from probreg.arrays import Array
from probreg.bayes import curves
from probreg.bayes.sampler import Drawn, Sampler, Task
from probreg.bayes.shortcuts.group_sampler.moves import Record
from probreg.bayes.shortcuts.group_sampler.surrogate import Fitter
from probreg.bayes.target import Target
from probreg.classical.integrated.charts import Logs
from probreg.numerics.diagnostics import EffectDraws
from probreg.numerics.triangles import triangle

LEAST_NU = 5.0  # of theta's proposal, which has one more for each entry
_NUDGE = 0.01  # sds

Stretch = tuple[int, list[Record]]  # its first iteration, and every chain's record of it


class GuidedSampler(Sampler):
    name, reason = "group", "the model has group terms or smooths"

    @staticmethod
    def applies(target: Target) -> bool:
        return (
            bool(target.layout.groups or target.layout.curves) and target.design.has_group_sampler
        )

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        target, self.draws, self.count = task.target, task.draws, task.chains
        self.layout, self.fitter = target.design.layout, Fitter(target)
        self.noise = int(self.fitter.is_least_squares)  # entries of theta before the sds
        self.first_curve = self.noise + self.layout.size - self.layout.variances.start
        of_curves = self.first_curve + np.arange(len(self.layout.curves))
        self.roots = np.append(self.noise + np.arange(self.layout.groups.width), of_curves)

    def _first_guess(self) -> tuple[Array, Array]:
        """Of theta, and a root of how far it may move."""
        design, groups = self.target.design, self.layout.groups
        sds = design.baseline.unit / 2 / np.sqrt(np.diag(Logs(design).squares))
        of_curves = np.cbrt(
            [self.target.prior.scale[curve.wiggles.start] for curve in self.layout.curves]
        )
        noise = np.log([design.baseline.parameters["sigma"]] if self.noise else [])
        theta = np.concatenate([noise, np.cbrt(sds), np.zeros(len(groups.cors)), of_curves])
        root = np.eye(len(theta)) / 3
        root[self.roots] *= theta[self.roots, None]
        if self.task.seeks_summits:
            own, (values, moves) = slice(self.first_curve), self.task.summits.around
            theta[own] = self._theta(values)
            changes = (self._theta(values + _NUDGE * moves.T) - theta[own]) / _NUDGE
            root[own, own] = triangle(changes).T
        return theta, root

    def _theta(self, values: Array) -> Array:
        """Without the curves' entries."""
        groups, first = self.layout.groups, self.layout.variances.start
        noise, variances = values[..., first - self.noise : first], values[..., first:]
        sds, cors = np.split(variances, [groups.width], axis=-1)
        return np.concatenate(
            [np.log(noise), np.cbrt(sds), np.arctanh(groups.partials(cors))], axis=-1
        )

    def _values(self, theta: Array, steps: Array) -> Array:
        groups = self.layout.groups
        ends = self.noise, self.noise + groups.width, self.first_curve
        noise, sds, partials, _ = np.split(theta, ends, axis=-1)
        cors = groups.from_partials(np.tanh(partials))
        return np.concatenate(
            [self.fitter.steps.values(steps), np.exp(noise), sds**3, cors], axis=-1
        )

    def _drawn(self, stretches: Iterable[Stretch], every: int) -> Drawn:
        """One iteration in `every` is a draw."""
        chains, draws, size = self.count, self.draws, self.layout.groups.size
        thinning = min(-(-chains * draws * max(size, 1) // limits.KEPT_EFFECTS), draws // 10)
        values = np.empty((chains, draws, self.layout.size))
        accepted = np.empty((chains, draws), bool)
        effects = np.empty((size, chains, -(-draws // thinning)))
        sds = np.empty((chains, draws, len(self.layout.curves)))
        for start, records in stretches:
            iterations = start + np.arange(len(records[0].theta))
            drawn, kept = iterations % every == 0, iterations % (every * thinning) == 0
            for number, record in enumerate(records):
                places = iterations[drawn] // every
                values[number, places] = self._values(record.theta[drawn], record.steps[drawn])
                sds[number, places] = record.theta[drawn, self.first_curve :] ** 3
                accepted[number, places] = record.accepted[drawn]
                effects[:, number, iterations[kept] // (every * thinning)] = record.effects[kept].T
        kept_effects = EffectDraws.of(effects, thinning) if size else None
        return Drawn(
            values, {"accepted": accepted}, kept_effects, curves.latent_of(self.target, values, sds)
        )

    def _require_stated(
        self,
        evaluate: Callable[[Array, Array], tuple[float, Array]],
        thetas: list[Array],
        standard: Array,
        order: Array,
        rng: np.random.Generator,
    ) -> None:
        """The density must rise as PyMC's does between the thetas. Effects in `order` move too."""
        target, standard, count = self.target, standard.copy(), len(order)
        heights, points = [], []
        for theta in thetas:
            z = rng.standard_normal(count + self.fitter.steps.size) / 2
            height, position = evaluate(theta, z)
            standard[order] = position[:count]
            point = np.append(target.point(self._values(theta, position[count:])), standard)
            # PyMC moves the logs of the sds and of the cutpoints' gaps, and scaled wiggles.
            height += np.log(theta[self.roots]).sum()
            if self.layout.used.start:
                height += point[self.layout.rest][1:].sum()
            point, log_jacobian = curves.in_point(target, point, theta[self.first_curve :] ** 3)
            heights.append(height + log_jacobian)
            points.append(point)
        priors = [target.density.log_prior(point, jacobian=True) for point in points]
        stated = target.rows.reduce(functools.partial(target.stated, points), size=65_536)
        target.require_same(np.diff(heights), np.diff(stated + priors))
