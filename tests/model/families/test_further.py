"""A formula for sigma, a dispersion or a parameter of one's own."""

import json
import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit

import probreg as pr
from probreg.cli import main
from probreg.compat.pymc import pm
from tests.output.test_report import figures, sentences
from tests.support import allow_warnings

FORMULA = "y ~ x + g; sigma ~ x"
INFLATED = pr.Family(
    "inflated",
    lambda eta, psi: pm.ZeroInflatedPoisson.dist(psi=psi, mu=pm.math.exp(eta)),
    {"psi": pr.Beta(2, 2)},
)


def fan(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.uniform(0, 3, rows), "g": rng.choice([*"abc"], rows)})
    data["site"] = rng.integers(20, size=rows)
    return data.assign(y=rng.normal(1 + 2 * data.x + (data.g == "b"), np.exp(data.x - 1)))


@pytest.fixture(scope="module")
def data():
    return fan()


def plain_peak(logpdf, size):
    """The estimate and its errors, by SciPy's search and by second differences."""

    def cost(at):
        with np.errstate(divide="ignore"):
            return min(-logpdf(at).sum(), 1e10)

    near = optimize.minimize(cost, np.zeros(size), bounds=[(-2, 2)] * size).x
    found = optimize.minimize(cost, near, jac="3-point", tol=1e-10).x
    steps = 1e-4 * np.eye(size)
    curvature = [
        [sum(s * t * cost(found + s * a + t * b) for s in (1, -1) for t in (1, -1)) for a in steps]
        for b in steps
    ]
    return found, np.sqrt(np.diag(np.linalg.inv(np.divide(curvature, 4e-8)))), -cost(found)


DENSITIES = {
    "linear": ("sigma", lambda eta, log: stats.norm(eta, np.exp(log))),
    "gamma": ("dispersion", lambda eta, log: stats.gamma(np.exp(-log), scale=np.exp(eta + log))),
    "negative_binomial": (
        "dispersion",
        lambda eta, log: stats.nbinom(np.exp(-log), expit(-eta - log)),
    ),
}


@pytest.mark.parametrize("family", DENSITIES)
def test_estimates_equal_a_plain_search(family):
    name, distribution = DENSITIES[family]
    x, z = np.random.default_rng(1).normal(size=(2, 500))
    y = distribution(1 + x / 2, z / 2 - 0.5).rvs(random_state=2)

    def logpdf(at):
        each = distribution(at[0] + at[1] * x, at[2] + at[3] * z)
        return each.logpmf(y) if family == "negative_binomial" else each.logpdf(y)

    coef, se, loglik = plain_peak(logpdf, 4)
    model = pr.Model(f"y ~ x; {name} ~ z", {"x": x, "z": z, "y": y}, family)
    assert model.loglik(coef) == pytest.approx(loglik)
    for fit in model.irls(), model.mle():
        assert list(fit.coef.index) == ["Intercept", "x", f"{name} ~ Intercept", f"{name} ~ z"]
        assert fit.parameters.empty and fit.loglik == pytest.approx(loglik)
        assert_allclose((fit.coef - coef) / se, 0, atol=1e-4)
        assert_allclose(fit.se, se, rtol=1e-4)
        assert_allclose(
            np.log(fit.predict(parameter=name).estimate), coef[2] + coef[3] * z, atol=1e-5
        )


def test_a_share_of_ones_own_family_takes_a_logit():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 600))
    y = rng.poisson(np.exp(1 + x / 3)) * (rng.random(600) < expit(1 + z))

    def logpdf(at):
        kept, count = expit(at[2] + at[3] * z), stats.poisson(np.exp(at[0] + at[1] * x))
        return np.log(kept * count.pmf(y) + (1 - kept) * (y == 0))

    coef, se, _ = plain_peak(logpdf, 4)
    fit = pr.Model("y ~ x; psi ~ z", {"x": x, "z": z, "y": y}, INFLATED).mle()
    assert_allclose((fit.coef - coef) / se, 0, atol=1e-4)
    assert_allclose(fit.se, se, rtol=1e-4)
    means = [np.mean(np.exp(coef[0] + coef[1] * x) * expit(coef[2] + coef[3] * v)) for v in (0, 1)]
    assert fit.effects({"z": (0, 1)}).estimate.item() == pytest.approx(np.diff(means).item(), 1e-4)
    assert list(fit.effects().index) == ["x", "z"] and not fit.check()


