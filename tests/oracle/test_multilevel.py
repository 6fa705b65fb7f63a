"""Every family and structure of groups against the oracle."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tests.oracle import multilevel as oracle
from tests.oracle.cases import STRUCTURES, multilevel, rotated, simulate, with_further
from tests.oracle.families import FAMILIES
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
GROUPED = [name for name, family in FAMILIES.items() if not family.classes]
NOT_LINEAR = [name for name in GROUPED if name not in ("linear", "known_errors")]
ONE_EFFECT = ["(1 | a)", "(0 + x | a)"]
INWARD = 0.01  # from the edge of a variance's range


def loglik_near(dense, values, integral=oracle.laplace):
    """The oracle's log-likelihood. Its searches for the effects start from their mode at `values`."""
    if dense.case.family == "linear":
        return functools.partial(oracle.exact, dense)
    return functools.partial(integral, dense, start=oracle.mode(dense, values)[0])


def is_singular(dense, values):
    return np.linalg.matrix_rank(dense.root(values), 1e-6) < len(dense.effects)


def assert_highest(function, dense, values, errors, truth):
    """A peak in what is free, no gain from leaving an edge, and no lower than the truth."""
    cov, height = assert_peak(function, values, errors), function(values)
    assert height > function(truth)
    is_sd, is_cor = (np.isin(dense.names, names) for names in (dense.sds, dense.cors))
    held = np.isnan(errors)
    if np.any(held & (is_sd | is_cor)):
        assert is_singular(dense, values)
        for j in np.flatnonzero(held & is_sd):
            assert function(values + INWARD * np.eye(len(values))[j]) < height + 1e-6
        assert function(values - INWARD * values * (held & is_cor)) < height + 1e-6
    others = ~held & ~np.isin(dense.names, dense.coefs)
    assert_allclose(errors[others], np.sqrt(np.diag(cov))[others], rtol=CLOSE)
    return cov


def assert_effects(fit, dense, values, cov):
    """Each effect with its error, and each row's eta, which needs their covariances too."""
    modes, joint = oracle.effects(dense, values, cov)
    table, errors = fit.group_effects(), np.sqrt(np.diag(joint))[len(dense.coefs) :]
    assert len(table) == len(modes)
    assert_allclose(table.estimate[dense.effects], modes, atol=1e-6)
    assert_allclose(table.se[dense.effects], errors, rtol=CLOSE, atol=1e-9)
    rows, found = np.hstack([dense.X, dense.Z]), fit.predict(dense.rows, kind="link")
    assert_allclose(found.estimate, dense.eta(values) + dense.Z @ modes, atol=1e-6)
    if fit.method != "reml":  # whose intervals are a t's
        reach = stats.norm.ppf(0.975) * np.sqrt(np.sum(rows @ joint * rows, axis=1))
        assert_allclose(found.upper - found.estimate, reach, rtol=CLOSE)


def assert_is_the_peak_of(function, fit, dense, truth):
    (values, errors), p = values_and_errors(fit, dense), len(dense.coefs)
    if len(dense.cors) == 3 and is_singular(dense, values):
        # Three correlations meet a curved edge, along which no one of them is held.
        assert_peak(function, values, np.where(np.isin(dense.names, dense.cors), np.nan, errors))
        return
    cov = assert_highest(function, dense, values, errors, truth)
    if dense.case.family == "linear" and not dense.case.further:
        # As in lme4, the coefficients' errors hold the variances.
        cov = assert_peak(function, values, np.append(errors[:p], np.nan * errors[p:]))
    assert_same_cov(cov_of(fit, dense), cov[:p, :p])
    count = p + len(dense.family.parameters) if dense.family.cutpoints else p
    assert_effects(fit, dense, values, cov[:count, :count])


@pytest.mark.parametrize("case", multilevel(["linear"]), ids=str)
def test_reml(case):
    dense, truth = simulate(case)
    fit, p = model_of(dense).reml(), len(dense.coefs)
    values, errors = values_and_errors(fit, dense)
    restricted, (coef, cov) = functools.partial(oracle.restricted, dense), oracle.gls(dense, values)
    assert fit.loglik == pytest.approx(restricted(values), abs=1e-7)
    assert_allclose(values[:p], coef, atol=1e-8)
    assert_same_cov(cov_of(fit, dense), cov, 1e-8)
    assert_effects(fit, dense, values, cov)

    errors[:p] = np.nan
    free, spread = np.isfinite(errors), assert_highest(restricted, dense, values, errors, truth)

    def coef_variances(some):
        moved = values.copy()
        moved[free] = some
        return np.diag(oracle.gls(dense, moved)[1])

    df = oracle.satterthwaite(coef_variances, values[free], spread[np.ix_(free, free)])
    assert_allclose(fit.summary().df[dense.coefs], df, rtol=CLOSE)


@pytest.mark.parametrize(
    "case", sampled(rotated(GROUPED, STRUCTURES, 4) + with_further("(1 | a)"), 0)
)
@pytest.mark.long
def test_mle(case):
    dense, truth = simulate(case)
    fit = model_of(dense).mle()
    values = values_and_errors(fit, dense)[0]
    loglik = loglik_near(dense, values)
    assert fit.loglik == pytest.approx(loglik(values), abs=1e-6)
    assert_is_the_peak_of(loglik, fit, dense, truth)


@pytest.mark.parametrize(
    "case", sampled(rotated(NOT_LINEAR, ONE_EFFECT, 2), 0.1, each_family=False)
)
@pytest.mark.long
def test_quadrature(case):
    dense, truth = simulate(case)
    fit = model_of(dense).mle(quadrature=15)
    values = values_and_errors(fit, dense)[0]
    loglik = loglik_near(dense, values, functools.partial(oracle.quadrature, nodes=15))
    assert fit.loglik == pytest.approx(loglik(values), abs=1e-6)
    assert fit.loglik == pytest.approx(oracle.on_a_grid(dense, values), abs=CLOSE)
    assert_is_the_peak_of(loglik, fit, dense, truth)


# The priors and the integral are separate terms, so fewer pairs will do.
@pytest.mark.parametrize(
    "case", sampled(rotated(GROUPED, STRUCTURES, len(GROUPED)), 0.1, each_family=False)
)
@pytest.mark.long
def test_map(case):
    dense, truth = simulate(case)
    priors, log_prior = random_priors(dense)
    fit = model_of(dense, priors).map()
    loglik = loglik_near(dense, values_and_errors(fit, dense)[0])
    assert_is_the_peak_of(lambda at: loglik(at) + log_prior(at), fit, dense, truth)
