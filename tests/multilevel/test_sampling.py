"""The group sampler and NUTS against quadrature, each other and the PyMC model."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit, logsumexp
from threadpoolctl import threadpool_limits

import probreg as pr
from benchmarks import calibration
from probreg import limits
from probreg.bayes.integrated.nuts import Coordinates
from probreg.bayes.shortcuts.group_sampler import batches, surrogate
from probreg.compat.numba import numba
from probreg.methods.targets import make_target
from probreg.model.families.poisson import Poisson
from probreg.numerics import vector_math
from tests.multilevel.support import balanced, crossed, dense, pupils
from tests.support import allow_warnings, assert_distributed_as, least_ess, marginals


def assert_same_posterior(one, other):
    """Within 4.5 Monte Carlo errors, for every parameter and effect."""
    tables = [
        pd.concat(
            [
                fit.diagnostics.assign(estimate=fit.draws.mean(), se=fit.draws.std()),
                fit.group_effects(),
            ]
        )
        for fit in (one, other)
    ]
    error = np.sqrt(
        sum(1 / table[["ess_bulk", "ess_tail"]].min(axis=1).to_numpy() for table in tables)
    )
    (mean, sd), (other_mean, other_sd) = (
        table[["estimate", "se"]].to_numpy().T for table in tables
    )
    assert (abs(mean - other_mean) < 4.5 * error * sd).all()
    assert (abs(sd / other_sd - 1) < 4.5 * 1.5 * error).all()  # an sd's is larger with heavy tails


@pytest.mark.parametrize(
    ("intercept", "density", "sd", "sd_density"),
    [
        (pr.Normal(9, 2), stats.norm(9, 2), pr.HalfCauchy(1), stats.halfcauchy()),
        (pr.Cauchy(8, 0.5), stats.cauchy(8, 0.5), pr.Gamma(2, 1), stats.gamma(2)),
        (pr.Laplace(9, 0.5), stats.laplace(9, 0.5), pr.HalfNormal(2), stats.halfnorm(0, 2)),
    ],
)
def test_a_linear_posterior_is_that_of_quadrature(intercept, density, sd, sd_density):
    table = balanced(groups=5, each=4)
    priors = pr.Priors(intercept=intercept, sigma=pr.Exponential(1), group_sd=sd)
    fit = pr.LinearModel("y ~ (1 | g)", table, priors=priors).sample(2000, seed=1)
    means, within = table.groupby("g").y.mean(), 3 * table.groupby("g").y.var().sum()

    def log_density(mean, sigma, sd):
        between = sum(stats.norm.logpdf(m, mean, np.sqrt(sd**2 + sigma**2 / 4)) for m in means)
        rows = between - 15 * np.log(sigma) - within / sigma**2 / 2
        return rows + density.logpdf(mean) - sigma + sd_density.logpdf(sd)

    axes = np.linspace(2, 18, 201), np.linspace(0.2, 3, 100), np.linspace(0.01, 3.2, 150) ** 2
    for name, axis, mass in zip(fit.draws, axes, marginals(log_density, *axes)):
        assert_distributed_as(fit.draws[name], axis, mass, least_ess(fit))


@pytest.mark.parametrize("family", ["logistic", "poisson"])
def test_a_sparse_posterior_is_that_of_quadrature(family):
    table = pd.DataFrame({"g": range(8), "n": 6, "y": [0, 0, 0, 1, 0, 5, 2, 0]})
    priors = pr.Priors(intercept=pr.Normal(0, 2), group_sd=pr.Exponential(1))
    size = {"trials" if family == "logistic" else "exposure": "n"}
    fit = pr.Model("y ~ (1 | g)", table, family, priors=priors, **size).sample(2000, seed=1)
    z = np.linspace(-6, 6, 241)

    def log_density(mean, sd):
        eta = mean[..., None] + sd[..., None] * z
        rows = (
            stats.binom(6, expit(eta)) if family == "logistic" else stats.poisson(6 * np.exp(eta))
        )
        each = (
            n * logsumexp(rows.logpmf(y) - z**2 / 2, axis=-1)
            for y, n in table.y.value_counts().items()
        )
        return sum(each) - mean**2 / 8 - sd

    axes = np.linspace(-8, 3, 90), np.linspace(0.02, 3.1, 90) ** 2
    for name, axis, mass in zip(fit.draws, axes, marginals(log_density, *axes)):
        assert_distributed_as(fit.draws[name], axis, mass, least_ess(fit))


@pytest.mark.slow
def test_nuts_on_the_graph_agrees_with_the_group_sampler():
    table = pupils("poisson", slope_sd=0.4)
    model = pr.Model("y ~ x + (1 + x + z | school) + (1 | rater)", table, "poisson")
    fast, general = model.sample(seed=1), model.sample(seed=1, sampler="nuts")
    assert (fast.sampler, general.sampler) == ("group", "nuts")
    assert_same_posterior(fast, general)


def test_the_coordinates_of_nuts_have_their_jacobian_and_gradient():
    model = pr.LinearModel("y ~ x + (1 + x + z | school) + (1 | rater)", pupils(slope_sd=0.4))
    coordinates, rng = (
        Coordinates(make_target(model._problem, model._problem.prior_arrays)),
        np.random.default_rng(0),
    )
    size, step, gaps = len(coordinates.centre), 1e-5, []
    for z, weights in rng.normal(size=(3, 2, size)):
        _, log_jacobian, pull_back = coordinates.unwhiten(z)
        up, down = (
            np.array([np.append(*coordinates.unwhiten(z + by)[:2]) for by in s * np.eye(size)])
            for s in (step, -step)
        )
        slopes = (up - down) / (2 * step)
        assert pull_back(weights) == pytest.approx(slopes @ np.append(weights, 1), abs=1e-5)
        gaps.append(np.linalg.slogdet(slopes[:, :-1])[1] - log_jacobian)
    assert np.ptp(gaps) < 1e-5


@pytest.mark.slow
def test_a_family_of_ones_own_takes_groups():
    own = pr.Family("own Poisson", lambda eta: pm.Poisson.dist(pm.math.exp(eta)))
    priors = pr.Priors(pr.Normal(0, 1), pr.Normal(0, 2))
    built_in, stated = (
        pr.Model("y ~ x + (1 | school)", pupils("poisson"), f, priors=priors)
        for f in ("poisson", own)
    )
    assert stated.mle().summary().to_numpy() == pytest.approx(
        built_in.mle().summary().to_numpy(), rel=1e-3
    )
    assert_same_posterior(built_in.sample(seed=1), stated.sample(seed=1))


@pytest.mark.parametrize("family", ["linear", "logistic"])
@pytest.mark.slow
def test_crossed_terms_in_parts_give_the_same_posterior(family, monkeypatch):
    model = pr.Model(
        "y ~ x + (1 | school / room) + (1 + x | rater)", pupils(family, rows=500), family
    )
    whole = model.sample(seed=1)
    monkeypatch.setattr(batches, "_MOST_WORK", -1)
    monkeypatch.setattr(surrogate, "_SLOW_TO_FACTORISE", 1)
    assert surrogate.split_terms(model._problem.design.group_survey) == [[0, 1], [2]]
    assert_same_posterior(whole, model.sample(seed=2))


@allow_warnings
@pytest.mark.slow
@pytest.mark.long
def test_the_advice_for_thousands_of_thinly_crossed_levels_runs():
    table = crossed(rows=13_000, levels=(7000, 7000))
    model = pr.LinearModel("y ~ x + (1 | a) + (1 | b)", table)
    with pytest.raises(pr.DataError, match=r"Use sample\(\)"):
        model.reml()
    fit = model.sample(100, 2, seed=1)
    assert (abs(fit.parameters.estimate.iloc[:2] - 0.7) < 4 * fit.parameters.se.iloc[:2]).all()
    with pytest.raises(pr.DataError, match="fewer levels"):
        pr.Model("y ~ x + (1 | a) + (1 | b)", table.assign(se=1.0), errors="se").sample()


@pytest.mark.slow
def test_nearly_nested_terms_give_the_same_posterior_apart(monkeypatch):
    model = pr.LinearModel("y ~ x + (1 | a) + (1 | b)", crossed(rows=70, levels=(40, 36)))
    survey, together = model._problem.design.group_survey, model.sample(4000, seed=1)
    monkeypatch.setattr(surrogate, "_SLOW_TO_FACTORISE", 1)
    assert surrogate.split_terms(survey) == [[0, 1]]
    monkeypatch.setattr(surrogate, "_TOO_SLOW_TO_FACTORISE", 1)
    assert surrogate.split_terms(survey) == [[0], [1]]
    assert_same_posterior(together, model.sample(2000, seed=2))


def test_a_change_in_the_statement_is_noticed(monkeypatch):
    class Changed(Poisson):
        def distribution(self, pm, eta, weight, /):
            return pm.Poisson.dist(pm.math.exp(1.01 * eta))

    model = pr.Model("y ~ x + (1 | school)", pupils("poisson"), Changed())
    for method in (model.sample, model.mle):
        with pytest.raises(pr.ConvergenceError, match="fault in probreg"):
            method()


def test_the_plain_model_is_the_textbook_one():
    table = pupils()
    model = pr.LinearModel(
        "y ~ x + (1 + x + z | school) + (1 | rater)", table, priors=pr.Priors(group_cor=pr.LKJ(3))
    )
    fit, plain = model.sample(seed=1), model.to_pymc()
    with plain:
        again = pm.compute_deterministics(
            fit.idata["posterior"].isel(chain=[0], draw=[5]).to_dataset()
            if hasattr(fit.idata["posterior"], "to_dataset")
            else fit.idata["posterior"].isel(chain=[0], draw=[5]),
            progressbar=False,
            compile_kwargs={"mode": "FAST_COMPILE"},
        )
    for name in ("coef", "group_sd", "group_cor", "group_effects"):
        assert again[name].to_numpy()[0, 0] == pytest.approx(
            fit.idata["posterior"][name].to_numpy()[0, 5]
        )
    assert again["eta"].to_numpy()[0, 0] == pytest.approx(fit.predict_draws().iloc[5].to_numpy())

    # Under LKJ(3) in three dimensions every correlation is a Beta(3.5, 3.5), stretched.
    prior = model.sample_prior(1500, seed=1)["prior"]
    for cors in prior["group_cor"].to_numpy()[0].T:
        assert stats.kstest((cors + 1) / 2, stats.beta(3.5, 3.5).cdf).pvalue > 1e-3
    terms = [("school", ["Intercept", "x", "z"]), ("rater", ["Intercept"])]
    Z = dense(table, terms, fit.parameters.estimate)[0]
    effects = again["group_effects"].to_numpy()[0, 0]
    eta = model.design_matrix().to_numpy() @ again["coef"].to_numpy()[0, 0] + Z @ effects
    assert again["eta"].to_numpy()[0, 0] == pytest.approx(eta)


def test_a_seed_repeats_on_any_number_of_threads():
    model = pr.LogisticModel("y ~ x + (1 | school)", pupils("logistic"))
    with threadpool_limits(1):
        alone = model.sample(seed=4)
    with threadpool_limits(2):
        together = model.sample(seed=4)
    pd.testing.assert_frame_equal(alone.group_effects(), together.group_effects(), check_exact=True)


def test_tiny_noise_does_not_freeze_sigma():
    table = pupils()
    tight = table.assign(y=1e7 * table.x + table.y)
    priors = pr.Priors(pr.Flat(), pr.Flat(), pr.Exponential(1), group_sd=pr.Exponential(1))
    usual, fit = (
        pr.LinearModel("y ~ x + (1 | school)", t, priors=priors).sample(seed=1)
        for t in (table, tight)
    )
    assert (abs(fit.parameters - usual.parameters).estimate < 0.1 * usual.parameters.se).all()
    assert fit.parameters.se.to_numpy() == pytest.approx(usual.parameters.se.to_numpy(), rel=0.1)


def test_short_chains_warn():
    with pytest.warns(pr.ProbregWarning, match="Take more draws"):
        fit = pr.LogisticModel("y ~ x + (1 | school)", pupils("logistic")).sample(20, 2, seed=1)
    assert not fit.converged


@allow_warnings
def test_thinned_effects_are_said_and_still_answer(monkeypatch, tmp_path):
    model = pr.LinearModel("y ~ x + (1 | school)", pupils())
    whole = model.sample(seed=1)
    monkeypatch.setattr(limits, "KEPT_EFFECTS", 16_000)
    model.sample(seed=1).save(tmp_path / "fit.nc", data=True)
    thin = pr.load(tmp_path / "fit.nc")
    assert "one draw in 3" in thin.warnings[0]
    pd.testing.assert_frame_equal(thin.draws, whole.draws)
    kept = [1000 * chain + draw for chain in range(4) for draw in range(0, 1000, 3)]
    assert thin.predict_draws().to_numpy() == pytest.approx(whole.predict_draws().to_numpy()[kept])
    assert thin.predict().estimate.to_numpy() == pytest.approx(
        thin.predict_draws().mean().to_numpy()
    )
    assert thin.loo().elpd == pytest.approx(whole.loo().elpd, abs=1)
    assert thin.to_arviz(log_likelihood=True)["log_likelihood"]["y"].shape == (4, 334, 240)
    assert len(thin.sensitivity()) == 4


@pytest.mark.parametrize("family", ["linear", "logistic", "negative_binomial"])
@pytest.mark.slow
def test_calibration_with_a_correlation_and_few_groups(family):
    p = calibration.uniformity(calibration.group_ranks(family, simulations=150))
    assert p.min() > 0.001 / len(p)


def test_the_vector_functions_have_full_accuracy():
    exp, log1p = (numba.vectorize(f.py_func) for f in (vector_math.exp, vector_math.log1p))
    x, small = (
        np.linspace(-700, 700, 100_001),
        np.append(np.linspace(0, 1, 100_001), 0.1 ** np.arange(300)),
    )
    assert exp(x) == pytest.approx(np.exp(x), rel=5e-16, abs=0)
    assert log1p(small) == pytest.approx(np.log1p(small), rel=1e-15, abs=0)
