"""The model is written once: every fast path has the density of `to_pymc()`."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit

import probreg as pr
from probreg.api.model import problem_of
from probreg.bayes import warp
from probreg.bayes.shape import find_shape
from probreg.compat.pymc import find_map, pm, pytensor
from probreg.methods.targets import make_target
from probreg.model.statement import once

MIXED = {"x": pr.StudentT(4, 0.2, 1), "z": pr.Flat(), "g[T.b]": pr.Cauchy(0, 2)}
LINEAR = {"offset": "off", "frequencies": "f", "precisions": "w"}
COUNTS = {"offset": "off", "frequencies": "f", "trials": "n"}
MODELS = [
    (pr.LinearModel, "y ~ x + z + g", {}, pr.Priors()),
    (pr.LinearModel, "y ~ x + z + g", LINEAR, pr.Priors(MIXED, pr.Flat(), pr.HalfCauchy(2))),
    (pr.LinearModel, "y ~ 0 + x + z", LINEAR, pr.Priors(sigma=pr.HalfStudentT(3, 2))),
    (pr.LinearModel, "y ~ x", LINEAR, pr.Priors(None, pr.Normal(1, 2), pr.HalfNormal(3), False)),
    (pr.LinearModel, "y ~ 1", {}, pr.Priors(sigma=pr.Flat())),
    (pr.LogisticModel, "hit ~ x + z + g", {}, pr.Priors()),
    (pr.LogisticModel, "hit ~ g", {"frequencies": "f"}, pr.Priors(center=False)),
    (pr.LogisticModel, "k ~ x + z + g", COUNTS, pr.Priors(MIXED, pr.Cauchy(0, 5))),
]


def interpreted(plain, variables=None, jacobian=True):
    logp = plain.logp(variables, jacobian=jacobian)
    mode = pytensor.compile.mode.Mode("py", "stabilize")
    return pytensor.function(plain.value_vars, logp, mode=mode, on_unused_input="ignore")


def as_values(plain, target, point):
    theta, prior = point[target.layout.coef].copy(), target.prior
    theta[0] += target.shift
    values = {
        "theta_normal": theta[~prior.flat & ~prior.student],
        "theta_student": theta[prior.student],
        "theta_flat": theta[prior.flat],
        "sigma_log__": point[-1],
    }
    return [values[variable.name] for variable in plain.value_vars]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "formula", "options", "priors"), MODELS)
def test_every_density_is_the_plain_models(table, kind, formula, options, priors, monkeypatch):
    model = kind(formula, table, priors=priors, **options)
    problem, plain = problem_of(model), model.to_pymc()
    target = make_target(problem, problem.prior_arrays)
    points = np.random.default_rng(0).normal(0, 0.5, (6, target.layout.size))
    if kind is pr.LogisticModel:
        points[-1] *= 300  # far past where a naive logistic overflows

    def of_plain(**options):
        function = interpreted(plain, **options)
        return np.array([function(*as_values(plain, target, point)) for point in points])

    def assert_same_up_to_a_constant(values, expected):
        assert_allclose(
            np.subtract(values, values[0]), expected - expected[0], rtol=1e-9, atol=1e-7
        )

    for tall in (10**9, 0)[: 1 + (kind is pr.LogisticModel)]:
        monkeypatch.setattr("probreg.bayes.target.TALL", tall)
        compiled, _ = target.nuts_density(points[:2])
        assert_same_up_to_a_constant([compiled(point)[0] for point in points], of_plain())
    assert_same_up_to_a_constant(target.scores(points), of_plain())
    mode_density = target.mode_density()
    assert_same_up_to_a_constant([mode_density(p)[0] for p in points], of_plain(jacobian=False))
    reported = map(target.layout.split, target.layout.constrain(target.uncentre(points)))
    twin = [model.loglik(coef, *map(float, others.values())) for coef, others in reported]
    assert_allclose(twin, of_plain(variables=plain.observed_RVs), rtol=1e-11)


@pytest.mark.parametrize(("kind", "formula", "options", "priors"), [MODELS[1], MODELS[7]])
def test_whitening_carries_the_jacobian_and_the_gradient(table, kind, formula, options, priors):
    problem = problem_of(kind(formula, table.head(14), priors=priors, **options))
    target = make_target(problem, problem.prior_arrays)
    shape, _ = find_shape(target)
    skewed = np.log1p(np.exp(np.linspace(-5, 5, 41)))
    bent = warp.normalised(shape.unwhiten, {0: skewed, 2: -skewed[::-1]})
    unwhiten = warp.stretched(bent, np.indices((2, len(shape.mode))).sum(axis=0) % 3 > 0)
    compiled, _ = target.nuts_density(shape.mode[None])
    offsets = []
    for z in np.random.default_rng(1).normal(size=(3, len(shape.mode))):
        point, log_jacobian, pull_back = unwhiten(z)
        jacobian = optimize.approx_fprime(z, lambda u: unwhiten(u)[0], 1e-7)
        offsets.append(np.linalg.slogdet(jacobian).logabsdet - log_jacobian)
        slope = optimize.approx_fprime(
            z, lambda u: compiled(unwhiten(u)[0])[0] + unwhiten(u)[1], 1e-7
        )
        assert_allclose(pull_back(compiled(point)[1]), slope, rtol=1e-4, atol=1e-4)
    assert np.ptp(offsets) < 1e-4


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("kind", "formula", "options", "priors"), [MODELS[1], MODELS[7]])
def test_plain_pm_sample_gives_the_same_posterior(table, kind, formula, options, priors):
    model = kind(formula, table, priors=priors, **options)
    ours, plain = model.sample(seed=1), model.to_pymc()
    trace = pm.sample(
        700, tune=500, chains=2, cores=1, model=plain, random_seed=1, progressbar=False
    )
    coef = trace["posterior"]["coef"]
    assert list(coef.term.values) == model.terms
    error = np.sqrt(1 / 500 + 1 / 2000)  # of a mean, in sds, at effective sizes below both runs'
    assert (abs(coef.mean(("chain", "draw")).values - ours.coef) < 4.5 * error * ours.se).all()
    assert_allclose(coef.std(("chain", "draw")), ours.se, rtol=4.5 * error / 2**0.5)
    assert model.to_pymc() is not plain


def test_the_map_maximises_the_stated_priors_times_the_likelihood(table):
    data = table.head(25)
    priors = pr.Priors(pr.StudentT(3, 0, 0.4), pr.Normal(1, 0.5), pr.HalfNormal(0.7))
    fit = pr.LinearModel("y ~ x", data, priors=priors).map()

    def loss(v):
        prior = stats.norm.logpdf(v[0] + v[1] * data.x.mean(), 1, 0.5) + stats.t.logpdf(
            v[1], 3, 0, 0.4
        )
        prior += stats.halfnorm.logpdf(v[2], 0, 0.7)
        return -prior - stats.norm.logpdf(data.y, v[0] + v[1] * data.x, v[2]).sum()

    best = optimize.minimize(loss, [0, 0, 1], method="Nelder-Mead", tol=1e-10).x
    assert_allclose([*fit.coef, fit.sigma], best, atol=1e-6)
    hessian = optimize.approx_fprime(best, lambda v: optimize.approx_fprime(v, loss, 1e-5), 1e-5)
    assert_allclose(fit.cov, np.linalg.inv(hessian)[:2, :2], rtol=2e-3)
    assert "p_value" not in fit.summary() and fit.aic is None


def test_the_map_is_the_higher_of_two_modes():
    y = np.random.default_rng(0).normal(10, 0.01, 40)
    priors = pr.Priors(intercept=pr.Normal(0, 1), sigma=pr.Flat())
    assert pr.LinearModel("y ~ 1", {"y": y}, priors=priors).map().coef.iloc[0] > 9.99


def test_find_map_is_given_the_gradient():
    calls = []

    def bowl(z):
        calls.append(z)
        return -np.sum((z - 1) ** 2), 2 - 2 * z

    assert_allclose(find_map(bowl, 30, 1e-8), 1)
    assert len(calls) < 30  # fewer than one sweep of a method without gradients


def test_mle_and_map_go_through_find_map(table, monkeypatch):
    def idle(model, return_raw=False, **_):
        point = {"z": np.zeros(3)}
        return (point, "raw") if return_raw else point

    monkeypatch.setattr(pm, "find_MAP", idle)
    model = pr.LinearModel("y ~ x", table)
    for method in (model.mle, model.map):
        with pytest.warns(pr.ProbregWarning, match="did not converge"):
            assert not method().converged


@pytest.mark.slow
def test_a_second_model_of_a_family_compiles_nothing(table, monkeypatch):
    for sampler in ("auto", "nuts"):
        pr.LinearModel("y ~ x", table).sample(seed=1, sampler=sampler)
    monkeypatch.setattr(pytensor, "function", None)
    other = pr.LinearModel("y ~ x + z + g", table, priors=pr.Priors(MIXED), **LINEAR)
    for sampler in ("auto", "nuts"):
        assert other.sample(seed=1, sampler=sampler).converged
    kernels = [built[1] for key, built in once._built.items() if key[-1] == "compiled"]
    assert {len(kernel.signatures) for kernel in kernels} == {1}


def test_default_priors_with_options(table):
    priors, rows = (
        pr.LinearModel("y ~ x", table, **LINEAR).priors,
        table.loc[table.index.repeat(table.f)],
    )
    y = rows.y - rows.off
    ours = (
        priors.coef["x"].sigma,
        priors.intercept.mu,
        priors.intercept.sigma,
        1 / priors.sigma.rate,
    )
    assert_allclose(
        ours,
        [2.5 * y.std() / rows.x.std(), y.mean(), 2.5 * y.std(), y.std() * rows.w.mean() ** 0.5],
    )
    assert pr.LogisticModel("k ~ x", table, **COUNTS).priors.intercept.mu == pytest.approx(
        -rows.off.mean()
    )
    bare = pr.LogisticModel("hit ~ 0 + z", table, priors=pr.Priors(default_scale=1)).priors
    assert bare.coef["z"].sigma == pytest.approx(np.mean(table.z**2) ** -0.5)


def test_priors_by_term_and_by_name_are_reusable(table):
    stated = pr.Priors({"g": pr.Normal(0, 1), "g[T.c]": pr.Cauchy(0, 2)})
    priors = pr.LinearModel("y ~ x + g", table, priors=stated).priors
    assert [priors.coef["g[T.b]"], priors.coef["g[T.c]"]] == [pr.Normal(0, 1), pr.Cauchy(0, 2)]
    assert pr.LinearModel("y ~ x + g", table.head(40), priors=priors).priors == priors


@pytest.mark.parametrize(
    ("formula", "make", "message"),
    [
        ("hit ~ x + g", lambda: pr.Priors({"xx": pr.Flat()}), r"Did you mean 'x'.*g\[T.b\]"),
        ("hit ~ x", lambda: pr.Priors(sigma=pr.Flat()), "no sigma"),
        ("hit ~ 0 + x", lambda: pr.Priors(intercept=pr.Flat()), "no intercept"),
        ("hit ~ x", lambda: pr.Priors(pr.HalfNormal(1)), "must be pr.Normal"),
        ("hit ~ x", lambda: pr.Priors(pr.Normal(0, -1)), "above zero"),
        ("hit ~ x", lambda: pr.Normal(0, 1), "must be a pr.Priors"),
    ],
)
def test_bad_priors(table, formula, make, message):
    with pytest.raises(pr.PriorError, match=message):
        pr.LogisticModel(formula, table, priors=make())


def test_prior_draws(table):
    priors = pr.Priors(pr.Normal(2, 0.5), pr.Normal(-1, 0.3), pr.HalfNormal(2))
    model = pr.LinearModel("y ~ z", table, priors=priors, precisions="w")
    drawn = model.sample_prior(1000, seed=1)
    coef, sigma = drawn["prior"]["coef"].values[0], drawn["prior"]["sigma"].values[0]
    noise = drawn["prior_predictive"]["y"].values[0] - coef[:, :1] - coef[:, 1:] * table.z.values
    for values, expected in (
        (coef[:, 1], stats.norm(2, 0.5)),
        (coef @ [1, table.z.mean()], stats.norm(-1, 0.3)),
        (sigma, stats.halfnorm(0, 2)),
        ((noise * table.w.values**0.5 / sigma[:, None]).ravel(), stats.norm()),
    ):
        assert stats.kstest(values, expected.cdf).pvalue > 1e-4
    assert_allclose(model.sample_prior(1000, seed=1)["prior"]["coef"].values[0], coef)
    with pytest.raises(pr.PriorError, match="flat"):
        pr.LinearModel("y ~ z", table, priors=pr.Priors(pr.Flat())).sample_prior()


def test_prior_predictive_counts():
    priors = pr.Priors(intercept=pr.Normal(1, 1e-6))
    model = pr.LogisticModel(
        "k ~ 1", pd.DataFrame({"k": [1, 2], "n": 50}), trials="n", priors=priors
    )
    counts = model.sample_prior(500, seed=1)["prior_predictive"]["y"].values
    assert counts.mean() / 50 == pytest.approx(expit(1), abs=4.5 * 0.5 / np.sqrt(50_000))


@pytest.mark.parametrize("method", ["map", "sample"])
def test_an_intercept_prior_that_moves_the_average_warns(method):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=4000), "hit": rng.random(4000) < 0.06})

    def fitted(kind, formula, **priors):
        model = kind(formula, data, priors=pr.Priors(**priors))
        return model.map() if method == "map" else model.sample(seed=1)

    with pytest.warns(pr.ProbregWarning, match="intercept's prior.*slope_scale=") as caught:
        fit = fitted(pr.LogisticModel, "hit ~ x", default_scale=0.1)
    said = re.search(r"prediction to (.*), where (.*) is observed", str(caught[0].message))
    expected = fit.predict().estimate.mean(), data.hit.mean()
    assert_allclose([*map(float, said.groups())], expected, rtol=0.01)
    with pytest.warns(pr.ProbregWarning, match="intercept's prior.*intercept="):
        fitted(pr.LinearModel, "x ~ hit", intercept=pr.Normal(1, 0.05))

    fit = fitted(pr.LogisticModel, "hit ~ x", slope_scale=0.1)
    assert fit.priors.intercept == pr.Normal(0, 2.5)
    assert fit.priors.coef["x"].sigma == pytest.approx(0.1 / data.x.std())
    assert fit.predict().estimate.mean() == pytest.approx(data.hit.mean(), rel=0.01)


def test_a_prior_is_found_under_any_spelling_of_its_term(table):
    formula, key = 'y ~ C(g, Treatment("b"))', 'C(g, Treatment("b"))'
    priors = pr.LinearModel(formula, table, priors=pr.Priors({key: pr.Cauchy(0, 1)})).priors
    assert list(priors.coef.values()) == [pr.Cauchy(0, 1)] * 2
    twice = pr.Priors({key: pr.Flat(), "C(g,Treatment('b'))": pr.Flat()})
    with pytest.raises(pr.PriorError, match="two priors"):
        pr.LinearModel(formula, table, priors=twice)
