"""Gradient descent, the likelihood by hand, the perceptron and naive Bayes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit

import probreg as pr
from probreg.api.model import problem_of
from probreg.classical.descent import cost_and_gradient


def models(table):
    shared = {"offset": "off", "frequencies": "f"}
    return (
        pr.LinearModel("y ~ x + z + g", table, precisions="w", **shared),
        pr.LogisticModel("k ~ x + z + g", table, trials="n", **shared),
    )


def test_three_heads_and_two_tails():
    coin = pr.LogisticModel("y ~ 1", {"y": [1, 1, 1, 0, 0]})
    for fit in (coin.irls(), coin.mle(), coin.gradient_descent()):
        assert expit(fit.coef.Intercept) == pytest.approx(0.6)
        assert fit.loglik == pytest.approx(np.log(0.6**3 * 0.4**2))


def test_three_points():
    model = pr.LinearModel("y ~ 1", {"y": [1, 0.5, 1.5]})
    assert model.loglik([1], 1) - model.loglik({"Intercept": 2.5}, sigma=1) == pytest.approx(3.375)
    assert model.loglik([1], 2) == pytest.approx(stats.norm.logpdf([1, 0.5, 1.5], 1, 2).sum())
    for coef, sigma in [([1, 2], 1), ({"x": 1}, 1), ([1], None), ([np.nan], 1)]:
        with pytest.raises(pr.OptionError):
            model.loglik(coef, sigma)


def test_one_predictor_gives_the_formula_from_sums(table):
    x, y, n = table.z, table.y, len(table)
    slope = (n * (x @ y) - x.sum() * y.sum()) / (n * (x @ x) - x.sum() ** 2)
    assert_allclose(pr.LinearModel("y ~ z", table).ols().coef, [y.mean() - slope * x.mean(), slope])


def test_gradients_match_finite_differences(table):
    for model in models(table):
        design, at = problem_of(model).design, np.linspace(-0.3, 0.4, 6)
        at = at[: design.layout.size]

        def cost(coef, design=design):
            return cost_and_gradient(design.family, design.layout, design.rows.whole, coef)

        assert_allclose(cost(at)[1], optimize.approx_fprime(at, lambda c: cost(c)[0]), atol=1e-5)


def test_descent_reaches_the_classical_fits_with_every_option(table):
    linear, logistic = models(table)
    for model, exact in ((linear, linear.ols()), (logistic, logistic.irls())):
        fit = model.gradient_descent()
        assert fit.converged and (np.diff(fit.history.cost) < 1e-12).all()
        assert_allclose(fit.summary(), exact.summary(), atol=1e-6)
        assert_allclose(fit.history.iloc[-1, 1:], fit.coef)
    for history in (fit.history, exact.history):
        assert history.cost.iloc[-1] == pytest.approx(-exact.loglik / exact.nobs)


def test_the_first_step_is_the_textbooks(table):
    X = np.column_stack([np.ones(len(table)), table.x])
    linear = pr.LinearModel("y ~ x", table).gradient_descent(0.1, standardize=False).history
    assert linear.cost[0] == pytest.approx(np.sum(table.y**2) / (2 * len(table)))
    assert_allclose(linear.iloc[1, 1:], 0.1 * X.T @ table.y / len(table))
    logistic = pr.LogisticModel("hit ~ x", table).gradient_descent(0.5, standardize=False).history
    assert_allclose(logistic.iloc[1, 1:], -0.5 * X.T @ (0.5 - table.hit) / len(table))


@pytest.mark.parametrize(
    ("kind", "formula", "options", "message"),
    [
        (pr.LinearModel, "y ~ x", {"step": 2.5}, "too large"),
        (pr.LinearModel, "y ~ x", {"step": 1e200}, "too large"),
        (pr.LogisticModel, "hit ~ x", {"step": 50, "max_iter": 500}, "too large"),
        (pr.LinearModel, "y ~ z", {"max_iter": 5, "standardize": False}, "5 iterations"),
        (pr.LogisticModel, "I(x > 0) ~ x", {"max_iter": 500}, "separation"),
    ],
)
def test_descent_says_when_it_fails(table, kind, formula, options, message):
    with pytest.warns(pr.ProbregWarning, match=message):
        fit = kind(formula, table).gradient_descent(**options)
    assert not fit.converged and message in " ".join(str(fit).split())
    assert fit.aic is None and fit.bic is None and "AIC" not in str(fit)
    if kind is pr.LinearModel:
        (row,) = (line for line in str(fit).splitlines() if line.startswith("sigma"))
        assert len(row.split()) == 2  # its estimate, and no error


def test_simulated_responses_follow_the_model(table):
    many = pd.concat([table] * 40, ignore_index=True)
    eta, coef = 1 - 2 * many.x + many.off, {"x": -2, "Intercept": 1}
    linear = pr.LinearModel("y ~ x", many, offset="off", precisions="w")
    y = linear.simulate(coef, 3, seed=1)
    assert stats.kstest((y - eta) * many.w**0.5 / 3, "norm").pvalue > 1e-4
    assert y.equals(linear.simulate([1, -2], 3, seed=1))
    k = pr.LogisticModel("k ~ x", many, offset="off", trials="n").simulate(coef, seed=1)
    again = pr.LogisticModel("k ~ x", many.assign(k=k), offset="off", trials="n").irls()
    assert (abs(again.coef - [1, -2]) < 4.5 * again.se).all()


@pytest.mark.parametrize("margin", [1e-1, 1e-3, 1e-6])
def test_the_perceptron_finds_a_narrow_margin_in_raw_units(margin):
    rng = np.random.default_rng(0)
    along, side = rng.uniform(4, 7, 300), rng.choice([-1, 1], 300)
    gap = side * (margin + rng.exponential(size=300) * (rng.random(300) < 0.9))
    data = pd.DataFrame({"a": along * 1e6 + 1.7e9, "b": (1.7 * along - 4.9 + gap) * 1e-4})
    data["kind"] = np.where(side > 0, "quake", "blast")
    fit = pr.baselines.perceptron(pr.LogisticModel("kind ~ a + b", data, event="quake"))
    assert fit.converged and (fit.classify(data) == data.kind).all()
    assert (np.sign(fit.coef.Intercept + data[["a", "b"]] @ fit.coef[1:]) == side).all()


def test_the_perceptron_stops_on_overlapping_classes(table):
    with pytest.warns(pr.ProbregWarning, match="did not converge"):
        fit = pr.baselines.perceptron(pr.LogisticModel("hit ~ x + z", table))
    assert not fit.converged and (fit.classify() != table.hit).sum() == min(fit.mistakes)


def test_naive_bayes_is_bayes_rule(table):
    rows = table.loc[table.index.repeat(table.f)]
    X, groups = rows[["x", "z"]], rows.groupby("hit")[["x", "z"]]
    sd = np.sqrt(((X - groups.transform("mean")) ** 2).mean())
    joint = [
        (rows.hit == c).mean() * stats.norm.pdf(X, groups.mean().loc[c], sd).prod(axis=1)
        for c in (0, 1)
    ]
    fit = pr.baselines.naive_bayes(pr.LogisticModel("hit ~ x + z", table, frequencies="f"))
    assert_allclose(fit.predict(rows).estimate, joint[1] / sum(joint))
    assert (fit.classify(rows) == (joint[1] > joint[0])).all()


def test_naive_bayes_nears_the_logistic_fit_when_its_assumptions_hold():
    rng, gaps = np.random.default_rng(0), []
    for n in (200, 200_000):
        y = rng.random(n) < 0.3
        model = pr.LogisticModel.from_arrays(rng.normal(np.outer(y, [1, -2, 0]), [1, 2, 3]), y)
        gap, logistic = pr.baselines.naive_bayes(model).coef - model.irls().coef, model.irls()
        gaps.append(gap.abs().max())
    assert (gap.abs() < 4.5 * logistic.se).all() and gaps[1] < gaps[0]


@pytest.mark.parametrize("baseline", [pr.baselines.perceptron, pr.baselines.naive_bayes])
def test_baselines_refuse_what_they_cannot_honour(table, baseline):
    for option in ({"offset": "off"}, {"priors": pr.Priors(pr.Flat())}):
        with pytest.raises(pr.OptionError, match=next(iter(option))):
            baseline(pr.LogisticModel("hit ~ x", table, **option))
    with pytest.raises(pr.OptionError, match="LogisticModel"):
        baseline(pr.LinearModel("y ~ x", table))
