"""Which coefficients or estimates a forest plot shows, and in which words."""

from collections.abc import Hashable, Mapping
from typing import Any

from matplotlib.figure import Figure

from probreg.data.formula.columns import INTERCEPT
from probreg.errors import OptionError, listing
from probreg.inference import summaries
from probreg.inference.answer import Answer
from probreg.inference.effects import cautions
from probreg.inference.meta_analysis import has_studies
from probreg.output.labels import Row, check_labels, shown_rows
from probreg.output.plots import studies
from probreg.output.plots.axes import chosen
from probreg.output.plots.drawing import forest_rows as drawing
from probreg.output.plots.drawing.canvas import PALETTE
from probreg.output.tables.estimates import COUNT, INTERACTION, Estimates, Line
from probreg.output.text import shared_notes

_MOST_ROWS = 48


def forest(
    answer: Answer, x: Any = None, by: Any = None, exponentiate: bool = False, labels: Any = None
) -> Figure:
    if has_studies(answer) and x is None:
        return studies.forest(answer, by, exponentiate, labels)
    if by is not None:
        raise OptionError(
            "plot('forest') has no use for by=, but to name a meta-analysis's studies."
        )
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
    _check_count(answers)
    labels = check_labels(labels, [answer.encoding for answer in answers.values()])
    own = {name: shown_rows(answer.encoding, labels) for name, answer in answers.items()}
    kept = _kept([row for each in own.values() for row in each], show, hide, option)
    places = {key: place for place, key in enumerate([*kept][:_MOST_ROWS])}
    models, measures, notes = {}, [], {}
    for name, answer in answers.items():
        table = summaries.summary(answer, level, exponentiate)[["estimate", "lower", "upper"]]
        measures.append(table.columns.name or "coefficients")
        models[name] = {
            places[row.key]: None if row.name is None else tuple(table.loc[row.name])
            for row in own[name]
            if row.key in places
        }
        drawn = {row.name: row.label for row in own[name] if row.key in places}
        notes[name] = cautions.few_cluster_notes(answer, drawn)
    measure = f"{' or '.join(dict.fromkeys(measures))}, with {100 * level:g}% intervals"
    lines = [drawing.Row(kept[key].label) for key in places]
    axis = drawing.Axis(measure, null=float(exponentiate), is_ratio=exponentiate)
    note = " ".join([*shared_notes(notes), _left_out(len(kept), option)]).strip()
    return drawing.forest(lines, models, axis, note)


def of_estimates(tables: Mapping[str, Estimates]) -> Figure:
    _check_count(tables)
    first = next(iter(tables.values()))
    if len({(each.null, each.is_ratio) for each in tables.values()}) > 1:
        kinds = listing(dict.fromkeys(each.name for each in tables.values()))
        raise OptionError(
            f"These tables hold {kinds}, which cannot share an axis. Draw each alone."
        )
    sections: dict[str, dict[tuple[str, str], Line]] = {}
    for line in (line for each in tables.values() for line in each.lines):
        sections.setdefault(line.under or line.label, {})[line.under, line.label] = line
    every = [line for section in sections.values() for line in section.values()]
    shown = every[:_MOST_ROWS]
    places = {(line.under, line.label): place for place, line in enumerate(shown)}

    models: dict[str, dict[int, drawing.Cell]] = {name: {} for name in tables}
    beside: dict[str, dict[tuple[str, int], str]] = {COUNT: {}, INTERACTION: {}}
    for name, each in tables.items():
        for line in each.lines:
            if (place := places.get((line.under, line.label))) is None:
                continue
            if numbers := line.numbers:
                models[name][place] = numbers["estimate"], numbers["lower"], numbers["upper"]
            for heading in beside.keys() & line.beside.keys():
                beside[heading][name, place] = line.beside[heading]

    above = {line.under for line in every}
    captions = dict.fromkeys(each.caption().removesuffix(".") for each in tables.values())
    headings = {each.heading() for each in tables.values()}
    notes = shared_notes({name: each.notes for name, each in tables.items()})
    lines = [
        drawing.Row(line.label, not line.under and line.label in above, bool(line.under))
        for line in shown
    ]
    return drawing.forest(
        lines,
        models,
        drawing.Axis("; ".join(captions), first.null, first.is_ratio),
        " ".join([*notes, _left_out(len(every), "show")]).strip(),
        heading=headings.pop() if len(headings) == 1 else "Estimate (interval)",
        beside={heading: texts for heading, texts in beside.items() if texts},
    )


def _check_count(models: Mapping[str, Any]) -> None:
    if len(models) > len(PALETTE):
        raise OptionError(f"A forest plot can show {len(PALETTE)} models, not {len(models)}.")


def _left_out(count: int, option: str) -> str:
    if count <= _MOST_ROWS:
        return ""
    return f"The first {_MOST_ROWS} of {count:,} rows; choose others with {option}=."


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
