"""A report speaks of what it is asked about, and claims no more than the data say."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import probreg as pr
from probreg.output.plots.drawing import canvas
from probreg.output.report import figures as pictures
from tests.output.test_report import about, assert_says, figures, sentences
from tests.support import allow_warnings


@pytest.fixture
def page(tmp_path):
    def of(result, **options):
        result.report(tmp_path / "report.html", **options)
        text = (tmp_path / "report.html").read_text(encoding="utf-8")
        return re.sub('"data:image[^"]*"', '""', text)

    return of


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def prose(page):
    body = re.sub("<code>.*?</code>", "", page[page.index("<body>") :])
    return " ".join(html.unescape(re.sub("<.*?>", " ", body)).split())


def test_the_focus_leads_and_the_rest_are_adjustments(table, page):
    fit = pr.LinearModel("y ~ x + z + C(g)", table).ols()
    text = page(fit, focus=["C(g)", "z"])
    assert [each.split()[0] for each in sentences(text)] == ["g", "Higher"]
    assert_says(sentences(text)[0], fit.effects("g"))
    assert "Adjusted for x." in text and text.count('alt="The average prediction') == 2
    rows = [">g: b<", ">Adjustments<", ">x<"]
    assert sorted(rows, key=text.index) == rows

    text = page(fit, hide="g")
    assert len(sentences(text)) == 2 and "g: b" not in text and "not shown: g" in text


@allow_warnings
def test_labels_replace_the_names_everywhere_and_stay_text(table, page, monkeypatch):
    drawn = []

    def recorded(figure):
        url = canvas.data_url(figure)
        drawn.extend(each.get_text() for each in figure.findobj(canvas.Text))
        return url

    monkeypatch.setattr(pictures, "data_url", recorded)
    arm = table.g.map({"a": "raw0", "b": "raw1", "c": "raw1"})
    data = table.assign(raw_y=table.y, raw_x=table.x, raw_arm=arm, raw_site=table.n)
    model = pr.LinearModel("raw_y ~ raw_x + raw_arm + (1 | raw_site)", data)
    labels = {"raw_y": "<b>Cost</b> $a_$", "raw_x": r"Dose \1", "raw_arm": "Arm"}
    labels |= {"raw0": "placebo", "raw1": "drug", "raw_site": "Site"}
    text = page(model.compare(draws=300, seed=1), labels=labels)
    assert "<b>" not in text and r"Higher Dose \1 is associated with higher <b>Cost" in prose(text)
    advice = re.compile("<strong>For the analyst.*?</p>")  # which has code to paste
    words = " ".join([prose(advice.sub("", text)), *drawn])
    assert re.findall(r".{0,40}(?<!')raw[_01].{0,40}", words) == []
    assert {"placebo", "Arm", "Intercept | Site"} <= {*drawn}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"focus": "G"}, "focus= has 'G'.*Did you mean 'g'"),
        ({"focus": "y"}, "is the response"),
        ({"focus": []}, "is empty"),
        ({"focus": 3}, "must name variables"),
        ({"hide": ["w"]}, "hide= has 'w'"),
        ({"focus": "g", "hide": "C(g)"}, "both focus= and hide="),
        ({"labels": {"w": "Weight"}}, "labels= has 'w'"),
        ({"labels": {"x": 1}}, "must map names to text"),
    ],
)
def test_bad_names_are_refused(table, tmp_path, options, message):
    with pytest.raises(pr.OptionError, match=message):
        pr.LinearModel("y ~ x + C(g)", table).ols().report(tmp_path / "r.html", **options)
    assert not (tmp_path / "r.html").exists()


def test_a_product_in_focus_is_the_difference_of_differences(rng, page):
    data = pd.DataFrame(rng.integers(2, size=(200, 2)), columns=["treated", "after"])
    data["y"] = rng.normal(3 * data.treated - 2 * data.treated * data.after)
    fit = pr.LinearModel("y ~ treated * after", data).ols()
    first, cells = (
        sentences(page(fit, focus="treated:after"))[0],
        data.groupby([*data][:2]).y.mean(),
    )
    assert first.startswith("The association between treated and y depends on after")
    gap = cells[1, 1] - cells[0, 1] - cells[1, 0] + cells[0, 0]
    assert figures(first)[0] == pytest.approx([gap, *fit.interval().iloc[3]], abs=0.06)


@allow_warnings
def test_the_groups_studied_may_differ_from_their_population(rng, page, tmp_path):
    """Six slopes with a mean of 1 and an sd of 2.2: it is sure for them, and not for others."""
    slopes, group = np.array([-2, -1, 1, 2, 2, 4]), np.repeat(np.arange(6), 40)
    x = np.tile([0, 1], 120)
    data = {"g": group, "x": x, "y": rng.normal(slopes[group] * x + rng.normal(size=6)[group], 0.3)}
    fit = pr.LinearModel("y ~ x + (1 + x | g)", data).reml()
    sentence = about(page(fit), "x")
    assert sentence.startswith("x = 1 is associated with higher y, in the groups studied")
    assert sentence.count("in the groups studied") == 1
    assert figures(sentence)[0] == pytest.approx([1, 0.92, 1.08], abs=0.12)  # 3 standard errors
    assert re.search(r"wider population.*95% interval [\d.]+ lower to [\d.]+ higher", sentence)

    fit.save(tmp_path / "fit.nc")
    sentence = about(page(pr.load(tmp_path / "fit.nc")), "x")
    assert "in a typical group" in sentence and "studied" not in sentence


@allow_warnings
def test_one_treated_cluster_is_not_clear_and_the_clusters_are_adjustments(rng, page):
    state, year = np.repeat(np.arange(40), 6), np.tile(np.arange(6), 40)
    data = pd.DataFrame({"state": state, "year": year, "law": 1 * ((state == 0) & (year > 2))})
    data["y"] = rng.normal(state / 10 + 2 * data.law)
    fit = pr.LinearModel("y ~ law + C(state) + C(year)", data).ols(cluster="state")
    text = page(fit)
    sentence = about(text, "law")
    assert "is in doubt" in sentence and "Few clusters" in sentence
    assert "Adjusted for state." in text and "state: 1" not in text
    assert not re.search(r"\bnan\b", prose(page(fit, focus="state")))


@allow_warnings
def test_a_blank_error_makes_no_headline(rng, page):
    g = np.repeat(np.arange(2), 30)
    fit = pr.LinearModel("y ~ arm", {"g": g, "arm": g, "y": rng.normal(g)}).ols(cluster="g")
    text = page(fit)
    assert not sentences(text) and "Nothing can be concluded about arm" in text


def test_a_column_with_its_square_gets_the_formula_and_no_sentence(table, page):
    text = page(pr.LinearModel("y ~ x + z + zz", table.assign(zz=table.z**2)).ols())
    (sentence,) = sentences(text)
    assert sentence.startswith("Higher x") and "y ~ x + z + I(z ** 2)" in prose(text)


@pytest.mark.parametrize(("slope", "headline"), [(1, "Higher x is"), (0, "The association")])
def test_stray_rows_put_the_size_or_the_whole_in_doubt(rng, page, slope, headline):
    x = np.append(np.linspace(-2, 2, 60), 6)
    y = slope * x + np.append(np.tile([0.5, -0.5, -0.5, 0.5], 15), 25)
    (sentence,) = sentences(page(pr.LinearModel("y ~ x", {"x": x, "y": y}).ols()))
    assert sentence.startswith(headline) and ("amount that is in doubt" in sentence) == bool(slope)


@pytest.mark.parametrize(("low", "has_direction"), [(-1, False), (0, True)])
def test_a_missed_curve_has_a_direction_only_if_it_never_turns(rng, page, low, has_direction):
    x = np.linspace(low, 2, 300)
    fit = pr.LinearModel("y ~ x", {"x": x, "y": rng.normal(x**2, 0.3)}).ols()
    (sentence,) = sentences(page(fit))
    assert sentence.startswith("Higher x") == has_direction and "along a curve" in sentence


def test_factors_have_a_direction_and_years_no_comma(rng, page):
    data = pd.DataFrame({"g": np.tile(["a", "b", "c"], 67), "year": np.arange(1900, 2101)})
    data["y"] = rng.normal(data.g.map({"a": 0, "b": 2, "c": -2}) + data.year / 50)
    text = page(pr.LinearModel("y ~ g + year", data).ols())
    assert "higher where g is b, and lower where it is c, than where it is a" in about(text, "g")
    assert "2050 rather than 1950" in about(text, "year")


def test_quartiles_that_no_row_has_are_called_quartiles(rng, page):
    age = np.repeat([-2, -1, 0, 1], 30)
    (sentence,) = sentences(
        page(pr.LinearModel("y ~ age", {"age": age, "y": rng.normal(age)}).ols())
    )
    assert "0.25 rather than -1.25" in sentence and "the quartiles of age" in sentence


def test_one_percentage_point_is_singular(page):
    data = {"x": [0, 1], "k": [100, 102], "n": [200, 200]}
    (sentence,) = sentences(page(pr.LogisticModel("k ~ x", data, trials="n").irls()))
    assert "1 percentage point higher" in sentence


def test_a_small_share_is_not_rounded_to_nothing(page):
    """Balanced, so REML has the variances of the analysis of variance: 1 / 0.999 and 0.004."""
    group = np.repeat(np.arange(10), 1000)
    y = np.tile([-1, 1], 5000) + np.where(group % 2, 1, -1) * (0.005 * 0.9) ** 0.5
    (sentence,) = sentences(page(pr.LinearModel("y ~ (1 | g)", {"g": group, "y": y}).reml()))
    assert "hold 0.4% of" in sentence


def test_sixty_groups_fit_a_screen_with_their_names(rng):
    group = np.repeat(np.arange(60), 4)
    data = {"g": group, "y": rng.normal(rng.normal(size=60)[group])}
    figure = pr.LinearModel("y ~ (1 | g)", data).reml().plot("groups")
    assert figure.get_figheight() < 4 and len(figure.axes[0].get_xticklabels()) == 60


def test_a_comparisons_warnings_name_their_methods(page):
    """Every group has the same mean, so each point estimate of their sd is zero."""
    data = {"g": np.repeat(np.arange(4), 40), "y": np.tile(np.linspace(-1, 1, 40), 4)}
    with pytest.warns(pr.ProbregWarning) as raised:
        comparison = pr.LinearModel("y ~ (1 | g)", data).compare(seed=1)
    lead = "For REML, the MLE and the MAP: "
    messages = [str(each.message) for each in raised]
    assert all(each.startswith("For ") for each in messages)
    for text in (" ".join(messages), " ".join(str(comparison).split()), prose(page(comparison))):
        assert f"{lead}'sd(Intercept | g)' is estimated at zero" in text
        assert f"{lead}'g' has only 4 levels" in text


@allow_warnings
def test_a_dispute_over_a_variance_leaves_the_coefficients_agreed(rng, page):
    group, x = np.repeat(np.arange(9), 30), rng.normal(size=270)
    data = {"g": group, "x": x, "y": rng.normal(x + 0.3 * (group - 4))}
    text = prose(page(pr.LinearModel("y ~ 0 + x + (1 | g)", data).compare(seed=1)))
    assert "methods agree on every coefficient:" in text and "method matters" not in text
    assert "differ only on sd(Intercept | g)" in text


def test_a_prior_that_decides_is_a_threat(table, page):
    priors = pr.Priors({"w": pr.Normal(0, 0.001)})
    text = page(pr.LinearModel("y ~ x + w", table, priors=priors).sample(seed=1))
    assert "The data say less than the prior does about w." in text
    assert "rests much on the prior" in about(text, "w") and "prior" not in about(text, "x")


def test_levels_that_only_overdispersion_blurs_are_in_doubt(page):
    """Each level's counts are its mean, 20 either way: the variance is about 13 times too large."""
    g = np.repeat(np.arange(6), 20)
    data = {"g": g, "y": np.where(g == 5, 44, 30) + np.tile([-20, 20], 60)}
    fit = pr.Model("y ~ C(g)", data, "poisson").irls()
    assert fit.test("C(g)").p_value < 1e-10
    assert stats.f_oneway(*data["y"].reshape(6, 20)).pvalue > 0.1
    text = page(fit)
    assert "is in doubt" in about(text, "g") and "overdispersion" in about(text, "g")
    assert "intervals do not allow for the overdispersion" in text


