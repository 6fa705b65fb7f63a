"""The values that fill the gaps, and the intervals that they lead to."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import probreg as pr
from benchmarks.imputation import SCENARIOS, covered, whole, with_gaps
from benchmarks.workloads import respond
from probreg.api.model import problem_of
from probreg.cli import main
from probreg.missing.plan import Plan
from tests.support import allow_warnings


def table(scenario="plain", rows=400):
    rng = np.random.default_rng(2)
    return with_gaps(whole(SCENARIOS[scenario], "linear", rng, rows), "x", rng)


def draws_of(model, name):
    """Completions by gaps."""
    problem = problem_of(model)
    values, labels = (
        problem.completions.filled[name].values,
        problem.design.table.columns[name].labels,
    )
    return values if labels is None else np.array(labels)[values]


def holes(data, *names, share=0.25):
    rng = np.random.default_rng(3)
    return data.assign(**{name: data[name].mask(rng.random(len(data)) < share) for name in names})


@allow_warnings
@pytest.mark.parametrize("terms", ["x + z", "x * z"])
def test_values_are_plausible_and_keep_their_distribution(terms):
    rng, data = (
        np.random.default_rng(0),
        whole(SCENARIOS["plain"], "linear", np.random.default_rng(1), 1000),
    )
    data = data.assign(
        count=rng.poisson(np.exp(data.z)),
        spent=data.w * (rng.random(1000) < 0.6),
        percent=100 * rng.beta(12, 2, 1000),
        flag=pd.array(data.z + rng.normal(size=1000) > 0, dtype="boolean"),
        rating=pd.cut(data.x + rng.normal(size=1000), [-9, -1, 0, 1, 9], labels=[*"dcba"]),
        price=[f"${value:,.2f}" for value in 1000 * data.w * rng.lognormal(size=1000)],
    )
    names = ["count", "spent", "percent", "flag", "rating", "g", "price"]
    formula = f"y ~ {terms} + count + spent + percent + flag + rating + g + log(number(price, '$'))"
    model = pr.Model(formula, holes(data, *names), missing=pr.Impute(4, seed=1))
    count, spent, percent = (draws_of(model, name) for name in names[:3])
    assert count.min() == 0 and np.all(count == count.round())
    assert spent.min() == 0 and abs(np.mean(spent == 0) - 0.4) < 0.1
    assert percent.max() <= 100 and draws_of(model, "price").min() > 0
    for name in "flag", "rating", "g":
        shares = pd.Series(draws_of(model, name).ravel()).value_counts(normalize=True)
        expected = data[name].value_counts(normalize=True).to_dict()
        assert shares.to_dict() == pytest.approx(expected, abs=0.1)
    assert model.ols().nobs == 1000


def test_where_every_predictor_is_a_factor_a_cell_keeps_all_its_donors():
    data = table(rows=1200).assign(y=lambda t: t.y > 0).dropna()
    model = pr.LogisticModel("y ~ x + g", holes(data, "x"), missing=pr.Impute(20, seed=1))
    assert model.irls().summary().fmi["x"] < 0.45  # a quarter is missing; matching gives two thirds
    assert len(np.unique(draws_of(model, "x")[0])) > 120


@allow_warnings
def test_the_table_is_unchanged_and_a_seed_repeats_in_any_units():
    data = table().set_index(np.arange(400) // 2)
    before = data.copy(deep=True)

    def fit(data, seed):
        return pr.LinearModel("y ~ x + z", data, missing=pr.Impute(5, seed=seed)).ols()

    assert_frame_equal(fit(data, 1).summary(), fit(data, 1).summary())
    assert fit(data, 1).coef["x"] != fit(data, 2).coef["x"]
    rescaled = fit(data.assign(x=1e6 * data.x, z=data.z + 1e4), 1)
    assert_allclose(
        rescaled.summary().loc["x"].iloc[:4] * 1e6,
        fit(data, 1).summary().loc["x"].iloc[:4],
        rtol=1e-6,
    )
    assert_frame_equal(data, before)


@allow_warnings
@pytest.mark.slow
def test_both_routes_give_one_answer_to_a_plain_model(monkeypatch):
    def fit():
        return pr.LinearModel("y ~ x + z", table(), missing=pr.Impute(40, seed=1)).ols().summary()

    direct = fit()
    monkeypatch.setattr(Plan, "is_weighed", True)
    weighed, error = fit(), 4 * np.sqrt(2 / 40)
    assert np.all(
        np.abs(weighed.estimate - direct.estimate) < error * np.sqrt(direct.fmi) * direct.se
    )
    assert np.all(np.abs(weighed.se / direct.se - 1) < error * direct.fmi)


@allow_warnings
@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("poisson", {"exposure": "w"}), ("negative_binomial", {"zeros": "hurdle"}), ("student", {}),
        ("weibull", {"observed": "seen"}), ("gamma", {}), ("beta", {}), ("ordinal", {}),
        ("multinomial", {}), ("beta_binomial", {"trials": "n"}), ("linear", {"floor": -1.0}),
    ],
)  # fmt: skip
@pytest.mark.slow
def test_every_kind_of_response_keeps_its_product(family, options):
    rng = np.random.default_rng(4)
    data = whole(SCENARIOS["plain"], "linear", rng, 800).assign(n=10, seen=rng.random(800) < 0.8)
    data["w"] = rng.uniform(0.5, 2, 800)
    eta = 0.5 * data.x + 0.5 * data.x * data.z + np.log(data.w) * ("exposure" in options)
    data["y"] = np.maximum(respond(family, eta.to_numpy(), rng), options.get("floor", -np.inf))
    full = pr.Model("y ~ x * z", data, family, **options).irls()
    model = pr.Model(
        "y ~ x * z", holes(data, "x", "y"), family, missing=pr.Impute(4, seed=1), **options
    )
    fit = model.irls()
    keeps_all = options.keys().isdisjoint({"observed", "trials", "floor"})
    assert (fit.nobs == 800) == keeps_all
    assert np.abs((fit.coef - full.coef) / fit.se).max() < 3.5


def test_an_auxiliary_column_restores_what_only_it_knows():
    data = whole(SCENARIOS["plain"], "linear", np.random.default_rng(5), 2000)
    data["proxy"] = data.y + np.random.default_rng(6).normal(0, 0.3, 2000)
    is_gap = np.random.default_rng(7).random(2000) < 0.7 * (data.proxy > 0)
    gaps = data.assign(y=data.y.mask(is_gap))
    fit = pr.Model("y ~ 1", gaps, missing=pr.Impute(auxiliary="proxy", seed=1)).ols()
    assert (
        abs(fit.coef.item() - data.y.mean())
        < fit.se.item()
        < abs(gaps.y.mean() - data.y.mean()) / 8
    )


def test_a_column_of_whole_groups_gets_one_value_in_each():
    data = whole(SCENARIOS["groups"], "linear", np.random.default_rng(8))
    data["size"] = np.random.default_rng(9).normal(size=50)[data.site]
    gaps = holes(data.assign(size=data["size"].mask(data.site < 8)), "size")
    model = pr.Model("y ~ x + size + (1 | site)", gaps, missing=pr.Impute(3, seed=1))
    filled = data[gaps["size"].isna()].assign(drawn=draws_of(model, "size")[1])
    assert (filled.groupby("site").drawn.nunique() == 1).all()
    assert_allclose(*filled.loc[filled.site >= 8, ["size", "drawn"]].T.to_numpy())
    with pytest.warns(pr.ProbregWarning, match="'size' is imputed without regard to its product"):
        pr.Model("y ~ x * size + (1 | site)", gaps, missing=pr.Impute(2, seed=1))


@allow_warnings
def test_columns_that_are_missing_together_do_not_hold_each_other():
    def fit(auxiliary):
        data = table().assign(again=lambda t: (100 * t.x).round())
        return pr.Model("y ~ x + z", data, missing=pr.Impute(20, auxiliary, seed=1)).ols()

    plain = fit([])
    assert abs(fit(["again"]).coef["x"] - plain.coef["x"]) < 4 * np.sqrt(2 / 20) * plain.se["x"]


@pytest.mark.filterwarnings("ignore:.*too few|.*outside the range")
def test_rows_unlike_any_that_were_observed_are_warned_of():
    data = table().dropna()
    with pytest.warns(pr.ProbregWarning, match="'y' is never observed where 'g' is 'c'"):
        model = pr.Model("y ~ x + g", data.assign(y=data.y.mask(data.g == "c")), missing="impute")
    assert model.ols().summary().fmi["g[T.c]"] > 0.9
    with pytest.warns(pr.ProbregWarning, match="never observed where 'z' is below"):
        model = pr.Model("y ~ z", data.assign(y=data.y.mask(data.z < 0)), missing="impute")


@allow_warnings
@pytest.mark.parametrize("method", ["reml", "mle"])
@pytest.mark.slow
def test_groups_may_have_no_complete_row(method, tmp_path):
    data = table("groups")
    data = data.assign(y=data.y.mask(data.site < 4), z=data.z.mask(data.site > 36))
    fit = getattr(pr.Model("y ~ x + z + (1 | site)", data, missing=pr.Impute(3, seed=1)), method)()
    assert fit.check().ran
    fit.report(tmp_path / "report.html")
    assert f"{len(data.dropna())} complete rows" in (tmp_path / "report.html").read_text()


def test_warnings_say_when_to_impute_and_how_often():
    with pytest.warns(pr.ProbregWarning, match='missing="impute"'):
        pr.Model("y ~ x", table())
    with pytest.warns(pr.ProbregWarning, match=r"'x' in \d+\.$"):
        pr.Model("y ~ x", holes(table().dropna(), "x", share=0.05))
    with pytest.warns(pr.ProbregWarning, match="4 imputations are too few"):
        pr.Model(
            "y ~ x + z", holes(table(), "x", "z", share=0.5), missing=pr.Impute(4, seed=1)
        ).ols()
    assert pr.Model("y ~ z", table(), missing="impute").ols().aic  # which has nothing to impute


@pytest.mark.filterwarnings("ignore:.*never observed")
def test_values_that_belong_outside_the_observed_range_are_warned_of():
    data = table().dropna().assign(y=lambda t: t.z + t.x / 20)
    with pytest.warns(pr.ProbregWarning, match="outside the range"):
        pr.Model("y ~ z", data.assign(y=data.y.mask(data.z > 0)), missing="impute")


@allow_warnings
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (
            lambda t: pr.Model("y ~ x + z", t.assign(z=np.nan), missing="impute"),
            "'z' has no values",
        ),
        (
            lambda t: pr.Model("y ~ x + (1 | site)", holes(t, "site"), missing="impute"),
            "'site' gives the groups",
        ),
        (
            lambda t: pr.Model("y ~ x", holes(t, "w"), precisions="w", missing="impute"),
            "'w' is given as precisions",
        ),
        (
            lambda t: pr.Model("y ~ x", holes(t, "site"), missing="impute").ols(cluster="site"),
            "'site', given as cluster",
        ),
        (
            lambda t: pr.Model("y ~ x", holes(t, "w"), missing="impute").ols(weights="w"),
            "'w', given as weights",
        ),
        (
            lambda t: pr.Model("y ~ x", t.assign(f=2), frequencies="f", missing="impute"),
            "Repeat the rows",
        ),
        (
            lambda t: pr.Model("y ~ x", t, missing=pr.Impute(auxiliary=["zz"])),
            "no column 'zz'.*auxiliary",
        ),
        (lambda t: pr.Model("y ~ x", t, missing="imputed"), "'impute'"),
        (lambda t: pr.Impute(1), "m=1"),
        (lambda t: pr.Impute(auxiliary=3), "must name columns"),
    ],
)
def test_bad_input_is_refused(make, words):
    with pytest.raises(pr.ProbregError, match=words):
        make(table())


def test_dask_is_refused():
    dask = pytest.importorskip("dask.dataframe")
    with pytest.raises(pr.DataError, match="compute"):
        pr.Model("y ~ x", dask.from_pandas(table(), 2), missing="impute")


@allow_warnings
def test_arrays_and_the_command_line_give_the_same_fit(tmp_path, capsys):
    data, missing = table(), pr.Impute(5, seed=3)
    fit = pr.Model("y ~ x + z", data, missing=missing).ols()
    of_arrays = pr.LinearModel.from_arrays(
        data[["x", "z"]].to_numpy(), data.y, missing=missing
    ).ols()
    assert_allclose(of_arrays.coef, fit.coef)
    data.to_csv(path := tmp_path / "data.csv", index=False)
    flags = "--method", "ols", "--impute", "5", "--seed", "3", "--json"
    assert main(["fit", str(path), "y ~ x + z", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["coef"] == pytest.approx(fit.coef.to_dict())


@pytest.mark.slow
@allow_warnings
@pytest.mark.parametrize(
    ("name", "family", "tables"),
    [
        ("plain", "linear", 200), ("plain", "logistic", 200), ("factor", "linear", 100),
        ("skewed", "linear", 50), ("product", "logistic", 50), ("groups", "linear", 25),
    ],
)  # fmt: skip
def test_intervals_cover_where_complete_rows_fail(name, family, tables):
    """`python -m benchmarks.imputation` has the long runs."""
    pooled, dropped = np.mean([covered(name, family, seed, m=5) for seed in range(tables)], axis=0)
    fewest, most = np.array(stats.binom.interval(0.999, tables, 0.95)) / tables
    assert fewest <= pooled[1].min() and pooled[1].max() <= most
    assert np.abs(pooled[0]).max() < 4 / np.sqrt(tables) < np.abs(dropped[0]).max()
