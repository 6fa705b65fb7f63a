"""Nothing that a stored format holds is changed or dropped in silence, and its advice works."""

import ast
import gzip
import io
import pickle
import re
import struct
from datetime import date, time
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import probreg as pr
from tests.data.files.support import TABLE

FROM_R = Path(__file__).with_name("from_r")
HOURS = np.array([6, 30, -1.5, 24, 1500.25])
LONG_IDS = [2**53, 2**53 + 1, None]


def written(path, table, **settings):
    writer = {".zsav": "sav", ".xpt": "xport"}.get(path.suffix, path.suffix[1:])
    getattr(pyreadstat, f"write_{writer}")(table, str(path), **settings)
    return path


def advised(name, message):
    """The option that a message quotes."""
    return {name: ast.literal_eval(re.findall(rf"\b{name}=('[^']*')", str(message))[-1])}


def refusal(path, **options):
    with pytest.raises(pr.ProbregError) as caught:
        pr.read_data(path, **options)
    return str(caught.value)


def days(table, name):
    """A column as a formula reads it, from a fit whose line is known."""
    line = pd.DataFrame({name: pd.to_timedelta([0, 0, 99, 99], unit="D"), "y": [-1, 1, 98, 100]})
    return pr.LinearModel(f"y ~ days({name})", line).ols().predict(table).estimate


@pytest.mark.parametrize("suffix", ["sav", "zsav", "por"])
def test_weight_by_is_named_and_its_advice_weights_the_fit(tmp_path, suffix):
    table = pd.DataFrame({"Y": [1.0, 2, 6], "NOTE": ["a" * 20] * 3, "N": [1.0, 2, 5], "Z": 0.0})
    settings = {"column_labels": ["The response", "Notes", None, None]}
    if suffix != "por":
        settings |= {
            "missing_ranges": {"Y": [{"lo": -9, "hi": -1}, 99]},
            "compress": suffix == "zsav",
        }
    path = written(tmp_path / f"data.{suffix}", table, **settings)
    assert_frame_equal(pr.read_data(path), table)

    raw = path.read_bytes()
    if suffix == "por":
        text = re.sub(rb"(44/5\w+/)", rb"\g<1>61/N", raw.replace(b"\r\n", b""), count=1)
        path.write_bytes(
            b"".join(text[i : i + 80].ljust(80, b"Z") + b"\r\n" for i in range(0, len(text), 80))
        )
    else:  # 20 letters take three records of eight
        path.write_bytes(raw[:76] + struct.pack("<i", 5) + raw[80:])
    with pytest.warns(pr.ProbregWarning, match="WEIGHT BY N ") as caught:
        data = pr.read_data(path)
    counted = pr.LinearModel("Y ~ 1", data, **advised("frequencies", caught[0].message)).ols()
    surveyed = pr.LinearModel("Y ~ 1", data).ols(**advised("weights", caught[0].message))
    assert_allclose([counted.coef, surveyed.coef], 35 / 8)


def test_weight_by_after_a_text_of_several_segments(tmp_path):
    table = pd.DataFrame({"essay": ["a" * 600], "x": 1.0, "design_weight": 2.0})
    raw = written(tmp_path / "data.sav", table).read_bytes()
    last = raw[64 + 4 : 64 + 8]  # the number of records in a row
    (tmp_path / "data.sav").write_bytes(raw[:76] + last + raw[80:])
    with pytest.warns(pr.ProbregWarning, match="WEIGHT BY design_weight "):
        pr.read_data(tmp_path / "data.sav")


@pytest.mark.parametrize(
    ("suffix", "form", "per_hour"),
    [
        ("sav", "TIME8", 3600), ("sav", "DTIME11", 3600), ("por", "TIME8", 3600),
        ("xpt", "TIME8.", 3600), ("xpt", "HHMM5.", 3600), ("dta", "%tcHH:MM:SS", 3_600_000),
    ],
)  # fmt: skip
def test_durations_keep_their_days_and_their_sign(tmp_path, suffix, form, per_hour):
    table = pd.DataFrame({"T": [*HOURS, np.nan], "CLOCK": 6.5, "X": 1 / per_hour}) * per_hour
    formats = {"T": form, "CLOCK": form}
    data = pr.read_data(written(tmp_path / f"data.{suffix}", table, variable_format=formats))
    assert_allclose(data["T"] / pd.Timedelta(hours=1), [*HOURS, np.nan])
    assert_allclose(days(data[:-1], "T"), HOURS / 24)
    assert set(data.CLOCK) == {time(6, 30)}


