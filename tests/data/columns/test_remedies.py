"""A remedy that quotes code runs when pasted, and a message speaks of the user's variables."""

import ast
import datetime
import re
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import probreg as pr
from probreg.api.model import problem_of
from probreg.data.design.keys import canonical_name
from tests.support import allow_warnings

NINE, FIFTY = np.resize(np.arange(1, 10), 200), np.resize(np.arange(20, 70), 200)
Y = np.random.default_rng(0).normal(size=200)
FIRST = 19722  # 31 December 2023, in days since 1970
NAMES = {"x": "x", "Time (s)": "`Time (s)`", "class": "`class`", "a`b": "Q('a`b')"}


def strays(numbers, word, count):
    cells = [word] * count + [str(number) for number in numbers[count:]]
    return cells, np.where(np.arange(200) < count, np.nan, numbers)


TEXT = {
    "few percentages": ([f"{n}%" for n in NINE], NINE),
    "many percentages": ([f"{n}.5 %" for n in FIFTY], FIFTY + 0.5),
    "amounts": ([f"${500 * n:,}" for n in NINE], 500 * NINE),
    "decimal commas": ([f"{n}.000,5 €" for n in NINE], 1000 * NINE + 0.5),
    "thousands": ([f"{500_000 * n:,}" for n in NINE], 500_000 * NINE),
    "measures": ([f"{n} mm" for n in FIFTY], FIFTY),
    "numerals": ([f"{n}.5" for n in NINE], NINE + 0.5),
    "text dates": ([f"2024-01-0{n}" for n in NINE], FIRST + NINE),
    "day first": ([f"{n + 10}/01/2024" for n in NINE], FIRST + 10 + NINE),
    "named months": ([f"Jan {n}, 2024" for n in NINE], FIRST + NINE),
    "dates": ([datetime.date(2024, 1, n) for n in NINE], FIRST + NINE),
    "datetime64": (pd.to_datetime(FIRST + NINE, unit="D"), FIRST + NINE),
    "timedelta64": (pd.to_timedelta(NINE, unit="D"), NINE),
    "one stray": strays(NINE, "n/a :)", 1),
    "many strays": strays(NINE, 'Don\'t "know"', 30),
    "categorical": (pd.Categorical(strays(FIFTY, "Refused", 9)[0]), strays(FIFTY, "", 9)[1]),
}


def complaint(formula, data, model=pr.LinearModel):
    with pytest.raises((pr.ProbregError, pr.ProbregWarning)) as caught:
        model(formula, data)
    return str(caught.value)


