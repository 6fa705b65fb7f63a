"""Each statsmodels call on the page "Coming from" gives the numbers of the probreg call beside it."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit
from statsmodels.genmod.families import Binomial, Gamma
from statsmodels.genmod.families.links import Log
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.stats.anova import anova_lm

import probreg as pr
from tests.support import ROOT

PAGE = (ROOT / "docs" / "coming-from.md").read_text(encoding="utf-8")
ROWS = dict(
    re.findall(r"^\| `([^`]+)` \| `((?:smf|OrderedModel|fit|anova_lm)\b[^`]+)`", PAGE, re.M)
)
FITS = [ours for ours in ROWS if "Model(" in ours]
NAMES = {each.__name__: each for each in (Binomial, Gamma, Log, OrderedModel, anova_lm)}
RESPONSES = {
    "Logistic": "hit", "poisson": "count", "negative_binomial": "count", "gamma": "amount",
    "ordinal": "rating", "multinomial": "rating",
}  # fmt: skip

# The numbers to compare, in our answer and in theirs.
QUESTIONS = {
    "fit.coef": lambda a, b: (a, b),
    "fit.se": lambda a, b: (a, b),
    "fit.interval()": lambda a, b: (a, b),
    'fit.predict(new, kind="observation")': lambda a, b: (a[["lower", "upper"]], b),
    'fit.effects(["g"])': lambda a, b: (a.iloc[0, :2], [b.margeff[0], b.margeff_se[0]]),
    'fit.effects(["x"], scale="slope")': lambda a, b: (a.iloc[0, :2], [b.margeff[1], b.margeff_se[1]]),
    'fit.test("x = z")': lambda a, b: (a.p_value, b.pvalue),
    'fit.contrast("x - z")': lambda a, b: ([*a.estimate, *a.se], [*b.effect, *b.sd[0]]),
    "fit.anova()": lambda a, b: (a.p_value, b["PR(>F)"][a.index]),
    "pr.anova(small, fit)": lambda a, b: (a.p_value.iloc[-1], b["Pr(>F)"].iloc[-1]),
    "fit.influence()": lambda a, b: (
        a.T, [b.hat_matrix_diag, b.resid_studentized_external, b.cooks_distance[0]],
    ),
}  # fmt: skip


@pytest.fixture(scope="module")
def d():
    rng, rows = np.random.default_rng(1), 300
    x, z, o = rng.normal(size=(3, rows))
    g, n, t = rng.choice(["a", "b"], rows), rng.integers(1, 6, rows), rng.uniform(0.5, 3, rows)
    eta = 0.3 + 0.6 * x + 0.4 * z + 0.5 * (g == "b")
    return pd.DataFrame({"x": x, "z": z, "o": o, "g": g, "n": n, "t": t, "w": 1 / t}).assign(
        c=np.arange(rows) % 40,
        y=eta + rng.normal(size=rows),
        hit=rng.binomial(1, expit(eta)),
        k=rng.binomial(n, expit(eta)),
        count=rng.negative_binomial(2, 2 / (2 + np.exp(eta))),
        amount=rng.gamma(2, np.exp(eta) / 2),
        rating=np.searchsorted([-0.5, 1], eta + rng.logistic(size=rows)),
    )


def test_every_row_is_run():
    assert set(ROWS) == {*FITS, *QUESTIONS} and len(FITS) == 17


@pytest.mark.parametrize("ours", FITS)
def test_a_fit(d, ours):
    response = next((name for word, name in RESPONSES.items() if word in ours), "y")
    names = NAMES | {"pr": pr, "smf": smf, "d": d, "f": f"{response} ~ g + x + z"}
    a, b = eval(ours, names), eval(ROWS[ours], names)
    # Other parameters come last. OrderedModel differentiates numerically, which sets the tolerance.
    coef, se = (np.ravel(each, order="F")[: len(a.coef)] for each in (b.params, b.bse))
    assert_allclose([a.coef, a.se], [coef, se], rtol=1e-4)


@pytest.mark.parametrize("ours", QUESTIONS)
def test_a_question(d, ours):
    def answer(code, fit):
        fits = {"fit": fit("g + x + z"), "small": fit("x")}
        return eval(code, NAMES | fits | {"pr": pr, "new": d[:3]})

    if "effects" in ours:
        a = answer(ours, lambda terms: pr.LogisticModel(f"hit ~ {terms}", d).irls())
        b = answer(ROWS[ours], lambda terms: smf.logit(f"hit ~ {terms}", d).fit())
    else:
        a = answer(ours, lambda terms: pr.LinearModel(f"y ~ {terms}", d).ols())
        b = answer(ROWS[ours], lambda terms: smf.ols(f"y ~ {terms}", d).fit())
    assert_allclose(*(np.array(each, float) for each in QUESTIONS[ours](a, b)), rtol=1e-6)


@pytest.mark.parametrize("cov", ["HC1", "HC2", "HC3"])
def test_the_logit_of_statsmodels_gives_hc0_whatever_is_asked(d, cov):
    ours = pr.LogisticModel("hit ~ x", d).irls(cov="HC0")
    assert_allclose(ours.se, smf.logit("hit ~ x", d).fit(cov_type=cov).bse, rtol=1e-6)


def test_the_aic_of_statsmodels_is_two_lower(d):
    assert_allclose(pr.LinearModel("y ~ x", d).ols().aic, smf.ols("y ~ x", d).fit().aic + 2)
