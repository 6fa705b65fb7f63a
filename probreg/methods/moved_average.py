"""Notice when the intercept's prior pulls the average prediction away from the data's."""

import numpy as np

from probreg.arrays import Array
from probreg.bayes.target import Target
from probreg.classical.likelihood import row_derivatives
from probreg.errors import NoMeanError
from probreg.inference.uncertainty.base import Uncertainty
from probreg.inference.uncertainty.draws import Draws
from probreg.methods.problem import Problem
from probreg.model.predictors import Predictors
from probreg.model.priors.arrays import PriorArrays
from probreg.numerics.rows import Block
from probreg.rounding import number

_MOVED = 1.0  # standard errors of the observed average
_DRAWS, _MONTE_CARLO_ERRORS = 200, 4


def moved_average(problem: Problem, target: Target, fit: Uncertainty) -> tuple[str, ...]:
    """At a mode, and on average over draws, the residuals add up to the pull of that prior."""
    design, layout, anchor = problem.design, target.layout, target.prior.anchor
    if (
        problem.priors.intercept is None or layout.groups or layout.curves
    ):  # whose effects take up the pull
        return ()
    places, inputs = layout.intercepts
    prior = PriorArrays.for_each([problem.priors.intercept], {}, anchor)

    def at_anchor(values: Array) -> Array:
        return layout.constrain(layout.centre(layout.unconstrain(values), anchor))[:, places]

    plausible = at_anchor(fit.some_draws(_DRAWS))
    theta = plausible if isinstance(fit, Draws) else at_anchor(fit.values[None])
    precision = prior.precision(theta)
    pulls = precision * (prior.mu - theta)
    noise = _MONTE_CARLO_ERRORS * pulls.std(axis=0) / np.sqrt(len(pulls))
    pull = np.maximum(np.abs(pulls.mean(axis=0)) - noise, 0.0)
    # The data's information is at least about this, which usually settles it without a pass.
    with np.errstate(all="ignore"):
        least = 0.5 / plausible.var(axis=0) - precision.mean(axis=0)
    if not np.any(pull**2 > _MOVED**2 * least):
        return ()

    def information(block: Block) -> Array:
        return row_derivatives(design.family, layout, fit.values, block).curvature.sum(axis=2)

    if not np.any(pull**2 > _MOVED**2 * np.abs(np.diag(design.rows.reduce(information))[inputs])):
        return ()
    remedy = "Widen or move it with Priors(intercept=)."
    if problem.stated.intercept is None:
        remedy = "default_scale= narrows it too; to narrow only the slopes', use slope_scale=."
    return (
        f"The intercept's prior, {problem.priors.intercept}, moves the average prediction"
        f"{_from_and_to(problem, fit.values)}. {remedy}",
    )


def _from_and_to(problem: Problem, values: Array) -> str:
    family, predictors = problem.design.family, Predictors(problem.design.layout, values)

    def sums(block: Block) -> tuple[Array, ...]:
        weight = block.counted(block.weight)
        eta, parameters = predictors.at(block)
        mean = family.mean(eta, **parameters)
        return weight @ mean, weight @ family.completed(block.y, eta, block.weight, **parameters)

    try:
        predicted, observed = np.atleast_1d(*problem.design.rows.reduce(sums))
    except NoMeanError:
        return ""
    worst, total = np.abs(predicted - observed).argmax(), problem.design.totals.weight
    level = f" of {family.levels[worst]!r}" if family.has_levels else ""
    return (
        f"{level} to {number(predicted[worst] / total)}, where {number(observed[worst] / total)} "
        "is observed"
    )
