"""The range of each numeric predictor, to notice new rows that lie far outside it."""

import numpy as np

from probreg.arrays import Array
from probreg.data.columns.table import Table
from probreg.data.design.encoding import Encoding
from probreg.data.formula.expressions import called, column_name, columns, evaluate, label, operands
from probreg.data.formula.transforms import TRANSFORMS

Ranges = dict[str, list[float]]  # the least and the greatest value, by column or expression

_FAR = 3.0  # times the range's width


def ranges_of(encoding: Encoding, table: Table) -> Ranges:
    """Of complete rows."""
    if len(table) == 0:
        return {}
    return {name: [float(v.min()), float(v.max())] for name, v in measures(encoding, table).items()}


def measures(encoding: Encoding, table: Table) -> dict[str, Array]:
    """The numeric columns of complete rows, and what the terms compute from them, by name.

    Factors are left out, since an unseen level is an error.
    """
    numeric = [factor for factor in encoding.formula.factors if factor not in encoding.levelled]
    names = dict.fromkeys(name for factor in numeric for name in columns(factor))
    found = {n: table.columns[n].values for n in names if table.columns[n].labels is None}
    for factor in numeric:
        inner = operands(factor)[0] if called(factor) in TRANSFORMS else factor
        if column_name(inner) is None:
            found.setdefault(label(inner), evaluate(inner, table, encoding.state))
    return found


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
