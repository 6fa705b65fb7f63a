"""One fit as a column of a table to publish."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from probreg.design.encoding import Encoding
from probreg.design.keys import canonical_name
from probreg.reporting import cells, labels, text
from probreg.reporting.labels import Labels, Row
from probreg.results import sheets, summaries
from probreg.results.answer import Answer, PointAnswer, SampledAnswer


@dataclass(frozen=True, kw_only=True)
class Style:
    labels: Labels
    hide: list[str]
    level: float
    digits: int | None
    method: str | None


class Entry(NamedTuple):
    key: Hashable  # equal for the same thing in another model
    label: str
    cell: str
    p_value: str = ""
    term: Hashable = None  # whose rows stay together


@dataclass(frozen=True, kw_only=True)
class Column:
    heading: str  # for a fit that has no name
    coefficients: list[Entry]
    parameters: list[Entry]
    statistics: list[Entry]
    notes: list[str]


def column(answer: Answer, style: Style, exponentiate: bool) -> Column:
    encoding = answer.encoding
    hidden = set().union(*(named(key, encoding) for key in style.hide))
    summary = summaries.summary(answer, style.level, exponentiate, style.method)
    measure = str(summary.columns.name or "coefficients")
    numbers = summary.to_dict("index")

    def entry(row: Row) -> Entry:
        term = row.predictor, row.term_label
        if row.name is None:
            return Entry(row.key, row.label, "Reference", term=term)
        own = numbers[row.name]
        ends = own["lower"], own["upper"]
        cell = cells.with_interval(own["estimate"], *ends, exponentiate, style.digits)
        p_value = cells.p_value(own["p_value"]) if "p_value" in own else ""
        return Entry(row.key, row.label, cell, p_value, term)

    rows = labels.rows(encoding, style.labels)
    visible = {(r.predictor, r.term) for r in rows if r.name is not None and r.name not in hidden}
    shown = [r for r in rows if r.name not in hidden and (r.predictor, r.term) in visible]
    parameters = _parameters(answer, style, hidden)

    percent = f"{100 * style.level:g}%"
    notes = [*_model(answer, style.labels), *_uncertainty(answer, measure, percent, style.method)]
    if exponentiate and parameters:
        notes.append("Parameters below the coefficients are not exponentiated.")
    if left_out := _left_out(rows, hidden, {term for _, term in visible}):
        notes.append(f"Included but not shown: {', '.join(left_out)}.")
    kind = "CrI" if isinstance(answer, SampledAnswer) else "CI"
    return Column(
        heading=f"{measure.removesuffix('s').capitalize()} ({percent} {kind})",
        coefficients=_distinct([*map(entry, shown)], shown),
        parameters=parameters,
        statistics=[Entry(name, name, cell) for name, cell in _statistics(answer).items()],
        notes=notes,
    )


def named(key: str, encoding: Encoding) -> set[str]:
    """The parameters that a key of hide= stands for; a column that is no term, for all that use it."""
    if key in encoding.layout.names:
        return {key}
    if blocks := [each for each in encoding.layout.all_blocks if each.name == key]:
        return set(blocks[0].names)
    name, rows = canonical_name(key, encoding), labels.rows(encoding)
    found = [row for row in rows if name in (row.term, row.column)]
    found = found or [row for row in rows if key in row.columns]
    return {row.name for row in found if row.name is not None}


def _left_out(rows: list[Row], hidden: set[str], visible_terms: set[str]) -> list[str]:
    gone = (row for row in rows if row.name in hidden)
    return [*dict.fromkeys(r.label if r.term in visible_terms else r.term_label for r in gone)]


def _distinct(entries: list[Entry], rows: list[Row]) -> list[Entry]:
    counts = Counter(entry.label for entry in entries)
    return [
        entry._replace(label=f"{entry.label} ({row.name})")
        if counts[entry.label] > 1 and row.name is not None
        else entry
        for entry, row in zip(entries, rows)
    ]


def _parameters(answer: Answer, style: Style, hidden: set[str]) -> list[Entry]:
    words = labels.readable(answer.encoding, style.labels)
    return [
        Entry(name, words[name], cells.with_interval(value, lower, upper, False, style.digits))
        for name, value, _, lower, upper in summaries.parameters(answer, style.level).itertuples()
        if name not in hidden
    ]


def _statistics(answer: Answer) -> dict[str, str]:
    found = {"Observations": f"{answer.source.nobs:,}"}
    if answer.source.trials is not None:
        found["Trials"] = f"{answer.source.trials:,}"
    for name, grouping in answer.encoding.groupings.items():
        found[f"Groups: {name}"] = f"{len(grouping.levels):,}"
    if isinstance(answer, SampledAnswer):
        found["Largest R-hat"] = f"{answer.diagnostics.r_hat.max():.2f}"
        found["Least bulk ESS"] = f"{answer.diagnostics.ess_bulk.min():,.0f}"
    elif isinstance(answer, PointAnswer) and answer.converged:
        if answer.family.least_squares:
            name = sheets.r2_name(answer).replace("-squared", "\u00b2")
            found |= {name: f"{answer.r2:z.3f}", "Adjusted R\u00b2": f"{answer.adj_r2:z.3f}"}
        name = "Restricted log-likelihood" if answer.method == "reml" else "Log-likelihood"
        measures = {name: answer.goodness.loglik, "AIC": answer.aic, "BIC": answer.bic}
        found |= {name: f"{value:,.1f}" for name, value in measures.items() if value is not None}
    return {name: cell for name, cell in found.items() if cell != "nan"}


def _model(answer: Answer, given: Labels) -> list[str]:
    encoding, family = answer.encoding, answer.family
    response = labels.of_factor(encoding.formula.response, given)
    if answer.event is not None:
        response += f" = {answer.event}"
    elif encoding.layout.predictors is not None:
        response += f" against {given.get(str(family.levels[0]), family.levels[0])}"
    options = [f"{role.capitalize()}: {name}." for role, name in encoding.options.items()]
    method = (
        [f"Fitted by {text.METHODS[answer.method]}."] if isinstance(answer, PointAnswer) else []
    )
    return [f"{family.title} model of {response}.", *options, *method]


def _uncertainty(answer: Answer, measure: str, percent: str, method: str | None) -> list[str]:
    if isinstance(answer, PointAnswer):
        is_profile = method == "profile" or (method is None and answer.method == "firth")
        kind = "profile-likelihood" if is_profile else "confidence"
        if answer.method == "map":
            kind = "approximate credible"
        notes = [f"{measure.capitalize()} with {percent} {kind} intervals."]
        if answer.method != "map" and not is_profile:
            notes.append(f"Standard errors are {answer.errors or 'model-based'}.")
    else:
        notes = [
            f"{measure.capitalize()} at the posterior mean, with {percent} credible intervals."
        ]
    return notes if answer.converged else [*notes, "The fit did not converge."]
