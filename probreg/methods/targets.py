"""Make the compressed target that find_MAP and the samplers work on, if its answer exists."""

from dataclasses import replace

import numpy as np

from probreg import limits
from probreg.arrays import Array
from probreg.bayes.self_check import likelihood_only, require_same, rounding
from probreg.bayes.shortcuts.compression import Compressed, compress
from probreg.bayes.target import Target
from probreg.classical import irls
from probreg.classical.collinearity import SINGULAR, find_rank, unit_columns
from probreg.data.design.design import Design
from probreg.data.design.redundancy import explain
from probreg.errors import (
    CollinearityError,
    ExactFitError,
    NoModeError,
    OptionError,
    PriorError,
    SeparationError,
    check_whole,
    listing,
)
from probreg.methods.problem import Problem
from probreg.methods.variances import unbounded_sds
from probreg.model.priors.arrays import PriorArrays, in_layout
from probreg.model.priors.distributions import Flat
from probreg.numerics.rows import Rows


def make_target(problem: Problem, prior: PriorArrays) -> Target:
    design, anchor = problem.design, prior.anchor
    start = design.fixed.baseline_point()
    compressed = compress(design, design.rows, anchor)
    if compressed is None:
        compressed = Compressed(design.rows.map(lambda block: block.centred(anchor)))
    else:
        _check_compression(design, anchor, start)
    R = compressed.R
    if R is None:
        R = problem.fixed.factor[:, :-1]
        R = R - np.outer(R[:, 0], anchor[: R.shape[1]])
    if compressed.shift:
        mu = prior.mu.copy()
        mu[0] -= compressed.shift
        prior, start[0] = replace(prior, mu=mu), 0.0
    return Target(
        design=design,
        rows=compressed.rows,
        prior=prior,
        start=start,
        shift=compressed.shift,
        R=R,
        factor=lambda: problem.fixed.factor,
    )


def posterior_target(problem: Problem, sampling: bool) -> tuple[Target, tuple[str, ...]]:
    """Raise if the posterior is improper; else also give warnings of what only the priors settle."""
    layout, plain = problem.design.layout, problem.straight.fixed
    fixed = make_target(plain, plain.prior_arrays)
    notes = _check_further(problem.straight) + _check_coefficients(plain, fixed)
    if problem.no_estimate is not None:
        notes += (f"{problem.no_estimate} Here the priors decide.",)
    check_residual(fixed, sampling)
    if (
        (layout.has_variances or layout.curves)
        and problem.prior_arrays.laplace.any()
        and not sampling
    ):
        raise NoModeError(
            "With group terms, smooths or known errors, a Laplace prior's sharp peak leaves no "
            "MAP. Use sample()."
        )
    if not (layout.groups or layout.curves):
        return fixed, notes
    _check_variances(problem, sampling)
    return make_target(problem, problem.prior_arrays), notes


def _check_further(problem: Problem) -> tuple[str, ...]:
    if (error := problem.further_collinearity) is None:
        return ()
    names, flat = problem.design.encoding.names, problem.prior_arrays.flat
    if all(flat[names.index(term)] for term in error.terms):
        raise CollinearityError(_improper(error.terms, "are collinear"), error.terms)
    return (str(error),)


def _check_variances(problem: Problem, sampling: bool) -> None:
    prior, groups = problem.prior_arrays, problem.design.layout.groups
    if prior.own_parameters:
        raise PriorError(
            "A horseshoe does not go with group terms or smooths. Use pr.Laplace, or slope_scale=."
        )
    unbounded = unbounded_sds(problem.design)
    for name, own, owner in zip(groups.sds, prior.variances, groups.owners):
        if not isinstance(own, Flat):
            continue
        if name in unbounded:
            raise PriorError(f"{unbounded[name]}. Give that a proper prior, such as the default.")
        if sampling and groups.terms[owner].levels < 3:
            raise PriorError(
                f"With two levels, nothing bounds {name} under a flat prior. Give it a proper one, "
                "such as the default."
            )


