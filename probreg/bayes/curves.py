"""Curves under the PyMC model: their MLE and MAP, and the coordinates in which NUTS samples them."""

from dataclasses import replace

import numpy as np

from probreg.arrays import Array
from probreg.bayes import nuts
from probreg.bayes.integrated.nuts import EFFORTS, drawn_at, effect_coordinates
from probreg.bayes.integrated.optimise import by_find_map, log_prior, prior_slope
from probreg.bayes.sampler import Drawn, Sampler, Task, Trouble
from probreg.bayes.target import Target
from probreg.bayes.warp import Unwhiten, Unwhitened
from probreg.classical.curves import solve
from probreg.classical.curves.marginal import LogPrior, Marginal
from probreg.classical.integrated.charts import Chart, Folded, Logs, Triangles
from probreg.classical.integrated.peak import Peak
from probreg.classical.integrated.search import Summit
from probreg.model.names import curve_sd_name
from probreg.model.priors.distributions import frozen
from probreg.model.statement.curves import WIGGLES, unit_of
from probreg.numerics.newton import Quadratic

_LOG_SD_SPREAD = 0.5  # about that of a curve's sd, in its posterior


def held(target: Target, sds: Array) -> Target:
    """With the curves' sds known."""
    return target.with_prior(target.prior.given(sds))


def _prior_of(target: Target, jacobian: bool) -> LogPrior:
    free = held(target, np.full(len(target.layout.curves), np.inf))
    density, layout = free.density.without_effects(), target.design.fixed.layout
    on_sds = [frozen(each) for each in target.prior.smoothing]

    def at(values: Array, sds: Array, basis: Array) -> Quadratic:
        point, moves = free.point(values), layout.centre(basis.T, free.prior.anchor).T
        value, gradient = log_prior(density, point, jacobian), prior_slope(density, point, jacobian)
        value += sum(each.logpdf(sd) for each, sd in zip(on_sds, sds) if each is not None)
        value += np.log(sds).sum() if jacobian else 0.0
        pulls = moves[layout.coef] * np.sqrt(free.prior.precision(point[layout.coef]))[:, None]
        return Quadratic(value, gradient[: layout.size] @ moves, pulls.T @ pulls)

    return at


def find_peak(target: Target, with_priors: bool) -> Peak:
    design = target.design
    prior = _prior_of(target, jacobian=False) if with_priors else None

    def climbed(chart: Chart) -> tuple[Marginal, Summit]:
        marginal = Marginal.of(design, target.straight_frame, chart, False, prior)
        return marginal, solve.summit_of(marginal, by_find_map)

    marginal, summit = climbed(Folded(design) if with_priors else Triangles(design))
    if with_priors and design.has_off_centre_slopes and not summit.converged:
        whitened, other = climbed(Triangles(design))  # in which a ridge is wide enough to follow
        if summit.or_higher(other) is other:
            marginal, summit = whitened, other
    return solve.peak_of(marginal, summit)


def in_point(target: Target, points: Array, sds: Array) -> tuple[Array, Array]:
    """The PyMC model's points from those that hold the wiggles as they are; and the log Jacobian."""
    prior, moved = target.prior, points.copy()
    units = unit_of(sds[..., prior.curve_of], prior.resolution)
    moved[..., np.flatnonzero(prior.wiggle)] /= units
    count = target.layout.coef.stop
    parts = moved[..., :count], np.log(sds), moved[..., count:]
    return np.concatenate(parts, axis=-1), np.log(units).sum(axis=-1)


def latent_of(target: Target, values: Array, sds: Array) -> dict[str, Array]:
    """The PyMC model's own variables, for each draw."""
    prior = target.prior
    if not prior.smoothing:
        return {}
    wiggles = values[..., np.flatnonzero(prior.wiggle)] / unit_of(
        sds[..., prior.curve_of], prior.resolution
    )
    return {curve_sd_name(j): sds[..., j] for j in range(sds.shape[-1])} | {WIGGLES: wiggles}


class NutsWithCurves(Sampler):
    """In the coordinates that suit the model with its curves' sds held at their likeliest."""

    name, reason = "nuts", "the group sampler does not know this model"

    @staticmethod
    def applies(target: Target) -> bool:
        return bool(target.prior.smoothing)

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        target, design = task.target, task.target.design
        prior = _prior_of(target, jacobian=True)
        marginal = Marginal.of(design, target.straight_frame, Logs(design), False, prior)
        self.sds = marginal.at(solve.summit_of(marginal).point).sds
        known = replace(task, target=held(target, self.sds), mle=None, peaks=[])
        self.of_rest: Unwhiten
        if design.layout.groups:
            self.of_rest = effect_coordinates(known).unwhiten
        else:
            self.of_rest = known.shape.approximation.unwhiten
        self.density = target.density.compiled(target.gathered())

    def sample(self, rng: np.random.Generator, trouble: Trouble | None) -> Drawn:
        target, prior, count = self.target, self.target.prior, len(self.sds)
        own, wiggles = target.layout.coef.stop + np.arange(count), np.flatnonzero(prior.wiggle)
        units = unit_of(self.sds[prior.curve_of], prior.resolution)

        def unwhiten(z: Array) -> Unwhitened:
            point, log_jacobian, pull_back = self.of_rest(z[count:])
            point[wiggles] /= units

            def pulled(gradient: Array) -> Array:
                rest = np.delete(gradient, own)
                rest[wiggles] /= units
                return np.append(_LOG_SD_SPREAD * gradient[own], pull_back(rest))

            logs = np.log(self.sds) + _LOG_SD_SPREAD * z[:count]
            return np.insert(point, own[0], logs), log_jacobian, pulled

        moved, statistics = nuts.run(self.task, self.density, unwhiten, rng, EFFORTS[bool(trouble)])
        points, sds = np.delete(moved, own, axis=-1), np.exp(moved[..., own])
        points[..., wiggles] *= unit_of(sds[..., prior.curve_of], prior.resolution)
        drawn = drawn_at(target, points, statistics)
        return replace(drawn, latent=latent_of(target, drawn.values, sds))
