"""What every family must do: each registered one, and a user's own."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit, softmax

import probreg as pr
from benchmarks.workloads import TRIALS, respond
from probreg.api.model import problem_of
from probreg.compat.pymc import pm, pytensor
from probreg.model.families import FAMILIES
from probreg.model.statement.from_graph import FromGraph
from tests.support import allow_warnings, least_ess

INFLATED = pr.Family(
    "zero-inflated Poisson",
    lambda eta, psi: pm.ZeroInflatedPoisson.dist(psi=psi, mu=pm.math.exp(eta)),
    parameters={"psi": pr.Beta(2, 2)},
)
built_in = pytest.mark.parametrize("name", FAMILIES)
every = pytest.mark.parametrize("name", [*FAMILIES, "own"])
FORMULA = "y ~ x + g"


def rows(name, n=400):
    rng = np.random.default_rng(3)
    data = pd.DataFrame(
        {
            "x": rng.normal(2, 1, n),
            "g": rng.choice(["a", "b"], n),
            "f": rng.integers(1, 4, n),
            "off": rng.normal(0, 0.3, n),
            "n": TRIALS,
        }
    )
    eta = (0.5 * data.x - 0.4 * (data.g == "b") - 0.6).to_numpy()
    if name == "own":
        return data.assign(y=respond("poisson", eta + 1, rng) * (rng.random(n) < 0.7))
    return data.assign(y=respond(name, eta, rng))


def model(name, data=None, family=None, formula=FORMULA, **options):
    if name != "multinomial":
        options["offset"] = "off"
    if name == "beta_binomial":
        options["trials"] = "n"
    family = family or (INFLATED if name == "own" else name)
    return pr.Model(formula, rows(name) if data is None else data, family, **options)


def classical(model):
    family = problem_of(model).design.family
    if not family.has_twin:
        return model.mle()
    return model.ols() if family.least_squares else model.irls()


def everything(fit):
    return pd.concat([fit.summary().iloc[:, :4], fit.parameters])


def assert_same(fit, other, within):
    ours, theirs = everything(fit), everything(other)
    assert list(ours.index) == list(theirs.index)
    assert (ours - theirs).div(theirs.se, axis=0).abs().max(axis=None, skipna=False) < within


def assert_same_posterior(one, other):
    error = np.sqrt(1 / least_ess(one) + 1 / least_ess(other))
    assert_allclose((one.draws.mean() - other.draws.mean()) / one.draws.std(), 0, atol=4.5 * error)
    assert_allclose(one.draws.std(), other.draws.std(), rtol=4.5 * error)


def without_shortcuts(name):
    """The family's statement alone."""
    return type("Bare", (FromGraph, type(FAMILIES[name])), {})()


def scipy_distribution(name, data, values):
    """Each row's, written without the package."""
    X = np.column_stack([np.ones(len(data)), data.x, data.g == "b"])
    values, off = values.to_numpy(), data.off.to_numpy()
    if name == "multinomial":
        return softmax(X @ np.vstack([np.zeros(3), values.reshape(2, 3)]).T, axis=1)
    if name == "ordinal":
        below = expit(values[2:] - (X[:, 1:] @ values[:2] + off)[:, None])
        return np.diff(below, prepend=0, append=1)
    eta, (first, second, *_) = X @ values[:3] + off, (*values[3:], 1, 1)
    return {
        "linear": stats.norm(eta, first),
        "student": stats.t(second, eta, first),
        "logistic": stats.bernoulli(expit(eta)),
        "probit": stats.bernoulli(stats.norm.cdf(eta)),
        "cloglog": stats.bernoulli(stats.gumbel_l.cdf(eta)),
        "poisson": stats.poisson(np.exp(eta)),
        "negative_binomial": stats.nbinom(1 / first, 1 / (1 + first * np.exp(eta))),
        "gamma": stats.gamma(1 / first, scale=first * np.exp(eta)),
        "weibull": stats.weibull_min(first, scale=np.exp(eta)),
        "lognormal": stats.lognorm(first, scale=np.exp(eta)),
        "beta": stats.beta(first * expit(eta), first * expit(-eta)),
        "beta_binomial": stats.betabinom(TRIALS, first * expit(eta), first * expit(-eta)),
    }[name]


