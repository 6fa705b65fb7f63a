"""Against R's committed answers, which need neither R nor outside data: see from_r/README.md."""

import json
from pathlib import Path

import pandas as pd
import pytest

import probreg as pr
from probreg.model.families import FAMILIES
from tests.support import ROOT, allow_warnings

pytestmark = allow_warnings
ANSWERS = json.loads((Path(__file__).parent / "from_r" / "answers.json").read_text())
# In standard errors. lm and glm converge to rounding; the others stop a general optimiser, and
# take their errors from differences.
BY_IRLS, BY_SEARCH = 1e-6, 1e-3


def fit_of(case):
    table = pd.read_csv(ROOT / case["file"]).dropna()
    model = pr.Model(case["formula"], table, case["family"], **case.get("options", {}))
    return getattr(model, case["method"])(**case.get("arguments", {}))


def gap(found, expected, unit):
    assert sorted(found.index) == sorted(expected)
    return ((found - pd.Series(expected)) / unit).abs().max(skipna=False)


def test_every_family_has_an_answer_and_one_with_groups():
    assert {case["family"] for case in ANSWERS.values()} == set(FAMILIES)
    grouped = {case["family"] for case in ANSWERS.values() if "|" in case["formula"]}
    # R has no Laplace fit of the last two as we state them, so only the oracle has theirs.
    assert grouped == set(FAMILIES) - {"multinomial", "weibull", "lognormal"}


def marked(name):
    """An MLE with group terms takes a second or more, and the oracle's quick tests have some."""
    case = ANSWERS[name]
    is_slow = case["method"] == "mle" and "|" in case["formula"] and "large" not in name
    return pytest.param(name, marks=pytest.mark.slow if is_slow else ())


@pytest.mark.parametrize("name", [marked(name) for name in ANSWERS])
def test_fit_matches_r(name):
    case = ANSWERS[name]
    fit = fit_of(case)
    by_irls = case["method"] in ("ols", "irls") and case["family"] not in ("ordinal", "multinomial")
    close = BY_IRLS if by_irls else BY_SEARCH
    assert fit.converged
    assert gap(fit.coef, case["coef"], fit.se) < close
    if case["method"] == "firth":
        for end, values in fit.interval().items():
            assert gap(values, case[end], fit.se) < close
    else:
        assert gap(fit.se, case["se"], fit.se) < close
    if "loglik" in case:
        assert fit.loglik == pytest.approx(case["loglik"], abs=1e-5)
    if "parameters" in case:
        assert gap(fit.parameters.estimate, case["parameters"], fit.parameters.se) < close
    if "df" in case:
        assert fit.summary().df.to_dict() == pytest.approx(case["df"], rel=close)
    if "modes" in case:
        effects = fit.group_effects().rename(index=str).sort_index()
        for group, levels in case["modes"].items():
            for level, modes in levels.items():
                found = effects.loc[group, level]
                assert gap(found.estimate, modes, found.se) < close
