"""Right arithmetic must not carry a wrong message."""

import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import probreg as pr
from tests.support import allow_warnings


def panel(treated, states=60):
    rng = np.random.default_rng(2)
    table = pd.DataFrame(
        {"state": np.repeat(np.arange(states), 6), "year": np.tile(range(6), states)}
    )
    table["policy"] = 1 * ((table.state > 0) & (table.state <= treated) & (table.year > 2))
    return table.assign(y=rng.normal(size=len(table)), x=rng.normal(size=len(table)))


@pytest.mark.parametrize("treated", [1, 4])
def test_few_treated_clusters_are_named_however_many_there_are(treated, tmp_path):
    # Each cluster's share of the variance is the square of its centred treatment.
    shares = (np.arange(60) < treated) - treated / 60
    effective = np.sum(shares**2) ** 2 / np.sum(shares**4)
    table = panel(treated).assign(policy=lambda t: t.groupby("state").policy.transform("max"))
    with pytest.warns(pr.ProbregWarning, match=rf"decide 'policy' \({effective:.1f}\), as"):
        fit = pr.LinearModel("y ~ policy", table).ols(cluster="state")
    fit.save(tmp_path / "fit.nc")
    assert pr.load(tmp_path / "fit.nc")._answer.few_clusters == ("policy",)
    with pytest.warns(pr.ProbregWarning, match="few effective clusters decide 'policy'"):
        pr.LogisticModel("I(y > 0) ~ policy + x", table).irls(cluster="state")


def test_many_treated_clusters_get_no_warning():
    assert not pr.LinearModel("y ~ policy + x", panel(30)).ols(cluster="state").warnings


@allow_warnings
def test_an_error_that_has_vanished_is_blank_everywhere(tmp_path):
    fit = pr.LinearModel("y ~ policy + C(state) + C(year)", panel(1, 9)).ols(cluster="state")
    fit.save(tmp_path / "fit.nc", data=True)
    name = "C(state)[T.5]"
    for each in (fit, pr.load(tmp_path / "fit.nc")):
        tables = each.summary().loc[[name]], each.contrast(name), each.effects({"state": (3, 4)})
        for table in tables:
            assert table.estimate.notna().all()
            assert table[["se", "lower", "upper", "p_value"]].isna().all(axis=None)
        assert each.cov.loc[name].isna().all() and each.se["policy"] > 0
        with pytest.raises(pr.OptionError, match="too little to test"):
            each.test(f"`{name}` = 0")
        assert each.test("policy").p_value == pytest.approx(each.summary().p_value["policy"])


@allow_warnings
@pytest.mark.parametrize("family", ["linear", "poisson"])
def test_predictions_from_the_clusters_own_effects_have_no_interval(family):
    table = panel(1, 9).assign(y=lambda t: np.round(np.exp(t.y + 1)))
    model = pr.Model("y ~ C(state)", table, family)
    fit = (model.ols if family == "linear" else model.irls)(cluster="state")
    for kind in ("mean", "observation"):
        assert fit.predict(kind=kind)[["lower", "upper"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("counts", "ends"),
    [
        ({0: 850, 1: 60, 2: 60, 9: 29, 40: 1}, [0, 2]),
        ({0: 970, 1: 10, 3: 15, 9: 4, 40: 1}, [0, 3]),
        ({-40: 1, -3: 20, -1: 9, 0: 965, 1: 5}, [-3, 0]),
        ({0: 990, 7: 10}, [0, 7]),
    ],
)
def test_tied_quartiles_give_way_to_no_extreme(counts, ends):
    x = np.repeat([*counts], [*counts.values()])
    table = pd.DataFrame({"x": x, "y": x + np.random.default_rng(0).normal(size=len(x))})
    for placed in (table, dd.from_pandas(table, npartitions=3)):
        found = pr.LinearModel("y ~ x", placed).ols().effects(new=table)
        assert found[["from", "to"]].iloc[0].tolist() == ends


DERIVED = {
    "square": lambda t: t.z**2,
    "scaled and rounded": lambda t: (t.z**2 / 100).round(5),
    "cube": lambda t: t.z**3,
    "centred square": lambda t: (t.z - 5) ** 2,
    "product": lambda t: t.z * t.x,
    "product with a level": lambda t: t.z * (t.g == "b"),
}


@pytest.mark.parametrize("kind", DERIVED)
def test_a_column_made_of_others_is_noticed_and_its_formula_runs(table, kind, tmp_path):
    table["made up"] = DERIVED[kind](table)
    fit = pr.LinearModel("y ~ x + z + g + `made up` + w", table).ols()
    assert len(fit.effects("w")) == 1
    fit.save(tmp_path / "fit.nc")
    for each in (fit, pr.load(tmp_path / "fit.nc")):
        with pytest.warns(pr.ProbregWarning, match="'made up' follows") as caught:
            each.effects("z", table)
    mended = pr.LinearModel(re.search('Fit "(.*)"', str(caught[0].message))[1], table).ols()
    assert_allclose(mended.predict(), fit.predict(), atol=1e-4)
    low, high = (table.assign(z=z).assign(**{"made up": DERIVED[kind]}) for z in (2, 6))
    expected = (fit.predict(high) - fit.predict(low)).estimate.mean()
    assert mended.effects({"z": (2, 6)}).estimate.item() == pytest.approx(expected, abs=1e-4)


def test_rare_indicators_and_near_copies_are_not_taken_for_products():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((5000, 12)) < 0.02).add_prefix("d") * 1.0
    table = table.assign(year=rng.integers(1990, 2011, 5000), y=rng.normal(size=5000))
    table["age"] = table.year - 1950 + rng.normal(size=5000)
    assert len(pr.LinearModel("y ~ .", table).ols().effects()) == 14


@allow_warnings
def test_what_is_published_says_that_one_treated_cluster_decides_it():
    model = pr.LinearModel("y ~ policy + x + C(state) + C(year)", panel(treated=1))
    fit, said = model.ols(cluster="state"), "Few effective clusters decide 'policy'"
    for given, options in ((fit, {"hide": "state"}), (fit.effects(["policy"]), {})):
        assert said in " ".join(pr.table(given, **options).notes)
        assert said in pr.forest(given, **options).get_supxlabel()
    # Every state has its share of x.
    for table in (pr.table(fit.effects(["x"])), pr.table(fit, hide=["policy", "state"])):
        assert "Few" not in " ".join(table.notes)