def test_a_product_that_only_overdispersion_blurs_is_in_doubt(page):
    a, b = np.repeat([0, 1], 60), np.tile(np.repeat([0, 1], 30), 2)
    data = {"a": a, "b": b, "y": 30 + 10 * a * b + np.tile([-20, 20], 60)}  # t = 10 / 7.4
    text = page(pr.Model("y ~ a * b", data, "poisson").irls(), focus="a:b")
    assert "depends on b is in doubt" in sentences(text)[0]


def test_a_missed_product_is_an_association_though_the_average_is_nil(page):
    x, g = np.tile(np.linspace(-1, 1, 100), 2), np.repeat(["a", "b"], 100)
    data = {"x": x, "g": g, "y": np.where(g == "a", x, -x) + np.tile([0.3, -0.3, -0.3, 0.3], 50)}
    sentence = sentences(page(pr.LinearModel("y ~ x + g", data).ols(), focus="x"))[0]
    assert sentence.startswith("x appears to be associated with y, in a way that depends on g")

    data["y"] += 0.5 * x  # slopes of 1.5 and -0.5
    sentence = sentences(page(pr.LinearModel("y ~ x + g", data).ols(), focus="x"))[0]
    assert sentence.startswith("Higher x") and "whether g can change its direction" in sentence


