import io
import json

import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import probreg as pr
from probreg.cli import main


@pytest.fixture
def run(table, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.to_csv("data.csv", index=False)
    return lambda *arguments: (main(arguments), *capsys.readouterr())


def test_compare_prints_and_writes_a_report(run, tmp_path):
    status, output, _ = run("compare", "data.csv", "hit ~ x", "--seed", "1", "--report", "r.html")
    assert status == 0 and "logistic, since the response is two-valued" in output
    assert "IRLS" in output and "Seed 1" in (tmp_path / "r.html").read_text()


def test_fit_writes_a_report_with_its_own_errors(run, tmp_path):
    fit = "fit", "data.csv", "y ~ x", "--method", "ols", "--cluster", "n", "--report"
    assert run(*fit, "r.html")[0] == 0 and "clustered by n" in (tmp_path / "r.html").read_text()
    for clash in (["data.csv"], ["same", "--save", "same"]):
        status, _, error = run(*fit, *clash)
        assert status == 2 and "would overwrite" in error


def test_a_report_takes_a_focus_and_labels(run, tmp_path):
    fit = "fit", "data.csv", "y ~ x + z + g", "--method", "ols"
    options = "--focus", "z", "--label", "z", "Dose = mg", "--hide", "g"
    assert run(*fit, "--report", "r.html", *options)[0] == 0
    page = (tmp_path / "r.html").read_text()
    assert "Higher Dose = mg" in page and "Adjusted for x and g" in page and "g: b" not in page
    status, _, error = run(*fit, *options)
    assert status == 2 and "Add --report" in error
    status, _, error = run(*fit, "--report", "r.html", "--focus", "zz", "--save", "fit.nc")
    assert status == 2 and "--focus" in error and not (tmp_path / "fit.nc").exists()


def test_json_holds_the_librarys_numbers(run, table):
    options = "--precisions", "w", "--offset", "off", "--prior", "x=Normal(0, 0.1)", "--seed", "2"
    record = json.loads(run("compare", "data.csv", "y ~ x", "--json", *options)[1])
    priors = pr.Priors({"x": pr.Normal(0, 0.1)})
    expected = pr.LinearModel("y ~ x", table, precisions="w", offset="off", priors=priors).compare(
        seed=2
    )
    assert_allclose(pd.DataFrame(record["table"]).set_index(["term", "method"]), expected.table)
    assert record["family"] == "linear" and record["findings"][0]["code"] == "prior"


def test_fit_save_and_predict(run, table):
    table["r"] = table.hit.map({0: "=1+1", 1: "@risk"})
    table.to_csv("data.csv", sep=";", decimal=",", index=False)
    assert (
        run("fit", "data.csv", "r ~ x", "--event", "@risk", "--method", "irls", "--save", "f.nc")[0]
        == 0
    )
    pd.DataFrame({"id": ["-a", "b\nc", "d"], "x": [-3, None, 3]}).to_csv("new.csv", index=False)
    output = run("predict", "f.nc", "new.csv", "--keep", "id")[1]
    rows = pd.read_csv(io.StringIO(output))
    assert len(output.splitlines()) == 4 and rows.id[0] == "'-a"
    assert rows["class"].fillna("").tolist() == ["'=1+1", "", "'@risk"]
    expected = pr.LogisticModel("hit ~ x", table).irls().predict({"x": [-3, None, 3]})
    assert_allclose(rows[expected.columns], expected)
    assert json.loads(run("predict", "f.nc", "new.csv", "--json")[1])[1]["estimate"] is None


def test_a_gap_in_a_file_of_one_column_keeps_its_line(run, tmp_path):
    run("fit", "data.csv", "y ~ x", "--method", "ols", "--save", "f.nc")
    (tmp_path / "new.csv").write_text('x\n1\n""\n3\n')
    assert run("predict", "f.nc", "new.csv")[1].splitlines()[2] == ",,"


def test_a_folder_of_parquet_files(run, table, tmp_path):
    (tmp_path / "parts").mkdir()
    for i in range(12):  # 10.parquet comes after 9.parquet
        table[20 * i : 20 * i + 20].to_parquet(tmp_path / "parts" / f"{i}.parquet")
    record = json.loads(
        run("fit", "parts", "hit ~ x + g", "--method", "irls", "--json", "--save", "f.nc")[1]
    )
    expected = pr.LogisticModel("hit ~ x + g", table).irls()
    assert record["coef"] == pytest.approx(expected.coef.to_dict())
    assert_allclose(
        pd.read_csv(io.StringIO(run("predict", "f.nc", "parts")[1])).estimate,
        expected.predict().estimate,
    )


def test_a_folder_loses_no_file_in_silence(run, table, tmp_path):
    (tmp_path / "parts").mkdir()
    for i, name in enumerate(["a.parquet", "b.PARQUET", "c.parquet.gzip", "d.bin", "_e.parquet"]):
        table[40 * i : 40 * i + 40].to_parquet(tmp_path / "parts" / name)
    _, output, said = run("fit", "parts", "y ~ x", "--method", "ols", "--json")
    assert json.loads(output)["nobs"] == 120
    assert "'d.bin'" in said and "_e.parquet" not in said

    table.drop(columns="x").to_parquet(tmp_path / "parts" / "f.parquet")
    status, _, said = run("fit", "parts", "y ~ x", "--method", "ols")
    assert status == 2 and "f.parquet lacks 'x'" in said

    (tmp_path / "parts" / "f.parquet").write_text("truncated")
    status, _, said = run("fit", "parts", "y ~ x", "--method", "ols")
    assert status == 2 and "f.parquet cannot be read" in said


def test_partition_keys_keep_their_meaning(run, table):
    table["year"] = pd.array([None, *(2000 + table.index[1:] % 12)], "Int64")
    table.astype({"g": "category"}).to_parquet("parts", partition_cols=["year", "g"])
    record = json.loads(run("fit", "parts", "y ~ x + year + g", "--method", "ols", "--json")[1])
    expected = pr.LinearModel("y ~ x + year + g", table.dropna()).ols()
    assert record["coef"] == pytest.approx(expected.coef.to_dict())


def test_remedies_are_spelt_as_flags(run):
    status, _, said = run("fit", "data.csv", "I(x > 0) ~ x", "--method", "irls")
    assert status == 2 and "firth() is --method firth" in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "absent.csv", "y ~ x"], "absent.csv"),
        (["compare", "data.csv", "y ~ prize"], "Did you mean 'price'"),
        (["compare", "data.csv", "y ~ x +"], "cannot be read"),
        (["compare", "data.csv", "y ~ x", "--event", "1"], "--family logistic"),
        (["compare", "data.csv", "y ~ x", "--seed", "-1"], "seed"),
        (["compare", "data.csv", "y ~ x", "--prior", "x=Gamma(1)"], "cannot be read"),
        (["compare", "data.csv", "y ~ x", "--report", "data.csv"], "overwrite"),
        (["compare", "data.csv", "y ~ x", "--report", "absent/r.html"], "folder"),
        (["compare", ".", "y ~ x"], "parquet"),
        (["fit", "data.csv", "y ~ x", "--method", "firth"], "--family logistic"),
        (["fit", "data.csv", "y ~ x", "--method", "ols", "--draws", "50"], "--draws"),
        (["predict", "data.csv", "data.csv"], "not a saved"),
    ],
)
def test_bad_input_exits_with_2_and_damages_nothing(run, tmp_path, arguments, message):
    (tmp_path / "old.html").write_text("old")
    report = ["--report", "old.html"] * (arguments[0] == "compare")
    status, output, errors = run(*arguments[:3], *report, *arguments[3:])
    assert (status, output) == (2, "") and message in errors
    assert (tmp_path / "old.html").read_text() == "old"


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_kept_columns_and_classes_are_copied_as_written(run, suffix):
    run("fit", "data.csv", "hit ~ x", "--method", "irls", "--save", "f.nc")
    ids = ["12345678901234567", "", "1.10", "NA", "-7"]
    new = pd.DataFrame({"id": ids, "x": [9, 9, None, -9, 9]})
    getattr(new, "to_" + suffix.replace("xlsx", "excel"))(f"new.{suffix}", index=False)
    lines = run("predict", "f.nc", f"new.{suffix}", "--keep", "id")[1].splitlines()[1:]
    assert [line.split(",")[0] for line in lines] == ids
    assert [line.split(",")[-1] for line in lines] == ["1", "1", "", "0", "1"]


