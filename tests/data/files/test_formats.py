"""Archives, workbooks, Parquet, and the files of statistics packages."""

import bz2
import gzip
import lzma
import re
import tarfile
import zipfile
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from probreg import LinearModel, read_data
from probreg.errors import DataError, OptionError, ProbregWarning
from tests.data.files.support import CLEAN, ROWS, TABLE


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed_text(read, suffix, module):
    packed = module.compress(CLEAN.encode())
    assert_frame_equal(read(packed, f"data.csv.{suffix}"), TABLE)
    with pytest.raises(DataError, match=r"data\.csv.*complete"):
        read(packed[:-12], f"data.csv.{suffix}")


def test_zip_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("data.csv", CLEAN)
    assert_frame_equal(read_data(tmp_path / "data.zip"), TABLE)


def test_workbook_with_a_title_a_margin_and_a_total(workbook):
    rows = [["Survey"], [], *ROWS[:2], [], *ROWS[2:], ["Total", 1.25, 1235802]]
    with pytest.warns(ProbregWarning, match="Line 8 .*left out"):
        assert_frame_equal(read_data(workbook(data=[[None, *row] for row in rows])), TABLE)


def test_workbook_cells_keep_their_meaning(workbook):
    day = datetime(2024, 5, 1)
    rows = [["g", "x", "day", "ok"], ["a", 1.234, day, True], [None, " 2,5", None, False]]
    table = read_data(workbook(data=rows, merge="A2:A3"))
    assert list(table.g) == ["a", "a"]
    assert list(table.x) == [1.234, 2.5]
    assert table.day[0] == day
    assert table.ok.dtype == bool


def test_several_sheets_need_a_choice(workbook):
    path = workbook(notes=[["Read me"]], data=ROWS)
    with pytest.raises(DataError, match=r"'notes', 'data'.*--sheet"):
        read_data(path)
    with pytest.raises(OptionError, match=r"'dta'.*'data'"):
        read_data(path, sheet="dta")
    with pytest.raises(DataError, match="empty"):
        read_data(path, sheet=0)
    for sheet in ["data", 2, "2"]:
        assert_frame_equal(read_data(path, sheet=sheet), TABLE)


def test_parquet(tmp_path):
    stored = TABLE.assign(town=TABLE.town + " ", x=[Decimal("1.5"), Decimal("-0.25"), None])
    stored.set_index("town").to_parquet(tmp_path / "data.parquet")
    assert_frame_equal(read_data(tmp_path / "data.parquet"), TABLE)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("data.csv", "", "empty"),
        ("data.csv", "\n,,\n", "empty"),
        ("data.csv", "x,y\n", "no rows"),
        ("data.csv", bytes(range(256)), "binary"),
        ("data.csv", gzip.compress(CLEAN.encode(), mtime=0), "binary"),
        ("data.xlsx", CLEAN, "workbook"),
        ("data.parquet", CLEAN, "Parquet"),
    ],
    ids=["empty", "blank", "header", "bytes", "misnamed archive", "workbook", "parquet"],
)
def test_an_unreadable_file_is_named(read, name, content, cause):
    with pytest.raises(DataError, match=f"{re.escape(name)}'.*{cause}"):
        read(content, name)


def test_a_path_that_is_no_file(tmp_path):
    with pytest.raises(DataError, match=r"no file .*absent\.csv"):
        read_data(tmp_path / "absent.csv")
    with pytest.raises(DataError, match="is a folder"):
        read_data(tmp_path)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("data.csv", {"sep": ";;"}),
        ("data.csv", {"decimal": ";"}),
        ("data.csv", {"thousands": ",", "decimal": ","}),
        ("data.csv", {"encoding": "klingon"}),
        ("data.csv", {"encoding": "ascii"}),
        ("data.csv", {"skip_rows": -1}),
        ("data.csv", {"na_values": {"x": 1}}),
        ("data.csv", {"sheet": 0}),
        ("data.csv", {"label_rows": -1}),
        ("data.dta", {"label_rows": 1}),
        ("data.xlsx", {"sep": ";"}),
        ("data.parquet", {"na_values": "-"}),
    ],
)
def test_an_option_is_honoured_or_refused(read, name, options):
    with pytest.raises(OptionError, match="--" + next(iter(options)).replace("_", "-")) as caught:
        read(CLEAN, name, **options)
    assert name in str(caught.value)


@pytest.mark.parametrize("name", ["d[1].csv", "d[1].parquet"])
def test_a_path_is_no_pattern(tmp_path, name):
    for file, table in [(name, TABLE), (name.replace("[1]", "1"), TABLE[:1])]:
        (table.to_csv if "csv" in name else table.to_parquet)(tmp_path / file, index=False)
    assert_frame_equal(read_data(tmp_path / name), TABLE)


