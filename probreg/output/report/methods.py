"""What a report says of a comparison's methods."""

from dataclasses import dataclass

from probreg.inference.agreement import Finding
from probreg.inference.methods_compared import Compared
from probreg.output import text
from probreg.output.report import figures
from probreg.output.report.naming import joined
from probreg.output.report.subject import Subject

_MOST_NAMED = 6


@dataclass(frozen=True)
class Methods:
    names: list[str]
    verdict: str
    agreements: list[str]
    table: dict[str, list[list[str]]]
    images: dict[str, str]


def section(compared: Compared, subject: Subject) -> Methods:
    naming = subject.naming
    tables = {method: subject.shown(table) for method, table in compared.summaries.items()}
    agreements = [f.message for f in compared.findings if f.code == "agreement"]
    disputes = [f for f in compared.findings if f.code != "agreement"]
    is_empty = tables[compared.main.method].empty
    return Methods(
        names=list(compared.answers),
        verdict=_verdict(disputes, compared.main.encoding.names, naming.parameters),
        agreements=[*map(naming.in_quotes, agreements)],
        table=text.by_term(tables),
        images={} if is_empty else figures.of_methods(tables),
    )


def _verdict(disputes: list[Finding], coefficients: list[str], words: dict[str, str]) -> str:
    codes = {finding.code for finding in disputes}
    if "computation" in codes:
        return "A computation failed or has no answer. Read the findings before the numbers."
    if codes & {"separation", "collinearity"}:
        return "The data alone do not determine every coefficient, so some rest on the prior."
    if "edge" in codes:
        return "A parameter has no estimate from the data alone. Report the posterior."
    if not disputes:
        return (
            "The methods agree, so the choice among them does not matter here. They share one "
            "model, so that says nothing of whether it fits."
        )
    disputed = dict.fromkeys(name for finding in disputes for name in finding.terms)
    names = joined((words.get(name, name) for name in disputed), _MOST_NAMED)
    if not disputed:
        lead = "Not every method has an answer"
    elif disputed.keys().isdisjoint(coefficients):
        lead = f"The methods agree on every coefficient. They may differ only on {names}"
    elif disputed.keys() >= {*coefficients}:
        lead = "The choice of method matters"
    else:
        lead = f"The methods agree on some coefficients, and differ on {names}"
    return f"{lead}, for the reasons above. Report the posterior."
