"""Several models in one figure."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from probreg.errors import OptionError
from probreg.results.fit import Fit, answer_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def forest(
    fits: Mapping[str, Fit] | Fit,
    exponentiate: bool = False,
    labels: Mapping[str, str] | None = None,
    hide: str | list[str] | None = None,
    *,
    show: str | list[str] | None = None,
    level: float = 0.95,
) -> "Figure":
    """Draw the coefficients of up to seven fits on one axis, with their intervals.

    Parameters
    ----------
    fits : dict of str to Fit, or one Fit
    exponentiate : bool, default False
        Draw odds or rate ratios, say, on a log scale.
    labels : dict of str to str, optional
        Your words for columns, levels, terms or coefficients.
    hide, show : str or list of str, optional
        The columns, terms or coefficients to leave out, or the only ones to draw. By default all
        are drawn but the intercept.
    level : float, default 0.95

    Returns
    -------
    matplotlib.figure.Figure
    """
    from probreg.results.plots.forest import side_by_side

    given = {"": fits} if isinstance(fits, Fit) else fits
    if not (
        isinstance(given, Mapping) and given and all(isinstance(f, Fit) for f in given.values())
    ):
        raise OptionError("Give one or more fits by name, as {'Crude': first, 'Adjusted': second}.")
    answers = {name: answer_of(fit) for name, fit in given.items()}
    return side_by_side(answers, exponentiate, labels, show, hide, level)
