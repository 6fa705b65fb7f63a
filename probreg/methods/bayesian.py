"""The MLE, the MAP, the posterior and the prior, all from the PyMC model, as labelled results."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from probreg import limits
from probreg.arrays import Array
from probreg.bayes import sampling
from probreg.bayes.modes import SEVERAL_MODES, SEVERAL_SIGMAS, may_have_modes
from probreg.bayes.optimise import find_mode
from probreg.bayes.sampler import Task
from probreg.bayes.shape import all_modes, find_shape
from probreg.bayes.shortcuts import conditional
from probreg.bayes.target import Target
from probreg.classical import goodness
from probreg.classical.collinearity import find_rank
from probreg.compat.pymc import draw, quietly
from probreg.data.design.absorbing import refuse_absorbed
from probreg.errors import (
    ConvergenceError,
    EdgeError,
    NoModeError,
    OptionError,
    PriorError,
    check_whole,
    listing,
)
from probreg.inference.answer import PointAnswer, SampledAnswer
from probreg.inference.source import Source
from probreg.inference.uncertainty.wald import Wald
from probreg.methods import absorbed, classical
from probreg.methods.moved_average import moved_average
from probreg.methods.problem import Problem
from probreg.methods.settings import Sampling
from probreg.methods.targets import (
    check_nodes,
    check_residual,
    make_target,
    posterior_target,
    uncentred_triangle,
)
from probreg.model.layout import Layout
from probreg.model.names import coordinates, curve_sd_name
from probreg.model.priors.arrays import PriorArrays, in_layout
from probreg.model.priors.distributions import Flat
from probreg.model.statement.plain import plain_model
from probreg.numerics.diagnostics import HIGH_R_HAT, LOW_ESS, EffectDraws, diagnose
from probreg.numerics.newton import Optimum, maximise

_MOST_CLIMBS = 4
_STEPS_TO_A_KINK = 15


def mle(problem: Problem, quadrature: int | None = None) -> PointAnswer:
    check_nodes(problem.design, quadrature)
    if problem.design.layout.absorbed:
        return absorbed.restored(problem, mle(absorbed.inner(problem, "mle")))
    straight, layout = problem.straight, problem.straight.design.layout
    target = make_target(straight, PriorArrays.flat_for(layout, straight.design.anchor))
    notes = straight.require_full_rank(uncentred_triangle(target))
    straight.require_finite()  # only the classical verdict on existence is used, never its answer
    check_residual(target, sampling=False)
    if layout.has_variances or problem.design.layout.curves:
        return _with_variances(problem, target, "mle", notes, quadrature)
    return _mode(problem, target, "mle", notes, [])


def map_estimate(problem: Problem) -> PointAnswer:
    if problem.design.layout.absorbed:
        return absorbed.restored(problem, map_estimate(absorbed.inner(problem, "map")))
    if problem.prior_arrays.own_parameters and not problem.design.layout.groups:
        raise NoModeError(
            "A horseshoe has no useful MAP: its density is infinite where every slope is zero, "
            "whatever the data say. Use sample()."
        )
    target, notes = posterior_target(problem, sampling=False)
    if target.layout.has_variances or target.layout.curves:
        return _with_variances(problem, target, "map", notes)
    starts = []
    if may_have_modes(target):
        modes = all_modes(target)
        starts = [each.mode for each in modes.approximations[:_MOST_CLIMBS]]
        if modes.torn:
            notes += (SEVERAL_MODES,)
    elif (
        conditional.applies(target)
        and (near := conditional.settle(target, target.start)).has_other_peaks
    ):
        starts, notes = [near.mode], (*notes, SEVERAL_SIGMAS)
    if target.prior.laplace.any():
        starts = [_off_the_kinks(target, starts or [find_shape(target).approximation.mode])]
    return _mode(problem, target, "map", notes, starts)


def _with_variances(
    problem: Problem, target: Target, method: str, notes: tuple[str, ...], nodes: int | None = None
) -> PointAnswer:
    """A variance of zero needs coordinates of its own, and so another search."""
    from probreg.methods.integrated.modes import integrated_mode, mode_with_curves

    if problem.design.layout.curves:
        return mode_with_curves(problem, method, notes)
    return integrated_mode(problem, target, method, notes, nodes)


def _off_the_kinks(target: Target, starts: list[Array]) -> Array:
    """A point near the mode, which must not lie on the sharp peak of a Laplace prior."""
    prior, coef = target.prior, target.layout.coef
    objective = functools.partial(target.quadratic, jacobian=False, exact=True)
    climbs = (maximise(objective, at, target.whitener(at), _STEPS_TO_A_KINK, 1e-3) for at in starts)
    found = max(climbs, key=lambda each: each.value)
    if found.converged:
        return found.point
    distance = np.abs(found.point[coef] - prior.mu) / np.linalg.norm(found.root[coef], axis=1)
    nearest = np.flatnonzero(prior.laplace)[distance[prior.laplace].argmin()]
    raise NoModeError(
        f"The MAP is the lasso's estimate, and holds some coefficient, such as "
        f"{target.layout.names[nearest]!r}, exactly at its Laplace prior's peak. There is no "
        "curvature there to give a standard error. Use sample()."
    )


def _mode(
    problem: Problem, target: Target, method: str, notes: tuple[str, ...], starts: list[Array]
) -> PointAnswer:
    design, layout = problem.design, target.layout
    mode = find_mode(target, starts + problem.peak_starts(target.prior.anchor))
    notes += problem.rival_peak
    if why := target.edges.reached(mode.point, mode.root if mode.converged else None):
        raise EdgeError(why)
    root = layout.uncentre(mode.root.T, target.prior.anchor).T
    wald = Wald.at(layout, target.uncentre(mode.point), root)
    measures = goodness.at(design, wald.values)
    if method == "map":
        measures = replace(measures, loglik=None)
        notes += moved_average(problem, target, wald)
    if not mode.converged:
        notes += (
            f"find_MAP did not converge for the {method.upper()}: it stopped {mode.distance:.2g} "
            "standard errors from a stationary point. Centre the columns, and look for wild values "
            "and for a level whose responses are all alike.",
        )
    return PointAnswer(
        method=method,
        converged=mode.converged,
        source=Source.of(design),
        priors=problem.priors if method == "map" else None,
        notes=notes,
        wald=wald,
        goodness=measures,
    )


def sample(problem: Problem, settings: Sampling) -> SampledAnswer:
    if problem.design.layout.absorbed:
        return absorbed.with_effects(problem, sample(absorbed.inner(problem, "sample"), settings))
    target, notes = posterior_target(problem, sampling=True)
    task = Task(
        target=target,
        draws=settings.draws,
        chains=settings.chains,
        mle=_known_mle(problem, target),
        peaks=problem.peak_starts(target.prior.anchor),
    )
    try:
        run = sampling.run(task, settings.seed, only_nuts=settings.sampler == "nuts")
    except ConvergenceError:
        # A sigma that collapses leaves no digits to check against PyMC. REML names that cause.
        if problem.classical_method == "reml":
            classical.reml(problem)
        raise
    drawn, layout = run.drawn, target.layout
    problem.require_residual(float(np.median(layout.noise(layout.split(drawn.values)[1]))))
    trouble = drawn.doubts + _trouble(run, layout)
    if task.seeks_summits:
        trouble += task.summits.doubts(drawn.values)
    answer = SampledAnswer(
        method="posterior",
        converged=not trouble,
        source=Source.of(problem.design),
        priors=problem.priors,
        notes=notes + _thinned(drawn.effects) + trouble,
        sampler=run.sampler,
        sampler_reason=run.reason,
        seed=settings.seed,
        chains=drawn.values,
        statistics=drawn.statistics,
        diagnostics=run.diagnostics,
        anchor=problem.prior_arrays.anchor,
        latent=drawn.latent,
        effects=drawn.effects,
    )
    return replace(answer, notes=moved_average(problem, target, answer.uncertainty) + answer.notes)


def _thinned(effects: EffectDraws | None) -> tuple[str, ...]:
    if effects is None or effects.thinning == 1:
        return ()
    return (
        f"To save memory, one draw in {effects.thinning} of the {len(effects.values):,} group effects "
        "is kept. Predictions, effects, LOO and idata use only those draws; the parameters' "
        "summaries use all.",
    )


def _known_mle(problem: Problem, target: Target) -> tuple[Array, Array] | None:
    """The classical fit, centred, where the test for separation has found it already."""
    if (
        target.layout.groups
        or target.layout.curves
        or not problem.can_separate
        or not target.family.has_twin
    ):
        return None
    if not find_rank(uncentred_triangle(target)).full:
        return None
    fit, layout, anchor = problem.classical_mle, target.layout, target.prior.anchor
    if not isinstance(fit, Optimum) or not fit.converged:
        return None
    return layout.centre(fit.point, anchor), layout.centre(fit.root.T, anchor).T


def _trouble(run: sampling.Run, layout: Layout) -> tuple[str, ...]:
    def which(bad: Array) -> str:
        return listing([name for name, is_bad in zip(layout.names, bad) if is_bad], 6)

    found, r_hat = [], run.diagnostics.r_hat
    ess = np.minimum(run.diagnostics.ess_bulk, run.diagnostics.ess_tail)
    if divergences := int(np.sum(run.drawn.statistics.get("diverging", 0))):
        found.append(
            f"NUTS had {divergences:,} divergence(s), so it may have missed part of the posterior. "
            "Use priors with lighter tails, or fewer terms."
        )
    if (high := ~(r_hat <= HIGH_R_HAT)).any():
        found.append(
            f"The chains disagree on {which(high)} (R-hat up to {r_hat.max():.3f}, where "
            f"{HIGH_R_HAT} is the most to accept). Take more draws, or use tighter priors."
        )
    if (low := ~(ess >= LOW_ESS)).any():
        found.append(
            f"The effective sample size (ESS) of {which(low)} is as low as {ess.min():.0f}, and "
            f"reliable intervals need {LOW_ESS}. Take more draws."
        )
    for number, curve in enumerate(layout.curves):
        own = diagnose(run.drawn.latent[curve_sd_name(number)][..., None])
        if not (own.r_hat.item() <= HIGH_R_HAT and own.ess_bulk.item() >= LOW_ESS):
            found.append(
                f"The chains mixed poorly for the smoothness of {curve.name}. Take more draws."
            )
    if run.drawn.effects is not None and (poor := run.drawn.effects.poorly_mixed).any():
        groups = layout.groups
        terms = [groups.terms[owner].group for owner in groups.owners[groups.kinds[poor]]]
        found.append(
            f"The chains mixed poorly for {int(poor.sum()):,} group effect(s) of "
            f"{listing(dict.fromkeys(terms))}; group_effects() has their R-hat and ESS. Take more "
            "draws."
        )
    return tuple(found)


def to_pymc(problem: Problem) -> Any:
    design = problem.design
    refuse_absorbed(design, "to_pymc()")
    block = design.whole("to_pymc()")[1]
    with quietly():
        labels, arrays = design.encoding.effect_labels, problem.prior_arrays
        return plain_model(design.family, design.layout, block, arrays, labels)


def sample_prior(problem: Problem, draws: int, seed: int) -> Any:
    from probreg.compat.arviz import from_groups

    design, layout = problem.design, problem.design.layout
    refuse_absorbed(design, "sample_prior()")
    check_whole("draws", draws, 1, limits.DRAWS)
    priors = zip(layout.names, in_layout(problem.priors, layout))
    flat = [name for name, prior in priors if isinstance(prior, Flat)]
    if flat:
        raise PriorError(f"A flat prior cannot be drawn from. Give {listing(flat)} a proper one.")
    y = design.whole("sample_prior()")[1].y
    if draws * max(len(y) * layout.outcomes, layout.size) > limits.CELLS:
        raise OptionError(
            f"{draws:,} draws of {len(y):,} rows would take over {limits.CELLS:,} numbers, which "
            "is the limit. Take fewer draws."
        )
    model, names = to_pymc(problem), ["y", "coef", *(each.name for each in layout.all_blocks)]
    values = {n: v[None] for n, v in zip(names, draw([model[n] for n in names], draws, seed))}
    groups = {
        "prior_predictive": {"y": values.pop("y")},
        "prior": values,
        "observed_data": {"y": y.astype(int if design.family.discrete else float)},
    }
    return from_groups(groups, *coordinates(layout))
