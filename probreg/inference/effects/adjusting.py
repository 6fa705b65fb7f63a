"""A table of estimates, adjusted for how many there are."""

import functools

import numpy as np
import pandas as pd

from probreg.errors import OptionError, check_choice
from probreg.inference.answer import Answer, PointAnswer
from probreg.inference.uncertainty.quantities import Derived
from probreg.numerics import multiplicity

_NOTES = {
    "tukey": "P-values and intervals are adjusted for {count:,} comparisons, by Tukey's method.",
    "holm": "P-values are adjusted for {count:,} comparisons, by Holm's method; intervals are not.",
}


def check_adjustment(answer: Answer, adjust: str | None) -> None:
    if adjust is None:
        return
    check_choice("adjust", adjust, multiplicity.ADJUSTMENTS)
    if not isinstance(answer, PointAnswer) or answer.method == "map":
        raise OptionError(
            "adjust= corrects p-values, and a fit with priors has none. Leave it out, or ask the "
            "classical fit. To temper many comparisons by a prior, give the levels a group term."
        )


def adjusted(
    table: pd.DataFrame, answer: Answer, derived: list[Derived], level: float, adjust: str
) -> tuple[pd.DataFrame, str]:
    """With a note that says so. Rows that have no p-value do not count."""
    assert isinstance(answer, PointAnswer)
    wald, found = answer.wald, table[["lower", "upper", "p_value"]].to_numpy(copy=True)
    rows = np.flatnonzero(np.isfinite(found[:, 2]) & (table.se > 0))
    if adjust == "holm":
        found[rows, 2] = multiplicity.holm(found[rows, 2])
    elif len(rows):
        quantities = np.array([derived[row].quantity for row in rows])
        largest = multiplicity.Largest(wald.covariance_of(quantities))
        dfs = wald.df_of(quantities[:, 1:], table.se.to_numpy()[rows])
        level_at = functools.cache(functools.partial(largest.level, level))
        for row, df in zip(rows, np.broadcast_to(dfs, len(rows))):
            each = derived[row]
            found[row, :2] = wald.summarise(each.quantity, level_at(df), each.range)[2:]
            found[row, 2] = largest.p_value(found[row, 2], df)
    table = table.assign(lower=found[:, 0], upper=found[:, 1], p_value=found[:, 2])
    return table, _NOTES[adjust].format(count=len(rows))
