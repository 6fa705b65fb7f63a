"""Formulas give formulaic's columns, and are never run as code."""

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import probreg as pr
from tests.support import allow_warnings, finish, start_python


@allow_warnings
@pytest.mark.parametrize(
    "terms",
    [
        "x * g * C(f)", "0 + g + x", "g:C(f)", "0 + g:C(f) + x:g", "g / x", "(x + z + g)**2",
        "x * z - x - 1", "C(g, Treatment('b'))", "C(g, Sum) * x", "C(f, Helmert)", "C(f, Poly)",
        "C(g, levels=['c', 'a', 'b'])", "scale(log(z)) + center(x) + standardize(w)",
        "poly(z, 3) * g", "poly(z, 2, raw=True)", "bs(z, df=6)", "bs(z, knots=[3, 5], degree=2)",
        "cr(z, df=4, constraints='center')", "cc(z, df=4, constraints='center')", "Q('x')",
        "{x + z} + I(z > 4) + I((x > 0) & (g == 'a'))", "C(z > 4)", "x %in% g",
    ],
)  # fmt: skip
def test_columns_and_names_are_formulaics(table, terms):
    model, expected = pr.LinearModel(f"y ~ {terms}", table), formulaic.model_matrix(terms, table)
    assert model.terms == list(expected.columns)
    assert_allclose(model.design_matrix(), expected.astype(float), atol=1e-12)
    fit = model.ols()
    assert_allclose(fit.predict(table.iloc[[5]]), fit.predict().iloc[[5]])


def test_a_dot_leaves_out_the_response_and_the_options(table):
    model = pr.LinearModel("log(price) ~ . - z", table[["price", "x", "z", "w"]], precisions="w")
    assert model.terms == ["Intercept", "x"]


def test_splines_beside_an_intercept_and_beyond_their_range(table):
    assert len(pr.LinearModel("y ~ cr(z, df=4)", table).ols().coef) == 5
    with pytest.warns(pr.ProbregWarning, match="outside"):
        beyond = pr.LinearModel("y ~ bs(z, df=3)", table).ols().predict({"z": [12]})
    assert_allclose(beyond, pr.LinearModel("y ~ poly(z, 3)", table).ols().predict({"z": [12]}))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x^2", r"I\(x\*\*2\)"), ("y ~ x + x**2", r"I\(x\*\*2\)"), ("y ~ I(x^2)", r"I\(x\*\*2\)"),
        ("y ~ np.log(z)", "Did you mean 'log'"), ("y ~ x.abs()", "cannot call"),
        ("y ~ I(x.T)", "no column"), ("y ~ I(`x`.real)", "no column|not allowed"),
        ("y ~ I(x[0])", "not allowed"), ("y ~ open('file', 'w')", "cannot call"),
        ("y ~ I((lambda: x)())", "no column"), ("y ~ I(x * local)", "no column 'local'"),
        ("y ~ I(x * 9**9**9)", "finite"), ("y ~ bs(z, df=n)", "constant"),
        ("y ~ poly(x, 100000)", "degree"), ("y ~ scale(x, colour=1)", "not valid"),
        ("y ~ log(poly(z, 2))", "stand alone"), ("y ~ x * (1 | g)", "only be added"),
        ("y + z ~ x", "one column"), ("x + z", "no response"), ("y ~ x +", "cannot be read"),
        ("y ~ 0", "no terms"), ("y ~ y + x", "both sides"), ("y ~ 2:x", "no column"),
    ],
)  # fmt: skip
def test_what_a_formula_may_not_hold(table, formula, message):
    local = 2  # noqa: F841
    with pytest.raises(pr.FormulaError, match=message):
        pr.LinearModel(formula, table)


def test_a_wide_model_is_within_the_limits():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 1500))).add_prefix("v")
    assert len(pr.LinearModel("v0 ~ " + " + ".join(data.columns[1:]), data).terms) == 1500


@pytest.mark.slow
def test_limits_refuse_under_a_cap_on_memory_and_processor_time():
    code = """
import resource
import numpy as np, pandas as pd, probreg as pr
n = 300_000
rng = np.random.default_rng(0)
data = pd.DataFrame(rng.normal(size=(n, 25))).add_prefix("v")
data = data.assign(id=np.arange(n), text=pd.RangeIndex(n).astype(str) + "k")
data = data.assign(a=data.id % 900, b=data.id % 701)
names = list(data.columns[1:25])
small = pr.LinearModel("v0 ~ v1", data.head(9))
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
formulas = ["C(id)", "text", "C(a):C(b)", "*".join(names), "(" + "+".join(names) + ")**9",
            "(" * 500 + "v1" + ")" * 500, "v1+" * 100_000 + "v1", "I(" + "-" * 9000 + "v1)",
            "I(" + "v1+" * 5000 + "v1)", "bs(v1, df=1000000000)", "(v1 + v2)**999999999"]
calls = [lambda f=f: pr.LinearModel("v0 ~ " + f, data) for f in formulas]
calls += [lambda a=a: small.compare(*a) for a in [(10**9,), (10**6, 200), (1000, 10**6)]]
for call in calls:
    try:
        call()
    except pr.ProbregError:
        print("refused")
"""
    output, _ = finish(start_python(code, OPENBLAS_NUM_THREADS="1"))
    assert output.split() == ["refused"] * 14
