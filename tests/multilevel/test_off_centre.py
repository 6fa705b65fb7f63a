"""A slope far from zero gives the variances two peaks, and every method finds the one that matters."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import probreg as pr
from probreg.bayes.integrated.nuts import Coordinates
from probreg.bayes.shortcuts.group_sampler.batches import BatchSampler
from probreg.methods.targets import make_target
from tests.support import allow_warnings

pytestmark = allow_warnings
FIRMS, YEARS = 10, np.arange(1990.0, 2010.0)
APART, SCALE = "y ~ year + (year || firm)", 5.0
WIDE = pr.Priors(
    intercept=pr.Flat(), coef=pr.Flat(), sigma=pr.Flat(), group_sd=pr.HalfCauchy(SCALE)
)
NAMES = ["sd(Intercept | firm)", "sd(year | firm)", "sigma"]
TRUTH = np.array([0.3 * YEARS.mean(), 0.3, 1.0])


def firms(slope_sd=TRUTH[1]):
    rng, since = np.random.default_rng(0), YEARS - YEARS.mean()
    levels, slopes = rng.normal(size=(2, FIRMS, 1))
    y = 4 * levels + (0.2 + slope_sd * slopes) * since + rng.normal(size=(FIRMS, len(YEARS)))
    firm, year = np.meshgrid(range(FIRMS), YEARS, indexing="ij")
    return pd.DataFrame({"firm": firm.ravel(), "year": year.ravel(), "y": y.ravel()})


def loglik(sds, restricted):
    """Each firm's own line holds all that its rows say. `sds` has any leading axes."""
    X = np.column_stack([np.ones(len(YEARS)), YEARS])
    lines, squares = np.linalg.lstsq(X, firms().y.to_numpy().reshape(FIRMS, -1).T)[:2]
    sigma, gaps = sds[..., 2], lines - lines.mean(axis=1, keepdims=True)
    cov = sigma[..., None, None] ** 2 * np.linalg.inv(X.T @ X) + sds[..., :2, None] ** 2 * np.eye(2)
    between = (FIRMS - restricted) * np.linalg.slogdet(cov).logabsdet
    between += np.sum(np.linalg.inv(cov) * (gaps @ gaps.T), axis=(-2, -1))
    return -between / 2 - FIRMS * (len(YEARS) - 2) * np.log(sigma) - squares.sum() / sigma**2 / 2


def log_prior(sds):
    return stats.halfcauchy(scale=SCALE).logpdf(sds[..., :2]).sum(axis=-1)


@pytest.mark.parametrize("method", ["reml", "mle", "map"])
def test_an_estimate_is_at_the_higher_peak(method):
    def depth(logs):
        sds = np.exp(logs)
        return -loglik(sds, method == "reml") - (log_prior(sds) if method == "map" else 0)

    starts = np.log([TRUTH, [4, 1e-3, 2]])
    high, low = (optimize.minimize(depth, start, method="Nelder-Mead") for start in starts)
    assert high.fun < low.fun - 1
    found = getattr(pr.LinearModel(APART, firms(), priors=WIDE), method)()
    assert found.converged
    np.testing.assert_allclose(found.parameters.estimate[NAMES], np.exp(high.x), rtol=1e-3)


@pytest.mark.parametrize("curve", ["year", pytest.param("s(year)", marks=pytest.mark.slow)])
def test_the_map_follows_the_ridge_of_a_correlation(curve):
    formula = f"y ~ {curve} + (year | firm)"
    found = pr.LinearModel(formula, firms(), priors=pr.Priors(group_sd=WIDE.group_sd)).map()
    slope = found.parameters.loc["sd(year | firm)"]
    assert found.converged
    assert abs(slope.estimate - TRUTH[1]) < 3 * slope.se


@pytest.mark.parametrize("route", ["batches", "compiled"])
def test_the_posterior_is_that_of_a_grid(route, monkeypatch):
    if route == "compiled":
        monkeypatch.setattr(BatchSampler, "applies", lambda target: False)
    axes = np.geomspace(1e-2, 1e4, 120), np.geomspace(1e-5, 5, 120), np.geomspace(0.7, 3, 60)
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
    heights = loglik(grid, restricted=True) + log_prior(grid) + np.log(grid).sum(axis=1)
    expected = np.average(grid, axis=0, weights=np.exp(heights - heights.max()))
    fit = pr.LinearModel(APART, firms(), priors=WIDE).sample(seed=1)
    found, ess = fit.parameters.loc[NAMES], fit.diagnostics.ess_bulk[NAMES]
    assert fit.converged
    assert np.all(np.abs(found.estimate - expected) < 5 * found.se / np.sqrt(ess))


def test_nuts_starts_in_that_mode_too():
    problem = pr.LinearModel(APART, firms(), priors=WIDE)._problem
    coordinates = Coordinates(make_target(problem, problem.prior_arrays))
    assert np.exp(coordinates.centre[coordinates.variances]) == pytest.approx(TRUTH[:2], rel=0.7)


def test_a_mode_that_the_chains_miss_is_named():
    """As the slopes differ more, the mass passes from one mode to the other."""
    fits = [
        pr.LinearModel(APART, firms(slope_sd), priors=WIDE).sample(seed=1)
        for slope_sd in np.arange(0.1, 0.31, 0.02)
    ]
    is_large = [fit.parameters.estimate[NAMES[0]] > 100 for fit in fits]
    change = is_large.index(True)
    assert change > 0
    assert fits[0].converged
    assert fits[-1].converged
    missed = [fit for fit in fits[change - 1 : change + 1] if not fit.converged]
    assert "chains did not reach" in missed[0].warnings[-1]


def test_a_comparison_blames_the_prior_that_hides_the_slopes():
    priors = pr.Priors(group_sd=pr.HalfNormal(5))
    findings = pr.LinearModel(APART, firms(), priors=priors).compare(seed=1).findings
    about_the_slopes = [each for each in findings if NAMES[1] in each.terms]
    assert [each.code for each in about_the_slopes] == ["boundary", "prior"]


def test_a_prior_that_only_shrinks_an_sd_is_not_called_skew():
    priors = pr.Priors(parameters={NAMES[1]: pr.HalfNormal(0.07)})
    model = pr.LinearModel(
        APART, firms().assign(year=lambda t: t.year - YEARS.mean()), priors=priors
    )
    findings = model.compare(seed=1).findings
    assert [each.code for each in findings if NAMES[1] in each.terms] == ["prior"]


def test_shares_that_independent_effects_inflate_get_a_warning():
    """A correlation, or centring, lets the effects cancel."""
    with pytest.warns(pr.ProbregWarning, match="inflate that share"):
        pr.LinearModel(APART, firms()).reml().variance_shares()
    for term in ("(year | firm)", "(center(year) || firm)"):
        fit = pr.LinearModel(f"y ~ year + {term}", firms()).reml()
        with warnings.catch_warnings(action="error"):
            assert fit.variance_shares().estimate["firm"] < 0.99
