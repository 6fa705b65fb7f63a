"""Which groups an average is over, and poststratification."""

import functools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import probreg as pr
from tests.multilevel.support import pupils

unseen_levels = pytest.mark.filterwarnings("ignore:.*has not seen")
CENSUS = pd.DataFrame({"school": [0, 0, 3, 5], "x": [-1.0, 1, 0, 2], "people": [10, 30, 5, 55]})


@functools.cache
def fitted(family, method, terms="(1 | school)"):
    model = pr.Model(f"y ~ x + {terms}", pupils(family, rows=600, slope_sd=0.8), family)
    return model.sample(seed=1) if method == "sample" else getattr(model, method)()


@pytest.mark.parametrize("method", ["mle", "sample"])
@pytest.mark.parametrize("groups", ["own", "new", "none"])
def test_every_average_is_that_of_the_predictions(method, groups):
    fit = fitted("logistic", method)

    def predicted(weights=None, **values):
        found = fit.predict(CENSUS.assign(**values), groups=groups).estimate
        return np.average(found, weights=weights)

    found = fit.average(CENSUS, "people", groups=groups)
    assert list(found) == ["estimate", "se", "lower", "upper"]
    assert found.columns.name == ("typical group" if groups == "none" else f"{groups} groups")
    assert_allclose(found.estimate, predicted(CENSUS.people))
    assert_allclose(fit.means({"x": [2]}, new=CENSUS, groups=groups).estimate, predicted(x=2))
    change = fit.effects({"x": (0, 1)}, CENSUS, groups=groups)
    assert_allclose(change.estimate, predicted(x=1) - predicted(x=0))


def test_a_posteriors_average_has_the_draws_of_the_weighted_predictions():
    fit = fitted("logistic", "sample")
    found = fit.average(CENSUS, "people", by="school")
    for school, cells in CENSUS.groupby("school"):
        draws = np.average(fit.predict_draws(cells), axis=1, weights=cells.people)
        expected = [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.025, 0.975])]
        assert_allclose(found.loc[school].iloc[:4].astype(float), expected)
    each = fit.effect_draws({"x": (0, 1)}, CENSUS, groups="own")
    gaps = fit.predict_draws(CENSUS.assign(x=1)) - fit.predict_draws(CENSUS.assign(x=0))
    assert_allclose(each.iloc[:, 0], gaps.mean(axis=1))


@unseen_levels
@pytest.mark.parametrize("method", ["mle", "sample"])
def test_an_unseen_level_brings_the_spread_of_its_own_effect(method):
    fit = fitted("linear", method, "(1 + x | school)")
    census = pd.DataFrame({"school": [98, 98, 99], "x": [1.0, 3, 2], "people": [1, 1, 2]})
    found, population = (fit.average(census, "people", groups=g).iloc[0] for g in ("own", "new"))
    values = fit.draws if method == "sample" else fit.parameters.estimate
    first, slope = values["sd(Intercept | school)"], 2 * values["sd(x | school)"]
    each = np.mean(first**2 + slope**2 + 2 * first * slope * values["cor(Intercept, x | school)"])
    assert found.estimate == pytest.approx(population.estimate)
    tolerance = 4.5 * np.sqrt(3 / 4000) if method == "sample" else 1e-8
    assert found.se**2 == pytest.approx(population.se**2 + each / 2, rel=tolerance)


def test_weights_are_repeated_rows_and_replace_the_fits_own_counts(table):
    fit = pr.LogisticModel("k ~ x + g", table, trials="n").irls()
    repeated = table.loc[table.index.repeat(table.f)].assign(n=1)
    for found in (fit.average(weights="f", by="g"), fit.average(table[["x", "g", "f"]], "f", "g")):
        pd.testing.assert_frame_equal(found, fit.average(repeated, by="g"))
    assert fit.average().estimate.item() == pytest.approx(table.k.sum() / table.n.sum())
    for weights, said in [(table.f, "name a column"), ("x", "negative"), ("ff", "'f'")]:
        with pytest.raises(pr.ProbregError, match=said):
            fit.average(table, weights)


def test_the_average_of_a_linear_fit_has_the_t_interval(table):
    found = pr.LinearModel("y ~ 1", table).ols().average().iloc[0]
    assert_allclose([found.lower, found.upper], stats.ttest_1samp(table.y, 0).confidence_interval())


def test_a_censuss_groups_are_not_ignored_in_silence():
    fit = fitted("logistic", "mle")
    with pytest.warns(pr.ProbregWarning, match="ignores the new rows' 'school'.*groups=\"own\""):
        found = fit.means("x", new=CENSUS)
    pd.testing.assert_frame_equal(found, fit.means("x", new=CENSUS[["x"]]))
    pd.testing.assert_frame_equal(found, fit.means("x", new=CENSUS, groups="new"))


def test_effects_warn_only_where_the_groups_studied_give_another_conclusion():
    assert fitted("logistic", "mle").effects().columns.name == "new groups"
    table = pupils(rows=1200, slope_sd=1.5)
    slopes = table.groupby("school")[["x", "y"]].apply(lambda t: np.polyfit(t.x, t.y, 1)[0])
    table.y += (0.3 - slopes.mean()) * table.x
    fit = pr.LinearModel("y ~ x + (1 + x | school)", table).reml()
    with pytest.warns(pr.ProbregWarning, match='depends on which groups.*groups="own"'):
        default = fit.effects()
    assert default.lower.item() < 0 < fit.effects(groups="own").lower.item()
