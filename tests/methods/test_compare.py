"""The findings, each on a case that has it and one that does not; and the report."""

import dataclasses
import pickle
import re

import numpy as np
import pytest
from scipy import stats

import probreg as pr
from probreg.bayes.shortcuts import compression
from tests.support import allow_warnings


def found(comparison):
    return {finding.code: finding for finding in comparison.findings[::-1]}


@pytest.mark.parametrize(
    ("kind", "response", "classical"),
    [(pr.LinearModel, "y", "ols"), (pr.LogisticModel, "hit", "irls")],
)
def test_plenty_of_data_gives_agreement_alone(table, kind, response, classical):
    comparison = kind(f"{response} ~ x + g", table, frequencies="n").compare(seed=1)
    assert set(found(comparison)) == {"agreement"}
    assert list(comparison.fits) == [classical, "mle", "map", "posterior"]
    assert comparison.table.index.names == ["term", "method"]
    for method, fit in comparison.fits.items():
        assert fit.method == method
        assert comparison.table.xs(method, level="method").equals(fit.summary().iloc[:, :4])


def test_the_two_sigmas_are_explained(table):
    message = pr.LinearModel("y ~ x", table).compare(seed=1).findings[-1].message
    assert "n - p = 238" in message and "n = 240" in message


def test_a_prior_that_moves_one_coefficient(table):
    priors = pr.Priors({"x": pr.Normal(0, 0.1)})
    codes = found(pr.LinearModel("y ~ x + off", table, priors=priors).compare(seed=1))
    assert "x" in codes["prior"].terms and "x" not in codes["agreement"].terms
    assert "computation" not in codes


def test_a_skewed_posterior():
    priors = pr.Priors(intercept=pr.Flat())
    model = pr.LogisticModel("k ~ 1", {"k": [1], "n": [50]}, trials="n", priors=priors)
    assert {code: f.terms for code, f in found(model.compare(seed=1)).items()} == {
        "skew": ("Intercept",)
    }


@pytest.mark.parametrize("column", ["X", "y"])
def test_a_fault_in_the_compression_is_found(table, monkeypatch, column):
    honest = compression.as_triangle

    def faulty(*arguments):
        block = honest(*arguments)
        wrong = getattr(block, column).copy()
        wrong[1 if column == "X" else -1] *= 1.01  # a slope, or sigma alone
        return dataclasses.replace(block, **{column: wrong})

    monkeypatch.setattr(compression, "as_triangle", faulty)
    comparison = pr.LinearModel("y ~ x", table).compare(seed=1)
    assert list(comparison.fits) == ["ols"] and list(found(comparison)) == ["computation"]


@allow_warnings
@pytest.mark.slow
def test_compare_carries_on_without_what_does_not_exist(table, tmp_path):
    cases = [
        (pr.LogisticModel("I(x > 0) ~ x", table), "separation", ["firth", "map", "posterior"]),
        (pr.LinearModel("y ~ x + I(2 * x)", table), "collinearity", ["map", "posterior"]),
        (pr.LinearModel("y ~ x + z + w + off", table.head(4)), "collinearity", ["posterior"]),
        (pr.LinearModel("I(2 * x) ~ x", table), "computation", ["ols"]),
    ]
    for model, code, methods in cases:
        comparison = model.compare(seed=1)
        assert list(comparison.fits) == methods and "Left out" in found(comparison)[code].message
        comparison.report(tmp_path / "report.html")
        assert "Left out" in (tmp_path / "report.html").read_text()
    with pytest.raises(pr.CollinearityError):
        pr.LinearModel("y ~ x + I(2 * x)", table, priors=pr.Priors(pr.Flat())).compare()


@allow_warnings
def test_the_report_is_whole_offline_and_keeps_text_as_text(table, tmp_path):
    name = "<script>alert(1)</script> $a_$ & é/{{b}}"
    data = table.rename(columns={"x": name}).assign(g=table.g.map("<b>{}</b>".format))
    data.loc[0, "y"] = np.nan
    comparison = pr.LinearModel(f"y ~ `{name}` + g", data).compare(seed=4321)
    comparison.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for html in (page, comparison._repr_html_(), comparison.fits["posterior"]._repr_html_()):
        assert "<script" not in html and "<b>" not in html
        assert "&lt;script&gt;alert(1)&lt;/script&gt; $a_$ &amp; é/{{b}}" in html
        assert "Dropped 1 of 240" in html
    assert set(re.findall(r'(?:src|srcset|href)="(?!#)([^,"]*)', page)) == {"data:image/png;base64"}
    sections = ["data say", "What threatens", "s effect</h2>", ">Table", "side by side"]
    sections += ["priors</h2>", "Sensitivity", "Diagnostics", "Seed 4321"]
    assert sorted(sections, key=page.index) == sections


def test_results_are_immutable_and_can_be_pickled(table):
    comparison = pr.LogisticModel("hit ~ scale(x) + g", table).compare(seed=1)
    copy = pickle.loads(pickle.dumps(comparison))
    assert str(copy) == str(comparison)
    for method, fit in comparison.fits.items():
        before = fit.predict()
        for member in (fit.coef, fit.se, fit.cov, fit.interval(), getattr(fit, "draws", fit.coef)):
            member.iloc[:] = 0.0
        with pytest.raises(AttributeError):
            fit.converged = False
        table.loc[:, "x"] = 0.0
        assert fit.predict().equals(before) and copy.fits[method].predict().equals(before)


def conclusion(comparison, tmp_path):
    comparison.report(tmp_path / "report.html")
    return re.search('class="verdict">(.*)<', (tmp_path / "report.html").read_text())[1]


def test_a_prior_that_moves_sigma_alone(tmp_path):
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=200), "y": rng.normal(0, 5, 200)}
    priors = pr.Priors(sigma=pr.HalfNormal(0.3))
    comparison = pr.LinearModel("y ~ x", data, priors=priors).compare(seed=1)
    assert "sigma" in found(comparison)["prior"].terms
    assert not any("sigma" in f.terms for f in comparison.findings if f.code == "agreement")
    assert "does not matter" not in conclusion(comparison, tmp_path)


def test_equal_centres_with_other_widths_are_no_agreement(table, tmp_path):
    """With five rows the MLE's interval is sqrt(3 / 5) * 1.96 / 3.18 of the exact one."""
    flat = pr.Priors(pr.Flat(), pr.Flat())
    comparison = pr.LinearModel("y ~ x", table.head(5), priors=flat).compare(4000, seed=1)
    widths = {term for f in comparison.findings if f.code == "width" for term in f.terms}
    assert widths >= {"Intercept", "x"} and not {"agreement", "skew"} & set(found(comparison))
    assert "does not matter" not in conclusion(comparison, tmp_path)


@pytest.mark.parametrize(("events", "skewed"), [(3, True), (10, False)])
def test_skew_is_judged_by_the_intervals_ends(events, skewed):
    """The rate of a rare event has a gamma posterior, whose log's mean is 0.16 sd off at 10."""
    exact = np.log(stats.gamma.ppf([0.025, 0.975], events) / events)
    gap = np.abs(exact - np.array([-1.96, 1.96]) / events**0.5).max() / np.ptp(exact)
    assert (gap > 0.1) == skewed
    data, priors = {"k": [events], "n": [10**6]}, pr.Priors(intercept=pr.Flat())
    comparison = pr.LogisticModel("k ~ 1", data, trials="n", priors=priors).compare(5000, seed=1)
    assert ("skew" in found(comparison)) == skewed
