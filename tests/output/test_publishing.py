"""Tables to publish: their numbers, their labels, and each format as its own reader sees it."""

import shutil
import subprocess
from html.parser import HTMLParser

import docx
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from markdown_it import MarkdownIt
from pylatexenc.latex2text import LatexNodes2Text

import probreg as pr
from probreg.rounding import p_value, with_interval

AWKWARD = [
    "<script>x</script> &amp; <b>",
    "*a* _b_ `c` ~~d~~ [e](f) ![g](h) | \\| $x$",
    "\\input{x} 50% #1 & a_b^2 ~",
    "[1] a -- b",
    "=1+1",
    "1. # caf\u00e9",
]


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "edu": rng.choice(["HS", "college", "none"], 400),
            "sex": rng.choice(["f", "m"], 400),
            "age": rng.uniform(20, 70, 400),
            "firm": np.arange(400) % 40,
        }
    )
    table["y"] = 0.05 * table.age + (table.edu == "college") + rng.normal(size=400)
    return table.assign(ill=(table.y > 2.5).astype(int), grade=np.digitize(table.y, [2, 3]))


def ols(formula, table, **options):
    return pr.LinearModel(formula, table).ols(**options)


def test_an_odds_ratio_is_that_of_the_two_by_two_table():
    counts = pd.DataFrame({"arm": ["a", "b"], "ill": [50, 80], "n": [200, 200]})
    fit = pr.LogisticModel("ill ~ arm", counts, trials="n").irls()
    frame = pr.table(fit, exponentiate=True).to_frame()
    # Woolf: 80 * 150 / (120 * 50) = 2, times exp(1.96 * 0.21794) either way; z = 3.18.
    assert list(frame.columns) == ["Odds ratio (95% CI)", "p"]
    assert frame.loc["arm: b"].tolist() == ["2.00 (1.30 to 3.07)", "0.001"]
    assert frame.loc["arm: a"].tolist() == ["Reference", ""]
    assert frame.iloc[:, 0][["Observations", "Trials"]].tolist() == ["2", "400"]


def test_the_numbers_are_those_of_statsmodels(people):
    peer = smf.ols("y ~ age + sex", people).fit(cov_type="HC3", use_t=True)
    table = pr.table({"A": ols("y ~ age + sex", people, cov="HC3")}, level=0.9, digits=4)
    frame, ends = table.to_frame(), peer.conf_int(0.1).loc["age"]
    assert frame.A["age"] == f"{peer.params['age']:.4f} ({ends[0]:.4f} to {ends[1]:.4f})"
    assert frame.p["sex: m"] == f"{peer.pvalues['sex[T.m]']:.2f}"
    assert frame.A["R\u00b2"] == f"{peer.rsquared:.3f}"
    assert frame.A["Log-likelihood"] == f"{peer.llf:.1f}"
    assert "90% confidence intervals. Standard errors are HC3." in table.notes[0]


@pytest.mark.parametrize(
    ("numbers", "is_ratio", "expected"),
    [
        ((1.9, 1.3, 2.777), True, "1.90 (1.30 to 2.78)"),
        ((8.2, 0.0451, 1491.2), True, "8.20 (0.045 to 1,491)"),
        ((1.0021, 1.0008, 1.0034), True, "1.0021 (1.0008 to 1.0034)"),
        ((-5410.3, -5972.1, -4848.4), False, "-5,410 (-5,972 to -4,848)"),
        ((-0.001, -2.5, 2.498), False, "0.00 (-2.50 to 2.50)"),
        ((0.00123, 0.00051, 0.00195), False, "0.0012 (0.0005 to 0.0019)"),
        ((2e-9, 1e-9, 3e-9), False, "2.00e-09 (1.00e-09 to 3.00e-09)"),
        ((3.0, 0.0, np.inf), True, "3.00 (0 to inf)"),
        ((1.5, np.nan, np.nan), False, "1.50"),
        ((0.0, 0.0, 0.0), False, "0 (0 to 0)"),
    ],
)
def test_digits_suit_the_numbers(numbers, is_ratio, expected):
    assert with_interval(*numbers, is_ratio, None) == expected


def test_p_values_are_never_zero_or_one():
    shown = [*map(p_value, [0, 0.00099, 0.0449, 0.456, 0.999, np.nan])]
    assert shown == ["<0.001", "<0.001", "0.045", "0.46", ">0.99", ""]


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        (
            "C(edu, Treatment('none'))",
            ["Education: school", "Education: college", "Education: none"],
        ),
        ("sex * age", ["sex: f", "sex: m", "Age", "sex: m \u00d7 Age"]),
        ("cr(age, df=2)", ["Age: spline 1 of 2", "Age: spline 2 of 2"]),
        ("poly(age, 2)", ["Age: linear", "Age: quadratic"]),
        ("log(age) + I(age**2)", ["log(Age)", "Age\u00b2"]),
        ("scale(age)", ["Age (per SD)"]),
        ("C(edu, Sum)", ["Education: school vs the mean", "Education: college vs the mean"]),
    ],
)
def test_labels(people, terms, expected):
    words = {"edu": "Education", "HS": "school"} if "edu" in terms else {"age": "Age"}
    index = pr.table(ols(f"y ~ {terms}", people), labels=words).to_frame().index
    assert list(index[1 : index.get_loc("sigma")]) == expected


