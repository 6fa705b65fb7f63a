"""Single rows, frequencies and trials describe the same people, and give the same answers."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

import probreg as pr

AB_TEST = pd.DataFrame(
    {
        "arm": [*"ABAB"],
        "seg": ["big", "big", "small", "small"],
        "k": [1000, 1200, 20, 10],
        "n": [10000, 10000, 100, 100],
    }
)


def three_forms(terms, cells, **options):
    """Logistic models of counts, of frequencies and of single rows, each with its table."""
    weighted = pd.concat([cells.assign(hit=1, f=cells.k), cells.assign(hit=0, f=cells.n - cells.k)])
    weighted = weighted.reset_index(drop=True)
    single = weighted.loc[weighted.index.repeat(weighted.f)]
    return [
        (pr.LogisticModel(f"k ~ {terms}", cells, trials="n", **options), cells),
        (pr.LogisticModel(f"hit ~ {terms}", weighted, frequencies="f", **options), weighted),
        (pr.LogisticModel(f"hit ~ {terms}", single, **options), single),
    ]


def test_an_ab_test_counts_its_people():
    expected = (20_000 * (0.12 - 0.1) + 200 * (0.1 - 0.2)) / 20_200
    for model, data in three_forms("arm * seg", AB_TEST):
        for new in (None, data):
            assert model.irls().effects(["arm"], new).estimate.arm == pytest.approx(expected)
        effect = model.sample(seed=1).effects(["arm"]).loc["arm"]
        assert abs(effect.estimate - expected) < 0.1 * effect.se


def test_a_fit_of_counts_says_how_many_trials_it_has(tmp_path):
    fit = pr.LogisticModel("k ~ arm", AB_TEST, trials="n").irls()
    fit.save(tmp_path / "fit.nc")
    assert "20,200 trials" in str(fit) and "20,200 trials" in str(pr.load(tmp_path / "fit.nc"))


def test_new_rows_without_their_counts_are_pointed_out():
    (counts, cells), (weighted, rows), _ = three_forms("arm", AB_TEST)
    with pytest.warns(pr.ProbregWarning, match="lack 'n'"):
        counts.irls().effects(new=cells.drop(columns="n"))
    fit, bare = weighted.irls(), rows.drop(columns="f")
    for call in (fit.effects, fit.score, lambda new: fit.plot("calibration", new=new)):
        with pytest.warns(pr.ProbregWarning, match="lack 'f'"):
            call(new=bare)
    assert len(fit.residuals(bare)) == len(fit.predict(bare)) == 8  # no average, so no warning


def drawn(figure):
    """The model's lines and the summaries of groups, but not the dots for single rows."""
    panel = figure.axes[0]
    parts = [line.get_xydata() for line in panel.lines]
    for marks in panel.collections:
        if not hasattr(marks, "get_sizes") or list(marks.get_sizes()) != [14]:
            parts += [marks.get_offsets(), *(path.vertices for path in marks.get_paths())]
    return np.concatenate(parts)


@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32))
def test_every_average_quartile_score_and_plot_agrees(seed):
    rng = np.random.default_rng(seed)
    cells = pd.DataFrame({"x": rng.normal(size=30), "z": rng.uniform(1, 9, 30)})
    cells["g"], cells["n"] = [*"aab"] * 10, rng.integers(5, 30, 30)
    cells.loc[(cells.g == "b") | (cells.x > 0.5), "n"] *= 8
    cells["k"] = rng.binomial(cells.n, expit(cells.x - cells.z / 5))

    def answers(model):
        fit = model.irls()
        return [
            fit.summary(),
            fit.effects(["x", "z"]),
            fit.effects(["g"]).iloc[:, :4],
            fit.effects({"x": 1}).iloc[:, :4],
            fit.score(),
            *(drawn(fit.plot(kind)) for kind in ("fit", "calibration", "residuals")),
        ]

    *others, single = (answers(m) for m, _ in three_forms("scale(x) * g + bs(z, df=4)", cells))
    people = cells.loc[cells.index.repeat(cells.n)]
    assert_allclose(single[1][["from", "to"]], people[["x", "z"]].quantile([0.25, 0.75]).T)
    for other in others:
        for ours, expected in zip(other, single, strict=True):
            assert_allclose(ours, expected, rtol=1e-6, atol=1e-7)


def test_linear_plots_count_frequencies(table):
    data = table.assign(f=np.where(table.z > 7, 9, 1))
    counted = pr.LinearModel("y ~ x + z", data, frequencies="f").ols()
    repeated = pr.LinearModel("y ~ x + z", data.loc[data.index.repeat(data.f)]).ols()
    for kind in ("fit", "calibration"):
        assert_allclose(drawn(counted.plot(kind)), drawn(repeated.plot(kind)))
    quantiles = (fit.plot("residuals").axes[1].collections[0] for fit in (counted, repeated))
    assert_allclose(*(marks.get_offsets() for marks in quantiles), atol=1e-12)


@pytest.mark.parametrize("ordered", [False, True])
def test_effects_on_dask_go_between_the_training_quartiles(ordered, tmp_path):
    rng, n = np.random.default_rng(0), 30_000
    data = pd.DataFrame({"x": rng.lognormal(size=n), "f": rng.integers(1, 5, n)})
    data = data.assign(y=rng.normal(size=n), d=rng.random(n) < 0.3, rare=(data.x > 20) * data.f)
    data = data.sort_values("x", ignore_index=True) if ordered else data
    fit = pr.LinearModel("y ~ x + d + rare", dd.from_pandas(data, 7), frequencies="f").ols()
    fit.save(tmp_path / "fit.nc")
    rare = data.rare.repeat(data.f).where(lambda values: values > 0).median()
    expected = [np.quantile(data.x.repeat(data.f), [0.25, 0.75]), [0, 1], [0, rare]]
    for each in (fit, pr.load(tmp_path / "fit.nc")):
        assert_allclose(each.effects(new=data.head(5))[["from", "to"]], expected, rtol=1e-15)


def test_trials_that_are_also_a_predictor_weigh_rows_as_they_were(table):
    fit = pr.LogisticModel("k ~ x + n", table, trials="n").irls()
    low, high = (fit.predict(table.assign(n=n)).estimate for n in (2, 7))
    expected = np.average(high - low, weights=table.n)
    assert fit.effects({"n": (2, 7)}).estimate.n == pytest.approx(expected)
