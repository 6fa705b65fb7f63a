"""The samplers: repeatable, honest about their chains, and right on hard posteriors."""

import threading
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import log_expit
from threadpoolctl import threadpool_limits

import probreg as pr
from benchmarks import calibration
from probreg import progress
from probreg.bayes import independence, nuts, warp
from probreg.bayes.target import Target
from probreg.compat.arviz import az
from probreg.model.families import FAMILIES
from probreg.model.families.logistic import Logistic
from probreg.numerics.diagnostics import diagnose
from tests.support import allow_warnings, assert_distributed_as, least_ess, marginals

both_samplers = pytest.mark.parametrize(
    "sampler", ["auto", pytest.param("nuts", marks=pytest.mark.slow)]
)


@pytest.mark.slow
@both_samplers
def test_a_seed_repeats_on_any_number_of_threads(table, sampler, monkeypatch):
    monkeypatch.setattr("probreg.bayes.target.THREADED", 0)
    tall = pd.concat([table] * 20).assign(x=np.random.default_rng(0).normal(size=4800))

    def draws(seed, threads):
        with threadpool_limits(threads):
            return pr.LogisticModel("hit ~ x + z", tall).sample(seed=seed, sampler=sampler).draws

    first = draws(3, 1)
    assert_array_equal(first, draws(3, 3))
    assert not np.any(first == draws(4, 2))


def test_an_unseeded_run_records_its_seed(table):
    model = pr.LinearModel("y ~ x", table)
    posterior = model.sample()
    assert posterior.sampler == "independence"
    assert posterior.draws.equals(model.sample(seed=posterior.seed).draws)
    assert model.sample().seed != posterior.seed


@both_samplers
def test_idata_works_with_arviz_and_agrees_with_it(table, sampler):
    posterior = pr.LinearModel("y ~ x + g", table).sample(501, 3, seed=1, sampler=sampler)
    idata = posterior.idata
    assert len(az.summary(idata, var_names=["coef", "sigma"])) == 5
    assert_array_equal(
        idata["posterior"]["coef"].values.reshape(1503, 4), posterior.draws.iloc[:, :4]
    )
    assert_allclose(az.ess(idata)["coef"], posterior.summary().ess_bulk)
    assert_allclose(az.rhat(idata)["sigma"], posterior.diagnostics.r_hat.sigma, rtol=1e-4)


@pytest.mark.parametrize("memory", [-0.6, 0, 0.9, 0.999])
def test_diagnostics_equal_arvizs(memory):
    chains = np.random.default_rng(0).standard_t(3, (4, 400))
    for t in range(1, 400):
        chains[:, t] += memory * chains[:, t - 1]
    chains = chains.round(1)  # ties, as rejections make them
    ours = diagnose(chains[..., None])
    assert_allclose(ours.r_hat, az.rhat(chains))
    assert_allclose(ours.ess_bulk, az.ess(chains, method="bulk"))
    assert_allclose(ours.ess_tail, az.ess(chains, method="tail", prob=(0.05, 0.95)))


def test_bad_chains_are_retried_once_and_then_warned_of(table, monkeypatch):
    attempts = []

    def stuck(task, density, unwhiten, rng, effort, threaded):
        chains, draws = task.chains, task.draws
        attempts.append(effort)
        points = rng.normal(size=(chains, draws, 2)) + np.arange(chains)[:, None, None]
        return points, {"diverging": rng.random((chains, draws)) < 0.01}

    monkeypatch.setattr(nuts, "run", stuck)
    with pytest.warns(pr.ProbregWarning) as caught:
        posterior = pr.LogisticModel("hit ~ x", table).sample(seed=1, sampler="nuts")
    assert tuple(attempts) == nuts.EFFORTS and not posterior.converged
    for phrase, warning in zip(
        ["divergence", "R-hat", "effective sample size"], caught, strict=True
    ):
        assert phrase in str(warning.message) and phrase in " ".join(str(posterior).split())
        assert warning.filename == __file__


@pytest.mark.slow
def test_slow_independence_chains_fall_back_to_nuts(table, monkeypatch):
    def sticky(offers, luck, log_weights):
        return np.repeat(offers[::50], 50)[: len(offers)].tolist()

    monkeypatch.setattr(independence, "metropolis", sticky)
    posterior = pr.LinearModel("y ~ x", table).sample(seed=1)
    assert posterior.sampler == "nuts" and "mixed slowly" in posterior.sampler_reason


