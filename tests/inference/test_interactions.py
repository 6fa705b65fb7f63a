"""fit.check() names a missed product or group slope, and its formula runs and clears it."""

import numpy as np
import pandas as pd
import pytest

import probreg as pr
from probreg.inference.checks.products import Interactions
from probreg.inference.checks.sample import sample_of
from tests.inference.test_checks import codes, only, pasted, planted
from tests.support import allow_warnings


@pytest.fixture
def data():
    rng, site = np.random.default_rng(0), np.arange(600) // 15
    x, z, noise = rng.normal(size=(3, 600))
    u, level, slope = rng.normal(size=(3, 40))[:, site]
    g, h = rng.choice(["a", "b", "it's"], 600), rng.choice([1, 2, 3, 4], 600)
    columns = {"x": x, "a z": z, "g": g, "h": h, "site": site, "u": u}
    return pd.DataFrame(columns | {"level": level, "slope": slope, "noise": noise})


def classical(formula, data):
    model = pr.LinearModel(formula, data)
    return model.reml() if "|" in formula else model.ols()


@allow_warnings
@pytest.mark.parametrize(
    ("terms", "truth", "remedy"),
    [
        ("x + `a z`", lambda d: d.x * d["a z"], "x + `a z` + x:`a z`"),
        ("cr(x, df=3) + g", lambda d: d.x * (d.g == "b"), None),
        ("scale(x) + g", lambda d: d.x * (d.g == "b"), "scale(x) + g + scale(x):g"),
        ("I(x / 2) + poly(u, 2)", lambda d: d.x * d.u, None),
        ("log(u + 5) + I(u**2) + g", lambda d: d.u * (d.g == "b"), None),
        ("g + C(h)", lambda d: 2 * (d.g == "b") * (d.h == 2), "g + C(h) + g:C(h)"),
        ("0 + g + C(h)", lambda d: 2 * (d.g == "b") * (d.h == 2), "0 + g + C(h) + g:C(h)"),
        ("x + u + (1 | site)", lambda d: d.level + d.x * d.u, "x + u + (1 | site) + x:u"),
        ("x + u + (1 | site)", lambda d: d.level + d.x * d.slope, "x + u + (1 + x | site)"),
        ("g + (1 | site)", lambda d: d.level + 2 * d.slope * (d.g == "b"), "g + (1 + g | site)"),
        ("C(h) + (1 | site)", lambda d: d.level + 2 * d.slope * (d.h == 2), None),
    ],
)
def test_the_formula_runs_and_clears_the_finding(data, terms, truth, remedy):
    data["y"] = truth(data) + data.noise
    (finding,) = classical(f"y ~ {terms}", data).check()
    assert finding.code == "interaction"
    assert remedy is None or pasted(finding) == f"y ~ {remedy}"
    assert "interaction" not in codes(classical(finding.remedy["formula"], data))


def test_a_product_with_an_empty_cell_is_written_cell_by_cell(data):
    data = data[(data.g != "a") | (data.h != 1)]
    data = data.assign(y=2 * (data.g == "it's") * (data.h == 2) + data.noise)
    formula = only(classical("y ~ g + C(h)", data), "interaction").remedy["formula"]
    means = data.groupby(["g", "h"]).y.transform("mean")
    assert classical(formula, data).predict().estimate.to_numpy() == pytest.approx(means)


def test_a_product_of_correlated_numbers_is_not_called_a_curve(data):
    data["w"] = data.x + data["a z"]
    data["y"] = data.x * data.w + data.noise
    assert codes(classical("y ~ x + w", data)) == ["interaction"]


@pytest.mark.parametrize("name", ["logistic", "poisson", "ordinal", "multinomial"])
def test_in_other_families_too(name):
    data, fit = planted(name, "product")
    finding = only(fit, "interaction")
    assert finding.terms == ("x", "g")
    assert "interaction" not in codes(pr.Model(pasted(finding), data, name).irls())


def test_one_product_among_thousands_is_found():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(1000, 80))).add_prefix("x")
    data["y"] = 0.3 * data.x7 * data.x61 + rng.normal(size=1000)
    finding = only(classical("y ~ .", data), "interaction")
    assert finding.terms == ("x7", "x61") and finding.advice.startswith("Add x7:x61")


@pytest.mark.parametrize("groups", ["", " + (1 | site)"])
def test_a_product_is_fitted_as_by_generalised_least_squares(data, groups):
    data["y"] = data.level * bool(groups) + 0.15 * data.x * data.u + data.noise
    fit = classical(f"y ~ x + u{groups}", data)
    shared = fit.parameters.estimate["sd(Intercept | site)"] / fit.sigma if groups else 0.0
    covariance = np.eye(600) + shared**2 * np.equal.outer(*[data.site.to_numpy()] * 2)
    X = np.column_stack([np.ones(600), data.x, data.u, data.x * data.u])
    expected = pytest.importorskip("statsmodels.api").GLS(data.y, X, covariance).fit()
    sample = sample_of(fit._answer, fit._answer.source.design)
    (entry,) = Interactions(sample, sample.rows).entries
    residuals = np.linalg.solve(covariance, expected.resid) / fit.sigma
    assert entry.with_columns(X[:, 3:]).residuals == pytest.approx(residuals, abs=1e-6)


@allow_warnings
def test_unequal_spread_and_clusters_do_not_pass_for_one():
    rng, site, spoken = np.random.default_rng(0), np.arange(600) // 15, []
    for _ in range(15):
        (x, z), (u, v, level) = rng.normal(size=(2, 600)), rng.normal(size=(3, 40))[:, site]
        data = {"x": x, "z": z, "u": u, "v": v, "site": site}
        data["y"] = level + rng.normal(0, np.exp(0.5 * x))
        clustered = pr.LinearModel("y ~ u + v", data).ols(cluster="site")
        spoken += codes(clustered) + codes(classical("y ~ x + z + u + v + (1 | site)", data))
    # At 1% each, three of 30 would speak once in 300 times.
    assert spoken.count("interaction") <= 2