def counted(counts):
    """A row for each person of a table of x by the response's levels."""
    rows = [(x, y) for x, each in counts.items() for y, n in enumerate(each) for _ in range(n)]
    return pd.DataFrame(rows, columns=["x", "y"])


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
@pytest.mark.parametrize(("last", "has_direction"), [(1.8, True), (-0.4, False)])
def test_a_missed_curve_in_chances_keeps_its_direction(page, family, last, has_direction):
    """The odds are proportional, so the curve is the ordinal model's only fault."""
    etas = np.array([-2.2, -2, 1.4, 1.6, last])
    below = stats.logistic.cdf([-np.inf, 0, 1.5, np.inf], loc=etas[:, None])
    data = counted(dict(enumerate(np.rint(400 * np.diff(below)).astype(int))))
    (sentence,) = sentences(page(pr.Model("y ~ x", data, family).irls()))
    assert "along a curve" in sentence and sentence.startswith("Higher x") == has_direction


def test_an_ordinal_figure_is_in_doubt_where_the_levels_do_not_move_alike(page):
    """Level 1 or above has 50% of both groups, yet the model must move it with level 2."""
    data = counted({0: [1000, 900, 100], 1: [1000, 200, 800]})
    (sentence,) = sentences(page(pr.Model("y ~ x", data, "ordinal").irls()))
    assert figures(sentence)[0, 1] > 0 and "in doubt" in sentence
    assert sentence.startswith("x is associated with y, but does not move its levels alike")


