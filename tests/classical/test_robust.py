"""Errors that suit the design: sandwiches, clusters and sampling weights."""

import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import optimize

import probreg as pr
from probreg.cli import main
from probreg.model.families import FAMILIES
from tests.model.families import test_contract as contract
from tests.support import allow_warnings


@pytest.fixture
def panel(table):
    return table.assign(state=[f"s{i // 6}" for i in range(240)], year=np.arange(240) % 31)


def classical(model, **errors):
    return (model.ols if isinstance(model, pr.LinearModel) else model.irls)(**errors)


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("cluster", [None, "state"])
def test_sampling_weights_match_statsmodels(panel, cluster):
    errors = {"cov_type": "HC1"}
    if cluster:
        errors = {"cov_type": "cluster", "cov_kwds": {"groups": pd.factorize(panel.state)[0]}}
    ours = pr.LinearModel("y ~ x + g", panel).ols(weights="w", cluster=cluster)
    theirs = smf.wls("y ~ x + g", panel, weights=panel.w).fit(**errors)
    assert_allclose(
        [ours.coef, ours.se], [theirs.params[ours.coef.index], theirs.bse[ours.coef.index]]
    )
    assert ours.nobs == 240 and ours.aic is None and ours.r2 == pytest.approx(theirs.rsquared)

    ours = pr.LogisticModel("hit ~ x", panel).irls(
        None if cluster else "HC0", weights="w", cluster=cluster
    )
    theirs = smf.glm("hit ~ x", panel, family=sm.families.Binomial(), var_weights=panel.w)
    theirs = theirs.fit(tol=1e-12, **errors)
    assert_allclose([ours.coef, ours.se], [theirs.params, theirs.bse], rtol=1e-6)


def test_averages_count_sampling_weights_at_any_scale(panel):
    fit, scaled = (
        pr.LogisticModel("hit ~ x * g", panel.assign(w=panel.w * scale)).irls(weights="w")
        for scale in (1, 1e-6)
    )
    assert_frame_equal(fit.effects(), scaled.effects())
    assert_frame_equal(fit.effects(), fit.effects(new=panel))
    by_hand = np.average(fit.predict(panel.assign(g="b")).estimate, weights=panel.w)
    assert fit.means("g").estimate.b == pytest.approx(by_hand)
    brier = np.average(fit.residuals() ** 2, weights=panel.w)
    assert fit.score().brier == pytest.approx(brier)
    with pytest.warns(pr.ProbregWarning, match="lack 'w'"):
        fit.effects(new=panel.drop(columns="w"))


@pytest.mark.parametrize("errors", [{"cov": "HC3"}, {"cluster": "state"}, {"weights": "w"}])
def test_frequencies_are_repeated_rows(panel, errors):
    counted = pr.Model("k ~ x", panel, "poisson", frequencies="f").irls(**errors)
    repeated = pr.Model("k ~ x", panel.loc[panel.index.repeat(panel.f)], "poisson").irls(**errors)
    assert_frame_equal(counted.summary(), repeated.summary())
    assert counted.nobs == repeated.nobs


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in FAMILIES if name != "linear"])
def test_every_familys_sandwich_comes_from_its_rows_scores(name):
    data = contract.rows(name)
    model = contract.model(name, data)
    plain, robust = model.irls(), model.irls("HC0")
    values = contract.everything(model.mle()).estimate

    def each_row(at):
        found = contract.scipy_distribution(name, data, pd.Series(at))
        if isinstance(found, np.ndarray):
            return np.log(found[np.arange(len(data)), data.y])
        return getattr(found, "logpmf", getattr(found, "logpdf", None))(data.y)

    scores, count = optimize.approx_fprime(values.to_numpy(), each_row, 1e-7), len(plain.coef)
    if name in ("student", "ordinal", "weibull", "beta", "beta_binomial"):
        hessian = sm.tools.numdiff.approx_hess3(values.to_numpy(), lambda at: each_row(at).sum())
        bread = np.linalg.inv(hessian)
    else:
        scores, bread = scores[:, :count], plain.cov.to_numpy()
        if name == "gamma":
            bread = bread * values.dispersion / plain.parameters.estimate.dispersion
    assert_allclose(robust.se, np.linalg.norm(scores @ bread, axis=0)[:count], rtol=1e-4)


@pytest.mark.slow
def test_clustered_intervals_cover_where_classical_ones_do_not():
    rng, runs, state = np.random.default_rng(0), 400, np.repeat(np.arange(40), 10)
    covered = []
    for _ in range(runs):
        x, noise = rng.normal(size=(2, 40))[:, state] + 0.5 * rng.normal(size=(2, 400))
        model = pr.LinearModel("y ~ x", {"x": x, "y": x + noise, "state": state})
        intervals = [fit.interval().loc["x"] for fit in (model.ols(cluster="state"), model.ols())]
        covered.append([ends.lower < 1 < ends.upper for ends in intervals])
    clustered, usual = np.mean(covered, axis=0)
    assert clustered == pytest.approx(0.95, abs=4 * np.sqrt(0.95 * 0.05 / runs)) and usual < 0.7


