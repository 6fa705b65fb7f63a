"""What the checks and the priors leave of each variable's conclusion."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from probreg.arrays import Array
from probreg.data.formula.columns import INTERCEPT
from probreg.inference.checks.records import Checked
from probreg.inference.checks.statistics.spread import in_parts
from probreg.inference.uncertainty.scales import Scale
from probreg.numerics.rows import Block
from probreg.output.report.averages import LEVEL, Averages

_ROWS_IN_A_PART, _FEWEST_PARTS, _MOST_PARTS = 12, 3, 10
_CLEAR_FALL = 2.5  # standard errors, which allows for the many pairs of parts


@dataclass(frozen=True)
class Doubts:
    codes: list[str]  # of the checks that name it
    missed_partners: list[str]  # what it depends on, by a product that the model lacks
    rests_on_strays: bool  # without them the conclusion changes, and not only the size
    is_of_prior: bool  # the prior decides a coefficient of it, or conflicts with the data


def doubts_of(averages: Averages, checked: Checked, of_prior: set[str], *names: str) -> Doubts:
    """Of a column, or of the product of several."""
    answer, places = averages.answer, averages.places_of(*names)
    coefficients = {answer.layout.names[j] for j in places}
    # Unequal variance leaves an average as it is, but not the chances of ordered levels.
    harmless = () if answer.family.needs_order else ("variance",)
    found = [f for f in checked.found if {*names} <= {*f.terms} and f.code not in harmless]
    if averages.scale.parameter is not None:  # the checks name what the mean misses
        found = []
    codes = [f.code for f in found]
    if "nonlinearity" in codes:  # which is enough to make the levels seem to move unevenly
        codes = [code for code in codes if code != "variance"]
    partners = [name for f in found if f.code == "interaction" for name in f.terms]
    values = answer.uncertainty.values[places]
    shifts = np.array([checked.shifts.get(answer.layout.names[j], 0.0) for j in places])
    reach = ndtri((1 + LEVEL) / 2) * checked.widening * answer.uncertainty.se[places]
    before, after = (np.sign(each) * (np.abs(each) > reach) for each in (values, values + shifts))
    if np.any(before != after):  # though another coefficient may move farther
        codes.append("influence")
    return Doubts(
        codes=list(dict.fromkeys(codes)),
        missed_partners=[name for name in dict.fromkeys(partners) if name not in names],
        rests_on_strays=bool(np.any(before != after)),
        is_of_prior=not coefficients.isdisjoint(of_prior),
    )


def widening_of(averages: Averages, checked: Checked, *names: str) -> float:
    """How many times too narrow overdispersion makes the interval of a column, or a product.

    One that is constant in each group is judged by the groups' spread, which takes in the excess.
    """
    encoding = averages.answer.encoding
    if checked.widening == 1 or not averages.has_rows:
        return checked.widening
    rows = averages.population.table.to_frame()
    for term in encoding.layout.groups.terms:
        if INTERCEPT in term.columns:
            by = list(encoding.groupings[term.group].by)
            if len(rows.drop_duplicates(by)) == len(rows.drop_duplicates([*by, *names])):
                return 1.0
    return checked.widening


def keeps_direction(averages: Averages, name: str, level: int, sign: float) -> bool:
    """Whether the data go one way along a number whose curve the model misses.

    Each part of its range has the model's average there, plus what the model leaves of its rows.
    """
    answer, table = averages.answer, averages.population.table
    encoding, family = answer.encoding.pooling("none"), answer.family
    block, x = encoding.block(table, *encoding.options, response=True), table.numbers(name)
    scale, people = Scale(family), block.people
    spoken_of = averages.levels_spoken_of(level)

    def predicted(rows: Block) -> Array:
        means = answer.uncertainty.mean(scale, rows)
        return means[:, spoken_of].sum(axis=1) if family.has_levels else means

    eta, parameters = answer.uncertainty.estimate.at(block)
    seen = family.completed(block.y, eta, block.weight, **parameters)
    if family.has_levels:
        seen = np.isin(block.y, spoken_of)
    left = seen - predicted(block)
    parts = in_parts(x, int(np.clip(len(x) // _ROWS_IN_A_PART, _FEWEST_PARTS, _MOST_PARTS)))
    heights, errors = [], []
    for part in np.unique(parts):
        own = parts == part
        moved = encoding.block(table.with_value(name, float(np.median(x[own]))))
        gap = np.average(left[own], weights=people[own])
        heights.append(np.average(predicted(moved), weights=people) + gap)
        errors.append(np.linalg.norm(people[own] * (left[own] - gap)) / people[own].sum())
    return not any(
        sign * (heights[i] - heights[j]) > _CLEAR_FALL * np.hypot(errors[i], errors[j])
        for i, j in itertools.combinations(range(len(heights)), 2)
    )
