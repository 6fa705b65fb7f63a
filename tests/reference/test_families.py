"""The other families against R and PyMC."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import probreg as pr
from probreg.compat.pymc import pm
from tests.reference.test_linear_and_logistic import gap, prior
from tests.support import allow_warnings, read_case, reference_cases

pytestmark = allow_warnings
CASES = reference_cases("families")


def model(case, family=None, **options):
    given = {name: case[name] for name in ("offset", "levels")}
    return pr.Model(case["formula"], read_case(case), family or case["family"], **given, **options)


@pytest.mark.parametrize("case", CASES)
def test_irls_matches_r(case):
    fit = model(case).irls()
    assert gap(fit.coef, case["coef"], case["se"]) < 1e-5
    assert gap(fit.se, case["se"], case["se"]) < 1e-4
    assert fit.aic == pytest.approx(case["aic"], abs=1e-6)
    assert_allclose(fit.predict(read_case(case).head(3))["estimate"], case["first3"], rtol=1e-6)
    if "dispersion_pearson" in case:
        assert_allclose(fit.parameters.estimate, case["dispersion_pearson"], rtol=1e-6)


def assert_is_the_joint_maximum(fit, case):
    assert fit.converged and fit.loglik == pytest.approx(case["loglik"], abs=1e-6)
    assert gap(fit.coef, case["coef"], case["se"]) < 1e-4
    assert gap(fit.se, case["se_observed"], case["se"]) < 1e-4
    if case["parameters"]:
        assert gap(fit.parameters.estimate, case["parameters"], case["parameters_se"]) < 1e-4
        assert gap(fit.parameters.se, case["parameters_se"], case["parameters_se"]) < 1e-4


@pytest.mark.parametrize("case", CASES)
def test_mle_matches_r(case):
    assert_is_the_joint_maximum(model(case).mle(), case)


@pytest.mark.parametrize(
    "case", reference_cases("families", where=lambda case: case["family"] == "poisson")
)
def test_a_hand_written_poisson_matches_r(case):
    own = pr.Family("my Poisson", lambda eta: pm.Poisson.dist(pm.math.exp(eta)))
    assert_is_the_joint_maximum(model(case, own).mle(), case)


def posterior_of(case):
    given = case["posterior"]["priors"]
    stated = {name: prior(given[name]) for name in ("coef", "intercept", "parameters")}
    return model(case, priors=pr.Priors(**stated)).sample(2500, seed=1)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_posteriors_and_loo_match_pymc(case):
    posterior, expected = posterior_of(case), case["posterior"]
    draws = posterior.draws
    assert posterior.converged
    assert gap(draws.mean(), expected["mean"], expected["sd"]) < 0.08
    assert gap(draws.std(), expected["sd"], expected["sd"]) < 0.08
    assert np.all(np.abs(draws.quantile(0.95) - pd.Series(expected["q95"])) < 0.2 * draws.std())
    if expected["elpd_loo"] is not None:
        assert posterior.loo().elpd == pytest.approx(expected["elpd_loo"], abs=0.6)