def calls(message):
    """Each call that a message quotes, with its brackets matched."""
    quoted = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`"""
    found, depth, start = [], 0, 0
    remedy = re.split(r"[Ww]rite |Use |the rest: ", message, maxsplit=1)[1]
    for token in re.finditer(rf"{quoted}|\w*\(|\)", remedy):
        if token[0].endswith("("):
            start = start if depth else token.start()
            depth += 1
        elif token[0] == ")":
            depth -= 1
            if depth == 0:
                found.append(remedy[start : token.end()])
    return found


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("case", TEXT)
def test_the_remedy_for_text_gives_its_numbers(case, name):
    cells, x = TEXT[case]
    data, known = pd.DataFrame({"y": Y, name: cells}), ~np.isnan(x)
    as_numbers, *others = calls(complaint(f"y ~ {NAMES[name]}", data))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Dropped")
        fit = pr.LinearModel(f"y ~ {as_numbers}", data).ols()
    assert_allclose(fit.coef, np.polyfit(x[known], Y[known], 1)[::-1])
    for as_levels in others:
        assert len(pr.LinearModel(f"y ~ {as_levels}", data).terms) == data[name].nunique()


@pytest.mark.parametrize(
    ("form", "gaps"), [("0{}/01/2024", [1, 31]), ("1.00{} €", [0.001, 1])], ids=["date", "amount"]
)
def test_both_meanings_of_ambiguous_text_are_offered(form, gaps):
    data = {"y": Y, "x": [form.format(n) for n in NINE]}
    for call, gap in zip(calls(complaint("y ~ x", data))[:2], gaps, strict=True):
        fit = pr.LinearModel(f"y ~ {call}", data).ols()
        change = fit.effects({"x": (form.format(1), form.format(2))}).estimate
        assert_allclose(change / fit.coef.iloc[1], [gap], rtol=1e-6)


def test_amounts_that_no_call_reads_still_warn():
    data = {"y": Y, "x": [f"${n}.5{'kM'[n % 2]}" for n in NINE]}
    assert calls(complaint("y ~ x", data)) == ["C(x)"]


def test_no_remedy_holds_a_function_that_formulas_lack(table):
    assert "Write" not in complaint("y ~ np.exp(np.mean(z))", table)


def test_the_remedy_covers_rows_that_were_dropped():
    data = pd.DataFrame({"y": [np.nan, *Y[1:]], "x": ["unsure", *(f"{n}%" for n in NINE[1:])]})
    with pytest.warns(pr.ProbregWarning) as caught:
        pr.LinearModel("y ~ x", dd.from_pandas(data, npartitions=3))
    assert calls(str(caught[-1].message))[0] == "number(x, '%', missing=['unsure'])"


@pytest.mark.parametrize(
    ("typed", "ours"),
    [
        ("ns(z, 3)", "cr(z, df=3)"), ("splines::ns(z, df = 3)", "cr(z, df=3)"),
        ("ns(z, knots=c(3, 5))", "cr(z, knots=[3, 5])"), ("factor(f)", "C(f)"),
        ("as.factor(`a (b)`)", "C(`a (b)`)"), ("relevel(g, 'b')", "C(g, Treatment('b'))"),
        ('relevel(factor(g), ref = "b")', 'C(g, Treatment("b"))'), ("np.log(z)", "log(z)"),
        ("np.sqrt(np.abs(x))", "sqrt(abs(x))"), ("np.power(x + 1, 2)", "I((x + 1)**2)"),
        ("ln(z)", "log(z)"), ("pmax(x, 0)", "maximum(x, 0)"), ("as.numeric(z)", "number(z)"),
        ("`a (b)`^3", "I(`a (b)`**3)"), ("I(`a (b)`^3)", "I(`a (b)`**3)"),
        ("log(z)**2", "I(log(z)**2)"),
    ],
)  # fmt: skip
def test_foreign_spellings_name_ours(table, typed, ours):
    data = table.assign(**{"a (b)": table.f})
    assert calls(complaint(f"y ~ {typed}", data)) == [ours]
    assert pr.LinearModel(f"y ~ {ours}", data).ols().converged


@pytest.mark.parametrize("name", ["Time (s)", "floor area", "weight(kg)", "km/h"])
def test_a_name_without_its_backticks(table, name):
    assert f"`{name}`" in complaint(f"y ~ {name}", table.rename(columns={"x": name}))


def test_the_remedy_for_a_response_of_three_labels(table):
    data = table.rename(columns={"g": "blood group"})
    (response,) = calls(complaint("`blood group` ~ 1", data, pr.LogisticModel))
    share = table.g.value_counts(normalize=True).max()
    assert_allclose(
        pr.LogisticModel(f"{response} ~ 1", data).irls().coef, np.log(share / (1 - share))
    )


@pytest.mark.parametrize(
    "response", ["cbind(k, `n all` - k)", "k | trials(`n all`)", "p(k, `n all`)", "prop(k,`n all`)"]
)
def test_other_spellings_of_trials(table, response):
    data = table.rename(columns={"n": "n all"})
    message = complaint(f"{response} ~ 1", data, pr.LogisticModel)
    formula, trials = map(
        ast.literal_eval, re.search(r"('.*') and pass trials=(.*)\.", message).groups()
    )
    fit = pr.LogisticModel(formula, data, trials=trials).irls()
    assert_allclose(fit.coef, np.log(table.k.sum() / (table.n - table.k).sum()))


@pytest.mark.parametrize("response", ["cbind(k, f)", "k / n", "k + f", "k | trials(10)"])
def test_counts_without_a_column_of_attempts_name_trials(table, response):
    assert "trials=" in complaint(f"{response} ~ x", table, pr.LogisticModel)


def test_a_bar_inside_a_call_is_or(table):
    data = table.assign(a=table.x > 0, b=table.z > 5, c=table.f > 1)
    expected = np.polyfit((data.a | data.b) & data.c, data.y, 1)[::-1]
    for term in ("I((a | b) & c)", "{c & (a | b)}", "I(((a | b)) & (c | (g == '(1|g)')))"):
        assert_allclose(pr.LinearModel(f"y ~ {term}", data).ols().coef, expected)


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ('C(g, Treatment("b"))', "C(g, Treatment('b'))"),
        ('C( `g`,contrasts=Treatment(reference="b"))[T.c]', "C(g, Treatment('b'))[T.c]"),
        ("`a: b`", "a: b"), ('Q("a: b")', "a: b"), ("I(x**2)", "I(x ** 2)"), ("{x**2}", "I(x ** 2)"),
        ("poly(z,degree=2)[2]", "poly(z, 2)[2]"), ("sigma", "`sigma`"),
        ('C(g,Treatment("b"))[T.a] : `a: b`', "a: b:C(g, Treatment('b'))[T.a]"),
        ("I(x**3)", "I(x**3)"), ('C(g, Treatment("c"))', 'C(g, Treatment("c"))'), ("(", "("),
    ],
)  # fmt: skip
def test_any_spelling_of_a_name_finds_it(table, key, name):
    data = table.rename(columns={"w": "a: b", "off": "sigma"})
    model = pr.LinearModel("y ~ `a: b` * C(g, Treatment('b')) + I(x**2) + poly(z, 2) + sigma", data)
    assert canonical_name(key, problem_of(model).design.encoding) == name


@allow_warnings
@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ("x + educ + C(person)", "'educ' is constant within 'person'"),
        ("town + educ + C(person)", "'town', 'educ' are constant within 'person'"),
        ("educ + C(person) + x + I(2 * x)",
         "'educ' is constant within 'person'; also involved: 'x', 'I(2 * x)'"),
        ("g * h", "no rows have g = a with h = u"),
        ("C(g, Treatment('b')) * C(h, Treatment('v')) * x", "no rows have g = a with h = u"),
        ("0 + g:h", "no rows have g = a with h = u"),
        ("dose * g", "'dose' does not vary where 'g' is 'a'"),
        ("C(person) + C(f) + I(person + f)",
         "one of 'Intercept', 'C(person)', 'C(f)', 'I(person + f)' is a linear combination of the "
         "others"),
    ],
)  # fmt: skip
def test_collinearity_is_told_in_variables(table, terms, cause, lazy):
    person = table.index // 6
    data = table.assign(
        person=person,
        educ=person % 7,
        town=np.where(person < 9, "Ayr", "Ely"),
        h=np.where((table.z > 5) & (table.g != "a"), "u", "v"),
        dose=table.z.where(table.g != "a", 2.0),
    )
    if lazy:
        data = dd.from_map(data.iloc.__getitem__, [slice(0, 0), slice(0, 99), slice(99, None)])
    with pytest.raises(pr.CollinearityError, match=re.escape(f"collinear: {cause}. ")):
        pr.LinearModel(f"y ~ {terms}", data).ols()


def pasted(message):
    """The code that a message says to write."""
    return re.search(r"Write (.*?)(?: in place of| in its place| to compute|\.$)", message)[1]


@pytest.mark.parametrize(
    ("response", "values"),
    [
        ("y - z", "y - z"), ("log(z) - log(w)", "log(z / w)"), ("y - 1", "y - 1"), ("-y", "-y"),
        ("(y - z)", "y - z"), ("y/1000", "y / 1000"), ("y + 0", "y"), ("z^2", "z**2"),
        ("z > 5 & w < 2", "(z > 5) & (w < 2)"),
    ],
)  # fmt: skip
def test_arithmetic_in_the_response_is_refused_and_its_remedy_computes_it(table, response, values):
    fit = pr.LinearModel(f"{pasted(complaint(f'{response} ~ x', table))} ~ x", table).ols()
    assert_allclose(fit.coef, np.polyfit(table.x, table.eval(values), 1)[::-1])


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("2*z", "2 * z"), ("z/1e3", "z / 1000"), ("z - 2", "z - 2"), ("z > 5", "z > 5"),
        ("(x > -0.5)", "x > -0.5"), ("g == 'a'", "g == 'a'"),
        ("g %in% c('a', 'c')", "g != 'b'"), ("I(f in [1, 3])", "f != 2"),
        ("as.numeric(z > 5)", "z > 5"), ("relevel(factor(two), ref='2')", "two == 1"),
    ],
)  # fmt: skip
def test_the_remedy_for_a_term_computes_what_was_meant(table, typed, values):
    data = table.assign(two=table.f.clip(upper=2))
    fit = pr.LinearModel(f"y ~ {pasted(complaint(f'y ~ {typed}', data))}", data).ols()
    assert_allclose(fit.coef, np.polyfit(data.eval(values), data.y, 1)[::-1])


@pytest.mark.parametrize("typed", ["z > 5 & on", "on & z > 5", "z > 5 && f == 1"])
def test_a_comparison_beside_and_needs_brackets(table, typed):
    data = table.assign(on=table.f == 1)
    fit = pr.LinearModel(f"y ~ I({pasted(complaint(f'y ~ I({typed})', data))})", data).ols()
    assert_allclose(fit.coef, np.polyfit(data.on & (data.z > 5), data.y, 1)[::-1])


def test_a_contrast_needs_those_brackets_too(table):
    with pytest.raises(pr.FormulaError, match=re.escape("Write (x > 0) & (z < 0).")):
        pr.LinearModel("y ~ x + z", table).ols().contrast("x > 0 & z < 0")


def test_a_fit_that_was_saved_with_a_slip_still_opens(table, tmp_path, monkeypatch):
    monkeypatch.setattr("probreg.data.formula.slips.check_formula", lambda text: None)
    pr.LinearModel("y - z ~ x", table).ols().save(tmp_path / "fit.nc")
    monkeypatch.undo()
    assert_allclose(pr.load(tmp_path / "fit.nc").coef, np.polyfit(table.x, table.y, 1)[::-1])


@pytest.mark.parametrize(
    ("typed", "ours"),
    [
        ("i.f", "C(f)"), ("ib2.f + c.x", "C(f, Treatment(2)) + x"), ("c.x##i.g", "x*C(g)"),
        ("x#z", "x:z"), ("c.x#c.x", "I(x**2)"), ("g##c.x##c.x", "g*(x + I(x**2))"),
    ],
)  # fmt: skip
def test_statas_operators_name_ours(table, typed, ours):
    assert pasted(complaint(f"y ~ {typed}", table)) == repr(f"y ~ {ours}")
    assert pr.LinearModel(f"y ~ {ours}", table).ols().converged


def test_a_column_may_be_named_like_statas_operators(table):
    assert "shift()" in complaint("y ~ L.x", table)
    data = table.assign(**{"L.x": table.z, "room #": table.w})
    assert pr.LinearModel("y ~ L.x + `room #`", data).terms == ["Intercept", "L.x", "room #"]
    assert "`room #`" in complaint("y ~ room #", data)


