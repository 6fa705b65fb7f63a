"""Percentages, amounts, dates and codes for missing values are read as the numbers they are."""

import datetime
import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import probreg as pr
from tests.support import allow_warnings

STEPS = np.resize(np.arange(9), 40)
Y = 1 + 0.5 * STEPS + np.random.default_rng(0).normal(size=40)
DATES = [datetime.date(2024, 1, 2) + datetime.timedelta(int(7 * step)) for step in STEPS]
DAYS = np.array([(date - datetime.date(1970, 1, 1)).days for date in DATES])
READ = {
    "number(x, '%')": ([f"{step - 2.5}%" for step in STEPS], STEPS - 2.5),
    "number(x, '$')": ([f"${500 * step:,}" for step in STEPS], 500 * STEPS),
    "number(x, '£')": ([f"(£{1000 * step:,.2f})" for step in STEPS], -1000 * STEPS),
    "number(x, '€', decimal=',')": ([f"{step + 1}.234 €" for step in STEPS], 1000 * STEPS + 1234),
    "number(x, '€', decimal='.')": ([f"{step + 1}.234 €" for step in STEPS], STEPS + 1.234),
    "number(x, unit='mm')": (pd.Categorical([f"{step} mm" for step in STEPS]), STEPS),
    "days(x)": (DATES, DAYS),
    "days(x, '%d/%m/%Y')": ([f"{date:%d/%m/%Y}" for date in DATES], DAYS),
    "days(x, '%Y%m%d')": ([int(f"{date:%Y%m%d}") for date in DATES], DAYS),
    "days( x)": (pd.to_datetime(DATES), DAYS),
    "days(x )": (pd.to_datetime(DATES).tz_localize("Etc/GMT+6"), DAYS + 0.25),
    "days(`x`)": (pd.to_timedelta(6 * STEPS, unit="h"), STEPS / 4),
    "days(Q('x'))": ([f"{date}T12:00" for date in DATES], DAYS + 0.5),
    "days(`x` )": (pd.array(DATES, dtype="date32[pyarrow]"), DAYS),
    "days( `x`)": (pd.Series([datetime.timedelta(s / 2) for s in STEPS], dtype=object), STEPS / 2),
}


def line(x, y=Y):
    return np.polyfit(x, y, 1)[::-1]


@pytest.mark.parametrize("term", READ)
def test_a_reading_is_a_number_everywhere(term, tmp_path):
    cells, x = READ[term]
    data, (intercept, slope) = pd.DataFrame({"y": Y, "x": cells}), line(x)
    fit = pr.LinearModel(f"y ~ {term}", data).ols()
    lazy = pr.LinearModel(f"y ~ {term}", dd.from_pandas(data, npartitions=3)).ols()
    fit.save(tmp_path / "fit.nc", data=True)
    low, high = np.quantile(x, [0.25, 0.75])
    for each in (fit, lazy, pr.load(tmp_path / "fit.nc")):
        assert_allclose(each.coef, [intercept, slope])
        assert_allclose(each.predict(data[3:5]).estimate, intercept + slope * x[3:5])
        assert_allclose(each.effects(new=data).estimate, [slope * (high - low)])
        drawn = each.plot("fit").axes[0].lines[0].get_xdata()
        assert_allclose([drawn[0], drawn[-1]], [x.min(), x.max()])


def test_readings_inside_terms_in_the_response_and_in_effects():
    data = {"number": [f"${np.exp(y):.12f}" for y in Y], "days": DATES}
    fit = pr.LinearModel("log(number(number, '$')) ~ center(days(days))", data).ols()
    assert_allclose(fit.coef, line(DAYS - DAYS.mean()))
    change = fit.effects({"days": ("2024-01-01", "2024-01-31")})
    assert_allclose(change.estimate, [30 * line(DAYS)[1]])


@pytest.mark.parametrize(
    ("term", "cell"),
    [("days(x)", "01/02/2024"), ("days(x)", "today"), ("days(x)", 45000),
     ("number(x, '€')", "1.234 €"), ("number(x, '€')", "1,234 €"), ("number(x)", "1,234"),
     ("number(x, '$')", "€5"), ("number(x, '$')", "$5k"), ("number(x, '%')", "0.05"),
     ("number(x)", "1,2,3"), ("number(x, 'g')", "5 mg")],
)  # fmt: skip
def test_what_could_be_misread_is_refused(term, cell):
    with pytest.raises(pr.DataError, match=r"'x' has .* in row 1 .* cannot read"):
        pr.LinearModel(f"y ~ {term}", {"y": [1, 2, 3], "x": [cell] * 3})