def test_scores_that_disagree_with_pymc_fail_loudly(table, monkeypatch):
    honest = Logistic.summed_kernels
    monkeypatch.setattr(Logistic, "summed_kernels", lambda *a: 1.001 * honest(*a))
    with pytest.raises(pr.ConvergenceError, match="PyMC model gives"):
        pr.LogisticModel("hit ~ x", table).sample(seed=1)


def test_progress_goes_to_standard_error_when_asked(table, capsys):
    model = pr.LinearModel("y ~ x", table)
    model.sample(seed=1)
    assert capsys.readouterr() == ("", "")
    for sampler, label in (("auto", "Sampling"), ("nuts", "NUTS")):
        model.sample(seed=1, sampler=sampler, progress=True)
        output, errors = capsys.readouterr()
        assert output == "" and label in errors


def test_slow_work_without_steps_shows_a_clock(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SLOW", 0.01)
    threads, shown = threading.active_count(), ""
    with progress.wanted(True), progress.waiting("Fitting"):
        for _ in range(1000):
            time.sleep(0.01)
            if shown := capsys.readouterr().err:
                break
    assert "Fitting: 00:" in shown and threading.active_count() == threads


def wide(reach, points=601):
    return np.sinh(np.linspace(-1, 1, points) * np.arcsinh(reach))


def check_logistic(data, sampler, slope_prior=None, reach=60, **options):
    """One predictor, against quadrature over the centred intercept and the slope."""
    model = pr.LogisticModel("y ~ x", data, priors=pr.Priors(slope_prior), **options)
    posterior, prior = model.sample(2500, seed=1, sampler=sampler), model.priors.coef["x"]
    counts = data.get("f", np.ones(len(data)))
    centre = np.average(data.x, weights=counts)
    density = stats.cauchy if isinstance(prior, pr.Cauchy) else stats.norm

    def log_density(a, b):
        total = stats.norm.logpdf(a, 0, 2.5) + density.logpdf(b, prior.mu, prior.sigma)
        for x, y, f in zip(data.x, data.y, counts):
            total = total + f * log_expit((2 * y - 1) * (a + b * (x - centre)))
        return total

    centred = posterior.draws @ [1, centre]
    axes = centred.mean() + centred.std() * np.linspace(-8, 8, 401), wide(reach * 20, 1201) / 20
    assert_distributed_as(
        posterior.draws.x, axes[1], marginals(log_density, *axes)[1], least_ess(posterior)
    )
    assert least_ess(posterior) > 400
    return posterior


@pytest.mark.slow
@allow_warnings
@pytest.mark.parametrize(("prior", "reach"), [(None, 60), (pr.Cauchy(0, 2.5), 1e6)])
def test_separation(prior, reach):
    x = np.linspace(-2, 2, 16)
    posterior = check_logistic(pd.DataFrame({"x": x, "y": x > 0}), "auto", prior, reach)
    assert "separation" in posterior.warnings[0]


@allow_warnings
@both_samplers
@pytest.mark.parametrize("events", [0, 1, 25])
def test_a_rare_level(events, sampler):
    counts = [26_960, 3000, 40 - events, events]
    data = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "f": counts})
    posterior = check_logistic(data, sampler, reach=500, frequencies="f")
    assert posterior.sampler == ("independence" if sampler == "auto" else "nuts")
    assert posterior.converged


@allow_warnings
@pytest.mark.slow
def test_several_levels_of_one_outcome_are_right_and_need_few_steps():
    """With no intercept and independent priors, each level's posterior is one-dimensional."""
    events, trials = np.array([0, 0, 12, 300]), np.array([8, 8, 12, 1000])
    data = {"g": list("abcd"), "k": events, "n": trials}
    priors = pr.Priors(pr.Normal(0, 50))
    model = pr.LogisticModel("k ~ 0 + g", data, trials="n", priors=priors)
    posterior = model.sample(seed=1, sampler="nuts")
    assert posterior.converged and posterior.idata["sample_stats"]["n_steps"].mean() < 7
    b = wide(6000, 4001) / 20
    for name, k, n in zip(posterior.draws, events, trials):
        log = stats.norm.logpdf(b, 0, 50) + k * log_expit(b) + (n - k) * log_expit(-b)
        (mass,) = marginals(lambda _, log=log: log, b)
        assert_distributed_as(posterior.draws[name], b, mass, least_ess(posterior))


