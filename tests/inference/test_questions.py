"""Tests, contrasts, means and effects."""

import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import probreg as pr
from probreg.model.families import FAMILIES
from tests.model.families import test_contract as contract
from tests.support import least_ess


def test_a_term_a_spline_and_restrictions_are_tested_as_nested_models_are(table):
    def ols(terms):
        return pr.LinearModel(f"y ~ {terms}", table).ols()

    big = ols("cr(z, df=3) + g + x")
    for hypotheses, small in [
        ("g", "cr(z, df=3) + x"),
        ("z", "g + x"),
        ("cr(z,df=3)", "g + x"),
        (["g[T.b] = `g[T.c]`", "x = 0"], "cr(z, df=3) + I(g == 'a')"),
        (["g[T.b] = g[T.c] = 0", "g"], "cr(z, df=3) + x"),
    ]:
        less = ols(small)
        df = less.df_resid - big.df_resid
        f = (less.deviance - big.deviance) / df / big.sigma**2
        expected = [f, df, stats.f.sf(f, df, big.df_resid)]
        assert_allclose(big.test(hypotheses), expected, rtol=1e-6)
        assert_allclose(pr.anova(big, less).iloc[0], expected, rtol=1e-6)


@pytest.mark.parametrize("name", FAMILIES)
def test_every_familys_terms_are_tested_by_refitting(name):
    data = contract.rows(name)
    fits = {
        terms: contract.classical(contract.model(name, data, formula=f"y ~ {terms}"))
        for terms in ("x", "g", "x + g", "x * g")
    }
    pairs = [("g", "x + g"), ("x", "x + g"), ("x + g", "x * g")]
    nested = pd.concat([pr.anova(fits[small], fits[big]) for small, big in pairs])
    if name == "linear":  # every F has the whole model's sigma below the line
        nested.statistic *= [(fits[big].sigma / fits["x * g"].sigma) ** 2 for _, big in pairs]
    else:
        assert_allclose(nested.statistic, [2 * (fits[b].loglik - fits[s].loglik) for s, b in pairs])
    assert_allclose(fits["x * g"].anova().iloc[:, :2], nested.iloc[:, :2], rtol=1e-6)


def test_tests_on_dask(table):
    found = []
    for data in (table, dd.from_pandas(table, 3)):
        small, big = (pr.LogisticModel(f"hit ~ {terms}", data).irls() for terms in ("x", "x + g"))
        found.append(pd.concat([pr.anova(small, big), big.anova()]))
    assert_frame_equal(*found)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda t: pr.LinearModel("y ~ z", t).ols(), "Neither model"),
        (lambda t: pr.LinearModel("y ~ x + g", t).ols(), "Neither model"),
        (lambda t: pr.LinearModel("y ~ x", t.head(99)).ols(), "different rows"),
        (lambda t: pr.LinearModel("price ~ x", t).ols(), "differ in their response"),
        (lambda t: pr.Model("price ~ x", t, "gamma").irls(), "different families"),
        (lambda t: pr.LinearModel("y ~ x", t).sample(seed=1), "has none.*contrast"),
    ],
)
def test_fits_that_are_not_nested(table, other, message):
    with pytest.raises(pr.ProbregError, match=message):
        pr.anova(other(table), pr.LinearModel("y ~ x + g", table).ols())