@built_in
def test_the_likelihood_and_the_mean_are_scipys(name):
    data, fit = rows(name), model(name).mle()
    each = scipy_distribution(name, data, everything(fit).estimate)
    if isinstance(each, np.ndarray):
        loglik, mean = np.log(each[np.arange(len(data)), data.y]), each
    else:
        loglik, mean = getattr(each, "logpmf", getattr(each, "logpdf", None))(data.y), each.mean()
    assert fit.loglik == pytest.approx(loglik.sum(), rel=1e-10)
    assert model(name).loglik(fit.coef, parameters=fit.parameters.estimate) == pytest.approx(
        loglik.sum(), rel=1e-10
    )
    trials = TRIALS if name == "beta_binomial" else 1
    assert_allclose(fit.predict()["estimate"] * trials, mean, rtol=1e-10)


@built_in
def test_the_twin_and_its_gradients_are_the_graphs(name):
    design = problem_of(model(name)).design
    twin, graph = design.family, without_shortcuts(name).with_levels(design.family.levels)
    rng, block = np.random.default_rng(0), design.first_rows[:40]
    weight = rng.integers(1, 4, 40) * 1.0 if twin.weight_option else block.weight
    weight = weight + TRIALS * (name == "beta_binomial")
    for spread in (0.0, 0.5):  # an eta of zero is where abs() would lose the curvature
        values = design.layout.constrain(rng.normal(0, spread, design.layout.size))
        coef, parameters = design.layout.split(values)
        eta = np.tensordot(block.X, coef, (1, -1))
        ours, stated = (f.derivatives(block.y, eta, weight, **parameters) for f in (twin, graph))
        assert_allclose(twin.loglik(block.y, eta, weight, **parameters), stated.kernel, 1e-9)
        assert_allclose(ours.kernel + twin.constant(block.y, weight), stated.kernel, 1e-9)
        assert_allclose(ours.slopes, stated.slopes, 1e-8, 1e-10)
        assert_allclose(ours.curvature, stated.curvature, 1e-7, 1e-9)
        if spread and name != "student":  # which has no mean for nu up to 1
            for member in ("mean", "mean_slopes"):
                ours, stated = (getattr(f, member)(eta, **parameters) for f in (twin, graph))
                assert_allclose(ours, stated, 1e-8, 1e-12)


@built_in
def test_the_twin_simulates_what_pymc_does(name):
    design = problem_of(model(name)).design
    twin, graph = design.family, without_shortcuts(name).with_levels(design.family.levels)
    coef, parameters = design.layout.split(everything(model(name).mle()).estimate.to_numpy())
    block = design.first_rows[np.zeros(20_000, int)]
    weight = 3 * block.weight if twin.weight_option else block.weight
    ours, stated = (
        family.simulate(np.random.default_rng(seed), block.eta(coef), weight, **parameters)
        for seed, family in enumerate([twin, graph])
    )
    assert stats.ks_2samp(ours, stated, method="asymp").pvalue > 1e-4
    if not twin.has_levels:
        rng = np.random.default_rng(2)
        scores = twin.normal_scores(
            rng.random(len(stated)), stated * 1.0, block.eta(coef), weight, **parameters
        )
        assert stats.kstest(scores, "norm").pvalue > 1e-4


@pytest.mark.slow
@built_in
def test_shortcuts_change_no_answer(name):
    data = rows(name, 250)
    fast, bare = (model(name, data, f, frequencies="f") for f in (name, without_shortcuts(name)))
    assert_same(fast.mle(), bare.mle(), 1e-4)
    assert_same(fast.map(), bare.map(), 1e-4)
    assert_same_posterior(fast.sample(seed=1), bare.sample(600, seed=2))


@pytest.mark.slow
@every
def test_nuts_agrees_with_the_independence_sampler(name):
    fitted = model(name)
    quick = fitted.sample(seed=1)
    assert quick.sampler == "independence"
    assert_same_posterior(quick, fitted.sample(500, seed=2, sampler="nuts"))


@pytest.mark.slow
@every
def test_frequencies_are_repeated_rows(name):
    data = rows(name, 200)
    counted = model(name, data, frequencies="f")
    repeated = model(name, data.loc[data.index.repeat(data.f)])
    for method in (classical, pr.Model.mle, pr.Model.map):
        ours, theirs = method(counted), method(repeated)
        assert_same(ours, theirs, 1e-4)
        assert ours.nobs == theirs.nobs and ours.loglik == pytest.approx(theirs.loglik)
        assert_frame_equal(ours.effects(), theirs.effects(), rtol=1e-4)
        assert_allclose(ours.score(), theirs.score(), rtol=1e-4, atol=1e-6)
    ours, theirs = counted.sample(seed=1), repeated.sample(seed=2)
    assert_same_posterior(ours, theirs)
    assert ours.loo().elpd == pytest.approx(theirs.loo().elpd, abs=0.7)


