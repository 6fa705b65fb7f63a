"""Plots with a mark for each level of a grouping."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from probreg.reporting.plots import groups
from probreg.results import multilevel
from probreg.results.answer import Answer
from probreg.results.plots.axes import chosen, shown
from probreg.seeds import steady_rng
from probreg.tables.table import Table

_REPLICAS = 400


def caterpillars(answer: Answer, x: Any = None) -> Figure:
    table, known = multilevel.group_effects(answer, 0.95), list(answer.encoding.groupings)
    panels = {
        f"{term} | {group}": own.droplevel(["group", "term"])
        for group in (known if x is None else chosen(x, known))
        for term, own in table.loc[[group]].groupby(level="term", sort=False)
    }
    note = "Each level's distance from the common coefficient, with its 95% interval."
    return groups.caterpillars(panels, note)


def ppc(answer: Answer, table: Table, by: str, note: str) -> Figure:
    """Each level's mean response, beside those that the model simulates for it."""
    encoding, family, column = answer.encoding, answer.family, table.columns[by].labelled()
    block = encoding.block(table, *encoding.options, response=True)
    codes, which = np.unique(column.values, return_inverse=True)
    etas, parameters = answer.uncertainty.some_etas(block, _REPLICAS)
    weight = block.people if family.has_event else block.weight
    replicas = family.simulate(steady_rng(), etas, weight[:, None], **parameters).T
    people, observed = np.bincount(which, block.people), block.counted(block.y)
    if not family.has_event:  # a row's copies have noises of their own
        means = replicas
        if "frequencies" in block.extras:
            means = family.mean(etas, **parameters)
            means = (means @ np.arange(len(family.levels)) if family.has_levels else means).T
        replicas = block.counted(means) + (replicas - means) * np.sqrt(block.frequency)
    simulated = np.array([np.bincount(which, replica) for replica in replicas]) / people
    lower, upper = np.quantile(simulated, [0.025, 0.975], axis=0)
    found = {"estimate": simulated.mean(axis=0), "lower": lower, "upper": upper}
    found["observed"] = np.bincount(which, observed) / people
    levels = [shown((column.labels or [])[code]) for code in codes]
    what = f"share of {answer.source.event}" if family.has_event else f"mean {encoding.response}"
    if family.has_levels:
        what = f"mean rank of {encoding.response}, from 0"
    note += "Bars hold 95% of the means that the model simulates; crosses are the observed ones."
    return groups.caterpillars({f"{what}, by {by}": pd.DataFrame(found, levels)}, note)
