"""Pooling and imputation against R's mice."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import probreg as pr
from probreg.api.fit import answer_of
from tests.support import REFERENCE, allow_warnings, needs_reference

pytestmark = [needs_reference, allow_warnings]


def case_of(name):
    case = json.loads((REFERENCE / "missing" / "expected.json").read_text())[name]
    return case, pd.read_csv(REFERENCE / "missing" / case["file"])


def test_pooling_and_d1_are_mices():
    case, data = case_of("nhanes2_completed")
    fit = pr.pool(pr.LinearModel(case["formula"], t).ols() for _, t in data.groupby("imputation"))
    expected = pd.DataFrame({name: case["pooled"][name] for name in ("coef", "se", "df", "fmi")})
    assert_allclose(fit.summary()[["estimate", "se", "df", "fmi"]], expected, rtol=1e-8)
    d1 = case["d1"]
    for row in fit.test(d1["term"]), fit.anova().loc[d1["term"]]:
        assert_allclose(row, [d1["statistic"], d1["df1"], d1["p"]], rtol=1e-8)
    assert answer_of(fit).source.completions.gaps == {"chl": 10, "bmi": 9}


@pytest.mark.parametrize("name", ["nhanes2", "titanic", "pbc", "lung"])
@pytest.mark.slow
def test_an_imputed_fit_lies_within_the_spread_of_two_methods(name):
    (case, data), m = case_of(name), 50
    missing = pr.Impute(m, case["auxiliary"], seed=1)
    model = pr.Model(case["formula"], data, case["family"], missing=missing)
    fit = model.ols() if case["family"] == "linear" else model.irls()
    assert fit.nobs == case["n"]
    coef, se = (
        pd.DataFrame([case["imputed"][k], case["imputed_normal"][k]]) for k in ("coef", "se")
    )
    for ours, theirs, error in (fit.coef, coef, "mc_error"), (fit.se, se, "mc_error_se"):
        # Four Monte Carlo errors of a difference.
        room = 4 * pd.Series(case["imputed"][error]) * np.sqrt(1 + case["imputed"]["m"] / m)
        assert ((theirs.min() - room < ours) & (ours < theirs.max() + room)).all(), (ours, theirs)