def test_a_crossed_cell_has_the_label_of_its_own_coefficient(people):
    people = people.assign(site=people.firm % 3)
    fit = ols("y ~ edu * C(site)", people)
    cell = pr.table(fit, digits=6).to_frame().iloc[:, 0]["edu: none \u00d7 site: 1"]
    means = people.groupby(["edu", "site"]).y.mean()
    expected = means["none", 1] - means["none", 0] - means["HS", 1] + means["HS", 0]
    assert float(cell.split()[0]) == pytest.approx(expected, abs=1e-6)


def test_models_share_rows_however_they_spell_a_term(people):
    one = ols("y ~ edu + age:sex", people)
    other = ols("y ~ C(edu, Treatment('college')) + sex:age", people)
    frame = pr.table([one, other], digits=3).to_frame()
    assert frame.index.is_unique and (frame[["(1)", "(2)"]] != "").all().all()
    assert frame["(1)"]["edu: HS"] == frame["(2)"]["edu: college"] == "Reference"
    assert frame["(2)"]["edu: HS"].split()[0] == "-" + frame["(1)"]["edu: college"].split()[0]


def test_one_label_for_two_columns_loses_neither(people):
    table = pr.table(ols("y ~ age + firm", people), labels={"age": "x", "firm": "x"})
    assert list(table.to_frame().index[1:3]) == ["x (age)", "x (firm)"]


def test_families_with_levels(people):
    fits = {
        name: pr.Model("grade ~ sex + age", people, family=name).irls()
        for name in ("ordinal", "multinomial")
    }
    frame = pr.table(fits, exponentiate=True, hide="age", digits=3).to_frame()
    assert frame.multinomial["2 ~ sex: f"] == "Reference"
    assert not frame.index.str.contains("age").any()
    cutpoint = fits["ordinal"].parameters.estimate["0|1"]
    assert frame.ordinal["Cutpoint: 0|1"].startswith(f"{cutpoint:.3f} (")


def test_hidden_terms_are_noted(people):
    with pytest.warns(pr.ProbregWarning, match="clusters' own effects"):
        fits = {"A": ols("y ~ age", people), "B": ols("y ~ age + C(firm)", people, cluster="firm")}
    table = pr.table(fits, hide=["firm", "sigma"], labels={"firm": "Firm"})
    assert list(table.to_frame().index[:3]) == ["Intercept", "age", "Observations"]
    assert table.notes[-1] == (
        "B: Standard errors are clustered by firm (40 clusters). Included but not shown: Firm."
    )


def test_a_loaded_posterior_has_no_p_values(people, tmp_path):
    posterior = pr.LinearModel("y ~ edu", people).sample(seed=1)
    posterior.save(tmp_path / "fit.nc")
    frame = pr.table(pr.load(tmp_path / "fit.nc"), level=0.5, digits=2).to_frame()
    assert list(frame.columns) == ["Coefficient (50% CrI)"]
    draws = posterior.draws.sigma
    expected = f"{draws.mean():.2f} ({draws.quantile(0.25):.2f} to {draws.quantile(0.75):.2f})"
    assert frame.iloc[:, 0]["sigma"] == expected


def test_profile_intervals(people):
    fit = pr.LogisticModel("ill ~ sex", people).irls()
    lower, upper = fit.interval(method="profile").loc["sex[T.m]"]
    table = pr.table(fit, method="profile", digits=5)
    assert table.to_frame().iloc[:, 0]["sex: m"].endswith(f"({lower:.5f} to {upper:.5f})")
    assert "profile-likelihood" in repr(table)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(params=AWKWARD)
def awkward(request, people):
    """Some text, and a table that has it as a heading, as a label and in a note."""
    fits = {request.param: ols("y ~ age", people), "B": ols("y ~ age", people, cov="HC1")}
    return request.param, pr.table(fits, labels={"age": request.param, "y": request.param})


def test_text_stays_text_in_html_and_markdown(awkward):
    words, table = awkward
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for html in (table.to_html(), table._repr_html_(), markdown.render(table.to_markdown())):
        page = Page(html)
        assert page.tags <= {"div", "table", "thead", "tbody", "tr", "th", "td", "p", "br"}
        assert page.texts.count(words) == 2
        assert set(table.notes) <= set(page.texts)


