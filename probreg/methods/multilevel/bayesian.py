"""The MLE, the MAP and the posterior of a model with group terms."""

from dataclasses import replace

import numpy as np

from probreg.bayes.multilevel import sampling
from probreg.bayes.multilevel.certificate import certify_by_pymc
from probreg.bayes.multilevel.optimise import find_peak
from probreg.bayes.multilevel.target import GroupTarget
from probreg.bayes.sampling import Run
from probreg.classical.multilevel.integrals import Approximate, Integral
from probreg.classical.multilevel.quadrature import Quadrature
from probreg.distributions import LKJ, Flat
from probreg.errors import (
    ConvergenceError,
    NoModeError,
    OptionError,
    PriorError,
    SeparationError,
    check_whole,
)
from probreg.generative.arrays import in_layout
from probreg.methods.multilevel import integration
from probreg.methods.multilevel.estimates import (
    check_peak,
    check_sigma,
    frame_of,
    point_answer,
    reml,
)
from probreg.methods.problem import Problem
from probreg.methods.settings import Sampling
from probreg.methods.targets import check_posterior, check_residual, make_target
from probreg.results.answer import PointAnswer

_MOST_NODES = 100


def _target(problem: Problem, with_priors: bool) -> GroupTarget:
    layout = problem.design.layout
    if with_priors:
        prior = problem.fixed.prior_arrays
        variances = in_layout(problem.priors, layout)[layout.variances]
    else:
        prior = replace(problem.fixed.prior_arrays.flattened(), anchor=problem.design.anchor)
        variances = [*(Flat() for _ in layout.groups.sds), *(LKJ(1) for _ in layout.groups.cors)]
    return GroupTarget(problem.design, frame_of(problem, with_priors), prior, tuple(variances))


def _checked(problem: Problem, sampling: bool) -> tuple[str, ...]:
    """The warnings of the model without its group terms, if the posterior is proper."""
    fixed = problem.fixed
    if fixed.prior_arrays.own_parameters:
        raise PriorError(
            "A horseshoe does not go with group terms. Use pr.Laplace, or slope_scale=."
        )
    target = make_target(fixed, fixed.prior_arrays)
    notes = check_posterior(fixed, target)
    check_residual(target, sampling)
    layout = problem.design.layout
    priors = dict(zip(layout.names, in_layout(problem.priors, layout)))
    for name, why in integration.unbounded_sds(problem.design).items():
        if isinstance(priors[name], Flat):
            raise PriorError(f"{why}. Give that a proper prior, such as the default.")
    return notes


def mle(problem: Problem, nodes: int | None) -> PointAnswer:
    design, fixed = problem.design, problem.fixed
    if nodes is not None:
        check_whole("quadrature", nodes, 1, _MOST_NODES)
        if design.family.least_squares:
            raise OptionError("A linear model is integrated exactly. Leave out quadrature=.")
        if design.layout.groups.width > 1:
            raise OptionError(
                "quadrature= is for one group term with one effect a level, such as (1 | g). Leave "
                "it out for Laplace's method, or use sample()."
            )
    notes = fixed.require_full_rank(fixed.factor[:, :-1])
    if fixed.separated is not None:
        raise fixed.separation(fixed.separated, remedy="Merge levels, or use")
    for name, why in integration.unbounded_sds(design).items():
        raise SeparationError(
            f"{why}. There is no maximum-likelihood estimate. Model one row for each level, without "
            "that group term, or use sample() with a prior on that sd that you believe.",
            [name],
        )
    target = _target(problem, with_priors=False)
    if nodes is None:
        return _mode(problem, target, target.integral(), "mle", notes)
    integral = Quadrature(design, target.frame, design.whole("quadrature=")[1], nodes)
    return _mode(problem, target, integral, "mle", notes)


def map_estimate(problem: Problem) -> PointAnswer:
    notes = _checked(problem, sampling=False)
    if problem.fixed.prior_arrays.laplace.any():
        raise NoModeError(
            "With group terms, a Laplace prior's sharp peak leaves no MAP. Use sample()."
        )
    target = _target(problem, with_priors=True)
    return _mode(problem, target, target.integral(), "map", notes)


def _mode(
    problem: Problem, target: GroupTarget, integral: Integral, method: str, notes: tuple[str, ...]
) -> PointAnswer:
    design, peak = problem.design, find_peak(target, integral, with_priors=method == "map")
    check_peak(problem, peak)
    if peak.has_factor:
        certify_by_pymc(target, peak)
    if isinstance(integral, Quadrature):
        how = f"by adaptive quadrature at {len(integral.nodes)} nodes"
        answer = point_answer(problem, peak, method, how, notes)
        if off := tuple(integration.quadrature_is_off(design, integral, peak)):
            return replace(answer, converged=False, notes=answer.notes + off)
        return answer
    if isinstance(integral, Approximate):
        notes += tuple(integration.laplace_is_off(design, integral, peak))
        return point_answer(
            problem, peak, method, "by Laplace's method, which is approximate", notes
        )
    return point_answer(problem, peak, method, "exactly", notes)


def sample(problem: Problem, settings: Sampling) -> tuple[Run, tuple[str, ...]]:
    """The draws, and warnings about the model."""
    notes, layout = _checked(problem, sampling=True), problem.design.layout
    target = _target(problem, with_priors=True)
    _check_flat_sds(target)
    try:
        run = sampling.run(
            target, settings.draws, settings.chains, settings.seed, settings.sampler == "nuts"
        )
    except ConvergenceError:
        # A sigma that collapses leaves no digits to check against PyMC. REML names that cause.
        if problem.design.family.least_squares:
            reml(problem)
        raise
    check_sigma(problem, float(np.median(layout.noise(layout.split(run.draws)[1]))))
    assert run.effects is not None
    if (thinning := run.effects.thinning) > 1:
        notes += (
            f"To save memory, one draw in {thinning} of the {layout.groups.size:,} group effects "
            "is kept. Predictions, effects, LOO and idata use only those draws; the parameters' "
            "summaries use all.",
        )
    return run, notes


def _check_flat_sds(target: GroupTarget) -> None:
    groups = target.design.layout.groups
    for name, prior, owner in zip(groups.sds, target.variances, groups.owners):
        if isinstance(prior, Flat) and groups.terms[owner].levels < 3:
            raise PriorError(
                f"With two levels, nothing bounds {name} under a flat prior. Give it a proper one, "
                "such as the default."
            )