@pytest.mark.parametrize("form", ["h:mm", "[h]:mm:ss"])
def test_a_workbooks_durations_keep_their_days(tmp_path, form):
    book, hours = openpyxl.Workbook(), np.abs(HOURS)
    book.active.append(["t"])
    for row, hour in enumerate(hours, 2):
        book.active.cell(row, 1, hour / 24).number_format = form
    book.save(tmp_path / "data.xlsx")
    assert_allclose(days(pr.read_data(tmp_path / "data.xlsx"), "t"), hours / 24)


@pytest.mark.parametrize(
    ("suffix", "form", "start", "per_day"),
    [("sav", "DATE11", (1582, 10, 14), 86_400), ("xpt", "DATE9.", (1960, 1, 1), 1)],
)
def test_a_date_keeps_the_hours_that_its_format_hides(tmp_path, suffix, form, start, per_day):
    dates = [date(2024, 5, 1), date(1950, 1, 2)]
    whole = np.array([(each - date(*start)).days for each in dates], float)
    table = pd.DataFrame({"A": whole, "B": whole + 0.25}) * per_day
    path = written(tmp_path / f"data.{suffix}", table, variable_format={"A": form, "B": form})
    data = pr.read_data(path)
    assert list(data.A) == dates
    assert list(data.B) == list(pd.to_datetime(["2024-05-01 06:00", "1950-01-02 06:00"]))