def test_piped_output_is_unicode_under_a_windows_code_page(run, table, monkeypatch):
    table.assign(g=table.g.replace("b", "Łódź")).to_csv("data.csv", index=False)
    pipe = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    monkeypatch.setattr("sys.stdout", pipe)
    assert run("fit", "data.csv", "y ~ g", "--method", "ols", "--save", "f.nc")[0] == 0
    assert run("predict", "f.nc", "data.csv", "--keep", "g")[0] == 0
    assert pipe.buffer.getvalue().decode().count("\nŁódź,") == (table.g == "b").sum()
    assert pipe.encoding == "cp1252"


@pytest.mark.parametrize("folder", ["gl[1]", "gl?", "g*", "g::l", "gl[1]/year=1"])
def test_a_folder_is_no_pattern(run, table, tmp_path, folder):
    for name in ("gl1", folder):
        (tmp_path / name).mkdir(parents=True)
    table[:7].to_parquet(tmp_path / "gl1" / "a.parquet")
    for name, rows in [("a", table[:100]), ("b[1]", table[100:200]), ("b1", table[200:])]:
        (tmp_path / folder / f"{name}.parquet").write_bytes(rows.to_parquet())
    record = json.loads(run("fit", folder.split("/")[0], "y ~ x", "--method", "ols", "--json")[1])
    assert record["nobs"] == len(table)
    assert record["coef"] == pytest.approx(pr.LinearModel("y ~ x", table).ols().coef.to_dict())


def test_a_folder_from_polars_has_the_baseline_of_the_table(run, tmp_path):
    (tmp_path / "parts").mkdir()
    columns = {"y": [1.0, 2, 4, 3], "g": pl.Series(["b", "a", "b", "a"], dtype=pl.Categorical)}
    pl.DataFrame(columns).write_parquet("parts/0.parquet")
    assert "g[T.b]" in run("fit", "parts", "y ~ g", "--method", "ols")[1]


def test_label_rows(run, tmp_path):
    (tmp_path / "units.csv").write_text("y,x\nkg,cm\n1,0\n3,1\n5,2\n8,3\n")
    _, output, _ = run(
        "fit", "units.csv", "y ~ x", "--method", "ols", "--json", "--label-rows", "1"
    )
    assert json.loads(output)["coef"]["x"] == pytest.approx(2.3)
