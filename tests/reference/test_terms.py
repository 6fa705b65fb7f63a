"""Smooths against mgcv, and absorbed factors against fixest."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import probreg as pr
from tests.support import allow_warnings, read_case, reference_cases

pytestmark = allow_warnings


def on_the_grid(fit, case):
    """Eta, and its standard error."""
    groups = {"groups": "none"} if "|" in case["formula"] else {}
    found = fit.predict(pd.DataFrame(case["grid"]["rows"]), "link", **groups)
    return found.estimate, (found.upper - found.lower) / 2 / stats.norm.ppf(0.975)


@pytest.mark.parametrize("case", reference_cases("smooths", where=lambda case: case["sigma"]))
def test_reml_is_mgcvs(case):
    fit = pr.LinearModel(case["formula"], read_case(case)).reml()
    names, errors = list(case["coef"]), pd.Series(case["se"])
    assert np.abs((fit.coef[names] - pd.Series(case["coef"])) / errors).max() < 1e-3
    assert_allclose(fit.se[names], errors, rtol=1e-3)
    assert fit.sigma == pytest.approx(case["sigma"], rel=1e-4)
    edf = [value for name, value in case["edf"].items() if name.startswith("s(")]
    assert_allclose(fit.smooths.edf, edf, atol=1e-3)
    eta, _ = on_the_grid(fit, case)
    assert np.abs((eta - case["grid"]["eta"]) / case["grid"]["se"]).max() < 1e-3


@pytest.mark.parametrize("case", reference_cases("smooths"))
def test_the_mle_is_as_near_as_mgcvs_own_by_likelihood(case):
    """The references' README has that at 0.11 standard errors; it integrates a little less."""
    fit = pr.Model(case["formula"], read_case(case), case["family"]).mle()
    eta, _ = on_the_grid(fit, case)
    assert np.abs((eta - case["grid"]["eta"]) / case["grid"]["se"]).max() < 0.15


@pytest.mark.parametrize("case", reference_cases("absorbed"))
def test_absorbed_factors_are_fixests(case):
    options = {"precisions": case["options"]["weights"]} if case["options"] else {}
    data = read_case(case)
    model = pr.Model(case["formula"], data, case["family"], **options)
    classical = model.ols if case["family"] == "linear" else model.irls
    fit, clustered = classical(), classical(cluster=case["cluster"])
    assert fit.nobs == case["n_used"]
    assert fit.df_resid == case["dummies"]["df_resid"]
    assert_allclose(fit.coef, list(case["coef"].values()), rtol=1e-6, atol=1e-8)
    assert_allclose(fit.se, list(case["dummies"]["se"].values()), rtol=1e-6)
    assert_allclose(clustered.se, list(case["se_cluster"].values()), rtol=1e-6)
    assert fit.loglik == pytest.approx(case["loglik"], abs=1e-5)
    assert_allclose(fit.predict(data.iloc[case["first3_rows"]]).estimate, case["first3"], rtol=1e-6)
    if case["family"] == "linear":
        assert fit.within_r2 == pytest.approx(case["within_r2"])
