"""Extra zeros, censoring and known errors: what follows from a fit, and what bad input gets."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import probreg as pr
from probreg.cli import main
from probreg.compat.pymc import pm
from tests.support import allow_warnings, least_ess

# Rubin (1981).
SCHOOLS = pd.DataFrame({"y": [28, 8, -3, 7, -1, 1, 18, 12], "se": [15, 10, 16, 11, 9, 11, 10, 18]})


def table(n=400, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {"x": rng.normal(size=n), "z": rng.normal(size=n), "g": rng.choice([*"ab"], n)}
    )
    eta, is_kept = 1 + 0.5 * data.x, rng.random(n) > expit(data.z - 0.5)
    life, end = np.exp(eta) * rng.weibull(1.5, n), rng.uniform(1, 20, n)
    return data.assign(
        visits=rng.poisson(np.exp(eta)) * is_kept,
        cost=rng.gamma(2, np.exp(eta) / 2) * is_kept,
        time=np.minimum(life, end),
        died=(life <= end) * 1,
        score=np.maximum(rng.normal(eta), 0.5),
        share=rng.beta(4, 4, n),
        se=rng.uniform(0.3, 1.5, n),
    ).assign(effect=lambda t: rng.normal(eta, np.hypot(t.se, 0.6)))


MODELS = {
    "inflated": ("visits ~ x; zero ~ z", {"family": "poisson", "zeros": "inflated"}),
    "hurdle": ("visits ~ x; zero ~ z", {"family": "poisson", "zeros": "hurdle"}),
    "amounts": ("cost ~ x; zero ~ z", {"family": "gamma", "zeros": "hurdle"}),
    "times": ("time ~ x", {"family": "weibull", "observed": "died"}),
    "floor": ("score ~ x", {"floor": 0.5}),
    "studies": ("effect ~ x", {"errors": "se"}),
}


def model(name, data=None):
    formula, options = MODELS[name]
    return pr.Model(formula, table() if data is None else data, **options)


def classical(name, data=None):
    return getattr(model(name, data), "reml" if name == "studies" else "irls")()


def text_of(fit, folder):
    fit.report(folder / "report.html")
    return " ".join((folder / "report.html").read_text(encoding="utf-8").split())


def test_eight_schools_has_the_posterior_of_numerical_integration():
    priors = pr.Priors(intercept=pr.Normal(0, 5), sigma=pr.HalfCauchy(5))
    fit = pr.Model("y ~ 1", SCHOOLS, errors="se", priors=priors).sample(4000, seed=1)
    y, se = SCHOOLS.to_numpy().T
    mu, tau = np.meshgrid(np.linspace(-20, 30, 300), np.arange(0.025, 80, 0.05))
    variance = se**2 + tau[..., None] ** 2
    weight = stats.norm.pdf(y, mu[..., None], variance**0.5).prod(axis=-1)
    weight *= stats.norm.pdf(mu, 0, 5) * stats.cauchy.pdf(tau, 0, 5)
    weight /= weight.sum()
    trust = 1 - se**2 / variance
    means = np.dstack([mu, tau, mu[..., None] + trust * (y - mu[..., None])])
    within = np.dstack([0 * mu, 0 * mu, trust * se**2])
    mean = np.tensordot(weight, means)
    sd = np.sqrt(np.tensordot(weight, means**2 + within) - mean**2)
    found, error = pd.concat([fit.summary(), fit.parameters, fit.studies()]), least_ess(fit) ** -0.5
    assert_allclose((found.estimate - mean) / sd, 0, atol=4.5 * error)
    assert_allclose(found.se, sd, rtol=9 * error)  # tau's kurtosis is about 9


def test_a_new_study_has_a_sane_interval_when_sigma_is_small():
    y = np.random.default_rng(0).normal(size=20)
    fit = pr.Model("y ~ 1", {"y": y, "se": np.full(20, 0.999 * y.std(ddof=1))}, errors="se").reml()
    reach = stats.t.ppf(0.975, 19) * np.hypot(fit.sigma, stats.sem(y))
    assert_allclose(
        fit.heterogeneity().loc["new_study"][1:3], y.mean() + np.array([-reach, reach]), rtol=1e-3
    )


def test_a_parameters_effect_agrees_with_its_coefficient():
    rng, g = np.random.default_rng(0), np.repeat([0, 1], 5)
    fit = pr.Model("y ~ g; sigma ~ g", {"y": rng.normal(0, 1 + 30 * g), "g": g}).irls()
    effect = fit.effects(parameter="sigma").iloc[0]
    assert effect.lower > 0
    assert effect.p_value == pytest.approx(fit.summary().p_value["sigma ~ g"], rel=1e-4)


def test_heterogeneity_with_equal_errors_is_a_variance_test():
    y = np.random.default_rng(0).normal(size=20)
    fit = pr.Model("y ~ 1", {"y": y, "se": np.full(20, 0.5)}, errors="se").reml()
    found, squares = fit.heterogeneity(), 19 * y.var(ddof=1)
    totals = squares / np.array([19, *stats.chi2.ppf([0.975, 0.025], 19)])
    assert_allclose(found.loc["sigma"][:3], np.sqrt(totals - 0.25), rtol=1e-5)
    assert_allclose(found.loc["i_squared"][:3], 1 - 0.25 / totals, rtol=1e-5)
    assert found.p_value["sigma"] == pytest.approx(stats.chi2.sf(squares / 0.25, 19))
    trust = 1 - 0.25 / totals[0]
    assert_allclose(fit.studies().estimate, y.mean() + trust * (y - y.mean()), atol=1e-6)


@allow_warnings
def test_a_new_study_lies_in_its_interval():
    rng, chances = np.random.default_rng(0), []
    for _ in range(150):
        se = rng.uniform(0.2, 0.8, 15)
        data = {"y": rng.normal(0, np.hypot(se, 1)), "se": se}
        ends = pr.Model("y ~ 1", data, errors="se").reml().heterogeneity().loc["new_study"]
        chances.append(np.ptp(stats.norm.cdf([ends.lower, ends.upper])))
    assert np.mean(chances) == pytest.approx(0.95, abs=4.5 * stats.sem(chances))


@pytest.mark.parametrize("name", ["inflated", "hurdle", "amounts"])
def test_means_and_effects_include_the_zeros(name):
    data, fit = table(), classical(name)

    def mean(rows):
        a, b, c, d = fit.coef
        size = np.exp(a + b * rows.x)
        return expit(-c - d * rows.z) * size / (-np.expm1(-size) if name == "hurdle" else 1)

    assert_allclose(fit.predict().estimate, mean(data))
    change = (mean(data.assign(z=1)) - mean(data.assign(z=0))).mean()
    assert fit.effects({"z": (0, 1)}).estimate.item() == pytest.approx(change)


@pytest.mark.slow
@allow_warnings
def test_derived_intervals_cover():
    row, inside = {"x": [0.5], "z": [1.0]}, []
    mean, chance = np.exp(1.25) * expit(-0.5), np.exp(-((3 / np.exp(1.25)) ** 1.5))
    for seed in range(300):
        data = table(200, seed)
        times = classical("times", data)
        found = [
            (classical("inflated", data).predict(row).iloc[0], mean),
            (classical("amounts", data).predict(row).iloc[0], mean),
            (times.survival(3, row).droplevel("time", axis=1).iloc[0], chance),
            (times.hazard_ratios().iloc[0], np.exp(-1.5 * 0.5)),
        ]
        inside.append([ends.lower < truth < ends.upper for ends, truth in found])
    assert_allclose(np.mean(inside, axis=0), 0.95, atol=3.5 * np.sqrt(0.95 * 0.05 / 300))


@allow_warnings
@pytest.mark.parametrize("name", MODELS)
def test_a_right_model_raises_no_alarm_and_comes_back_whole(name, tmp_path):
    fit = classical(name)
    assert not fit.check()
    fit.save(tmp_path / "fit.nc", data=True)
    again = pr.load(tmp_path / "fit.nc")
    assert str(again) == str(fit)
    pd.testing.assert_frame_equal(again.predict(), fit.predict())


@pytest.mark.slow
@allow_warnings
@pytest.mark.parametrize("name", MODELS)
def test_all_four_answers_agree_and_loo_is_near_aic(name, tmp_path):
    comparison = model(name).compare(seed=1)
    assert [each.code for each in comparison.findings] == ["agreement"]
    posterior = comparison.fits["posterior"]
    assert posterior.loo().elpd == pytest.approx(-comparison.fits["mle"].aic / 2, abs=1.5)
    assert "Does the model fit?" in text_of(comparison, tmp_path)
    assert posterior.plot("prior_predictive").axes and posterior.plot("ppc", by="g").axes


@pytest.mark.slow
@pytest.mark.parametrize("name", ["amounts", "times"])
def test_nuts_agrees(name):
    quick, nuts = model(name).sample(seed=1), model(name).sample(500, seed=2, sampler="nuts")
    error = np.sqrt(1 / least_ess(quick) + 1 / least_ess(nuts))
    assert_allclose(
        (quick.draws.mean() - nuts.draws.mean()) / nuts.draws.std(), 0, atol=4.5 * error
    )


def test_the_kaplan_meier_curve_lies_among_the_models():
    *simulated, observed = classical("times").plot("survival").axes[0].lines

    def at(line, time):
        return line.get_ydata()[np.searchsorted(line.get_xdata(), time, "right") - 1]

    data = table().sort_values("time")
    by_hand = np.prod((1 - data.died / np.arange(len(data), 0, -1))[data.time <= 4])
    assert at(observed, 4) == pytest.approx(by_hand)
    others = [at(line, 4) for line in simulated]
    assert abs(by_hand - np.mean(others)) < 3 * np.std(others)


def test_a_mean_beyond_the_follow_up_says_so(tmp_path):
    data = table().assign(died=lambda t: t.died * (t.time < 2), time=lambda t: t.time.clip(upper=2))
    fit = classical("times", data)
    with pytest.warns(pr.ProbregWarning, match="beyond the follow-up"):
        fit.predict()
    with pytest.warns(pr.ProbregWarning, match="time 5 is beyond"):
        fit.survival([1, 5])
    text = text_of(fit, tmp_path)  # which keeps within it
    assert "a higher chance that time is over 1" in text and "As hazard ratios: x 0.4" in text


def test_the_report_says_which_part_moves(tmp_path):
    fit = pr.Model("cost ~ x + z; zero ~ x + z", table(), "gamma", zeros="hurdle").irls()
    text = text_of(fit, tmp_path)
    assert "It moves the size of cost where it is above zero, and not clearly the chance" in text
    assert "It moves the chance of a zero, and not clearly the size of cost" in text


@pytest.mark.parametrize(
    ("formula", "options", "code", "remedy"),
    [
        ("visits ~ x", {"family": "negative_binomial"}, "zeros", {"zeros": "inflated"}),
        (
            "cost ~ x + z",
            {"family": "gamma", "zeros": "hurdle"},
            "zeros",
            {"formula": "cost ~ x + z; zero ~ z"},
        ),
        ("score ~ x", {}, "limit", {"floor": 0.5}),
        ("k ~ x", {"family": "logistic", "trials": "n"}, "dispersion", {"family": "beta_binomial"}),
    ],
)
def test_findings_offer_these_models(formula, options, code, remedy):
    data = table(1000).assign(n=20, k=lambda t: np.random.default_rng(1).binomial(20, t.share))
    stated = pr.Model(formula, data, **options)
    fit = stated.irls() if options else stated.ols()
    assert {each.code: each.remedy for each in fit.check()}[code] == remedy
    mended = pr.Model(data=data, **{"formula": formula} | options | remedy).irls()
    assert code not in [each.code for each in mended.check()]


@pytest.mark.parametrize(
    ("formula", "options", "column", "value", "words"),
    [
        ("share ~ x", {"family": "beta"}, "share", 1.0, "ceiling=|beta_binomial"),
        ("time ~ x", MODELS["times"][1], "time", 0.0, "zero"),
        ("time ~ x", MODELS["times"][1], "died", 2, "== 2"),
        ("score ~ x", {"floor": 0.5}, "score", 0.1, "under its floor of 0.5"),
        ("effect ~ x", {"errors": "se"}, "se", 0.0, "above zero"),
        ("effect ~ x", {"errors": "se"}, "se", -1.0, "negative|above zero"),
    ],
)
def test_bad_values_are_named(formula, options, column, value, words):
    data = table()
    data.loc[7, column] = value
    with pytest.raises(pr.DataError, match=words) as raised:
        pr.Model(formula, data, **options)
    assert column in str(raised.value) and "row 8" in str(raised.value)


@pytest.mark.parametrize(
    ("formula", "options", "change", "error", "words"),
    [
        (
            "visits ~ x",
            MODELS["inflated"][1],
            lambda t: {"visits": t.visits + 1},
            pr.ProbregError,
            "no response is zero",
        ),
        (
            "time ~ x",
            MODELS["times"][1],
            lambda t: {"died": 0},
            pr.ProbregError,
            "every response is censored",
        ),
        (
            "time ~ g",
            MODELS["times"][1],
            lambda t: {"died": t.died * (t.g == "a")},
            pr.SeparationError,
            "only censored",
        ),
        (
            "cost ~ x; zero ~ g",
            MODELS["amounts"][1],
            lambda t: {"cost": t.cost * (t.g == "a")},
            pr.SeparationError,
            "only zeros",
        ),
    ],
)
def test_edges_and_separations_are_named(formula, options, change, error, words):
    data = table()
    with pytest.raises(error, match=words):
        pr.Model(formula, data.assign(**change(data)), **options).irls()


def test_an_own_family_sees_columns():
    def studies(eta, tau, se):
        return pm.Normal.dist(eta, pm.math.sqrt(tau**2 + se**2))

    family = pr.Family("studies", studies, {"tau": pr.HalfNormal(1)}, columns=["se"])
    own, built_in = pr.Model("effect ~ x", table(), family).mle(), model("studies").mle()
    assert_allclose(
        [*own.coef, *own.se, own.loglik], [*built_in.coef, *built_in.se, built_in.loglik], 1e-5
    )
    assert_allclose(own.predict({"x": [1.0]}), built_in.predict({"x": [1.0]}), 1e-4)


@pytest.mark.parametrize(
    ("arguments", "title"),
    [
        (["time ~ x", "--observed", "died"], "Censored Weibull"),
        (["score ~ x", "--floor", "0.5"], "Censored linear"),
        (["visits ~ x", "--zeros", "hurdle"], "Hurdle Poisson"),
    ],
)
def test_the_command_line_takes_them(arguments, title, tmp_path, capsys):
    table().to_csv(tmp_path / "rows.csv", index=False)
    assert main(["fit", str(tmp_path / "rows.csv"), *arguments, "--method", "irls"]) == 0
    assert title in capsys.readouterr().out