@pytest.mark.parametrize("moves", [False, True])
def test_only_a_wall_that_stays_put_is_bent(moves):
    def height(z):
        return -z @ z / 2 + log_expit(20 * (0.5 + moves * z[1] - z[0]))

    assert list(warp.fixed_walls(height, 2, np.random.default_rng(0))) == ([] if moves else [0])


@pytest.mark.slow
@both_samplers
def test_a_wild_outlier_on_the_wrong_side(table, sampler):
    data = pd.DataFrame({"x": [*table.x[:60], 40], "y": [*table.hit[:60], 0]})
    check_logistic(data, sampler, pr.Normal(0, 2))


@both_samplers
def test_a_logistic_prior_in_conflict_with_the_data(table, sampler):
    check_logistic(
        pd.DataFrame({"x": table.x, "y": table.hit}).head(80), sampler, pr.Normal(-3, 0.2)
    )


def check_linear(X, y, sampler, priors):
    """Normal priors: sigma by quadrature, and each coefficient as a mixture of normals over it."""
    model = pr.LinearModel.from_arrays(X, y, priors=priors)
    posterior, stated = model.sample(2500, seed=1, sampler=sampler), model.priors
    mu, sd = np.array([[*vars(p).values()] for p in (stated.intercept, *stated.coef.values())]).T
    Z, sigmas = (
        np.column_stack([np.ones(len(y)), X - X.mean(axis=0)]),
        np.geomspace(1e-4, 1e7, 6000),
    )
    spread, axes = np.linalg.eigh(Z * sd**2 @ Z.T)
    variances, gaps = np.maximum(spread, 0) + sigmas[:, None] ** 2, (y - Z @ mu) @ axes
    log = -stated.sigma.rate * sigmas - np.sum(np.log(variances) + gaps**2 / variances, axis=1) / 2
    (mass,) = marginals(lambda _: log, sigmas)
    assert_distributed_as(posterior.draws.sigma, sigmas, mass, least_ess(posterior))
    covariances = np.linalg.inv(Z.T @ Z / sigmas[mass > 1e-9, None, None] ** 2 + np.diag(sd**-2))
    pulls = Z.T @ y / sigmas[mass > 1e-9, None] ** 2 + mu / sd**2
    means, sds = np.sum(covariances[:, 1] * pulls, axis=1), np.sqrt(covariances[:, 1, 1])
    ranks = stats.norm.cdf(posterior.draws.x0.values[:, None], means, sds)
    grid = np.linspace(0.0005, 0.9995, 1000)
    assert_distributed_as(
        ranks @ mass[mass > 1e-9], grid, np.full(1000, 1e-3), least_ess(posterior)
    )
    assert least_ess(posterior) > 1000


@pytest.mark.slow
@allow_warnings
@both_samplers
@pytest.mark.parametrize("case", ["p > n", "p = n", "p near n", "collinear", "conflict", "outlier"])
def test_hard_linear_posteriors(case, sampler):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(15, {"p > n": 30, "p = n": 14, "p near n": 12}.get(case, 3)))
    y = X[:, 0] * 2 + rng.normal(size=15)
    if case == "collinear":
        X[:, 2] = X[:, 0] - X[:, 1]
    y[0] += 1e4 * (case == "outlier")
    check_linear(X, y, sampler, pr.Priors(pr.Normal(-5, 0.3) if case == "conflict" else None))


@pytest.mark.slow
def test_two_modes_in_sigma_are_right_or_warned_of():
    x = np.array([-1.0, 1.0] * 5)[:, None]
    y = 10 * x[:, 0] + np.random.default_rng(0).normal(0, 0.05, 10)
    priors = pr.Priors(pr.Normal(0, 1), pr.Normal(0, 1), pr.Exponential(0.01))
    check_linear(x, y, "auto", priors)
    model = pr.LinearModel.from_arrays(x, y, priors=priors)
    for call in (model.map, lambda: model.sample(seed=1, sampler="nuts")):
        with pytest.warns(pr.ProbregWarning) as caught:
            call()
        assert "more than one mode" in str(caught[0].message)


