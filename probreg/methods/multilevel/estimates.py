"""REML, and what every point estimate with group terms shares: its checks and its record."""

import numpy as np

from probreg.analysis.wald import Wald
from probreg.classical.goodness import Goodness
from probreg.classical.multilevel import reml as restricted
from probreg.classical.multilevel.certificate import certify
from probreg.classical.multilevel.integrals import Frame
from probreg.classical.multilevel.peak import Peak
from probreg.errors import ExactFitError, OptionError, listing
from probreg.methods.multilevel import doubts
from probreg.methods.problem import Problem
from probreg.results.answer import PointAnswer
from probreg.results.source import Source

_NO_RESIDUAL = 1e-6  # sigma, over the response's spread around the coefficients' own fit


def frame_of(problem: Problem, with_priors: bool) -> Frame:
    """Priors keep collinear columns apart."""
    design, factor = problem.fixed.design, problem.fixed.factor
    layout, unit, baseline = design.layout, design.baseline.unit, design.baseline_point()
    if layout.used.start:
        factor = factor[1:, 1:]  # that of the centred columns
    if with_priors:
        prior = problem.fixed.prior_arrays
        centring = layout.centre(np.eye(layout.size), prior.anchor)[layout.coef, layout.coef].T
        # Weakly, or the origin would leave a linear model a large response, and so few digits.
        rows = 1e-3 * unit * np.sqrt(prior.precision(prior.mu))[:, None] * centring
        factor = np.vstack([factor, np.column_stack([rows, rows @ baseline[layout.coef]])])
    frame, first = Frame.of(factor, unit), design.first_rows
    if design.family.rough_eta(first.y, first.weight) is None:
        return Frame(baseline[layout.coef], frame.basis)
    return frame


def check_sigma(problem: Problem, sigma: float) -> None:
    design = problem.design
    if not design.family.least_squares:
        return
    spread = np.linalg.norm(problem.fixed.factor[len(design.columns) :, -1])
    floor = max(_NO_RESIDUAL * spread / np.sqrt(design.totals.nobs), 1e-13 * design.baseline.unit)
    if not sigma > floor:
        raise ExactFitError(
            "The terms and the group effects fit the response exactly, so sigma collapses to zero. "
            f"If {design.encoding.response!r} never varies within a level, model one row for each "
            "level, without that group term."
        )


def reml(problem: Problem) -> PointAnswer:
    design = problem.design
    if not design.layout.groups or not design.family.least_squares:
        instead = (
            "mle() or sample()"
            if design.layout.groups
            else f"{problem.classical_method or 'mle'}()"
        )
        raise OptionError(f"reml() is for linear models with group terms. Use {instead}.")
    notes = problem.fixed.require_full_rank(problem.fixed.factor[:, :-1])
    if design.totals.nobs <= len(design.columns):
        raise ExactFitError(
            "There are as many coefficients as rows, so the fit is exact. Remove a term."
        )
    peak = restricted.solve(design, frame_of(problem, with_priors=False))
    check_peak(problem, peak)
    return point_answer(problem, peak, "reml", "exactly", notes)


def check_peak(problem: Problem, peak: Peak) -> None:
    layout = problem.design.layout
    check_sigma(problem, float(layout.noise(layout.split(peak.values)[1])))
    if peak.has_factor:
        certify(problem.design, peak)


def point_answer(
    problem: Problem, peak: Peak, method: str, integration: str, notes: tuple[str, ...]
) -> PointAnswer:
    design, layout = problem.design, problem.design.layout
    notes += (*doubts.few_groups(design), *doubts.at_the_edge(layout, peak.values))
    if peak.unsettled:
        notes += (
            f"The data do not determine {listing(peak.unsettled)}: other values fit as well. "
            "Simplify the group terms, or use sample().",
        )
    elif not peak.converged:
        notes += (
            f"The search did not converge: it stopped {peak.distance:.2g} standard errors from a "
            "stationary point. Simplify the group terms, or use sample().",
        )
    return PointAnswer(
        method=method,
        converged=peak.converged and not peak.unsettled,
        source=Source.of(design),
        priors=problem.priors if method == "map" else None,
        notes=notes,
        wald=Wald(layout, peak.values, peak.root, modes=peak.modes, cov_slopes=peak.cov_slopes),
        goodness=Goodness(None if method == "map" else peak.loglik, np.nan, np.nan),
        integration=integration,
    )
