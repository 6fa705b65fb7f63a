"""The code in a finding runs on the model that it was given for, whatever that model's options."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import probreg as pr
from benchmarks import checks as simulation
from probreg.model.families import FAMILIES
from tests.support import allow_warnings

pytestmark = allow_warnings

OPTIONS = {"offset": "o", "frequencies": "copies", "exposure": "t", "precisions": "t"}
CASES = [
    (name, fault, option)
    for name, kind in simulation.KINDS.items()
    if not (kind.own or kind.group_size)
    for fault in kind.faults
    for option in OPTIONS
    if option in FAMILIES[kind.family].options
]


def planted(name, fault):
    rng = np.random.default_rng(0)
    data = simulation.simulate(simulation.KINDS[name], fault, rng)
    return data.assign(
        o=rng.normal(0, 0.05, len(data)), t=rng.uniform(0.9, 1.1, len(data)), copies=1
    )


def classical(data, formula, family, **options):
    errors = {"cov": options.pop("cov")} if "cov" in options else {}
    model = pr.Model(formula, data.drop(index=options.pop("drop", [])), family, **options)
    return (model.ols if family == "linear" and ";" not in formula else model.irls)(**errors)


def changes(advice):
    """What each step of the advice says to change, read from its words."""
    for step in advice.split(". Or "):
        found = dict(re.findall(r'\b(family|cov)="(\w+)"', step))
        if formula := re.search(r'[Ff]it ("[^"]* ~ [^"]*"),', step):
            found["formula"] = json.loads(formula[1])
        if rows := re.search(r"data\.drop\(index=(\[[\d, ]*\])\)", step):
            found["drop"] = json.loads(rows[1])
        yield found


@pytest.mark.parametrize(("name", "fault", "option"), CASES)
@pytest.mark.filterwarnings("ignore:.*so this fit is by")
def test_each_step_runs_with_the_models_options(name, fault, option):
    kind, data = simulation.KINDS[name], planted(name, fault)
    model = {"formula": "y ~ x + z + g", "family": kind.family, option: OPTIONS[option]}
    model |= {"trials": "n"} if kind.has_trials else {}
    findings = classical(data, **model).check()
    assert findings
    for finding in findings:
        for change in filter(None, [finding.remedy, *changes(finding.advice)]):
            assert classical(data, **model | change).converged


@pytest.mark.parametrize("levels", [[0, 1, 2], ["low", 'it\'s "fair"', "high"]])
@pytest.mark.parametrize("extra", ["offset", "group term"])
def test_where_multinomial_is_refused_the_advice_is_a_logistic_model(extra, levels):
    rng, g = np.random.default_rng(0), np.repeat(["a", "b"], 1500)
    shares = {"a": [0.6, 0.3, 0.1], "b": [0.6, 0.38, 0.02]}
    codes = np.array([rng.choice(3, p=shares[each]) for each in g])
    data = pd.DataFrame(
        {"g": g, "y": np.array(levels)[codes], "o": 0.5, "site": np.arange(3000) % 8}
    )
    if extra == "offset":
        fit = pr.Model("y ~ g", data, "ordinal", levels=levels, offset="o").irls()
    else:
        fit = pr.Model("y ~ g + (1 | site)", data, "ordinal", levels=levels).mle()
    (advice,) = (each.advice for each in fit.check() if each.code == "variance")
    assert "multinomial" not in advice
    model = eval(re.search(r"pr\.LogisticModel.*\)", advice)[0], {"pr": pr, "data": data})
    if extra == "offset":
        above = np.mean(codes[g == "a"] > 0)
        assert_allclose(model.irls().coef.iloc[0], np.log(above / (1 - above)) - 0.5)
    else:
        assert "(1 | site)" in advice and model.terms == ["Intercept", "g[T.b]"]


def test_a_multinomial_model_that_would_be_too_large_is_not_advised(monkeypatch):
    fit = classical(planted("ordinal", "variance"), "y ~ x + z + g", "ordinal")
    monkeypatch.setattr("probreg.limits.COEFFICIENTS", 14)  # it would have 5 for each of 3 levels
    (advice,) = (each.advice for each in fit.check() if each.code == "variance")
    assert "multinomial" not in advice and "LogisticModel" in advice


def refusal(call, *arguments, **options):
    with pytest.raises(pr.ProbregError) as caught:
        call(*arguments, **options)
    return str(caught.value)


def test_what_is_to_be_left_out_is_all_named(table):
    model, options = pr.LinearModel("y ~ x", table), {"cov": "HAC", "lags": 2, "cluster": "n"}
    for name in re.findall(r"(\w+)=", refusal(model.ols, **options).partition("Leave out")[2]):
        del options[name]
    assert_allclose(model.ols(**options).se, model.ols(cluster="n").se)


def test_fractional_frequencies_of_events_are_sent_to_weights(table):
    option = re.search(
        r"irls\(\) (\w+)=", refusal(pr.LogisticModel, "hit ~ 1", table, frequencies="w")
    )
    share = np.average(table.hit, weights=table.w)
    fit = pr.LogisticModel("hit ~ 1", table).irls(**{option[1]: "w"})
    assert_allclose(fit.coef, np.log(share / (1 - share)))


@pytest.mark.parametrize(
    ("response", "family", "count"),
    [("log(y)", "linear", 2), ("log(y)", "student", 1), ("I(log(y) - x)", "linear", 1)],
)
def test_each_way_to_a_ratio_of_logs_runs(response, family, count):
    data = planted("gamma", "tails")
    fit = classical(data, f"{response} ~ g", family)
    advised = re.findall(r"(\w+)=(True|'\w+')", refusal(fit.effects, scale="ratio"))
    assert len(advised) == count
    for name, value in advised:
        assert np.isfinite(fit.effects(**{"scale": "ratio", name: eval(value)}).estimate).all()