@pytest.mark.slow
@pytest.mark.long
def test_a_heavy_tailed_prior_with_a_mode_of_its_own_warns():
    data = {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "f": [50, 50, 25, 75]}
    model = pr.LogisticModel("y ~ x", data, frequencies="f", priors=pr.Priors(pr.Cauchy(0, 0.003)))
    with pytest.warns(pr.ProbregWarning) as caught:
        assert not model.sample(seed=1).converged
    assert "more than one mode" in str(caught[0].message)


@allow_warnings
def test_logistic_with_more_columns_than_rows():
    """The prior is close enough to the posterior here for importance sampling from it."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(6, 10)), np.array([0, 1, 1, 0, 1, 0])
    priors = pr.Priors(pr.Normal(0, 1), pr.Normal(0, 1), center=False)
    posterior = pr.LogisticModel.from_arrays(X, y, priors=priors).sample(2500, seed=1)
    theta = rng.normal(size=(1_000_000, 11))
    weights = np.exp(log_expit((theta[:, :1] + theta[:, 1:] @ X.T) * (2 * y - 1)).sum(axis=1))
    error = np.sqrt(1 / least_ess(posterior) + np.sum(weights**2) / weights.sum() ** 2)
    assert (
        abs(weights @ theta / weights.sum() - posterior.coef) < 4.5 * error * posterior.se
    ).all()


def test_improper_posteriors_raise(table):
    flat = pr.Priors(pr.Flat(), pr.Flat())
    with pytest.raises(pr.CollinearityError, match="improper"):
        pr.LinearModel("y ~ x + I(2 * x)", table, priors=flat).sample()
    with pytest.raises(pr.SeparationError, match="improper"):
        pr.LogisticModel("I(x > 0) ~ x", table, priors=flat).map()
    with pytest.raises(pr.PriorError, match="improper"):
        pr.LinearModel("y ~ x", table.head(3), priors=pr.Priors(*[pr.Flat()] * 3)).sample()


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.long
def test_simulation_based_calibration(family):
    assert calibration.uniformity(calibration.ranks(family, "auto", 120)).min() > 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("way", calibration.RECORDED)
def test_calibration_of_responses_as_they_are_recorded(way):
    assert calibration.uniformity(calibration.recorded_ranks(way, 120)).min() > 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("family", ["linear", "gamma"])
def test_calibration_with_a_further_formula(family):
    assert calibration.uniformity(calibration.further_ranks(family, 120)).min() > 1e-4


@pytest.mark.slow
def test_calibration_catches_a_planted_bias(monkeypatch):
    honest = Target.uncentre
    monkeypatch.setattr(Target, "uncentre", lambda self, at: honest(self, at + 0.1))
    assert calibration.uniformity(calibration.ranks("linear", "auto", 120)).min() < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("call", ["auto", "nuts", "map"])
@pytest.mark.parametrize(
    ("kind", "formula"),
    [
        (pr.LinearModel, "y ~ 0 + a + b"),
        (pr.LinearModel, "y ~ c + a + b + d"),
        (pr.LogisticModel, "hit ~ 0 + a + b"),
    ],
)
def test_either_of_two_twin_predictors_may_carry_the_effect(kind, formula, call):
    """Mirrored rows make the posterior symmetric in a and b, so each mode has half the mass."""
    rng = np.random.default_rng(0)
    half = pd.DataFrame(rng.normal(size=(300, 4)), columns=[*"abcd"])
    half["b"] = half.a + 0.05 * half.b
    half["y"] = 2 * (half.a + half.b) + rng.normal(size=300)
    half["hit"] = half.y + rng.logistic(size=300) > 0
    half = half.head(50) if kind is pr.LinearModel else half
    data = pd.concat([half, half.rename(columns={"a": "b", "b": "a"})])
    scale = 0.05 if kind is pr.LinearModel else 0.02
    model = kind(formula, data, priors=pr.Priors(pr.StudentT(15, 0, scale)))
    with pytest.warns(pr.ProbregWarning) as caught:
        fit = model.map() if call == "map" else model.sample(200, seed=1, sampler=call)
    assert "more than one mode" in str(caught[0].message)
    assert call == "map" or not fit.converged


@pytest.mark.slow
def test_heavy_tailed_priors_that_the_data_overrule_give_no_warning(table):
    priors = pr.Priors(pr.Cauchy(0, 0.1))
    assert pr.LinearModel("y ~ x + z + g", table, priors=priors).sample(seed=1).converged