def test_text_stays_text_in_word_and_csv(awkward, tmp_path):
    words, table = awkward
    table.save(tmp_path / "t.docx")
    document = docx.Document(tmp_path / "t.docx")
    rows = [[cell.text for cell in row.cells] for row in document.tables[0].rows]
    assert rows == [["", words, "p", "B", "p"], *table.to_frame().reset_index().values.tolist()]
    assert tuple(paragraph.text for paragraph in document.paragraphs) == table.notes

    table.save(tmp_path / "t.csv")
    cells = pd.read_csv(tmp_path / "t.csv", header=None)
    assert cells.iloc[0, 1] == cells.iloc[2, 0] == ("'=1+1" if words == "=1+1" else words)


def test_text_stays_text_in_latex(people):
    words = "\\input{x} 50% #1 & a_b $"
    latex = pr.table(ols("y ~ age", people), labels={"age": words}).to_latex()
    (line,) = (line for line in latex.splitlines() if "input" in line)
    assert LatexNodes2Text().latex_to_text(line.split(" & ")[0]) == words


def typeset(table, folder, preamble=""):
    """The log of pdflatex."""
    if not shutil.which("pdflatex"):
        pytest.skip("LaTeX is not installed")
    table.save(folder / "t.tex")
    (folder / "paper.tex").write_text(
        rf"\documentclass{{article}}{preamble}\begin{{document}}\input{{t}}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stdout[-1000:]
    return done.stdout


def test_the_latex_compiles_without_packages(awkward, tmp_path):
    typeset(awkward[1], tmp_path)


@pytest.mark.parametrize("preamble", ["", r"\usepackage[T1]{fontenc}"])
def test_every_letter_that_the_manual_promises_compiles(people, tmp_path, preamble):
    latin = [*range(0x21, 0x180), *range(0x218, 0x21C), *range(0x1EA0, 0x1EFA), *map(ord, "ƠơƯư")]
    quotes = [*range(0x2018, 0x201B), *range(0x201C, 0x201F), 0x2039, 0x203A]
    signs = [*map(chr, [*latin, *range(0x388, 0x3CF), *quotes]), *"Ά€‰≤≥≠≈∞→™…⅓"]
    words = " ".join(filter(str.isprintable, signs))
    table = pr.table(ols("y ~ age", people), labels={"age": words, "y": words})
    assert table.to_latex().isascii()
    typeset(table, tmp_path, preamble)
    assert b"Missing character" not in (tmp_path / "paper.log").read_bytes()


def test_a_letter_keeps_its_own_accent_in_latex(people):
    words = "Sz\u0171cs \u0105 \u00fe \u00ab\u1e63\u00bb"
    latex = pr.table(ols("y ~ age", people), labels={"age": words}).to_latex()
    (line,) = (line for line in latex.splitlines() if line.startswith("Sz"))
    code = line.split(" & ")[0].replace(r"\fontencoding{T1}\selectfont", "")
    assert LatexNodes2Text().latex_to_text(code) == words
    assert line.count(r"\fontencoding{T1}") == 4


def test_a_wide_table_shrinks_to_the_page(people, tmp_path):
    table = pr.table([ols("y ~ age", people)] * 10)
    assert b"Overfull" in typeset(table, tmp_path)
    assert b"Overfull" not in typeset(table, tmp_path, r"\usepackage{graphicx}")


def test_many_dummies_print_briefly_and_are_saved_whole(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"g": np.arange(1503) % 501, "dose": rng.random(1503), "y": rng.random(1503)}
    )
    fit = ols("y ~ C(g) + dose", rows)
    table = pr.table(fit)
    for shown in (fit, table):
        for printed in (repr(shown), shown._repr_html_()):
            assert printed.count("\n") < 50 and "\ndose" in printed.replace('">', "\n")
    assert "... 497 more" in repr(fit)
    table.save(tmp_path / "t.txt")
    assert "g: 250 " in (tmp_path / "t.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": {"agee": "Age"}}, "'agee'.*Did you mean 'age'"),
        ({"labels": {"age": 1}}, "labels= must"),
        ({"hide": ["agee"]}, "'agee'.*Did you mean 'age'"),
        ({"hide": 3}, "hide= must"),
        ({"exponentiate": "yes"}, "True, False or a list"),
        ({"digits": -1}, "digits"),
        ({"level": 95}, "level"),
    ],
)
def test_bad_options(people, options, message):
    with pytest.raises(pr.OptionError, match=message):
        pr.table(ols("y ~ age", people), **options)


def test_bad_fits_and_files(people, tmp_path):
    for fits in ([], {}, pr.LinearModel("y ~ age", people), {"A": 1}):
        with pytest.raises(pr.OptionError, match="Give a fit"):
            pr.table(fits)
    with pytest.raises(pr.OptionError, match=r"'\.docx'"):
        pr.table(ols("y ~ age", people)).save(tmp_path / "t.doc")


def test_only_what_can_be_hidden_is_suggested(people):
    fit = pr.Model("grade ~ age", people, family="ordinal").irls()
    with pytest.raises(pr.OptionError, match=r"fit\. Choose from 'age', 'cutpoints'"):
        pr.table(fit, hide="Intercept")
