"""A large file is read by Arrow, or cell by cell, to the same table with the same warnings."""

import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import probreg as pr
from probreg.data.files import clean
from probreg.data.files.options import Options

ROWS = 300


def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "site": rng.choice(["north", "s\u00fcd", "a, b"], ROWS),
            "x": rng.normal(size=ROWS),
            "n": rng.integers(-5, 50, ROWS),
            "gaps": np.where(rng.random(ROWS) < 0.2, np.nan, rng.random(ROWS).round(3)),
            "flag": rng.random(ROWS) < 0.5,
            "day": "2024-01-02",
        }
    )


def late(column, cell):
    """Past the rows that decide the types."""
    changed = table().astype(object)
    changed.loc[ROWS - 5, column] = cell
    return changed.to_csv(index=False)


PLAIN = table().to_csv(index=False)
CLEAN = {
    "plain": PLAIN,
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "tabs, with row names": table().to_csv(sep="\t", na_rep="NA"),
    "a gap among whole numbers": late("n", "NA"),
    "a fraction among whole numbers": late("n", 1.5),
    "whole numbers with points": table().astype({"n": float}).to_csv(index=False),
    "padding": late("site", " north "),
    "times of day": table().assign(day="05 Jan 08:00").to_csv(index=False),
    "signs and powers": late("n", "+1E3"),
    "a subtotal": late("site", "Total"),
}
UNCLEAN = {
    "a word among whole numbers": late("n", "many"),
    "a code": late("n", "007"),
    "a code among fractions": late("x", "042"),
    "a quoted code": late("x", "042").replace(",042,", ',"042",'),
    "a long ID": late("n", "12345678901234567"),
    "title": "Results,,,,,\n" + PLAIN,
    "no header": table().to_csv(index=False, header=False),
    "units": PLAIN.replace("\n", "\nname,mm,count,kg,,\n", 1),
    "total": PLAIN + "Total,1.5,3,0.5,,\n",
    "note": PLAIN + "Source: a survey\n",
    "empty row": PLAIN + ",,,,,\n" + PLAIN.partition("\n")[2],
    "ragged": PLAIN + "a,1.5,3,0.5,True,2024-01-02,9\n",
    "open quote": PLAIN.replace("north", '"north', 1),
    "line break": late("site", "two\nlines"),
    "a word among fractions": late("x", "n/a"),
    "a decimal comma": late("n", "1,5"),
    "semicolons": table().to_csv(index=False, sep=";", decimal=","),
}


def outcome(path):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            return pr.read_data(path), {str(each.message) for each in caught}
        except pr.DataError as error:
            return pd.DataFrame(), {str(error)}


@pytest.mark.parametrize("name", [*CLEAN, *UNCLEAN])
@pytest.mark.filterwarnings("ignore::probreg.ProbregWarning")
def test_both_routes_read_alike(name, tmp_path, monkeypatch):
    (path := tmp_path / "data.csv").write_bytes((CLEAN | UNCLEAN)[name].encode())
    slow, said = outcome(path)
    monkeypatch.setattr(clean, "_LARGE", 0)
    monkeypatch.setattr(clean, "_HEAD", 2000)
    fast, said_too = outcome(path)
    assert_frame_equal(fast, slow, check_exact=True)
    assert said == said_too
    assert (clean.read_clean(path.read_bytes(), Options(file="")) is not None) == (name in CLEAN)
