"""A report's table: ratios where they mean something, and no verdict on one piece of a curve."""

from dataclasses import replace

from probreg.analysis.scales import log_of_response
from probreg.formula.expressions import called, columns, label
from probreg.reporting import labels
from probreg.results.answer import Answer
from probreg.results.columns import Column, Style, column
from probreg.results.report.averages import LEVEL

_SPLINES = ("bs", "cr", "cc")


def table(answer: Answer) -> Column:
    encoding, log = answer.encoding, log_of_response(answer.encoding)
    is_of_log = answer.family.is_location and log is not None and log.rate == 1
    as_ratios = is_of_log or (answer.family.ratios or "").endswith("ratios")
    terms = encoding.formula.terms
    splines = [":".join(map(label, t)) for t in terms if any(called(f) in _SPLINES for f in t)]
    style = Style(labels={}, hide=splines, level=LEVEL, digits=None, method=None)
    found = column(answer, style, as_ratios)
    if not (curved := _curved(answer)):
        return found
    pieces = {row.key for row in labels.rows(encoding) if set(row.columns) & set(curved)}
    entries = [e._replace(p_value="") if e.key in pieces else e for e in found.coefficients]
    note = (
        f"The coefficients of a curve ({', '.join(curved)}) mean little one at a time, so read its "
        "sentence and its plot."
    )
    return replace(found, coefficients=entries, notes=[*found.notes, note])


def _curved(answer: Answer) -> list[str]:
    """The numbers that have several coefficients of their own."""
    encoding, counts = answer.encoding, dict[str, int]()
    for coded, *others in encoding.columns.products:
        if not others and coded.coding is None and len(names := columns(coded.factor)) == 1:
            counts[names[0]] = counts.get(names[0], 0) + len(coded.names)
    return [name for name, count in counts.items() if count > 1]