def test_contrasts_follow_the_delta_method_and_the_draws(table):
    model = pr.LinearModel("y ~ x + log(z) + g", table)
    fit, posterior = model.ols(), model.sample(seed=1)
    text = "exp(x) / `log(z)` - 2 * `g[T.b]`"
    _, x, z, b, _ = fit.coef
    gradient = np.array([0, np.exp(x) / z, -np.exp(x) / z**2, -2, 0])
    expected = [np.exp(x) / z - 2 * b, np.sqrt(gradient @ fit.cov @ gradient)]
    assert_allclose(fit.contrast(text).iloc[0, :2], expected, rtol=1e-7)
    assert_allclose(fit.contrast(list(fit.coef.index)), fit.summary())

    plain = pr.LinearModel("y ~ x * z", table).ols()
    _, x, z, both = plain.coef
    texts = {"x - z": x - z, "x * x": x * x, "x - 1": x - 1, "x + 0 * z": x, "z:x": both, "-x": -x}
    assert_allclose(plain.contrast(list(texts)).estimate, list(texts.values()))

    draws = posterior.draws
    each = (draws.x - draws["log(z)"]) / draws.sigma
    found = posterior.contrast(["(x - `log(z)`) / sigma", "x > `log(z)`"], 0.8, rope=(0, 0.3))
    expected = [each.mean(), each.std(), *each.quantile([0.1, 0.9]), (each > 0).mean()]
    assert_allclose(found.iloc[0], [*expected, each.between(0, 0.3).mean()])
    assert found.estimate.iloc[1] == (each > 0).mean()
    assert "p_value" not in model.map().contrast("x")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.contrast("__import__('os').getcwd()"), "not allowed|not a parameter|cannot"),
        (lambda f: f.contrast("x.real"), "not a parameter"),
        (lambda f: f.contrast("g[T.b] - x"), r"The fit has .*`g\[T.b\]`"),
        (lambda f: f.contrast("log(z) - x"), r"Write `log\(z\)`"),
        (lambda f: f.contrast("x +"), "cannot be read"),
        (lambda f: f.contrast("scale(x)"), "is no contrast"),
        (lambda f: f.contrast("log(-x)"), "not a finite number"),
        (lambda f: f.contrast("x > 0"), "only a posterior"),
        (lambda f: f.contrast("x", rope=(0, 1)), "only a posterior"),
        (lambda f: f.test(["x = 1", "x = 2"]), "contradict"),
        (lambda f: f.test("x = x"), "depends on no parameter"),
        (lambda f: f.effects(["g"], scale="slope"), "'g' is a factor"),
        (lambda f: f.effects(scale="odds_ratio"), "has no odds"),
        (lambda f: f.effects({"x": (-3, 0)}, scale="ratio"), "above zero"),
        (lambda f: f.effects(by="gg"), "Did you mean 'g'"),
        (lambda f: f.means(["x", "g"]), "one column"),
    ],
)
def test_questions_that_have_no_answer(table, call, message):
    with pytest.raises(pr.ProbregError, match=message):
        call(pr.LinearModel("y ~ x + z + log(z) + g", table).ols())


def test_a_saturated_model_gives_the_textbooks_ratios_by_segment():
    cells = pd.DataFrame(
        {"arm": [*"ABAB"], "seg": [*"aabb"], "k": [100, 130, 20, 10], "n": [1000, 1000, 90, 110]}
    )
    model = pr.LogisticModel("k ~ arm * seg", cells, trials="n")
    (k0, k1), (n0, n1) = (cells[name].to_numpy().reshape(2, 2).T for name in "kn")
    textbook = {
        "ratio": (k1 * n0 / (k0 * n1), 1 / k0 - 1 / n0 + 1 / k1 - 1 / n1),
        "odds_ratio": (
            k1 * (n0 - k0) / (k0 * (n1 - k1)),
            1 / k0 + 1 / (n0 - k0) + 1 / k1 + 1 / (n1 - k1),
        ),
    }
    for scale, (ratio, variance) in textbook.items():
        found, se = model.irls().effects("arm", by="seg", scale=scale), np.sqrt(variance)
        assert list(found.seg) == ["a", "b"] and found.columns[-1] == "p_value"
        ends = ratio * np.exp(stats.norm.ppf([[0.025], [0.975]]) * se)
        p = 2 * stats.norm.sf(np.abs(np.log(ratio)) / se)
        ours = found[["estimate", "se", "lower", "upper", "p_value"]].T
        assert_allclose(ours, [ratio, ratio * se, *ends, p], rtol=1e-6)

    # Under flat priors on the log-odds, each cell's probability has a beta posterior.
    flat = pr.Priors(pr.Flat(), pr.Flat())
    posterior = pr.LogisticModel("k ~ arm * seg", cells, trials="n", priors=flat).sample(seed=1)
    found = posterior.effects("arm", by="seg", scale="ratio", rope=(0.8, 1.25))
    exact = np.random.default_rng(0).beta(cells.k, cells.n - cells.k, (400_000, 4))
    ratios = exact[:, 1::2] / exact[:, ::2]
    for column, share in {
        "prob_positive": np.mean(ratios > 1, axis=0),
        "prob_rope": np.mean((ratios > 0.8) & (ratios < 1.25), axis=0),
    }.items():
        error = np.sqrt(share * (1 - share) / least_ess(posterior))
        assert (abs(found[column].to_numpy() - share) < 4.5 * error).all()
    draws = posterior.effect_draws("arm", by="seg", scale="ratio")
    assert list(draws) == ["arm: A to B, seg = a", "arm: A to B, seg = b"]
    assert_allclose(draws.mean(), found.estimate)


