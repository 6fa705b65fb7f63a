"""Answers for the rows of a table, a block at a time, with NaN for incomplete rows."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from probreg import progress
from probreg.arrays import Array
from probreg.data.columns.table import Table
from probreg.data.design.encoding import Encoding
from probreg.data.design.kinds import Kind
from probreg.numerics.rows import Block
from probreg.threads import thread_map

_ENCODED_ROWS, _BLOCKS_AT_ONCE = 50_000, 64


def in_blocks(block: Block, function: Callable[[Block], Array], size: int) -> Array:
    return np.concatenate(list(thread_map(function, block.split(size))))


def for_each_row(
    encoding: Encoding,
    table: Table,
    options: tuple[str, ...],
    function: Callable[[Block], Array],
    shape: tuple[int, ...],
    size: int,
    training: bool = False,
) -> Array:
    """Apply `function` to encoded blocks of `size` rows; `shape` is that of one row's answer."""
    rows = np.flatnonzero(table.complete(encoding.needs(*options)))
    if training:  # a dropped row may hold a level that no row in the fit has
        rows = rows[encoding.seen(table.take(rows))]
    answers = np.full((len(table), *shape), np.nan)
    step = min(_ENCODED_ROWS, _BLOCKS_AT_ONCE * size)
    for start in progress.each(range(0, len(rows), step), "Predicting", " blocks"):
        chosen = rows[start : start + step]
        answers[chosen] = in_blocks(encoding.block(table.take(chosen), *options), function, size)
    return answers


def labelled(kind: Kind, table: Table, codes: Array, values: Array) -> pd.Series:
    """Each row's class; missing where the values that it comes from are."""
    chosen = pd.Series(kind.classes).take(codes).set_axis(table.index)
    if (incomplete := np.isnan(values).any(axis=tuple(range(1, values.ndim)))).any():
        chosen = chosen.astype(object).mask(incomplete)
    return chosen.rename(kind.name)
