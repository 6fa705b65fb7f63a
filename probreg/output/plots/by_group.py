"""Plots with a mark for each level of a grouping."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from probreg.arrays import Array
from probreg.data.columns.table import Column, Label, Table
from probreg.data.design.groupings import settled_by
from probreg.errors import OptionError
from probreg.inference import group_effects
from probreg.inference.answer import Answer
from probreg.inference.replication import totals_of_copies
from probreg.inference.uncertainty.scales import Scale
from probreg.output.plots.axes import chosen, shown
from probreg.output.plots.drawing import caterpillars as drawing
from probreg.seeds import steady_rng

_REPLICAS, _MOST_LINES = 400, 100


def caterpillars(answer: Answer, x: Any = None) -> Figure:
    table, known = group_effects.group_effects(answer, 0.95), list(answer.encoding.groupings)
    panels = {
        f"{term} | {group}": own.droplevel(["group", "term"])
        for group in (known if x is None else chosen(x, known))
        for term, own in table.loc[[group]].groupby(level="term", sort=False)
    }
    note = "Each level's distance from the common coefficient, with its 95% interval."
    return drawing.caterpillars(panels, note)


def is_grouping(answer: Answer, by: Any) -> bool:
    formula = answer.encoding.formula
    return isinstance(by, str) and by in formula.grouping_columns and by not in formula.predictors


def level_means(
    answer: Answer, table: Table, by: str, held: dict[str, Label], x: str, values: list[Any]
) -> tuple[Array, str]:
    """Levels by values of `x`, with the other columns held; and a note that says so."""
    if answer.family.has_levels:
        raise OptionError(
            f"The response has a curve for each of its levels, so those of {by!r} cannot have one "
            "too. Use plot('groups')."
        )
    firsts = np.unique(table.columns[by].labelled().values, return_index=True)[1]
    some = steady_rng().permutation(firsts)[:_MOST_LINES]
    own = settled_by([by], answer.encoding.groupings.values(), table)
    rows = table.take(np.repeat(some, len(values)))
    for name, value in held.items():
        rows = rows if name in own else rows.with_value(name, value)
    along = Column(np.arange(len(rows)) % len(values), np.zeros(len(rows), dtype=bool), values)
    rows = replace(rows, columns={**rows.columns, x: along})
    block = answer.encoding.pooling("none", but=own).block(rows)
    means = answer.uncertainty.mean(Scale(answer.family), block).reshape(len(some), -1)
    which = "each level" if len(some) == len(firsts) else f"{len(some)} of {len(firsts):,} levels"
    return means, f" Thin lines add the effects of {which} of {by}."


def ppc(answer: Answer, table: Table, by: str, note: str) -> Figure:
    """Each level's mean response, beside those that the model simulates for it."""
    encoding, family, column = answer.encoding, answer.family, table.columns[by].labelled()
    block = encoding.block(table, *encoding.options, response=True)
    codes, which = np.unique(column.values, return_inverse=True)
    replicas = totals_of_copies(answer, block, _REPLICAS, steady_rng())
    people, observed = np.bincount(which, block.people), block.counted(block.y)
    simulated = np.array([np.bincount(which, replica) for replica in replicas]) / people
    lower, upper = np.quantile(simulated, [0.025, 0.975], axis=0)
    found = {"estimate": simulated.mean(axis=0), "lower": lower, "upper": upper}
    found["observed"] = np.bincount(which, observed) / people
    levels = [shown((column.labels or [])[code]) for code in codes]
    what = f"share of {answer.source.event}" if family.has_event else f"mean {encoding.response}"
    if family.has_levels:
        what = f"mean rank of {encoding.response}, from 0"
    note += "Bars hold 95% of the means that the model simulates; crosses are the observed ones."
    return drawing.caterpillars({f"{what}, by {by}": pd.DataFrame(found, levels)}, note)
