"""A Dask table gives the fits of the same table in memory."""

import os
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import probreg as pr
from tests.support import allow_warnings

pytestmark = allow_warnings
TERMS = "scale(x) * g + poly(z, 2) + cr(w, knots=[1.5]) + C(f)"


def in_parts(frame):
    """Seven partitions, one of them empty."""
    cuts = [0, 30, 30, 90, 140, 150, 200, len(frame)]
    return dd.from_map(lambda a, b: frame.iloc[a:b], cuts[:-1], cuts[1:], meta=frame.head(0))


@pytest.fixture
def gappy(table):
    table.loc[225:, "g"] = "Last only"
    table.loc[140:149, "g"] = None  # a whole partition
    table.loc[[3, 100], "x"], table.loc[50, "off"] = np.nan, np.nan
    return table


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "response", "weight"),
    [(pr.LinearModel, "y", {"precisions": "w"}), (pr.LogisticModel, "k", {"trials": "n"})],
)
def test_seven_partitions_give_the_same_answers(gappy, kind, response, weight, tmp_path):
    options = {"offset": "off", "frequencies": "f", **weight}
    lazy, eager = (kind(f"{response} ~ {TERMS}", t, **options) for t in (in_parts(gappy), gappy))
    ours, expected = lazy.compare(seed=1), eager.compare(seed=2)
    assert lazy.terms == eager.terms and list(ours.fits) == list(expected.fits)
    for method, fit in expected.fits.items():
        tolerance = {"posterior": 4.5 * np.sqrt(2 / 2000), "mle": 1e-4, "map": 1e-4}.get(
            method, 1e-7
        )
        assert (abs(ours.fits[method].coef - fit.coef) < tolerance * fit.se).all()
        assert_allclose(ours.fits[method].se, fit.se, rtol=tolerance)
        assert ours.fits[method].warnings == fit.warnings and ours.fits[method].nobs == fit.nobs
    ours.report(tmp_path / "report.html")
    assert "Dropped 13 of 240" in (tmp_path / "report.html").read_text()
    assert str(pickle.loads(pickle.dumps(ours))) == str(ours)


def test_predictions_are_lazy(gappy):
    fit = pr.LinearModel("y ~ x + g", in_parts(gappy)).ols()
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed too early")):
        lazy = fit.predict(in_parts(gappy), "observation")
    assert_allclose(lazy.compute(), fit.predict(gappy, "observation"))


def test_collinearity_and_separation(table):
    with pytest.raises(pr.CollinearityError):
        pr.LinearModel("y ~ x + I(2 * x)", in_parts(table)).ols()
    model = pr.LogisticModel(
        "hit ~ x + g", in_parts(table.assign(hit=table.hit * (table.g != "c")))
    )
    with pytest.raises(pr.SeparationError) as error:
        model.irls()
    assert error.value.terms == ["g[T.c]"] and model.sample(seed=1).sampler == "independence"


def test_nothing_gathers_the_table_unasked(table, monkeypatch):
    model = pr.LogisticModel("hit ~ x", in_parts(table))
    posterior = model.sample(seed=1)
    monkeypatch.setattr("probreg.limits.GATHERED_CELLS", 100)
    for member in (model.to_pymc, model.gradient_descent, posterior.loo, posterior.predict,
                   posterior.effects, lambda: model.sample(sampler="nuts")):  # fmt: skip
        with pytest.raises(pr.DataError, match=r"compute\(\)"):
            member()
    with pytest.raises(pr.DataError, match=r"bs\(z, df=5\).*knots="):
        pr.LinearModel("y ~ bs(z, df=5)", in_parts(table))


def test_the_documented_number_of_passes(table):
    passes = []

    def counting(graph, keys, **_):
        passes.append(keys)
        return dask.get(graph, keys)

    def count(call):
        passes.clear()
        with dask.config.set(scheduler=counting):
            return call(), len(passes)

    linear, building = count(lambda: pr.LinearModel("y ~ x", in_parts(table)))
    assert building == 2 and count(linear.ols)[1] <= 3 and count(linear.sample)[1] == 2


def test_the_progress_bar_counts_partitions(table, monkeypatch):
    ticks = []
    monkeypatch.setattr("probreg.progress._Bar.update", lambda bar, step=1: ticks.append(step))
    pr.LinearModel("y ~ x", in_parts(table))
    assert sum(ticks) == 2 * 7


def test_a_level_without_events_is_named(gappy):
    gappy.loc[225:, "hit"] = 0
    with pytest.raises(pr.SeparationError, match="'g' has no events at 'Last only'"):
        pr.LogisticModel("hit ~ x + g + C(f)", in_parts(gappy)).irls()


def test_an_unreadable_partition_is_named(table, tmp_path):
    dd.from_pandas(table, npartitions=4).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    (tmp_path / "part.2.parquet").write_bytes(b"not parquet")
    with pytest.raises(pr.DataError, match=r"Partition 2|part\.2\.parquet"):
        pr.LinearModel("y ~ x", lazy).ols()


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_answer(table, tmp_path):
    armed = tmp_path / "armed"

    def fragile(part):
        if part.index[0] == 120 and armed.exists():
            armed.unlink()
            os._exit(1)
        return part

    lazy = dd.from_pandas(table, npartitions=4).map_partitions(fragile, meta=table.head(0))
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster):
        model = pr.LogisticModel("hit ~ x + g", lazy)
        armed.touch()
        fit, posterior = model.irls(), model.sample(seed=1)
    expected = pr.LogisticModel("hit ~ x + g", pd.DataFrame(table))
    assert not armed.exists()
    assert_allclose(fit.coef, expected.irls().coef)
    assert_allclose(posterior.draws, model.sample(seed=1).draws)
