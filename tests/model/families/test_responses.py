"""What is particular to a family: its response, and saying so where it has no answer."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats

import probreg as pr
from benchmarks.workloads import respond
from probreg.cli import main
from probreg.model.families import FAMILIES
from tests.support import allow_warnings

RATINGS = np.array(["poor", "fair", "good", "great"])


@pytest.fixture
def data(table):
    rng, eta = np.random.default_rng(1), 0.6 * table.x.to_numpy()
    return table.assign(
        visits=respond("negative_binomial", eta + 1, rng),
        stars=respond("ordinal", eta, rng),
        rating=lambda frame: RATINGS[frame.stars],
    )


@pytest.mark.parametrize(
    ("family", "y", "options", "message"),
    [
        ("poisson", [1, -2, 3, 0], {}, "'y' has -2 in row 2.*cannot be negative"),
        ("negative_binomial", [1, 2.5, 3, 0], {}, "2.5 in row 2.*whole number.*exposure="),
        ("poisson", [0, 0, 0, 0], {}, "zero in every row"),
        ("poisson", [1, 2, 3, 0], {"exposure": "x"}, "'x' has 0 in row 1.*above zero"),
        ("gamma", [1, 2, 0, 3], {}, "0 in row 3.*above zero"),
        ("ordinal", list("abca"), {}, "no known order.*levels="),
        ("ordinal", pd.Categorical(list("abca")), {}, "no known order.*levels="),
        ("ordinal", list("abca"), {"levels": list("abcd")}, "level 'd'.*Leave it out"),
        ("multinomial", list("abca"), {"levels": list("ab")}, "'c', which levels= leaves out"),
        ("multinomial", list("aaaa"), {}, "one level only"),
        ("ordinal", list("abca"), {"levels": "abc"}, "must list each label"),
        ("ordinal", list("abca"), {"levels": list("abcc")}, "must list each label"),
        ("multinomial", list("abca"), {"offset": "x"}, "takes no offset="),
        ("poisson", [1, 2, 3, 0], {"levels": [0, 1]}, "takes no levels="),
        ("bell", [1, 2, 3, 0], {}, "Choose from 'linear'"),
    ],
)
def test_a_response_or_an_option_that_does_not_suit(family, y, options, message):
    with pytest.raises(pr.ProbregError, match=message):
        pr.Model("y ~ x", {"x": [0, 1, 2, 3], "y": y}, family, **options)


def test_an_order_comes_from_numbers_a_categorical_or_levels(data):
    by_number = pr.Model("stars ~ x", data, "ordinal").irls()
    ordered = data.assign(rating=pd.Categorical(data.rating, RATINGS, ordered=True))
    for model in (
        pr.Model("rating ~ x", data, "ordinal", levels=RATINGS),
        pr.Model("rating ~ x", ordered, "ordinal"),
        pr.Model.from_arrays(data[["x"]], ordered.rating, "ordinal"),
    ):
        fit = model.irls()
        assert list(fit.parameters.index) == ["poor|fair", "fair|good", "good|great"]
        assert list(fit.predict().estimate) == list(RATINGS)
        assert_allclose(fit.predict(), by_number.predict())
        assert list(fit.classify()) == list(RATINGS[by_number.classify()])
    backwards = pr.Model("rating ~ x", data, "ordinal", levels=RATINGS[::-1]).irls()
    assert_allclose(backwards.coef, -by_number.coef)
    with pytest.warns(pr.ProbregWarning, match="No row used has the level 'fair'"):
        pr.Model("rating ~ x", ordered[ordered.rating != "fair"], "ordinal")
    with pytest.raises(pr.FormulaError, match="cutpoints take the intercept's place"):
        pr.Model("stars ~ 0 + x", data, "ordinal")


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_two_levels_are_a_logistic_model(table, family):
    ours, logistic = (pr.Model("hit ~ x + g", table, f).irls() for f in (family, "logistic"))
    assert_allclose(ours.predict().xs(1, axis=1, level="level"), logistic.predict(), rtol=1e-6)
    assert_allclose(ours.effects().query("level == 1").iloc[:, :4], logistic.effects().iloc[:, :4])


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_without_predictors_each_level_has_its_share(data, family):
    model, shares = pr.Model("stars ~ 1", data, family), data.stars.value_counts(normalize=True)
    for fit in (model.irls(), model.mle()):
        assert_allclose(fit.predict().estimate.iloc[0], shares.sort_index(), rtol=1e-6)
        assert fit.deviance == pytest.approx(fit.null_deviance)
    assert "1|2" in str(model.compare(seed=1)) or family == "multinomial"


def test_an_exposure_is_an_offset_of_its_log(data):
    ours = pr.Model("visits ~ x", data, "poisson", exposure="z").irls()
    y, x, exposure = data[["visits", "x", "z"]].to_numpy().T
    theirs = sm.GLM(y, sm.add_constant(x), sm.families.Poisson(), exposure=exposure)
    theirs = theirs.fit(tol=1e-12)
    assert_allclose([*ours.coef, *ours.se], [*theirs.params, *theirs.bse], rtol=1e-6)
    assert_allclose([ours.deviance, ours.null_deviance], [theirs.deviance, theirs.null_deviance])
    assert_allclose(ours.predict(data.assign(z=2 * data.z)).estimate, 2 * theirs.mu)


@pytest.mark.parametrize("family", ["probit", "cloglog", "poisson", "negative_binomial", "gamma"])
def test_deviances_and_residuals_match_statsmodels(data, family):
    links, kinds = sm.families.links, sm.families
    y = {"probit": "hit", "cloglog": "hit", "gamma": "price"}.get(family, "visits")
    ours = pr.Model(f"{y} ~ x", data, family).irls()
    kind = {
        "probit": lambda: kinds.Binomial(links.Probit()),
        "cloglog": lambda: kinds.Binomial(links.CLogLog()),
        "poisson": kinds.Poisson,
        "negative_binomial": lambda: kinds.NegativeBinomial(alpha=ours.parameters.estimate.iloc[0]),
        "gamma": lambda: kinds.Gamma(links.Log()),
    }[family]()
    theirs = sm.GLM(data[y], sm.add_constant(data.x), kind).fit(tol=1e-13)
    assert_allclose([ours.deviance, ours.null_deviance], [theirs.deviance, theirs.null_deviance])
    assert_allclose(ours.residuals(kind="deviance"), theirs.resid_deviance, atol=1e-5)
    assert_allclose(ours.residuals(kind="pearson"), theirs.resid_pearson, atol=1e-5)
    assert_allclose(ours.se, theirs.bse, rtol=1e-5)
    assert ours.df_resid == theirs.df_resid


@pytest.mark.parametrize("spread", [1e-3, 0.1, 0.3, 3])
def test_the_probits_series_is_right_to_ten_decimals_a_row(spread):
    rng = np.random.default_rng(0)
    X, trials, frequency = rng.normal(size=(200, 2)), *rng.integers(1, 4, (2, 200))
    y, coefs = rng.binomial(trials, 0.4), [[3], [0.5]] + spread * rng.normal(size=(2, 300)) / 4
    exact = y * frequency @ stats.norm.logcdf(X @ coefs)
    exact += (trials - y) * frequency @ stats.norm.logsf(X @ coefs)
    assert_allclose(
        FAMILIES["probit"].summed_kernels(X, y, trials, frequency, coefs), exact, 0, 200 * 1e-10
    )


@allow_warnings
@pytest.mark.parametrize(
    ("family", "y", "value", "words"),
    [
        ("poisson", "visits", 0, "only zeros"),
        ("negative_binomial", "visits", 0, "only zeros"),
        ("probit", "hit", 1, "only events"),
        ("cloglog", "hit", 0, "no events"),
        ("ordinal", "stars", 3, "only 3"),
        ("multinomial", "stars", 2, "no 0"),
    ],
)
@pytest.mark.parametrize("level", ["a", "c"])
def test_a_level_with_one_sided_responses_is_named(data, family, y, value, words, level):
    data.loc[data.g == level, y] = value
    model = pr.Model(f"{y} ~ x + g", data, family)
    for method in (model.irls, model.mle):
        with pytest.raises(pr.SeparationError, match=f"'g' has {words} at '{level}'.*sample"):
            method()
    assert "separation" in model.map().warnings[0]
    with pytest.raises(pr.SeparationError, match="improper"):
        pr.Model(f"{y} ~ x + g", data, family, priors=pr.Priors(pr.Flat(), pr.Flat())).map()


@pytest.mark.parametrize("family", ["probit", "cloglog", "ordinal", "multinomial"])
def test_complete_separation(table, family):
    cuts = [0] if family in ("probit", "cloglog") else [-0.5, 0.5]
    model = pr.Model("y ~ x + z", table.assign(y=np.searchsorted(cuts, table.x)), family)
    for method in (model.irls, model.mle):
        with pytest.raises(pr.SeparationError, match=r"Complete separation.*x'"):
            method()


def test_a_level_that_has_only_middle_ratings_is_not_separated(data):
    data.loc[data.g == "c", "stars"] = 1
    assert pr.Model("stars ~ x + g", data, "ordinal").irls().se.max() < 1


@allow_warnings
@pytest.mark.parametrize(
    ("family", "y", "message"),
    [
        ("negative_binomial", lambda t: t.k.clip(1, 4), "dispersion goes to zero.*'poisson'"),
        ("student", lambda t: t.x + t.z, "nu goes to infinity.*'linear'"),
        ("gamma", lambda t: np.exp(t.x), "dispersion goes to zero.*exactly"),
    ],
)
def test_a_parameter_at_the_edge_of_its_range(table, family, y, message):
    model = pr.Model("y ~ x", table.assign(y=y), family)
    for method in (model.irls, model.mle):
        with pytest.raises(pr.ConvergenceError, match=message):
            method()
    if family != "gamma":
        comparison = model.compare(seed=1)
        assert comparison.findings[0].code == "edge" and comparison.fits["posterior"].converged


def test_the_higher_of_a_student_likelihoods_peaks_is_found():
    """Wild rows of high leverage hold a peak near the line of least squares."""
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=80), rng.normal(9, 0.2, 20))
    y = np.append(2 * x[:80], np.full(20, -9.0)) + 0.1 * rng.normal(size=100)

    def loss(v):
        return -stats.t.logpdf(y, np.exp(v[3]), v[0] + v[1] * x, np.exp(v[2])).sum()

    best = optimize.minimize(loss, [0, 2, -2, 0])
    assert best.fun < optimize.minimize(loss, [*np.polyfit(x, y, 1)[::-1], 1, 1]).fun - 10
    model = pr.Model("y ~ x", {"x": x, "y": y}, "student")
    for fit in (model.irls(), model.mle()):
        assert fit.loglik == pytest.approx(-best.fun, abs=1e-6)
    for fit in (model.map(), model.sample(seed=1)):
        assert fit.coef.x == pytest.approx(best.x[1], abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["irls", "mle", "map", "sample"])
def test_two_equal_peaks_of_a_student_likelihood_warn(method):
    """Mirrored rows make the likelihood symmetric in the slope."""
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(0, 0.05, 30), rng.normal(size=20))
    y = 3 * x + 0.1 * rng.normal(size=50)
    model = pr.Model("y ~ x", {"x": [*x, *-x], "y": [*y, *y]}, "student")
    with pytest.warns(pr.ProbregWarning) as caught:
        getattr(model, method)(**{"seed": 1} if method == "sample" else {})
    assert "two peaks" in str(caught[0].message)


def test_exponentiate_names_what_it_gives(data):
    for family, y, name in [
        ("poisson", "visits", "rate ratios"),
        ("gamma", "price", "mean ratios"),
        ("cloglog", "hit", "hazard ratios"),
        ("ordinal", "stars", "odds ratios"),
    ]:
        fit = pr.Model(f"{y} ~ x", data, family).irls()
        ratios = fit.summary(exponentiate=True)
        assert ratios.columns.name == name
        assert_allclose(ratios.estimate, np.exp(fit.coef))
    with pytest.raises(pr.OptionError, match="means nothing"):
        pr.Model("hit ~ x", data, "probit").irls().summary(exponentiate=True)


@allow_warnings
def test_loo_ranks_families(data):
    def fit(formula, family):
        return pr.Model(formula, data, family).sample(seed=1)

    counts = {family: fit("visits ~ x", family) for family in ("poisson", "negative_binomial")}
    ranked = pr.compare_loo(counts)
    assert ranked.index[0] == "negative_binomial" and ranked.elpd_diff.poisson < -10
    amounts = {"gamma": fit("price ~ x + z", "gamma"), "log": fit("log(price) ~ x + z", "linear")}
    ranked = pr.compare_loo(amounts)
    assert ranked.elpd.gamma == pytest.approx(amounts["gamma"].loo().elpd)
    assert ranked.elpd.log == pytest.approx(amounts["log"].loo().elpd - np.log(data.price).sum())
    with pytest.raises(pr.DataError, match="discrete"):
        pr.compare_loo({"count": counts["poisson"], "line": fit("visits ~ x", "linear")})


def test_the_command_line_takes_every_familys_options(data, tmp_path, capsys):
    file, saved = str(tmp_path / "data.csv"), str(tmp_path / "fit.nc")
    data.to_csv(file, index=False)

    def run(*arguments):
        assert main(arguments) == 0
        return capsys.readouterr().out

    family = [
        "--family",
        "negative_binomial",
        "--exposure",
        "z",
        "--prior",
        "dispersion=Gamma(2, 2)",
    ]
    printed = json.loads(run("fit", file, "visits ~ x", *family, "--method", "map", "--json"))
    priors = pr.Priors(parameters={"dispersion": pr.Gamma(2, 2)})
    fit = pr.Model("visits ~ x", data, "negative_binomial", exposure="z", priors=priors).map()
    assert printed["parameters"][0]["estimate"] == pytest.approx(fit.parameters.estimate.iloc[0])

    for y, levels in (("rating", RATINGS), ("stars", "0123")):
        family = ["--family", "ordinal", "--levels", *levels, "--method", "irls"]
        run("fit", file, f"{y} ~ x", *family, "--save", saved)
        header, first = run("predict", saved, file).splitlines()[:2]
        assert header.startswith(f"estimate[{levels[0]}],") and header.endswith(",class")
        assert sum(map(float, first.split(",")[:4])) == pytest.approx(1)
    assert main(["fit", file, "rating ~ x", "--family", "ordinal"]) == 2
    assert "--levels" in capsys.readouterr().err