@pytest.mark.slow
@every
def test_units_do_not_matter(name):
    data = rows(name)
    scale = 1e6 if name in ("linear", "student") else 1
    other = data.assign(x=1e5 * (data.x + 1000), y=data.y * scale, off=data.off * scale)
    if name in ("gamma", "weibull", "lognormal"):
        other["y"], scale = data.y * 1e-7, 1e-7
    for method in (classical, pr.Model.mle, pr.Model.map, lambda m: m.sample(seed=1)):
        ours, theirs = method(model(name, data)), method(model(name, other))
        is_random = isinstance(ours, pr.Posterior)
        estimate = ours.predict()["estimate"].to_numpy()
        se = (ours.predict()["upper"].to_numpy() - estimate) / 2
        gap = np.abs(theirs.predict()["estimate"].to_numpy() / scale - estimate) / se
        assert theirs.converged and gap.max() < (0.15 if is_random else 1e-3)


@every
def test_a_fit_comes_back_whole(name, tmp_path):
    fitted, new = model(name), rows(name).head(5)
    for fit, data in ((classical(fitted), False), (fitted.sample(seed=1), True)):
        fit.save(tmp_path / "fit.nc", data=data)
        loaded = pr.load(tmp_path / "fit.nc", INFLATED if name == "own" else None)
        for again in [loaded] if name == "own" else [loaded, pickle.loads(pickle.dumps(fit))]:
            assert str(again) == str(fit)
            assert_frame_equal(again.predict(new), fit.predict(new))
            assert_frame_equal(again.effects(new=new), fit.effects(new=new))
    assert loaded.loo().elpd == fit.loo().elpd


@pytest.mark.slow
@every
def test_dask_gives_the_answers_of_memory(name):
    data = rows(name).sort_values("y")  # so that partitions lack some levels
    parts, whole = model(name, dd.from_pandas(data, 3, sort=False)), model(name, data)
    assert_same(classical(parts), classical(whole), 1e-5)
    assert_same(parts.map(), whole.map(), 1e-4)
    posterior = parts.sample(seed=1)
    assert_same_posterior(posterior, whole.sample(seed=2))
    assert_allclose(
        posterior.predict(dd.from_pandas(data, 2, sort=False)).compute(), posterior.predict(data)
    )


