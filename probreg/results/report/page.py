"""Gather the parts of a report."""

from dataclasses import dataclass
from typing import Any

from probreg.analysis.agreement import Finding
from probreg.errors import ProbregError
from probreg.reporting import pages, text
from probreg.results import sheets, summaries
from probreg.results.answer import Answer, PointAnswer, SampledAnswer
from probreg.results.checking.records import NAMES, Checked
from probreg.results.checking.run import check
from probreg.results.compared import Compared
from probreg.results.report import coefficients, figures, groups, sensitivity
from probreg.results.report.associations import associations
from probreg.results.report.averages import Averages
from probreg.results.report.sentences import sentence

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


def of_fit(answer: Answer) -> str:
    checked = Checked(notes=(_NO_ROWS,)) if answer.source.design is None else check(answer)
    failure = [] if answer.converged else [Finding("computation", (), answer.notes[-1])]
    warnings = [note for note in answer.warnings if note not in [f.message for f in failure]]
    return _page(answer, checked, failure, warnings, methods=None)


def of_comparison(compared: Compared) -> str:
    tables, findings = compared.summaries, compared.findings
    methods = {
        "names": list(compared.answers),
        "verdict": _verdict({finding.code for finding in findings}),
        "agreements": [finding.message for finding in findings if finding.code == "agreement"],
        "table": text.by_term(tables),
        "images": figures.of_methods(tables),
    }
    disputes = [finding for finding in findings if finding.code != "agreement"]
    warnings = list(compared.sheet().warnings)
    return _page(compared.main, compared.checked, disputes, warnings, methods)


def _page(
    answer: Answer, checked: Checked, disputes: list[Finding], warnings: list[str], methods: Any
) -> str:
    threats = [
        *(_Threat(NAMES[f.code].capitalize(), f.problem, f.advice, True) for f in checked.found),
        *(_Threat(_TITLES[f.code], f.message, is_grave=f.code in _GRAVE) for f in disputes),
    ]
    encoding, has_cutpoints = answer.encoding, answer.family.needs_order
    return pages.report(
        title=answer.source.title,
        kind=answer.family.title,
        response=encoding.response,
        formula=encoding.formula.text,
        facts=answer.source.facts,
        method=text.METHODS[answer.method],
        errors=answer.errors if isinstance(answer, PointAnswer) else None,
        threats=sorted(threats, key=lambda threat: not threat.is_grave),
        quiet=checked.summary,
        warnings=warnings,
        table=coefficients.table(answer),
        methods=methods,
        likelihood=text.likelihood(encoding),
        priors=None if answer.priors is None else text.prior_lines(answer.priors, has_cutpoints),
        sensitivity=sensitivity.section(answer) if isinstance(answer, SampledAnswer) else None,
        images=figures.of_diagnostics(answer),
        sampling=_sampling(answer) if isinstance(answer, SampledAnswer) else None,
        groups=groups.sentences(answer),
        **_answers(answer, checked),
    )


def _answers(answer: Answer, checked: Checked) -> dict[str, Any]:
    """The sentences and plots: those that say most come first."""
    nothing: dict[str, Any] = {"sentences": [], "effects": {}}
    if not answer.encoding.formula.terms:
        return nothing | {"about": "The model has no predictors. Its estimates are in the table."}
    if answer.source.usual_changes is None:
        return nothing | {
            "about": "This fit was saved with too little to say what each variable does."
        }
    try:
        averages = Averages.of(answer)
        said = [
            (sentence(averages, a, checked), a) for a in associations(averages, checked.widening)
        ]
        said.sort(key=lambda pair: (not pair[0].is_clear, -abs(pair[1].largest.estimate.value)))
        effects = figures.of_effects(averages, [found for _, found in said])
    except ProbregError as error:  # a family without a mean, or a value that a term cannot take
        return nothing | {"about": f"The variables' effects cannot be worked out. {error}"}
    about = " ".join(filter(None, [averages.note, _doubt(answer)]))
    return {"sentences": [each for each, _ in said], "effects": effects, "about": about}


def _doubt(answer: Answer) -> str:
    if isinstance(answer, PointAnswer) and answer.wald_is_poor:
        return f"{answer.wald_is_poor}, so these intervals are not reliable. Use the table's."
    return ""


def _sampling(answer: SampledAnswer) -> dict[str, Any]:
    table = text.summary_text(summaries.diagnostics(answer))
    return {"words": sheets.sampling(answer), "table": table, "seed": answer.seed}


def _verdict(codes: set[str]) -> str:
    if "computation" in codes:
        return "A computation failed or has no answer. Read the findings before the numbers."
    if codes & {"separation", "collinearity"}:
        return "The data alone do not determine every coefficient, so some rest on the prior."
    if "edge" in codes:
        return "A parameter has no estimate from the data alone. Report the posterior."
    if codes & {"prior", "skew", "width", "boundary", "few_groups", "approximation"}:
        return "The choice of method matters, for the reasons above. Report the posterior."
    return (
        "The methods agree, so the choice among them does not matter here. They share one model, "
        "so that says nothing of whether it fits."
    )
