"""Bayesian R², prior sensitivity and cross-validation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import probreg as pr
from probreg.compat.arviz import OLD, az
from tests.model.families import test_contract as contract
from tests.support import allow_warnings


def test_r2_is_gelmans(table):
    for formula, family in (("y ~ x", "linear"), ("hit ~ x", "logistic"), ("k ~ x", "poisson")):
        posterior = pr.Model(formula, table, family).sample(seed=1)
        means = posterior.predict_draws()
        noise = {
            "linear": lambda p=posterior: p.draws.sigma**2,
            "logistic": lambda m=means: (m * (1 - m)).mean(axis=1),
            "poisson": lambda m=means: ((m - table.k) ** 2).mean(axis=1),
        }[family]()
        each = means.var(axis=1) / (means.var(axis=1) + noise)
        assert_allclose(posterior.r2(0.5), [each.mean(), each.std(), *each.quantile([0.25, 0.75])])
    assert_allclose(posterior.influence().pareto_k, posterior.loo().pareto_k)


@allow_warnings
def test_sensitivity_tells_the_three_cases_apart(table):
    priors = pr.Priors({"x": pr.Normal(0, 0.05), "w": pr.Normal(0, 0.001)})
    posterior = pr.LinearModel("y ~ x + w", table, priors=priors).sample(seed=1)
    assert posterior.sensitivity().diagnosis.x == "prior and data conflict"
    priors = pr.Priors({"w": pr.Normal(0, 0.001)})
    found = pr.LinearModel("y ~ x + w", table, priors=priors).sample(seed=1).sensitivity()
    assert list(found.diagnosis[["x", "w"]]) == ["the data decide", "the prior decides"]


@allow_warnings
def test_the_diagnosis_agrees_with_the_widths():
    """With sigma about 1 and n rows of x = 1 or -1, the width is 1 / sqrt(1 + n * scale**2)."""
    x = np.tile([1, -1], 200)
    data = {"x": x, "y": np.tile([1, 1, -1, -1], 100)}
    for scale, diagnosis in ((0.02, "the prior decides"), (0.065, "the priors matter")):
        priors = pr.Priors({"x": pr.Normal(0, scale)})
        found = pr.LinearModel("y ~ x", data, priors=priors).sample(seed=1).sensitivity()
        assert found.width.x == pytest.approx((1 + 400 * scale**2) ** -0.5, rel=0.06)  # 4 errors
        assert list(found.diagnosis[["x", "sigma"]]) == [diagnosis, "the data decide"]


@allow_warnings
def test_a_correlation_that_the_data_leave_open_is_the_priors():
    """Under LKJ(1) no power changes the prior, so its sensitivity is no guide."""
    rng = np.random.default_rng(0)
    data = {"g": np.repeat(np.arange(6), 10), "x": rng.normal(size=60), "y": rng.normal(size=60)}
    model = pr.LinearModel("y ~ x + (1 + x | g)", data, priors=pr.Priors(group_cor=pr.LKJ(1)))
    posterior, name = model.sample(seed=1), "cor(Intercept, x | g)"
    found = posterior.sensitivity().loc[name]
    assert found.width == pytest.approx(np.ptp(posterior.draws[name].quantile([0.05, 0.95])) / 1.8)
    assert found.diagnosis == "the prior decides"


def test_the_log_prior_is_each_priors_density_where_it_applies(table):
    priors = pr.Priors(pr.StudentT(3, 0, 1), pr.Normal(0, 0.5), pr.HalfCauchy(2))
    posterior = pr.LinearModel("y ~ z", table, priors=priors).sample(seed=1)
    idata, draws = posterior.to_arviz(log_likelihood=True, log_prior=True), posterior.draws
    centred = draws.Intercept + draws.z * table.z.mean()
    expected = [stats.norm.logpdf(centred, 0, 0.5), stats.t.logpdf(draws.z, 3)]
    assert_allclose(idata["log_prior"]["coef"].values.reshape(-1, 2).T, expected)
    assert_allclose(
        idata["log_prior"]["sigma"].values.ravel(), stats.halfcauchy.logpdf(draws.sigma, 0, 2)
    )
    if OLD:
        return  # ArviZ has had psense since 1.0
    for group in ("prior", "likelihood"):
        theirs = az.psense(idata, group=group, var_names=["coef", "sigma"])
        theirs = [*theirs["coef"].values, theirs["sigma"].item()]
        # ArviZ smooths the largest weights, and we take them as they are.
        assert_allclose(posterior.sensitivity()[group], theirs, rtol=0.05, atol=1e-3)


def test_leaving_out_one_row_at_a_time_gives_the_press_statistic(table):
    data = table.head(60)
    model = pr.LinearModel("y ~ x + scale(z)", data)
    errors = model.ols().residuals() / (1 - model.ols().influence().leverage)
    found = model.cross_validate(60, seed=1)
    rmse = np.sqrt(np.mean(errors**2))
    assert found.estimate.rmse == pytest.approx(rmse)
    se = np.std(errors**2, ddof=1) / np.sqrt(60) / (2 * rmse)
    assert found.se.rmse == pytest.approx(se, rel=4 / np.sqrt(2 * 40))  # from 40 groups


@pytest.mark.slow
@allow_warnings
def test_each_fold_learns_its_own_transforms_and_priors(table):
    data, formula = table.head(12), "y ~ cr(x, df=2)"
    priors = pr.Priors(slope_scale=0.3)
    errors = [
        pr.LinearModel(formula, data.drop(row), priors=priors).map().residuals(data.loc[[row]])
        for row in data.index
    ]
    found = pr.LinearModel(formula, data, priors=priors).cross_validate(12, "map", seed=1)
    assert found.estimate.rmse == pytest.approx(np.sqrt(np.mean(np.square(errors))))


def test_the_observations_of_a_row_are_spread_over_the_folds():
    cells = {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "f": [300, 100, 100, 300]}
    model = pr.LogisticModel("y ~ x", cells, frequencies="f")
    found = model.cross_validate(seed=1)
    assert_allclose(found.estimate, model.irls().score(), atol=1e-6)  # every fold is alike
    assert found.se.auc == pytest.approx(np.sqrt(0.75 * 0.25 / 800), rel=4 / np.sqrt(2 * 40))
    assert_frame_equal(found, model.cross_validate(seed=1))


@pytest.mark.slow
@allow_warnings
@pytest.mark.parametrize("name", ["ordinal", "negative_binomial", "own"])
def test_other_families_score_a_little_worse_out_of_fold(name):
    model = contract.model(name)
    found, within = model.cross_validate(4, seed=1), model.mle().score()
    assert 0 < found.estimate.iloc[0] - within.iloc[0] < 2 * found.se.iloc[0]


def test_a_level_that_one_fold_alone_has_is_reported(table):
    table.loc[0, "g"] = "rare"
    with pytest.warns(pr.ProbregWarning, match="1 row.*not scored"):
        pr.LinearModel("y ~ g", table).cross_validate(seed=1)