@pytest.mark.slow
@every
def test_effects_have_the_errors_of_the_delta_method(name):
    """On 400 rows the posterior is near normal, so its sd checks the hand-written slopes."""
    fitted = model(name)
    mode, posterior = fitted.map().effects(), fitted.sample(seed=1).effects()
    assert_allclose(mode.se, posterior.se, rtol=0.12)
    assert (abs(mode.estimate - posterior.estimate) < 0.3 * mode.se).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["poisson", "negative_binomial", "gamma", "student", "weibull", "beta", "own"]
)
def test_intervals_of_observations_cover(name):
    data = rows(name, 3000).assign(off=0.0)
    train, test = data.head(2400), data.tail(600)
    for fit in (classical(model(name, train)), model(name, train).sample(seed=1)):
        ends, slack = fit.predict(test, "observation", 0.8), 4 * np.sqrt(0.16 / 600)
        assert test.y.between(ends.lower, ends.upper).mean() > 0.8 - slack
        assert test.y.between(ends.lower, ends.upper, "neither").mean() < 0.8 + slack


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@every
def test_pymcs_own_functions_take_our_draws(name):
    priors = pr.Priors({"x": pr.StudentT(4, 0, 2), "g": pr.Laplace(0, 2)})
    data = rows(name, 300)
    fitted = model(name, data, priors=priors)
    posterior, plain = fitted.sample(500, seed=1), fitted.to_pymc()
    quiet = {"model": plain, "progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    with pytensor.config.change_flags(cxx=""):
        theirs = pm.compute_log_likelihood(posterior.idata, **quiet)["log_likelihood"]["y"]
        assert_allclose(theirs, posterior.to_arviz(True)["log_likelihood"]["y"], 1e-8, 1e-12)
        new = data.head(7).assign(x=np.arange(7.0))
        given = {"X": fitted.design_matrix(new).to_numpy()}
        given |= {"trials": new.n} if name == "beta_binomial" else {}
        pm.set_data(given if name == "multinomial" else given | {"offset": new.off}, plain)
        drawn = pm.sample_posterior_predictive(
            posterior.idata, var_names=["eta", "y"], predictions=True, random_seed=1, **quiet
        )["predictions"]
    link = posterior.predict(new, "link")["estimate"]
    assert_allclose(drawn["eta"].mean(["chain", "draw"]), link, rtol=1e-8)
    assert drawn["y"].shape == (4, 500, 7)


@pytest.mark.slow
@allow_warnings
@every
def test_the_whole_product_runs(name, tmp_path):
    fitted = model(name, rows(name, 200))
    comparison = fitted.compare(300, seed=1)
    assert len(comparison.fits) == (3 if name == "own" else 4)
    assert "computation" not in [finding.code for finding in comparison.findings]
    comparison.report(tmp_path / "report.html")
    assert "Does the model fit?" in (tmp_path / "report.html").read_text(encoding="utf-8")
    mle, posterior = comparison.fits["mle"], comparison.fits["posterior"]
    assert (abs(fitted.gradient_descent(max_iter=10**5).coef - mle.coef) < 1e-3 * mle.se).all()
    profile = mle.interval(method="profile")
    assert (profile - mle.interval()).div(mle.se, axis=0).abs().max(axis=None) < 0.4
    assert np.isfinite(mle.residuals(kind="pearson").to_numpy()).all()
    for kind in ("fit", "prior", "calibration"):
        assert posterior.plot(kind).axes
    assert len(posterior.predict_draws(kind="observation")) == 1200
    assert fitted.sample_prior(5, seed=1)["prior_predictive"]["y"].shape == (1, 5, 200)


def doubled(name):
    """A family whose PyMC statement alone has eta doubled."""
    kind = type(FAMILIES[name])

    def distribution(self, pm, eta, weight, /, **parameters):
        return kind.distribution(self, pm, 2 * eta, weight, **parameters)

    return type("Planted", (kind,), {"distribution": distribution})()


@built_in
@pytest.mark.slow
def test_a_change_in_the_statement_alone_fails_loudly(name, tmp_path, monkeypatch):
    honest = model(name)
    fit = honest.mle()
    honest.sample(seed=1).save(tmp_path / "fit.nc", data=True)
    monkeypatch.setitem(FAMILIES, name, doubled(name))
    planted, others = model(name), fit.parameters.estimate
    for call in (
        planted.mle,
        planted.map,
        planted.sample,
        lambda: planted.simulate(fit.coef, parameters=others),
        pr.load(tmp_path / "fit.nc").loo,
    ):
        with pytest.raises(pr.ConvergenceError, match="PyMC model gives"):
            call()
    assert "computation" in [finding.code for finding in planted.compare(seed=1).findings]
    assert planted.loglik(fit.coef, parameters=others) < fit.loglik - 1


def test_without_a_twin_everything_follows_the_statement():
    data = rows("poisson")
    twice = pr.Family("doubled", lambda eta: pm.Poisson.dist(pm.math.exp(2 * eta)))
    planted, usual = pr.Model(FORMULA, data, twice), pr.Model(FORMULA, data, "poisson")
    ours, theirs = planted.mle(), usual.irls()
    assert_allclose([*2 * ours.coef, *2 * ours.se], [*theirs.coef, *theirs.se], rtol=1e-5)
    assert ours.loglik == pytest.approx(theirs.loglik)
    total = data.y.sum()
    assert planted.simulate(ours.coef, seed=1).sum() == pytest.approx(total, abs=4.5 * total**0.5)
    elpd = usual.sample(seed=1).loo().elpd
    assert planted.sample(seed=2).loo().elpd == pytest.approx(elpd, abs=0.5)


@pytest.mark.parametrize("name", ["linear", "probit", "ordinal"])
def test_single_precision_in_pytensor_changes_nothing(name):
    kind = type(FAMILIES[name])
    fresh = type("Fresh", (kind,), {})()  # so that its graphs are built now
    with pytensor.config.change_flags(floatX="float32"):
        fitted = model(name, family=fresh)
        mle, posterior = fitted.mle(), fitted.sample(seed=1)
        assert fitted.sample_prior(3, seed=1)["prior"]["coef"].shape[1] == 3
    assert_same(mle, model(name).mle(), 1e-6)
    assert_allclose(posterior.draws, model(name).sample(seed=1).draws)
