"""The report's sentences are derived quantities: each is held to effects(), or to the truth."""

import html
import re

import numpy as np
import pandas as pd
import pytest

import probreg as pr
from benchmarks.workloads import respond
from tests.support import ROOT, allow_warnings

FIGURES = (
    r"([\d,.]+)(?: percentage points?)? (higher|lower) where [^(]*\((?:95% interval )?([^)]*)\)"
)


@pytest.fixture
def page(tmp_path):
    def of(result):
        result.report(tmp_path / "report.html")
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return of


def sentences(page):
    items = re.findall("<li.*?</li>", page, re.S)
    return [" ".join(html.unescape(re.sub("<.*?>", "", item)).split()) for item in items]


def about(page, name):
    subjects = {s: re.split("[:,]", s)[0] for s in sentences(page)}
    (found,) = (s for s, subject in subjects.items() if re.search(rf"\b{name}\b", subject))
    return found


def figures(sentence):
    """Each estimate and interval, with signs, as a reader would take them."""
    found = []
    for size, side, ends in re.findall(FIGURES, sentence):
        sign = 1 if side == "higher" else -1
        one, other = (float(n.replace(",", "")) for n in re.findall(r"[\d,.]+", ends))
        interval = [-one, other] if "lower" in ends else sorted([sign * one, sign * other])
        found.append([sign * float(size.replace(",", "")), *interval])
    return np.array(found)


def assert_says(sentence, effects, unit=1):
    expected = unit * effects[["estimate", "lower", "upper"]].to_numpy()
    rounding = np.ptp(expected, axis=1, keepdims=True) / 20  # two digits of the interval's width
    assert np.all(np.abs(figures(sentence)[: len(expected)] - expected) <= rounding)


@pytest.mark.parametrize(
    ("formula", "options", "method", "unit"),
    [
        ("y ~ x + g + w", {"frequencies": "f"}, "ols", 1),
        ("log(price) ~ x + g + w", {}, "ols", 1),
        ("k ~ x + g + w", {"family": "logistic", "trials": "n"}, "sample", 100),
        ("k ~ x * g + w", {"family": "poisson", "exposure": "n"}, "mle", 1),
    ],
)
def test_there_is_one_sentence_for_each_variable(table, page, formula, options, method, unit):
    fit = getattr(pr.Model(formula, table, **options), method)()
    text, effects = page(fit), fit.effects(back_transform="log" in formula)
    assert len(sentences(text)) == text.count('alt="The average prediction') == 3
    for name in ("x", "g", "w"):
        assert_says(about(text, name), effects.loc[[name]], unit)
    assert about(text, "x").startswith("Higher x is associated with")
    is_clear = effects.lower["w"] * effects.upper["w"] > 0
    assert ("is associated with" in about(text, "w")) == is_clear
    assert ("ratio (95%" in text.lower()) == (formula[0] != "y")


def test_age_and_its_square_are_one_clear_variable(page):
    smokers = pd.read_csv(ROOT / "data" / "smokers.csv")
    comparison = pr.LogisticModel("died ~ age + I(age**2)", smokers).compare(seed=1)
    ends = comparison.fits["irls"].interval().iloc[1:]
    assert (ends.lower * ends.upper < 0).all()  # neither coefficient is clear alone
    (sentence,) = sentences(page(comparison))
    assert sentence.startswith("Higher age is associated with a higher chance that died is yes")
    assert "53 rather than 33" in sentence and round(figures(sentence)[0, 0]) == 23
    assert_says(sentence, comparison.fits["posterior"].effects(), 100)
    assert not re.search(r"<td>0\.\d+</td>", page(comparison.fits["irls"]))  # nor has a p-value


def test_a_u_shape_is_not_called_no_association(page):
    x = np.linspace(-2, 2, 301)
    noise = np.random.default_rng(0).normal(0, 0.5, 151)
    data = {"x": x, "y": x**2 + np.append(noise, noise[-2::-1])}
    fit = pr.LinearModel("y ~ cr(x, df=4)", data).ols()
    text = page(fit)
    assert abs(fit.effects().estimate["x"]) < 1e-9 and "spline 1 of" not in text
    (sentence,) = sentences(text)
    assert sentence.startswith("x is associated with y, along a curve: lowest near 0,")
    assert_says(sentence, pd.concat([fit.effects({"x": (0, end)}) for end in (-1.8, 1.8)]))
    (straight,) = sentences(page(pr.LinearModel("y ~ x", data).ols()))
    assert straight.startswith("x appears to be associated with y, along a curve that the model")


def test_opposite_effects_are_not_averaged_away(table, page):
    data = table.assign(y=table.x * table.g.map({"a": -2, "b": 0, "c": 2}) + table.off)
    fit = pr.LinearModel("y ~ x * g", data).ols()
    sentence, by_level = about(page(fit), "x"), fit.effects("x", by="g").estimate
    said = re.search(r"from (\S+) lower where g is a, to (\S+) higher where g is c", sentence)
    assert [-float(said[1]), float(said[2])] == pytest.approx(list(by_level.iloc[[0, 2]]), abs=0.01)
    assert "No clear" not in sentence


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_levels_are_spoken_of_as_chances(table, page, family):
    rating = respond(family, 1.5 * table.x.to_numpy() - 0.5, np.random.default_rng(0))
    fit = pr.Model("rating ~ x", table.assign(rating=rating), family).irls()
    (sentence,), effects = sentences(page(fit)), fit.effects().set_index("level")
    if family == "ordinal":  # half of the rows are at 2 or 3
        assert "chance that rating is 2 or above" in sentence
        assert figures(sentence)[0, 0] == pytest.approx(
            100 * effects.estimate[[2, 3]].sum(), abs=0.5
        )
    else:
        level = effects.estimate.abs().idxmax()
        assert f"chance that rating is {level}:" in sentence
        assert_says(sentence, effects.loc[[level]], 100)


