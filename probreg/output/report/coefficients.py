"""A report's table: ratios where they mean something, and no verdict on one piece of a curve."""

from dataclasses import replace

from probreg.data.formula.columns import INTERCEPT
from probreg.data.formula.expressions import called, columns, label
from probreg.data.formula.smooth_terms import is_smooth
from probreg.inference.answer import Answer, PointAnswer
from probreg.inference.survival import hazard_ratios
from probreg.inference.uncertainty.scales import log_of_response
from probreg.output import labels
from probreg.output.report.averages import LEVEL
from probreg.output.report.naming import Naming, joined
from probreg.output.report.subject import Subject
from probreg.output.tables.columns import Column, Entry, Style, column, named

_SPLINES = ("bs", "cr", "cc")


def table(answer: Answer, subject: Subject) -> Column:
    encoding, log = answer.encoding, log_of_response(answer.encoding)
    is_of_log = answer.family.is_location and log is not None and log.rate == 1
    as_ratios = is_of_log or (answer.family.ratios or "").endswith("ratios")
    terms, naming = (
        [t for part in encoding.parts.values() for t in part.formula.terms],
        subject.naming,
    )
    splines = [":".join(map(label, t)) for t in terms if any(called(f) in _SPLINES for f in t)]
    style = Style(
        labels={**naming.labels, **_of_variances(naming)},
        hide=[*splines, *subject.hide, *subject.clusters(answer)],
        level=LEVEL,
        digits=None,
        method=None,
        has_errors=False,
        has_stars=False,
    )
    found = column(answer, style, as_ratios)
    statistics = [e._replace(label=_of_statistic(e.label, naming)) for e in found.statistics]
    event = f"{labels.of_factor(encoding.formula.response, naming.labels)} = "
    notes = [
        note.replace(f"{event}{answer.event}", f"{event}{naming.level(str(answer.event))}")
        for note in found.notes
    ]
    if as_ratios and any(entry.key == INTERCEPT for entry in found.coefficients):
        notes.append("The intercept is no ratio, but the baseline that the ratios multiply.")
    notes += [
        *_of_hazards(answer, style),
        *_of_products(answer, subject),
        *_of_clusters(answer, style),
    ]
    found = replace(found, statistics=statistics, notes=notes)
    if not (curved := _curved(answer)):
        return found
    pieces = {row.key for row in labels.rows(encoding) if set(row.columns) & set(curved)}
    entries = [
        e._replace(cell=e.cell._replace(p_value="")) if e.key in pieces else e
        for e in found.coefficients
    ]
    note = (
        f"The coefficients of a curve ({', '.join(map(naming.column, curved))}) mean little one "
        "at a time, and only together give its shape."
    )
    return replace(found, coefficients=entries, notes=[*found.notes, note])


def by_role(table: Column, subject: Subject) -> dict[str, list[Entry]]:
    """The coefficients under headings, with those of the focus first."""
    rows = labels.rows(subject.naming.encoding)
    focused = {row.key for row in rows if set(row.columns) & set(subject.focused)}
    first = [entry for entry in table.coefficients if entry.key in focused]
    if not first:
        return {"": table.coefficients}
    rest = [entry for entry in table.coefficients if entry.key not in focused]
    has_adjustments = any(entry.key != INTERCEPT for entry in rest)
    return {"": first, "Adjustments": rest} if has_adjustments else {"": [*first, *rest]}


def _of_hazards(answer: Answer, style: Style) -> list[str]:
    if not answer.family.bare.has_proportional_hazards or answer.layout.further:
        return []
    hidden = set().union(*(named(key, answer.encoding) for key in style.hide))
    words, ratios = labels.readable(answer.encoding, style.labels), hazard_ratios(answer, LEVEL)
    said = [
        "{} {} ({})".format(words[str(name)], *style.cell(row, is_ratio=True)[:2])
        for name, row in ratios.to_dict("index").items()
        if name not in hidden
    ]
    return [f"As hazard ratios: {'; '.join(said)}."] if said else []


def _of_products(answer: Answer, subject: Subject) -> list[str]:
    """Such a row is easily read as the variable's whole effect, which may have the other sign."""
    sources = answer.encoding.sources
    names = [
        subject.naming.column(name)
        for name in answer.encoding.formula.predictors
        if {name} in sources and any({name} < used for used in sources)
    ]
    if not names:
        return []
    return [
        f"A row for a variable that is also in a product ({joined(names)}) holds only where the "
        "product's other terms are zero, or at their reference level. It may differ from the "
        "average in the sentence, even in sign."
    ]


def _of_clusters(answer: Answer, style: Style) -> list[str]:
    hidden = set().union(*(named(key, answer.encoding) for key in style.hide))
    few = answer.few_clusters if isinstance(answer, PointAnswer) else ()
    words = labels.readable(answer.encoding, style.labels)
    if not (shown := [words[name] for name in few if name not in hidden]):
        return []
    return [f"Few clusters decide {joined(shown)}: do not rely on such an interval or p-value."]


def _of_variances(naming: Naming) -> dict[str, str]:
    layout = naming.encoding.layout
    names = layout.names[layout.variances] if naming.labels else []
    return {name: naming.parameters[name] for name in names}


def _of_statistic(words: str, naming: Naming) -> str:
    kind, _, name = words.partition(": ")
    return f"{kind}: {naming.grouping(name)}" if name in naming.encoding.groupings else words


def _curved(answer: Answer) -> list[str]:
    """The numbers that have several coefficients of their own."""
    encoding, counts = answer.encoding, dict[str, int]()
    for coded, *others in encoding.columns.products:
        if (
            not others
            and coded.coding is None
            and not is_smooth(coded.factor)
            and len(names := columns(coded.factor)) == 1
        ):
            counts[names[0]] = counts.get(names[0], 0) + len(coded.names)
    return [name for name, count in counts.items() if count > 1]
