"""How group terms are written, and what is refused."""

import numpy as np
import pandas as pd
import pytest

import probreg as pr
from probreg import limits
from tests.multilevel.support import pupils
from tests.support import allow_warnings

TABLE = pupils().assign(
    row=range(240), one="a", urban=lambda t: t.school % 2, name=lambda t: "s" + t.school.astype(str)
)


def variances(formula, table=TABLE):
    return list(pr.LinearModel(formula, table).priors.parameters)


@pytest.mark.parametrize(
    ("written", "names"),
    [
        ("(1 | school)", ["sd(Intercept | school)"]),
        (
            "(x | school) + x",
            ["sd(Intercept | school)", "sd(x | school)", "cor(Intercept, x | school)"],
        ),
        ("x + (x || school)", ["sd(Intercept | school)", "sd(x | school)"]),
        ("x + (0 + x | C(school)) - 1", ["sd(x | school)"]),
        ("(1|school/room)", ["sd(Intercept | school)", "sd(Intercept | school:room)"]),
        ("I((x > 0) | (z > 0)) + (0 + scale(z) | name)", ["sd(scale(z) | name)"]),
    ],
)
def test_terms_name_their_parameters(written, names):
    assert variances(f"y ~ {written}") == names


def test_a_dot_leaves_out_the_grouping():
    assert pr.LinearModel("y ~ . + (1 | school)", TABLE[["y", "x", "school"]]).terms == [
        "Intercept",
        "x",
    ]


def test_default_priors_follow_the_units():
    priors = pr.LinearModel("y ~ x + (x | school)", TABLE).priors.parameters
    assert 1 / priors["sd(Intercept | school)"].rate == pytest.approx(TABLE.y.std())
    assert 1 / priors["sd(x | school)"].rate == pytest.approx(TABLE.y.std() / TABLE.x.std())
    counts = pr.Model("y ~ (1 | school)", pupils("poisson"), "poisson").priors.parameters
    assert counts == {"sd(Intercept | school)": pr.Exponential(1)}


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("(1 | one)", "one level 'a'.*Leave out"),
        ("(1 | row)", "'row' has one row.*noise"),
        ("urban + (urban | school)", "'urban' never varies within a level of 'school'"),
        ("(1 | school) + (1 | school)", "twice"),
        ("(1 | school) + (x | school)", r"twice.*\(0 \+ x \| g\)"),
        ("(1 | school) + (1 | name)", "same groups"),
        ("(1 | school:room) + (1 | room:school)", "same groups"),
        ("name + (1 | name)", "coefficient of its own"),
        ("x:(1 | school)", "only be added"),
        ("x - (1 | school)", "only be added"),
        ("x + 1 | school", "brackets of its own"),
        ("(1 | school | room)", "one bar"),
        ("(1 | )", "then the grouping"),
        ("(0 | school)", "Nothing varies"),
        ("(1 | 1)", "needs a column"),
        ("(1 | log(x))", "column as it is"),
        ("(1 | shcool)", "Did you mean 'school'"),
        ("(C(room) | rater)", "limit is 30"),
    ],
)
def test_bad_terms_get_the_cause_and_the_remedy(written, message):
    with pytest.raises(pr.ProbregError, match=message):
        pr.LinearModel(f"y ~ {written}", TABLE)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.ols(), r"Use reml\(\), mle\(\) or sample"),
        (lambda m: m.gradient_descent(), "cannot fit group terms"),
        (lambda m: m.mle(quadrature=9), "integrated exactly"),
        (lambda m: m.reml().interval(method="profile"), "no profile"),
        (lambda m: m.reml().influence(), "needs a posterior"),
        (lambda m: m.reml().predict(groups="all"), "not available"),
        (lambda m: m.reml().predict({"x": [1]}), "no column 'school'"),
        (lambda m: pr.LinearModel("y ~ x", TABLE).reml(), r"Use ols\(\)"),
        (lambda m: pr.LinearModel("y ~ x", TABLE).mle(quadrature=9), "no group term"),
        (lambda m: pr.LinearModel("y ~ x", TABLE).ols().predict(groups="new"), "no group term"),
        (lambda m: pr.LinearModel("y ~ x", TABLE).ols().group_effects(), "needs a group term"),
        (lambda m: pr.LogisticModel("urban ~ (1 | rater)", TABLE).irls(), r"Use mle\(\) or sample"),
        (lambda m: pr.LogisticModel("urban ~ (x | rater)", TABLE).mle(quadrature=9), "one effect"),
        (lambda m: pr.Model("name ~ (1 | rater)", TABLE, "multinomial"), "one linear predictor"),
        (lambda m: pr.LinearModel("urban ~ (1 | school)", TABLE).reml(), "never varies within"),
        (
            lambda m: pr.LinearModel("urban ~ (1 | school)", TABLE).sample(seed=1),
            "never varies within",
        ),
    ],
)
def test_what_does_not_apply_is_refused(call, message):
    with pytest.raises(pr.ProbregError, match=message):
        call(pr.LinearModel("y ~ x + (1 | school)", TABLE))


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"group_cor": pr.LKJ(2)}, "No group term has a correlation"),
        ({"group_sd": pr.Normal(0, 1)}, "group_sd=.* must be"),
        ({"parameters": {"sd(x | school)": pr.HalfNormal(1)}}, "It has.*Intercept"),
        ({"parameters": {"sd(Intercept | school)": pr.LKJ(1)}}, "above zero"),
        ({"coef": pr.Horseshoe(1)}, "does not go with group terms"),
    ],
)
def test_priors_that_do_not_apply_are_refused(priors, message):
    with pytest.raises(pr.PriorError, match=message):
        pr.LinearModel("y ~ x + z + (1 | school)", TABLE, priors=pr.Priors(**priors)).sample()


@allow_warnings
def test_labels_may_be_numbers_text_or_missing():
    gaps = TABLE.assign(school=TABLE.school.mask(TABLE.row == 0))
    fit = pr.LinearModel("y ~ x + (1 | school)", gaps).reml()
    named = pr.LinearModel("y ~ x + (1 | name)", TABLE.iloc[1:]).reml()
    assert fit.nobs == 239 and fit.loglik == pytest.approx(named.loglik)
    assert fit.group_effects().index[3] == ("school", 3, "Intercept")
    new = pd.DataFrame({"x": 0.0, "school": ["3", None]})
    expected = named.predict({"x": [0.0], "name": ["s3"]}).estimate[0]
    assert fit.predict(new).estimate.tolist() == pytest.approx([expected, np.nan], nan_ok=True)


def test_groups_are_no_design_columns_but_their_fill_has_a_limit(monkeypatch):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(5000), 2)
    table = pd.DataFrame({"g": g, "h": rng.integers(200, size=len(g))})
    table["y"] = rng.normal(size=5000)[g] + rng.normal(size=200)[table.h] + rng.normal(size=len(g))
    model = pr.LinearModel("y ~ (1 | g) + (1 | h)", table)
    found = model.reml().parameters
    assert (abs(found.estimate - 1) < 4 * found.se).all()
    monkeypatch.setattr(limits, "CROSSED_EFFECTS", 100)
    with pytest.raises(pr.DataError, match="200 effects; the limit is 100"):
        model.reml()
