"""REML, and what every point estimate with group terms shares: its checks and its record."""

import numpy as np

from probreg.classical.curves import solve
from probreg.classical.curves.marginal import Marginal
from probreg.classical.goodness import Goodness
from probreg.classical.integrated import reml as restricted
from probreg.classical.integrated.certificate import certify
from probreg.classical.integrated.charts import Triangles
from probreg.classical.integrated.integrals import Frame
from probreg.classical.integrated.peak import Peak
from probreg.errors import ExactFitError, OptionError, listing
from probreg.inference.answer import PointAnswer
from probreg.inference.source import Source
from probreg.inference.uncertainty.wald import Wald
from probreg.methods.integrated import doubts
from probreg.methods.problem import Problem


def reml(problem: Problem) -> PointAnswer:
    design = problem.design
    if problem.classical_method != "reml":
        instead = (
            "mle() or sample()"
            if design.layout.groups or design.layout.curves
            else f"{problem.classical_method or 'mle'}()"
        )
        raise OptionError(
            f"reml() is for linear models with group terms, smooths or known errors. Use {instead}."
        )
    plain = problem.straight.fixed
    notes = plain.require_full_rank(plain.factor[:, :-1])
    if design.totals.nobs <= len(plain.design.columns):
        raise ExactFitError(
            "There are as many coefficients as rows, so the fit is exact. Remove a term."
        )
    frame = Frame.of(design.straight, plain.factor)
    if design.layout.curves:
        marginal = Marginal.of(design, frame, Triangles(design), is_restricted=True, prior=None)
        peak = solve.peak_of(marginal, solve.summit_of(marginal))
    else:
        peak = restricted.solve(design, frame)
    check_peak(problem, peak)
    return point_answer(problem, peak, "reml", "exactly", notes)


def check_peak(problem: Problem, peak: Peak) -> None:
    layout = problem.design.layout
    problem.require_residual(float(layout.noise(layout.split(peak.values)[1])))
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
        integration=integration if layout.groups else None,
        smoothing=peak.smoothing,
    )
