"""The derivative of encoded rows in one of the table's columns."""

import ast
import functools
import math

import numpy as np

from probreg.arrays import Array
from probreg.data.columns.table import Table
from probreg.data.design.encoding import Encoding
from probreg.data.formula.columns import INTERCEPT, Coded, Columns
from probreg.data.formula.derivatives import is_step, rate, varies_smoothly
from probreg.data.formula.expressions import columns, inside_out, label
from probreg.errors import DataError
from probreg.numerics.rows import DESIGN_OF, KNOWN, Block


def _factors(encoding: Encoding) -> list[ast.expr]:
    further = [each.columns for each in encoding.further.values()]
    every = [encoding.columns, *encoding.slope_columns, *further]
    return [coded.factor for each in every for product in each.products for coded in product]


def _is_smooth(encoding: Encoding, factor: ast.expr, name: str) -> bool:
    return "levels" not in encoding.state.get(label(factor), {}) and varies_smoothly(factor, name)


def has_slope(encoding: Encoding, name: str) -> bool:
    """Whether a column moves the prediction by anything but steps."""
    in_options = [encoding.options.get(option) for option in ("offset", "exposure")]
    return name in in_options or any(_is_smooth(encoding, f, name) for f in _factors(encoding))


def has_steps(encoding: Encoding, name: str) -> bool:
    return any(
        name in columns(part) and (is_step(part) or not _is_smooth(encoding, factor, name))
        for factor in _factors(encoding)
        for part in inside_out(factor)
    )


def derivative(
    encoding: Encoding, table: Table, block: Block, name: str, limits: list[float] | None
) -> Block:
    """Of each number in `block`, which encodes the table. The groups' levels stay as they are.

    At a corner it is the mean of the two sides; at the training rows' `limits`, the inner side.
    """
    x, (low, high) = table.numbers(name), limits or (-np.inf, np.inf)
    sides = np.where(x == high, -1.0, 1.0), np.where(x == low, 1.0, -1.0)

    @functools.cache
    def slopes(factor: ast.expr) -> Array:
        each = [rate(factor, table, encoding.state, name, side).T * side for side in sides]
        with np.errstate(invalid="ignore"):
            found = np.mean(each, axis=0).T.reshape(len(table), -1)
        if (steep := ~np.isfinite(found).all(axis=1)).any():
            first = int(steep.argmax())
            raise DataError(
                f"{label(factor)} has no finite slope in {table.row(first)}, where {name!r} is "
                f"{x[first]:g}. Use scale='difference', or give new= without such rows."
            )
        return found

    def values(coded: Coded) -> Array:
        found = encoding.values(coded.factor, table)
        return found if coded.coding is None else coded.coding[found]

    def of(laid_out: Columns) -> Array:
        X = np.zeros((len(table), len(laid_out.names)))
        start = int(laid_out.names[0] == INTERCEPT)
        for product in laid_out.products:
            stop = start + math.prod(len(coded.names) for coded in product)
            for moved in product:
                if _is_smooth(encoding, moved.factor, name):
                    parts = [slopes(c.factor) if c is moved else values(c) for c in product]
                    X[:, start:stop] += functools.reduce(_crossed, parts)
            start = stop
        return X

    roles = {option for option, column in encoding.options.items() if column == name}
    extras = {}
    if roles & {"offset", "exposure"}:
        extras["offset"] = np.full(len(x), float("offset" in roles))
        extras["offset"] += 1 / x if "exposure" in roles else 0.0
    if "precisions" in roles and "precisions" in block.extras:
        extras["precisions"] = np.ones(len(x))
    for known, option in encoding.family.known.items():
        if option in roles and known in block.known:
            extras[KNOWN + known] = np.ones(len(x))
    if encoding.formula.absorbed:
        extras["absorbed"] = np.full_like(block.extras["absorbed"], -1)
    if encoding.formula.varying:
        extras["levels"] = block.levels
        extras["slopes"] = np.hstack([of(each) for each in encoding.slope_columns])
    extras |= {DESIGN_OF + key: of(each.columns) for key, each in encoding.further.items()}
    return Block(of(encoding.columns), block.y, extras)


def _crossed(fast: Array, slow: Array) -> Array:
    """Each row's products of one column from each."""
    return (slow[:, :, None] * fast[:, None, :]).reshape(len(fast), -1)
