"""What other tools spell otherwise gets our spelling, and what we lack gets another tool's name."""

import pytest
import statsmodels.api as sm

import probreg as pr

ROWS = {"y": [0, 1, 1, 0, 1], "x": [1, 2, 3, 4, 6], "z": [2, 1, 4, 4, 3], "w": [1, 2, 1, 2, 1]}
LINKS = sm.families.links


@pytest.mark.parametrize(
    ("family", "advice"),
    [
        ("binomial", "Write family='logistic'.*trials="),
        ("logit", "Write family='logistic'"),
        ("gaussian", "Write family='linear'"),
        ("Normal", "Write family='linear'"),
        ("Poisson", "Write family='poisson'"),
        ("nbinom", r"Write family='negative_binomial'\.$"),
        ('binomial(link = "probit")', "Write family='probit'"),
        ("poison", "Did you mean 'poisson'"),
        (sm.families.Poisson, "Write family='poisson'"),
        (sm.families.Binomial(), "Write family='logistic'"),
        (sm.families.Binomial(LINKS.CLogLog()), "Write family='cloglog'"),
        (
            sm.families.Gaussian(LINKS.Log()),
            "nearest is family='linear', whose link is the identity",
        ),
        ("cox", "lifelines"),
        ("2SLS", "linearmodels"),
        ("quantile", "QuantReg"),
        ("ARIMA", "SARIMAX"),
        (3, "Choose from"),
    ],
)
def test_a_foreign_family_is_named_in_our_words(family, advice):
    with pytest.raises(pr.OptionError, match=advice):
        pr.Model("y ~ x", ROWS, family=family)


@pytest.mark.parametrize(
    ("model", "keywords", "advice"),
    [
        (pr.Model, {"weights": "w"}, r"frequencies=.*precisions=.*ols\(weights="),
        (pr.LogisticModel, {"freq_weights": "w"}, "Write frequencies="),
        (pr.LinearModel, {"family": "binomial"}, "pr.Model.*family='logistic'"),
        (pr.LinearModel, {"groups": "w"}, r"\(1 \| g\)"),
        (pr.LinearModel, {"exposure": "w"}, "pr.Model"),
        (pr.LinearModel, {"instruments": "z"}, "IV2SLS"),
        (pr.LinearModel, {"ofset": "w"}, "Did you mean 'offset'"),
    ],
)
def test_a_foreign_keyword_is_still_a_type_error(model, keywords, advice):
    with pytest.raises(TypeError, match=advice) as caught:
        model("y ~ x", ROWS, **keywords)
    assert isinstance(caught.value, pr.OptionError)
    with pytest.raises(TypeError, match=advice):
        model.from_arrays([[1], [2]], [0, 1], **keywords)


@pytest.mark.parametrize(
    ("formula", "tool"),
    [
        ("Surv(x, y) ~ z", "lifelines"),
        ("survival::Surv(x, y) ~ z", "lifelines"),
        ("x | cens(y) ~ z", "lifelines"),
        ("y ~ x | z", "IV2SLS"),
        ("y ~ 1 + w + [x ~ z]", "IV2SLS"),
        ("y ~ 1 | w | `x` ~ z", "IV2SLS"),
        ("y ~ x + ar(1)", "SARIMAX"),
        ("y ~ lag(y, 1)", r"shift\(\).*ARDL"),
        ("y ~ L.x", r"shift\(\).*ARDL"),
    ],
)
def test_a_model_outside_the_boundary_gets_a_tool(formula, tool):
    with pytest.raises(pr.FormulaError, match=tool):
        pr.Model(formula, ROWS)


def test_a_tilde_in_a_name_or_a_level_is_no_first_stage():
    rows = ROWS | {"a~b": ROWS["z"], "g": ["u~v", "t", "t", "u~v", "t"]}
    assert len(pr.Model("y ~ `a~b` + I(g == 'u~v')", rows).terms) == 3


@pytest.mark.parametrize("method", ["reml", "firth", "mle", "map", "sample", "compare"])
@pytest.mark.parametrize("keyword", ["weights", "cov", "cluster"])
def test_a_fit_without_a_sandwich_names_those_with_one(method, keyword):
    with pytest.raises(TypeError, match=rf"{method}\(\) takes no {keyword}=. Only ols"):
        getattr(pr.Model("y ~ x", ROWS, "logistic"), method)(**{keyword: "w"})
