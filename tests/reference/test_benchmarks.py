"""A benchmark's checks pass right answers, and refuse wrong ones before any time is printed."""

import copy
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from benchmarks import agreement, certificates, in_r, plain, speed, timing, worker, workloads
from benchmarks.agreement import RowFailed, compare
from tests.support import allow_warnings

pytestmark = allow_warnings

# y ~ service + (1 | s) + (1 | d) on InstEval, by REML.
LME4 = {"estimate": {"Intercept": 3.283285}, "se": {"Intercept": 0.018814}, "loglik": -118_871.792}
RELEASE_0_1_0 = {
    "estimate": {"Intercept": 3.2574},
    "se": {"Intercept": 0.0109},
    "loglik": -118_852.24,
}


@pytest.mark.parametrize("wrong", LME4)
def test_each_wrong_number_of_insteval_is_refused(wrong):
    assert compare(LME4, LME4, in_r.R_STOPS) == 0
    with pytest.raises(RowFailed, match=wrong.replace("loglik", "log-likelihood")):
        compare(LME4 | {wrong: RELEASE_0_1_0[wrong]}, LME4, in_r.R_STOPS)


def test_a_wrong_row_prints_no_time_and_fails_the_run(monkeypatch, capsys):
    def result(answer):
        return {"answer": answer, "checks": [], "time": np.array([12.5])}

    monkeypatch.setattr(in_r.shutil, "which", lambda name: name)
    monkeypatch.setattr(in_r, "in_r", lambda *_: result(LME4))
    monkeypatch.setattr(in_r, "measure", lambda *_: result(RELEASE_0_1_0))
    monkeypatch.setitem(in_r.ROWS, "lmer", in_r.Row("linear:200:2:40-groups", "lme4", ("reml",)))
    monkeypatch.setattr("sys.argv", ["speed", "lmer"])
    with pytest.raises(SystemExit, match="FAILED: lmer"):
        speed.main()
    printed = capsys.readouterr().out
    assert "3.2574 against 3.283285" in printed and "12.5" not in printed


def test_an_unchecked_answer_gets_no_time():
    with pytest.raises(RowFailed, match="Nothing has checked"):
        timing.describe("probreg", {"checks": []})


@pytest.mark.parametrize(
    "ours",
    [
        LME4 | {"estimate": {"Intercept": np.nan}},
        LME4 | {"se": {"Intercept": np.nan}},
        LME4 | {"estimate": {"other": 3.283285}},
        LME4 | {"loglik": np.nan},
    ],
)
def test_a_missing_number_is_no_agreement(ours):
    with pytest.raises(RowFailed):
        compare(ours, LME4, 1.0)


def test_draws_agree_within_their_monte_carlo_error():
    one, other = (
        pd.DataFrame(np.random.default_rng(seed).normal(5, 2, (4000, 3))) for seed in (1, 2)
    )
    peer = agreement.of_draws(other)
    assert compare(agreement.of_draws(one), peer, slack=0) > 0
    for wrong in (one + 0.2 * 2, 5 + 1.15 * (one - 5)):
        with pytest.raises(RowFailed):
            compare(agreement.of_draws(wrong), peer, slack=0)


@pytest.mark.parametrize("family", plain.SLOPES)
def test_stein_tells_a_posterior_from_a_moved_or_widened_one(family):
    work = workloads.load(f"{family}:60:2")  # so few rows that the priors matter
    fit = worker.model(work).sample(seed=1)
    assert certificates.certify("sample", work, fit)
    draws, name = fit.draws, fit.draws.columns[-1]
    gaps = draws[name] - draws[name].mean()
    for change in (0.2 * gaps.std(), 0.15 * gaps):
        moved = draws.assign(**{name: draws[name] + change})
        wrong = SimpleNamespace(coef=fit.coef, priors=fit.priors, draws=moved)
        with pytest.raises(RowFailed, match="Stein"):
            certificates.certify("sample", work, wrong)


@pytest.mark.parametrize("tool", ["classical", "map", "printed_firth"])
def test_an_estimate_of_another_table_is_refused(tool):
    work = workloads.load("logistic:300:2")
    result = worker.TOOLS[tool](work, 0)
    assert certificates.certify(tool, work, result)
    other = copy.deepcopy(work)
    other.data.loc[0, "y"] = 1 - other.data.y[0]
    with pytest.raises(RowFailed):
        certificates.certify(tool, other, result)


def test_the_analysis_of_variance_is_near_reml_when_groups_are_balanced():
    work = workloads.load("linear:4000:2:2000-groups")
    fit = agreement.of_estimate(worker.model(work).reml())
    assert compare(fit, plain.balanced_groups(work), slack=1) < in_r.posterior_slack(work)
