"""Predictions, effects, scores and LOO."""

from contextlib import nullcontext

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit
from sklearn import metrics

import probreg as pr
from probreg.compat.arviz import OLD, az


def fitted(model, method):
    return model.sample(seed=1) if method == "sample" else getattr(model, method)()


@pytest.mark.parametrize("method", ["mle", "sample"])
@pytest.mark.parametrize("kind", ["mean", "link", "observation"])
def test_a_row_gets_one_answer_alone_or_in_a_batch(table, method, kind):
    models = [
        pr.LinearModel("y ~ scale(x) * g + cr(z, df=3)", table, offset="off", precisions="w"),
        pr.LogisticModel("k ~ scale(x) * g", table, offset="off", trials="n"),
    ]
    for fit in (fitted(model, method) for model in models):
        batch = table.iloc[::-1, ::-1].set_axis(table.index.map("r{}".format))
        batch.loc["r3", "x"] = np.nan
        answers = fit.predict(batch, kind)
        assert answers.index.equals(batch.index) and answers.loc["r3"].isna().all()
        assert answers.equals(fit.predict(batch, kind))
        assert_allclose(fit.predict(batch.loc[["r7"]], kind), answers.loc[["r7"]])
        assert_allclose(fit.predict(None, kind).iloc[-1], answers.iloc[0])
        assert fit.predict(batch.head(0), kind).shape == (0, 3)


def test_new_rows_that_cannot_be_predicted(table):
    fit = pr.LinearModel("y ~ x + g", table, offset="off", precisions="w").ols()
    for change, kind, message in [
        (table.drop(columns="x"), "mean", "no column 'x'"),
        (table.drop(columns="off"), "mean", "no column 'off'"),
        (table.drop(columns="w"), "observation", "no column 'w'"),
        (table.assign(g="B"), "mean", "'g' has the level 'B'.*Did you mean 'b'"),
        (table.assign(w=0), "observation", "'w' has 0"),
        (table.assign(x="far"), "mean", "'x' has 'far'"),
    ]:
        with pytest.raises(pr.DataError, match=message):
            fit.predict(change, kind)


def test_logistic_intervals_match_statsmodels(table):
    fit, peer = (
        pr.LogisticModel("hit ~ x * g", table).irls(),
        smf.logit("hit ~ x * g", table).fit(disp=0),
    )
    expected = peer.get_prediction(table).summary_frame(alpha=0.1)
    assert_allclose(fit.predict(level=0.9), expected.drop(columns="se"), rtol=1e-6)
    odds = fit.summary(exponentiate=True)
    assert_allclose(odds[["lower", "upper"]], np.exp(peer.conf_int().loc[odds.index]), rtol=1e-6)


def test_posterior_predictions_summarise_their_draws(table):
    posterior = pr.LogisticModel("k ~ x", table.assign(n=table.n * 9), trials="n").sample(seed=1)
    new = pd.DataFrame({"x": [-1.0, 2.0], "n": [1, 400]})
    by_hand = expit(posterior.draws.to_numpy() @ [[1, 1], new.x])
    assert_allclose(posterior.predict_draws(new), by_hand)
    expected = [by_hand.mean(axis=0), *np.quantile(by_hand, [0.1, 0.9], axis=0)]
    assert_allclose(posterior.predict(new, level=0.8).T, expected)
    cdf = stats.binom.cdf(np.arange(401)[:, None], 400, by_hand[:, 1]).mean(axis=1)
    counts = posterior.predict(new, "observation").loc[1]
    assert counts.tolist() == pytest.approx(
        [400 * by_hand[:, 1].mean(), *np.searchsorted(cdf, [0.025, 0.975])]
    )
    assert posterior.predict_draws(new, "observation", seed=1)[1].mean() == pytest.approx(
        counts.estimate, rel=0.02
    )


@pytest.mark.slow
@pytest.mark.parametrize("method", ["ols", "sample"])
def test_held_out_intervals_cover(method):
    rng, inside = np.random.default_rng(0), []
    for _ in range(200):
        data = pd.DataFrame({"x": rng.normal(size=60), "w": rng.uniform(0.3, 3, 60)})
        data["y"] = 1 + data.x + rng.normal(size=60) / np.sqrt(data.w)
        ends = fitted(pr.LinearModel("y ~ x", data[:20], precisions="w"), method).predict(
            data[20:], "observation"
        )
        inside.append(data.y[20:].between(ends.lower, ends.upper).mean())
    assert abs(np.mean(inside) - 0.95) < 4 * stats.sem(inside)


