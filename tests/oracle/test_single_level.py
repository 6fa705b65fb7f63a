"""Every family and option, without group terms, against the oracle."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from probreg.methods.robust import COVARIANCES
from probreg.model import families
from tests.oracle import single_level as oracle
from tests.oracle.cases import Case, simulate, single_level, with_further
from tests.oracle.families import FAMILIES, WRAPPED
from tests.oracle.support import (
    CLOSE,
    assert_peak,
    assert_same_cov,
    cov_of,
    model_of,
    random_priors,
    sampled,
    values_and_errors,
)
from tests.support import allow_warnings

pytestmark = allow_warnings
BUILT_IN = [name for name in FAMILIES if name not in ("own", "known_errors")]  # those with irls()
SANDWICHES = [
    *({"cov": cov} for cov in ("HC0", "HC1", "HC2", "HC3")),
    {"cov": "HAC", "lags": 3},
    {"cov": "HC0", "cluster": ["a"]},
    {"cov": "HC1", "cluster": ["c"]},
    {"cov": "HC1", "cluster": ["c", "e"]},
]


def test_the_oracle_knows_every_family_and_covariance():
    assert set(BUILT_IN) - set(WRAPPED) == set(families.FAMILIES)
    assert {"classical", *(errors["cov"] for errors in SANDWICHES)} == set(COVARIANCES)


@pytest.mark.parametrize("case", single_level(["linear"]), ids=str)
def test_ols(case):
    dense, _ = simulate(case)
    fit, (coef, unscaled, sigma) = model_of(dense).ols(), oracle.least_squares(dense)
    df = len(dense.y) - len(coef)
    assert_allclose(values_and_errors(fit, dense)[0], [*coef, sigma], rtol=1e-9)
    assert_same_cov(cov_of(fit, dense), sigma**2 * unscaled, 1e-9)
    ends = stats.t(df, coef, sigma * np.sqrt(np.diag(unscaled))).interval(0.9)
    assert_allclose(fit.interval(0.9).loc[dense.coefs].T, ends, rtol=1e-8)
    likeliest = np.append(coef, sigma * np.sqrt(df / len(dense.y)))
    assert fit.loglik == pytest.approx(oracle.loglik(dense, likeliest), abs=1e-8)


@pytest.mark.parametrize("case", single_level(BUILT_IN[1:]), ids=str)
def test_irls(case):
    dense, _ = simulate(case)
    fit, p = model_of(dense).irls(), len(dense.coefs)
    values, errors = values_and_errors(fit, dense)
    loglik = functools.partial(oracle.loglik, dense)
    if case.family == "gamma":  # its dispersion is by moments, and its likelihood at the best one
        assert oracle.pearson(dense, values) == pytest.approx(1)
        errors[p:] = np.nan
    else:
        assert fit.loglik == pytest.approx(loglik(values), abs=1e-8)
    cov = assert_peak(loglik, values, errors)[:p, :p]
    if dense.family.expected_information:
        cov = np.linalg.inv(oracle.expected_information(dense, values))
    assert_same_cov(cov_of(fit, dense), cov)


def assert_is_the_peak_of(function, fit, dense, truth):
    (values, errors), p = values_and_errors(fit, dense), len(dense.coefs)
    cov = assert_peak(function, values, errors)
    assert function(values) > function(truth)
    assert_same_cov(cov_of(fit, dense), cov[:p, :p])
    assert_allclose(errors, np.sqrt(np.diag(cov)), rtol=CLOSE)


@pytest.mark.parametrize("case", [c for c in with_further() if c.family in BUILT_IN], ids=str)
def test_irls_with_a_further_formula(case):
    dense, truth = simulate(case)
    assert_is_the_peak_of(
        functools.partial(oracle.loglik, dense), model_of(dense).irls(), dense, truth
    )


@pytest.mark.parametrize("case", sampled(single_level() + with_further(), 0))
def test_mle(case):
    dense, truth = simulate(case)
    fit, loglik = model_of(dense).mle(), functools.partial(oracle.loglik, dense)
    assert_is_the_peak_of(loglik, fit, dense, truth)
    height = loglik(values_and_errors(fit, dense)[0])
    assert fit.loglik == pytest.approx(height, abs=1e-8)
    assert fit.aic == pytest.approx(2 * len(truth) - 2 * height)
    assert fit.bic == pytest.approx(np.log(len(dense.y)) * len(truth) - 2 * height)


@pytest.mark.parametrize("case", sampled(single_level(), 0))
def test_map(case):
    dense, truth = simulate(case)
    priors, log_prior = random_priors(dense)
    fit = model_of(dense, priors).map()
    assert_is_the_peak_of(lambda at: oracle.loglik(dense, at) + log_prior(at), fit, dense, truth)


def assert_profile_interval(function, fit, dense):
    """At each end of a slope's interval, the profile has fallen by half the chi-squared quantile."""
    values, name = values_and_errors(fit, dense)[0], dense.coefs[-1]
    lower, upper = fit.interval(0.9, "profile").loc[name]
    assert lower < fit.coef[name] < upper
    for end in (lower, upper):
        fall = function(values) - oracle.profile(function, values, dense.names.index(name), end)
        assert 2 * fall == pytest.approx(stats.chi2.ppf(0.9, 1), abs=CLOSE)


@pytest.mark.parametrize("case", single_level(["logistic"]), ids=str)
def test_firth(case):
    dense, _ = simulate(case)
    fit, penalised = model_of(dense).firth(), functools.partial(oracle.firth, dense)
    values, errors = values_and_errors(fit, dense)
    assert_peak(penalised, values, errors)
    assert_same_cov(cov_of(fit, dense), np.linalg.inv(oracle.expected_information(dense, values)))
    assert_profile_interval(penalised, fit, dense)


@pytest.mark.parametrize(
    "case",
    sampled([Case(name, FAMILIES[name].options) for name in BUILT_IN], 0.2, each_family=False),
)
def test_profile_intervals(case):
    dense, _ = simulate(case)
    assert_profile_interval(functools.partial(oracle.loglik, dense), model_of(dense).mle(), dense)


def offered(case, errors):
    if errors["cov"] in ("HC2", "HC3"):
        return FAMILIES[case.family].expected_information
    return errors["cov"] != "HAC" or "frequencies" not in case.options


@pytest.mark.parametrize("weights", [None, "weights"])
@pytest.mark.parametrize("case", sampled(single_level(BUILT_IN), 0))
def test_sandwiches(case, weights):
    dense, _ = simulate(case)
    model, p = model_of(dense), len(dense.coefs)
    classical = model.ols if case.family == "linear" else model.irls
    each = dense.rows[weights].to_numpy() if weights else 1.0
    for errors in filter(functools.partial(offered, case), SANDWICHES):
        fit = classical(**errors, weights=weights)
        values, sizes = values_and_errors(fit, dense)
        assert_same_cov(cov_of(fit, dense), oracle.sandwich(dense, values, **errors, weights=each))
    if case.family in ("linear", "gamma"):  # whose last parameter is by moments
        sizes[p:] = np.nan
    assert_peak(lambda at: oracle.loglik(dense, at, each / np.mean(each)), values, sizes)
