"""The sparse factor against dense algebra, on both sides of its switch to LAPACK."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import probreg as pr
from probreg.numerics.sparse import kernels
from tests.multilevel.support import balanced, crossed, dense
from tests.support import allow_warnings


@pytest.mark.kernels
@pytest.mark.parametrize("columns", [kernels._LAPACK_FROM - 1, kernels._LAPACK_FROM])
@pytest.mark.parametrize("left", [0, 2])
def test_a_lower_triangle_is_eliminated_as_numpy_does(columns, left):
    spread = np.random.default_rng(0).normal(size=(columns + left, 200))
    matrix = spread @ spread.T
    root, ours = np.linalg.cholesky(matrix), np.tril(matrix)
    assert_allclose(kernels.cholesky.compiled(ours, columns), np.log(np.diag(root)[:columns]).sum())
    assert_allclose(ours[:, :columns], root[:, :columns], atol=1e-10)
    rest = root[columns:, columns:]
    assert_allclose(ours[columns:, columns:], np.tril(rest @ rest.T))
    assert np.isnan(kernels.cholesky.compiled(-np.tril(matrix), columns))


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