@pytest.mark.parametrize("typed", ["I(hot == 1)", "number(hot)"])
def test_labels_taken_for_their_codes(table, typed):
    data = table.assign(hot=pd.Categorical(np.where(table.z > 5, "yes", "no")))
    term = complaint(f"y ~ {typed}", data).partition("write ")[2].rstrip(".")
    fit = pr.LinearModel(f"y ~ {term}", data).ols()
    assert_allclose(fit.coef, np.polyfit(table.z > 5, table.y, 1)[::-1])


def test_the_log_of_an_offset_is_an_exposure(table):
    with pytest.raises(pr.ProbregError, match="Write exposure='w'"):
        pr.Model("k ~ x", table, "poisson", offset="log(w)")


@pytest.mark.parametrize(
    "term",
    [
        "days(t) >= '2024-01-05'",
        "days(s, '%d/%m/%Y') > '04/01/2024'",
        "days(s, '%d/%m/%Y') > '2024-01-04'",
    ],
)
def test_a_date_is_compared_with_text(term):
    dates = pd.Series(pd.to_datetime(FIRST + NINE, unit="D"))
    data = pd.DataFrame({"y": Y, "t": dates, "s": dates.dt.strftime("%d/%m/%Y")})
    fit = pr.LinearModel(f"y ~ I({term})", data).ols()
    line = np.polyfit(NINE >= 5, Y, 1)
    assert_allclose(fit.predict(data).estimate, np.polyval(line, NINE >= 5))
    assert "'2024-12-31'" in complaint("y ~ I(days(t) > 'May')", data)
    assert "I(days(t) >=" in complaint("y ~ I(t > '2024-01-04')", data)


