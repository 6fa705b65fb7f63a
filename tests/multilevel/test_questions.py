"""What follows a multilevel fit."""

import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import expit

import probreg as pr
from probreg.cli import main
from tests.multilevel.support import pupils
from tests.support import allow_warnings, finish, start_python

SLOPES = "y ~ x + (1 + x | school)"


@pytest.fixture(scope="module")
def table():
    return pupils(rows=400, schools=20, slope_sd=0.6)


@pytest.fixture(scope="module")
def fits(table):
    model = pr.LinearModel(SLOPES, table)
    return {"reml": model.reml(), "posterior": model.sample(seed=1)}


@pytest.fixture(params=["reml", "posterior"])
def fit(request, fits):
    return fits[request.param]


def test_predictions_for_known_new_and_no_groups(fit):
    new = pd.DataFrame({"x": [2.0, 2.0], "school": [4, 99]})
    with pytest.warns(pr.ProbregWarning, match="1 row.s. have a level of 'school'.*'99' in row 2"):
        own = fit.predict(new)
    unknown, typical = (fit.predict(new[["x"]], groups=how) for how in ("new", "none"))
    common, effects = fit.coef @ [1, 2], fit.group_effects().estimate["school"][4]
    assert own.estimate.tolist() == pytest.approx([common + effects @ [1, 2], common])
    assert own.iloc[1].tolist() == pytest.approx(unknown.iloc[1].tolist())
    assert typical.iloc[0].tolist() == pytest.approx(
        fit.contrast("Intercept + 2 * x")[["estimate", "lower", "upper"]].iloc[0].tolist()
    )
    first, second, cor, _ = fit.parameters.estimate
    between = first**2 + 4 * second**2 + 4 * cor * first * second
    reach = 1.96 * np.sqrt(between + [1, 2] @ fit.cov.to_numpy() @ [1, 2])
    assert (
        0.97 < (unknown.upper - unknown.lower)[0] / (2 * reach) < 1.12
    )  # the sds are uncertain too


def test_rows_without_their_group_are_told_of_the_choices(fit):
    with pytest.raises(pr.DataError, match=r"no column 'school'.*groups='new'"):
        fit.predict({"x": [1.0]})


@allow_warnings
def test_new_groups_share_effects_within_a_level_only(fits):
    draws = fits["posterior"].predict_draws({"x": [0, 0, 0], "school": ["a", "a", "b"]})
    effects = draws.sub(fits["posterior"].draws.Intercept, axis=0)
    assert effects[0].equals(effects[1]) and abs(effects[0].corr(effects[2])) < 4.5 / 4000**0.5
    scores = effects[0] / fits["posterior"].draws["sd(Intercept | school)"]
    assert stats.kstest(scores, "norm").pvalue > 1e-3


def test_an_effect_is_of_the_population_unless_by_names_the_group(fit):
    effect = fit.effects({"x": (0, 1)}).iloc[0]
    assert [effect.estimate, effect.se] == pytest.approx([fit.coef["x"], fit.se["x"]])
    by_school = fit.effects({"x": (0, 1)}, by="school").set_index("school")
    own = fit.group_effects().estimate.xs(("school", "x"), level=["group", "term"])
    assert by_school.estimate.to_numpy() == pytest.approx(fit.coef["x"] + own.to_numpy())


