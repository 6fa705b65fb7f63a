"""The columns of a table to publish, set side by side in rows."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from probreg.data.formula.columns import INTERCEPT
from probreg.output import text
from probreg.output.tables import estimates, formats
from probreg.output.tables.columns import Column, Entry, Style
from probreg.output.tables.formats import Cell
from probreg.rounding import STARS_LEGEND
from probreg.terminal import WIDTH, printable

_ESTIMATE, _P_VALUE = "estimate", "p"
# The order of the rows whose names contain these. Others follow.
_STATISTICS = ("Observations", "Trials", "R\u00b2", "Log-likelihood", "AIC", "BIC")


class _Line(NamedTuple):
    label: str
    entries: dict[int, Entry]  # by the place of their model


class _Field(NamedTuple):
    """One of a model's columns in the table."""

    place: int
    part: str  # the estimate, its p-value, or the heading of something beside them
    heading: str
    name: str

    def text(self, line: _Line) -> str:
        if self.part == _ESTIMATE:
            return self.stack(line).inline
        entry = line.entries.get(self.place)
        if entry is None:
            return ""
        return entry.cell.p_value if self.part == _P_VALUE else entry.beside.get(self.part, "")

    def stack(self, line: _Line) -> Cell:
        if self.part != _ESTIMATE:
            return Cell(self.text(line))
        return line.entries[self.place].cell if self.place in line.entries else Cell()


def side_by_side(
    columns: dict[str, Column], style: Style
) -> tuple[formats.Grid, list[str], formats.Grid]:
    """With a line for each term; the names of its columns; and as it is printed."""
    each = list(columns.values())
    sections = [
        _aligned([one.coefficients for one in each]),
        _aligned([one.parameters for one in each]),
        _aligned([one.statistics for one in each]),
    ]
    sections[-1].sort(key=_statistic_place)
    notes = text.shared_notes({name: one.notes for name, one in columns.items()})
    notes = [*map(printable, notes), *([STARS_LEGEND] if style.has_stars else [])]
    terms = [next(iter(line.entries.values())).term for line in sections[0]]
    fields = _fields(columns)

    def in_a_line(line: _Line) -> list[list[str]]:
        return [[line.label, *(field.text(line) for field in fields)]]

    def stacked(line: _Line) -> list[list[str]]:
        return formats.stacked_rows(line.label, [field.stack(line) for field in unfolded])

    def grid(shown: list[_Field], rows: Callable[[_Line], list[list[str]]]) -> formats.Grid:
        return formats.Grid(
            headings=[field.heading for field in shown],
            sections=[[r for line in lines for r in rows(line)] for lines in sections if lines],
            notes=notes,
            terms=terms,
            is_stacked=rows is stacked,
        )

    unfolded = [field for field in fields if field.part != _P_VALUE]
    flat = page = grid(fields, in_a_line)
    is_wide = len(each) > 2 and sum(flat.letters) + 2 * len(fields) > WIDTH
    if style.has_errors or is_wide:
        page = grid(unfolded, stacked)
    return flat, [field.name for field in fields], page


def _fields(columns: dict[str, Column]) -> list[_Field]:
    fields = []
    for place, (name, one) in enumerate(zip(map(printable, columns), columns.values())):
        beside = list(dict.fromkeys(part for entry in one.coefficients for part in entry.beside))
        has_p = any(entry.cell.p_value for entry in one.coefficients)
        parts = [_ESTIMATE, *([_P_VALUE] if has_p else []), *beside]
        for part in sorted(parts, key=lambda part: part != estimates.COUNT):
            if part == _ESTIMATE:
                fields.append(_Field(place, part, name, name))
            else:
                own = part if len(columns) == 1 else f"{part} ({name})"
                fields.append(_Field(place, part, part, own))
    return fields


def _statistic_place(line: _Line) -> int:
    places = (place for place, part in enumerate(_STATISTICS) if part in line.label)
    return next(places, len(_STATISTICS))


def _aligned(columns: list[list[Entry]]) -> list[_Line]:
    """Each column's entry for each label. Terms keep the order in which they first appear."""
    lines: dict[Hashable, _Line] = {}
    labels: dict[Hashable, str] = {}
    terms: dict[Hashable, list[Hashable]] = {}
    for place, entries in enumerate(columns):
        own = {entry.label for entry in entries}
        for entry in entries:
            label = labels.setdefault(entry.key, entry.label)
            if label in own:  # it is this entry's, or else another's that must not be lost
                label = entry.label
            key = entry.under, label
            if key not in lines:
                terms.setdefault(entry.term, []).append(key)
                lines[key] = _Line(printable(label), {})
            lines[key].entries[place] = entry
    order = [key for term in terms.values() for key in term]
    order.sort(key=lambda key: key != ("", labels.get(INTERCEPT)))
    return [lines[key] for key in order]
