"""OLS, IRLS, Firth's estimate and gradient descent, as labelled results. None imports PyMC."""

from dataclasses import replace
from typing import Any

import numpy as np

from probreg.analysis.uncertainty import Wald
from probreg.arrays import Array
from probreg.classical import descent, firth, goodness, least_squares, qr
from probreg.classical.newton import likelihood
from probreg.classical.sandwich import hc3_root
from probreg.classical.separation import Separation
from probreg.design.build import Design
from probreg.errors import ConvergenceError, OptionError, check_choice, check_whole
from probreg.generative.priors import Priors
from probreg.methods.problem import Problem
from probreg.results.estimate import Estimate
from probreg.results.source import Source

_NO_FREEDOM = (
    "There are as many coefficients as rows, so the fit is exact and has no standard errors. "
    "Remove a term, or use sample()."
)


def estimate(
    design: Design,
    method: str,
    wald: Wald,
    kernel: float,
    notes: tuple[str, ...],
    converged: bool = True,
    priors: Priors | None = None,
    **details: Any,
) -> Estimate:
    """Label an answer. `kernel` is that of the log-likelihood there."""
    deviance, loglik = goodness.deviance(design, kernel), None
    if method not in ("map", "firth"):
        sigma = np.sqrt(deviance / design.totals.nobs) if design.family.has_sigma else 1.0
        loglik = goodness.loglik(design, kernel, sigma)
    fit = wald, loglik, deviance, goodness.null_deviance(design)
    return Estimate(method, converged, Source.of(design), priors, notes, *fit, **details)


def _student(design: Design, coef: Array, root: Array, rss: float) -> Wald:
    df = design.totals.nobs - len(coef)
    sigma = float(np.sqrt(rss / df)) if df else np.nan
    return Wald(coef, sigma, sigma * root, df or np.nan)


def ols(problem: Problem, cov: str) -> Estimate:
    check_choice("cov", cov, ("classical", "HC3"))
    design = problem.design
    factor = least_squares.factorise(design.rows)
    notes = problem.require_full_rank(factor[:, :-1])
    fit = least_squares.solve(design.rows, factor, design.totals.rows)
    wald = _student(design, fit.coef, fit.root, fit.rss)
    if cov == "HC3":
        root = hc3_root(design.rows, design.family, fit.coef, fit.root)
        wald = Wald(fit.coef, wald.sigma, root, wald.df)
    notes += (_NO_FREEDOM,) * bool(np.isnan(wald.df))
    return estimate(design, "ols", wald, -fit.rss / 2, notes, _hc3=cov == "HC3")


def irls(problem: Problem, cov: str) -> Estimate:
    check_choice("cov", cov, ("classical", "HC3"))
    design, notes = problem.design, problem.require_full_rank(problem.logistic_factor[:, :-1])
    fit = problem.logistic_mle
    if isinstance(fit, Separation):
        raise problem.separation(fit)
    if not fit.converged:
        raise ConvergenceError(
            "IRLS did not converge, although the classes are not separated. Look for wild values "
            "in the predictors and the offset, or use sample()."
        )
    root = hc3_root(design.rows, design.family, fit.coef, fit.root) if cov == "HC3" else fit.root
    totals = design.totals
    path = np.array([[-(value + totals.constant) / totals.nobs, *coef] for value, coef in fit.path])
    wald = Wald(fit.coef, None, root)
    return estimate(design, "irls", wald, fit.value, notes, _hc3=cov == "HC3", _path=path)


def firth_estimate(problem: Problem) -> Estimate:
    design, factor = problem.design, problem.logistic_factor
    notes, p = problem.require_full_rank(factor[:, :-1]), len(design.names)
    frame = qr.inverse(factor[:, :p])
    fit = firth.solve(design.rows, frame @ factor[:p, p], 2 * frame)
    if not fit.converged:
        raise ConvergenceError("Firth's estimate did not converge. Use sample(), or fewer terms.")
    wald = Wald(fit.coef, None, fit.root)
    kernel = goodness.kernel(design, fit.coef)
    separated = isinstance(problem.logistic_mle, Separation)
    return estimate(design, "firth", wald, kernel, notes, _separated=separated)


def gradient_descent(problem: Problem, step: Any, max_iter: int, standardize: bool) -> Estimate:
    check_whole("max_iter", max_iter, 1, 10_000_000)
    if step is not None and not (isinstance(step, int | float | np.floating) and 0 < step < np.inf):
        raise OptionError(f"step={step!r} must be a number above zero, or None for a safe one.")
    design = problem.design
    family, block, p = design.family, design.whole("gradient_descent()")[1], len(design.names)
    R = qr.design_triangle(design.rows)
    notes = problem.require_full_rank(R)
    anchor, unit = np.zeros(p), np.ones(p)
    if standardize:
        anchor, unit = design.anchor, design.moments[0].unit(design.intercept)
    path = descent.descend(
        family, block, anchor, unit, None if step is None else float(step), max_iter
    )

    trouble = None
    if not family.has_sigma and isinstance(found := problem.logistic_mle, Separation):
        trouble = f"Gradient descent cannot converge. {problem.separation(found)}"
    elif path.rose and not path.converged:
        trouble = (
            f"Gradient descent did not converge: the cost rose, so step={step:g} is too large. "
            f"The default, {path.safe_step:.3g} here, is safe."
        )
    elif not path.converged:
        remedy = "Raise max_iter" + ("" if standardize else ", or pass standardize=True")
        trouble = f"Gradient descent did not converge in {max_iter:,} iterations. {remedy}."

    coef, root = path.coefs[-1], qr.inverse(R)
    kernel, costs = goodness.kernel(design, coef), path.costs
    if trouble:
        root = np.full((p, p), np.nan)  # away from the optimum, the curvature is no standard error
    elif not family.has_sigma:
        curvature = likelihood(design.rows, family)(coef, root).curvature
        root = root @ qr.inverse(np.linalg.cholesky(curvature, upper=True))
    if family.has_sigma:
        wald = _student(design, coef, root, -2 * kernel)
        if trouble:
            wald = replace(wald, df=np.nan)  # nor has sigma an interval
    else:
        wald, costs = Wald(coef, None, root), costs - design.totals.constant / design.totals.nobs
    notes += (trouble,) if trouble else ()
    history = np.column_stack([costs, path.coefs])
    return estimate(design, "gradient_descent", wald, kernel, notes, not trouble, _path=history)