def test_a_multinomial_sentence_says_where_the_chance_goes(page):
    data = counted({0: [600, 200, 200], 1: [300, 250, 450]})
    (sentence,) = sentences(page(pr.Model("y ~ x", data, "multinomial").irls()))
    assert figures(sentence)[0, 0] == -30
    assert re.search(r"y is 2 moves most the other way: 25(\.0)? percentage points high", sentence)


def test_one_level_of_the_response_may_stand_out_by_chance(page):
    counts = {0: [130, 94, 94, 94, 94, 94], 1: [100] * 6}
    assert stats.chi2_contingency([*counts.values()]).pvalue > 0.4
    (sentence,) = sentences(page(pr.Model("y ~ x", counted(counts), "multinomial").irls()))
    assert figures(sentence)[0, 2] < 0 and sentence.startswith("No clear association")


def test_products_are_all_named_and_their_main_rows_explained(rng, page):
    data = pd.DataFrame(rng.integers(2, size=(400, 3)), columns=["x", "a", "b"])
    data["y"] = rng.normal(data.x * (-1 + 6 * data.a + 3 * data.b), 0.2)
    text = page(pr.LinearModel("y ~ x * a + x * b", data).ols(), focus="x")
    assert "depends on a" in about(text, "x") and "It also depends on b." in about(text, "x")
    assert "also in a product (x, a and b)" in text
    assert "in a product" not in page(pr.LinearModel("y ~ x + a", data).ols())


def test_labels_for_one_columns_levels_do_not_rename_anothers(rng, page):
    data = {"vote": np.repeat(["N", "Y"], 30), "region": np.tile(["N", "S", "W"], 20)}
    fit = pr.LinearModel("y ~ vote + region", data | {"y": rng.normal(size=60)}).ols()
    with pytest.raises(pr.OptionError, match="would rename 'N' in 'region' too"):
        page(fit, labels={"N": "No", "Y": "Yes"})
    assert "region: West" in page(fit, labels={"W": "West"})


def test_overdispersion_within_groups_does_not_blur_what_differs_between_them(page):
    """The groups' means do not feel the rows' excess, so a t test of them is the judge."""
    arm = np.repeat([0, 1], 20)
    means = np.tile([40, 50, 60, 70], 10) + 12 * arm
    assert stats.ttest_ind(means[:20], means[20:]).pvalue < 0.01
    data = {"g": np.repeat(np.arange(40), 8), "arm": np.repeat(arm, 8)}
    data["y"] = np.repeat(means, 8) + np.tile([-25, 25], 160)
    text = page(pr.Model("y ~ arm + (1 | g)", data, "poisson").mle())
    assert "Overdispersion." in text and about(text, "arm").startswith("arm = 1 is associated")
