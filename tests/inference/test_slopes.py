"""Average slopes, against derivatives that are worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import probreg as pr
from probreg.data.formula.expressions import FUNCTIONS
from tests.support import allow_warnings


@pytest.fixture(scope="module")
def data():
    rng, x = np.random.default_rng(1), np.tile(np.arange(10.0), 30)
    g = rng.integers(12, size=300)
    eta = x + 3 * (x >= 5) + rng.normal(size=12)[g] * (1 + x / 4)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(x, "D")
    return pd.DataFrame({"x": x, "g": g, "day": day, "z": rng.uniform(1, 2, 300)}).assign(
        y=eta + rng.normal(size=300), k=rng.poisson(np.exp(eta / 8))
    )


def slope(fit, name="x", **options):
    return fit.effects([name], scale="slope", **options).iloc[0]


STEPS = ["I(x >= 5)", "I(x == 0)", "floor(x / 3)", "ceil(x / 2)", "I(x // 4)", "C(x > 4)"]
STEPS += ["C(floor(x / 5))", "I((x > 2) & (x < 7))", "scale(floor(x / 2))", "I(x > 4):z"]


@pytest.mark.parametrize("step", STEPS)
def test_a_step_adds_nothing_to_a_slope(data, step):
    fit = pr.LinearModel(f"y ~ x + {step}", data).ols()
    assert_allclose([*slope(fit)[["estimate", "se"]]], [fit.coef.x, fit.se.x])
    assert fit.effects(["x"], scale="slope").columns.name == "without steps in x"


def test_a_step_at_a_date(data):
    fit = pr.LinearModel("y ~ days(day) + I(days(day) >= '2024-01-06')", data).ols()
    assert_allclose(slope(fit, "day").estimate, fit.coef["days(day)"])


@pytest.mark.parametrize(
    ("term", "derivative"),
    [
        ("I(x % 4)", lambda x, z: 1),
        ("x:I(x >= 5)", lambda x, z: x >= 5),
        ("abs(x - 4)", lambda x, z: np.sign(x - 4)),
        ("maximum(x, 3)", lambda x, z: (1 + np.sign(x - 3)) / 2),
        ("minimum(x, 9)", lambda x, z: 1),
        ("abs(x)", lambda x, z: 1),
        ("log(x + 1e-09)", lambda x, z: 1 / (x + 1e-9)),
        ("I(x ** 1.5)", lambda x, z: 1.5 * np.sqrt(x)),
        ("I(z ** x)", lambda x, z: z**x * np.log(z)),
        ("I(-z / (+x + 1))", lambda x, z: z / (x + 1) ** 2),
        ("I(20 % (x + 1.3))", lambda x, z: -(20 // (x + 1.3))),
        ("sin(1000 * x)", lambda x, z: 1000 * np.cos(1000 * x)),
        ("x:log1p(x):z", lambda x, z: z * (np.log1p(x) + x / (1 + x))),
    ],
)
def test_the_slope_of_a_term(data, term, derivative):
    fit = pr.LinearModel(f"y ~ 0 + {term}", data).ols()
    assert_allclose(slope(fit).estimate, fit.coef.iloc[-1] * np.mean(derivative(data.x, data.z)))


SMOOTH = [f"{name}(z)" for name, f in FUNCTIONS.items() if f.nin == 1 and f(1.5) != f(1.51)]
SMOOTH += ["poly(z, 4)", "poly(z, 3, raw=True)", "scale(z) * C(g)", "bs(z, df=6)", "cr(z, df=4)"]
SMOOTH += ["cc(z, df=4)", "bs(-z, df=4, degree=1)", "cr(log(z), df=3):poly(x, 2)"]
SMOOTH += ["bs(z, df=4, extrapolation='clip')"]


@allow_warnings
@pytest.mark.parametrize("term", SMOOTH)
def test_a_smooth_slope_is_the_limit_of_differences(data, term):
    fit = pr.Model(f"k ~ {term}", data, "poisson").irls()
    new, h = data.assign(z=np.linspace(0.95, 2.05, len(data))), 1e-6
    close = fit.effects({"z": 2 * h}, new.assign(z=new.z - h)).iloc[0][["estimate", "se"]]
    assert_allclose([*slope(fit, "z", new=new)[["estimate", "se"]]], [*close / (2 * h)], rtol=1e-6)


def test_a_broken_line_with_rows_on_its_knots(data):
    spline = pr.LinearModel("y ~ bs(x, knots=[3, 6], degree=1)", data).ols()
    heights = spline.predict({"x": [0, 3, 6, 9]}).estimate
    rows = [3.5, 3, 3.5]  # of each ten, with one on a knot shared between its sides
    assert_allclose(slope(spline).estimate, np.diff(heights) / 3 @ rows / 10)


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("sqrt(x)", r"sqrt\(x\) has no finite slope in row 1 "),
        ("I((9 - x) ** 0.3)", "no finite slope in row 10 "),
        ("floor(x)", "only by steps"),
        ("I(x >= 5):z", "only by steps"),
        ("C(x)", "is a factor"),
    ],
)
def test_no_slope_is_refused_with_advice_that_runs(data, term, words):
    fit = pr.LinearModel(f"y ~ {term}", data).ols()
    with pytest.raises(pr.ProbregError, match=f"{words}.*scale='difference'"):
        slope(fit)
    assert np.isfinite(fit.effects(["x"], scale="difference").se).all()


def test_a_root_has_a_slope_away_from_zero(data):
    fit, new = pr.LinearModel("y ~ sqrt(x)", data).ols(), data[data.x > 0]
    assert_allclose(slope(fit, new=new).estimate, fit.coef.iloc[1] * np.mean(0.5 / new.x**0.5))


def test_by_default_a_column_of_steps_is_left_out_as_a_factor_is(data):
    fit = pr.LinearModel("y ~ z + I(x >= 5)", data).ols()
    assert [*fit.effects(scale="slope").index] == ["z"]


@allow_warnings
def test_one_far_row_does_not_coarsen_the_others_slopes(table):
    table.loc[0, ["x", "hit"]] = 1e6, 1
    fit = pr.LogisticModel("hit ~ x", table).irls()
    chance = expit(fit.coef.Intercept + fit.coef.x * table.x)
    assert_allclose(slope(fit).estimate, fit.coef.x * np.mean(chance * (1 - chance)), rtol=1e-7)


def test_a_column_that_is_also_an_option(data):
    fit = pr.Model("k ~ z", data, "poisson", exposure="z", offset="z").irls()
    expected = np.mean(fit.predict().estimate * (fit.coef.z + 1 + 1 / data.z))
    assert_allclose(slope(fit, "z").estimate, expected)
    fit = pr.LinearModel("log1p(k) ~ z", data, precisions="z").ols()
    means = fit.predict(back_transform=True).estimate + 1
    expected = np.mean(means * (fit.coef.z - fit.sigma**2 / data.z**2 / 2))
    assert_allclose(slope(fit, "z", back_transform=True).estimate, expected, rtol=1e-6)


@allow_warnings
def test_draws_of_a_slope_across_a_step(data):
    posterior = pr.Model("k ~ x + I(x >= 5)", data, "poisson").sample(100, 2, seed=1)
    expected = posterior.draws.x * posterior.predict_draws().mean(axis=1)
    assert_allclose(posterior.effect_draws(scale="slope").iloc[:, 0], expected)


@allow_warnings
def test_a_varying_slope_across_a_step(data):
    fit = pr.Model("k ~ x + I(x >= 5) + (1 + x || g)", data, "poisson").mle()
    means, variance = fit.predict(groups="new").estimate, fit.parameters.estimate.iloc[1] ** 2
    assert_allclose(slope(fit).estimate, np.mean(means * (fit.coef.x + variance * data.x)))
    linear = pr.LinearModel("y ~ x + I(x >= 5) + (1 + x | g)", data).reml()
    own = linear.coef.x + linear.group_effects().estimate.xs("x", level="term")
    assert_allclose(linear.effects(scale="slope", by="g").estimate, own)