@pytest.mark.parametrize(
    "terms", ["days(x) + x", "days(x + 1)", "days(x, 'mixed')", "days(x, '%Q')", "number(x, 1)"]
)
def test_a_reading_takes_one_column_in_one_way(terms):
    with pytest.raises(pr.FormulaError):
        pr.LinearModel(f"y ~ {terms}", {"y": Y, "x": DATES})


def with_code(code, dtype):
    cells = pd.Series(STEPS + 3, dtype=object).mask(np.arange(40) < 3, code)
    return pd.DataFrame({"y": Y, "x": cells.astype(dtype)})


@pytest.mark.parametrize("dtype", [object, str, "category"])
@pytest.mark.parametrize("code", [".a", ".z", "#DIV/0!", "#N/A", "#NAME?", "#WERT!", "Err:502"])
def test_codes_among_numbers_are_missing(code, dtype):
    data, expected = with_code(code, dtype), line(STEPS[3:] + 3, Y[3:])
    parts = dd.from_map(lambda a, b: data[a:b], [0, 2, 20], [2, 20, 40], meta=data[:0])
    for table in (data, parts):
        with pytest.warns(pr.ProbregWarning, match="Dropped 3 of 40"):
            fit = pr.LinearModel("y ~ x", table).ols()
        assert_allclose(fit.coef, expected)
    assert_allclose(fit.predict({"x": [code, "4"]}).estimate, [np.nan, expected @ [1, 4]])
    with pytest.raises(pr.DataError, match="'x' is missing in 3 row"):
        pr.LinearModel("y ~ x", data, missing="raise")


@allow_warnings
def test_codes_in_a_factor_a_weight_and_a_response():
    data = with_code(".a", str)
    fit = pr.LinearModel("y ~ C(x, Treatment('5'))", data).ols()
    assert fit.nobs == 37 and fit.predict(data).estimate.isna().sum() == 3
    assert pr.LinearModel("y ~ 1", data, frequencies="x").ols().nobs == (STEPS[3:] + 3).sum()
    assert_allclose(pr.LinearModel("x ~ 1", data).ols().coef, STEPS[3:].mean() + 3)
    coin = pr.LogisticModel("y ~ 1", {"y": ["1", "1", "0", "#REF!"]}).irls()
    assert_allclose(coin.coef, np.log(2))


def test_a_code_stays_a_level_among_words_or_when_named():
    fit = pr.LinearModel("y ~ g", {"y": [1, 3, 7, 9], "g": ["#N/A", "#N/A", "a", "a"]}).ols()
    assert_allclose(fit.predict({"g": ["#N/A"]}).estimate, [2])
    fit = pr.LinearModel("y ~ I(x == '.a')", with_code(".a", str)).ols()
    assert_allclose(fit.predict({"x": [".a"]}).estimate, [Y[:3].mean()])


@allow_warnings
def test_the_missing_values_that_pandas_reads_from_stata():
    file = io.BytesIO()
    pd.DataFrame({"y": Y, "x": np.where(STEPS, STEPS, np.nan)}).to_stata(file)
    data = pd.read_stata(io.BytesIO(file.getvalue()), convert_missing=True)
    assert_allclose(pr.LinearModel("y ~ x", data).ols().coef, line(STEPS[STEPS > 0], Y[STEPS > 0]))


@pytest.mark.parametrize(
    "levels",
    [["18-24", "25-34", "35-44", "45-54", "65+"], ["Q1", "Q2", "Q3", "Q4"], ["1", "2", "3"],
     ["10 mg", "20 mg", "40 mg", "placebo"], ["0", "1", "2", "3 or more"], ["5%", "10%"],
     ["$0-$9,999", "$10,000-$19,999", "$20,000+"], ["2010-2014", "2015-2019", "2020-2024"],
     [f"{n}th" for n in range(4, 13)], [f"0{n}" for n in range(9)], ["0-5%", "5-10%", "10-15%"],
     [f"Site {n}" for n in range(10, 19)]],
)  # fmt: skip
def test_real_factors_draw_no_warning(levels):
    assert len(pr.LinearModel("y ~ g", {"y": Y, "g": np.resize(levels, 40)}).terms) == len(levels)


@allow_warnings
def test_sparse_columns(table):
    dummies = pd.get_dummies(table[["y", "g"]], sparse=True, drop_first=True)
    means = table.groupby("g").y.mean().to_numpy()
    assert_allclose(pr.LinearModel("y ~ .", dummies).ols().coef, [means[0], *means[1:] - means[0]])
    data = {"y": Y, "x": pd.arrays.SparseArray(np.where(STEPS, STEPS, np.nan))}
    assert_allclose(pr.LinearModel("y ~ x", data).ols().coef, line(STEPS[STEPS > 0], Y[STEPS > 0]))
