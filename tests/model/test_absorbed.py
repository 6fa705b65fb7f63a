"""absorb(g): against the same model with dummy columns, and on bad input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import probreg as pr
from benchmarks.workloads import respond
from tests.support import allow_warnings, least_ess

pytestmark = allow_warnings
ABSORBED, DUMMIES = "y ~ x + z + absorb(firm) + absorb(year)", "y ~ x + z + C(firm) + C(year)"


def panel(family="linear", n=900):
    rng = np.random.default_rng(5)
    firm, year = rng.integers(20, size=n), rng.integers(6, size=n)
    size = rng.normal(0, 0.5, 20)[firm]
    data = pd.DataFrame({"firm": firm, "year": year, "size": size, "z": rng.normal(size=n)})
    data = data.assign(x=size + rng.normal(size=n), w=rng.uniform(1, 3, n), f=rng.integers(1, 3, n))
    return data.assign(y=respond(family, (data.x / 2 + size + year / 10).to_numpy(), rng))


def classical(formula, family, options, **errors):
    model = pr.Model(formula, panel(family), family, **options)
    return (model.ols if family == "linear" else model.irls)(**errors)


@pytest.mark.parametrize("errors", [{}, {"cov": "HC1"}, {"weights": "w"}], ids=str)
@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("linear", {}),
        ("linear", {"precisions": "w", "frequencies": "f"}),
        ("poisson", {"exposure": "w"}),
        ("logistic", {"frequencies": "f"}),
    ],
    ids=str,
)
def test_absorbing_is_fitting_dummies(family, options, errors):
    ours, plain = (classical(each, family, options, **errors) for each in (ABSORBED, DUMMIES))
    assert_allclose(ours.summary(), plain.summary().loc[["x", "z"]], rtol=1e-6, atol=1e-12)
    assert (ours.df_resid, ours.aic) == pytest.approx((plain.df_resid, plain.aic))
    assert_allclose(ours.predict().estimate, plain.predict().estimate, rtol=1e-6)
    if not errors:
        assert_allclose(ours.predict(), plain.predict(), rtol=1e-5, atol=1e-8)
        for scale in ("difference", "slope"):
            found, expected = (fit.effects("x", scale=scale) for fit in (ours, plain))
            assert_allclose(found[["estimate", "se"]], expected[["estimate", "se"]], rtol=1e-5)


def test_very_many_crossed_levels_give_the_same_coefficients(monkeypatch):
    usual = classical(ABSORBED, "poisson", {}, cluster="firm")
    monkeypatch.setattr("probreg.numerics.projection._MOST_DENSE", 0)
    large = classical(ABSORBED, "poisson", {}, cluster="firm")
    assert large.df_resid == usual.df_resid
    assert_allclose(large.summary(), usual.summary(), rtol=1e-9)


def test_a_linear_model_has_four_answers_that_agree():
    compared = pr.LinearModel(ABSORBED, panel()).compare(seed=1)
    assert {finding.code for finding in compared.findings} == {"agreement"}
    posterior, ols = compared.fits["posterior"], compared.fits["ols"]
    assert np.abs((posterior.coef - ols.coef) / ols.se).max() < 4.5 / np.sqrt(least_ess(posterior))
    assert_allclose(posterior.se, ols.se, rtol=4.5 / np.sqrt(2 * least_ess(posterior)))


def test_rows_that_say_nothing_are_dropped_and_counted():
    data = panel("poisson")
    data.loc[0, "firm"] = 99
    data.loc[data.firm == 3, "y"] = 0
    fit, zeros = pr.Model(ABSORBED, data, "poisson").irls(), int(np.sum(data.firm == 3))
    assert fit.nobs == len(data) - 1 - zeros
    assert f"1 alone in an absorbed level and {zeros} in a level that fits" in fit.warnings[0]


def test_a_short_logistic_panel_is_warned_of():
    fit = pr.LogisticModel(ABSORBED, panel("logistic", n=200)).irls()
    assert any("biased away from zero" in each for each in fit.warnings)


def test_a_column_that_the_factors_explain_is_named():
    with pytest.raises(pr.CollinearityError) as raised:
        pr.LinearModel(f"{ABSORBED} + size", panel()).ols()
    assert list(raised.value.terms) == ["size"]


def test_what_absorbing_cannot_do_is_refused_with_a_remedy():
    with pytest.raises(pr.DataError, match="level '77'"):
        classical(ABSORBED, "linear", {}).predict(panel().head(2).assign(firm=77))
    with pytest.raises(pr.OptionError, match=r"\(1 \| firm\)"):
        pr.Model(ABSORBED, panel("poisson"), "poisson").sample()
    with pytest.raises(pr.FormulaError, match=r"y ~ x \+ absorb\(firm\)"):
        pr.LinearModel("y ~ x | firm", panel())


def test_a_table_names_the_factors_and_the_within_r2():
    text = str(pr.table(classical(ABSORBED, "linear", {}, cluster="firm")))
    assert "firm" in text and "year" in text and "Within R" in text
