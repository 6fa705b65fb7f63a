"""Fits side by side, or a table of estimates, as a table to publish."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from probreg.api.fit import Fit, answer_of
from probreg.data.design.encoding import Encoding
from probreg.errors import OptionError, check_choice, check_share, check_whole, listing, suggestion
from probreg.inference.answer import Answer
from probreg.output import text
from probreg.output.atomic import PathLike, write_whole
from probreg.output.labels import check_labels
from probreg.output.tables import estimates, formats
from probreg.output.tables.alignment import side_by_side
from probreg.output.tables.columns import Style, column, named, of_estimates


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """What `table` gives. It prints as text, and shows itself in a notebook."""

    _grid: formats.Grid  # a line for each term
    _names: list[str]  # of its columns; unlike the headings, no two are the same
    _page: formats.Grid  # as it is printed, perhaps with brackets below their estimates

    @property
    def notes(self) -> tuple[str, ...]:
        """The lines under the table: the model, the kind of errors and the hidden terms."""
        return tuple(self._grid.notes)

    def to_frame(self) -> pd.DataFrame:
        """Give the cells as text, by label. The p-values of a model ``A`` are in ``p (A)``."""
        return self._grid.frame(self._names)

    def to_markdown(self) -> str:
        """Give a pipe table, and the notes."""
        return formats.markdown(self._page)

    def to_latex(self) -> str:
        """Give a ``tabular`` and the notes. It takes smaller type to fit the page."""
        return formats.latex(self._page)

    def to_html(self) -> str:
        """Give a fragment of HTML with its own styles, and the notes."""
        return formats.html(self._page)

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
        write_whole(path, write(self._grid if write is formats.csv else self._page))

    def __repr__(self) -> str:
        return text.render(self._page.brief().sheet(), whole=True)

    def _repr_html_(self) -> str:
        return formats.html(self._page.brief())


def table(
    fits: Fit | pd.DataFrame | Sequence[Fit | pd.DataFrame] | Mapping[str, Fit | pd.DataFrame],
    exponentiate: bool | Sequence[str] = False,
    labels: Mapping[str, str] | None = None,
    hide: str | Sequence[str] | None = None,
    *,
    level: float | None = None,
    digits: int | None = None,
    method: str | None = None,
    cells: str = "interval",
    stars: bool = False,
    measure: str | None = None,
) -> Table:
    """Set fits side by side, with readable labels, reference rows and measures of fit.

    Parameters
    ----------
    fits : Fit, DataFrame, list or dict
        A dict's keys head the columns, and a list's are numbered. No training rows are needed.
        In place of fits it takes tables of estimates, such as those of `Fit.effects`.
    exponentiate : bool or list of str, default False
        Give odds or rate ratios, say, as in `Fit.summary`: for every fit, or for those named.
    labels : dict, optional
        Your words for columns, levels, terms, coefficients and other parameters.
    hide : str or list of str, optional
        Terms, coefficients or other parameters to leave out. A column that is no term itself
        stands for all the terms that use it.
    level : float, optional
        The level of the intervals; by default 0.95. A table of estimates has its own.
    digits : int, optional
        Decimal places. By default they suit each estimate's size and its interval's width.
    method : {"wald", "profile"}, optional
        As for `Estimate.interval`.
    cells : {"interval", "se"}
        With each estimate, its interval and p-value, or its standard error in brackets below it.
    stars : bool, default False
        Mark p-values under 0.1, 0.05 and 0.01 with one, two and three stars.
    measure : {"difference", "ratio", "odds_ratio", "slope", "mean", "contrast"}, optional
        What a table of estimates holds, if it has lost its ``attrs``, as in ``pd.concat``.

    Returns
    -------
    Table
    """
    given = _by_name(fits)
    _check_style(level, digits, method, cells, stars)
    style = Style(
        labels={},
        hide=[],
        level=0.95 if level is None else level,
        digits=digits,
        method=method,
        has_errors=cells == "se",
        has_stars=bool(stars),
    )
    if estimates.are_tables(given):
        estimates.refuse_options(exponentiate, method)
        tables = estimates.read(given, labels, hide=hide, level=level, measure=measure)
        columns = {name: of_estimates(each, style) for name, each in tables.items()}
        is_tested = any("p_value" in line.numbers for t in tables.values() for line in t.lines)
    else:
        estimates.refuse_measure(measure)
        answers = {name: answer_of(fit) for name, fit in given.items()}
        style = replace(
            style,
            labels=check_labels(labels, [answer.encoding for answer in answers.values()]),
            hide=_checked_hide(hide, list(answers.values())),
        )
        ratios = _exponentiated(exponentiate, list(answers))
        columns = {name: column(answer, style, name in ratios) for name, answer in answers.items()}
        is_tested = any(answer.method not in ("map", "posterior") for answer in answers.values())
    if stars and not is_tested:
        raise OptionError(
            "Stars mark p-values, and there are none here: a posterior, a MAP and a mean have "
            "none. Leave out stars=True."
        )
    if isinstance(fits, Fit | pd.DataFrame):
        columns = {each.heading: each for each in columns.values()}
    return Table(*side_by_side(columns, style))


def _check_style(level: Any, digits: Any, method: Any, cells: Any, stars: Any) -> None:
    check_choice("cells", cells, ("interval", "se"))
    if level is not None:
        check_share("level", level)
    if digits is not None:
        check_whole("digits", digits, 0, 15)
    if not pd.api.types.is_bool(stars):
        raise OptionError(f"stars={stars!r} must be True or False.")
    if cells == "se" and level is not None:
        raise OptionError("cells='se' shows no intervals. Leave out level=.")
    if cells == "se" and method is not None and not stars:
        raise OptionError("cells='se' shows no intervals or p-values. Leave out method=.")


def _by_name(fits: Any) -> dict[str, Any]:
    if isinstance(fits, Fit | pd.DataFrame):
        fits = [fits]
    if isinstance(fits, list | tuple):
        fits = {f"({number})": fit for number, fit in enumerate(fits, 1)}
    each = list(fits.values()) if isinstance(fits, Mapping) else []
    if not each or not (all(isinstance(f, Fit) for f in each) or estimates.are_tables(fits)):
        raise OptionError(
            "Give a fit, or a list or dict of fits, as in table({'A': model.ols()}); or else "
            "tables of estimates, such as fit.effects(). For a comparison, give its .fits."
        )
    renamed = {str(name): fit for name, fit in fits.items()}
    if len(renamed) < len(fits):
        raise OptionError(f"Two of the names {listing(fits)} read the same. Rename one.")
    return renamed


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