def test_a_sigma_for_each_level_is_each_levels_own(data):
    fit = pr.LinearModel("y ~ 0 + g; sigma ~ 0 + g", data).irls()
    levels = data.groupby("g").y
    assert_allclose(fit.coef, [*levels.mean(), *np.log(levels.std(ddof=0))])
    assert_allclose(
        fit.se, [*levels.std(ddof=0) / levels.size() ** 0.5, *(2 * levels.size()) ** -0.5]
    )
    ratios = fit.effects(parameter="sigma", scale="ratio").estimate
    assert_allclose(ratios, (levels.std(ddof=0) / levels.std(ddof=0)["a"]).iloc[1:])


def test_an_intercept_alone_is_the_constant(data):
    data = data.assign(y=data.y + data.site / 5)
    constant, own = (
        pr.LinearModel(f"y ~ x + (1 | site){more}", data) for more in ("", "; sigma ~ 1")
    )
    for method in pr.Model.reml, pr.Model.mle:
        one, other = method(constant), method(own)
        assert other.loglik == pytest.approx(one.loglik)
        assert np.exp(other.coef["sigma ~ Intercept"]) == pytest.approx(one.sigma, 1e-5)
        assert_allclose(
            other.predict(data, "observation"), one.predict(data, "observation"), atol=0.05
        )
        assert_allclose(other.variance_shares(), one.variance_shares(), atol=2e-3)


@pytest.mark.parametrize("method", ["reml", "mle"])
def test_beside_a_group_term_it_equals_dense_generalised_least_squares(method):
    data = fan(150).assign(y=lambda d: d.y + np.sin(d.site))
    X, same = np.column_stack([np.ones(150), data.x]), np.equal.outer(*[data.site.to_numpy()] * 2)

    def solved(at):
        V = np.diag(np.exp(2 * X @ at[:2])) + np.exp(2 * at[2]) * same
        information = X.T @ np.linalg.solve(V, X)
        coef = np.linalg.solve(information, X.T @ np.linalg.solve(V, data.y))
        loglik = stats.multivariate_normal(X @ coef, V).logpdf(data.y)
        lost = np.linalg.slogdet(information / (2 * np.pi))[1] / 2 if method == "reml" else 0
        return coef, loglik - lost

    best = plain_peak(lambda at: solved(at)[1], 3)[0]
    coef, loglik = solved(best)
    fit = getattr(pr.LinearModel("y ~ x + (1 | site); sigma ~ x", data), method)()
    assert fit.loglik == pytest.approx(loglik, abs=1e-6)
    assert_allclose((fit.coef - [*coef, *best[:2]]) / fit.se, 0, atol=1e-3)


def test_tests_are_likelihood_ratios(data):
    small, big = (pr.LinearModel(formula, data).mle() for formula in ("y ~ x + g", FORMULA))
    gain = 2 * (big.loglik - small.loglik)
    assert pr.anova(small, big).statistic.item() == pytest.approx(gain)
    assert big.anova().statistic["sigma ~ x"] == pytest.approx(gain)
    assert big.test("sigma ~ x").statistic == pytest.approx((big.coef / big.se).iloc[-1] ** 2)
    other = pr.LinearModel("y ~ x + g; sigma ~ g", data).mle()
    with pytest.raises(pr.OptionError, match="Neither model"):
        pr.anova(big, other)


@pytest.mark.parametrize("method", ["irls", pytest.param("sample", marks=pytest.mark.slow)])
def test_observations_are_covered_at_both_ends_of_a_fan(method):
    """Given a fit, the truth says how much of a new observation each interval holds."""
    ends, held = pd.DataFrame({"x": [0.1, 2.9]}), []
    for seed in range(150):
        model = pr.LinearModel("y ~ x; sigma ~ x", fan(200, seed).query("g != 'b'"))
        fit = model.irls() if method == "irls" else model.sample(seed=seed)
        interval, truth = (
            fit.predict(ends, "observation"),
            stats.norm(1 + 2 * ends.x, np.exp(ends.x - 1)),
        )
        held.append(truth.cdf(interval.upper) - truth.cdf(interval.lower))
    assert np.all(np.abs(np.mean(held, axis=0) - 0.95) < 4 * stats.sem(held))


