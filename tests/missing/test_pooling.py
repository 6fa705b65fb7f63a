"""A pooled fit against Rubin's rules by hand, on the fits to each completion."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import probreg as pr
from benchmarks.imputation import SCENARIOS, whole, with_gaps
from probreg.api.model import problem_of
from tests.support import allow_warnings, least_ess

pytestmark = allow_warnings
M = 6


def table(family="linear", scenario="groups"):
    rng = np.random.default_rng(1)
    data = whole(SCENARIOS[scenario], family, rng, rows=300)
    return with_gaps(with_gaps(data, "x", rng), "g", rng)


def completed(model, data):
    problem = problem_of(model)
    tables = (problem.completions.table(problem.design.table, k) for k in range(M))
    return [data.assign(**each.to_frame().astype({"g": str})) for each in tables]


def imputed(formula, family="linear", data=None):
    data = table(family) if data is None else data
    model = pr.Model(formula, data, family, missing=pr.Impute(M, seed=1))
    return model, [pr.Model(formula, each, family) for each in completed(model, data)]


def rubin(tables, complete_df=np.inf):
    estimates, within = (
        np.array([t.estimate for t in tables]),
        np.mean([t.se**2 for t in tables], 0),
    )
    between = (1 + 1 / M) * estimates.var(axis=0, ddof=1)
    share, v = between / (within + between), complete_df
    df = 1 / (share**2 / (M - 1) + (1 + 3 / v) / ((v + 1) * (1 - share)))
    mean, se = estimates.mean(axis=0), np.sqrt(within + between)
    return np.column_stack([mean, se, *stats.t.interval(0.95, df, mean, se)])


@pytest.mark.parametrize(
    ("family", "fit", "df"),
    [
        ("linear", lambda model: model.ols(), 294),
        ("linear", lambda model: model.ols(cluster="site"), 29),
        ("linear", lambda model: model.ols(weights="w"), 294),
        ("logistic", lambda model: model.irls("HC3"), 294),
        ("logistic", lambda model: model.mle(), 294),
    ],
)
def test_coefficients_follow_rubins_rules(family, fit, df):
    model, each = imputed("y ~ x * z + g", family)
    fits = [*map(fit, each)]
    expected = rubin([one.summary() for one in fits], df)
    assert_allclose(fit(model).summary().iloc[:, :4], expected, rtol=1e-6)
    assert_allclose(pr.pool(fits).summary().iloc[:, :4], expected, rtol=1e-6)


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.effects(),
        lambda fit: fit.effects("x", by="g", scale="slope"),
        lambda fit: fit.means("g"),
        lambda fit: fit.average(),
        lambda fit: fit.average(by="g"),
        lambda fit: fit.contrast("x + 2 * z"),
    ],
)
def test_what_follows_from_a_fit_is_pooled_as_if_asked_of_each(ask):
    model, each = imputed("y ~ x * z + g")
    fit = model.ols()
    found, quartiles = ask(fit), fit.effects().loc["x", ["from", "to"]]
    if "x" in found.index and "g" in found.index:  # each table has quartiles of its own
        ask = lambda fit: fit.effects({"x": tuple(quartiles)})  # noqa: E731
        found = found.loc[["x"]]
    expected = rubin([ask(one.ols()) for one in each], 294)
    assert_allclose(found.estimate, expected[:, 0], rtol=1e-6)
    # The variance within is at the mean gradient, and not the mean at each.
    assert_allclose(found[["se", "lower", "upper"]], expected[:, 1:], atol=0.03 * found.se.min())


def test_predictions_are_pooled_for_new_rows_and_for_those_with_gaps():
    model, each = imputed("y ~ x * z + g")
    fit, fits, new = model.ols(), [one.ols() for one in each], table().dropna().head(5)

    def with_se(rows):
        return rows.assign(se=(rows.upper - rows.lower) / 2 / stats.t.ppf(0.975, 294))

    expected = rubin([with_se(one.predict(new)) for one in fits], 294)
    assert_allclose(fit.predict(new), expected[:, [0, 2, 3]], rtol=1e-6)
    rows, own = fit.predict(), np.array([one.predict() for one in fits])
    assert_allclose(rows.estimate, own[..., 0].mean(axis=0), atol=1e-9)
    assert_allclose(fit.residuals(), table().y - rows.estimate, atol=1e-9)
    lacking = table().x.isna()
    assert np.all(
        (rows.upper - rows.lower)[lacking] > np.ptp(own[..., 1:], axis=2).mean(0)[lacking]
    )


@pytest.mark.parametrize("term", ["(1 | site)", "(1 + x | site)", "absorb(site)", "s(z)"])
def test_other_terms_are_pooled_too(term):
    formula = f"y ~ x + g + {term}"
    model, each = imputed(formula)
    method = "ols" if "absorb" in term else "reml"
    fit, fits = getattr(model, method)(), [getattr(one, method)() for one in each]
    names = ["x", "g[T.b]"]
    expected = rubin([one.summary().loc[names] for one in fits])
    assert_allclose(fit.summary().loc[names, ["estimate", "se"]], expected[:, :2], rtol=1e-5)
    if "|" in term:
        expected = rubin([one.group_effects() for one in fits])
        assert_allclose(fit.group_effects().estimate, expected[:, 0], atol=1e-6)
        assert_allclose(fit.group_effects().se.mean(), expected[:, 1].mean(), rtol=0.15)
    assert_allclose(fit.smooths.edf, np.mean([one.smooths.edf for one in fits], axis=0), rtol=0.1)
    assert np.isfinite(fit.predict()).all(axis=None) and np.isfinite(fit.effects().se).all()


@pytest.mark.parametrize("terms", ["x + z + g", "x + z + g + (1 | site)"])
@pytest.mark.slow
def test_a_posterior_mixes_the_draws_of_each(terms):
    model, each = imputed(f"y ~ {terms}")
    fit, fits = model.sample(seed=1), [one.sample(seed=2) for one in each]
    mixed, error = pd.concat([one.draws for one in fits]), 5 / np.sqrt(least_ess(fit))
    assert fit.converged and fit.seed == 1 and len(fit.draws) == 4 * M * np.ceil(1000 / M)
    assert np.abs((fit.draws.mean() - mixed.mean()) / mixed.std()).max() < error
    assert_allclose(fit.draws.std(), mixed.std(), rtol=error)
    elsewhere = pr.pool(fits)
    assert_allclose(elsewhere.draws.std(), mixed.std())
    assert_allclose(elsewhere.diagnostics.r_hat, np.max([one.diagnostics.r_hat for one in fits], 0))
    groups = {"groups": "own"} if "|" in terms else {}
    # With y complete, every completion has the same average, if its draws meet its own rows.
    assert_allclose(fit.average(**groups).se, fits[0].average(**groups).se, rtol=0.15)


@pytest.mark.parametrize("method", ["reml", "sample"])
@pytest.mark.parametrize("with_rows", [True, False])
@pytest.mark.slow
def test_a_saved_fit_keeps_its_imputations(method, with_rows, tmp_path):
    fit = getattr(imputed("y ~ x + z + g + (1 | site)")[0], method)()
    fit.save(tmp_path / "fit.nc", data=with_rows)
    new = None if with_rows else table().dropna()
    for copy in pr.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit)):
        assert repr(copy) == repr(fit)
        for ask in "predict", "effects":
            assert_frame_equal(getattr(copy, ask)(new=new), getattr(fit, ask)(new=new))


def test_the_report_shows_what_was_done(tmp_path):
    data = table()
    model = pr.LinearModel("y ~ x + z + g", data, missing=pr.Impute(M, ["w"], seed=1))
    model.compare(seed=1).report(tmp_path / "compared.html")
    model.ols().report(tmp_path / "report.html")
    page, dropped = (
        (tmp_path / "report.html").read_text(),
        pr.LinearModel("y ~ x + z + g", data).ols(),
    )
    for words in (
        "missing at random",
        f"{data.x.isna().mean():.1%}",
        f"{dropped.nobs} complete rows",
    ):
        assert words in page
    assert f"{dropped.coef['x']:.4f} ({dropped.interval().lower['x']:.4f} to" in page
    assert "imputed and observed values" in page and ">AIC<" not in page
    assert "Imputations" in str(pr.table({"pooled": model.ols(), "dropped": dropped}))


def test_nested_fits_are_compared_by_the_larger_ones_test():
    small, big = (pr.Model(f"y ~ {t}", table(), missing="impute").ols() for t in ("x", "x + g"))
    assert_allclose(pr.anova(small, big).iloc[0], big.test("g"))
    with pytest.raises(pr.OptionError, match="no likelihoods"):
        pr.anova(big, big)


def test_a_misfit_is_still_found():
    data = table(scenario="plain")
    model = pr.Model("y ~ x + z", data.assign(y=data.y + data.z**2), missing="impute")
    assert [each.terms for each in model.ols().check() if each.code == "nonlinearity"] == [("z",)]


@pytest.mark.parametrize(
    "ask",
    [
        lambda model: model.ols().aic,
        lambda model: model.ols().loglik,
        lambda model: model.ols().influence(),
        lambda model: model.ols().interval(method="profile"),
        lambda model: model.sample(100).loo(),
        lambda model: model.sample(100).sensitivity(),
        lambda model: model.sample(100).to_arviz(log_likelihood=True),
        lambda model: model.cross_validate(),
        lambda model: model.subgroups("x", "g"),
        lambda model: model.to_pymc(),
    ],
)
def test_what_has_no_pooled_meaning_is_refused(ask):
    with pytest.raises(pr.OptionError, match=r"imputations?: \w"):
        ask(pr.Model("y ~ x + z", table(), missing=pr.Impute(2, seed=1)))


def test_fits_that_cannot_be_pooled_are_refused():
    one, other, *_ = completed(imputed("y ~ x + g")[0], table())

    def fit(terms, data):
        return pr.LinearModel(f"y ~ {terms}", data).ols()

    for fits, words in [
        ([fit("x", one)], "two or more"),
        ([fit("x", one)] * 2, "all the same"),
        ([pr.LinearModel("y ~ x", one).sample(seed=k) for k in (1, 2)], "same table"),
        ([fit("x", one), fit("x + z", other)], "terms differ in 'z'"),
        ([fit("x", one), fit("x", other[1:])], "300 and 299 rows"),
        ([fit("poly(x, 2)", one), fit("poly(x, 2)", other)], "learned from each table"),
        ([fit("x", one), pr.LinearModel("y ~ x", other).mle()], "one method"),
    ]:
        with pytest.raises(pr.ProbregError, match=words):
            pr.pool(fits)
