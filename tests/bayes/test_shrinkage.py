"""The Laplace and horseshoe priors."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import Lasso

import probreg as pr
from probreg.compat.arviz import az
from probreg.compat.pymc import pm, pytensor
from probreg.model.families import FAMILIES
from tests.model.families.test_contract import model as of_family
from tests.model.families.test_contract import rows
from tests.support import allow_warnings, assert_distributed_as, least_ess, marginals


def sparse(n, p):
    rng = np.random.default_rng(0)
    X, truth = rng.normal(size=(n, p)), np.pad([3, -2, 1.5, 1], (0, p - 4))
    return X, X @ truth + rng.normal(size=n), truth


@pytest.mark.slow
@allow_warnings
@pytest.mark.long
def test_the_horseshoe_finds_four_effects_among_more_predictors_than_rows():
    X, y, truth = sparse(100, 150)
    shrunk = pr.LinearModel.from_arrays(X, y, priors=pr.Priors(pr.Horseshoe(4))).sample(seed=1)
    usual = pr.LinearModel.from_arrays(X, y).sample(seed=1)
    assert shrunk.converged and not shrunk.warnings
    errors = [np.linalg.norm(fit.coef.iloc[1:] - truth) for fit in (shrunk, usual)]
    assert errors[0] < errors[1] / 2


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_the_horseshoe_is_piironen_and_vehtaris(tmp_path):
    """Against the paper's own form, by importance sampling from it."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12, 3)) * [1, 100, 0.01]
    y = 0.6 * X[:, 0] + rng.normal(size=12)
    priors = pr.Priors(pr.Horseshoe(1), pr.Normal(0, 0.5), pr.Gamma(20, 20))
    model = pr.LinearModel.from_arrays(X, y, priors=priors)
    posterior = model.sample(seed=1)

    count, slab, sds = 400_000, 2.5 * y.std(ddof=1), X.std(axis=0, ddof=1)
    sigma = rng.gamma(20, 1 / 20, (count, 1))
    tau = np.abs(rng.standard_cauchy((count, 1))) * 1 / (3 - 1) * sigma / np.sqrt(12)
    local, c2 = np.abs(rng.standard_cauchy((count, 3))), 4 * slab**2 / rng.chisquare(4, (count, 1))
    coef = rng.normal(0, tau * np.sqrt(c2 * local**2 / (c2 + tau**2 * local**2))) / sds
    eta = rng.normal(0, 0.5, (count, 1)) + coef @ (X - X.mean(axis=0)).T
    weights = np.exp(stats.norm.logpdf(y, eta, sigma).sum(axis=1))
    ess = 1 / (1 / least_ess(posterior) + np.sum(weights**2) / weights.sum() ** 2)
    for name, values in zip(["x0", "x1", "x2", "sigma"], np.hstack([coef, sigma]).T):
        order = np.argsort(values)
        mass = weights[order] / weights.sum()
        assert_distributed_as(posterior.draws[name], values[order], mass, ess)

    posterior.save(tmp_path / "fit.nc")
    loaded = pr.load(tmp_path / "fit.nc")
    assert loaded.priors == posterior.priors and "3 slopes" in str(loaded)
    with pytensor.config.change_flags(cxx=""):
        stated = pm.compute_log_likelihood(
            loaded.idata,
            model=model.to_pymc(),
            progressbar=False,
            compile_kwargs={"mode": "FAST_COMPILE"},
        )
    assert_allclose(stated["log_likelihood"]["y"], posterior.to_arviz(True)["log_likelihood"]["y"])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_the_horseshoe_agrees_with_plain_pm_sample():
    X, y, _ = sparse(40, 12)
    model = pr.LinearModel.from_arrays(X, y, priors=pr.Priors(pr.Horseshoe(4)))
    ours = model.sample(seed=1)
    trace = pm.sample(
        800, tune=600, chains=2, cores=1, model=model.to_pymc(), random_seed=1, progressbar=False
    )
    error = np.sqrt(1 / az.ess(trace)["coef"].values + 1 / least_ess(ours))
    means = trace["posterior"]["coef"].mean(("chain", "draw")).values
    assert (abs(means - ours.coef) < 4.5 * error * ours.se).all()


