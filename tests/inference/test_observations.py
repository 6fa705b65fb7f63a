"""An estimate's interval for an observation, against quadrature and the rows beside it."""

import contextlib
import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import roots_hermitenorm

import probreg as pr
from probreg.api.fit import answer_of
from probreg.compat.pymc import pm, pt
from tests.support import allow_warnings

NOISE = {
    "student": lambda eta, sigma, nu: stats.t(nu, eta, sigma),
    "gamma": lambda eta, dispersion: stats.gamma(1 / dispersion, scale=dispersion * np.exp(eta)),
    "negative_binomial": lambda eta, d: stats.nbinom(1 / d, 1 / (1 + d * np.exp(eta))),
}
TRUTH = {"student": (1, 3), "gamma": (0.5,), "negative_binomial": (0.3,)}
NEW = pd.DataFrame({"x": [0.0, 2.0, 6.0]})


def simulated(family, spread=0.0):
    rng = np.random.default_rng(3)
    x, g = rng.normal(size=120), np.arange(120) % 12
    eta = 4 + x / 2 + spread * rng.normal(size=12)[g]
    return pd.DataFrame({"x": x, "g": g, "y": NOISE[family](eta, *TRUTH[family]).rvs(120, rng)})


def share_below(fit, family, x, ends, between=0.0):
    """By Gauss-Hermite quadrature over eta and the family's parameters."""
    wald, count = answer_of(fit).wald, len(TRUTH[family])
    others = wald.values[2 : 2 + count]
    root = np.vstack([[1, x] @ wald.root[:2], wald.root[2 : 2 + count] / others[:, None]])
    cov = root @ root.T + np.diag([between**2, *[0] * count])
    z, w = (np.array([*itertools.product(v, repeat=len(cov))]) for v in roots_hermitenorm(24))
    eta, *steps = (z @ np.linalg.cholesky(cov).T).T
    parameters = others[:, None] * np.exp(np.arcsinh(steps))
    shares = NOISE[family]([1, x] @ wald.values[:2] + eta, *parameters).cdf(np.array(ends)[:, None])
    return np.average(shares, axis=1, weights=w.prod(axis=1))


def assert_leaves_out(shares, level):
    """Within half of the standard error that 4,000 independent draws would have at 95%."""
    assert_allclose([shares[0], 1 - shares[1]], (1 - level) / 2, rtol=0.05)


@pytest.mark.parametrize("level", [0.8, 0.95, 0.99, 0.999])
@pytest.mark.parametrize("family", ["student", "gamma"])
def test_the_ends_leave_out_the_right_shares(family, level):
    fit = pr.Model("y ~ x", simulated(family), family).irls()
    for x, ends in zip(NEW.x, fit.predict(NEW, "observation", level).to_numpy()[:, 1:]):
        assert_leaves_out(share_below(fit, family, x, ends), level)


def test_a_count_s_ends_are_the_least_that_reach_the_shares():
    family = "negative_binomial"
    fit = pr.Model("y ~ x", simulated(family), family).irls()
    for x, ends in zip(NEW.x, fit.predict(NEW, "observation").to_numpy()[:, 1:]):
        assert np.all(share_below(fit, family, x, ends) > np.array([0.025, 0.975]) - 1e-3)
        assert np.all(share_below(fit, family, x, ends - 1) < np.array([0.025, 0.975]) + 1e-3)


@allow_warnings
@pytest.mark.parametrize("family", ["student", "gamma"])
def test_a_new_group_adds_its_spread(family):
    fit = pr.Model("y ~ x + (1 | g)", simulated(family, spread=0.8), family).mle()
    between = fit.parameters.estimate.filter(like="sd").item()
    for x, ends in zip(NEW.x, fit.predict(NEW, "observation", groups="new").to_numpy()[:, 1:]):
        assert_leaves_out(share_below(fit, family, x, ends, between), 0.95)


@allow_warnings
def test_nearly_normal_noise_is_covered_without_vast_intervals():
    rng, covered = np.random.default_rng(0), []
    for _ in range(30):
        with contextlib.suppress(pr.ConvergenceError):  # nu is infinite
            fit = pr.Model("y ~ 1", {"y": rng.standard_t(15, 100)}, "student").irls()
            covered.append(np.diff(stats.t.cdf(fit.predict(NEW, "observation").iloc[0, 1:], 15))[0])
    # An interval from 100 rows misses by about 0.015, and a fit with a finite nu saw heavy tails.
    assert np.mean(covered) == pytest.approx(0.95, abs=0.015)
    assert max(covered) < 0.999


@pytest.mark.parametrize("family", NOISE)
def test_the_training_rows_order_does_not_matter(family):
    data = simulated(family)
    first, *others = (
        pr.Model("y ~ x", data.sample(frac=1, random_state=seed), family).irls()
        for seed in range(6)
    )
    for other in others:
        assert_allclose(*(fit.predict(NEW, "observation") for fit in (first, other)), rtol=1e-6)


def two_normals(eta, w):
    return pm.Mixture.dist(pt.stack([w, 1 - w]), [pm.Normal.dist(eta, 1), pm.Normal.dist(eta, 3)])


@pytest.mark.parametrize(
    ("statement", "priors", "cdf"),
    [
        (lambda eta, s: pm.Logistic.dist(eta, s), {"s": pr.Exponential(1)}, stats.logistic.cdf),
        (
            two_normals,
            {"w": pr.Beta(2, 2)},
            lambda y, eta, w: w * stats.norm.cdf(y, eta) + (1 - w) * stats.norm.cdf(y, eta, 3),
        ),
    ],
    ids=["plain", "mixture"],
)
def test_in_a_family_of_one_s_own_a_row_is_answered_as_if_alone(statement, priors, cdf):
    fit = pr.Model("y ~ x", simulated("student"), pr.Family("own", statement, priors)).mle()
    together = fit.predict(NEW, "observation")
    assert_allclose(
        together, pd.concat(fit.predict(NEW[i : i + 1], "observation") for i in range(3))
    )
    *coef, other = answer_of(fit).wald.some_draws(100_000).T[..., None]
    etas = coef[0] + coef[1] * NEW.x.to_numpy()
    for end, share in [(together.lower, 0.025), (together.upper, 0.975)]:
        found = cdf(end.to_numpy(), etas, other).mean(axis=0)
        assert_allclose(found, share, atol=4 * np.sqrt(0.025 / 2**14))
