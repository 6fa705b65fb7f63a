"""The numbers behind the plots that check a fit."""

from typing import Any

import numpy as np
import pandas as pd

from probreg.analysis.effects import levels_of
from probreg.design.encoding import Encoding
from probreg.design.rows import Block
from probreg.design.tables import Column, Label, Table
from probreg.families import Array


def bins(values: Array, weight: Array, count: int) -> Array:
    """Number the rows by bins of about equal weight; equal values share a bin."""
    _, tie = np.unique(values, return_inverse=True)
    mass = np.bincount(tie, weight)
    if len(mass) <= count:
        return tie
    middle = (np.cumsum(mass) - mass / 2) / mass.sum()
    return np.unique((middle * count).astype(int), return_inverse=True)[1][tie]


def binned(block: Block, chance: Array, along: Array, group: Array) -> pd.DataFrame:
    """For each group of rows: its position, and its predicted and observed share of events."""
    trials = block.frequency * block.weight
    total = np.bincount(group, trials)
    return pd.DataFrame(
        {
            "position": np.bincount(group, trials * along) / total,
            "predicted": np.bincount(group, trials * chance) / total,
            "observed": np.bincount(group, block.frequency * block.y) / total,
            "se": np.sqrt(np.bincount(group, trials * chance * (1 - chance))) / total,
            "trials": total,
        }
    )


def typical(encoding: Encoding, table: Table) -> dict[str, Label]:
    """The commonest level, or the median, of each column that a prediction needs."""
    values: dict[str, Label] = {}
    for name in encoding.needs():
        if name in encoding.formula.predictors and levels_of(encoding, table, name) is not None:
            counts = table.columns[name].counts()
            values[name] = max(counts, key=counts.__getitem__)
        else:
            values[name] = float(np.quantile(table.numbers(name), 0.5, method="lower"))
    return values


def grid_block(encoding: Encoding, held: dict[str, Label], varied: dict[str, Any]) -> Block:
    """Rows in which some columns run through given values, and the rest are held."""
    size = len(next(iter(varied.values())))
    nothing_missing = np.zeros(size, dtype=bool)
    columns = {
        name: Column(np.arange(size), nothing_missing, list(values))
        for name, values in varied.items()
    }
    table = Table(columns, pd.RangeIndex(size), np.arange(size))
    for name, value in held.items():
        table = table if name in varied else table.with_value(name, value)
    return encoding.block(table)