@pytest.mark.parametrize("method", ["irls", "sample"])
def test_a_subgroup_is_its_own_rows(table, method):
    data = table.assign(big=table.z > 5)
    model = pr.LogisticModel("k ~ x * g + z", data, trials="n")
    fit = getattr(model, method)(**{"seed": 1} if method == "sample" else {})
    with pytest.warns(pr.ProbregWarning, match="no product 'x:big'"):
        effects = fit.effects(["x"], by=["big", "g"])
    means = fit.means("g", by="big")
    for big in (False, True):
        rows = data[data.big == big]
        each = [fit.predict(rows.assign(g=level)).estimate for level in "abc"]
        assert_allclose(means[means.big == big].estimate, np.average(each, 1, rows.n))
        alone = fit.effects(["x"], rows[rows.g == "b"])
        assert_frame_equal(effects.query("big == @big and g == 'b'")[alone.columns], alone)
    with pytest.warns(pr.ProbregWarning, match="no product 'x:big'"):
        assert_frame_equal(fit.effects(["x"], data, by=["big", "g"]), effects)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_slopes_are_derivatives_in_any_units(table, unit):
    skewed = table.assign(x=table.x * unit, z=np.exp(2 * table.z) * unit)
    fit = pr.Model("k ~ x + I(x**2) + log(z)", skewed, "poisson").irls()
    mean, (_, b, square, of_log) = fit.predict().estimate, fit.coef
    expected = [np.mean(mean * (b + 2 * square * skewed.x)), np.mean(mean * of_log / skewed.z)]
    assert_allclose(fit.effects(scale="slope").estimate, expected, rtol=1e-5)
    spline = pr.LinearModel("y ~ bs(x, df=3) + g", skewed).ols().effects(scale="slope")
    cubic = pr.LinearModel("y ~ poly(x, 3) + g", skewed).ols().effects(scale="slope")
    assert_allclose(spline.iloc[:, :4], cubic.iloc[:, :4], rtol=1e-6)


def test_slopes_match_statsmodels(table):
    ours = pr.Model("hit ~ x + z", table, "probit").mle().effects(scale="slope")
    theirs = smf.probit("hit ~ x + z", table).fit(disp=0, tol=1e-12).get_margeff()
    assert_allclose([ours.estimate, ours.se], [theirs.margeff, theirs.margeff_se], rtol=1e-5)


@pytest.mark.slow
def test_intervals_of_means_and_ratios_cover():
    rng, runs, covered = np.random.default_rng(0), 300, []
    x, arm = rng.normal(size=300), np.arange(300) % 2
    risks = [stats.logistic.cdf(x - 2 + 0.7 * treated) for treated in (0, 1)]
    low, high = np.mean(risks, axis=1)
    truths = np.array([low, high, high / low, high * (1 - low) / (low * (1 - high))])
    for _ in range(runs):
        data = {"x": x, "arm": arm, "y": rng.random(300) < np.where(arm, *risks[::-1])}
        fit = pr.LogisticModel("y ~ x + arm", data).irls()
        ratios = [fit.effects("arm", level=0.9, scale=s) for s in ("ratio", "odds_ratio")]
        ends = pd.concat([fit.means("arm", level=0.9), *ratios])
        covered.append((ends.lower < truths) & (truths < ends.upper))
    assert_allclose(np.mean(covered, axis=0), 0.9, atol=4 * np.sqrt(0.09 / runs))


