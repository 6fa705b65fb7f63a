"""A posterior in ArviZ, and results in a notebook."""

import html

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import probreg as pr
from probreg.compat.arviz import OLD, az
from probreg.compat.pymc import pm

pytestmark = pytest.mark.filterwarnings("ignore:.*(R-hat|effective sample):probreg.ProbregWarning")


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(5)
    x, site = rng.normal(size=90), np.arange(90) % 6
    y = np.exp(1 + 0.3 * x + 0.2 * site + rng.normal(0, 0.3, 90))
    return pd.DataFrame({"x": x, "y": y, "site": np.array([*"uvwabc"])[site], "f": 1 + site % 2})


@pytest.fixture(scope="module")
def grouped(rows):
    priors = pr.Priors(coef=pr.Normal(1, 2), group_sd=pr.HalfNormal(3))
    model = pr.LinearModel("y ~ x + (1 + x | site)", rows, priors=priors)
    return model, model.sample(draws=300, chains=2, seed=1)


def test_each_group_effect_is_under_its_own_label(grouped):
    model, posterior = grouped
    means = posterior.idata["posterior"]["group_effects"].mean(["chain", "draw"])
    for (_, level, term), row in posterior.group_effects().iterrows():
        assert_allclose(means.sel(effect=f"{term} | site[{level}]"), row.estimate)
    assert [*model.to_pymc().coords["effect"]] == [*means.effect.values]


def test_pymc_uses_the_draws_however_their_effects_are_labelled(grouped):
    model, posterior = grouped
    draws = posterior.idata["posterior"].isel(draw=[0, 1])
    draws = draws if OLD else draws.to_dataset()
    expected = posterior.predict_draws().iloc[:2]
    for given in (draws, draws.assign_coords(effect=range(12))):
        with model.to_pymc():
            drawn = pm.sample_posterior_predictive(
                given, var_names=["eta"], progressbar=False, compile_kwargs={"mode": "FAST_COMPILE"}
            )
        assert_allclose(drawn["posterior_predictive"]["eta"][0], expected)


def test_the_prior_has_its_own_distribution_and_arviz_plots_it(grouped):
    idata = grouped[1].to_arviz(prior=True)
    prior = idata["prior"]
    names = {"coef", "sigma", "group_sd", "group_cor", "group_effects"}
    assert {*prior.data_vars} == {*idata["posterior"].data_vars} == names
    assert stats.kstest(prior["coef"].sel(term="x")[0], stats.norm(1, 2).cdf).pvalue > 1e-3
    standard = prior["group_effects"].sel(effect="x | site[a]") / prior["group_sd"][..., 1]
    assert stats.kstest(standard[0], "norm").pvalue > 1e-3
    (az.plot_dist_comparison if OLD else az.plot_prior_posterior)(idata, var_names=["coef"])
    plt.close("all")


def test_free_variables_are_there_for_pymc_unless_they_are_declined(grouped):
    posterior = grouped[1]
    assert "theta_normal" in posterior.to_arviz()["posterior"]
    assert "theta_effects" in posterior.to_arviz(prior=True, free_variables=True)["posterior"]
    assert len(az.summary(posterior.to_arviz(free_variables=False))) == 2 + 1 + 3 + 12


@pytest.mark.parametrize(
    ("response", "density"),
    [
        ("log(y)", lambda y, mu, sd: stats.lognorm.logpdf(y, sd, scale=np.exp(mu))),
        ("I(-y / 10)", lambda y, mu, sd: stats.norm.logpdf(y, -10 * mu, 10 * sd)),
        ("sqrt(y)", lambda y, mu, sd: stats.norm.logpdf(y**0.5, mu, sd) - np.log(2 * y**0.5)),
    ],
)
def test_the_log_likelihood_is_of_the_untransformed_column(rows, response, density):
    posterior = pr.LinearModel(f"{response} ~ x", rows, frequencies="f").sample(200, 2, seed=1)
    draw, each = posterior.draws.iloc[0], rows.loc[rows.index.repeat(rows.f)]
    found = posterior.to_arviz(log_likelihood=True)["log_likelihood"]["y"][0, 0]
    assert_allclose(found, density(each.y, draw.Intercept + draw.x * each.x, draw.sigma))


@pytest.mark.parametrize("response", ["I(y / f)", "abs(y - 4)", "floor(y)"])
def test_a_response_without_a_jacobian_is_warned_of(rows, response):
    posterior = pr.LinearModel(f"{response} ~ x", rows).sample(200, 2, seed=1)
    with pytest.warns(pr.ProbregWarning, match="az.compare"):
        posterior.to_arviz(log_likelihood=True)


def test_priors_findings_and_reports_show_in_a_notebook_as_text(rows, tmp_path):
    model = pr.LinearModel("y ~ `<i>`", rows.rename(columns={"x": "<i>"}))
    shown = model.priors._repr_html_()
    assert "&lt;i&gt;" in shown and "<i>" not in shown and str(model.priors.sigma) in shown
    assert "a &lt; b" in pr.Finding("prior", (), "a < b")._repr_html_()
    checks = model.ols().check()
    assert checks and all(html.escape(each.message) in checks._repr_html_() for each in checks)
    report = model.ols().report(tmp_path / "report.html")
    assert html.escape(report.path.read_text(encoding="utf-8")) in report._repr_html_()
