"""OLS, IRLS, Firth's estimate and gradient descent, as labelled results."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from probreg.arrays import Array
from probreg.classical import descent, firth, goodness, least_squares, weighted_qr
from probreg.classical.edges import Edges
from probreg.classical.irls import first_guess
from probreg.classical.likelihood import likelihood
from probreg.classical.sandwich import Bread, expected_root
from probreg.data.design.design import Design
from probreg.errors import ConvergenceError, EdgeError, OptionError, check_whole
from probreg.inference.answer import PointAnswer
from probreg.inference.source import Source
from probreg.inference.uncertainty.wald import Wald
from probreg.methods import absorbed
from probreg.methods.problem import Problem
from probreg.methods.robust import Errors, with_errors
from probreg.numerics.newton import Optimum, whitening
from probreg.numerics.rows import Block
from probreg.numerics.triangles import inverse, triangle

_NO_FREEDOM = (
    "There are as many coefficients as rows, so the fit is exact and has no standard errors. "
    "Remove a term, or use sample()."
)
_RIVAL_PEAK = 2.0  # in log-likelihood; one this near the top is within a 95% interval


def _require(problem: Problem, applies: bool, method: str) -> None:
    design, own = problem.design, problem.classical_method
    if design.layout.groups:
        raise OptionError(
            f"{method}() cannot fit group terms. Use {'reml(), ' if own else ''}mle() or sample(). "
            "To allow for the groups in the errors alone, leave those terms out and pass cluster= "
            "to ols() or irls()."
        )
    if design.layout.curves:
        raise OptionError(
            f"{method}() cannot choose a curve's smoothness. Use {'reml(), ' if own else ''}mle() "
            "or sample(); or fix it, by cr(x, df=4) in place of s(x)."
        )
    if design.layout.absorbed and method in ("firth", "gradient_descent"):
        raise OptionError(f"{method}() cannot absorb factors. Use {own}(), or write them as C(g).")
    if applies:
        return
    instead = f"Its classical fit is {own}()." if own else "It has no classical fit: use mle()."
    model = f"The {design.family.name} family"
    if design.further:
        model = f"A model with a formula for {', '.join(design.further)}"
    elif design.family.bare is not design.family:
        model = f"A {design.family.noun} model"
    raise OptionError(f"{model} has no {method}(). {instead}")


def _with_dispersion(design: Design, coef: Array, root: Array, value: float, power: float) -> Wald:
    """A fit whose other parameter is a mean square to this power; `root` is for a mean square of 1."""
    df = design.totals.nobs - len(coef)
    square = value / df if df else np.nan
    se = power * square**power * np.sqrt(2 / df) if df else np.nan
    root = block_diag(np.sqrt(square) * root, se)
    return Wald(design.layout, np.append(coef, square**power), root, df or np.nan)


def ols(problem: Problem, errors: Errors) -> PointAnswer:
    _require(problem, problem.classical_method == "ols", "ols")
    problem = errors.problem(problem)
    if problem.design.layout.absorbed:
        return _absorbing(problem, ols, errors)
    design = problem.design
    factor = least_squares.factorise(design.rows)
    notes = problem.require_full_rank(factor[:, :-1])
    fit = least_squares.solve(design.rows, factor, design.totals.rows)
    wald = _with_dispersion(design, fit.coef, fit.root, fit.rss, power=0.5)
    answer = PointAnswer(
        method="ols",
        converged=True,
        source=Source.of(design),
        notes=(*notes, _NO_FREEDOM) if np.isnan(wald.df) else notes,
        wald=wald,
        goodness=goodness.of_least_squares(design, fit.rss),
    )
    if errors.cov == "classical":
        return answer
    at_unit_sigma = np.append(fit.coef, 1.0)  # the sandwich is the same at any
    return with_errors(answer, Bread(design, at_unit_sigma, fit.root), errors)


def irls(problem: Problem, errors: Errors) -> PointAnswer:
    _require(problem, problem.classical_method == "irls", "irls")
    problem = errors.problem(problem)
    if problem.design.layout.absorbed:
        return _absorbing(problem, irls, errors)
    design = problem.design
    notes = problem.require_full_rank(problem.factor[:, :-1])
    problem.require_finite()
    fit = problem.classical_mle
    assert isinstance(fit, Optimum)
    if why := Edges.of(design).reached(fit.point, fit.root if fit.converged else None):
        raise EdgeError(why)
    if not fit.converged:
        raise ConvergenceError(
            "IRLS did not converge, although no terms predict rows perfectly. Look for wild values "
            "in the predictors and the offset, or use sample()."
        )
    layout, totals, bread = design.layout, design.totals, _bread(design, fit)
    path = [
        [-(value + totals.constant) / totals.nobs, *layout.constrain(at)] for value, at in fit.path
    ]
    answer = PointAnswer(
        method="irls",
        converged=True,
        source=Source.of(design),
        notes=notes + problem.rival_peak,
        wald=_classical_errors(design, fit, bread),
        goodness=goodness.at(design, bread.values),
        path=np.array(path),
    )
    return answer if errors.cov == "classical" else with_errors(answer, bread, errors)


def _absorbing(
    problem: Problem, method: Callable[[Problem, Errors], PointAnswer], errors: Errors
) -> PointAnswer:
    answer = absorbed.restored(problem, method(absorbed.inner(problem, method.__name__), Errors()))
    if errors.cov == "classical":
        return answer
    design, wald = problem.within.design, answer.wald
    coef, sigma = design.layout.coef, answer.sigma
    values = np.append(wald.values[coef], [] if sigma is None else 1.0)
    return with_errors(
        answer, Bread(design, values, wald.root[coef, coef] / (sigma or 1.0)), errors
    )


def _bread(design: Design, fit: Optimum) -> Bread:
    """As R has it: from the expected information, where the family has one."""
    family, wald = design.family, Wald.at(design.layout, fit.point, fit.root)
    root = wald.root
    if design.has_expected_information and not family.has_canonical_link:  # else they are equal
        frame = triangle(fit.root[design.layout.coef].T).T
        root = expected_root(design.rows, family, wald.estimate, frame)
    return Bread(design, wald.values, root)


def _classical_errors(design: Design, fit: Optimum, bread: Bread) -> Wald:
    family, wald = design.family, Wald.at(design.layout, fit.point, fit.root)
    coef, parameters = wald.estimate.coef, wald.estimate.constants
    if (name := family.pearson_dispersion) is None or design.further:
        return replace(wald, root=block_diag(bread.root, np.diag(wald.se[len(bread.root) :])))

    def squares(block: Block) -> float:
        eta = block.eta(coef)
        errors = family.as_mean(block.y, block.weight) - family.mean(eta, **parameters)
        return block.counted(errors**2 / family.variance(eta, block.weight, **parameters)).sum()

    root = bread.root / parameters[name] ** 0.5
    return _with_dispersion(design, coef, root, design.rows.reduce(squares), power=1)


def firth_estimate(problem: Problem) -> PointAnswer:
    design = problem.design
    _require(problem, design.family.has_firth, "firth")
    factor, p = problem.factor, len(design.columns)
    notes, frame = problem.require_full_rank(factor[:, :-1]), inverse(factor[:, :p])
    fit, *rivals = firth.solve(design.rows, frame @ factor[:p, p], 2 * frame)
    if not fit.converged:
        raise ConvergenceError("Firth's estimate did not converge. Use sample(), or fewer terms.")
    wald_is_poor = None
    if problem.separated is not None:
        wald_is_poor = "The classes are separated"
    elif rivals and fit.value - rivals[0].value < _RIVAL_PEAK:
        wald_is_poor = "The penalised likelihood has a second peak, nearly as high"
    return PointAnswer(
        method="firth",
        converged=True,
        source=Source.of(design),
        notes=notes,
        wald=Wald(design.layout, fit.point, fit.root),
        goodness=replace(goodness.at(design, fit.point), loglik=None),
        wald_is_poor=wald_is_poor,
    )


def gradient_descent(problem: Problem, step: Any, max_iter: int, standardize: bool) -> PointAnswer:
    _require(problem, not problem.design.further, "gradient_descent")
    check_whole("max_iter", max_iter, 1, 10_000_000)
    if step is not None and not (isinstance(step, int | float | np.floating) and 0 < step < np.inf):
        raise OptionError(f"step={step!r} must be a number above zero, or None for a safe one.")
    design, family, layout = problem.design, problem.design.family, problem.design.layout
    block, R = design.whole("gradient_descent()")[1], weighted_qr.design_triangle(design.rows)
    notes = problem.require_full_rank(R)
    path = descent.descend(
        design, block, standardize, None if step is None else float(step), max_iter
    )

    trouble = None
    if problem.separated is not None:
        trouble = f"Gradient descent cannot converge. {problem.separation(problem.separated)}"
    elif path.rose and not path.converged:
        trouble = (
            f"Gradient descent did not converge: the cost rose, so step={step:g} is too large. "
            f"The default, {path.safe_step:.3g} here, is safe."
        )
    elif not path.converged:
        remedy = "Raise max_iter" + ("" if standardize else ", or pass standardize=True")
        trouble = f"Gradient descent did not converge in {max_iter:,} iterations. {remedy}."

    point, values = path.points[-1], layout.constrain(path.points)
    measures = goodness.at(design, values[-1])
    if family.least_squares:  # whose cost leaves sigma out
        wald = _with_dispersion(design, point[layout.coef], inverse(R), measures.deviance, 0.5)
        history = np.column_stack([path.costs, values[:, layout.coef]])
    else:
        basis = first_guess(design, problem.factor)[1]
        whitener = whitening(likelihood(design.rows, family, layout)(point, basis).curvature)
        wald = Wald.at(layout, point, np.nan * basis if whitener is None else basis @ whitener)
        history = np.column_stack(
            [path.costs - design.totals.constant / design.totals.nobs, values]
        )
    if trouble:  # away from the optimum, the curvature is no standard error
        wald, notes = replace(wald, root=np.nan * wald.root), (*notes, trouble)
    return PointAnswer(
        method="gradient_descent",
        converged=not trouble,
        source=Source.of(design),
        notes=notes,
        wald=wald,
        goodness=measures,
        path=history,
    )


def reml(problem: Problem) -> PointAnswer:
    from probreg.methods.integrated import estimates

    return estimates.reml(problem)


def fit(problem: Problem) -> PointAnswer:
    """By the model's own classical method."""
    if problem.classical_method == "reml":
        return reml(problem)
    return (ols if problem.design.encoding.is_least_squares else irls)(problem, Errors())
