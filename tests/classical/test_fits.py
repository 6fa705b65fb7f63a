"""OLS, IRLS and Firth, against statsmodels and against mathematics."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit, log_expit, logit

import probreg as pr
from tests.support import allow_warnings


@pytest.mark.parametrize("formula", ["y ~ x * g + z", "y ~ 0 + x + z"])
def test_weighted_least_squares(table, formula):
    model = pr.LinearModel(formula, table, precisions="w")
    fit, peer = model.ols(), smf.wls(formula, table, weights=table.w).fit()
    order = fit.coef.index
    assert_allclose(fit.coef, peer.params[order], rtol=1e-10)
    assert_allclose(fit.cov, peer.cov_params().loc[order, order], atol=1e-12)
    assert_allclose(fit.summary().p_value, peer.pvalues[order], rtol=1e-8)
    assert_allclose(fit.interval(0.8), peer.conf_int(0.2).loc[order], rtol=1e-9)
    assert_allclose(model.ols("HC3").se, peer.HC3_se[order], rtol=1e-10)
    ours = fit.r2, fit.adj_r2, fit.loglik, fit.aic - 2, fit.bic - np.log(len(table)), fit.sigma**2
    assert_allclose(
        ours, [peer.rsquared, peer.rsquared_adj, peer.llf, peer.aic, peer.bic, peer.scale]
    )


def test_binomial_counts_with_an_offset(table):
    fit = pr.LogisticModel("k ~ x + z", table, trials="n", offset="off").irls()
    counts, X = np.column_stack([table.k, table.n - table.k]), sm.add_constant(table[["x", "z"]])
    peer = sm.GLM(counts, X, sm.families.Binomial(), offset=table.off).fit(tol=1e-13)
    null = sm.GLM(counts, X.const, sm.families.Binomial(), offset=table.off).fit(tol=1e-13)
    assert_allclose(fit.coef, peer.params, rtol=1e-9)
    assert_allclose(fit.se, peer.bse, rtol=1e-6)
    ours = fit.loglik, fit.aic, fit.deviance, fit.null_deviance
    assert_allclose(ours, [peer.llf, peer.aic, peer.deviance, null.deviance])


def test_a_linear_offset_is_taken_off_the_response(table):
    fit = pr.LinearModel("y ~ x", table, offset="off", precisions="w").ols()
    peer = smf.wls("I(y - off) ~ x", table, weights=table.w).fit()
    assert_allclose([*fit.coef, fit.null_deviance], [*peer.params, peer.centered_tss])


@allow_warnings
def test_a_raw_cubic_in_years_has_ten_digits():
    years = np.arange(1990, 2024)
    y = np.random.default_rng(0).integers(0, 100, len(years))
    powers = [[Fraction(int(year)) ** k for k in range(4)] for year in years]
    A = np.array(powers).T @ np.column_stack([powers, [Fraction(int(v)) for v in y]])
    for k in range(4):  # Gauss-Jordan, in exact arithmetic
        A[k] /= A[k, k]
        A -= np.outer(A[:, k] * (np.arange(4) != k), A[k])
    fit = pr.LinearModel("y ~ t + I(t**2) + I(t**3)", {"t": years.astype("int16"), "y": y}).ols()
    assert_allclose(fit.coef, A[:, 4].astype(float), rtol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e15, 0), (3600, 1.7e9), (1, 1.7e9)])
def test_units_do_not_matter(table, scale, shift):
    table["z"] = (table.z * 1024).round() / 1024  # so that the shift itself is exact
    moved = table.assign(z=table.z * scale + shift)
    linear, logistic = (pr.LinearModel, "y ~ x + z"), (pr.LogisticModel, "hit ~ x + z")
    shared = ["mle", "map", "gradient_descent", "sample"]
    for (kind, formula), methods in ((linear, ["ols"]), (logistic, ["irls", "firth"])):
        for method in methods + shared:
            options = {"seed": 1} if method == "sample" else {}
            one, other = (getattr(kind(formula, t), method)(**options) for t in (table, moved))
            tolerance = 4.5 * np.sqrt(2 / 2500) if options else 1e-5
            assert other.converged
            assert abs(other.coef.z * scale - one.coef.z) < tolerance * one.se.z
            assert other.se.z * scale == pytest.approx(one.se.z, rel=tolerance)
            a, b = one.predict(kind="link"), other.predict(kind="link")
            assert ((a - b).abs().max(axis=1) < tolerance * (a.upper - a.lower)).all()


def test_a_response_in_epoch_seconds(table):
    near, far = (pr.LinearModel("y ~ x", table.assign(y=table.y + s)) for s in (0, 1.7e9))
    comparison = far.compare(seed=1)
    assert {finding.code for finding in comparison.findings} == {"agreement"}
    assert comparison.fits["map"].coef.x == pytest.approx(near.map().coef.x, rel=1e-6)


def collinear_cases(table):
    start = 1.7e9 + np.round(table.z * 1e5)
    length = np.round(table.w * 100)
    return [
        ("x + z + F", table.assign(F=1.8 * table.x + 32), ["Intercept", "x", "F"]),
        ("x + s + r", table.assign(s=table.z / 10, r=1 - table.z / 10), ["Intercept", "s", "r"]),
        ("x + c", table.assign(c=0.1), ["Intercept", "c"]),
        ("x + c", table.assign(c=0), ["c"]),
        ("x + s + e + d", table.assign(s=start, e=start + length, d=length), ["s", "e", "d"]),
        ("g * h", table.assign(h=np.where((table.x > 0) & (table.g != "c"), "v", "u")),
         ["g[T.c]:h[T.v]"]),
    ]  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("number", range(6))
def test_collinearity_names_its_terms(table, number):
    terms, data, expected = collinear_cases(table)[number]
    linear, logistic = (
        pr.LinearModel(f"y ~ {terms}", data),
        pr.LogisticModel(f"hit ~ {terms}", data),
    )
    for fit in (linear.ols, linear.mle, logistic.irls, logistic.mle, logistic.firth):
        with pytest.raises(pr.CollinearityError) as error:
            fit()
        assert error.value.terms == expected
    for fit in (linear.map, logistic.map, lambda: linear.sample(seed=1)):
        with pytest.warns(pr.ProbregWarning, match="collinear"):
            assert fit().converged


def test_a_dependency_blurred_by_rounding_warns(table):
    data = table.assign(F=(18 * table.x + 32).round(2))
    with pytest.warns(pr.ProbregWarning, match="^'x', 'F' are nearly collinear"):
        pr.LinearModel("y ~ x + z + F", data).ols()


def test_an_exact_fit_has_no_mode():
    model = pr.LinearModel("y ~ x", {"x": [1, 2, 3, 5], "y": [0.3, 0.5, 0.7, 1.1]})
    assert_allclose(model.ols().coef, [0.1, 0.2])
    for fit in (model.mle, model.map, model.sample):
        with pytest.raises(pr.ConvergenceError, match="exactly"):
            fit()


@pytest.mark.slow
@pytest.mark.parametrize("shift", [0, 1.7e9])
def test_separation_names_its_terms(table, shift):
    table["z"] = np.round(table.z * 10) + shift
    cases = [
        (table.x > 0.2, "Complete", ["x"]),
        (table.x + (table.z - shift) / 30 > 2, "Complete", ["x", "z"]),
        (table.hit.where(table.g != "c", 0), "Quasi", ["g[T.c]"]),
        (table.hit.where(table.z == shift + 50, table.z > shift + 50) == 1, "Quasi", None),
    ]
    for response, kind, terms in cases:
        model = pr.LogisticModel("r ~ z + x + g", table.assign(r=response))
        if terms is None:  # the few tied rows are themselves separable by x and g
            model, terms = pr.LogisticModel("r ~ z", table.assign(r=response)), ["Intercept", "z"]
        for fit in (model.irls, model.mle):
            with pytest.raises(pr.SeparationError, match=kind) as error:
                fit()
            assert sorted(error.value.terms) == sorted(terms)
        assert np.isfinite(model.firth().summary()).all(axis=None)


@pytest.mark.slow
@allow_warnings
def test_separation_agrees_with_the_whole_linear_programme():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(300):
        n, p = rng.integers(8, 40), rng.integers(1, 5)
        X = np.where(rng.random(p) < 0.5, rng.normal(size=(n, p)), rng.random((n, p)) < 0.3)
        y = rng.binomial(1, expit(X @ rng.normal(0, 3, p)))
        signed = np.column_stack([np.ones(n), X]) * (2 * y - 1)[:, None]
        if np.ptp(y) == 0 or np.linalg.matrix_rank(signed) <= p:
            continue
        best = optimize.linprog(-signed.sum(axis=0), -signed, np.zeros(n), bounds=(-1, 1))
        verdicts.append(best.fun < -1e-7)
        model = pr.LogisticModel.from_arrays(X * 10.0 ** rng.integers(-6, 7, p), y)
        if verdicts[-1]:
            with pytest.raises(pr.SeparationError):
                model.irls()
        else:
            assert model.irls().converged
    assert 50 < sum(verdicts) < len(verdicts) - 50


@pytest.mark.parametrize("far", [1e2, 1e8, 1e12])
def test_an_outlier_on_the_right_side_changes_nothing(table, far):
    expected = pr.LogisticModel("hit ~ x", table).irls()
    model = pr.LogisticModel("hit ~ x", {"x": [*table.x, far], "hit": [*table.hit, 1]})
    assert_allclose(model.irls().coef, expected.coef, rtol=1e-7)
    assert_allclose(model.mle().coef, expected.coef, atol=1e-4 * expected.se.min())


@pytest.mark.parametrize("odd_x", [0.5, 1e3, 1e9, -1e9])
@pytest.mark.parametrize("formula", ["hit ~ x", "hit ~ x + rare"])
def test_a_tall_table_whose_odd_rows_the_first_guess_skips(table, formula, odd_x):
    odd = pd.DataFrame({"x": [0.0, odd_x, 1.0, 1.0], "hit": [0, 0, 0, 1], "rare": [0, 0, 1, 1]})
    counted = pd.concat([odd.assign(f=1), table.assign(rare=0, f=250)], ignore_index=True)
    expected = pr.LogisticModel(formula, counted, frequencies="f").irls()
    fit = pr.LogisticModel(formula, counted.loc[counted.index.repeat(counted.f)]).irls()
    assert_allclose((fit.coef - expected.coef) / expected.se, 0, atol=1e-7)
    assert_allclose(fit.se, expected.se, rtol=1e-7)


def test_a_narrow_overlap_is_not_separation():
    x, y = [-2, -1, 1e-4, -1e-4, 1, 2], [0, 0, 0, 1, 1, 1]
    fit = pr.LogisticModel("y ~ x", {"x": x, "y": y}).irls()
    assert np.array(x) @ (y - fit.predict().estimate) == pytest.approx(0, abs=1e-12)


def test_separation_names_a_one_sided_level_even_if_it_is_the_baseline():
    cells = {"g": ["a", "b", "c", "d"], "k": [0, 3, 5, 9], "n": [9] * 4}
    with pytest.raises(pr.SeparationError, match="no events at 'a'; 'g' has only events at 'd'"):
        pr.LogisticModel("k ~ g", cells, trials="n").irls()


def test_firth_doubts_its_predictions_only_under_separation(table, tmp_path):
    pr.LogisticModel("I(x > 0) ~ x", table).firth().save(tmp_path / "fit.nc")
    fit = pr.load(tmp_path / "fit.nc")
    for call in (fit.predict, fit.effects):
        with pytest.warns(pr.ProbregWarning, match="Wald"):
            call(new=table)
    assert len(pr.LogisticModel("hit ~ x", table).firth().predict()) == len(table)  # no warning


def test_firth_adds_half_to_each_cell_of_a_two_by_two_table():
    cells = pd.DataFrame({"x": [0, 1], "k": [3, 8], "n": [10, 8]})
    fit = pr.LogisticModel("k ~ x", cells, trials="n").firth()
    assert_allclose(np.cumsum(fit.coef), logit((cells.k + 0.5) / (cells.n + 1)), atol=1e-7)

    def profile(slope):
        def loss(intercept):
            p = expit(intercept + slope * cells.x)
            return -np.sum((cells.k + 0.5) * np.log(p) + (cells.n - cells.k + 0.5) * np.log1p(-p))

        return 2 * optimize.minimize_scalar(loss, bounds=(-9, 9)).fun

    row = fit.summary().loc["x"]
    falls = np.array([profile(v) for v in (row.lower, row.upper, 0)]) - profile(row.estimate)
    assert_allclose(stats.chi2.sf(falls, 1), [0.05, 0.05, row.p_value], rtol=1e-4)
    assert fit.aic is None and fit.bic is None


def test_the_linear_mle_and_its_profile(table):
    model = pr.LinearModel("y ~ x", table.head(12))
    fit = model.mle()
    assert fit.sigma == pytest.approx(model.ols().sigma * np.sqrt(10 / 12), rel=1e-7)
    edge = fit.interval(method="profile").upper.x
    held = pr.LinearModel("y ~ 1", table.head(12).assign(o=edge * table.x), offset="o").ols()
    assert 2 * (fit.loglik - held.loglik) == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-5)


def test_options_that_cannot_be_honoured(table):
    model = pr.LogisticModel("hit ~ x", table)
    for call in (
        lambda: model.irls(cov="HC9"),
        lambda: model.irls().interval(95),
        lambda: model.irls("HC3").interval(method="profile"),
        lambda: model.map().interval(method="profile"),
    ):
        with pytest.raises(pr.OptionError):
            call()
    with pytest.raises(pr.DataError, match="leverage"):
        pr.LinearModel("y ~ x + one", table.assign(one=table.index == 0)).ols("HC3")


def test_the_mle_when_the_noise_is_a_billionth_of_the_signal(table):
    model = pr.LinearModel("y ~ x", table.assign(y=table.x + 1e-9 * table.y))
    ols = model.ols()
    assert (abs(model.mle().coef - ols.coef) < 1e-4 * ols.se).all()


def penalised(coef, X, y):
    eta = X @ coef
    weight = np.exp(log_expit(eta) + log_expit(-eta))
    sign, size = np.linalg.slogdet(X.T * weight @ X)
    return log_expit((2 * y - 1) * eta).sum() + size / 2 if sign > 0 else -1e9


def one_far_row():
    x = np.append(np.linspace(0.1, 2, 39), 100)
    y = (x > 1).astype(int)
    y[[17, 20]] = 1 - y[[17, 20]]
    return x, y


def test_firth_passes_the_peak_that_a_far_row_holds():
    x, y = one_far_row()
    row, X = pr.LogisticModel.from_arrays(x, y).firth().summary().loc["x0"], sm.add_constant(x)

    def profile(slope):
        return -optimize.minimize_scalar(lambda a: -penalised([a, slope], X, y), (-slope, 0.1)).fun

    assert profile(row.estimate) > max(map(profile, np.geomspace(1e-3, 40, 100)))
    falls = profile(row.estimate) - np.array([profile(v) for v in (row.lower, row.upper, 0)])
    assert_allclose(stats.chi2.sf(2 * falls, 1), [0.05, 0.05, row.p_value], rtol=1e-3)


@pytest.mark.slow
def test_firth_finds_the_highest_peak_on_lognormal_predictors():
    rng, several = np.random.default_rng(0), 0
    for number in range(40):
        Z = rng.lognormal(0, 2, (30, 1 + number % 2))
        X, y = sm.add_constant(Z), rng.binomial(1, expit(3 * np.minimum(Z[:, 0], 3) - 3))
        starts = rng.normal(size=(6, X.shape[1])) * np.geomspace(0.01, 3, 6)[:, None]
        found = [
            -optimize.minimize(lambda b, X=X, y=y: -penalised(b, X, y), np.abs(start)).fun
            for start in starts
        ]
        several += np.ptp([height for height in found if height > -1e8]) > 0.1
        fit = pr.LogisticModel.from_arrays(Z, y).firth()
        assert penalised(fit.coef, X, y) > max(found) - 1e-6
    assert several > 5


def test_a_profile_that_rises_above_the_estimate_is_an_error(monkeypatch):
    monkeypatch.setattr("probreg.classical.firth._other_starts", lambda *_: [])
    with pytest.raises(pr.ConvergenceError, match="only a local maximum"):
        pr.LogisticModel.from_arrays(*one_far_row()).firth().interval(0.999999)


@pytest.mark.parametrize("size", [1e14, -1e15])
def test_a_column_that_varies_in_its_last_digits_is_not_called_constant(size):
    steps, y = np.arange(3.0, 12), np.array([1, 3, 2, 5, 4, 7, 9, 8, 10])
    data = {"my x": size + steps, "y": y}
    with pytest.raises(pr.CollinearityError, match=r"last digits.*center\(`my x`\)") as error:
        pr.LinearModel("y ~ `my x`", data).ols()
    assert "constant" not in str(error.value)
    fit = pr.LinearModel("y ~ center(`my x`)", data).ols()
    assert fit.coef.iloc[1] == pytest.approx(np.polyfit(steps, y, 1)[0])
    prior = pr.LinearModel("y ~ `my x`", data).priors.coef["my x"]
    assert prior.sigma == pytest.approx(2.5 * y.std() / steps.std())


def test_a_second_peak_of_firths_nearly_as_high_warns_of_wald_intervals():
    X, y = one_far_row()
    y = np.where(np.isin(np.arange(len(y)), [2, 6, 10, 14, 24, 28, 32, 36]), 1 - y, y)
    design = sm.add_constant(X)
    heights = [
        -optimize.minimize(lambda b: -penalised(b, design, y), start).fun
        for start in ([0, 0.01], [-2, 2])
    ]
    assert 0.01 < np.ptp(heights) < 2
    with pytest.warns(pr.ProbregWarning, match="second peak"):
        pr.LogisticModel.from_arrays(X, y).firth().predict()
