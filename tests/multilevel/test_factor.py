"""The sparse factor against dense algebra, on both sides of its switch to LAPACK."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import probreg as pr
from probreg.compat.kernels import PLAIN_WORK, Kernel
from probreg.numerics.sparse import kernels, system
from tests.multilevel.support import balanced, crossed, dense, pupils
from tests.support import allow_warnings


@pytest.mark.kernels
@pytest.mark.parametrize("columns", [kernels._LAPACK_FROM - 1, kernels._LAPACK_FROM])
@pytest.mark.parametrize("left", [0, 2])
def test_a_lower_triangle_is_eliminated_as_numpy_does(columns, left):
    spread = np.random.default_rng(0).normal(size=(columns + left, 200))
    matrix = spread @ spread.T
    root, ours = np.linalg.cholesky(matrix), np.tril(matrix)
    kernels.cholesky.compiled(ours, columns)
    assert_allclose(ours[:, :columns], root[:, :columns], atol=1e-10)
    rest = root[columns:, columns:]
    assert_allclose(ours[columns:, columns:], np.tril(rest @ rest.T))
    kernels.cholesky.compiled(indefinite := -np.tril(matrix), columns)
    assert np.isnan(indefinite[0, 0])


@allow_warnings
@pytest.mark.parametrize("slopes", [["Intercept"], ["Intercept", "x"]])
def test_many_crossed_effects_have_the_dense_likelihood(slopes):
    table, term = crossed(), "1 + x" if "x" in slopes else "1"
    model = pr.LinearModel(f"y ~ x + (1 | a) + ({term} | b)", table)
    fit, X = model.mle(), model.design_matrix().to_numpy()
    Z, G = dense(table, [("a", ["Intercept"]), ("b", slopes)], fit.parameters.estimate)
    V = Z @ G @ Z.T + fit.sigma**2 * np.eye(len(table))
    assert_allclose(fit.loglik, stats.multivariate_normal(X @ fit.coef, V).logpdf(table.y))
    assert_allclose(fit.cov, np.linalg.inv(X.T @ np.linalg.solve(V, X)), rtol=1e-4)


@allow_warnings
@pytest.mark.kernels
def test_a_determinant_past_the_range_of_floats():
    """Sixty pivots of 2,000 each."""
    table = balanced(groups=60, each=4)
    model, values = pr.LinearModel("y ~ (1 | g)", table), {"sd(Intercept | g)": 1000, "sigma": 1}
    each = stats.multivariate_normal(np.zeros(4), 1e6 + np.eye(4))
    expected = each.logpdf(table.y.to_numpy().reshape(60, 4)).sum()
    assert model.loglik([0], parameters=values) == pytest.approx(expected)


@allow_warnings
@pytest.mark.parametrize(
    ("family", "formula"),
    [
        ("linear", "y ~ x + z + (1 + x | school) + (1 | rater)"),
        ("linear", "y ~ x + (1 | school / room)"),
        ("poisson", "y ~ x + (1 | school)"),
    ],
)
def test_plain_python_gives_the_very_estimate_of_machine_code(family, formula, monkeypatch):
    table, tables = pupils(family, rows=120, schools=6, slope_sd=0.5), []
    for way in ("plain", "compiled"):
        monkeypatch.setattr(Kernel, "for_work", lambda kernel, *_, way=way: getattr(kernel, way))
        fit = pr.Model(formula, table, family).mle()
        tables.append(pd.concat([fit.summary(), fit.parameters, fit.group_effects()]))
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_plain_python_takes_no_factor_that_needs_blas():
    """Two builds of it could round differently."""
    most = PLAIN_WORK / system._FACTORS
    assert most < min(kernels._BLAS_FROM, kernels._LAPACK_FROM**3 / 6)


def test_plain_python_gives_way_when_it_has_done_its_share(monkeypatch):
    monkeypatch.setattr(Kernel, "plain_work_left", 250)
    assert kernels.solve.for_work(1, PLAIN_WORK + 1) == kernels.solve.compiled
    ways = [kernels.solve.for_work(100, 1).__name__ for _ in range(3)]
    assert ways == ["plain", "plain", "compiled"]
