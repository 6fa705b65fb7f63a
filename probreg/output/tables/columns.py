"""One fit, or one table of estimates, as a column of a table to publish."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from probreg import rounding
from probreg.data.design.encoding import Encoding
from probreg.data.design.keys import canonical_name
from probreg.errors import OptionError
from probreg.inference import curves, summaries
from probreg.inference.answer import Answer, PointAnswer, SampledAnswer
from probreg.inference.effects import cautions
from probreg.inference.method_names import METHODS
from probreg.output import labels, sheets, text
from probreg.output.labels import Labels, Row
from probreg.output.tables.estimates import Estimates, Line, spread_name
from probreg.output.tables.formats import Cell


@dataclass(frozen=True, kw_only=True)
class Style:
    labels: Labels
    hide: list[str]
    level: float
    digits: int | None
    method: str | None
    has_errors: bool  # in brackets, in place of intervals and p-values
    has_stars: bool

    def cell(self, numbers: Mapping[Any, float], is_ratio: bool) -> Cell:
        """Of a row of a summary."""
        estimate, p_value = numbers["estimate"], numbers.get("p_value", math.nan)
        if self.has_errors:
            shown, spread = rounding.and_error(estimate, numbers["se"], self.digits)
        else:
            ends = numbers["lower"], numbers["upper"]
            shown, spread = rounding.and_interval(estimate, *ends, is_ratio, self.digits)
        stars = rounding.stars(p_value) if self.has_stars else ""
        return Cell(shown + stars, spread, "" if self.has_errors else rounding.p_value(p_value))


class Entry(NamedTuple):
    key: Hashable  # equal for the same thing in another model
    label: str
    cell: Cell
    term: Hashable = None  # whose rows stay together
    under: str = ""  # a heading, under which alone its label is distinct
    beside: Mapping[str, str] = {}  # further cells, by their headings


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
        cell = (
            Cell("Reference") if row.name is None else style.cell(numbers[row.name], exponentiate)
        )
        return Entry(row.key, row.label, cell, term)

    rows = labels.shown_rows(encoding, style.labels)
    visible = {(r.predictor, r.term) for r in rows if r.name is not None and r.name not in hidden}
    shown = [r for r in rows if r.name not in hidden and (r.predictor, r.term) in visible]
    parameters = _parameters(answer, style, hidden)

    percent = f"{100 * style.level:g}%"
    notes = [*_model(answer, style.labels), *_uncertainty(answer, measure, percent, style)]
    notes += cautions.few_cluster_notes(answer, {row.name: row.label for row in shown})
    if answer.layout.curves:
        notes.append("A curve's edf is 1 for a straight line, and any p-value tests a flat one.")
    if exponentiate and encoding.further:
        notes.append(_of_further_ratios(encoding))
    if not exponentiate:
        notes += text.links(encoding)
    if exponentiate and parameters:
        notes.append("Parameters below the coefficients are not exponentiated.")
    if left_out := _left_out(rows, hidden, {term for _, term in visible}):
        notes.append(f"Included but not shown: {', '.join(left_out)}.")
    if exponentiate and style.has_errors and isinstance(answer, PointAnswer):
        notes.append("A ratio's standard error is by the delta method, and its test is against 1.")
    if style.has_stars and "p_value" not in summary:
        notes.append("It has no p-values, and so no stars.")
    spread = spread_name(style.level, isinstance(answer, SampledAnswer), style.has_errors)
    return Column(
        heading=f"{measure.removesuffix('s').capitalize()} ({spread})",
        coefficients=_distinct([*map(entry, shown)], shown) + _curves(answer, style, hidden),
        parameters=parameters,
        statistics=[Entry(name, name, Cell(cell)) for name, cell in _statistics(answer).items()],
        notes=notes,
    )


def of_estimates(estimates: Estimates, style: Style) -> Column:
    if style.has_errors and any(
        each.numbers and "se" not in each.numbers for each in estimates.lines
    ):
        raise OptionError("The table has no column 'se'. Leave out cells='se'.")

    def entry(line: Line) -> Entry:
        cell = style.cell(line.numbers, estimates.is_ratio) if line.numbers else Cell()
        label = f"  {line.label}" if line.under else line.label
        term = line.under or line.label
        return Entry((line.under, label), label, cell, term, line.under, line.beside)

    return Column(
        heading=estimates.heading(style.has_errors),
        coefficients=[*map(entry, estimates.lines)],
        parameters=[],
        statistics=[],
        notes=[estimates.caption(style.has_errors), *estimates.notes],
    )


def named(key: str, encoding: Encoding) -> set[str]:
    """The parameters that a key of hide= stands for; a column that is no term, for all that use it."""
    if key in encoding.layout.names:
        return {key}
    if blocks := [each for each in encoding.layout.all_blocks if each.name == key]:
        return set(blocks[0].names)
    name, rows = canonical_name(key, encoding), labels.rows(encoding)
    found = [row for row in rows if name in (row.term, row.column, f"{row.predictor} ~ {row.term}")]
    found = found or [row for row in rows if row.predictor == key and key in encoding.further]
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


def _of_further_ratios(encoding: Encoding) -> str:
    kinds = {"log": "ratios of", "logit": "odds ratios of"}
    said = [
        f"{each.name} ~ are {kinds.get(str(each.range.link), 'exponentials of changes in')} {each.name}"
        for each in encoding.layout.parameters
        if each.name in encoding.further
    ]
    return f"Whatever the heading, the rows of {', and those of '.join(said)}."


def _curves(answer: Answer, style: Style, hidden: set[str]) -> list[Entry]:
    found, names = [], answer.encoding.names
    for curve, (_, row) in zip(answer.layout.curves, curves.smooths(answer).iterrows()):
        p_value = row.get("p_value", math.nan)
        stars = rounding.stars(p_value) if style.has_stars else ""
        cell = Cell(
            f"edf {row.edf:.1f}{stars}", "", "" if style.has_errors else rounding.p_value(p_value)
        )
        if names[curve.coef.start] not in hidden:
            found.append(
                Entry(curve.name, _curve_label(curve.name, style.labels), cell, curve.name)
            )
    return found


def _curve_label(name: str, given: Labels) -> str:
    return given.get(name) or re.sub(r"s\((\w+)\)", lambda x: f"s({given.get(x[1], x[1])})", name)


def _parameters(answer: Answer, style: Style, hidden: set[str]) -> list[Entry]:
    words = labels.readable(answer.encoding, style.labels)
    return [
        Entry(name, words[str(name)], style.cell(numbers, is_ratio=False))
        for name, numbers in summaries.parameters(answer, style.level).to_dict("index").items()
        if name not in hidden
    ]


def _statistics(answer: Answer) -> dict[str, str]:
    found = {"Observations": f"{answer.source.nobs:,}"}
    if answer.source.completions is not None:
        found["Imputations"] = f"{answer.source.completions.count}"
    if answer.source.trials is not None:
        found["Trials"] = f"{answer.source.trials:,}"
    if answer.source.censoring is not None:
        found["Censored"] = f"{answer.source.censoring.censored:,}"
    for name, grouping in answer.encoding.groupings.items():
        found[f"{'Absorbed' if answer.layout.absorbed else 'Groups'}: {name}"] = (
            f"{len(grouping.levels):,}"
        )
    if isinstance(answer, SampledAnswer):
        found["Largest R-hat"] = f"{answer.diagnostics.r_hat.max():.2f}"
        found["Least bulk ESS"] = f"{answer.diagnostics.ess_bulk.min():,.0f}"
    elif isinstance(answer, PointAnswer) and answer.converged:
        if answer.encoding.is_least_squares:
            name = sheets.r2_name(answer).replace("-squared", "\u00b2")
            found |= {name: f"{answer.r2:z.3f}", "Adjusted R\u00b2": f"{answer.adj_r2:z.3f}"}
            found["Within R\u00b2"] = f"{answer.within_r2:z.3f}"
        name = "Restricted log-likelihood" if answer.method == "reml" else "Log-likelihood"
        measures = {name: answer.goodness.loglik, "AIC": answer.aic, "BIC": answer.bic}
        found |= {name: f"{value:,.1f}" for name, value in measures.items() if value is not None}
    return {name: cell for name, cell in found.items() if cell != "nan"}


def _model(answer: Answer, given: Labels) -> list[str]:
    encoding, family = answer.encoding, answer.family
    response = labels.of_factor(encoding.formula.response, given)
    if answer.event is not None:
        response += f" = {answer.event}"
    elif encoding.layout.levels is not None:
        response += f" against {given.get(str(family.levels[0]), family.levels[0])}"
    method = [f"Fitted by {METHODS[answer.method]}."] if isinstance(answer, PointAnswer) else []
    pooled = [] if answer.source.completions is None else [answer.source.completions.fact]
    return [f"{family.title} model of {response}.", *encoding.facts, *method, *pooled]


def _uncertainty(answer: Answer, measure: str, percent: str, style: Style) -> list[str]:
    if isinstance(answer, PointAnswer):
        is_profile = summaries.interval_method(answer, style.method) == "profile"
        kind = "profile-likelihood" if is_profile else "confidence"
        if answer.method == "map":
            kind = "approximate credible"
        spread = (
            "standard errors in brackets" if style.has_errors else f"{percent} {kind} intervals"
        )
        notes = [f"{measure.capitalize()} with {spread}."]
        if answer.method != "map" and (style.has_errors or not is_profile):
            notes.append(f"Standard errors are {answer.errors or 'model-based'}.")
        if is_profile and style.has_errors and style.has_stars:
            notes.append("Stars are from likelihood-ratio tests.")
    else:
        spread = (
            "posterior SDs in brackets" if style.has_errors else f"{percent} credible intervals"
        )
        notes = [f"{measure.capitalize()} at the posterior mean, with {spread}."]
    return notes if answer.converged else [*notes, "The fit did not converge."]
