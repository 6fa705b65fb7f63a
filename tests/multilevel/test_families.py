"""Every built-in family under the group sampler."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import probreg as pr
from benchmarks.workloads import TRIALS
from probreg.api.model import problem_of
from probreg.bayes.shortcuts.group_sampler import families
from tests.multilevel.support import pupils
from tests.support import allow_warnings, least_ess

pytestmark = allow_warnings
CASES = [
    *[(name, {}) for name in ("student", "probit", "cloglog", "negative_binomial", "gamma")],
    *[(name, {}) for name in ("lognormal", "beta", "ordinal")],
    ("beta_binomial", {"trials": "n"}),
    ("weibull", {"observed": "seen"}),
    ("linear", {"floor": -0.5}),
    ("poisson", {"zeros": "inflated"}),
    ("negative_binomial", {"zeros": "hurdle"}),
    ("gamma", {"zeros": "hurdle"}),
]


def model_of(family, options, rows=900):
    table, rng = pupils(family, rows=rows, schools=45), np.random.default_rng(0)
    y = np.maximum(table.y, options["floor"]) if "floor" in options else table.y
    y = y * (rng.random(rows) < 0.7) if "zeros" in options else y
    table = table.assign(y=y, n=TRIALS, seen=rng.random(rows) < 0.8)
    return pr.Model("y ~ x + (1 | school)", table, family, **options)


@pytest.mark.parametrize(("family", "options"), CASES, ids=str)
def test_a_kernels_slopes_are_those_of_differences(family, options):
    design = problem_of(model_of(family, options, rows=200)).design
    rows, (own, within) = (
        families.rows_of(design.family, design.rows.whole),
        families.addresses(design.family),
    )
    count = 3 if family == "ordinal" else design.layout.input_count
    inputs = np.random.default_rng(1).normal(0, 0.1, (count, 200)) + np.arange(count)[:, None]

    def at(inputs):
        out = np.empty((count + 1, 200))
        families.rows_at.compiled(own, inputs, rows, out, within)
        return out

    for j, step in enumerate(1e-5 * np.eye(count)[..., None]):
        slope = (at(inputs + step)[0] - at(inputs - step)[0]) / 2e-5
        assert_allclose(at(inputs)[1 + j], slope, rtol=1e-5, atol=1e-6)


def test_tabulated_counts_give_what_each_row_does_alone():
    rng = np.random.default_rng(0)
    rows = np.array([rng.poisson(4, 100), np.ones(100), np.zeros(100)])
    inputs, together, alone = (
        np.array([rng.normal(size=100), np.full(100, -0.7)]),
        *np.empty((2, 3, 100)),
    )
    families.negative_binomial.compiled(inputs, rows, together, 0)
    inputs[1, -1] = 0.0
    families.negative_binomial.compiled(inputs, rows, alone, 0)
    assert_allclose(together[:, :-1], alone[:, :-1], atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(("family", "options"), CASES, ids=str)
def test_the_posterior_lies_around_the_mle(family, options):
    """Each run also checks its density against the PyMC model's."""
    model = model_of(family, options)
    posterior, mle = model.sample(seed=1), model.mle()
    assert posterior.sampler == "group" and posterior.converged
    # A slope's posterior is normal to about one part in the root of the rows.
    error = 5 / np.sqrt(least_ess(posterior)) + 3 / np.sqrt(900)
    assert abs(posterior.coef["x"] - mle.coef["x"]) < error * mle.se["x"]
    assert posterior.se["x"] == pytest.approx(mle.se["x"], rel=error)


@pytest.mark.parametrize("sigma", [0.005, 0.1])
def test_no_chain_is_lost_where_a_students_likelihood_curves_upwards(sigma):
    """Few rows, and groups that differ far more than their rows do."""
    rng, g = np.random.default_rng(0), np.repeat(np.arange(5), 12)
    for seed in range(25):
        x, (levels, slopes) = rng.normal(size=60), rng.normal(size=(2, 5))
        table = {"y": levels[g] + slopes[g] * x + sigma * rng.standard_t(5, 60), "x": x, "g": g}
        fit = pr.Model("y ~ x + (1 + x | g)", table, "student").sample(250, 2, seed)
        assert fit.diagnostics.r_hat.max() < 1.1
