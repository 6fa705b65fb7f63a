"""Which coefficients a forest plot shows, and in which words."""

from collections.abc import Hashable, Mapping
from typing import Any

from matplotlib.figure import Figure

from probreg.errors import OptionError
from probreg.formula.columns import INTERCEPT
from probreg.reporting.labels import Row, check_labels, rows
from probreg.reporting.plots import forest as drawing
from probreg.reporting.plots.canvas import PALETTE
from probreg.results import summaries
from probreg.results.answer import Answer
from probreg.results.plots.axes import chosen

_MOST_ROWS = 48


def forest(answer: Answer, x: Any = None, exponentiate: bool = False, labels: Any = None) -> Figure:
    return side_by_side({"": answer}, exponentiate, labels, show=x, option="x")


def side_by_side(
    answers: Mapping[str, Answer],
    exponentiate: bool,
    labels: Any,
    show: Any = None,
    hide: Any = None,
    level: float = 0.95,
    option: str = "show",
) -> Figure:
    """`option` is what the user knows `show` as."""
    if len(answers) > len(PALETTE):
        raise OptionError(f"A forest plot can show {len(PALETTE)} models, not {len(answers)}.")
    labels = check_labels(labels, [answer.encoding for answer in answers.values()])
    own = {name: rows(answer.encoding, labels) for name, answer in answers.items()}
    kept = _kept([row for each in own.values() for row in each], show, hide, option)
    places = {key: place for place, key in enumerate([*kept][:_MOST_ROWS])}
    models, measures = {}, []
    for name, answer in answers.items():
        table = summaries.summary(answer, level, exponentiate)[["estimate", "lower", "upper"]]
        measures.append(table.columns.name or "coefficients")
        models[name] = {
            places[row.key]: None if row.name is None else tuple(table.loc[row.name])
            for row in own[name]
            if row.key in places
        }
    measure = f"{' or '.join(dict.fromkeys(measures))}, with {100 * level:g}% intervals"
    note = ""
    if len(kept) > len(places):
        note = f"The first {len(places)} of {len(kept):,} rows; choose others with {option}=."
    return drawing.forest([kept[key].label for key in places], models, measure, exponentiate, note)


def _names(row: Row) -> list[str]:
    """All that a user may call a row by."""
    return [name for name in (row.name, row.column, row.term, *row.columns) if name is not None]


def _kept(found: list[Row], show: Any, hide: Any, option: str) -> dict[Hashable, Row]:
    """One row for each key, with those of a term together."""
    known = list(dict.fromkeys(name for row in found for name in _names(row)))

    def named(given: Any, option: str) -> set[Hashable]:
        names = set(chosen(given, known, option=option))
        return {row.key for row in found if names.intersection(_names(row))}

    keys = {row.key for row in found if row.term != INTERCEPT} or {row.key for row in found}
    if show is not None:
        keys = named(show, option)
    if hide is not None and not (isinstance(hide, list | tuple) and not hide):
        keys -= named(hide, "hide")
    terms: dict[Hashable, list[Row]] = {}
    for row in found:
        if row.key in keys:
            terms.setdefault((row.predictor, row.term_label), []).append(row)
    if not terms:
        raise OptionError("No coefficient is left to draw. Hide fewer, or try plot('coef').")
    return {row.key: row for each in terms.values() for row in each}