def test_archives(read, tmp_path, workbook):
    with zipfile.ZipFile(tmp_path / "finder.zip", "w") as archive:
        archive.writestr("study/", "")
        archive.write(workbook(data=ROWS), "study/data[1].xlsx")
        archive.writestr("study/.DS_Store", b"\0\0\0\1Bud1")
        archive.writestr("__MACOSX/study/._data[1].xlsx", b"\0\5\x16\7")
    assert_frame_equal(read_data(tmp_path / "finder.zip"), TABLE)
    with zipfile.ZipFile(tmp_path / "finder.zip", "a") as archive:
        archive.writestr("more.csv", CLEAN)
    with pytest.raises(DataError, match=r"more\.csv.*Unpack"):
        read_data(tmp_path / "finder.zip")

    read(CLEAN)
    with tarfile.open(tmp_path / "data.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "data.csv", "data.csv")
    assert_frame_equal(read_data(tmp_path / "data.tar.gz"), TABLE)


def test_merged_cells_of_an_ods_file(tmp_path):
    def cell(text, more=""):
        kind = f'office:value-type="string" office:string-value="{text}"'
        return f"<table:table-cell {kind} {more}/>"

    def row(*cells, more=""):
        margin = '<table:table-cell table:number-columns-repeated="2"/>'
        return f"<table:table-row {more}>{margin}{''.join(cells)}</table:table-row>"

    rows = [
        row(more='table:number-rows-repeated="3"'),
        row(cell("x"), cell("g")),
        row(cell(1), cell("a", 'table:number-rows-spanned="2"')),
        row(cell(2), "<table:covered-table-cell/>"),
        row(cell(3)),
    ]
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    with zipfile.ZipFile(tmp_path / "data.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:document-content xmlns:office="{urn}:office:1.0" xmlns:table="{urn}:table:1.0">'
            f'<table:table table:name="data">{"".join(rows)}</table:table></office:document-content>',
        )
    expected = pd.DataFrame({"x": [1, 2, 3], "g": ["a", "a", np.nan]})
    assert_frame_equal(read_data(tmp_path / "data.ods"), expected)


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_categories_keep_only_an_order_that_was_chosen(tmp_path, suffix):
    path, levels = tmp_path / f"data.{suffix}", ["low", "mid", "high"]
    columns = {"y": [1.0, 2, 4, 3], "g": ["mid", "low", "high", "low"]}
    for kind, slopes in [(pl.Categorical, ["low", "mid"]), (pl.Enum(levels), ["mid", "high"])]:
        table = pl.DataFrame(columns, schema_overrides={"g": kind})
        (table.write_parquet if suffix == "parquet" else table.write_ipc)(path)
        assert LinearModel("y ~ g", read_data(path)).terms[1:] == [f"g[T.{s}]" for s in slopes]
    table = pd.DataFrame(columns).astype({"g": pd.CategoricalDtype(levels)})
    getattr(table, f"to_{suffix}")(path)
    assert_frame_equal(read_data(path), table)


@pytest.mark.parametrize("suffix", ["dta", "sav", "zsav", "por", "xpt"])
def test_files_of_statistics_packages(tmp_path, suffix):
    table = pd.DataFrame({"G": ["a", "b", np.nan], "X": [1.5, np.nan, -0.25]})
    writer = {"zsav": "sav", "xpt": "xport"}.get(suffix, suffix)
    settings = {"compress": True} if suffix == "zsav" else {}
    getattr(pyreadstat, f"write_{writer}")(table, str(tmp_path / f"data.{suffix}"), **settings)
    assert_frame_equal(read_data(tmp_path / f"data.{suffix}"), table)


def test_statas_labels_and_missing_codes(tmp_path):
    table = pd.DataFrame({"dose": [2, 1, "a", 2], "x": [1.5, "b", 2.5, 3.5]})
    pyreadstat.write_dta(
        table,
        str(tmp_path / "data.dta"),
        variable_value_labels={"dose": {1: "low", 2: "high", "a": "refused"}},
        missing_user_values={"dose": ["a"], "x": ["b"]},
    )
    dose = pd.Categorical(["high", "low", None, "high"], ["low", "high"])
    expected = pd.DataFrame({"dose": dose, "x": [1.5, np.nan, 2.5, 3.5]})
    assert_frame_equal(read_data(tmp_path / "data.dta"), expected)


def test_spsss_labels_and_missing_codes(tmp_path):
    path = str(tmp_path / "data.sav")
    labels = {"g": {1: "same", 2: "same", 9: "no answer"}, "age": {-1: "not asked", 99: "Refused"}}
    table = pd.DataFrame({"g": [1, 2, 9, 1], "age": [30, -1, 99, 41]})
    missing = {"g": [9], "age": [{"lo": -9, "hi": -1}]}
    pyreadstat.write_sav(table, path, variable_value_labels=labels, missing_ranges=missing)
    with pytest.warns(ProbregWarning, match="age: 99 = Refused.*--na-values"):
        assert read_data(path).age[2] == 99
    g = pd.Categorical(["same (1)", "same (2)", None, "same (1)"])
    for gap in [99, "Refused"]:
        expected = pd.DataFrame({"g": g, "age": [30, np.nan, np.nan, 41]})
        assert_frame_equal(read_data(path, na_values=gap), expected)