def test_new_rows_are_not_told_to_change_the_formula():
    fit = pr.LinearModel("y ~ days(x)", {"y": Y, "x": TEXT["text dates"][0]}).ols()
    with pytest.raises(pr.DataError, match=r"as the training rows were\.$"):
        fit.predict({"x": ["13/01/2024"]})


@pytest.mark.parametrize("kind", [int, float])
def test_a_level_is_labelled_by_its_number(table, kind):
    fit = pr.LinearModel("y ~ C(f)", table.astype({"f": kind})).ols()
    assert "f: two" in pr.table({"A": fit}, labels={2: "two"}).to_frame().index


def test_a_family_without_its_parameters(table):
    family = pr.Family("mine", lambda eta, psi, power=2: None)
    with pytest.raises(pr.OptionError, match=re.escape("takes 'psi', with no prior")):
        pr.Model("k ~ x", table, family)


def dummies(column, levels, times=1):
    return [(column == level) * times for level in levels]


@pytest.mark.parametrize(
    ("typed", "columns"),
    [
        ("i(f)", lambda d: dummies(d.f, [2, 3])),
        ("i(f, ref = 3)", lambda d: dummies(d.f, [1, 2])),
        ("fixest::i(g, ref='b')", lambda d: dummies(d.g, "ac")),
        ("i(f, x)", lambda d: dummies(d.f, [1, 2, 3], d.x)),
        ("i(f, x, ref=3)", lambda d: [d.x, *dummies(d.f, [1, 2], d.x)]),
        ("i(f, x, 3)", lambda d: [d.x, *dummies(d.f, [1, 2], d.x)]),
        ("i(x**2)", lambda d: [d.x**2]),
        ("c(f)", lambda d: dummies(d.f, [2, 3])),
        ("factor(f, c(3, 2, 1), ordered=TRUE)", lambda d: dummies(d.f, [2, 1])),
        ("pd.Categorical(f, categories=[3, 2, 1])", lambda d: dummies(d.f, [2, 1])),
        ("as.numeric(as.character(f))", lambda d: [d.f]),
        ("pmax(x, off, 0)", lambda d: [d[["x", "off"]].max(axis=1).clip(0)]),
        ("I(g not in ['a', 'b'])", lambda d: [d.g == "c"]),
    ],
)
def test_a_translated_call_gives_the_coefficients_of_the_original(table, typed, columns):
    fit = pr.LinearModel(f"y ~ {pasted(complaint(f'y ~ {typed}', table))}", table).ols()
    X = np.column_stack([np.ones(len(table)), *columns(table)])
    assert_allclose(fit.coef, np.linalg.lstsq(X, table.y)[0])


