"""Make the compressed target that find_MAP and the samplers work on, if its answer exists."""

from dataclasses import replace

import numpy as np

from probreg.arrays import Array
from probreg.bayes.compression import compress_linear, compress_logistic
from probreg.bayes.target import Target
from probreg.classical import irls
from probreg.classical.collinearity import SINGULAR, find_rank, unit_columns
from probreg.classical.separation import Separation
from probreg.design.redundancy import explain
from probreg.design.rows import Rows
from probreg.errors import CollinearityError, ExactFitError, PriorError, SeparationError, listing
from probreg.generative.arrays import PriorArrays
from probreg.generative.priors import Flat
from probreg.methods.problem import Problem


def make_target(problem: Problem, prior: PriorArrays) -> Target:
    design = problem.design
    nobs, anchor = design.totals.nobs, prior.anchor
    if design.family.has_sigma:
        shift = float(design.moments[1].mean) * design.intercept
        block = compress_linear(design.rows, nobs, anchor, shift)
        prior = replace(prior, mu=prior.mu - shift * (np.arange(len(anchor)) == 0) * ~prior.flat)
        R = block.X * np.sqrt(block.frequency)[:, None]
        return Target(design.family, Rows.of(block), prior, shift, nobs, R)
    unit, R = design.moments[0].unit(design.intercept), problem.logistic_factor[:, :-1]
    rows = design.rows.map(lambda block: compress_logistic(block.centred(anchor), unit))
    return Target(design.family, rows, prior, 0.0, nobs, (R - np.outer(R[:, 0], anchor)) / 2)


def uncentred_triangle(target: Target) -> Array:
    """Collinearity is judged on the columns as given, whose size sets their rounding."""
    return target.R + np.outer(target.R[:, 0], target.prior.anchor)


def check_posterior(problem: Problem, target: Target) -> tuple[str, ...]:
    """Raise if the posterior is improper; else return warnings of what only the priors settle."""
    R, flat = uncentred_triangle(target), np.flatnonzero(target.prior.flat)
    rank = find_rank(R)
    if not rank.full:
        _check_flat_rank(problem, target, flat)
    notes: tuple[str, ...] = () if rank.full else (str(problem.collinearity(rank)),)
    if target.family.has_sigma:
        return notes
    if rank.full and not isinstance(problem.logistic_mle, Separation):
        return notes
    if len(flat):
        rows = target.rows.columns(flat)
        found = irls.solve(rows, irls.factorise(rows), problem.design.intercept and flat[0] == 0)
        if isinstance(found, Separation):
            terms = problem.terms(flat[found.columns])
            raise SeparationError(_improper(terms, "separate the classes"), terms)
    if rank.full and isinstance(found := problem.logistic_mle, Separation):
        notes += (str(problem.separation(found)),)
    return notes


def _check_flat_rank(problem: Problem, target: Target, flat: Array) -> None:
    if not len(flat):
        return
    # With a proper prior on the intercept, it is the centred columns that must be independent.
    R = uncentred_triangle(target) if flat[0] == 0 else target.R
    if not (rank := find_rank(R[:, flat])).full:
        terms = problem.terms(flat[rank.dependent])
        why = explain(problem.design, flat[rank.dependent])
        raise CollinearityError(_improper(terms, f"are collinear ({why})"), terms)


def _improper(terms: list[str], fault: str) -> str:
    return (
        f"The posterior is improper: {listing(terms, 4)} {fault}, and have flat priors. "
        "Give them proper priors, such as the defaults."
    )


def check_residual(target: Target, sampling: bool) -> None:
    """A linear fit with no residual has no mode, and no posterior either if rows are to spare."""
    block = target.rows.whole
    if not target.family.has_sigma or block is None:
        return
    R = uncentred_triangle(target)
    y = block.y * np.sqrt(block.frequency) + target.y_shift * R[:, 0]
    rank = find_rank(R).rank
    singular = np.linalg.svd(unit_columns(np.column_stack([R, y])), compute_uv=False)
    if np.sum(singular > SINGULAR / 10) <= rank and (not sampling or target.nobs > rank):
        missing = "the posterior is improper" if sampling else "there is no mode"
        raise ExactFitError(
            f"The terms fit the response exactly, so sigma collapses to zero and {missing}. Remove "
            f"any term that was computed from the response, or use "
            f"{'ols' if target.nobs > rank else 'sample'}()."
        )
    spare = target.nobs - int(target.prior.flat.sum())
    if sampling and isinstance(target.prior.sigma, Flat) and spare < 2:
        raise PriorError(
            f"The posterior is improper: with {spare} row(s) to spare, nothing bounds sigma under "
            "a flat prior. Give sigma a proper prior, such as the default."
        )