@pytest.mark.filterwarnings("ignore:.*ignores the new rows")
@pytest.mark.parametrize("terms", ["(1 | school) + (1 | room)", "(1 | school/room)"])
def test_a_mean_by_class_holds_its_schools_effect(terms, table):
    rng = np.random.default_rng(0)
    rows = table.assign(y=table.y + rng.normal(size=60)[table.room] + table.rater)
    fit = pr.LinearModel(f"y ~ x + {terms} + (1 | rater)", rows).reml()
    effects = fit.group_effects().estimate
    school, room = (effects[name].to_numpy() for name in effects.index.unique("group")[:2])
    for new in (None, rows, rows.drop(columns="rater")):
        by_room, by_school = (fit.means({"x": [0]}, by, new=new) for by in ("room", "school"))
        assert by_room.estimate.to_numpy() == pytest.approx(
            fit.coef["Intercept"] + school[by_room.room // 3] + room
        )
        assert by_school.estimate.to_numpy() == pytest.approx(fit.coef["Intercept"] + school)


def test_an_estimates_errors_by_group_are_near_the_posteriors(fits):
    one, other = (fit.effects({"x": (0, 1)}, by="school").se.to_numpy() for fit in fits.values())
    assert one == pytest.approx(other, rel=0.12)


@pytest.mark.parametrize("family", ["logistic", "poisson"])
def test_a_mean_is_integrated_over_the_groups(family):
    model = pr.Model("y ~ x + (1 | school)", pupils(family), family)
    estimate, posterior = model.mle(), model.sample(seed=1)
    z, inverse_link = np.linspace(-9, 9, 601), expit if family == "logistic" else np.exp

    def mean(intercept, slope, sd):
        return integrate.trapezoid(
            inverse_link(np.add.outer(intercept + slope, 0 * z) + np.multiply.outer(sd, z))
            * stats.norm.pdf(z),
            z,
        )

    exact = mean(*posterior.draws.to_numpy().T)
    found = posterior.means({"x": [1]}).iloc[0]
    assert [found.estimate, found.se] == pytest.approx([exact.mean(), exact.std(ddof=1)], rel=1e-3)
    assert posterior.predict({"x": [1]}, groups="new").estimate[0] == pytest.approx(
        exact.mean(), rel=1e-3
    )

    values = np.append(estimate.coef, estimate.parameters.estimate)
    slopes = [(mean(*values + step) - mean(*values - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    names = ["Intercept", "x", "`sd(Intercept | school)`"]
    linear = estimate.contrast(
        " + ".join(f"{slope:.12f} * {name}" for slope, name in zip(slopes, names))
    )
    found = estimate.means({"x": [1]}).iloc[0]
    assert [found.estimate, found.se] == pytest.approx([mean(*values), linear.se.iloc[0]], rel=1e-4)


def test_shares_of_variance(fits, table):
    draws, x = fits["posterior"].draws, table.x.to_numpy()
    first, second, cor = draws.iloc[:, 3:].to_numpy().T
    between = first**2 + 2 * cor * first * second * x.mean() + second**2 * np.mean(x**2)
    shares = fits["posterior"].variance_shares()
    assert shares.estimate["school"] == pytest.approx(np.mean(between / (between + draws.sigma**2)))
    binary = pr.LogisticModel("y ~ x + (1 | school)", pupils("logistic")).mle()
    variance = binary.parameters.estimate.iloc[0] ** 2
    assert binary.variance_shares().estimate["school"] == pytest.approx(
        variance / (variance + np.pi**2 / 3)
    )


@pytest.mark.slow
def test_loo_scores_each_row_given_its_group(fits, table):
    posterior = fits["posterior"]
    exact = stats.norm.logpdf(table.y, posterior.predict_draws(), posterior.draws[["sigma"]])
    found = posterior.to_arviz(log_likelihood=True)["log_likelihood"]["y"].to_numpy()
    assert found.reshape(4000, -1) == pytest.approx(exact)
    ranked = pr.compare_loo(
        {"pooled": pr.LinearModel("y ~ x", table).sample(seed=1), "groups": posterior}
    )
    assert (
        ranked.index[0] == "groups" and ranked.elpd_diff["pooled"] < -3 * ranked.se_diff["pooled"]
    )


def test_nested_group_terms_take_the_likelihood_ratio(table):
    big, small = pr.LinearModel(SLOPES, table), pr.LinearModel("y ~ x + (1 | school)", table)
    row = pr.anova(small.reml(), big.reml()).iloc[0]
    assert [row.statistic, row.df] == pytest.approx(
        [2 * (big.reml().loglik - small.reml().loglik), 2]
    )
    plain = pr.LinearModel("y ~ 1", table).ols()
    assert pr.anova(plain, small.mle()).statistic.iloc[0] == pytest.approx(
        2 * (small.mle().loglik - plain.loglik)
    )
    with pytest.raises(pr.OptionError, match="Fit both by mle"):
        pr.anova(plain, small.reml())
    with pytest.raises(pr.OptionError, match="Neither model"):
        pr.anova(pr.LinearModel("y ~ x + (0 + x | school)", table).mle(), small.mle())


def test_an_sd_of_zero_is_not_for_walds_test(fits):
    fit, sd = fits["reml"], "`sd(x | school)`"
    for hypothesis in (sd, f"{sd} = 0", f"0 = {sd}", ["x = 0", f"{sd} = 0"]):
        with pytest.raises(pr.OptionError, match=r"edge.*pr\.anova"):
            fit.test(hypothesis)
    estimate, se = fit.parameters.loc["sd(x | school)", ["estimate", "se"]]
    assert fit.test(f"{sd} = 0.5").statistic == pytest.approx(((estimate - 0.5) / se) ** 2)


def test_a_likelihood_ratio_needs_one_way_to_integrate():
    rows = pupils("logistic")
    small, big = (pr.LogisticModel(f"y ~ {x} + (1 | school)", rows) for x in ("x", "x + z"))
    with pytest.raises(pr.OptionError, match="same quadrature="):
        pr.anova(small.mle(), big.mle(quadrature=9))


def test_a_saved_fit_is_whole(fit, table, tmp_path):
    fit.save(tmp_path / "fit.nc")
    for other in (pr.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert repr(other) == repr(fit)
        for ask in (
            lambda f: f.predict(table, "observation"),
            lambda f: f.group_effects(),
            lambda f: f.variance_shares(),
            lambda f: f.effects(new=table, by="school"),
        ):
            pd.testing.assert_frame_equal(ask(other), ask(fit))


@pytest.mark.slow
def test_reml_needs_no_pymc_and_a_saved_fit_no_compiler(fits, tmp_path):
    fits["reml"].save(tmp_path / "fit.nc")
    code = f"""
import sys, probreg as pr
pr.load({str(tmp_path / "fit.nc")!r}).predict({{"x": [1], "school": [2]}})
assert "numba" not in sys.modules
pr.LinearModel("y ~ (1 | g)", {{"y": [1, 2, 5, 6, 9, 8], "g": [1, 1, 2, 2, 3, 3]}}).reml()
assert "pymc" not in sys.modules
"""
    finish(start_python(code))


def test_dask_gives_the_same_linear_fits(fits, table):
    model = pr.LinearModel(SLOPES, dd.from_pandas(table, npartitions=3))
    pd.testing.assert_frame_equal(
        model.reml().group_effects(), fits["reml"].group_effects(), rtol=1e-5
    )
    gap = model.sample(seed=1).parameters.estimate - fits["posterior"].parameters.estimate
    assert (gap.abs() < 0.11 * fits["posterior"].parameters.se).all()
    assert model.mle().loglik == pytest.approx(pr.LinearModel(SLOPES, table).mle().loglik)
    counts = pr.Model(
        "y ~ (1 | school)", dd.from_pandas(pupils("poisson"), npartitions=2), "poisson"
    )
    for method in (counts.mle, counts.sample):
        with pytest.raises(pr.DataError, match=r"group terms.*Dask"):
            method()


def test_the_command_line(fits, table, tmp_path, capsys):
    data, saved = str(tmp_path / "pupils.csv"), str(tmp_path / "fit.nc")
    table.to_csv(data, index=False)
    assert main(["fit", data, SLOPES, "--method", "reml", "--json", "--save", saved]) == 0
    record = json.loads(capsys.readouterr().out)
    assert (
        record["coef"] == pytest.approx(fits["reml"].coef.to_dict())
        and len(record["group_effects"]) == 40
    )
    assert main(["predict", saved, data, "--groups", "none", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["estimate"] == pytest.approx(
        fits["reml"].coef @ [1, table.x[0]]
    )
    priors = ["--prior", "group_cor=LKJ(4)", "--prior", "sd(x | school)=HalfNormal(2)"]
    assert main(["fit", data, SLOPES, "--method", "map", *priors]) == 0
    printed = capsys.readouterr().out
    assert "sd(x | school) ~ HalfNormal(2)" in printed and "LKJ(4)" in printed


def test_the_caterpillar_and_the_check_by_group(fits, table):
    panel = fits["reml"].plot("groups").axes[1]
    slopes = fits["reml"].group_effects().estimate["school"].xs("x", level="term").sort_values()
    assert panel.lines[0].get_xdata() == pytest.approx(slopes.to_numpy())
    assert [label.get_text() for label in panel.get_yticklabels()] == [*map(str, slopes.index)]
    panel = fits["posterior"].plot("ppc", by="school").axes[0]
    order = [int(label.get_text()) for label in panel.get_yticklabels()]
    assert panel.lines[1].get_xdata() == pytest.approx(
        table.groupby("school").y.mean()[order].to_numpy()
    )


@pytest.mark.parametrize(
    "kind", ["fit", "residuals", "calibration", "forest", "ppc", "prior", "prior_predictive"]
)
def test_the_other_plots_draw(fits, kind):
    assert fits["posterior"].plot(kind).axes[0].has_data()


def test_the_energy_plot_says_which_sampler_it_needs(fits):
    with pytest.raises(pr.OptionError, match="sampler='nuts'"):
        fits["posterior"].plot("energy")


def test_the_fit_by_group_has_each_levels_line(fit):
    *_, drawn = fit.plot("fit", "x", by="school").axes
    lines = [np.polyfit(*line.get_data(), 1)[::-1] for line in drawn.lines[1:]]
    own = fit.group_effects().estimate["school"].unstack() + fit.coef
    assert np.array(sorted(lines, key=lambda line: line[0])) == pytest.approx(
        own.sort_values("Intercept").to_numpy()
    )
