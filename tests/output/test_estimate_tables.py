"""Tables of estimates, published and drawn; and tables with standard errors and stars."""

import re
import shutil
import subprocess

import docx
import numpy as np
import pandas as pd
import pytest

import probreg as pr
from probreg import rounding
from probreg.output import text


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(3)
    rows = pd.DataFrame(rng.normal(size=(300, 3)), columns=["x", "z", "noise"])
    rows["arm"], rows["rel"] = rng.choice(["a", "b"], 300), rng.choice([-2, -1, 0, 1], 300)
    rows["year"] = rng.choice([2001, 2002, 2003], 300)
    return rows.assign(y=5000 + 1000 * (rows.x + 0.1 * rows.z + (rows.arm == "b") + rows.noise))


@pytest.fixture
def subgroups():
    index = pd.MultiIndex.from_tuples(
        [("sex", "f"), ("sex", "m"), ("year", 2001), ("year", 2002)], names=["by", "subgroup"]
    )
    columns = {
        "n": [1200, 80, 1277, 3],
        "estimate": [0.5, 0.8, 0.6, np.nan],
        "se": [0.1, 0.4, 0.1, np.nan],
        "lower": [0.3, 0.3, 0.4, np.nan],
        "upper": [0.9, 2.1, 0.9, np.nan],
        "p_interaction": [0.31, 0.31, 0.02, np.nan],
    }
    table = pd.DataFrame(columns, index)
    table.attrs = {"measure": "odds_ratio", "null": 1.0, "level": 0.9, "notes": ["Adjusted."]}
    return table


def nulls(figure):
    return [line.get_xdata()[0] for line in figure.axes[0].lines if line.get_linestyle() == "--"]


def test_subgroups_have_headings_counts_and_one_test_each(subgroups):
    table = pr.table(subgroups, labels={"sex": "Sex", "f": "Women"})
    frame = table.to_frame()
    assert [*frame.columns] == ["n", "Odds ratio (90% CI)", "p for interaction"]
    assert frame.reset_index().to_numpy().tolist() == [
        ["Sex", "", "", "0.31"],
        ["  Women", "1,200", "0.50 (0.30 to 0.90)", ""],
        ["  m", "80", "0.80 (0.30 to 2.10)", ""],
        ["year", "", "", "0.020"],
        ["  2001", "1,277", "0.60 (0.40 to 0.90)", ""],
        ["  2002", "3", "", ""],
    ]
    assert "Adjusted." in table.notes[0]
    assert pr.table(subgroups.reset_index()).to_frame().equals(pr.table(subgroups).to_frame())


def test_a_subgroup_forest_draws_each_interval_on_its_row(subgroups):
    figure = pr.forest(subgroups)
    (panel,) = figure.axes
    names = [label.get_text() for label in panel.get_yticklabels()]
    bars = [line for line in panel.lines if line.get_linestyle() == "-"]
    drawn = {names[round(bar.get_ydata()[0])]: [*bar.get_xdata()] for bar in bars}
    np.testing.assert_equal(
        drawn, {"f": [0.3, 0.9], "m": [0.3, 2.1], "2001": [0.4, 0.9], "2002": [np.nan] * 2}
    )
    assert panel.get_xscale() == "log" and nulls(figure) == [1]
    columns = [[t.get_text() for t in each.get_yticklabels()] for each in panel.child_axes]
    assert columns[0][-1] == "" and columns[1:] == [
        ["1,200", "80", "1,277", "3"],
        ["0.31", "0.020"],
    ]


def test_the_null_line_follows_the_measure(rows):
    fit = pr.LinearModel("y ~ x + arm + year", rows).ols()
    assert nulls(pr.forest(fit.effects())) == nulls(pr.forest(fit.contrast("x"))) == [0]
    assert nulls(pr.forest(fit.effects(scale="ratio"))) == [1]
    assert nulls(pr.forest(fit.means("arm"))) == []
    with pytest.raises(pr.OptionError, match="cannot share an axis"):
        pr.forest({"A": fit.effects(), "B": fit.effects(scale="ratio")})
    assert [*pr.table(fit.means("year")).to_frame().index] == ["year: 2001", "year: 2003"]
    assert [*pr.table(fit.average(by="arm")).to_frame().index] == ["arm: a", "arm: b"]
    assert "year: 2003 vs 2001" in pr.table(fit.effects()).to_frame().index


def test_a_table_that_lost_its_attrs_claims_nothing_and_loses_no_row(subgroups):
    joined = pd.concat([subgroups, subgroups])
    joined.attrs = {}
    frame = pr.table(joined).to_frame()
    assert len(frame) == 2 + 8 and "Estimate (interval)" in frame
    assert nulls(pr.forest(joined)) == [] and nulls(pr.forest(joined, measure="ratio")) == [1]


def test_rows_are_chosen_by_any_of_their_names(subgroups):
    assert [*pr.table(subgroups, hide=["year", "m"]).to_frame().index] == ["sex", "  f"]
    labels = pr.forest(subgroups, show="year").axes[0].get_yticklabels()
    assert [label.get_text() for label in labels] == ["year", "2001", "2002"]