def test_back_transform(table):
    model = pr.LinearModel("log(price) ~ x", table)
    fit, posterior = model.ols(), model.sample(seed=1)
    mean = np.exp(fit.predict().estimate + fit.sigma**2 / 2)
    assert_allclose(fit.predict(back_transform=True).estimate, mean)
    rmse = metrics.root_mean_squared_error(table.price, mean)
    assert_allclose(
        fit.score(table, back_transform=True), [rmse, metrics.r2_score(table.price, mean)]
    )
    logged, back = (fit.predict(None, "observation", back_transform=b) for b in (False, True))
    assert_allclose(back[["lower", "upper"]], np.exp(logged[["lower", "upper"]]))
    draws = posterior.draws
    expected = np.exp(draws.Intercept + draws.x + draws.sigma**2 / 2).mean()
    assert posterior.predict({"x": [1]}, back_transform=True).estimate[0] == pytest.approx(expected)
    in_tens = pr.LinearModel("log10(price) ~ x", table).ols()
    assert_allclose(in_tens.predict(back_transform=True), fit.predict(back_transform=True))
    with pytest.raises(pr.OptionError, match="log"):
        pr.LinearModel("price ~ x", table).ols().predict(back_transform=True)


@pytest.mark.parametrize("method", ["mle", "sample"])
@pytest.mark.parametrize("response", ["y", "hit", "log(price)"])
def test_effects_are_differences_of_predictions(table, method, response):
    kind = pr.LogisticModel if response == "hit" else pr.LinearModel
    fit = fitted(kind(f"{response} ~ x * g + bs(z, df=4) + I(x**2)", table, offset="off"), method)
    back = response.startswith("log")
    effects = pd.concat([fit.effects(v, back_transform=back) for v in (None, {"x": (0, 2)})])
    changes = [("x", *table.x.quantile([0.25, 0.75])), ("g", "a", "b"), ("g", "a", "c")]
    changes += [("z", *table.z.quantile([0.25, 0.75])), ("x", 0, 2)]
    for (name, row), (expected, *ends) in zip(effects.iterrows(), changes, strict=True):
        low, high = (
            fit.predict(table.assign(**{name: v}), back_transform=back).estimate for v in ends
        )
        assert name == expected and row.estimate == pytest.approx((high - low).mean())
        assert row.lower < row.estimate < row.upper


def test_effect_intervals(table):
    fit = pr.LinearModel("y ~ x + g", table).ols()
    assert_allclose(
        fit.effects({"x": (0, 1)}).iloc[0, :4].tolist(), fit.summary().loc["x"].iloc[:4]
    )
    data = table.assign(d=(table.z > 5) * 1)
    peer = smf.logit("hit ~ x + d", data).fit(disp=0).get_margeff(dummy=True)
    effect = pr.LogisticModel("hit ~ x + d", data).irls().effects(["d"]).loc["d"]
    assert_allclose([effect.estimate, effect.se], [peer.margeff[1], peer.margeff_se[1]], rtol=1e-6)
    with pytest.raises(pr.DataError, match="'z' is not a column"):
        fit.effects(["z"])


def test_scores_match_scikit_learn(table):
    train, test = table[:140], table[140:]
    linear, logistic = (
        pr.LinearModel("y ~ x", train).ols(),
        pr.LogisticModel("hit ~ n + g", train).irls(),
    )
    mean, p = linear.predict(test).estimate, logistic.predict(test).estimate
    expected = metrics.root_mean_squared_error(test.y, mean), metrics.r2_score(test.y, mean)
    assert_allclose(linear.score(test), expected)
    shift = sm.GLM(test.hit, np.ones(100), sm.families.Binomial(), offset=logit(p)).fit().params
    slope = sm.Logit(test.hit, sm.add_constant(logit(p))).fit(disp=0).params
    scorers = metrics.log_loss, metrics.brier_score_loss, metrics.roc_auc_score
    expected = [*(scorer(test.hit, p) for scorer in scorers), shift.iloc[0], slope.iloc[1]]
    assert_allclose(logistic.score(test), expected, rtol=1e-6)


def test_residuals_match_statsmodels(table):
    fit = pr.LogisticModel("k ~ x", table, trials="n").irls()
    peer = smf.glm("k + I(n - k) ~ x", table, family=sm.families.Binomial()).fit()
    assert_allclose(fit.residuals(), table.k / table.n - peer.fittedvalues, atol=1e-8)
    assert_allclose(fit.residuals(kind="pearson"), peer.resid_pearson, atol=1e-7)
    assert_allclose(fit.residuals(kind="deviance"), peer.resid_deviance, atol=1e-7)


def test_loo_matches_the_exact_answer_under_flat_priors(table):
    """Left out, a row has a Student-t density with n - p - 2 degrees of freedom."""
    flat = pr.Priors(pr.Flat(), pr.Flat(), pr.Flat())
    loo = pr.LinearModel("y ~ x + z", table, priors=flat).sample(seed=1).loo()
    peer = smf.ols("y ~ x + z", table).fit()
    free, df = 1 - peer.get_influence().hat_matrix_diag, len(table) - 5
    scale = np.sqrt((peer.ssr - peer.resid**2 / free) / df / free)
    assert loo.elpd == pytest.approx(stats.t.logpdf(peer.resid / free, df, 0, scale).sum(), abs=0.2)


