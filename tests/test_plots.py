import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose

import probreg as pr

NAME = r"$\oops$ a/b"
EVERY_FIT = ["coef", "fit", "residuals", "calibration", "boundary"]
POSTERIOR = ["trace", "rank", "dist", "pair", "energy", "ppc", "prior", "loo"]


def texts(figure):
    assert isinstance(figure, Figure)
    figure.savefig(io.BytesIO(), dpi=30)  # raises if the name is read as mathematics
    return " ".join(" ".join(text.get_text().split()) for text in figure.findobj(Text))


@pytest.mark.parametrize("kind", EVERY_FIT + POSTERIOR)
def test_every_kind_draws_in_the_users_terms(table, kind):
    data, before = (
        table.rename(columns={"x": NAME, "y": f"{NAME}!", "hit": f"{NAME}?"}),
        plt.get_fignums(),
    )
    linear = pr.LinearModel(f"`{NAME}!` ~ `{NAME}` + g", data, precisions="w", frequencies="f")
    logistic = pr.LogisticModel(f"`{NAME}?` ~ `{NAME}` + g", data, offset="off")
    fits = [logistic.sample(seed=1, sampler="nuts" if kind in ("energy", "trace") else "auto")]
    fits += [linear.sample(seed=1)] * (kind != "boundary") + [logistic.irls()] * (kind in EVERY_FIT)
    for fit in fits:
        assert {"energy": "energy", "loo": "Pareto k"}.get(kind, NAME).lower() in texts(
            fit.plot(kind)
        ).lower()
    assert plt.get_fignums() == before


def test_factors_counts_and_single_predictors(table):
    fit = pr.LogisticModel("k ~ g + C(f)", table, trials="n").irls()
    for kind, x in [("fit", "g"), ("residuals", "g"), ("boundary", None)]:
        assert {"a", "b", "c"} <= set(texts(fit.plot(kind, x, table.head(99))).split())
    alone = pr.LogisticModel("hit ~ x", table).irls()
    assert "hit = 1" in texts(alone.plot("boundary")) and "iteration" in texts(
        alone.plot("history")
    )
    assert "Intercept" in texts(pr.LogisticModel("hit ~ 1", table).sample(seed=1).plot("pair"))


def test_the_curve_and_the_boundary_are_the_fits(table):
    fit = pr.LogisticModel("hit ~ x + z", table).irls()
    x, curve = fit.plot("fit").axes[0].lines[0].get_data()
    assert_allclose(curve, fit.predict({"x": x, "z": table.z.quantile(0.5, "lower")}).estimate)
    contours = [
        c for c in fit.plot("boundary").axes[0].collections if not getattr(c, "filled", True)
    ]
    x, z = contours[-1].get_paths()[0].vertices.T
    assert len(contours) > 20
    assert_allclose(fit.predict({"x": x, "z": z}).estimate, 0.5)


def test_a_large_model_is_capped_and_says_so():
    rng = np.random.default_rng(0)
    posterior = pr.LinearModel.from_arrays(
        rng.normal(size=(50_000, 60)), rng.normal(size=50_000)
    ).sample(seed=1)
    assert "sample of" in texts(residuals := posterior.plot("residuals"))
    assert len(residuals.axes[0].collections[0].get_offsets()) == 2000
    assert "of 62 parameters" in texts(posterior.plot("trace"))
    assert len(posterior.plot("coef").axes) == 48 and len(posterior.plot("coef", ["x59"]).axes) == 1


@pytest.mark.parametrize(
    "arguments",
    [("pie",), ("trace",), ("boundary",), ("history",), ("fit", "z"), ("calibration", "x")],
)
def test_plots_that_do_not_apply(table, arguments):
    with pytest.raises(pr.OptionError):
        pr.LinearModel("y ~ x", table).ols().plot(*arguments)
