"""What the axes of plots say: levels in their own order, plain years, and labels that stay apart."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import probreg as pr
from probreg.output.plots.drawing import effect_panels
from probreg.output.plots.drawing.bands import Curve
from probreg.output.plots.drawing.points import Axis


@pytest.fixture
def data():
    rng, n = np.random.default_rng(0), 400
    columns = {"rel": rng.integers(-3, 2, n), "year": rng.integers(2001, 2004, n)}
    columns["school"] = rng.choice([f"a school with a long name, {k}" for k in range(6)], n)
    columns["income"] = rng.uniform(1e6, 9e6, n)
    return pd.DataFrame(columns | {"y": rng.normal(columns["rel"]), "rank": np.arange(n) % 3})


def labels(panel):
    """Those of the x axis that are drawn."""
    panel.figure.draw_without_rendering()
    low, high = panel.get_xlim()
    return [text for text in panel.get_xticklabels() if low <= text.get_position()[0] <= high]


def test_the_reference_level_keeps_its_place(data):
    fit = pr.LinearModel("y ~ C(rel, Treatment(-1))", data).ols()
    for reference, shift in ((None, 0), (-1, data.y[data.rel == -1].mean())):
        panel = fit.plot("fit", reference=reference).axes[0]
        assert [text.get_text() for text in labels(panel)] == ["-3", "-2", "-1", "0", "1"]
        means = data.groupby("rel").y.mean().to_numpy()
        assert panel.lines[0].get_ydata() == pytest.approx(means - shift)


def test_years_are_whole_and_have_no_comma(data):
    fit = pr.LinearModel("y ~ year + rel", data).ols()
    years = labels(fit.plot("fit", "year").axes[0])
    assert [text.get_text() for text in years] == ["2001", "2002", "2003"]
    assert "year = 2002" in fit.plot("fit", "rel").get_supxlabel()


@pytest.mark.parametrize("x", ["school", "income"])
def test_tick_labels_do_not_overlap(data, x):
    fit = pr.Model("rank ~ school + income", data, "ordinal").irls()
    boxes = [text.get_window_extent() for text in labels(fit.plot("residuals", x).axes[0])]
    assert len(boxes) >= 2 and not any(a.overlaps(b) for a, b in pairwise(boxes))


def test_an_estimate_with_a_blank_interval_stays_in_view():
    means, grid = np.array([[1, 0.5, 1.5], [9, np.nan, np.nan]]), np.arange(2)
    panel = effect_panels.Panel(Axis("g", grid, ["a", "b"]), [Curve("", grid, means)], "", "")
    low, high = effect_panels.on_one_scale([panel], "y", is_share=False)[0].axes[0].get_ylim()
    assert low < 0.5 and high > 9


@pytest.mark.parametrize("mean", [60, 0.002])
def test_zero_has_its_own_bar(mean):
    rng = np.random.default_rng(0)
    y = rng.poisson(rng.gamma(2, mean / 2, 1000)) * (rng.random(1000) > 0.2)
    y[0] = 1
    panel = pr.Model("y ~ 1", {"y": y}, "poisson").sample(seed=1).plot("ppc").axes[0]
    assert panel.patches[0].get_height() == np.sum(y == 0) and labels(panel)[0].get_text() == "0"
    assert sum(bar.get_height() for bar in panel.patches) == 1000