def test_arvizs_own_loo_and_ppc_accept_the_idata(table):
    posterior = pr.LinearModel("y ~ x", table, frequencies="f").sample(seed=1)
    idata = posterior.to_arviz(log_likelihood=True, posterior_predictive=True)
    theirs = az.loo(idata)
    assert posterior.loo().elpd == pytest.approx(theirs.elpd_loo if OLD else theirs.elpd, abs=0.02)
    assert posterior.loo().se == pytest.approx(theirs.se, rel=0.01)
    assert az.plot_ppc(idata, num_pp_samples=5) if OLD else az.plot_ppc_dist(idata, num_samples=5)


def test_loo_names_influential_rows(table):
    data = table.head(30).rename(index={4: "odd one"})
    data.loc["odd one", ["x", "y"]] = 12, -20
    with pytest.warns(pr.ProbregWarning, match="Pareto k.*'odd one'"):
        assert pr.LinearModel("y ~ x", data).sample(seed=1).loo().pareto_k.idxmax() == "odd one"


@pytest.mark.filterwarnings("ignore:LOO of .raw. is unreliable", "ignore:LOO is unreliable")
def test_compare_loo(table):
    def posterior(formula, data=table):
        return pr.LinearModel(formula, data).sample(seed=1)

    raw, logged = posterior("price ~ x + z"), posterior("log(price) ~ x + z")
    ranking = pr.compare_loo({"raw": raw, "log": logged})
    assert list(ranking.index) == ["log", "raw"]
    assert ranking.elpd["log"] == pytest.approx(logged.loo().elpd - np.log(table.price).sum())
    gaps = raw.loo().pointwise - logged.loo().pointwise + np.log(table.price)
    assert_allclose(
        ranking.loc["raw", ["elpd_diff", "se_diff"]], [gaps.sum(), gaps.std() * 240**0.5]
    )
    for other in (
        posterior("y ~ x"),
        posterior("price ~ x", table[1:]),
        posterior("sqrt(price) ~ x"),
    ):
        with pytest.raises(pr.DataError, match="different"):
            pr.compare_loo({"raw": raw, "other": other})


def test_the_effect_of_adding_to_every_row(table):
    fit = pr.LogisticModel("hit ~ x + log(z)", table).irls()
    by_hand = fit.predict(table.assign(z=table.z + 2)).estimate - fit.predict().estimate
    assert fit.effects({"z": 2}).estimate.z == pytest.approx(by_hand.mean())
    with pytest.raises(pr.DataError, match="'z' cannot be set to 0"):
        fit.effects({"z": (0, 1)})


def test_a_back_transformed_mean_that_a_few_draws_decide_warns():
    model = pr.LinearModel("log(y) ~ x", {"x": [1, 2, 3, 4, 5], "y": [2, 9, 4, 30, 12]})
    with pytest.warns(pr.ProbregWarning, match="a few draws"):
        model.sample(seed=1).predict(back_transform=True)


@pytest.mark.filterwarnings("ignore:The effective sample size", "ignore:The chains disagree")
@pytest.mark.parametrize(("draws", "limit"), [(100, 0.5), (1000, 2 / 3), (4000, 0.7)])
def test_the_limit_on_pareto_k_follows_the_draws(table, draws, limit, monkeypatch):
    def scores(loglik, tail, with_ties):
        return loglik.mean(axis=1), loglik.mean(axis=1), np.full(len(loglik), 0.68)

    monkeypatch.setattr("probreg.numerics.psis.scores", scores)
    posterior = pr.LinearModel("y ~ x", table).sample(draws // 2, 2, seed=1)
    with pytest.warns(pr.ProbregWarning, match="Pareto k") if limit < 0.68 else nullcontext():
        assert posterior.loo().pareto_k_limit == pytest.approx(limit)
    assert posterior.plot("loo").axes[0].lines[0].get_ydata()[0] == pytest.approx(limit)


def test_far_extrapolation_warns(table, tmp_path):
    model, far = pr.LogisticModel("hit ~ x + log(z) + C(f)", table), table.assign(z=table.z * 1000)
    fit, posterior = model.irls(), model.sample(seed=1)
    fit.save(tmp_path / "fit.nc")
    on_dask = pr.LogisticModel("hit ~ z", dd.from_pandas(table, 3)).irls()
    span = f"{table.z.min():g} to {table.z.max():g}"
    for call in (
        lambda: fit.predict(far),
        lambda: fit.classify(far),
        lambda: fit.score(far),
        lambda: fit.effects({"z": (1, 9000)}),
        lambda: fit.effects({"z": 9000}),
        lambda: posterior.predict_draws(far),
        lambda: pr.load(tmp_path / "fit.nc").predict(far),
        lambda: on_dask.predict(dd.from_pandas(far, 1)).compute(),
    ):
        with pytest.warns(pr.ProbregWarning, match=f"'z'.*far outside the {span}"):
            call()
    assert fit.predict(table.assign(z=table.z + 8)).notna().all(axis=None)  # and no warning


def test_a_far_ratio_of_columns_that_are_each_in_range_warns(table):
    fit = pr.LinearModel("y ~ I(x / w)", table.assign(x=table.w * table.z / 100 + table.w)).ols()
    with pytest.warns(pr.ProbregWarning, match="far outside"):
        fit.predict({"x": [3.0], "w": [0.6]})
