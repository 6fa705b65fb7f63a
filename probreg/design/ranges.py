"""The range of each numeric predictor, to notice new rows that lie far outside it."""

import numpy as np

from probreg.arrays import Array
from probreg.design.encoding import Encoding, labelled_part
from probreg.formula.expressions import columns
from probreg.tables.table import Table

Ranges = dict[str, list[float]]  # the least and the greatest value, by column

_FAR = 3.0  # times the range's width


def ranges_of(encoding: Encoding, table: Table) -> Ranges:
    """Of complete rows. Factors are left out, since an unseen level is an error."""
    factors = {name for factor in encoding.levelled for name in columns(labelled_part(factor))}
    return {
        name: [float(column.values.min()), float(column.values.max())]
        for name, column in table.columns.items()
        if name in encoding.formula.predictors
        and name not in factors
        and column.labels is None
        and len(table)
    }


def widest(one: Ranges, other: Ranges) -> Ranges:
    both = {
        name: [min(one[name][0], other[name][0]), max(one[name][1], other[name][1])]
        for name in one.keys() & other.keys()
    }
    return one | other | both


def far_outside(ranges: Ranges, name: str, values: Array) -> Array:
    """Which of a column's values are far outside its range."""
    low, high = ranges.get(name, (-np.inf, np.inf))
    reach = _FAR * (high - low)
    return (values < low - reach) | (values > high + reach)


def extrapolation(ranges: Ranges, name: str, what: str) -> str:
    low, high = ranges[name]
    return (
        f"{what}, far outside the {low:g} to {high:g} of the training rows. The data say nothing "
        "about the model there, and the intervals do not allow for that. Check the units."
    )
