"""Every interval of a prediction or an effect holds the truth as often as it says."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import probreg as pr

NEW = pd.DataFrame({"x": [0.5], "w": [2.0], "n": [5000]})
SIMULATIONS = {"ols": 600, "irls": 600, "sample": 200}
pytestmark = pytest.mark.filterwarnings(
    "ignore:Sigma is so uncertain", "ignore:The chains disagree"
)


def assert_covers(method, simulate):
    """Both ends miss a twentieth of the time, within four binomial standard errors."""
    rng, count = np.random.default_rng(0), SIMULATIONS[method]
    below, above = [], []
    for seed in range(count):
        model, questions = simulate(rng)
        fit = model.sample(500, seed=seed) if method == "sample" else getattr(model, method)()
        pairs = [(answer.iloc[0], truth) for answer, truth in questions(fit)]
        below.append([truth < row.lower for row, truth in pairs])
        above.append([truth > row.upper for row, truth in pairs])
    for misses in (below, above):
        assert_allclose(np.mean(misses, axis=0), 0.05, atol=4 * np.sqrt(0.05 * 0.95 / count))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "rows", "sigma"), [("ols", 500, 2.0), ("ols", 25, 1.0), ("sample", 500, 2.0)]
)
def test_linear_intervals_cover_on_both_scales(method, rows, sigma):
    def simulate(rng):
        data = pd.DataFrame({"x": rng.normal(size=rows), "w": rng.uniform(0.7, 2, rows)})
        data["y"] = np.exp(1 + data.x + sigma * rng.normal(size=rows) / data.w**0.5)
        observed = 1.5 + sigma * rng.normal() / 2**0.5
        effect = (np.exp(2) - np.exp(1)) * np.exp(sigma**2 / 2 / data.w).mean()
        return pr.LinearModel("log(y) ~ x", data, precisions="w"), lambda fit: [
            (fit.predict(NEW, "mean", 0.9), 1.5),
            (fit.predict(NEW, "observation", 0.9), observed),
            (fit.predict(NEW, "mean", 0.9, True), np.exp(1.5 + sigma**2 / 4)),
            (fit.predict(NEW, "observation", 0.9, True), np.exp(observed)),
            (fit.effects({"x": (0, 1)}, level=0.9), 1),
            (fit.effects({"x": (0, 1)}, level=0.9, back_transform=True), effect),
        ]

    assert_covers(method, simulate)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["irls", "sample"])
def test_logistic_intervals_cover(method):
    def simulate(rng):
        data = pd.DataFrame({"x": rng.normal(size=60), "n": rng.integers(1, 30, 60)})
        data["k"] = rng.binomial(data.n, expit(data.x - 1))
        effect = np.average(expit(data.x) - expit(data.x - 1), weights=data.n)
        return pr.LogisticModel("k ~ x", data, trials="n"), lambda fit: [
            (fit.predict(NEW, "link", 0.9), -0.5),
            (fit.predict(NEW, "mean", 0.9), expit(-0.5)),
            (fit.predict(NEW, "observation", 0.9), rng.binomial(5000, expit(-0.5))),
            (fit.effects({"x": 1}, level=0.9), effect),
        ]

    assert_covers(method, simulate)


@pytest.mark.parametrize("method", ["mle", "map"])
def test_a_modes_back_transformed_intervals_are_near_those_of_ols(method):
    """With 2,000 rows the two differ by about p / n in sigma, and so by little in each end."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    model = pr.LinearModel("log(y) ~ x", {"x": x, "y": np.exp(x + 2 * rng.normal(size=2000))})
    for ask in (
        lambda f: f.predict(NEW, back_transform=True),
        lambda f: f.effects(back_transform=True),
    ):
        ours, exact = (
            ask(fit)[["lower", "upper"]] for fit in (getattr(model, method)(), model.ols())
        )
        assert_allclose(ours, exact, rtol=0.01)


@pytest.mark.parametrize("level", [0.95, 0.999, 0.9999])
@pytest.mark.parametrize("trials", [2e4, 3e9, 1e14])
def test_count_intervals_miss_as_often_as_they_say(trials, level):
    fit = pr.LogisticModel("k ~ 1", {"k": [300], "n": [1000]}, trials="n").irls()
    ends = fit.predict({"n": [trials]}, "observation", level).iloc[0]
    z = np.linspace(-8, 8, 20_001)
    chances, weights = expit(fit.coef.Intercept + fit.se.Intercept * z), stats.norm.pdf(z)
    spread = np.sqrt(trials * chances * (1 - chances))  # normal, with so many trials
    below = stats.norm.cdf(ends.lower, trials * chances, spread) @ weights / weights.sum()
    above = stats.norm.sf(ends.upper, trials * chances, spread) @ weights / weights.sum()
    # The mixture's nodes are 0.05 sd apart at most, and half of that moves a tail by a tenth.
    assert_allclose([below, above], (1 - level) / 2, rtol=0.11)


@pytest.mark.parametrize("level", [0.999, 0.9999])
def test_a_posteriors_far_tails(table, level):
    counts = pr.LogisticModel("k ~ x", table, trials="n").sample(seed=1)
    ends = counts.predict({"x": [0], "n": [300]}, "observation", level).iloc[0]
    cdf = stats.binom.cdf(np.arange(301)[:, None], 300, expit(counts.draws.Intercept)).mean(axis=1)
    assert [ends.lower, ends.upper] == list(
        np.searchsorted(cdf, [0.5 - level / 2, 0.5 + level / 2])
    )
    huge = counts.predict({"x": [0], "n": [3e9]}, "observation").iloc[0]
    assert huge.lower < huge.estimate < huge.upper

    linear = pr.LinearModel("y ~ x", table).sample(seed=1)
    ends, draws = linear.predict({"x": [0]}, "observation", level).iloc[0], linear.draws
    assert stats.norm.sf(ends.upper, draws.Intercept, draws.sigma).mean() == pytest.approx(
        (1 - level) / 2
    )
    for ask in (linear.interval, linear.predict, linear.effects):
        with pytest.warns(pr.ProbregWarning, match="too few outside"):
            ask(level=level)