def test_a_transport_file_of_two_tables(tmp_path):
    tables = {"DM": pd.DataFrame({"X": [1.0, 2]}), "AE": pd.DataFrame({"Y": [3.0], "Z": 4.0})}
    path = tmp_path / "data.xpt"
    for version in (5, 8):
        first, second = (
            written(path, table, table_name=name, file_format_version=version).read_bytes()
            for name, table in tables.items()
        )
        path.write_bytes(first + second[240:])  # without the library's header
        assert_frame_equal(pr.read_data(path, **advised("sheet", refusal(path))), tables["DM"])
        assert_frame_equal(pr.read_data(path, sheet="AE"), tables["AE"])


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("latin-1", "Köln"), ("latin_1", "Köln"), ("cp1250", "Łódź"), ("iso8859_2", "Łódź"),
        ("mac_roman", "Köln"), ("utf_8", "Łó"), ("euc_jp", "東京"), ("shift_jis", "東京"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("suffix", ["dta", "sav", "xpt"])
def test_pythons_names_for_encodings(tmp_path, suffix, encoding, word):
    settings = {"version": 13} if suffix == "dta" else {}
    path = written(tmp_path / f"data.{suffix}", pd.DataFrame({"T": ["QQQQ"]}), **settings)
    path.write_bytes(path.read_bytes().replace(b"QQQQ", word.encode(encoding)))
    assert pr.read_data(path, encoding=encoding)["T"][0] == word


@pytest.mark.parametrize("suffix", ["dta", "sav", "xpt"])
def test_the_advice_for_a_wrong_encoding(tmp_path, suffix):
    path = written(tmp_path / f"data.{suffix}", pd.DataFrame({"T": ["QQQQ"]}))
    path.write_bytes(path.read_bytes().replace(b"QQQQ", "Köln".encode("latin-1")))
    for options in ({}, {"encoding": "klingon"}):
        assert pr.read_data(path, **advised("encoding", refusal(path, **options)))["T"][0] == "Köln"


def test_a_portable_file_has_no_encoding(tmp_path):
    path = written(tmp_path / "data.por", pd.DataFrame({"T": ["QQQQ"]}))
    assert "does not apply" in refusal(path, encoding="cp1250")
    path.write_bytes(path.read_bytes().replace(b"QQQQ", "Köln".encode("latin-1")))
    with pytest.warns(pr.ProbregWarning, match="'T' had letters"):
        pr.read_data(path)


@pytest.mark.parametrize("kind", ["int64", "decimal", "text", "longer text"])
def test_long_ids_stay_apart(tmp_path, kind):
    ids = [n and n + 10**20 for n in LONG_IDS] if kind == "longer text" else LONG_IDS
    if "text" in kind:
        (path := tmp_path / "data.csv").write_text(
            "id,x\n" + "".join(f"{n or ''},1\n" for n in ids)
        )
    else:
        cells = [n and Decimal(n) for n in ids] if kind == "decimal" else ids
        pq.write_table(pa.table({"id": cells}), path := tmp_path / "data.parquet")
    assert [int(cell) for cell in pr.read_data(path).id.dropna()] == ids[:2]


def test_every_kind_of_column_from_r():
    data = pr.read_data(FROM_R / "kinds.rds")
    moments = ["2024-05-01 12:30+09:00", None, "1960-01-01 00:00+09:00"]
    expected = {
        "number": [1.5, None, -0.25],
        "whole": [3, None, 1],
        "row": [1, 2, 3],
        "flag": [True, None, False],
        "town": ["Köln", None, "NA"],
        "latin": ["é", "b", "c"],
        "dose": ["high", None, "low"],
        "grade": ["b", "a", "b"],
        "gap": ["u", None, "v"],
        "day": [pd.Timestamp("2024-05-01"), None, pd.Timestamp("9999-12-31")],
        "moment": [each and pd.Timestamp(each) for each in moments],
        "wait": [pd.Timedelta(hours=30), None, pd.Timedelta(hours=-1.5)],
        "id": [2**53 + 1, None, 2**53],
        "scaled": [-1, 0, 1],
        "sorted": [1, 2, 3],
        "code": ["1e+05", None, "7"],
        "share": ["0.3", None, "1e+05"],
        "answer": ["yes", None, "no"],
    }
    assert {n: [None if pd.isna(c) else c for c in data[n]] for n in data} == expected
    assert list(data.dose.cat.categories) == ["low", "high"] and not data.dose.cat.ordered
    assert list(data.grade.cat.categories) == ["b", "a"] and data.grade.cat.ordered
    assert pr.read_data(FROM_R / "kinds.rds", na_values=[3, "low"]).count()[
        ["row", "dose"]
    ].tolist() == [2, 1]
    assert pr.read_data(FROM_R / "kinds.rds", as_text=True).id.tolist() == [
        str(2**53 + 1),
        "",
        str(2**53),
    ]


def test_a_workspace_of_r():
    path = FROM_R / "workspace.RData"
    with pytest.warns(pr.ProbregWarning) as caught:
        first = pr.read_data(path, **advised("sheet", refusal(path)))
    assert first.to_dict("list") == {"unnamed_1": ["a", "b"], "x": [1, 2], "x_2": [3, 4]}
    assert "'both'" in str(caught[-1].message)
    assert pr.read_data(path, sheet="second").y.tolist() == [5, 6]
    assert "as.data.frame" in refusal(FROM_R / "vector.rds")


def test_the_encoding_of_an_old_r_file():
    path = FROM_R / "cp1250.rds"
    assert len(pr.read_data(path, **advised("encoding", refusal(path)))) == 1
    assert pr.read_data(path, encoding="cp1250").town[0] == "Łódź"


@pytest.mark.parametrize("suffix", ["parquet", "feather", "xlsx", "dta", "sav", "xpt", "gz", "rds"])
@pytest.mark.parametrize("options", [{}, {"encoding": "latin-1"}])
def test_a_misnamed_file_is_told_its_extension(tmp_path, suffix, options):
    path = tmp_path / f"data.{suffix}"
    if suffix in ("dta", "sav", "xpt"):
        written(path, TABLE)
    elif suffix == "gz":
        path.write_bytes(gzip.compress(b"x\n1\n2\n3\n"))
    elif suffix == "rds":
        path.write_bytes((FROM_R / "kinds.rds").read_bytes())
    else:
        getattr(TABLE, f"to_{suffix.replace('xlsx', 'excel')}")(path)
    message = refusal(path.rename(tmp_path / "data.dat"), **options)
    assert f".{suffix}" in message and "encoding=" not in message
    assert len(pr.read_data((tmp_path / "data.dat").rename(path))) == 3


@pytest.mark.parametrize("kind", ["pickle", "ORC", "NumPy"])
def test_another_binary_format_is_named_with_a_call_that_loads_it(tmp_path, kind):
    path, table, content = tmp_path / "data.bin", TABLE[["n"]], io.BytesIO()
    save = {"pickle": lambda f: pickle.dump(table, f), "ORC": table.to_orc}
    save.get(kind, lambda f: np.save(f, table))(content)
    path.write_bytes(content.getvalue())
    message = refusal(path)
    assert kind in message
    call = re.search(r"[\w.]+\(path\)", message)[0]
    assert_allclose(eval(call, {"pandas": pd, "numpy": np, "path": path}), table)


def test_an_encoding_is_advised_only_if_it_reads_the_file(tmp_path):
    path = tmp_path / "data.csv"
    for word, encoding in [("Žďár šťáva", "cp1250"), ("東京の　データ、です", "shift_jis")]:
        path.write_bytes(f"t,x\n{word},1\n{word},2\n".encode(encoding))
        assert pr.read_data(path, **advised("encoding", refusal(path))).t[0] == word
    path.write_bytes(bytes(range(256)) * 4)
    assert "encoding=" not in refusal(path)
