"""Wherever size picks a route, both routes run on one input and give one answer.

A switch joins by a line in SWITCHES. Those of the samplers, whose draws differ, are beside them:
in tests/bayes and tests/multilevel.
"""

import functools
from unittest import mock

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

import probreg as pr
from probreg.numerics.rows import Block
from tests.multilevel.support import pupils
from tests.support import allow_warnings

pytestmark = allow_warnings
CROSSED = "y ~ x + (1 + x | school) + (1 | rater)"


def model(family, formula="y ~ x + z", rows=600, **options):
    return pr.Model(formula, pupils(family, rows=rows, slope_sd=0.5), family, **options)


def estimate(fit):
    return [fit.summary().iloc[:, :4], fit.parameters, fit.predict(), fit.effects(), fit.loglik]


def classical():
    linear, logistic = model("linear"), model("logistic")
    fits = [linear.ols(), linear.ols("HC3"), linear.ols(cluster="room"), logistic.irls("HC3")]
    fits += [logistic.firth(), model("multinomial").irls(cluster="room"), model("student").irls()]
    return [each for fit in fits for each in estimate(fit)]


def descent():
    return [model("logistic").gradient_descent().coef]


def observations():
    return [model(each).irls().predict(None, "observation") for each in ("gamma", "poisson")]


def peaks():
    return [*estimate(model("logistic").mle()), model("gamma").map().summary()]


def posterior(family="logistic"):
    fit = model(family).sample(200, seed=1)
    return [fit.draws, fit.predict(None, "observation"), fit.effects(), fit.loo().elpd]


@functools.cache
def drawn_once():
    """Other blocks may flip an axis of the proposal, which gives other draws of one posterior."""
    return model("logistic").sample(200, seed=1)


def questions():
    fit = drawn_once()
    return [fit.predict(None, "observation"), fit.effects(), fit.score(), fit.residuals()]


def multilevel():
    fits = model("linear", CROSSED).reml(), model("poisson", "y ~ x + (1 | school)").mle()
    return [each for fit in fits for each in (*estimate(fit), fit.group_effects())]


def group_sampler():
    with mock.patch("probreg.bayes.shortcuts.group_sampler.batches._MOST_WORK", -1):
        fit = model("linear", CROSSED).sample(100, seed=1)
    return [fit.draws, fit.group_effects().iloc[:, :4]]


def batches():
    """With one chain, each batch of z is still drawn in one piece."""
    fit = model("linear", "y ~ x + (1 | school)").sample(100, 1, seed=1)
    return [fit.draws, fit.group_effects().iloc[:, :4]]


def imputed():
    table = pupils(rows=300).assign(x=lambda t: t.x.mask(t.index % 5 == 0))
    with threadpool_limits(2):
        return [pr.LinearModel("y ~ x + z", table, missing=pr.Impute(4, seed=1)).ols().summary()]


def on_dask():
    parts = dd.from_pandas(pupils("logistic", rows=600), npartitions=5)
    return [pr.LogisticModel("y ~ x + z", parts).irls().summary()]


def separation():
    table = pupils("logistic", rows=600).assign(y=lambda t: t.y * (t.rater > 1))
    with pytest.raises(pr.SeparationError) as raised:
        pr.LogisticModel("y ~ x + C(rater, Treatment(5))", table).irls()
    return [["T.0" in term or "T.1" in term for term in raised.value.terms]]


SWITCHES = [
    ("inference.uncertainty.draws._CELLS_AT_ONCE", 5000, posterior),
    ("inference.by_rows._ENCODED_ROWS", 70, classical),
    ("numerics.psis._FACTORS_IN_A_LOG", 1, posterior),
    ("inference.uncertainty.wald._CELLS_AT_ONCE", 400_000, observations),
    ("bayes.scoring._AT_ONCE", 300, posterior),
    ("bayes.shortcuts.group_sampler.sampler._WORK_AT_ONCE", 1e5, group_sampler),
    ("bayes.shortcuts.group_sampler.batches._AT_ONCE", 300, batches),
    ("missing.completing._WORTH_THREADS", 0, imputed),
    ("classical.sandwich._ROWS_AT_ONCE", 70, classical),
    ("classical.irls._STEPS_BEFORE_DOUBT", 1, classical),
    ("classical.irls._TALL", 0, classical),
    ("classical.separation.by_newton._STEPS", 0, separation),
    ("classical.separation.by_programme._ROWS_PER_ROUND", 2, separation),
    ("model.families.logistic.TILE_ROWS", 100, posterior),
    ("model.families.poisson.TILE", 7, lambda: posterior("poisson")),
    ("model.families.probit._SERIES_ERROR", 0.0, lambda: posterior("probit")),
    ("numerics.simd._FEWEST", 10**9, posterior),
    ("numerics.sparse.effects._CELLS_AT_ONCE", 100, multilevel),
    ("data.columns.dask_parts._FAN_IN", 2, on_dask),
]


def assert_same(ours, theirs):
    """Searches stop within 1e-5 standard errors of their peak, so rounding may move them so far."""
    for one, other in zip(ours, theirs, strict=True):
        assert_allclose(np.asarray(one, float), np.asarray(other, float), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("name", "value", "answers"), SWITCHES, ids=[s[0] for s in SWITCHES])
def test_both_sides_of_a_switch_agree(name, value, answers, monkeypatch):
    usual = answers()
    monkeypatch.setattr(f"probreg.{name}", value)
    assert_same(answers(), usual)


@pytest.mark.parametrize("answers", [classical, descent, peaks, questions, multilevel])
def test_many_blocks_of_rows_agree_with_one(answers, monkeypatch):
    usual, split = answers(), Block.split
    monkeypatch.setattr(Block, "split", lambda block, size: split(block, min(size, 170)))
    assert_same(answers(), usual)


@pytest.mark.parametrize(("most", "blamed"), [(60, ["x"]), (0, ["x", "z"])])
def test_complete_separation_is_found_whether_or_not_it_is_narrowed(most, blamed, monkeypatch):
    monkeypatch.setattr("probreg.classical.separation.find._MOST_COLUMNS_TO_NARROW", most)
    with pytest.raises(pr.SeparationError, match="Complete") as raised:
        pr.LogisticModel("y ~ x + z", pupils().assign(y=lambda t: t.x > 0)).irls()
    assert raised.value.terms == blamed