@pytest.mark.parametrize(
    "options",
    [
        {"exponentiate": True},
        {"level": 0.95},
        {"method": "wald"},
        {"stars": True},
        {"hide": "age"},
        {"labels": {"age": "Age"}},
        {"measure": "risk"},
    ],
)
def test_options_that_an_estimates_table_cannot_honour_are_refused(subgroups, options):
    with pytest.raises(pr.OptionError, match=next(iter(options))):
        pr.table(subgroups, **options)


def test_errors_go_below_their_estimates_and_stars_follow_the_p_values(rows, tmp_path):
    fit = pr.LinearModel("y ~ x + z + year", rows).ols("HC1")
    table = pr.table([fit], cells="se", stars=True, digits=1)
    for name, row in fit.summary().iterrows():
        stars = "*" * sum(row.p_value < limit for limit in (0.1, 0.05, 0.01))
        assert table.to_frame()["(1)"][name] == f"{row.estimate:,.1f}{stars} ({row.se:,.1f})"
    assert re.search(rf"\nx +{fit.coef.x:,.1f}\*\*\*\n +\({fit.se.x:.1f}\)\n", str(table))
    assert "$^{***}$" in table.to_latex() and r"\*\*\*" in table.to_markdown()
    for suffix in ("md", "tex", "html", "csv", "txt"):
        table.save(path := tmp_path / f"table.{suffix}")
        assert "0.05, " in path.read_text() and f"({fit.se.x:.1f})" in path.read_text()
    table.save(tmp_path / "table.docx")
    assert "*** p < 0.01" in docx.Document(tmp_path / "table.docx").paragraphs[-1].text
    with pytest.raises(pr.OptionError, match="level="):
        pr.table(fit, cells="se", level=0.9)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_five_models_fit_latexs_default_page_without_a_package(rows, tmp_path):
    fits = [pr.LinearModel("y ~ x + z + arm", rows[k:]).ols() for k in range(5)]
    labels = {"x": "A label that is far too long for the room beside five models"}
    body = "".join(
        pr.table(fits, labels=labels, cells=kind).to_latex() for kind in ("interval", "se")
    )
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    )
    run = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "a.tex"]
    log = subprocess.run(run, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "Overfull" not in log


@pytest.mark.parametrize(
    ("numbers", "is_ratio", "digits", "expected"),
    [
        ((-0.15, -0.3, -0.0048), False, None, "-0.15 (-0.30 to -0.005)"),
        ((-0.15, -0.3, -0.0048), False, 1, "-0.1 (-0.3 to -0.005)"),
        ((0.7, 0.5, 0.998), True, None, "0.70 (0.50 to 0.998)"),
        ((1.5, 1.0004, 2.2), True, None, "1.50 (1.0004 to 2.20)"),
        ((0.15, 0.0, 0.3), False, None, "0.15 (0.00 to 0.30)"),
        ((np.nan, np.nan, np.nan), False, None, ""),
    ],
)
def test_rounding_never_puts_an_end_on_the_null(numbers, is_ratio, digits, expected):
    assert rounding.with_interval(*numbers, is_ratio, digits) == expected


def test_a_missing_error_is_blank():
    summary = pd.DataFrame({"estimate": [0.644], "se": np.nan, "lower": np.nan, "p_value": np.nan})
    assert text.summary_text(summary).iloc[0].tolist() == ["0.644", "", "", ""]
    assert text.side_by_side({"ols": summary}).iloc[0, 0] == "0.644"
    assert rounding.and_error(0.644, np.nan, None) == ("0.64", "")


def test_the_reference_keeps_its_place_among_the_levels(rows):
    fit = pr.LinearModel("y ~ C(rel, Treatment(-1))", rows).ols()
    order = [f"rel: {level}" for level in (-2, -1, 0, 1)]
    frame = pr.table(fit).to_frame()
    assert [*frame.index[1:5]] == order and frame.iloc[2, 0] == "Reference"
    assert [label.get_text() for label in pr.forest(fit).axes[0].get_yticklabels()] == order


def test_the_caption_names_what_was_averaged(rows):
    logged = pr.LinearModel("log(y) ~ arm", rows).ols()
    assert pr.table(logged.means("arm")).notes[0].startswith("Mean of log(y),")
    assert pr.table(logged.means("arm", back_transform=True)).notes[0].startswith("Mean of y,")
    events = pr.LogisticModel("arm ~ x", rows, event="a").irls()
    assert pr.table(events.effects()).notes[0].startswith("Difference in P(arm = a),")


def test_an_average_of_successes_is_captioned_as_a_share():
    fit = pr.LogisticModel("k ~ 1", {"k": [2, 7], "n": [10, 20]}, trials="n").irls()
    assert fit.average().estimate.item() == pytest.approx(9 / 30)
    assert pr.table(fit.average(), labels={"n": "asked"}).notes[0].startswith("Mean of k / asked,")
