"""Answers that must not change with the rows' order, units, labels or storage.

PROBREG_SWEEP=500 runs that many further cases among the slow tests, and PROBREG_SWEEP_SEED picks
them. A case's name gives its entries, and seeds its rows.
"""

import os

import numpy as np
import pandas as pd
import pytest

from probreg.model.families import FAMILIES as BUILT_IN
from tests.support import allow_warnings, least_ess
from tests.sweep.cases import Case, Space, simulated
from tests.sweep.entries import FAMILIES
from tests.sweep.invariances import INVARIANCES
from tests.sweep.questions import QUESTIONS, SUMMARY

SPACE = Space(INVARIANCES, QUESTIONS)
SEARCH_ERROR = 1e-3  # of a standard error: where two searches may stop apart
# Monte Carlo errors allowed; and that of a 2.5% quantile, over that of a mean.
CHANCE, OF_AN_END = 5, 2.7
LONG_MARKS = pytest.mark.slow, pytest.mark.long
OF_CHAINS = ["r_hat", "ess_bulk", "ess_tail"]


def compiles_nothing(tags):
    """NUTS would take half a minute for each family."""
    is_quick = "quick_groups" in tags and tags.isdisjoint({"no_intercept", "wrapped"})
    is_quick &= not {"smooth", "groups"} <= tags
    return "draws" not in tags or (is_quick and not {"further", "groups"} <= tags)


def is_costly(case):
    return case.method == "quadrature" and case.further != "constant"


QUICK = SPACE.sample(28, seed=0, wanted=compiles_nothing)
MORE = SPACE.sample(60, seed=1, wanted=compiles_nothing)
SLOW, LONG = MORE[:20], MORE[20:]
FOUND = [  # cases that once failed
    "cloglog-trials,frequencies,offset-bs-slopes-map-single_trials",
    "linear-precisions-cr-slopes-reml-shifted_x",
    "own-frequencies-square-intercepts-map-saved",
]
SLOW += [Case(*name.split("-")) for name in FOUND]
FURTHER = int(os.environ.get("PROBREG_SWEEP", 0))
if FURTHER:
    SLOW += SPACE.sample(FURTHER, seed=int(os.environ.get("PROBREG_SWEEP_SEED", 2)))


def allowed(table, error, step):
    """How far each number may move, given an estimate's error in its own standard errors."""
    if not {"se", "lower"} & {*table}:
        return error * (table.abs() + 0.1)
    width = (table.upper - table.lower) / 4 if "lower" in table else np.nan
    yardstick = np.fmax(table.get("se", np.nan), width)
    room = {"estimate": yardstick, "se": 2 * yardstick}
    for end in {"lower", "upper"} & {*table}:  # a skewed interval's far end moves further
        centre = table.get("estimate", (table.lower + table.upper) / 2)
        room[end] = OF_AN_END * np.fmax(yardstick, (table[end] - centre).abs() / 2)
        room[end] += step / error
    return error * pd.DataFrame({c: room.get(c, table[c].abs() + 1) for c in table}).fillna(1)


def difference(one, other, error, step):
    """Words for how two answers differ, if they do."""
    one, other = (pd.DataFrame(t).drop(columns=OF_CHAINS, errors="ignore") for t in (one, other))
    if one.index.tolist() != other.index.tolist() or [*one] != [*other]:
        return f"{one}\nbecame\n{other}"
    same = ((one - other).abs() <= allowed(one, error, step)) | (one == other)
    wrong = ~(same | (one.isna() & other.isna())).all(axis=1)
    return f"{one[wrong].head(3)}\nbecame\n{other[wrong].head(3)}" if wrong.any() else None


def by_quantiles(table):
    """An interval's ends alone, on a scale on which their errors are about alike."""
    if "lower" not in table:
        return table
    return np.arcsinh(table[["lower", "upper"]])


def differences(case):
    invariance, tags, original = INVARIANCES[case.invariance], SPACE.tags(case), simulated(case)
    settings = original, invariance.value(original)
    error, by_chance = SEARCH_ERROR, "draws" in tags and "same_draws" not in tags
    if by_chance:
        error = CHANCE * np.sqrt(sum(1 / least_ess(each.fit) for each in settings))
    for name in SPACE.asked(case):
        question = QUESTIONS[name]
        answers = [question.value(each) for each in settings]
        if hasattr(question, "named") and hasattr(invariance, "moves"):
            answers = [each[~each.index.str.contains(invariance.moves)] for each in answers]
        if by_chance and {"log", "groups"} <= tags and not hasattr(question, "named"):
            # A mean over groups grows as exp(sd**2), so its draws have quantiles but no variance.
            answers = [by_quantiles(each) for each in answers]
        is_whole = "observation" in name and not tags.isdisjoint({"count", "event"})
        if words := difference(*answers, error, step=float(by_chance and is_whole)):
            yield f"{name}:\n{words}"


@allow_warnings
@pytest.mark.parametrize(
    "case",
    [
        *(pytest.param(case, marks=LONG_MARKS if is_costly(case) else ()) for case in QUICK),
        *(pytest.param(case, marks=pytest.mark.slow) for case in SLOW),
        *(pytest.param(case, marks=LONG_MARKS) for case in LONG),
    ],
    ids=str,
)
def test_the_answers_stay(case):
    if found := list(differences(case)):
        pytest.fail("\n\n".join(found), pytrace=False)


def test_the_first_sample_holds_every_entry():
    assert set().union(*map(SPACE.covered, QUICK)) == SPACE.everything
    assert set(BUILT_IN) <= set(FAMILIES)


@pytest.mark.parametrize("column", SUMMARY)
def test_a_hundredth_of_a_standard_error_is_seen(column):
    table = pd.DataFrame([[50.0, 1.0, 48.0, 52.0]], columns=SUMMARY)
    assert difference(table, table.assign(**{column: table[column] + 0.01}), SEARCH_ERROR, 0)
