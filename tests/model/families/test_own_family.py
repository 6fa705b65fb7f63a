"""A user's own likelihood, beyond what the contract asks of every family."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit

import probreg as pr
from probreg.cli import main
from probreg.compat.pymc import pm, pt
from tests.support import allow_warnings

SCALE = {"s": pr.HalfNormal(2)}
X = np.random.default_rng(0).normal(size=300)
ETA = 0.5 + 0.4 * X


def censored(eta, s):
    return pm.Censored.dist(pm.Normal.dist(eta, s), lower=0, upper=None)


def mixture(eta, w):
    parts = [pm.Normal.dist(eta, 1), pm.Normal.dist(eta, 6)]
    return pm.Mixture.dist(pt.stack([w, 1 - w]), parts)


# Each statement, with its parameter's prior, a simulator and its log-density in SciPy.
CASES = {
    "beta": (
        lambda eta, k: pm.Beta.dist(mu=pm.math.sigmoid(eta), nu=k),
        {"k": pr.Gamma(2, 0.1)},
        lambda rng: rng.beta(9 * expit(ETA), 9 * expit(-ETA)),
        lambda y, eta, k: stats.beta.logpdf(y, k * expit(eta), k * expit(-eta)),
    ),
    "Weibull": (
        lambda eta, k: pm.Weibull.dist(k, pm.math.exp(eta)),
        {"k": pr.Gamma(2, 1)},
        lambda rng: np.exp(ETA) * rng.weibull(2, 300),
        lambda y, eta, k: stats.weibull_min.logpdf(y, k, scale=np.exp(eta)),
    ),
    "tobit": (
        censored,
        SCALE,
        lambda rng: np.maximum(rng.normal(ETA), 0),
        lambda y, eta, s: np.where(
            y > 0, stats.norm.logpdf(y, eta, s), stats.norm.logcdf(0, eta, s)
        ),
    ),
    "mixture": (
        mixture,
        {"w": pr.Beta(8, 2)},
        lambda rng: rng.normal(ETA, rng.choice([1, 6], 300, p=[0.8, 0.2])),
        lambda y, eta, w: np.log(w * stats.norm.pdf(y, eta) + (1 - w) * stats.norm.pdf(y, eta, 6)),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_the_mle_is_scipys_and_simulations_follow_it(name):
    statement, parameters, simulate, density = CASES[name]
    y = simulate(np.random.default_rng(1))
    model = pr.Model("y ~ x", {"x": X, "y": y}, pr.Family(name, statement, parameters))
    fit = model.mle()
    best = optimize.minimize(
        lambda v: -density(y, v[0] + v[1] * X, v[2]).sum(),
        [0, 0, 0.7],
        method="Nelder-Mead",
        bounds=[(None, None), (None, None), (0.01, 0.99 if name == "mixture" else None)],
        options={"xatol": 1e-9, "fatol": 1e-12},
    )
    assert_allclose([*fit.coef, *fit.parameters.estimate], best.x, rtol=1e-5)
    assert fit.loglik == pytest.approx(-best.fun)
    drawn = model.sample(200, seed=1).predict_draws(kind="observation")
    assert stats.ks_2samp(drawn.to_numpy().ravel(), y).pvalue > 1e-3


@pytest.mark.slow
@allow_warnings
def test_a_mean_that_pymc_lacks_can_be_given(tmp_path):
    data = {"x": X, "y": CASES["tobit"][2](np.random.default_rng(1))}
    comparison = pr.Model("y ~ x", data, pr.Family("tobit", censored, SCALE)).compare(seed=1)
    comparison.report(tmp_path / "report.html")
    with pytest.raises(pr.OptionError, match="mean="):
        comparison.fits["mle"].predict()

    def mean(eta, s):
        z = eta / s
        return eta * pm.math.invprobit(z) + s * pm.math.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)

    fit = pr.Model("y ~ x", data, pr.Family("tobit", censored, SCALE, mean)).mle()
    latent = stats.norm(fit.coef.sum(), fit.parameters.estimate.s)
    assert fit.predict({"x": [1]}).estimate[0] == pytest.approx(latent.expect(lb=0))


@pytest.mark.parametrize(
    ("statement", "y", "message"),
    [
        (lambda eta: pm.math.exp(eta), [1, 2], "no PyMC distribution"),
        (lambda eta: None, [1, 2], "returned None"),
        (lambda eta, k: pm.Poisson.dist(k), [1, 2], "takes 'k', with no prior"),
        (lambda: pm.Poisson.dist(3), [1, 2], r"failed on \(eta\)"),
        (lambda eta: pm.Poisson("y", eta), [1, 2], r"made by \.dist"),
        (lambda eta: pm.Poisson.dist(3), [1, 2], "does not use eta"),
        (lambda eta: pm.Poisson.dist(pm.math.exp(eta)), [1, -2], "-2 in row 2.*cannot give"),
        (lambda eta: pm.Poisson.dist(pm.math.exp(eta)), [1, 2.5], "2.5 in row 2.*whole number"),
        (lambda eta: pm.Beta.dist(pm.math.exp(eta), 2), [0.5, 1.5], "1.5 in row 2.*cannot give"),
    ],
)
def test_a_statement_or_a_response_that_will_not_do(statement, y, message):
    with pytest.raises(pr.ProbregError, match=message):
        pr.Model("y ~ 1", {"y": y}, pr.Family("mine", statement))


def test_a_saved_fit_needs_its_family_and_has_no_classical_one(table, tmp_path):
    family = pr.Family("mine", lambda eta, s: pm.Normal.dist(eta, s), SCALE)
    model = pr.Model("y ~ x", table, family)
    with pytest.raises(pr.OptionError, match="no classical fit"):
        model.irls()
    model.mle().save(tmp_path / "fit.nc")
    for given in (None, pr.Family("other", family.distribution, SCALE)):
        with pytest.raises(pr.OptionError, match="family="):
            pr.load(tmp_path / "fit.nc", given)
    loaded = pr.load(tmp_path / "fit.nc", family)
    assert_allclose(loaded.coef, pr.LinearModel("y ~ x", table).ols().coef, rtol=1e-6)


def tobit(lower=0, **options):
    def statement(eta, s):
        return pm.Censored.dist(pm.Normal.dist(eta, s), lower=lower, upper=None)

    return pr.Family("Tobit", statement, SCALE, **options)


CENSORED = {"x": X, "y": np.maximum(np.random.default_rng(1).normal(ETA), 0)}


@allow_warnings
def test_loo_does_not_rank_a_probability_against_a_density():
    normal = pr.Family("normal", lambda eta, s: pm.Normal.dist(eta, s), SCALE)
    fits = {
        name: pr.Model("y ~ x", CENSORED, family).sample(100, seed=1)
        for name, family in {"tobit": tobit(), "own": normal, "linear": "linear"}.items()
    }
    with pytest.raises(pr.DataError, match=f"in {np.sum(CENSORED['y'] == 0)} row.*at 0"):
        pr.compare_loo(fits)
    for alike in ("tobit", "tobit"), ("own", "linear"):
        assert len(pr.compare_loo({"a": fits[alike[0]], "b": fits[alike[1]]})) == 2


def test_a_saved_fit_refuses_another_likelihood_of_its_name(tmp_path):
    fit = pr.Model("y ~ x", CENSORED, tobit()).mle()
    fit.save(path := tmp_path / "fit.nc")
    assert pr.load(path, family=tobit(mean=lambda eta, s: eta)).coef.equals(fit.coef)
    logistic = pr.Family("Tobit", lambda eta, s: pm.Logistic.dist(eta, s), SCALE)
    for other in tobit(lower=-0.5), logistic:
        with pytest.raises(pr.OptionError, match="another likelihood"):
            pr.load(path, family=other)


def test_the_command_line_sends_a_family_of_ones_own_to_python(tmp_path, capsys):
    pr.Model("y ~ x", CENSORED, tobit()).mle().save(tmp_path / "fit.nc")
    assert main(["predict", str(tmp_path / "fit.nc"), "rows.csv"]) == 2
    said = capsys.readouterr().err
    assert "needs Python" in said and "--family" not in said


def test_an_observation_has_an_interval_without_a_mean():
    fit = pr.Model("y ~ x", CENSORED, tobit()).mle()
    with pytest.warns(pr.ProbregWarning, match="mean="):
        row = fit.predict({"x": [0.0]}, "observation").iloc[0]
    spread = np.hypot(fit.parameters.estimate["s"], fit.se["Intercept"])
    assert np.isnan(row.estimate) and row.lower == 0
    # Four standard errors of that quantile of 4,000 draws.
    assert_allclose(row.upper, stats.norm.ppf(0.975, fit.coef["Intercept"], spread), atol=0.17)