@allow_warnings
@pytest.mark.parametrize(
    "errors",
    [{"cov": "HC2"}, {"cluster": ["state", "g"]}, {"cluster": "year", "weights": "w"}],
    ids=str,
)
@pytest.mark.parametrize(("kind", "y"), [(pr.LinearModel, "y"), (pr.LogisticModel, "hit")])
def test_errors_carry_through(panel, kind, y, errors, tmp_path):
    panel.loc[5, ["x", "state", "w"]] = np.nan  # a row that is dropped needs no label
    fit = classical(kind(f"{y} ~ x + z", panel), **errors)
    on_dask = classical(kind(f"{y} ~ x + z", dd.from_pandas(panel, 7)), **errors)
    assert_frame_equal(on_dask.summary(), fit.summary())
    assert_frame_equal(on_dask.effects(new=panel), fit.effects())
    link = fit.predict({"x": [1], "z": [0]}, "link").iloc[0]
    assert_allclose(link, fit.contrast("Intercept + x").iloc[0][link.index])
    assert fit.test("x").p_value == pytest.approx(fit.summary().p_value.x, rel=1e-6)
    assert_allclose(fit.anova().p_value, fit.summary().p_value.iloc[1:], rtol=1e-6)
    for data in (False, True):
        fit.save(tmp_path / "fit.nc", data=data)
        loaded = pr.load(tmp_path / "fit.nc")
        assert str(loaded) == str(fit) and "Standard errors are" in str(fit)
        assert_frame_equal(loaded.effects(new=None if data else panel), fit.effects())


def test_a_two_way_covariance_that_is_not_positive_is_named_and_never_nan():
    """On a chequerboard, the residuals cancel within every row and every column."""
    a, b = np.indices((32, 32)).reshape(2, -1)
    noise = np.random.default_rng(0).normal(size=(2, len(a)))
    data = {"a": a, "b": b, "x": noise[0], "y": (-1.0) ** (a + b) + 0.1 * noise[1]}
    with pytest.warns(pr.ProbregWarning, match="not positive definite"):
        fit = pr.LinearModel("y ~ x", data).ols(cluster=["a", "b"])
    for table in (fit.summary(), fit.predict(), fit.cov, fit.effects().iloc[:, :4]):
        assert np.isfinite(table).all(axis=None)


def test_few_clusters_warn(panel):
    with pytest.warns(pr.ProbregWarning, match="only 3 clusters in 'g'"):
        fit = pr.LinearModel("y ~ x + z + w", panel).ols(cluster="g")
    with pytest.raises(pr.OptionError, match="too little to test 3"):
        fit.test(["x", "z", "w"])


@pytest.mark.parametrize(
    ("errors", "message"),
    [
        ({"cluster": "gap"}, "'gap', given as cluster=, is missing in row 8"),
        ({"weights": "gap"}, "'gap', given as weights=, is missing in row 8"),
        ({"cluster": "stat"}, "Did you mean 'state'"),
        ({"cluster": "one"}, "one cluster only"),
        ({"cluster": ["g", "state", "year"]}, "or list two"),
        ({"cluster": "state", "cov": "HC3"}, "does not go with"),
        ({"weights": "x"}, "cannot be negative"),
        ({"weights": "w", "cov": "classical"}, "need sandwich"),
        ({"cov": "HAC"}, "go together"),
        ({"lags": 3}, "go together"),
        ({"cov": "HAC", "lags": 240}, "from 0 to 239"),
    ],
)
def test_errors_that_cannot_be_honoured(panel, errors, message):
    panel = panel.assign(one=1, gap=panel.w.mask(panel.index == 7))
    with pytest.raises(pr.ProbregError, match=message):
        pr.LinearModel("y ~ z", panel).ols(**errors)


def test_a_pickle_holds_no_column_that_the_model_does_not_use(panel):
    fit = pr.LinearModel("y ~ x", panel.assign(name="confidential")).ols(cluster="state")
    assert b"confidential" not in pickle.dumps(fit)
    with pytest.raises(pr.DataError, match="Pass the table as new="):
        pickle.loads(pickle.dumps(fit)).effects(by="g")


@pytest.mark.parametrize(
    ("flags", "errors"),
    [
        ("--cluster state year --weights w", {"cluster": ["state", "year"], "weights": "w"}),
        ("--cov HAC --lags 3", {"cov": "HAC", "lags": 3}),
    ],
)
def test_the_command_line(panel, flags, errors, tmp_path, capsys):
    panel.to_csv(file := tmp_path / "panel.csv", index=False)
    assert main(["fit", str(file), "y ~ x", "--method", "ols", "--json", *flags.split()]) == 0
    expected = pr.LinearModel("y ~ x", panel).ols(**errors).se.to_dict()
    assert json.loads(capsys.readouterr().out)["se"] == pytest.approx(expected)
    assert main(["fit", str(file), "y ~ x", *flags.split()]) == 2
