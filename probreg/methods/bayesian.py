"""The MLE, the MAP, the posterior and the prior, all from the PyMC model, as labelled results."""

from dataclasses import replace
from typing import Any

import numpy as np

from probreg import limits
from probreg.analysis.uncertainty import Wald
from probreg.arrays import Array
from probreg.bayes import sampling
from probreg.bayes.diagnostics import HIGH_R_HAT, LOW_ESS
from probreg.bayes.modes import SEVERAL_MODES
from probreg.bayes.optimise import find_mode
from probreg.bayes.target import Target
from probreg.classical import goodness
from probreg.classical.collinearity import find_rank
from probreg.classical.newton import Optimum
from probreg.classical.separation import Separation
from probreg.compat.pymc import draw, quietly
from probreg.errors import OptionError, PriorError, check_whole, listing
from probreg.generative.model import plain_model
from probreg.generative.priors import Flat
from probreg.methods.average import moved_average
from probreg.methods.classical import estimate
from probreg.methods.problem import Problem
from probreg.methods.targets import check_posterior, check_residual, make_target, uncentred_triangle
from probreg.results.estimate import Estimate
from probreg.results.posterior import Posterior
from probreg.results.source import Source

_MOST_CLIMBS = 4


def mle(problem: Problem) -> Estimate:
    prior = replace(problem.prior_arrays.flattened(), anchor=problem.design.anchor)
    target = make_target(problem, prior)
    notes = problem.require_full_rank(uncentred_triangle(target))
    # Only IRLS's verdict on existence is used here, never its answer.
    if not target.family.has_sigma and isinstance(problem.logistic_mle, Separation):
        raise problem.separation(problem.logistic_mle)
    return _mode(problem, target, "mle", notes)


def map_estimate(problem: Problem) -> Estimate:
    target = make_target(problem, problem.prior_arrays)
    return _mode(problem, target, "map", check_posterior(problem, target))


def _mode(problem: Problem, target: Target, method: str, notes: tuple[str, ...]) -> Estimate:
    check_residual(target, sampling=False)
    design, starts = problem.design, []
    if target.prior.student.any():
        modes = sampling.all_modes(target)
        starts = [shape.mode for shape in modes.shapes[:_MOST_CLIMBS]]
        if modes.torn:
            notes += (SEVERAL_MODES,)
    mode = find_mode(target, starts)
    coef, sigma = target.report(mode.point)
    root = target.uncentre(mode.root[: target.size].T).T
    log_sigma_se = np.nan if sigma is None else float(np.linalg.norm(mode.root[-1]))
    if method == "map":
        notes += moved_average(problem, coef[None], None if sigma is None else float(sigma))
    if not mode.converged:
        notes += (
            f"find_MAP did not converge for the {method.upper()}: it stopped {mode.distance:.2g} "
            "standard errors from a stationary point. Centre the columns, and look for wild values.",
        )
    return estimate(
        design,
        method,
        Wald(coef, None if sigma is None else float(sigma), root, log_sigma_se=log_sigma_se),
        goodness.kernel(design, coef),
        notes,
        mode.converged,
        problem.priors if method == "map" else None,
    )


def sample(problem: Problem, draws: int, chains: int, seed: int, sampler: str) -> Posterior:
    design, target = problem.design, make_target(problem, problem.prior_arrays)
    notes = check_posterior(problem, target)
    check_residual(target, sampling=True)
    run = sampling.run(target, draws, chains, seed, sampler == "nuts", _known_mle(problem, target))
    flat = run.draws.reshape(-1, run.draws.shape[2])
    sigma = float(flat[:, -1].mean()) if design.family.has_sigma else None
    notes += moved_average(problem, flat[:, : target.size], sigma)
    trouble = run.doubts + _trouble(run, [*design.names, "sigma"])
    return Posterior(
        "posterior", not trouble, Source.of(design), problem.priors, notes + trouble,
        run.sampler, run.reason, seed, run.draws, run.statistics, run.diagnostics,
        target.prior.anchor,
    )  # fmt: skip


def _known_mle(problem: Problem, target: Target) -> tuple[Array, Array] | None:
    if target.family.has_sigma or not find_rank(uncentred_triangle(target)).full:
        return None
    if not isinstance(fit := problem.logistic_mle, Optimum) or not fit.converged:
        return None
    theta, root = fit.coef.copy(), fit.root.copy()
    theta[0] += target.prior.anchor @ fit.coef
    root[0] += target.prior.anchor @ fit.root
    return theta, root


def _trouble(run: sampling.Run, names: list[str]) -> tuple[str, ...]:
    def which(bad: Array) -> str:
        return listing([name for name, is_bad in zip(names, bad) if is_bad], 6)

    found, r_hat = [], run.diagnostics.r_hat
    ess = np.minimum(run.diagnostics.ess_bulk, run.diagnostics.ess_tail)
    if divergences := int(np.sum(run.statistics.get("diverging", 0))):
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
    return tuple(found)


def to_pymc(problem: Problem) -> Any:
    design = problem.design
    block = design.whole("to_pymc()")[1]
    with quietly():
        return plain_model(design.family, block, problem.prior_arrays, design.names)


def sample_prior(problem: Problem, draws: int, seed: int) -> Any:
    from probreg.compat.arviz import from_groups

    design, prior = problem.design, problem.prior_arrays
    check_whole("draws", draws, 1, limits.DRAWS)
    flat = problem.terms(np.flatnonzero(prior.flat)) + ["sigma"] * isinstance(prior.sigma, Flat)
    if flat:
        raise PriorError(f"A flat prior cannot be drawn from. Give {listing(flat)} a proper one.")
    y = design.whole("sample_prior()")[1].y
    if draws * max(len(y), len(design.names)) > limits.CELLS:
        raise OptionError(
            f"{draws:,} draws of {len(y):,} rows is over the limit of {limits.CELLS:,} numbers. "
            "Take fewer draws."
        )
    model, names = to_pymc(problem), ["y", "coef", *["sigma"] * design.family.has_sigma]
    values = {n: v[None] for n, v in zip(names, draw([model[n] for n in names], draws, seed))}
    groups = {
        "prior_predictive": {"y": values.pop("y")},
        "prior": values,
        "observed_data": {"y": y.astype(float if design.family.has_sigma else int)},
    }
    return from_groups(groups, {"term": design.names}, {"coef": ["term"], "y": ["row"]})