def test_a_summary_can_use_the_profile(table):
    fit, without = (pr.LogisticModel(f"hit ~ {terms}", table).irls() for terms in ("x + z", "x"))
    summary = fit.summary(exponentiate=True, method="profile")
    assert_allclose(summary[["lower", "upper"]], np.exp(fit.interval(method="profile")))
    assert summary.p_value.z == pytest.approx(stats.chi2.sf(without.deviance - fit.deviance, 1))


def test_influence_matches_statsmodels(table):
    ours = pr.LinearModel("y ~ x + g", table).ols("HC1").influence()
    theirs = smf.ols("y ~ x + g", table).fit().get_influence()
    expected = [theirs.hat_matrix_diag, theirs.resid_studentized_external, theirs.cooks_distance[0]]
    assert_allclose(ours.T, expected)
    ours = pr.Model("price ~ x", table, "gamma").irls().influence()
    theirs = smf.glm("price ~ x", table, family=sm.families.Gamma(sm.families.links.Log()))
    theirs = theirs.fit(tol=1e-12).get_influence(observed=False)
    assert_allclose(ours.cooks_distance, theirs.cooks_distance[0], rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["poisson", "student", "ordinal", "multinomial", "own"])
def test_cooks_distance_is_how_far_the_fit_moves_without_the_row(name):
    data = contract.rows(name)
    fit = contract.model(name, data).mle()
    distances = fit.influence().cooks_distance
    row = distances.sort_values().index[-40]
    values = contract.everything(fit).estimate
    moved = contract.everything(contract.model(name, data.drop(row)).mle()).estimate
    model, count = contract.model(name, data), len(fit.coef)
    fall = fit.loglik - model.loglik(moved.iloc[:count], parameters=moved.iloc[count:])
    assert distances[row] == pytest.approx(2 * fall / len(values), rel=0.1)


@pytest.mark.parametrize(
    ("text", "log"),
    [("exp(x)", "x"), ("exp(x) / exp(z)", "x - z"), ("10**z", "z * log(10)"), ("1 / exp(z)", "-z")],
)
def test_an_exponential_is_a_ratio(table, text, log):
    model = pr.LogisticModel("hit ~ x + z", table)
    for fit in model.irls(), model.sample(200, seed=1):
        ratio, plain = fit.contrast(text), fit.contrast(log)
        # Quantiles of draws are interpolated on either scale.
        assert_allclose(ratio[["lower", "upper"]], np.exp(plain[["lower", "upper"]]), rtol=1e-3)
        assert_allclose(ratio.iloc[:, -1], plain.iloc[:, -1], rtol=1e-5)
        assert [re.findall(r"\d", each.columns.name) for each in (ratio, plain)] == [["1"], ["0"]]


def test_a_positive_contrast_has_a_positive_interval(table):
    fit = pr.LogisticModel("hit ~ x", table.head(25)).irls()
    ends = fit.contrast("100 * exp(x)")[["lower", "upper"]]
    assert_allclose(ends, 100 * np.exp(fit.interval().loc[["x"]]), rtol=1e-6)


def test_means_say_their_exposure_and_their_null(table):
    fit = pr.Model("k ~ g", table, "poisson", exposure="w").irls()
    means, totals = fit.means("g"), table.groupby("g")[["k", "w"]].sum()
    assert means.columns.name == "at own w; p vs 0"
    assert_allclose(means.estimate, totals.k / totals.w * table.w.mean())
    assert_allclose(fit.means("g", new=table.assign(w=1)).estimate, totals.k / totals.w)


def test_mean_logs_are_not_divided(table):
    for response in "log10(z + 1)", "I(log(z) + 9)", "log(z)":
        fit = pr.LinearModel(f"{response} ~ x", table).ols()
        with pytest.raises(pr.OptionError, match="scale='difference'") as refusal:
            fit.effects(scale="ratio")
        assert ("back_transform=True" in str(refusal.value)) == (response == "log(z)")
    ratio = fit.effects({"x": 1}, scale="ratio", back_transform=True)
    assert_allclose(ratio.estimate, np.exp(np.polyfit(table.x, np.log(table.z), 1)[0]))


