"""Each faster route against the plain one, or against mathematics."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit, log_expit, logsumexp

import probreg as pr
from benchmarks.workloads import many_levels, synthetic
from probreg import limits
from probreg.bayes.scoring import Scorer
from probreg.bayes.shortcuts import squeeze
from probreg.classical import profile
from probreg.classical.separation import by_newton, by_programme
from probreg.compat import arviz
from probreg.numerics import psis
from probreg.numerics.simd import exp_in_place

separated = pytest.mark.filterwarnings("ignore:.*omplete separation")


def test_the_vector_exponential_has_every_digit():
    ends = [np.nan, np.inf, -np.inf, 0.0, 709.78, 709.79, -745.0, 1e300, -1e300]
    x = np.append(ends, np.random.default_rng(0).uniform(-760, 720, 50_001))
    with np.errstate(over="ignore"):
        assert_allclose(exp_in_place(x.copy()), np.exp(x), rtol=4.5e-16, atol=5e-324)


def tall(kind):
    family = "poisson" if kind.startswith("poisson") else "logistic"
    work, options, rng = synthetic(family, 6000, 4), {}, np.random.default_rng(1)
    data = work.data
    if kind == "few events":
        data["y"] = rng.binomial(1, expit(data.x0 - 3))
    elif kind == "far rows":
        data["x0"] = rng.standard_t(2, len(data))
    elif kind == "trials":
        data["n"], data["f"] = rng.integers(1, 9, (2, len(data)))
        data["y"], options = (
            rng.binomial(data.n, expit(data.x0)),
            {"trials": "n", "frequencies": "f"},
        )
    elif kind == "poisson with exposure":
        data["t"], options = rng.lognormal(0, 2, len(data)), {"exposure": "t"}
        data["y"] = rng.poisson(data.t * np.exp(data.x1))
    elif kind == "raw units":
        data["x0"], data["x1"] = 1.7e9 + 1e5 * data.x0, 1e-6 * data.x1
    return pr.Model(work.formula, data, family, **options)


@pytest.mark.parametrize(
    "kind",
    ["plain", "few events", "far rows", "trials", "raw units", "poisson", "poisson with exposure"],
)
def test_the_squeeze_gives_the_draws_of_full_scoring_and_keeps_its_bound(kind, monkeypatch):
    model, made, scored = tall(kind), [], []
    choose, exact = squeeze.scorer, Scorer.exact
    monkeypatch.setattr(squeeze, "scorer", lambda *given: made.append(choose(*given)) or made[-1])
    monkeypatch.setattr(
        Scorer, "exact", lambda s, points: scored.extend(points) or exact(s, points)
    )
    squeezed = model.sample(seed=1)
    (scorer,) = made
    assert isinstance(scorer, squeeze.Squeeze) and 0 < len(scored) < 1000

    # From near the mode, where the bound is least, to far past any proposal.
    rng = np.random.default_rng(2)
    z = rng.normal(size=(600, 5)) * np.geomspace(0.01, 20, 600)[:, None]
    points = scorer.mode + np.linalg.solve(scorer.whitener, z.T).T
    scores, bounds = scorer.expanded(points)
    assert np.all(np.abs(scorer.target.scores(points) - scores) <= bounds)

    monkeypatch.setattr(squeeze, "scorer", lambda target, _: Scorer(target))
    assert_array_equal(model.sample(seed=1).draws, squeezed.draws)


def test_a_wrong_expansion_is_caught(monkeypatch):
    wrong = lambda self, eta: np.ones_like(eta)  # noqa: E731
    monkeypatch.setattr("probreg.model.families.logistic.Logistic.relative_curvature_slope", wrong)
    with pytest.raises(pr.ConvergenceError, match="fault in probreg"):
        tall("plain").sample(seed=1)


def level_posterior(family, y, offset, sd):
    """By quadrature, the distribution function of the eta of one level under a normal prior."""
    grid = np.sinh(np.linspace(np.arcsinh(-8 * sd), 3, 8001))  # finest where the large level is
    eta = grid + offset[:, None]
    if family == "poisson":
        each = y[:, None] * eta - np.exp(eta)
    elif family == "probit":
        each = stats.norm.logcdf((2 * y[:, None] - 1) * eta)
    else:
        each = log_expit((2 * y[:, None] - 1) * eta)
    logs = each.sum(axis=0) + stats.norm.logpdf(grid, 0, sd)
    mass = np.exp(logs - logs.max()) * np.gradient(grid)
    return lambda x: np.interp(x, grid, (np.cumsum(mass) - mass / 2) / mass.sum())


@separated
@pytest.mark.parametrize(
    ("family", "on_dask"),
    [("logistic", False), ("logistic", True), ("poisson", False), ("probit", False)],
)
def test_rare_levels_match_quadrature(family, on_dask, monkeypatch):
    """Without an intercept the levels are independent, so each has an integral of its own."""
    rng, sizes = np.random.default_rng(3), {"a": 15, "b": 40, "c": 60, "d": 3000}
    data = pd.DataFrame({"g": np.repeat([*sizes], [*sizes.values()])})
    data["o"] = rng.normal(0, 0.5, len(data))
    data["y"] = np.where(data.g == "d", rng.binomial(1, 0.4, len(data)), data.index == 60)
    monkeypatch.setattr(limits, "GATHERED_CELLS", 2000)  # NUTS would refuse the Dask table
    priors = pr.Priors(coef={f"g[{level}]": pr.Normal(0, 20) for level in sizes})
    table = dd.from_pandas(data, npartitions=3) if on_dask else data
    fit = pr.Model("y ~ 0 + g", table, family, offset="o", priors=priors).sample(seed=1)
    assert fit.sampler == "independence"
    ess = fit.summary().ess_bulk
    for level, rows in data.groupby("g"):
        cdf = level_posterior(family, rows.y.to_numpy(), rows.o.to_numpy(), 20)
        name = f"g[{level}]"
        # Kolmogorov's 0.01% point.
        assert stats.kstest(fit.draws[name], cdf).statistic < 2.23 / np.sqrt(ess[name])


@pytest.mark.slow
@separated
@pytest.mark.filterwarnings("ignore:NUTS had . divergence")  # a few, at the levels' walls
@pytest.mark.parametrize("rare", ["a", "ab", "bc"])
@pytest.mark.long
def test_rare_levels_beside_a_predictor_match_nuts(rare):
    work = synthetic("logistic", 1500, 2)
    data = work.data.assign(g=np.repeat([*"abcd"], [20, 30, 40, 1410]))
    data.loc[data.g.isin([*rare]), "y"] = 0
    model = pr.LogisticModel(work.formula + " + g", data)
    one, other = model.sample(seed=1), model.sample(seed=2, sampler="nuts")
    count = 1 / (1 / one.summary().ess_bulk + 1 / other.summary().ess_bulk)
    for name in count.index:
        gap = stats.ks_2samp(one.draws[name], other.draws[name]).statistic
        assert gap < 2.23 / np.sqrt(count[name])


@separated
@pytest.mark.parametrize("family", ["logistic", "probit", "cloglog", "poisson"])
@pytest.mark.parametrize("rare", [[1], [0], [1, 0, 0, 0, 0, 0, 0, 0]])
def test_a_tiny_level_is_probed_past_the_reach_of_pymcs_digits(family, rare):
    data = {"g": ["a"] * 300 + ["b"] * 300 + ["rare"] * len(rare), "y": [0, 0, 0, 1] * 150 + rare}
    posterior = pr.Model("y ~ g", data, family).sample(seed=1)
    assert posterior.converged and posterior.sampler == "independence"


@separated
def test_a_wall_that_moves_is_left_to_nuts(monkeypatch):
    def nuts(*_):
        raise InterruptedError

    monkeypatch.setattr("probreg.bayes.nuts.run", nuts)
    x = np.linspace(-1, 1, 2000)
    model = pr.LogisticModel("y ~ x", {"x": x, "y": x > 0.1}, priors=pr.Priors(default_scale=1000))
    with pytest.raises(InterruptedError):
        model.sample(seed=1)


@pytest.mark.parametrize("family", ["logistic", "poisson", "probit"])
@pytest.mark.parametrize("empty", [[0], [3, 17], [0, 5, 6]])
def test_newton_and_the_programme_find_the_same_separation(family, empty, monkeypatch):
    work = many_levels(sound=True)
    data = work.data[work.data.g < 25].assign(y=lambda d: d.y * ~d.g.isin(empty))

    def message():
        with pytest.raises(pr.SeparationError) as error:
            pr.Model(work.formula, data, family).irls()
        return str(error.value), error.value.terms

    with monkeypatch.context() as patch:
        patch.delattr(by_programme, "decide")
        quick = message()
    monkeypatch.setattr(by_newton, "decide", by_programme.decide)
    assert message() == quick


@pytest.mark.parametrize(("draws", "r_eff"), [(100, 1.0), (400, 0.3), (4000, 0.8)])
def test_smoothing_equals_arviz(draws, r_eff):
    rng = np.random.default_rng(4)
    spread = np.geomspace(1e-3, 6, 60)[:, None]
    loglik = -((1.5 + spread * rng.normal(size=(60, draws))) ** 2) / 2
    loglik = loglik[:, np.sort(rng.integers(draws, size=draws))]  # repeats, as rejections leave
    if arviz.OLD:
        weights, k = arviz.az.psislw(-loglik, reff=r_eff)
    else:
        from arviz_stats.base import array_stats

        weights, k = array_stats.psislw(loglik, r_eff=r_eff)
    found = psis.scores(loglik, arviz.pareto_tail(draws, r_eff), arviz.TAIL_HAS_TIES)
    assert_allclose(found[0], logsumexp(weights + loglik, axis=1), rtol=1e-9)
    assert_allclose(found[1], logsumexp(loglik, axis=1) - np.log(draws), rtol=1e-12)
    assert_allclose(found[2], np.where(np.isnan(k), np.inf, k), rtol=1e-8)


@pytest.mark.parametrize("rows", [30, 2000])
def test_quick_profiles_equal_the_staged_search(rows, monkeypatch):
    work = synthetic("logistic", rows, 3)
    quick = pr.LogisticModel(work.formula, work.data).firth().summary()
    monkeypatch.setattr(profile, "_near_wald", lambda *_: None)
    monkeypatch.setattr(profile, "_NEAR_QUADRATIC", 0.0)
    assert_allclose(quick, pr.LogisticModel(work.formula, work.data).firth().summary(), rtol=1e-5)


@pytest.mark.parametrize("formula", ["hit ~ g + x", "hit ~ g * x", "hit ~ C(g, Sum) + I(x * z)"])
def test_means_of_one_level_after_another_equal_fresh_predictions(table, formula):
    fit = pr.LogisticModel(formula, table).irls()
    by_hand = [fit.predict(table.assign(g=level)).estimate.mean() for level in "abc"]
    assert_allclose(fit.means("g").estimate, by_hand, rtol=1e-12)
