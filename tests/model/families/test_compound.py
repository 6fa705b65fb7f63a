"""Hurdle, truncated and censored distributions, whose densities hold an incomplete function."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess

import probreg as pr
from probreg.api.fit import answer_of
from probreg.compat.pymc import pm, pt

RNG = np.random.default_rng(0)
X = RNG.normal(size=300)
MEAN, PASSED = np.exp(1 + 0.4 * X), RNG.random(300) < 0.7
SHAPE, SHARE = {"a": pr.Exponential(1)}, {"psi": pr.Beta(2, 2)}


def counts(eta, a):
    return stats.nbinom(a, a / (a + np.exp(eta)))


def amounts(eta, a):
    return stats.gamma(a, scale=np.exp(eta) / a)


def above(distribution, bound):
    return distribution.isf(RNG.random(300) * distribution.sf(bound))


def gamma(eta, a):
    return pm.Gamma.dist(a, a * pm.math.exp(-eta))


def hurdle(eta, a, psi):
    return pm.HurdleNegativeBinomial.dist(psi=psi, mu=pm.math.exp(eta), alpha=a)


def hurdle_density(y, eta, a, psi):
    passed = np.log(psi) + counts(eta, a).logpmf(y) - counts(eta, a).logsf(0)
    return np.where(y > 0, passed, np.log1p(-psi))


# The statement, its priors, a response, and its log-density in SciPy.
CASES = {
    "hurdle": (hurdle, SHAPE | SHARE, PASSED * above(counts(np.log(MEAN), 2), 0), hurdle_density),
    "truncated": (
        lambda eta, a: pm.Truncated.dist(gamma(eta, a), lower=1),
        SHAPE,
        above(amounts(np.log(MEAN), 3), 1),
        lambda y, eta, a: amounts(eta, a).logpdf(y) - amounts(eta, a).logsf(1),
    ),
    "censored": (
        lambda eta, a: pm.Censored.dist(gamma(eta, a), lower=1, upper=None),
        SHAPE,
        np.maximum(RNG.gamma(3, MEAN / 3), 1),
        lambda y, eta, a: np.where(y > 1, amounts(eta, a).logpdf(y), amounts(eta, a).logcdf(1)),
    ),
}


def mle(name):
    statement, priors, y, _ = CASES[name]
    return pr.Model("y ~ x", {"x": X, "y": y}, pr.Family(name, statement, priors)).mle()


@pytest.mark.parametrize(
    "name", ["hurdle", *(pytest.param(n, marks=pytest.mark.slow) for n in list(CASES)[1:])]
)
def test_the_mle_and_its_errors_are_those_of_scipys_density(name):
    fit, (*_, y, density) = mle(name), CASES[name]
    values, se = np.r_[fit.coef, fit.parameters.estimate], np.r_[fit.se, fit.parameters.se]

    def loglik(v):
        return density(y, v[0] + v[1] * X, *v[2:]).sum()

    assert fit.loglik == pytest.approx(loglik(values))
    assert_allclose(approx_fprime(values, loglik, centered=True) * se, 0, atol=1e-4)
    assert_allclose(se**2, np.diag(np.linalg.inv(-approx_hess(values, loglik))), rtol=1e-4)
    if name == "hurdle":
        grid = np.arange(500)[:, None]
        chances = np.exp(density(grid, values[0] + values[1] * X, *values[2:]))
        assert_allclose(fit.predict().estimate, np.sum(grid * chances, axis=0))
        own, rng = answer_of(fit).family, np.random.default_rng(1)
        given = dict(zip(["a", "psi"], values[2:]))
        drawn = own.simulate(rng, np.zeros(200_000), np.ones(200_000), **given)
        shares, expected = (
            np.bincount(drawn)[:5] / 200_000,
            np.exp(density(np.arange(5), 0, **given)),
        )
        assert_allclose(shares, expected, atol=4 * np.sqrt(0.25 / 200_000))


def test_a_density_without_second_derivatives_is_refused():
    def logp(y, eta):
        return -((y - eta) ** 2) + pt.log(pt.hyp2f1(pt.sigmoid(eta), 1.0, 3.0, 0.1))

    family = pr.Family("odd", lambda eta: pm.CustomDist.dist(eta, logp=logp))
    with pytest.raises(pr.OptionError, match="cannot differentiate"):
        pr.Model("y ~ x", {"x": X[:9], "y": MEAN[:9]}, family).mle()


def test_a_distribution_without_a_density_is_refused():
    family = pr.Family("odd", lambda eta: pm.Truncated.dist(pm.VonMises.dist(eta, 1), lower=0))
    with pytest.raises(pr.OptionError, match="no density"):
        pr.Model("y ~ x", {"x": X, "y": MEAN / 99}, family).mle()
