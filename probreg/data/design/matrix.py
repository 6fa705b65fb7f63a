"""Multiply the factors' values out into a design's columns."""

import ast
import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from probreg import limits
from probreg.arrays import Array
from probreg.data.formula.columns import INTERCEPT, Columns
from probreg.data.formula.expressions import label
from probreg.errors import DataError


def fill(columns: Columns, rows: int, values: Callable[[ast.expr], Array]) -> Array:
    """`values` gives a numeric factor's columns, or the number of each row's level."""
    shape = rows, len(columns.names)
    if shape[0] * shape[1] > limits.CELLS:
        raise DataError(
            f"{shape[0]:,} rows by {shape[1]:,} design columns is over the limit of "
            f"{limits.CELLS:,} numbers. Leave out IDs, or pass a Dask table in partitions."
        )
    X = np.empty(shape, order="F")
    if rows == 0:
        return X
    start = int(columns.names[0] == INTERCEPT)
    X[:, :start] = 1.0
    for product in columns.products:
        targets = X.T[start : start + math.prod(len(coded.names) for coded in product)]
        start += len(targets)
        if len(product) == 1 and (only := product[0]).coding is not None:
            # The codes are in range, and checking that would make NumPy copy the result.
            np.take(only.coding.T, values(only.factor), axis=1, out=targets, mode="clip")
            continue
        choices = itertools.product(*(range(len(coded.names)) for coded in reversed(product)))
        for choice, target in zip(choices, targets):
            parts = [
                values(c.factor)[:, i] if c.coding is None else c.coding[:, i][values(c.factor)]
                for c, i in zip(product, reversed(choice))
            ]
            with np.errstate(over="ignore", invalid="ignore"):
                target[:] = functools.reduce(np.multiply, parts)
            if len(parts) > 1 and not np.abs(target).max() < 1e150:
                term = ":".join(label(coded.factor) for coded in product)
                raise DataError(f"The product {term!r} is too large. Rescale its columns.")
    return X