def check_nodes(design: Design, nodes: int | None) -> None:
    if nodes is None:
        return
    if not design.layout.groups:
        raise OptionError("The formula has no group term to integrate. Leave out quadrature=.")
    if design.layout.curves:
        raise OptionError("quadrature= does not go with smooths. Leave it out, or use sample().")
    check_whole("quadrature", nodes, 1, limits.NODES)
    if design.family.is_normal:
        raise OptionError("A linear model is integrated exactly. Leave out quadrature=.")
    if design.layout.groups.width > 1:
        raise OptionError(
            "quadrature= is for one group term with one effect a level, such as (1 | g). Leave it "
            "out for Laplace's method, or use sample()."
        )


def _check_compression(design: Design, anchor: Array, start: Array) -> None:
    """On the first rows, the PyMC model must rise as much between two points, compressed or not."""
    rows, density = design.first_rows, likelihood_only(design.family, design.layout)
    compressed = compress(design, Rows.of(rows), anchor)
    assert compressed is not None and compressed.rows.whole is not None
    points = np.array([start, start])
    if compressed.shift:
        points[:, 0] = 0.0
    size = len(design.columns)
    units = design.baseline.unit / design.moments.columns.unit(design.intercept)
    points[1, design.layout.coef] += units * np.cos(np.arange(size)) / size
    points[1, design.layout.rest] += 0.5
    plain = replace(rows.centred(anchor), y=rows.y - compressed.shift)
    fast, stated = (
        np.diff([density.log_likelihood(point, block) for point in points])
        for block in (compressed.rows.whole, plain)
    )
    tolerance = rounding(design.family, rows.counted(rows.y).sum(), rows.people.sum())
    require_same(fast, stated, tolerance)


def uncentred_triangle(target: Target) -> Array:
    """Collinearity is judged on the columns as given, whose size sets their rounding."""
    return target.R + np.outer(target.R[:, 0], target.prior.anchor[: target.R.shape[1]])


def _check_coefficients(problem: Problem, target: Target) -> tuple[str, ...]:
    layout, prior, rank = target.layout, target.prior, find_rank(uncentred_triangle(target))
    is_flat = np.array([isinstance(each, Flat) for each in in_layout(problem.priors, layout)])
    if rank.full and problem.separated is None:
        return ()
    if not rank.full:
        columns = np.arange(len(layout.columns))[layout.used]
        flat = columns[prior.flat[layout.predictors[0].coef]]
        if layout.used.start and isinstance(problem.priors.intercept, Flat):
            flat = np.append(0, flat)
        _check_flat_rank(problem, target, flat)
    if is_flat.any():
        centred = replace(
            problem.design, rows=problem.design.rows.map(lambda b: b.centred(prior.anchor))
        )
        if (found := irls.separation(centred, target.R, np.flatnonzero(is_flat))) is not None:
            terms = problem.names(found.columns)
            raise SeparationError(_improper(terms, "predict some rows perfectly"), terms)
    if not rank.full:
        is_wide = problem.design.totals.rows < len(layout.columns)
        if is_wide and np.any(prior.laplace | prior.horseshoe):  # which is what they are for
            return ()
        return (str(problem.collinearity(rank)),)
    assert problem.separated is not None
    return (str(problem.separation(problem.separated)),)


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
    if target.layout.groups or not target.design.encoding.is_least_squares or block is None:
        return
    R = uncentred_triangle(target)
    y = block.y * np.sqrt(block.frequency) + target.shift * R[:, 0]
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
    if sampling and isinstance(target.prior.parameters["sigma"], Flat) and spare < 2:
        raise PriorError(
            f"The posterior is improper: with {spare} row(s) to spare, nothing bounds sigma under "
            "a flat prior. Give sigma a proper prior, such as the default."
        )
