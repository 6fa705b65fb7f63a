"""Several models, or tables of estimates, in one figure."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from probreg.api.fit import Fit, answer_of
from probreg.errors import OptionError
from probreg.output.tables import estimates

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def forest(
    fits: Mapping[str, Fit | pd.DataFrame] | Fit | pd.DataFrame,
    exponentiate: bool = False,
    labels: Mapping[str, str] | None = None,
    hide: str | list[str] | None = None,
    *,
    show: str | list[str] | None = None,
    level: float | None = None,
    measure: str | None = None,
) -> "Figure":
    """Draw the coefficients of up to seven fits on one axis, with their intervals.

    Parameters
    ----------
    fits : Fit, DataFrame or dict
        In place of fits it takes tables of estimates, such as those of `Fit.effects` and
        `Model.subgroups`. Ratios among them are drawn on a log scale.
    exponentiate : bool, default False
        Draw odds or rate ratios, say, on a log scale.
    labels : dict of str to str, optional
        Your words for columns, levels, terms or coefficients.
    hide, show : str or list of str, optional
        The columns, terms or coefficients to leave out, or the only ones to draw. By default all
        are drawn but the intercept.
    level : float, optional
        By default 0.95. A table of estimates has its own.
    measure : str, optional
        As for `table`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    from probreg.output.plots.forest import of_estimates, side_by_side

    given: Any = {"": fits} if isinstance(fits, Fit | pd.DataFrame) else fits
    if estimates.are_tables(given):
        estimates.refuse_options(exponentiate)
        tables = estimates.read(given, labels, show=show, hide=hide, level=level, measure=measure)
        return of_estimates(tables)
    if not (
        isinstance(given, Mapping) and given and all(isinstance(f, Fit) for f in given.values())
    ):
        raise OptionError(
            "Give one or more fits by name, as {'Crude': first, 'Adjusted': second}; or else "
            "tables of estimates, such as fit.effects()."
        )
    estimates.refuse_measure(measure)
    answers = {name: answer_of(fit) for name, fit in given.items()}
    return side_by_side(answers, exponentiate, labels, show, hide, 0.95 if level is None else level)
