import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy import stats

import probreg as pr

NAME = r"$\oops$ a/b"
EVERY_FIT = ["coef", "fit", "residuals", "calibration", "boundary"]
POSTERIOR = ["trace", "rank", "dist", "pair", "energy", "ppc", "prior", "loo"]


def texts(figure):
    assert isinstance(figure, Figure)
    figure.savefig(io.BytesIO(), dpi=30)  # raises if the name is read as mathematics
    return " ".join(" ".join(text.get_text().split()) for text in figure.findobj(Text))


@pytest.mark.parametrize("kind", EVERY_FIT + POSTERIOR)
def test_every_kind_draws_in_the_users_terms(table, kind):
    data, before = (
        table.rename(columns={"x": NAME, "y": f"{NAME}!", "hit": f"{NAME}?"}),
        plt.get_fignums(),
    )
    linear = pr.LinearModel(f"`{NAME}!` ~ `{NAME}` + g", data, precisions="w", frequencies="f")
    logistic = pr.LogisticModel(f"`{NAME}?` ~ `{NAME}` + g", data, offset="off")
    fits = [logistic.sample(seed=1, sampler="nuts" if kind in ("energy", "trace") else "auto")]
    fits += [linear.sample(seed=1)] * (kind != "boundary") + [logistic.irls()] * (kind in EVERY_FIT)
    for fit in fits:
        assert {"energy": "energy", "loo": "Pareto k"}.get(kind, NAME).lower() in texts(
            fit.plot(kind)
        ).lower()
    assert plt.get_fignums() == before


def test_factors_counts_and_single_predictors(table):
    fit = pr.LogisticModel("k ~ g + C(f)", table, trials="n").irls()
    for kind, x in [("fit", "g"), ("residuals", "g"), ("boundary", None)]:
        assert {"a", "b", "c"} <= set(texts(fit.plot(kind, x, table.head(99))).split())
    alone = pr.LogisticModel("hit ~ x", table).irls()
    assert "hit = 1" in texts(alone.plot("boundary")) and "iteration" in texts(
        alone.plot("history")
    )
    assert "Intercept" in texts(pr.LogisticModel("hit ~ 1", table).sample(seed=1).plot("pair"))


def test_the_curve_and_the_boundary_are_the_fits(table):
    fit = pr.LogisticModel("hit ~ x + z", table).irls()
    x, curve = fit.plot("fit").axes[0].lines[0].get_data()
    assert_allclose(curve, fit.predict({"x": x, "z": table.z.quantile(0.5, "lower")}).estimate)
    contours = [
        c for c in fit.plot("boundary").axes[0].collections if not getattr(c, "filled", True)
    ]
    x, z = contours[-1].get_paths()[0].vertices.T
    assert len(contours) > 20
    assert_allclose(fit.predict({"x": x, "z": z}).estimate, 0.5)


def test_a_large_model_is_capped_and_says_so():
    rng = np.random.default_rng(0)
    posterior = pr.LinearModel.from_arrays(
        rng.normal(size=(50_000, 60)), rng.normal(size=50_000)
    ).sample(seed=1)
    assert "sample of" in texts(residuals := posterior.plot("residuals"))
    assert len(residuals.axes[0].collections[0].get_offsets()) == 2000
    assert "of 62 parameters" in texts(posterior.plot("trace"))
    assert len(posterior.plot("coef").axes) == 48 and len(posterior.plot("coef", ["x59"]).axes) == 1


@pytest.mark.parametrize(
    "arguments",
    [("pie",), ("trace",), ("boundary",), ("history",), ("fit", "z"), ("calibration", "x")],
)
def test_plots_that_do_not_apply(table, arguments):
    with pytest.raises(pr.OptionError):
        pr.LinearModel("y ~ x", table).ols().plot(*arguments)


def points(panel, number=0):
    offsets = np.asarray(panel.collections[number].get_offsets())
    return offsets[np.argsort(offsets[:, 0])]


