"""Numbers that only an unusual call or input reaches, each against its own mathematics."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import probreg as pr
from probreg.api.model import problem_of
from probreg.bayes.integrated.nuts import Coordinates
from probreg.compat.pymc import pm
from probreg.methods.targets import make_target
from probreg.numerics import psis
from tests.multilevel.support import pupils
from tests.support import allow_warnings


def target_of(model):
    return make_target(problem_of(model), problem_of(model).prior_arrays)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_the_intercepts_prior_is_at_the_log_of_the_rate(table, family):
    prior = pr.Model("k ~ x", table, family, exposure="z").priors.intercept
    assert prior.mu == pytest.approx(np.log(table.k.sum() / table.z.sum()))


def test_each_level_of_a_multinomial_has_its_own_interval_on_the_link(table):
    fit = pr.Model("g ~ x", table, "multinomial").irls()
    at_zero = fit.predict({"x": [0.0, 1.0]}, "link").iloc[0].unstack(0)
    expected = fit.interval().loc[["b ~ Intercept", "c ~ Intercept"]]
    assert_allclose(at_zero[["lower", "upper"]], expected)


def test_at_their_peak_the_variances_move_no_effect():
    coordinates = Coordinates(target_of(pr.LinearModel("y ~ (1 + x | school)", pupils(slope_sd=1))))
    (term,), variances = coordinates.terms, coordinates.centre[coordinates.variances]
    standard = np.random.default_rng(0).normal(size=24)
    assert_allclose(term.move(variances, standard)[0], standard, atol=1e-9)


def test_correlated_effects_are_the_peak_of_their_own_density():
    rows = pupils("poisson", slope_sd=0.5).assign(x=lambda d: d.x + 1)
    fit = pr.Model("y ~ x + (1 + x | school)", rows, "poisson").mle()
    first, second, cor = fit.parameters.estimate
    covariance = np.array([[first**2, cor * first * second], [cor * first * second, second**2]])
    gaps = rows.y - fit.predict().estimate
    scores = pd.DataFrame({"a": gaps, "b": gaps * rows.x}).groupby(rows.school).sum()
    assert abs(cor) > 0.2
    assert_allclose(fit.group_effects().estimate, (scores @ covariance).stack(), atol=1e-7)


def test_tukey_for_one_pair_in_the_own_groups_changes_nothing():
    rows = pupils(slope_sd=0.5).assign(arm=lambda d: np.where(d.x > 0, "b", "a"))
    fit = pr.LinearModel("y ~ arm + (1 + arm | school)", rows).mle()
    plain, adjusted = (fit.effects(groups="own", adjust=each) for each in (None, "tukey"))
    assert_allclose(adjusted[["lower", "upper"]], plain[["lower", "upper"]], rtol=1e-3)


def test_simulated_groups_have_the_variance_that_they_are_given():
    rows = pupils(rows=3000, schools=1000)
    model = pr.LinearModel("y ~ x + (1 | school)", rows)
    drawn = model.simulate([1, 2], 1e-6, seed=1, parameters={"sd(Intercept | school)": 3})
    effects = (drawn - 1 - 2 * rows.x).groupby(rows.school)
    assert effects.std().max() < 1e-5
    assert stats.kstest(effects.mean(), stats.norm(0, 3).cdf).pvalue > 1e-4


def test_the_plain_model_adds_an_exposure_and_an_offset(table):
    model = pr.Model(
        "k ~ x", table, "poisson", exposure="z", offset="off", priors=pr.Priors(center=False)
    )
    plain = model.to_pymc()
    logp = plain.compile_logp(plain.observed_RVs, mode="FAST_COMPILE")
    expected = stats.poisson(table.z * np.exp(table.off + table.x / 2 - 1)).logpmf(table.k).sum()
    assert logp({"theta_normal": np.array([-1, 0.5])}) == pytest.approx(expected)


def test_a_gammas_residual_variance_is_that_of_its_log():
    fit = pr.Model("y ~ x + (1 | school)", pupils("gamma"), "gamma").mle()
    sd, dispersion = fit.parameters.estimate
    residual = stats.loggamma(1 / dispersion).var()
    assert fit.variance_shares().estimate["school"] == pytest.approx(sd**2 / (sd**2 + residual))


@allow_warnings
def test_a_flat_prior_on_an_sd_is_sampled():
    """With known noise in all but name, the sd's posterior follows from the group means."""
    rng = np.random.default_rng(0)
    means, g = rng.normal(size=12), np.repeat(np.arange(12), 20)
    priors = pr.Priors(intercept=pr.Flat(), group_sd=pr.Flat())
    model = pr.LinearModel("y ~ (1 | g)", {"g": g, "y": rng.normal(means[g], 1e-3)}, priors=priors)
    squares = np.sum((means - means.mean()) ** 2)
    scaled = squares / model.sample(seed=1).draws["sd(Intercept | g)"] ** 2
    assert scaled.mean() == pytest.approx(10, abs=4 * np.sqrt(20 / 1000))  # chi-squared with 10 df


@allow_warnings
def test_the_higher_of_two_lines_is_found_in_a_large_table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    y = np.where(rng.random(6000) < 0.56, 3 * x, -3 * x) + rng.normal(0, 0.1, 6000)
    assert pr.Model("y ~ x", {"x": x, "y": y}, "student").irls().coef.x == pytest.approx(
        3, abs=0.02
    )


def test_a_parameter_on_the_whole_line_has_its_textbook_error():
    rng = np.random.default_rng(0)
    shifted = pr.Family(
        "shifted", lambda eta, a: pm.Normal.dist(eta + a, 1), {"a": pr.Normal(0, 1)}
    )
    x = rng.normal(size=100)
    fit = pr.Model("y ~ 0 + x", {"x": x - x.mean(), "y": x + rng.normal(2, 1, 100)}, shifted).mle()
    assert fit.parameters.se["a"] == pytest.approx(0.1)


def test_nuts_gathers_every_partition(table):
    whole, parted = (
        target_of(pr.Model("k ~ x", each, "poisson")) for each in (table, dd.from_pandas(table, 3))
    )
    assert_allclose(parted.gathered().X, whole.gathered().X, atol=1e-12)


def test_a_product_that_overflows_is_summed_as_logs():
    rates, excess = np.full((1, 2), -1e100), np.full((1, 8), 1e100)
    with np.errstate(over="ignore"):
        assert_allclose(psis._summed_logs(rates, excess), 8 * special.log1p(1e200))


@allow_warnings
def test_few_rows_make_the_sigmas_of_the_methods_a_finding(table):
    findings = pr.LinearModel("y ~ x + z + w + off + g", table.head(12)).compare(seed=1).findings
    assert any(each.code == "width" and each.terms == ("sigma",) for each in findings)