@pytest.mark.parametrize(
    ("before", "typed", "after", "width"),
    [
        ("", "rcs(z, 4)", "", 3), ("", "rcs(z, c(2, 5, 8))", "", 2), ("", "ns(z, knots=5)", "", 2),
        ("", "interaction(f, hit, drop=TRUE)", "", 5), ("C(", "as.factor(f)", ", Sum)", 2),
        ("(1 | ", "factor(n)", ")", 0), ("bs(z, knots=", "c(3, 5)", ")", 5),
    ],
)  # fmt: skip
@allow_warnings
def test_a_translated_call_fits_where_it_stood(table, before, typed, after, width):
    ours = pasted(complaint(f"y ~ {before}{typed}{after}", table))
    assert len(pr.LinearModel(f"y ~ {before}{ours}{after}", table).terms) == 1 + width


@pytest.mark.parametrize(
    "typed",
    [
        "i(f, keep=2)", "i(f, x, ref=c(1, 2))", "factor(f, levels=1:3)",
        "factor(f, labels=c('a', 'b', 'c'))", "pmax(x, 0, na.rm=TRUE)", "np.log(z, 2)",
        "pd.to_datetime(z, dayfirst=True)", "log(as.factor(f))",
    ],
)  # fmt: skip
def test_a_call_with_no_translation_is_given_none(table, typed):
    message = complaint(f"y ~ {typed}", table)
    assert "Write" not in message and "as a column" in message
