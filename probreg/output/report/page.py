"""Gather the parts of a report."""

from dataclasses import dataclass
from typing import Any

from probreg import progress
from probreg.inference import summaries
from probreg.inference.agreement import Finding
from probreg.inference.answer import Answer, PointAnswer, SampledAnswer
from probreg.inference.checks.records import NAMES, Checked
from probreg.inference.checks.run import check
from probreg.inference.method_names import METHODS
from probreg.inference.methods_compared import Compared
from probreg.output import pages, sheets, text
from probreg.output.report import (
    coefficients,
    figures,
    gaps,
    groupings,
    methods,
    sensitivity,
    studies,
)
from probreg.output.report.answers import answers
from probreg.output.report.naming import Naming, joined
from probreg.output.report.subject import Subject

_NO_ROWS = (
    "This fit was saved without its rows, so the checks of its fit to them and their plots are "
    "left out. Save it with data=True to have them."
)
_TITLES = {
    "prior": "The prior matters",
    "skew": "The uncertainty is lopsided",
    "width": "The methods differ on the uncertainty",
    "edge": "A parameter has no estimate from the data alone",
    "separation": "Some terms predict the response perfectly",
    "collinearity": "Some terms cannot be told apart",
    "computation": "A computation failed or has no answer",
    "boundary": "The groups' spread is at the edge of its range",
    "few_groups": "There are few groups",
    "approximation": "An approximation is rough",
}
_GRAVE = ("computation", "separation", "collinearity")


@dataclass(frozen=True)
class _Threat:
    title: str
    problem: str
    advice: str = ""
    is_grave: bool = False


@progress.waiting("Writing the report")
def of_fit(answer: Answer, subject: Subject) -> str:
    checked = Checked(notes=(_NO_ROWS,)) if answer.source.design is None else check(answer)
    failure = [] if answer.converged else [Finding("computation", (), answer.notes[-1])]
    warnings = [note for note in answer.warnings if note not in [f.message for f in failure]]
    return _page(answer, subject, checked, failure, warnings, None)


@progress.waiting("Writing the report")
def of_comparison(compared: Compared, subject: Subject) -> str:
    disputes = [finding for finding in compared.findings if finding.code != "agreement"]
    section = methods.section(compared, subject)
    return _page(compared.main, subject, compared.checked, disputes, compared.warnings, section)


def _page(
    answer: Answer,
    subject: Subject,
    checked: Checked,
    disputes: list[Finding],
    warnings: list[str],
    compared: methods.Methods | None,
) -> str:
    naming, priors = subject.naming, None
    threats = _threats(checked, disputes, naming)
    if isinstance(answer, SampledAnswer):
        moved = {name for each in disputes if each.code == "prior" for name in each.terms}
        priors = sensitivity.section(answer, naming, moved)
        if not priors.of_prior <= moved:
            threats.append(_Threat(_TITLES["prior"], priors.threat))
    table = coefficients.table(answer, subject)
    of_groups = groupings.sentences(answer, subject)
    errors = answer.errors if isinstance(answer, PointAnswer) else None
    return pages.report(
        title=_heading(answer, subject) if subject.focus or naming.labels else answer.source.title,
        heading=_heading(answer, subject),
        formula=answer.encoding.formula.text,
        facts=[*map(naming.in_prose, answer.source.facts)],
        method=METHODS[answer.method],
        errors=errors and naming.in_prose(errors),
        has_focus=bool(subject.focus),
        answers=answers(answer, subject, checked, priors.of_prior if priors else set()),
        name_of=naming.column,
        leading=[
            *studies.sentences(answer, subject),
            *(each for name, each in of_groups.items() if name in subject.focused),
        ],
        groups=[each for name, each in of_groups.items() if name not in subject.focused],
        threats=sorted(threats, key=lambda threat: not threat.is_grave),
        quiet=naming.in_prose(checked.summary),
        warnings=[*map(naming.in_quotes, warnings)],
        table=table,
        coefficients=coefficients.by_role(table, subject),
        gaps=gaps.section(answer, subject),
        methods=compared,
        likelihood=text.likelihood(answer.encoding),
        priors=_priors(answer, subject),
        sensitivity=priors,
        images=figures.of_diagnostics(answer, subject),
        sampling=_sampling(answer, subject) if isinstance(answer, SampledAnswer) else None,
    )


def _heading(answer: Answer, subject: Subject) -> str:
    naming = subject.naming
    on = f" on {joined(map(naming.column, subject.focused))}" if subject.focus else ""
    return f"{answer.family.title} regression of {naming.response}{on}"


def _threats(checked: Checked, disputes: list[Finding], naming: Naming) -> list[_Threat]:
    """The advice is code to paste, so it keeps the table's own names."""
    of_misfits = [
        _Threat(NAMES[f.code].capitalize(), naming.in_prose(f.problem), f.advice, is_grave=True)
        for f in checked.found
    ]
    return of_misfits + [
        _Threat(_TITLES[f.code], naming.in_quotes(f.message), is_grave=f.code in _GRAVE)
        for f in disputes
    ]


def _priors(answer: Answer, subject: Subject) -> list[tuple[str, str]] | None:
    if answer.priors is None:
        return None
    lines = text.prior_lines(answer.priors, answer.family.needs_order)
    words, hidden = subject.naming.parameters, subject.hidden_parameters
    return [(words.get(name, name), prior) for name, prior in lines if name not in hidden]


def _sampling(answer: SampledAnswer, subject: Subject) -> dict[str, Any]:
    table = subject.shown(text.summary_text(summaries.diagnostics(answer)))
    return {"words": sheets.sampling(answer), "table": table, "seed": answer.seed}
