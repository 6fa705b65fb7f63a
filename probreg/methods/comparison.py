"""Run every method that has an answer, and say why the others have none."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from probreg.errors import (
    CollinearityError,
    ConvergenceError,
    DataError,
    EdgeError,
    NoModeError,
    PriorError,
    ProbregError,
    SeparationError,
)
from probreg.inference import summaries
from probreg.inference.agreement import Answers, Finding, findings
from probreg.inference.answer import Answer
from probreg.inference.checks.run import check
from probreg.inference.method_names import METHODS
from probreg.inference.methods_compared import Compared
from probreg.methods import bayesian, classical
from probreg.methods.problem import Problem
from probreg.methods.settings import Sampling

_NO_ANSWER = CollinearityError, SeparationError, ConvergenceError, PriorError, DataError
_CODES: dict[type, str] = {
    CollinearityError: "collinearity",
    SeparationError: "separation",
    EdgeError: "edge",
    NoModeError: "prior",
}


def compare(problem: Problem, settings: Sampling) -> Compared:
    family = problem.design.family
    answers: dict[str, Answer] = {}
    tables: dict[str, pd.DataFrame] = {}
    failures: dict[str, ProbregError] = {}

    def attempt(method: str, run: Callable[[], Answer]) -> None:
        try:
            answer = run()
            tables[method], answers[method] = summaries.everything(answer), answer
        except _NO_ANSWER as error:
            failures[method] = error

    if (method := problem.classical_method) is not None:
        attempt(method, lambda: problem.solve(classical.fit))
    if family.has_firth and isinstance(failures.get("irls"), SeparationError):
        attempt("firth", lambda: problem.solve(classical.firth_estimate))
    attempt("mle", lambda: problem.solve(bayesian.mle))
    if family.least_squares or not problem.design.layout.absorbed:
        attempt("map", lambda: problem.solve(bayesian.map_estimate))
        attempt("posterior", lambda: problem.solve(bayesian.sample, settings))
    if not answers:
        raise [*failures.values()][-1]

    known = _missing(failures) + [
        Finding("computation", (), f"The {METHODS[method]} is not reliable. {answer.notes[-1]}")
        for method, answer in answers.items()
        if not answer.converged
    ]
    layout = problem.design.layout
    if layout.has_variances:
        from probreg.methods.integrated.findings import about_groups

        known += about_groups(problem.design, answers)
    compared = Answers(
        tables=tables,
        terms=[layout.names[j] for j in layout.shown],
        nobs=problem.design.totals.nobs,
        by_moments="sigma" if family.least_squares else family.pearson_dispersion,
        classical_note=family.classical_note,
        variances=[layout.names[j] for j in layout.vanishing] + layout.names[layout.variances],
        has_plain_sigmas=method == "ols" and not layout.absorbed,
    )
    if layout.further:  # whose classical fit is the MLE in all
        compared = replace(compared, by_moments=None, classical_note=None)
    checked = check(list(answers.values())[-1])
    return Compared(answers, tuple(findings(compared, known)), checked)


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