def test_the_linear_plots_draw_statsmodels_numbers(table):
    fit, peer = pr.LinearModel("y ~ x", table).ols(), smf.ols("y ~ x", table).fit()
    for panel, ends in zip(fit.plot("coef").axes, peer.conf_int().to_numpy(), strict=True):
        assert_allclose(panel.lines[0].get_xdata(), ends)

    panel = fit.plot("fit").axes[0]
    assert_allclose(points(panel), table.sort_values("x")[["x", "y"]])
    for band, observed in zip(panel.collections[1:], (False, True), strict=True):
        x, y = band.get_paths()[0].vertices.T
        ends = peer.get_prediction({"x": x}).conf_int(obs=observed)
        assert_allclose(np.abs(ends - y[:, None]).min(axis=1), 0, atol=1e-9)

    left, right = fit.plot("residuals").axes
    standardised = peer.resid / peer.scale**0.5
    expected = np.column_stack([peer.fittedvalues, standardised])[np.argsort(peer.fittedvalues)]
    assert_allclose(points(left), expected)
    normal = stats.norm.ppf((np.arange(240) + 0.5) / 240)
    assert_allclose(points(right), np.column_stack([normal, np.sort(standardised)]))

    levels, covered = fit.plot("calibration").axes[0].lines[1].get_data()
    for level, share in zip(levels, covered):
        ends = peer.get_prediction().conf_int(obs=True, alpha=1 - level)
        assert share == pytest.approx(table.y.between(*ends.T).mean(), abs=3 / 240)


def test_the_logistic_plots_draw_each_groups_shares(table):
    model, groups = (
        pr.LogisticModel("k ~ g", table, trials="n"),
        table.groupby("g")[["k", "n"]].sum(),
    )
    shares, posterior = groups.k / groups.n, model.sample(seed=1)
    assert_allclose(
        model.irls().plot("calibration").axes[0].lines[0].get_data(), [np.sort(shares)] * 2
    )
    gaps = shares - posterior.predict({"g": [*"abc"]}).estimate.to_numpy()
    assert_allclose(points(posterior.plot("residuals", "g").axes[0], 1)[:, 1], gaps)
    *simulated, observed = (line.get_ydata() for line in posterior.plot("ppc").axes[0].lines)
    assert_allclose(observed, np.sort(shares))
    # A replica errs by the posterior's spread and by its own noise, each about binomial.
    error = np.sqrt(2 * 0.25 / groups.n.min() / len(simulated))
    assert_allclose(np.mean(simulated, axis=0), observed, atol=4.5 * error)


def test_the_posterior_plots_draw_the_draws(table):
    priors = pr.Priors(pr.Normal(0.5, 0.3))
    posterior = pr.LinearModel("y ~ x", table, priors=priors).sample(seed=1)
    chains = posterior.draws.x.to_numpy().reshape(4, -1)
    traces = [
        line.get_ydata() for panel in posterior.plot("trace", "x").axes for line in panel.lines
    ]
    assert all(any(np.array_equal(chain, trace) for trace in traces) for chain in chains)
    grid, density = posterior.plot("dist", "x").axes[0].lines[0].get_data()
    mean = np.average(grid, weights=density)
    assert mean == pytest.approx(chains.mean(), abs=0.05 * chains.std())
    grid, density = posterior.plot("prior", "x").axes[0].lines[0].get_data()
    assert_allclose(density, stats.norm.pdf(grid, 0.5, 0.3))
    assert_allclose(points(posterior.plot("loo").axes[0])[:, 1], posterior.loo().pareto_k)


@pytest.mark.parametrize("kind", ["dates", "text", "durations"])
def test_an_axis_shows_dates_as_dates(table, kind):
    dates = np.datetime64("2010-01-01") + 10 * np.arange(len(table))
    cells = {"dates": dates, "text": dates.astype(str), "durations": dates - np.datetime64("1970")}
    figure = pr.LinearModel("y ~ days(t)", table.assign(t=cells[kind])).ols().plot("fit")
    ticks = [tick.get_text() for tick in figure.axes[0].get_xticklabels()]
    assert ("2012" in ticks) == (kind != "durations")


def test_the_last_bar_of_a_rootogram_says_that_it_holds_the_tail(table):
    panel = pr.Model("k ~ x", table, "poisson").sample(200, seed=1).plot("ppc").axes[0]
    least = int(panel.get_xticklabels()[-1].get_text().removesuffix("+"))
    assert panel.patches[-1].get_height() == (table.k >= least).sum()