@pytest.mark.slow
@allow_warnings
@pytest.mark.parametrize("name", ["ordinal", "multinomial", "negative_binomial"])
@pytest.mark.long
def test_the_horseshoe_shrinks_noise_in_other_families(name):
    noise = np.random.default_rng(0).normal(size=(6, 200))
    data = rows(name, 200).assign(**{f"n{j}": column for j, column in enumerate(noise)})
    formula, priors = "y ~ x + n0 + n1 + n2 + n3 + n4 + n5", pr.Priors(pr.Horseshoe(1))
    comparison = of_family(name, data, formula=formula, priors=priors).compare(300, seed=1)
    assert list(comparison.fits) == ["irls", "mle", "posterior"]
    assert comparison.findings[0].code == "prior" and "no useful MAP" in str(comparison)
    mle, shrunk = (comparison.fits[method].coef for method in ("mle", "posterior"))
    is_noise = mle.index.str.contains(r"n\d")
    assert np.linalg.norm(shrunk[is_noise]) < np.linalg.norm(mle[is_noise]) / 2
    agreed = [term for f in comparison.findings if f.code == "agreement" for term in f.terms]
    assert ((mle - shrunk).abs() < 0.25 * comparison.fits["mle"].se)[agreed].all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pr.Priors(pr.Horseshoe()), "5 real effects among only 2"),
        (lambda: pr.Priors({"x": pr.Horseshoe(1), "z": pr.Horseshoe(0.5)}), "same expected="),
        (lambda: pr.Priors(intercept=pr.Horseshoe()), "for slopes"),
        (lambda: pr.Priors(pr.Horseshoe(0)), "above zero"),
    ],
)
def test_bad_horseshoes(table, make, message):
    with pytest.raises(pr.PriorError, match=message):
        pr.LinearModel("y ~ x + z", table, priors=make()).sample()


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["auto", "nuts"])
@pytest.mark.parametrize("b", [0.03, 1.0])
def test_a_laplace_posterior_against_quadrature(sampler, b):
    data = rows("poisson", 30).assign(x=lambda frame: frame.x - frame.x.mean())
    priors = pr.Priors(pr.Laplace(0, b), pr.Normal(0, 2))
    posterior = pr.Model("y ~ x", data, "poisson", priors=priors).sample(seed=1, sampler=sampler)

    def log_density(a, slope):
        each = (stats.poisson.logpmf(y, np.exp(a + slope * x)) for x, y in zip(data.x, data.y))
        return sum(each) + stats.norm.logpdf(a, 0, 2) + stats.laplace.logpdf(slope, 0, b)

    axes = np.linspace(-1, 2, 151), np.linspace(-0.6, 1.4, 1001)
    mass = marginals(log_density, *axes)[1]
    assert_distributed_as(posterior.draws.x, axes[1], mass, least_ess(posterior))


def test_a_laplace_map_is_the_lasso_unless_that_has_a_zero():
    X, y, _ = sparse(100, 8)
    priors = pr.Priors(pr.Laplace(0, 0.1), pr.Flat())
    fit = pr.LinearModel.from_arrays(X[:, :4], y, priors=priors).map()
    lasso = Lasso(fit.sigma**2 / 0.1 / 100, tol=1e-12).fit(X[:, :4], y)
    assert fit.converged
    assert_allclose(fit.coef, [lasso.intercept_, *lasso.coef_], atol=1e-6)
    with pytest.raises(pr.PriorError, match=r"lasso.*'x[4-7]'.*sample"):
        pr.LinearModel.from_arrays(X, y, priors=priors).map()


@pytest.mark.slow
@pytest.mark.parametrize("b", [0.02, 0.045, 0.1])
def test_a_laplace_prior_that_a_large_sigma_can_satisfy_is_right_or_warns(b):
    rng = np.random.default_rng(0)
    x = rng.normal(size=30)
    y = 5 * x + 0.1 * rng.normal(size=30)
    priors = pr.Priors(pr.Laplace(0, b), sigma=pr.Exponential(0.2))
    with warnings.catch_warnings(action="ignore", category=pr.ProbregWarning):
        posterior = pr.LinearModel("y ~ 0 + x", {"x": x, "y": y}, priors=priors).sample(seed=1)

    def log_density(slope, sigma):
        squares = y @ y - 2 * slope * (x @ y) + slope**2 * (x @ x)
        return -squares / 2 / sigma**2 - 30 * np.log(sigma) - 0.2 * sigma - np.abs(slope) / b

    axes = np.linspace(-0.5, 5.3, 4000), np.geomspace(0.03, 15, 400)
    mass = marginals(log_density, *axes)[0]
    if 1e-3 < mass[axes[0] > 2.5].sum() < 1 - 1e-3:
        assert "more than one mode" in posterior.warnings[0]
    else:
        assert_distributed_as(posterior.draws.x, axes[0], mass, least_ess(posterior))


@pytest.mark.slow
@allow_warnings
@pytest.mark.parametrize("name", FAMILIES)
def test_a_wide_laplace_prior_leaves_the_mle_in_every_family(name):
    fitted = of_family(name, priors=pr.Priors({"x": pr.Laplace(0, 100)}, default_scale=1000))
    mle = fitted.mle()
    assert (abs(fitted.map().coef - mle.coef) < 0.1 * mle.se).all()


@pytest.mark.slow
def test_a_laplace_prior_with_more_predictors_than_rows():
    X, y, truth = sparse(40, 60)
    posterior = pr.LinearModel.from_arrays(X, y, priors=pr.Priors(pr.Laplace(0, 0.2))).sample(
        seed=1
    )
    assert posterior.converged and np.corrcoef(posterior.coef.iloc[1:], truth)[0, 1] > 0.8
