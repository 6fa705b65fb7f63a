"""Awkward tables give the right fit, or a message that names the column."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal

import probreg as pr
from tests.support import allow_warnings

FORMS = {
    "dict": lambda t: t.to_dict("list"),
    "dict of series": lambda t: dict(t.set_axis([0] * len(t)).items()),
    "polars": pl.from_pandas,
    "polars categorical": lambda t: pl.from_pandas(t).cast({"g": pl.Categorical}),
    "arrow": pa.table,
    "arrow dictionary": lambda t: pa.table({**t, "g": pa.array(t.g).dictionary_encode()}),
    "nullable": lambda t: t.convert_dtypes(),
    "arrow columns": lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
    "object": lambda t: t.astype(object),
    "decimal": lambda t: t.assign(n=t.n.map(Decimal)),
    "small integers": lambda t: t.astype({"n": "int8", "hit": "uint8"}),
    "boolean": lambda t: t.astype({"hit": bool, "flag": "boolean"}),
    "unused levels": lambda t: t.assign(g=pd.Categorical(t.g, ["0", "a", "b", "c", "d"])),
    "repeated labels": lambda t: t.set_axis(t.index // 50),
}


@allow_warnings
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_fit(table, form):
    data = table.assign(n=table.n * 15, flag=table.z > 5)
    data.loc[3, "x"], data.loc[9, "g"] = np.nan, None
    formula = "hit ~ x + g + flag + I(n**2) + n:I(n * n)"
    rows = data.dropna()
    columns = [rows.x, rows.g == "b", rows.g == "c", rows.flag, rows.n**2, rows.n**3]
    expected = pr.LogisticModel.from_arrays(np.column_stack(columns).astype(float), rows.hit).irls()
    fit = pr.LogisticModel(formula, FORMS[form](data)).irls()
    assert list(fit.coef.index[:5]) == ["Intercept", "x", "g[T.b]", "g[T.c]", "flag"]
    assert_allclose(fit.coef, expected.coef, rtol=1e-8)
    assert fit.predict(FORMS[form](data)).estimate.isna().sum() == 2


def test_a_categorical_columns_order_sets_the_baseline(table):
    data = table.assign(g=pd.Categorical(table.g, ["c", "a", "b"]))
    assert pr.LinearModel("y ~ g", data).terms == ["Intercept", "g[T.a]", "g[T.b]"]


@pytest.mark.parametrize(
    ("no", "yes", "event"),
    [(False, True, None), ("no", "yes", None), ("FALSE", "True", None), (0.0, 1.0, None),
     ("0", "1", None), ("well", "ill", "ill"), (2, 1, 1), (2, 1, "1"), ("a", "A", "A")],
)  # fmt: skip
def test_the_event_is_known_and_printed(table, no, yes, event):
    labels = table.hit.map({0: no, 1: yes})
    fit = pr.LogisticModel("r ~ x", table.assign(r=labels), event=event).irls()
    assert_series_equal(fit.coef, pr.LogisticModel("hit ~ x", table).irls().coef)
    assert f"event is r = {yes}" in str(fit)
    assert fit.classify({"x": [-9, 9]}).tolist() == [no, yes]


def test_yes_in_any_case_is_one_class(table):
    labels = np.where(table.hit, np.resize(["yes", "Yes", "YES "], len(table)), "No")
    fit = pr.LogisticModel("r ~ x", table.assign(r=labels)).irls()
    assert_series_equal(fit.coef, pr.LogisticModel("hit ~ x", table).irls().coef)


def spoilt(name, value):
    return lambda t: t.assign(**{name: t[name].astype(object).mask(t.index == 17, value)})


@pytest.mark.parametrize(
    ("formula", "change", "options", "message"),
    [
        ("k ~ x", None, {}, "'k'.*trials="),
        ("g ~ x", lambda t: t.query("g != 'c'"), {}, "'g'.*event="),
        ("g ~ x", None, {"event": "a"}, "'g' has more than two"),
        ("hit ~ x", None, {"event": "maybe"}, "'maybe' is not in 'hit'"),
        ("hit ~ x", lambda t: t.assign(hit=1), {}, "'hit' has one class"),
        ("k ~ x", lambda t: t.assign(k=0), {"trials": "n"}, "'k' has one class"),
        ("k ~ x", spoilt("k", 99), {"trials": "n"}, "'k' has 99 in row 18"),
        ("hit ~ x", None, {"frequencies": "w"}, "'w'.*precisions="),
        ("hit ~ x", spoilt("f", -1), {"frequencies": "f"}, "'f' has -1 in row 18"),
        ("hit ~ x", spoilt("off", np.inf), {"offset": "off"}, "'off' has inf"),
        ("hit ~ x", spoilt("x", -np.inf), {}, "'x' has -inf in row 18"),
        ("hit ~ log(z)", spoilt("z", 0), {}, "row 18.*'z' is 0"),
        ("hit ~ x", spoilt("x", "oops"), {}, "'x' has 'oops' in row 18"),
        ("hit ~ n", spoilt("n", "three"), {}, "'n' has 'three' in row 18"),
        ("hit ~ x", lambda t: t.astype({"x": str}), {}, r"'x' holds numbers as text.*I\(x\)"),
        ("hit ~ z", lambda t: t.assign(z=t.z.map("{:.1f} mm".format)), {}, "'z' holds text"),
        ("hit ~ id", lambda t: t.assign(id=t.index.map("p{}".format)), {}, "'id'.*an ID"),
        ("hit ~ x", lambda t: t.assign(x=pd.Timestamp(0)), {}, "'x' holds datetime"),
        ("hit ~ g", lambda t: t.assign(g="a"), {}, "'g' has the one level"),
        ("hit ~ x", lambda t: t.head(0), {}, "no rows.*'hit'"),
        ("hit ~ x", lambda t: t.assign(x=np.nan), {}, "no rows.*'x'"),
        ("hit ~ x", spoilt("x", None), {"missing": "raise"}, "'x' is missing in 1 row.*row 18"),
        ("hit ~ x", lambda t: t.rename(columns={"z": "x"}), {}, "several columns named 'x'"),
        ("hit ~ prize", None, {}, "Did you mean 'price'"),
        ("hit ~ x", None, {"offset": "of"}, "Did you mean 'off'"),
        ("hit ~ x", lambda t: {"hit": [0, 1], "x": [1]}, {}, "differ in length"),
    ],
)
def test_bad_data_names_the_column(table, formula, change, options, message):
    with pytest.raises(pr.DataError, match=message):
        pr.LogisticModel(formula, change(table) if change else table, **options)


def test_incomplete_rows_go_before_anything_is_learned(table):
    data = table.set_axis(["same"] * len(table)).astype({"f": float})
    for row, name in enumerate(["y", "off", "w", "f", "y"]):
        data.iloc[row, data.columns.get_loc(name)] = np.nan
    data.iloc[0, :3] = [1e6, 1e6, "only here"]
    formula, options = "y ~ scale(x) + bs(z, df=4) + g", {"offset": "off", "precisions": "w"}
    with pytest.warns(pr.ProbregWarning, match="Dropped 5 of 240.*'y' in 2") as caught:
        model = pr.LinearModel(formula, data, frequencies="f", **options)
        fit = model.ols()
    assert len(caught) == 1 and "Dropped 5" in str(fit)
    clean = pr.LinearModel(formula, table[5:], frequencies="f", **options).ols()
    assert_series_equal(fit.coef, clean.coef)
    assert len(fit.predict()) == 240 and len(fit.residuals()) == 235


def test_rows_of_zero_weight_are_not_observations(table):
    data = table.assign(w=table.w * (table.g != "c"))
    fit = pr.LinearModel("y ~ g", data, precisions="w").ols()
    assert fit.nobs == (table.g != "c").sum() and len(fit.coef) == 2


@pytest.mark.parametrize("variant", ["A", "a ", "a."])
def test_levels_that_look_alike_warn(table, variant):
    with pytest.warns(pr.ProbregWarning, match="'g' differ only in case or spacing"):
        pr.LinearModel("y ~ g", spoilt("g", variant)(table))


NAMES = ["floor area", "año", "km/h", "$ per $", "<b>x</b>", "sigma", "Intercept", "class", "a.b",
         "µ", "it's", "C", "log(z)", "g[T.b]", "1", "a~b", "True", "_column1_", "cost"]  # fmt: skip


@pytest.mark.parametrize("name", NAMES)
def test_any_column_name_stays_text_and_distinct(table, name):
    data = table.rename(columns={"x": name})
    model = pr.LinearModel(f"y ~ `{name}` + log(z) + g + I(`{name}`**2)", data)
    expected = pr.LinearModel("y ~ x + log(z) + g + I(x**2)", table).ols()
    assert_allclose(model.ols().coef, expected.coef)
    assert name in model.terms[1] and model.sample(seed=1).draws.columns.is_unique
    assert model.gradient_descent().history.columns.is_unique
    assert model.ols().effects(name).index == [name]


def test_arrays(table):
    X = table[["x", "z"]].to_numpy()
    options = {"offset": "off", "frequencies": "f", "precisions": "w"}
    fit = pr.LinearModel.from_arrays(X, table.y, **{k: table[v] for k, v in options.items()}).ols()
    assert list(fit.coef.index) == ["Intercept", "x0", "x1"]
    assert_allclose(fit.coef, pr.LinearModel("y ~ x + z", table, **options).ols().coef)
    bare = pr.LinearModel.from_arrays(X, table.y, intercept=False).ols()
    assert_allclose(bare.predict(X[:3]).estimate, X[:3] @ np.linalg.lstsq(X, table.y)[0])
    with pytest.raises(pr.DataError, match="240 rows"):
        pr.LinearModel.from_arrays(X, table.y[1:])


def test_masked_and_misaligned_arrays(table):
    X = np.ma.masked_equal([[1.0], [2], [3], [-999]], -999)
    with pytest.warns(pr.ProbregWarning, match="Dropped 1"):
        assert_allclose(pr.LinearModel.from_arrays(X, [3, 5, 7, 0]).ols().coef, [1, 2])
    with pytest.raises(pr.DataError, match="another order"):
        pr.LinearModel.from_arrays(table[["x"]], table.y.sort_values())


def test_labelled_arrays_in_another_order_are_refused(table):
    shuffled = table.sample(frac=1, random_state=1)
    for X, y, options in [
        (table[["x"]], shuffled[["y"]], {}),
        (table.x, shuffled.y, {}),
        (table[["x"]], table.y, {"offset": shuffled[["off"]]}),
        (table[["x"]].to_numpy(), table.y, {"precisions": shuffled.w}),
    ]:
        with pytest.raises(pr.DataError, match="another order"):
            pr.LinearModel.from_arrays(X, y, **options)
    with pytest.warns(pr.ProbregWarning, match="only partly match"):
        pr.LinearModel.from_arrays(table[["x"]][1:100], table.y[2:101])
    kept = shuffled[shuffled.z > 3]
    fit = pr.LinearModel.from_arrays(kept[["x"]].reset_index(drop=True), kept[["y"]]).ols()
    assert_allclose(fit.coef, np.polyfit(kept.x, kept.y, 1)[::-1])


def test_a_dict_of_dicts_keeps_its_rows(table):
    fit, kept = pr.LinearModel("y ~ x", table).ols(), table[table.z > 5][::-1]
    answers = fit.predict(kept.to_dict())
    assert_series_equal(
        answers.estimate, fit.coef.Intercept + fit.coef.x * kept.x, check_names=False
    )
    with pytest.raises(pr.DataError, match="different indexes"):
        pr.LinearModel("y ~ x", {"x": table.x.to_dict(), "y": table.y[::-1].to_dict()})


@allow_warnings
@pytest.mark.parametrize("gap", [0.5, np.nan])
def test_editing_the_array_behind_a_table_leaves_the_fit_alone(table, gap):
    names = ["y", "x", "z", "off", "w"]
    Z = table[names].to_numpy(copy=True)
    Z[0, 1] = gap
    data = pd.DataFrame(Z, columns=names, copy=False)
    model = pr.LinearModel("y ~ x + log(z)", data, offset="off", precisions="w")
    fit = model.ols()

    def answers():
        return [model.ols().coef, fit.predict(), fit.residuals(), fit.effects()]

    before = answers()
    Z[:] = 7.0
    assert all(old.equals(new) for old, new in zip(before, answers()))
