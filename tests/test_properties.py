"""Properties of any labels and any formula. tests/sweep has those of any model."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

import probreg as pr
from tests.support import allow_warnings

pytestmark = allow_warnings
quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)


@st.composite
def tables(draw):
    rng, n = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(80, 160))
    x = rng.normal(size=n)
    return pd.DataFrame({"x": x, "g": np.resize([*"ab"], n), "hit": rng.binomial(1, expit(x / 2))})


@quick
@given(tables())
def test_swapped_labels_flip_the_signs(data):
    one, other = (pr.LogisticModel("hit ~ x + g", data, event=event).irls() for event in (0, 1))
    assert_allclose([one.coef, one.se], [-other.coef, other.se], atol=1e-9)


PIECES = [*"xzgy.~+-*:/^|()[]{},`'\"=<>&%10 \n\\#", "**", "%in%", "log(", "I(", "C(", "Q(", "bs("]
PIECES += ["cr(", "poly(", "scale(", "df=", "levels=", "1e999", "'a'", "Treatment(", "None", "x)"]
LEAVES = st.sampled_from(["x", "z", "g", "f", "0", "1", "2", "'a'", "True", "Sum", "[1, 2]", "."])
FORMS = ["{} + {}", "{}:{}", "{} * {}", "({}) / {}", "({})**{}", "I({} - {})", "I({} == {})"]
FORMS += [name + "({}, {})" for name in ("C", "bs", "cr", "poly", "scale", "minimum")]
FORMS += ["log({}) - {}", "C({}, levels={})", "C({}, Treatment({}))", "cc({}, knots={})"]
TERMS = st.recursive(
    LEAVES, lambda t: st.builds(str.format, st.sampled_from(FORMS), t, t), max_leaves=5
)
SOUP = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)
DATA = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=[*"xzy"])


@pytest.mark.slow
@settings(quick, max_examples=1500)
@given(st.text() | SOUP | (SOUP | TERMS).map("y ~ {}".format) | TERMS.map("{} ~ x".format))
def test_any_text_gives_a_fit_or_a_probreg_error(formula):
    data = DATA.assign(g=[*"abc"] * 10, f=[1, 2] * 15)
    with contextlib.suppress(pr.ProbregError):
        assert np.isfinite(pr.LinearModel(formula, data).ols().coef).all()
    with contextlib.suppress(pr.ProbregError):
        assert np.isfinite(pr.LogisticModel(formula, data).irls().coef).all()


ARITHMETIC = ["({} + {})", "({} * {})", "(tanh({}) - {})", "maximum({}, {})"]
NUMBERS = st.recursive(
    st.sampled_from(["x", "z", "f"]),
    lambda t: st.builds(
        str.format,
        st.sampled_from(ARITHMETIC),
        t,
        t,
    ),
    max_leaves=4,
)


@pytest.mark.slow
@settings(quick, max_examples=150)
@given(NUMBERS, st.sampled_from(["I({})", "I({}) + g", "0 + g + I({}):g", "I({}) * g"]))
def test_a_sound_formula_is_fitted_and_has_the_columns_that_numpy_gives(number, form):
    data = DATA.assign(g=[*"abc"] * 10, f=[1, 2] * 15)
    values = eval(number, {"tanh": np.tanh, "maximum": np.maximum}, dict(data)).to_numpy()[:, None]
    levels = pd.get_dummies(data.g).to_numpy(float) if "g" in form else np.ones((30, 1))
    X = np.hstack([levels, values if form.endswith("+ g") else values * levels])
    assume(np.linalg.cond(X) < 1e6)
    fit = pr.LinearModel("y ~ " + form.format(number), data).ols()
    assert len(fit.coef) == X.shape[1]
    assert_allclose(fit.predict().estimate, X @ np.linalg.lstsq(X, data.y)[0], atol=1e-8)
