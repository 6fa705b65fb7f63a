"""s(x): against dense penalised algebra, by coverage, and on bad input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.interpolate import CubicSpline

import probreg as pr
from benchmarks.workloads import respond
from tests.support import allow_warnings

pytestmark = allow_warnings
GRID = pd.DataFrame({"x": np.linspace(0.05, 0.95, 19), "z": 0.0})


def wave(x):
    return np.sin(2 * np.pi * x)


def rows(family="linear", n=300, seed=0, curve=wave):
    rng = np.random.default_rng(seed)
    x, z, g = rng.random(n), rng.normal(size=n), rng.choice([*"ab"], n)
    return pd.DataFrame({"x": x, "z": z, "g": g, "y": respond(family, curve(x) + z / 2, rng)})


def dense(data, k):
    """A spline through its values at the knots, which holds the intercept; and its roughness."""
    knots = np.quantile(np.unique(data.x), np.linspace(0, 1, k))
    spline = CubicSpline(knots, np.eye(k), bc_type="natural")
    fine = np.linspace(knots[0], knots[-1], 200_001)
    bends, penalty = spline((fine[1:] + fine[:-1]) / 2, 2), np.zeros((k + 1, k + 1))
    penalty[:k, :k] = bends.T @ bends * (fine[1] - fine[0])
    return lambda table: np.column_stack([spline(table.x), table.z]), penalty


@pytest.mark.parametrize("k", [5, 10, 20])
def test_reml_is_that_of_the_penalised_spline(k):
    data = rows()
    (design, penalty), y, free = dense(data, k), data.y.to_numpy(), len(data) - 3
    X = design(data)

    def solved(log_weight):
        information = X.T @ X + np.exp(log_weight) * penalty
        coef = np.linalg.solve(information, X.T @ y)
        return information, coef, (y @ y - coef @ X.T @ y) / free

    def criterion(log_weight):
        information, _, variance = solved(log_weight)
        return free * np.log(variance) + np.linalg.slogdet(information)[1] - (k - 2) * log_weight

    best = optimize.minimize_scalar(criterion, bounds=(-15, 5), options={"xatol": 1e-8})
    information, coef, variance = solved(best.x)
    fit = pr.LinearModel(f"y ~ s(x, k={k}) + z", data).reml()
    assert_allclose(fit.predict(GRID).estimate, design(GRID) @ coef, atol=1e-4)
    assert fit.sigma**2 == pytest.approx(variance, rel=1e-5)
    assert fit.se["z"] ** 2 == pytest.approx(
        variance * np.linalg.inv(information)[-1, -1], rel=1e-4
    )
    edf = np.trace(np.linalg.solve(information, X.T @ X)) - 2
    assert fit.smooths.edf.item() == pytest.approx(edf, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "method", "repeats"),
    [("linear", "reml", 200), ("linear", "sample", 60), ("poisson", "mle", 60)],
)
def test_bands_cover_a_known_curve(family, method, repeats):
    def covered(seed):
        model = pr.Model("y ~ s(x) + z", rows(family, seed=seed), family)
        fit = model.sample(500, 2, seed) if method == "sample" else getattr(model, method)()
        band, truth = fit.predict(GRID, "link"), wave(GRID.x)
        return np.mean((band.lower < truth) & (truth < band.upper))

    shares = np.array([covered(seed) for seed in range(repeats)])
    error = shares.std() / np.sqrt(repeats)
    # Such bands are known to cover a little more than they say: Marra and Wood (2012).
    assert 0.95 - 3 * error < shares.mean() < 0.97 + 3 * error


@pytest.mark.slow
@pytest.mark.long
def test_a_flat_truth_is_rejected_about_one_time_in_twenty():
    tables = (rows(n=150, seed=seed, curve=np.zeros_like) for seed in range(400))
    p = np.array([pr.LinearModel("y ~ s(x) + z", t).reml().smooths.p_value.item() for t in tables])
    assert abs(np.mean(p < 0.05) - 0.05) < 3 * np.sqrt(0.05 * 0.95 / len(p))


def test_an_exactly_straight_table_gives_the_straight_line_and_no_alarm():
    data = rows(curve=lambda x: 2 * x)
    bends = pr.LinearModel("y ~ cr(x, df=9) + z", data).ols().predict().estimate
    straight = pr.LinearModel("y ~ x + z", data).ols()
    data["y"] += straight.predict().estimate - bends
    fit = pr.LinearModel("y ~ s(x) + z", data).reml()
    assert fit.converged and not fit.warnings
    assert fit.smooths.edf.item() == pytest.approx(1, abs=1e-3)
    assert_allclose(fit.predict(GRID).estimate, straight.predict(GRID).estimate, atol=1e-4)


def test_a_curve_goes_on_straight_beyond_its_range():
    fit = pr.LinearModel("y ~ s(x) + z", rows()).reml()
    far = fit.predict(pd.DataFrame({"x": [1.1, 1.2, 1.3], "z": 0})).estimate
    assert np.diff(far, 2).item() == pytest.approx(0, abs=1e-9)
    with pytest.warns(pr.ProbregWarning, match="'x' is 9"):
        fit.predict({"x": [9], "z": [0]})


def test_a_curve_has_one_row_in_summaries_and_tables():
    fit = pr.LinearModel("y ~ s(x, by=g) + g + z", rows()).reml()
    assert [*fit.summary().index] == ["Intercept", "g[T.b]", "z", "s(x):g[a]", "s(x):g[b]"]
    assert str(pr.table(fit)).count("s(x)") == 2


def test_the_check_offers_a_smooth_and_then_more_knots():
    data = rows(n=1500, curve=lambda x: 2 * np.sin(22 * x) + 3 * x**2)
    advice = [str(each) for each in pr.LinearModel("y ~ x + z", rows()).ols().check()]
    assert "y ~ s(x) + z" in advice[0]
    found = pr.LinearModel("y ~ s(x, k=4) + z", data).reml().check()
    assert any("k is too small" in str(each) for each in found)


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ("s(g)", "needs numbers"),
        ("s(x) + x", "Remove x"),
        ("s(x):s(z)", "two smooths"),
        ("s(x, z)", "one column"),
        ("s(x, by=z)", "only by a factor"),
        ("s(x, bs='tp')", "leave out bs="),
        ("s(few)", "distinct"),
    ],
)
def test_a_smooth_that_cannot_be_made_is_refused(terms, words):
    with pytest.raises(pr.ProbregError, match=words):
        pr.LinearModel(f"y ~ {terms}", rows().assign(few=np.arange(300) % 3))


def test_curves_by_a_factor_without_its_own_term_are_warned_of():
    with pytest.warns(pr.ProbregWarning, match=r"Add \+ g"):
        pr.LinearModel("y ~ s(x, by=g)", rows())
