"""Further formulas, zeros, censoring and known errors against R's fits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import probreg as pr
from probreg.api.model import problem_of
from tests.support import read_case, reference_cases


@pytest.mark.filterwarnings("ignore:The mean of time rests on times beyond")
@pytest.mark.parametrize("case", reference_cases("parts"))
def test_estimates_match(case):
    data = read_case(case)
    model = pr.Model(case["formula"], data, case["family"], **case["options"])
    values = pd.Series(case["coef"] | case["parameters"])
    errors = pd.Series(case["se"] | case["parameters_se"])
    for fit in [
        model.mle(),
        *([model.irls()] if problem_of(model).classical_method == "irls" else []),
    ]:
        assert list(fit.coef.index) == list(case["coef"])
        found = pd.concat([fit.summary(), fit.parameters]).loc[values.index]
        assert np.abs((found.estimate - values) / errors).max() < 1e-3
        assert_allclose(found.se, errors[values.index], rtol=1e-3)
        assert fit.loglik == pytest.approx(case["loglik"], abs=1e-5)
        trials = data[case["options"]["trials"]][:3] if "trials" in case["options"] else 1
        assert_allclose(fit.predict(data[:3]).estimate * trials, case["first3"], rtol=1e-4)
        if "survival" in case:
            found = fit.survival(case["survival"]["times"], data[:1])["estimate"]
            assert_allclose(found.iloc[0], case["survival"]["first_row"], rtol=1e-4)


@pytest.mark.parametrize("case", reference_cases("parts", where=lambda case: "reml" in case))
def test_reml_of_studies_is_metafors(case):
    fit, theirs = pr.Model(case["formula"], read_case(case), **case["options"]).reml(), case["reml"]
    errors = pd.Series(theirs["se"])
    assert np.abs((fit.coef - pd.Series(theirs["coef"])) / errors).max() < 1e-3
    assert_allclose(fit.se, errors, rtol=1e-4)
    assert fit.sigma == pytest.approx(theirs["parameters"]["sigma"], rel=1e-4)
