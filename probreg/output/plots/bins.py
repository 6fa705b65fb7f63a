"""The numbers behind the plots that check a fit."""

from typing import Any

import numpy as np
import pandas as pd

from probreg.arrays import Array
from probreg.data.columns.levels import level_numbers
from probreg.data.columns.table import Column, Label, Table
from probreg.data.design.encoding import Encoding
from probreg.inference.effects.changes import levels_of
from probreg.inference.scores import ranks
from probreg.numerics.quartiles import Counted
from probreg.numerics.rows import Block

_MOST_BARS = 50


def bins(values: Array, weight: Array, count: int) -> Array:
    """Number the rows by bins of about equal weight; equal values share a bin."""
    tie = ranks(values)
    mass = np.bincount(tie, weight)
    if len(mass) <= count:
        return tie
    middle = (np.cumsum(mass) - mass / 2) / mass.sum()
    return np.unique((middle * count).astype(int), return_inverse=True)[1][tie]


def binned(block: Block, chance: Array, along: Array, group: Array) -> pd.DataFrame:
    """For each group of rows: its position, and its predicted and observed share of events."""
    trials = block.people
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


def rootogram(block: Block, replicas: Array) -> pd.DataFrame:
    """How often each count occurs, in the data and in the middle 95% of the replicas.

    A bar holds the counts from `least` to `most`. Zero is never pooled with another.
    """
    largest = np.ceil(max(np.quantile(replicas, 0.995), np.quantile(block.y, 0.995), 1))
    smallest = min(replicas.min(), block.y.min())
    width = np.ceil((largest - smallest + 1) / _MOST_BARS)

    def bar_of(counts: Any) -> Any:
        return (np.sign(counts) * np.ceil(np.abs(counts) / width)).astype(int)

    bars = np.arange(bar_of(smallest), bar_of(largest) + 1)
    outer, inner = bars * width, bars * width - np.sign(bars) * (width - 1)

    def tally(counts: Array) -> Array:
        places = bar_of(np.minimum(counts, largest)) - bars[0]
        return np.bincount(places, block.frequency, len(bars))

    simulated = np.array([tally(replica) for replica in replicas])
    lower, upper = np.quantile(simulated, [0.025, 0.975], axis=0)
    return pd.DataFrame(
        {
            "observed": tally(block.y),
            "expected": simulated.mean(axis=0),
            "lower": lower,
            "upper": upper,
            "least": np.minimum(inner, outer),
            "most": np.maximum(inner, outer),
        },
        outer,
    )


def typical(encoding: Encoding, table: Table) -> dict[str, Label]:
    """The commonest level, or the median person's value, of each column that a prediction needs."""
    counts = encoding.people(table)
    values: dict[str, Label] = {}
    for name in encoding.pooling("none").needs():
        levels = levels_of(encoding, table, name) if name in encoding.formula.predictors else None
        if levels is None:
            counted = Counted.of(table.numbers(name), counts)
            values[name] = float(counted.at((counted.counts.sum() - 1) // 2))
        else:
            values[name] = levels[np.bincount(level_numbers(table, name, levels), counts).argmax()]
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
    return encoding.pooling("none").block(table)
