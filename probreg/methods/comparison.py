"""Run every method that has an answer, and say why the others have none."""

from collections.abc import Callable

from probreg.analysis.agreement import Finding, findings
from probreg.errors import (
    CollinearityError,
    ConvergenceError,
    DataError,
    PriorError,
    ProbregError,
    SeparationError,
)
from probreg.methods import bayesian, classical
from probreg.methods.problem import Problem
from probreg.reporting.text import METHODS
from probreg.results.comparison import Comparison
from probreg.results.fit import Fit

_NO_ANSWER = CollinearityError, SeparationError, ConvergenceError, PriorError, DataError
_CODES: dict[type, str] = {CollinearityError: "collinearity", SeparationError: "separation"}


def compare(problem: Problem, sampling: tuple[int, int, int, str]) -> Comparison:
    fits: dict[str, Fit] = {}
    failures: dict[str, ProbregError] = {}

    def attempt(method: str, run: Callable[[], Fit]) -> None:
        try:
            fit = run()
            fit.summary()
            fits[method] = fit
        except _NO_ANSWER as error:
            failures[method] = error

    if problem.design.family.has_sigma:
        attempt("ols", lambda: classical.ols(problem, "classical"))
    else:
        attempt("irls", lambda: classical.irls(problem, "classical"))
    if isinstance(failures.get("irls"), SeparationError):
        attempt("firth", lambda: classical.firth_estimate(problem))
    attempt("mle", lambda: bayesian.mle(problem))
    attempt("map", lambda: bayesian.map_estimate(problem))
    attempt("posterior", lambda: bayesian.sample(problem, *sampling))
    if not fits:
        raise failures["posterior"]

    known = _missing(failures) + [
        Finding("computation", (), f"The {METHODS[method]} is not reliable. {fit.warnings[-1]}")
        for method, fit in fits.items()
        if not fit.converged
    ]
    summaries = {method: fit._with_sigma() for method, fit in fits.items()}
    found = findings(summaries, problem.design.names, problem.design.totals.nobs, known)
    return Comparison(fits, tuple(found), problem.priors)


def _missing(failures: dict[str, ProbregError]) -> list[Finding]:
    """One finding for each cause, however many methods it stopped."""
    causes: dict[str, list[str]] = {}
    for method, error in failures.items():
        causes.setdefault(str(error), []).append(method)
    return [
        Finding(
            _CODES.get(type(failures[methods[0]]), "computation"),
            tuple(getattr(failures[methods[0]], "terms", ())),
            f"{message} Left out: {', '.join(METHODS[method] for method in methods)}.",
        )
        for message, methods in causes.items()
    ]
