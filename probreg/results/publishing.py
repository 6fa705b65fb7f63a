"""Fits side by side, as a table to publish."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from probreg.design.encoding import Encoding
from probreg.errors import OptionError, check_share, check_whole, listing
from probreg.formula.columns import INTERCEPT
from probreg.reporting import formats, text
from probreg.reporting.atomic import PathLike, write_whole
from probreg.reporting.labels import check_labels
from probreg.results.answer import Answer
from probreg.results.columns import Column, Entry, Style, column, named
from probreg.results.fit import Fit, answer_of
from probreg.tables.table import suggestion

# The order of the rows whose names contain these. Others follow.
_STATISTICS = ("Observations", "Trials", "R\u00b2", "Log-likelihood", "AIC", "BIC")


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """What `table` gives. It prints as text, and shows itself in a notebook."""

    _grid: formats.Grid
    _names: list[str]  # of the columns; unlike the headings, no two are the same

    @property
    def notes(self) -> tuple[str, ...]:
        """The lines under the table: the model, the kind of errors and the hidden terms."""
        return tuple(self._grid.notes)

    def to_frame(self) -> pd.DataFrame:
        """Give the cells as text, by label. The p-values of a model ``A`` are in ``p (A)``."""
        return self._grid.frame(self._names)

    def to_markdown(self) -> str:
        """Give a pipe table, and the notes."""
        return formats.markdown(self._grid)

    def to_latex(self) -> str:
        """Give a ``tabular`` and the notes. With ``graphicx`` loaded, it shrinks to fit."""
        return formats.latex(self._grid)

    def to_html(self) -> str:
        """Give a fragment of HTML with its own styles, and the notes."""
        return formats.html(self._grid)

    def save(self, path: PathLike) -> None:
        """Write the table and its notes. A failure leaves an old file whole.

        Parameters
        ----------
        path : str or path
            It ends in ``.md``, ``.tex``, ``.html``, ``.docx``, ``.csv`` or ``.txt``.
        """
        write = formats.FILES.get(Path(path).suffix.lower())
        if write is None:
            raise OptionError(
                f"The name {str(path)!r} gives no format for a table. End it in one of "
                f"{listing(formats.FILES)}."
            )
        write_whole(path, write(self._grid))

    def __repr__(self) -> str:
        return text.render(self._grid.brief().sheet(), whole=True)

    def _repr_html_(self) -> str:
        return formats.html(self._grid.brief())


def table(
    fits: Fit | Sequence[Fit] | Mapping[str, Fit],
    exponentiate: bool | Sequence[str] = False,
    labels: Mapping[str, str] | None = None,
    hide: str | Sequence[str] | None = None,
    *,
    level: float = 0.95,
    digits: int | None = None,
    method: str | None = None,
) -> Table:
    """Set fits side by side, with readable labels, reference rows and measures of fit.

    Parameters
    ----------
    fits : Fit, list or dict
        A dict's keys head the columns, and a list's are numbered. No training rows are needed.
    exponentiate : bool or list of str, default False
        Give odds or rate ratios, say, as in `Fit.summary`: for every fit, or for those named.
    labels : dict, optional
        Your words for columns, levels, terms, coefficients and other parameters.
    hide : str or list of str, optional
        Terms, coefficients or other parameters to leave out; a note names the terms. A column
        that is no term itself, such as that of ``C(firm)``, stands for all the terms that use it.
    level : float, default 0.95
        The level of the intervals.
    digits : int, optional
        Decimal places. By default they suit each estimate's size and its interval's width.
    method : {"wald", "profile"}, optional
        As for `Estimate.interval`.

    Returns
    -------
    Table
    """
    answers = _by_name(fits)
    check_share("level", level)
    if digits is not None:
        check_whole("digits", digits, 0, 15)
    style = Style(
        labels=check_labels(labels, [answer.encoding for answer in answers.values()]),
        hide=_checked_hide(hide, list(answers.values())),
        level=level,
        digits=digits,
        method=method,
    )
    ratios = _exponentiated(exponentiate, list(answers))
    columns = {name: column(answer, style, name in ratios) for name, answer in answers.items()}
    if isinstance(fits, Fit):
        columns = {each.heading: each for each in columns.values()}
    return _side_by_side(columns)


def _by_name(fits: Any) -> dict[str, Answer]:
    if isinstance(fits, Fit):
        fits = [fits]
    if isinstance(fits, list | tuple):
        fits = {f"({number})": fit for number, fit in enumerate(fits, 1)}
    if not (isinstance(fits, Mapping) and fits and all(isinstance(f, Fit) for f in fits.values())):
        raise OptionError(
            "Give a fit, or a list or dict of fits, as in table({'A': model.ols()}). For a "
            "comparison, give its .fits."
        )
    answers = {str(name): answer_of(fit) for name, fit in fits.items()}
    if len(answers) < len(fits):
        raise OptionError(f"Two of the names {listing(fits)} read the same. Rename one.")
    return answers


def _checked_hide(hide: Any, answers: list[Answer]) -> list[str]:
    keys = [] if hide is None else [hide] if isinstance(hide, str) else hide
    if not isinstance(keys, list | tuple | set) or not all(isinstance(key, str) for key in keys):
        raise OptionError("hide= must name terms, as in hide=['Intercept', 'firm'].")
    encodings = [answer.encoding for answer in answers]
    for key in keys:
        if not any(named(key, encoding) for encoding in encodings):
            known = [name for encoding in encodings for name in _hideable(encoding)]
            raise OptionError(
                f"hide= has {key!r}, which is no term or parameter of any fit."
                f"{suggestion(key, known)} Choose from {listing(dict.fromkeys(known))}."
            )
    return list(keys)


def _hideable(encoding: Encoding) -> list[str]:
    layout = encoding.layout
    others = [parameter.name for parameter in layout.all_blocks]
    return [*encoding.columns.terms[layout.used], *encoding.formula.predictors, *others]


def _exponentiated(exponentiate: Any, names: list[str]) -> list[str]:
    if pd.api.types.is_bool(exponentiate):
        return names if exponentiate else []
    if not isinstance(exponentiate, list | tuple) or not all(n in names for n in exponentiate):
        raise OptionError(
            f"exponentiate={exponentiate!r} must be True, False or a list from {listing(names)}."
        )
    return list(exponentiate)


def _side_by_side(columns: dict[str, Column]) -> Table:
    each = list(columns.values())
    has_p = [any(entry.p_value for entry in one.coefficients) for one in each]
    headings, names = [], []
    for name, tested in zip(map(text.printable, columns), has_p):
        headings.append(name)
        names.append(name)
        if tested:
            headings.append("p")
            names.append("p" if len(each) == 1 else f"p ({name})")

    def row(label: str, entries: dict[int, Entry]) -> list[str]:
        cells = [text.printable(label)]
        for place, tested in enumerate(has_p):
            entry = entries.get(place, Entry(None, label, ""))
            cells += [entry.cell, entry.p_value] if tested else [entry.cell]
        return cells

    sections = [
        _aligned([one.coefficients for one in each]),
        _aligned([one.parameters for one in each]),
        dict(sorted(_aligned([one.statistics for one in each]).items(), key=_statistic_place)),
    ]
    grid = formats.Grid(
        headings=headings,
        sections=[[row(*line) for line in section.items()] for section in sections if section],
        notes=[*map(text.printable, _notes(columns))],
        terms=[next(iter(entries.values())).term for entries in sections[0].values()],
    )
    return Table(grid, names)


def _statistic_place(line: tuple[str, Any]) -> int:
    places = (place for place, part in enumerate(_STATISTICS) if part in line[0])
    return next(places, len(_STATISTICS))


def _aligned(columns: list[list[Entry]]) -> dict[str, dict[int, Entry]]:
    """By label, each column's entry. Terms keep the order in which they first appear."""
    lines: dict[str, dict[int, Entry]] = {}
    labels: dict[Hashable, str] = {}
    terms: dict[Hashable, list[str]] = {}
    for place, entries in enumerate(columns):
        own = {entry.label for entry in entries}
        for entry in entries:
            label = labels.setdefault(entry.key, entry.label)
            if label in own:  # it is this entry's, or else another's that must not be lost
                label = entry.label
            if label not in lines:
                terms.setdefault(entry.term, []).append(label)
            lines.setdefault(label, {})[place] = entry
    order = [label for term in terms.values() for label in term]
    if (intercept := labels.get(INTERCEPT)) in lines:
        order.sort(key=lambda label: label != intercept)
    return {label: lines[label] for label in order}


def _notes(columns: dict[str, Column]) -> list[str]:
    """What holds for every model; then the rest of each one's, under its name."""
    first = next(iter(columns.values()))
    common = [note for note in first.notes if all(note in one.notes for one in columns.values())]
    owners: dict[str, list[str]] = {}
    for name, one in columns.items():
        if rest := " ".join(note for note in one.notes if note not in common):
            owners.setdefault(rest, []).append(name)
    own = [f"{', '.join(names)}: {rest}" for rest, names in owners.items()]
    return [" ".join(common), *own] if common else own