def test_slopes_and_undone_logs_follow_each_rows_sigma(data):
    fit = pr.LinearModel("log(w) ~ x; sigma ~ x", data.assign(w=np.exp(data.y / 10))).irls()
    a, b, c, d = fit.coef
    sigma = np.exp(c + d * data.x)
    mean = np.exp(a + b * data.x + sigma**2 / 2)
    assert_allclose(fit.predict(back_transform=True).estimate, mean)
    slope = fit.effects(scale="slope", back_transform=True).estimate.item()
    assert slope == pytest.approx(np.mean(mean * (b + d * sigma**2)))
    assert fit.effects(scale="slope", parameter="sigma").estimate.item() == pytest.approx(
        d * sigma.mean()
    )
    assert_allclose(fit.residuals(kind="pearson"), (data.y / 10 - a - b * data.x) / sigma)


def test_the_posterior_answers_everything_and_is_saved(data, tmp_path):
    comparison = pr.LinearModel(FORMULA, data).compare(seed=1)
    posterior = comparison.fits["posterior"]
    assert {finding.code for finding in comparison.findings} == {"agreement"}
    assert posterior.sampler == "independence" and not comparison.checks
    draws = posterior.draws
    sigmas = np.exp(draws["sigma ~ Intercept"] + data.x[0] * draws["sigma ~ x"])
    assert_allclose(posterior.predict_draws(data.head(1), parameter="sigma")[0], sigmas)
    assert posterior.loo().p_loo == pytest.approx(6, abs=1.5)
    posterior.save(tmp_path / "fit.nc")
    again = pr.load(tmp_path / "fit.nc")
    assert_allclose(again.predict(data, "observation"), posterior.predict(data, "observation"))
    assert "sigma ~ x" in str(pr.table([posterior])) and "on the log scale" in str(posterior)
    for kind in "forest", "fit", "ppc", "prior_predictive", "calibration", "prior":
        assert posterior.plot(kind).axes

    said = sentences(comparison.report(tmp_path / "report.html").html)[-1]
    assert said.startswith("Higher x is associated with higher spread of y (sigma)")
    effect = posterior.effects(parameter="sigma")[["estimate", "lower", "upper"]]
    assert_allclose(figures(said), effect, atol=0.05)


def test_the_plain_model_has_the_same_likelihood(data):
    model = pr.LinearModel(
        FORMULA, data.assign(f=2), frequencies="f", priors=pr.Priors(center=False)
    )
    plain, coef = model.to_pymc(), np.array([1, 2, 1, 0, -1, 1.0])
    logp = plain.compile_logp(plain.observed_RVs, mode="FAST_COMPILE")
    assert logp({"theta_normal": coef}) == pytest.approx(model.loglik(coef))
    assert_allclose(plain["X_sigma"].get_value(), model.design_matrix(parameter="sigma"))


def test_dask_gives_the_same_fits(data):
    ours, theirs = (pr.LinearModel(FORMULA, each) for each in (data, dd.from_pandas(data, 3)))
    for method in pr.Model.irls, pr.Model.map:
        assert_allclose(method(theirs).summary(), method(ours).summary(), rtol=1e-5, atol=1e-9)


def test_priors_are_given_by_coefficient_or_term(data):
    priors = pr.Priors(coef={"sigma~x": pr.Normal(0, 1e-6)})
    fit = pr.LinearModel(FORMULA, data, priors=priors).map()
    assert fit.coef["sigma ~ x"] == pytest.approx(0, abs=1e-6)
    assert pr.LinearModel(FORMULA, data, priors=fit.priors).priors == fit.priors
    with pytest.raises(pr.PriorError, match=re.escape("coef={'sigma ~ Intercept'")):
        pr.LinearModel(FORMULA, data, priors=pr.Priors(sigma=pr.Exponential(1)))


