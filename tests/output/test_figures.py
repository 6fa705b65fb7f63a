"""The figures of a paper draw the numbers that other software, or mathematics, gives."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score, roc_curve

import probreg as pr
from tests.output.test_plots import NAME, texts

Z = stats.norm.ppf(0.975)


def band(collection):
    """The lower and upper edge of a filled band, at each x."""
    edges = pd.DataFrame(collection.get_paths()[0].vertices).groupby(0)[1]
    return edges.min().to_numpy(), edges.max().to_numpy()


def test_a_curve_for_each_level(table):
    fit, peer = pr.Model("y ~ x * g", table).ols(), smf.ols("y ~ x * g", table).fit()
    panel = fit.plot("fit", "x", by="g").axes[0]
    for level, line, drawn in zip("abc", panel.lines, panel.collections[1::2], strict=True):
        x, y = line.get_data()
        expected = peer.get_prediction(pd.DataFrame({"x": x, "g": level}))
        assert_allclose(y, expected.predicted_mean)
        assert_allclose(band(drawn), expected.conf_int().T)
        assert_allclose(x[[0, -1]], table.x[table.g == level].agg(["min", "max"]))


def test_curves_at_values_of_a_number(table):
    fit, peer = pr.Model("y ~ x * z", table).ols(), smf.ols("y ~ x * z", table).fit()
    deciles = table.z.quantile([0.1, 0.5, 0.9], "lower")
    for by, values in [("z", deciles), ({"z": [2, 7]}, [2, 7])]:
        for z, line in zip(values, fit.plot("fit", by=by).axes[0].lines, strict=True):
            x, y = line.get_data()
            assert_allclose(y, peer.predict(pd.DataFrame({"x": x, "z": z})))


@pytest.mark.parametrize(
    ("family", "response", "theirs"),
    [("logistic", "hit", smf.logit), ("poisson", "k", smf.poisson)],
)
def test_a_dose_response_curve_is_a_ratio_to_its_reference(table, family, response, theirs):
    formula = f"{response} ~ z + I(z ** 2) + x"
    fit, peer = pr.Model(formula, table, family).irls(), theirs(formula, table).fit(disp=0)
    panel = fit.plot("fit", "z", reference=4).axes[0]
    z, ratio = panel.lines[0].get_data()
    change = np.column_stack([0 * z, z - 4, z**2 - 16, 0 * z])
    log, se = change @ peer.params, np.sqrt(np.diag(change @ peer.cov_params() @ change.T))
    assert panel.get_yscale() == "log"
    assert_allclose(ratio, np.exp(log), rtol=1e-6)
    assert_allclose(band(panel.collections[0]), np.exp([log - Z * se, log + Z * se]), rtol=1e-5)


def test_a_posteriors_risk_difference_has_the_draws_quantiles(table):
    posterior = pr.Model("hit ~ x", table, "logistic").sample(seed=1)
    panel = posterior.plot("fit", reference=0, scale="difference").axes[0]
    x, mean = panel.lines[0].get_data()
    start, slope = posterior.draws.to_numpy().T[..., None]
    gaps = expit(start + slope * x) - expit(start)
    assert_allclose(mean, gaps.mean(axis=0), atol=1e-9)
    assert_allclose(band(panel.collections[0]), np.quantile(gaps, [0.025, 0.975], 0), atol=1e-9)


def test_the_axes_follow_a_rare_event():
    counts = pd.DataFrame({"dose": range(6), "cases": [9, 14, 15, 24, 31, 38], "people": 10_000})
    posterior = pr.Model("cases ~ dose", counts, "logistic", trials="people").sample(seed=1)
    for kind in ("fit", "calibration", "ppc"):
        assert 0.0038 < posterior.plot(kind).axes[0].get_ylim()[1] < 0.01


def test_a_rate_is_drawn_per_a_round_exposure(table):
    table["days"] = 600 * table.w
    figure = pr.Model("k ~ g", table, "poisson", exposure="days").irls().plot("fit")
    totals = table.groupby("g")[["k", "days"]].sum()
    assert figure.axes[0].get_ylabel() == "k per 1,000 of days"
    assert_allclose(figure.axes[0].lines[0].get_ydata(), 1000 * totals.k / totals.days)


def test_jitter_is_unrelated_to_data_simulated_from_seed_zero():
    rng = np.random.default_rng(0)
    data = {"x": rng.random(1000), "y": rng.poisson(0.2, 1000)}
    panel = pr.Model("y ~ x", data, "poisson").irls().plot("residuals", "x").axes[0]
    x, residual = panel.collections[0].get_offsets().T
    assert abs(np.corrcoef(x, residual)[0, 1]) < 4 / np.sqrt(1000)


def test_the_roc_curve_is_scikit_learns(table):
    fit = pr.Model("hit ~ g + C(n)", table, "logistic", frequencies="f").irls()  # with ties
    for new, rows in [(None, table), (table[:99], table[:99])]:
        figure, scores = fit.plot("roc", new=new), fit.predict(rows).estimate
        expected = roc_curve(rows.hit, scores, sample_weight=rows.f, drop_intermediate=False)
        assert_allclose(figure.axes[0].lines[0].get_data(), expected[:2])
        assert f"AUC {roc_auc_score(rows.hit, scores, sample_weight=rows.f):.3f}" in texts(figure)


def test_influence_is_statsmodels_and_names_the_worst_row(table):
    table = table.rename(index=lambda row: f"case{row}")
    table.loc["case17", ["x", "y"]] = 5, -9
    figure = pr.Model("y ~ x + g", table).ols().plot("influence")
    peer, (left, right) = smf.ols("y ~ x + g", table).fit().get_influence(), figure.axes
    expected = [peer.hat_matrix_diag, peer.resid_studentized_external]
    assert_allclose(left.collections[0].get_offsets().T, expected)
    heights = [segment[1, 1] for segment in right.collections[0].get_segments()]
    assert_allclose(heights, peer.cooks_distance[0])
    assert "case17" in texts(figure)


def test_ppc_by_a_column_that_the_model_lacks_shows_the_misfit(table):
    table["count"] = np.random.default_rng(1).poisson(np.where(table.g == "b", 4, 1))
    figure = pr.Model("count ~ 1", table, "poisson").sample(seed=1).plot("ppc", by="g")
    for panel, (level, rows) in zip(figure.axes, table.groupby("g"), strict=True):
        observed, expected = [bar.get_height() for bar in panel.patches], panel.lines[0].get_ydata()
        assert panel.get_title() == f"g = {level}" and sum(observed) == len(rows)
        assert observed[:3] == [np.sum(rows["count"] == k) for k in range(3)]
        chances = stats.poisson.pmf(range(3), table["count"].mean())
        # 200 simulations of about 80 rows give each share an error of 0.0035.
        assert_allclose(expected[:3] / len(rows), chances, atol=0.015)


def test_the_prior_plot_simulates_from_the_stated_priors(table):
    priors = pr.Priors(intercept=pr.Normal(2, 0.3))
    panel = pr.Model("hit ~ 1", table, "logistic", priors=priors).plot_prior(seed=1).axes[0]
    ends = np.array([bar.get_x() + bar.get_width() for bar in panel.patches])[:-1]
    shares = np.cumsum([bar.get_height() * bar.get_width() for bar in panel.patches])[:-1]
    exact = stats.norm.cdf(np.log(ends / (1 - ends)), 2, 0.3)
    assert np.abs(shares - exact).max() < stats.kstwo.ppf(0.999, 400)
    assert_allclose(panel.lines[0].get_xdata(), table.hit.mean())

    priors = pr.Priors(intercept=pr.Normal(np.log(50), 0.001))
    *simulated, observed = (
        pr.Model("k ~ 1", table, "poisson", priors=priors).plot_prior(1).axes[0].lines
    )
    assert_allclose(observed.get_xdata()[1:], np.sort(table.k))
    counts = np.array([line.get_xdata()[1:] for line in simulated])
    assert counts.mean() == pytest.approx(50, abs=4.5 * np.sqrt(50 / counts.size))
    with pytest.raises(pr.PriorError, match="flat"):
        pr.Model("y ~ x", table, priors=pr.Priors(pr.Flat())).plot_prior()


def test_users_text_stays_text(table):
    data = table.assign(g=table.g.map({"a": NAME, "b": "_b", "c": "$c$"})).rename(
        columns={"x": NAME}
    )
    posterior = pr.Model(f"hit ~ `{NAME}` * g", data, "logistic").sample(seed=1)
    for figure in [
        posterior.plot("fit", by="g", reference=0),
        posterior.plot("fit", "g", by=NAME),
        posterior.plot("ppc", by="g"),
    ]:
        shown = texts(figure)
        assert NAME in shown and "_b" in shown and "$c$" in shown


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        ("fit", {"by": "z"}, "not in the model"),
        ("fit", {"x": "x", "by": "x"}, "two different columns"),
        ("fit", {"by": {"g": ["d"]}}, "not a level"),
        ("fit", {"reference": "a"}, "finite number"),
        ("fit", {"scale": "ratio"}, "Give reference="),
        ("fit", {"reference": 0, "scale": "odds_ratio"}, "no odds"),
        ("coef", {"by": "g"}, "no use for by="),
        ("roc", {}, "no classes"),
    ],
)
def test_options_that_do_not_apply(table, kind, options, words):
    with pytest.raises(pr.OptionError, match=words):
        pr.Model("y ~ x + g", table).ols().plot(kind, **options)


def forest_rows(figure):
    """The intervals drawn beside each label, in the order of the models."""
    panel, found = figure.axes[0], {}
    for line in panel.lines:
        if len(line.get_xdata()) == 2 and line.get_linestyle() == "-":
            label = panel.get_yticklabels()[round(line.get_ydata()[0])].get_text()
            found.setdefault(label, []).append(line.get_xdata())
    return found


def test_a_forest_of_odds_ratios(table):
    fit = pr.Model("hit ~ x + C(g, Treatment('b'))", table, "logistic").irls()
    ends = np.exp(smf.logit("hit ~ C(g, Treatment('b')) + x", table).fit(disp=0).conf_int())
    figure = fit.plot("forest", exponentiate=True, labels={"g": "Group", "x": NAME})
    drawn = forest_rows(figure)
    assert list(drawn) == [NAME, "Group: a", "Group: c"] and figure.axes[0].get_xscale() == "log"
    assert_allclose(np.vstack([*drawn.values()]), ends.iloc[[3, 1, 2]], rtol=1e-6)
    for words in (
        "Group: b",
        "reference",
        "odds ratios",
        "{:.2f} to {:.2f}".format(*ends.loc["x"]),
    ):
        assert words in texts(figure)


def test_a_forest_lines_up_models_that_spell_a_term_differently(table):
    formulas = {"Crude": "y ~ g", "_adjusted": "y ~ z + x + C(g)"}
    fits = {name: pr.Model(formula, table).ols() for name, formula in formulas.items()}
    crude, adjusted = (smf.ols(each, table).fit().conf_int(0.1) for each in formulas.values())
    figure = pr.forest(fits, hide="z", level=0.9)
    drawn = forest_rows(figure)
    assert list(drawn) == ["g: b", "g: c", "x"] and "_adjusted" in texts(figure)
    assert_allclose(drawn["g: c"], [crude.loc["g[T.c]"], adjusted.loc["C(g)[T.c]"]])
    assert_allclose(drawn["x"], [adjusted.loc["x"]])
    assert list(forest_rows(pr.forest(fits, show="z"))) == ["z"]
    for options in [{"hide": "w"}, {"labels": {"w": "W"}}, {"level": 95}]:
        with pytest.raises(pr.OptionError):
            pr.forest(fits, **options)
    with pytest.raises(pr.OptionError, match="by name"):
        pr.forest([*fits.values()])