@pytest.mark.parametrize("response", ["z", "log10(z)"])
def test_exponentials_of_a_linear_model_warn_unless_it_is_of_a_natural_log(table, response):
    fit = pr.LinearModel(f"{response} ~ x", table).ols()
    with pytest.warns(pr.ProbregWarning, match="natural log"):
        assert_allclose(fit.summary(exponentiate=True).estimate, np.exp(fit.coef))
    pr.LinearModel("log(z / w) ~ x", table).ols().summary(exponentiate=True)


@pytest.mark.filterwarnings("ignore::probreg.ProbregWarning")
def test_a_pareto_warning_names_its_model(table):
    data = table.assign(y=table.y.mask(table.index == 0, 60), far=table.index == 0)
    fits = {term: pr.LinearModel(f"y ~ {term}", data).sample(seed=1) for term in ("x", "far")}
    with pytest.warns(pr.ProbregWarning, match="LOO of 'far' is unreliable"):
        pr.compare_loo(fits)


def test_a_term_that_clusters_cannot_test_leaves_the_others(table):
    data = table.assign(town=table.index % 40)
    with pytest.warns(pr.ProbregWarning, match="the clusters' own effects"):
        fit = pr.LinearModel("y ~ x + C(town)", data).ols(cluster="town")
    with pytest.warns(pr.ProbregWarning, match=r"test 'C\(town\)'"):
        found = fit.anova()
    assert_allclose(found.statistic, [(fit.coef.x / fit.se.x) ** 2, np.nan])


def test_a_poisson_is_a_negative_binomial_at_its_edge(table):
    data = table.assign(k=np.random.default_rng(1).negative_binomial(8, 0.7, len(table)))
    big = pr.Model("k ~ x", data, "negative_binomial").irls()
    top = smf.negativebinomial("k ~ x", data).fit(disp=0).llf
    for formula, fewer in ("k ~ x", 0), ("k ~ 1", 1):
        rise = 2 * (top - smf.poisson(formula, data).fit(disp=0).llf)
        p_value = (stats.chi2.sf(rise, fewer + 1) + (fewer and stats.chi2.sf(rise, fewer))) / 2
        found = pr.anova(pr.Model(formula, data, "poisson").irls(), big)
        assert_allclose(found.iloc[0], [rise, fewer + 1, p_value], rtol=1e-5)
    with pytest.raises(pr.OptionError, match="Neither"):
        pr.anova(pr.Model("k ~ z", data, "poisson").irls(), big)


def test_an_ordinal_prior_is_said_to_be_on_the_cutpoints(table):
    printed = repr(pr.Model("f ~ x", table, "ordinal").map())
    assert "Each cutpoint at the means" in printed and "Intercept" not in printed


@pytest.mark.parametrize("other", ["cr(z, df=4)", "cc(z, df=4)", "poly(z, 3)", "scale(z):w"])
def test_every_mean_is_an_average_of_predictions_beside_terms_that_round(table, other):
    fit = pr.LogisticModel(f"hit ~ x + g + {other}", table).irls()
    for name, values in {"x": [0, 0.5, 1], "g": ["a", "b", "c"], "z": [2, 4, 6]}.items():
        by_hand = [fit.predict(table.assign(**{name: v})).estimate.mean() for v in values]
        assert_allclose(fit.means({name: values}).estimate, by_hand, rtol=1e-10)


@pytest.mark.parametrize(("response", "family"), [("y", "linear"), ("hit", "logistic")])
def test_a_posteriors_means_over_repeated_rows_are_those_of_its_draws(table, response, family):
    data = table.assign(off=table.off.round())
    posterior = pr.Model(f"{response} ~ g + n", data, family, offset="off").sample(seed=1)
    by_hand = np.array([posterior.predict_draws(data.assign(g=g)).mean(axis=1) for g in "abc"])
    means = posterior.means("g")
    assert_allclose(means.estimate, by_hand.mean(axis=1), rtol=1e-10)
    assert_allclose(means.se, by_hand.std(axis=1, ddof=1), rtol=1e-8)
