"""Sandwiches, tests, influence and averages against R."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import probreg as pr
from tests.reference.test_linear_and_logistic import gap
from tests.support import allow_warnings, read_case, reference_cases

pytestmark = allow_warnings


def having(key):
    return pytest.mark.parametrize("case", reference_cases("inference", where=lambda c: c[key]))


def fit(case, formula=None, **errors):
    model = pr.Model(formula or case["formula"], read_case(case), case["family"])
    return (model.ols if case["family"] == "linear" else model.irls)(**errors)


@having("se")
@pytest.mark.parametrize("cov", ["HC0", "HC1", "HC2", "HC3"])
def test_sandwiches(case, cov):
    assert gap(fit(case, cov=cov).se, case[f"se_{cov.lower()}"], case["se"]) < 1e-6


@having("cluster")
@pytest.mark.parametrize("ways", ["one_way", "two_way"])
def test_clusters(case, ways):
    expected = case["cluster"][ways]
    ours = fit(case, cluster=expected["by"])
    assert gap(ours.se, expected["se_hc1_cadjust"], case["se"]) < 1e-6
    assert_allclose(np.diag(ours.cov), ours.se**2)
    plain = fit(case, cov="HC0", cluster=expected["by"])
    assert gap(plain.se, expected["se_hc0_cadjust"], case["se"]) < 1e-6
    assert expected["positive_definite"] != ("not positive" in " ".join(ours.warnings))
    df = min(expected["clusters"]) - 1 if case["family"] == "linear" else np.inf
    assert_allclose(ours.interval().upper, ours.coef + stats.t.ppf(0.975, df) * ours.se)


@having("newey_west")
def test_newey_west(case):
    ours = fit(case, cov="HAC", lags=case["newey_west"]["lag"])
    assert gap(ours.se, case["newey_west"]["se"], case["se"]) < 1e-6


@having("drop1")
def test_terms(case):
    whole = fit(case)
    for term, expected in (case["anova2"] or case["drop1"]).items():
        values = [expected[key] for key in ("statistic", "df", "p")]
        assert_allclose(whole.anova().loc[term], values, rtol=1e-5)
    for term, expected in case["drop1"].items():
        values = [expected[key] for key in ("statistic", "df", "p")]
        nested = pr.anova(fit(case, f"{case['formula']} - {term}"), whole)
        assert_allclose(nested.iloc[0], values, rtol=1e-5)


@having("wald")
@pytest.mark.parametrize("errors", ["classical", "cluster"])
def test_restrictions(case, errors):
    hypotheses = [
        " + ".join(f"{weight} * `{name}`" for name, weight in each["weights"].items())
        + f" = {each['value']}"
        for each in case["wald"]["hypothesis"]
    ]
    cluster = case["cluster"]["one_way"]["by"] if errors == "cluster" else None
    found, expected = fit(case, cluster=cluster).test(hypotheses), case["wald"][errors]
    if case["family"] != "linear":
        assert_allclose(found, [expected["chi2"], 2, expected["p_chi2"]], rtol=1e-5)
        return
    # Under clusters R keeps the residual degrees of freedom, and Stata takes G - 1, as we do.
    p = expected["p_f"] if cluster is None else stats.f.sf(expected["f"], 2, 49)
    assert_allclose(found, [expected["f"], 2, p], rtol=1e-5)


@having("first5")
def test_influence(case):
    expected = pd.DataFrame(case["first5"])
    assert_allclose(fit(case).influence()[list(expected)].head(5), expected, rtol=1e-6)


@having("averages")
@pytest.mark.parametrize("se", ["se", "se_cluster"])
def test_averages(case, se):
    ours = fit(case, cluster=case["cluster"]["one_way"]["by"] if se == "se_cluster" else None)
    averages, factor = case["averages"], case["averages"]["factor"]
    found = {
        "prediction": ours.means(factor),
        "difference": ours.effects([factor]).set_index("to"),
        "ratio": ours.effects([factor], scale="ratio").set_index("to"),
        "slope": ours.effects(list(averages["slope"]), scale="slope"),
    }
    for kind, table in found.items():
        expected = pd.DataFrame(averages[kind]).T
        assert list(table.index) == list(expected.index)
        assert_allclose(table[["estimate", "se"]], expected[["estimate", se]], rtol=1e-5)