def test_many_levels_of_noise_are_no_association(table, page):
    data = table.assign(id=[f"no. {k % 40}" for k in range(len(table))])
    fit = pr.LinearModel("y ~ x + id", data).ols()
    sentence = about(page(fit), "id")
    assert figures(sentence)[0, 1] > 0 and fit.test("id").p_value > 0.05  # the extremes differ
    assert sentence.startswith("No clear association") and "40 levels" in sentence


@pytest.fixture
def admissions():
    """Like Berkeley's: men apply to the departments that admit more, and neither sex is favoured."""
    chance = np.repeat([0.65, 0.63, 0.35, 0.34, 0.25, 0.06], 2)
    applied = np.array([800, 100, 550, 50, 300, 600, 400, 400, 200, 400, 350, 350])
    admitted = np.random.default_rng(0).binomial(applied, chance)
    names = {"dept": np.repeat(list("ABCDEF"), 2), "gender": ["male", "female"] * 6}
    return pd.DataFrame(names | {"applied": applied, "admitted": admitted})


def test_an_effect_that_overdispersion_explains_is_not_called_clear(admissions, page):
    model = pr.LogisticModel("admitted ~ gender", admissions, trials="applied")
    comparison = model.compare(seed=1)
    text, (finding,) = page(comparison), comparison.checks
    assert comparison.fits["posterior"].effects().lower["gender"] > 0.1
    assert "is in doubt" in about(text, "gender") and finding.code == "dispersion"
    order = ["Read with care", "<li", "times the variance", "Each variable", "methods agree"]
    assert sorted(order, key=text.index) == order and "nothing of whether it fits" in text

    robust = page(model.irls(cov="HC3"))
    assert about(robust, "gender").startswith("No clear association")
    assert "errors are HC3" in robust and "Read with care" not in robust and "cov=" not in robust


def test_a_fit_reports_with_its_own_clustered_errors(page):
    homicides = pd.read_csv(ROOT / "data" / "homicides.csv")
    model = pr.LinearModel("homicide ~ law + poverty", homicides)
    fit = model.ols(cluster="state")
    text = page(fit)
    assert fit.se["poverty"] > 2 * model.ols().se["poverty"]
    assert_says(about(text, "poverty"), fit.effects("poverty"))
    assert "clustered by state (50 clusters)" in text and "side by side" not in text


@allow_warnings
@pytest.mark.parametrize("method", ["reml", "sample"])
def test_a_multilevel_report_speaks_of_the_groups_studied(page, method):
    states = pd.read_csv(ROOT / "data" / "homicides.csv")
    model = pr.LinearModel("log(homicide) ~ poverty + (1 | state)", states)
    fit = model.reml() if method == "reml" else model.sample(seed=1)
    text, share = page(fit), fit.variance_shares().estimate["state"]
    assert_says(about(text, "poverty"), fit.effects(back_transform=True, groups="own"))
    assert f"50 groups of state: they hold {share:.0%}" in about(text, "state")
    assert "<h2>The groups" in text


def test_the_strongest_of_many_variables_come_before_the_threats(page):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(200, 9))).add_prefix("x")
    text = page(pr.LinearModel("y ~ .", data.assign(y=data.x8 + rng.normal(size=200))).ols())
    assert len(sentences(text)) == 9 and sentences(text)[0].startswith("Higher x8")
    assert len(sentences(text[: text.index('id="threats"')])) == 5


@pytest.mark.parametrize("method", ["ols", "sample"])
def test_a_fit_saved_without_rows_says_what_is_left_out(table, page, tmp_path, method):
    fit = getattr(pr.LinearModel("y ~ x + g", table, offset="off"), method)()
    fit.save(tmp_path / "fit.nc")
    text = page(pr.load(tmp_path / "fit.nc"))
    assert sentences(text) == sentences(page(fit))  # without products, the other rows do not matter
    assert "saved without its rows" in text and "No problem found" not in text


@allow_warnings
@pytest.mark.parametrize("file", sorted((ROOT / "tests" / "saved").iterdir()), ids=lambda p: p.stem)
def test_fits_from_earlier_releases_report(page, file):
    assert "<h2>Table" in page(pr.load(file))


def test_a_prior_that_decides_is_named(table, page):
    priors = pr.Priors({"x": pr.Normal(0, 0.05)})
    text = page(pr.LinearModel("y ~ x + z", table, priors=priors).sample(seed=1))
    assert re.search(r">x</td><td>[\d.]+</td><td>\d+%</td><td[^>]*>prior and data conflict", text)
    assert "The data decide" in page(pr.LinearModel("y ~ x + z", table).sample(seed=1))


def test_tied_quartiles_give_way_to_values_that_many_rows_have(page):
    children = np.repeat([0, 1, 2, 9], [400, 80, 18, 2])
    data = {"children": children, "y": np.random.default_rng(0).normal(children)}
    sentence = about(page(pr.LinearModel("y ~ children", data).ols()), "children")
    assert "children is 1 rather than 0" in sentence
