"""Notice when the intercept's prior pulls the average prediction away from the data's."""

import numpy as np

from probreg.arrays import Array
from probreg.methods.problem import Problem
from probreg.reporting.text import number

_MOVED = 1.0  # standard errors of the observed average


def moved_average(problem: Problem, coefs: Array, sigma: float | None) -> tuple[str, ...]:
    """`coefs` holds a mode, or draws. There the residuals add up to the pull of that prior."""
    design, prior = problem.design, problem.prior_arrays
    if not design.intercept:
        return ()
    theta = coefs.copy()
    theta[:, 0] += coefs @ prior.anchor
    pull = np.mean(prior.precision(theta)[:, 0] * (prior.mu[0] - theta[:, 0]))
    totals, family = design.totals, design.family
    share = totals.y / totals.weight
    variance = share * (1 - share) if sigma is None else sigma**-2
    if not abs(pull) > _MOVED * np.sqrt(totals.weight * variance):
        return ()
    coef = coefs.mean(axis=0)
    predicted, observed = design.rows.reduce(
        lambda b: (
            (b.frequency * b.weight) @ family.mean(b.eta(coef)),
            b.frequency @ (b.y if sigma is None else b.y * b.weight),
        )
    )
    remedy = "Widen or move it with Priors(intercept=)."
    if problem.stated.intercept is None:
        remedy = "default_scale= narrows it too; to narrow only the slopes', use slope_scale=."
    return (
        f"The intercept's prior, {problem.priors.intercept}, moves the average prediction to "
        f"{number(predicted / totals.weight)}, where {number(observed / totals.weight)} is "
        f"observed. {remedy}",
    )