def test_unequal_variance_is_offered_a_formula_that_mends_it(data):
    (finding,) = (
        f for f in pr.LinearModel("y ~ x + g", data).ols().check() if f.code == "variance"
    )
    assert finding.remedy == {"formula": FORMULA} and "irls()" in finding.advice
    assert not pr.LinearModel(FORMULA, data).irls().check()


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("y ~ x; dispersion ~ x", "linear", "no parameter 'dispersion'.*It has 'sigma'"),
        ("site ~ x; sigma ~ x", "poisson", "The families with sigma are 'linear'"),
        ("site ~ x; cutpoints ~ x", "ordinal", "no parameter 'cutpoints'"),
        ("y ~ x; sigma ~ x; sigma ~ g", "linear", "sigma has two formulas"),
        ("y ~ x; g", "linear", "After a semicolon"),
        ("y ~ x; sigma ~ (1 | site)", "linear", r"C\(site\)"),
        ("y ~ x; sigma ~ y", "linear", "both sides"),
        ("y ~ x; sigma ~ w", "linear", "'w'"),
    ],
)
def test_a_bad_formula_is_refused(data, formula, family, message):
    with pytest.raises(pr.ProbregError, match=message):
        pr.Model(formula, data, family)


def test_what_does_not_apply_is_refused(data):
    model = pr.LinearModel("y ~ g; sigma ~ x", data)
    fit = model.irls()
    assert list(fit.effects().index) == ["g", "g"]
    for call, message in [
        (model.ols, r"Its classical fit is irls\(\)"),
        (lambda: fit.effects("x"), "Pass parameter='sigma'"),
        (lambda: fit.predict(parameter="nu"), "Choose from 'sigma'"),
        (lambda: fit.predict(kind="observation", parameter="sigma"), "is not observed"),
        (lambda: model.irls("HC3"), "Use cov='HC1'"),
    ]:
        with pytest.raises(pr.OptionError, match=message):
            call()
    twice = pr.LinearModel("y ~ g; sigma ~ x + w", data.assign(w=2 * data.x))
    with pytest.raises(pr.CollinearityError, match="The terms of sigma are collinear"):
        twice.mle()


@allow_warnings
@pytest.mark.parametrize(
    ("terms", "method"),
    [
        ("", "irls"),
        ("", "mle"),
        ("", "map"),
        ("", "sample"),
        (" + (1 | site)", "reml"),
        (" + (1 | site)", "mle"),
    ],
)
def test_a_sigma_that_collapses_on_one_level_is_named(data, terms, method):
    model = pr.LinearModel(f"y ~ g{terms}; sigma ~ g", data.assign(y=data.y.mask(data.g == "c", 3)))
    with pytest.raises(pr.ConvergenceError, match="sigma collapses to zero where g is 'c'"):
        getattr(model, method)()


@pytest.mark.parametrize("method", ["irls", "mle"])
def test_a_level_without_excess_variance_has_no_dispersion(data, method):
    rng = np.random.default_rng(0)
    counts = np.where(data.g == "b", rng.binomial(6, 0.5, 400), rng.negative_binomial(2, 0.4, 400))
    model = pr.Model("y ~ g; dispersion ~ g", data.assign(y=counts), "negative_binomial")
    with pytest.raises(
        pr.ConvergenceError, match=r"dispersion goes to zero where g is 'b'.*sample\(\)"
    ):
        getattr(model, method)()


def test_the_command_line_takes_it(data, tmp_path, capsys):
    table, saved = str(tmp_path / "rows.csv"), str(tmp_path / "fit.nc")
    data.to_csv(table, index=False)
    assert main(["fit", table, FORMULA, "--method", "irls", "--save", saved, "--json"]) == 0
    coef = json.loads(capsys.readouterr().out)["coef"]
    assert main(["predict", saved, table, "--parameter", "sigma"]) == 0
    first = float(capsys.readouterr().out.splitlines()[1].split(",")[-3])
    assert first == pytest.approx(np.exp(coef["sigma ~ Intercept"] + data.x[0] * coef["sigma ~ x"]))
