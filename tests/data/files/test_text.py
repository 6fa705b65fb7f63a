"""Delimited text as people save it: encodings, numbers, headers and footers."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from probreg import LinearModel, read_data
from probreg.errors import DataError, ProbregWarning
from tests.data.files.support import CLEAN, ROWS, TABLE

SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "german": "town;x;n\nKöln;1,5;1.200\nBonn;-0,25;35\nKöln;;1.234.567\n",
    "french": "town;x;n\nKöln;1,5;1\u202f200\nBonn;\u22120,25;35\nKöln;;1 234 567\n",
    "swiss": "town;x;n\nKöln;1.5;1'200\nBonn;-0.25;35\nKöln;;1'234'567\n",
    "english": CLEAN.replace("1200", '"1,200"').replace("1234567", '"1,234,567"'),
    "indian": CLEAN.replace("1234567", '"12,34,567"'),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-le"),
    "decomposed accent": CLEAN.replace("ö", "o\u0308", 1),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Survey of towns\n\n" + CLEAN,
    "title with separators": "Survey,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-05-01\nBy,Ann\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("35\n", "35\n\n,,\n  \n") + ",,\n\n",
    "padding": CLEAN.replace(",", " ,\xa0"),
    "nul padding": CLEAN.replace("Bonn", "Bonn\0\0\0\0\0\0"),
    "padded quotes": CLEAN.replace("1.5", ' "1.5" '),
    "separator ends each line": CLEAN.replace("\n", ",\n"),
    "separator ends each row": CLEAN.replace("\n", ",\n").replace("n,\n", "n\n"),
    "separator ends the header": CLEAN.replace("n\n", "n,\n"),
    **{gap: CLEAN.replace(",,", f",{gap},") for gap in ["NA", "n/a", "#N/A", "None", "-", "."]},
    "utf-32": CLEAN.encode("utf-32"),
    "utf-32 big-endian": ("\ufeff" + CLEAN).encode("utf-32-be"),
    "write.table": '"town" "x" "n"\n"Köln" 1.5 1200\n"Bonn" -0.25 35\n"Köln" NA 1234567\n',
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_clean_table(read, content):
    assert_frame_equal(read(content), TABLE, check_exact=True, check_index_type=True)


def test_a_legacy_encoding_is_shown_and_can_be_named(read):
    with pytest.warns(ProbregWarning, match="'Köln'.*--encoding"):
        assert_frame_equal(read(CLEAN.encode("cp1252")), TABLE)
    assert read("town,x\nŁódź,1\n".encode("cp1250"), encoding="cp1250").town[0] == "Łódź"


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("stray", [[], ["oops"]])
def test_floats_are_rounded_as_python_rounds_them(read, mark, stray):
    rng = np.random.default_rng(0)
    cells = [f"{x:.20e}" for x in rng.normal(size=500) * 10.0 ** rng.integers(-200, 200, 500)]
    table = read("x;n\n" + "".join(f"{cell.replace('.', mark)};1\n" for cell in cells + stray))
    assert list(table.x) == [*map(float, cells), *stray]


def test_types(read):
    table = read("id,code,ok,maybe,none\n9007199254740993,007,TRUE,true,\n2,12,FALSE,NA,\n")
    assert list(map(str, table.dtypes)) == [
        "int64",
        str(TABLE.town.dtype),
        "bool",
        "boolean",
        "float64",
    ]
    assert list(table.iloc[0, :4]) == [9007199254740993, "007", True, True]


def test_a_stray_word_stays_among_real_numbers(read):
    table = read("x;n\n1,5;1\nbroken;2\n1.234,5;3\n;4\n")
    assert table.x.dtype == object
    assert list(table.x[:3]) == [1.5, "broken", 1234.5]
    assert np.isnan(table.x[3])


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("x\n1.5\n\n2\n", [1.5, 2]),
        ("x\n1,5\n2,25\n", [1.5, 2.25]),
        ("x\n1,5\n2\n3,75\n", [1.5, 2, 3.75]),
        ("x\nNew York\nBonn\n", ["New York", "Bonn"]),
        ("x,n\n1.234,1\n2.345,2\n", [1.234, 2.345]),
        ("x;n\n1.234;0,5\n2.345;2\n", [1234, 2345]),
        ("x;n\n1,234;0,5\n2,345;2\n", [1.234, 2.345]),
        ('x,n\n"1,234",0.5\n"2,345",2\n', [1234, 2345]),
        ("x;n, kg\n1,5;2,5\n3,5;4,5\n", [1.5, 3.5]),
        ('x,n\n"a,\nb",1\n5" pipe,2\n', ["a,\nb", '5" pipe']),
        ("x,n\nNone,1\nMild,2\n", ["None", "Mild"]),
        ("x,n\nAverage,1\nGood,2\nAverage,4\n", ["Average", "Good", "Average"]),
    ],
)
def test_values(read, content, values):
    assert list(read(content).x) == values


@pytest.mark.parametrize(("mark", "other"), [".,", ",."])
def test_an_ambiguous_number_needs_an_option(read, mark, other):
    content = f"x;n\n1{mark}234;1\n2{mark}345;2\n"
    with pytest.raises(DataError, match=r"line 2, column 'x'.*--decimal"):
        read(content)
    assert list(read(content, decimal=mark).x) == [1.234, 2.345]
    assert list(read(content, decimal=other).x) == [1234, 2345]
    assert list(read(content, thousands=mark).x) == [1234, 2345]


def test_doubtful_numbers_between_commas_are_pointed_out(read):
    with pytest.warns(ProbregWarning, match="read as 1234"):
        assert list(read('x,n\n"1,234",1\n5,2\n').x) == [1234, 5]
    with pytest.warns(ProbregWarning, match="'n' with decimal commas"):
        read('x,n\n0.5,"1,2"\n1.5,"1,3"\n')


@pytest.mark.parametrize(
    ("content", "word"), [("g,x\nNA,1\nEU,2\n", "NA"), ("g,x\nNone,1\nMild,None\n", "None")]
)
def test_a_gap_that_may_be_a_level_is_never_lost_silently(read, content, word):
    with pytest.warns(ProbregWarning, match="--na-values"):
        assert pd.isna(read(content).g[0])
    assert read(content, na_values="").g[0] == word
    assert pd.isna(read(content, na_values=word).g[0])


def test_na_values_add_to_the_usual_ones(read):
    table = read("g,x\nrefused,-99.0\nNA,NA\nmale,2\n", na_values=["refused", -99])
    assert table.isna().to_numpy().tolist() == [[True, True], [True, True], [False, False]]


def test_a_row_of_gaps_is_kept_and_a_row_of_separators_is_not(read):
    assert len(read("x,y\n1,2\nNA,NA\n,\n3,4\n")) == 3


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (",x\n0,5\n1,6\n", ["unnamed_1", "x"]),
        ("a,b,\n1,2,3\n4,5,6\n", ["a", "b", "unnamed_1"]),
        ("a,,\n1,2,3\n4,5,6\n", None),
        ("Sales\n\nland,2019,2020\nA,1,2\nB,3,4\n", ["land", "2019", "2020"]),
        ("Sales\nland,2019,2020\nA,1,2\nB,3,4\n", ["land", "2019", "2020"]),
    ],
)
def test_headers(read, content, names):
    if names is None:
        with pytest.warns(ProbregWarning, match="Line 2 .*header.*--skip-rows"):
            read(content)
        table = read(content, skip_rows=0)
    else:
        table = read(content)
    assert list(table) == (names or ["a", "unnamed_1", "unnamed_2"])
    assert len(table) == 2


def test_a_repeated_name_is_renamed_aloud(read):
    with pytest.warns(ProbregWarning, match="'x_3'"):
        assert list(read("x,x,x_2\n1,2,3\n")) == ["x", "x_3", "x_2"]


def test_a_title_as_wide_as_the_table_needs_skip_rows(read):
    content = "By,Ann\nx,y\n1,2\n3,5\n4,1\n"
    with pytest.warns(ProbregWarning, match="skip_rows=1"):
        read(content)
    assert read(content, skip_rows=1).to_dict("list") == {"x": [1, 3, 4], "y": [2, 5, 1]}


def test_spaces_separate_only_on_request(read):
    with pytest.warns(ProbregWarning, match="sep=' '"):
        read("x y\n1 2\n3 4\n")
    assert read(" x  y\n 1  2\n30 40\n", sep=" ").to_dict("list") == {"x": [1, 30], "y": [2, 40]}


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", 3),
        ("a,b,c\n1,2,3\n\n4,5,6,7\n6,7,8\n", 4),
        ("a,b\nr1,1,2\nr2,3,4\nr3,5,6\n", 2),
        ('a,b\n"two\nlines",1\n2,3\n4\n', 5),
        ('a,b\n1,x\n2,"y\n3,z\n4,w\n', 3),
        ('a,b\n1,"x\n2,y\n3,"z\n4,w\n', 2),
        ("a,b\n" + "1,2\n" * 500 + "1,2,3\n", 502),
    ],
    ids=["short", "long", "all long", "cut off", "open quote", "two open quotes", "late"],
)
def test_a_ragged_row_names_its_line(read, content, line):
    with pytest.raises(DataError, match=rf"[Ll]ine {line} of .*data\.csv"):
        read(content)


@pytest.mark.parametrize("footer", ["Total,1.25,1235802", "Source: census", "Source: census,,"])
def test_a_footer_is_left_out_aloud(read, footer):
    with pytest.warns(ProbregWarning, match="Line 6 .*left out"):
        assert_frame_equal(read(f"{CLEAN}\n{footer}\n"), TABLE)


@pytest.mark.parametrize(
    "note", ["Source:,TAMU,", "Source:,TAMU", "Notes,rounded,", "Updated:,2024"]
)
def test_a_note_of_two_cells_hides_no_total(read, workbook, note):
    with pytest.warns(ProbregWarning, match="left out"):
        assert_frame_equal(read(f"{CLEAN}Average,1.25,7\n{note}\n"), TABLE)
    rows = [*ROWS, ["Average", 1.25, 7], note.split(",")]
    with pytest.warns(ProbregWarning, match="left out"):
        assert_frame_equal(read_data(workbook(data=rows)), TABLE)


@pytest.mark.parametrize("rest", [",1.25,1235802\n", "Subtotal,1,2\nBonn,3,4\n"])
def test_a_possible_total_is_kept_aloud(read, rest):
    with pytest.warns(ProbregWarning, match="Line 5 .*total"):
        assert len(read(CLEAN + rest)) == 3 + rest.count("\n")


def test_codes_that_would_be_one_number_stay_apart(tmp_path):
    (tmp_path / "codes.csv").write_text("y,g\n1,250.1\n2,250.10\n3,V10\n4,250.1\n")
    assert read_data(tmp_path / "codes.csv").g.tolist() == ["250.1", "250.10", "V10", "250.1"]


@pytest.mark.parametrize("name", ["ΔT", "price €", "β", "éé"])
def test_a_few_letters_of_utf_8_are_enough(read, name):
    assert read(f"x,{name}\n0.5,éé\n1.5,é\n").to_dict("list") == {
        "x": [0.5, 1.5],
        name: ["éé", "é"],
    }


def test_the_whole_file_decides_the_encoding(read):
    content = "x,g\n" + "1,abcdefgh\n" * 30_000 + "2,café\n"
    assert read(content).g.iloc[-1] == "café"
    with pytest.warns(ProbregWarning, match="'café'"):
        assert read(content.encode("cp1252")).g.iloc[-1] == "café"


@pytest.mark.parametrize(
    "gap",
    ["#DIV/0!", "#VALUE!", "#NAME?", "#REF!", "#NUM!", "#NULL!", "#SPILL!", "#WERT!", "#¡VALOR!",
     "#ЗНАЧ!", "#NV", "Err:502", ".a", ".z", ".R", "._"],
)  # fmt: skip
def test_errors_and_missing_codes_are_gaps(read, gap):
    table = read(f"x,g\n3,#1\n{gap},{gap}\n{gap},#fun!\n{gap},b\n11,b\n")
    assert_frame_equal(table[["x"]], pd.DataFrame({"x": [3, np.nan, np.nan, np.nan, 11]}))
    assert list(table.g.isna()) == [False, True, False, False, False]


def test_a_suffix_among_others_is_no_missing_code(read):
    assert list(read("x,g\n1,.c\n2,.py\n").g) == [".c", ".py"]


def test_ticked_choices_stay_text(read):
    content = 'y,q\n5,1\n6,"1,2"\n7,"2,10"\n8,1\n9,3\n'
    with pytest.warns(ProbregWarning, match="'q'.*choices.*--decimal"):
        assert list(read(content).q) == ["1", "1,2", "2,10", "1", "3"]
    assert list(read(content, decimal=".").q) == ["1", "1,2", "2,10", "1", "3"]
    assert list(read(content, decimal=",").q) == [1, 1.2, 2.1, 1, 3]
    assert list(read(content.replace("2,10", "1,2,3")).q) == ["1", "1,2", "1,2,3", "1", "3"]


def test_decimal_commas_are_choices_only_while_nothing_rules_that_out(read):
    assert list(read('y,q\n"0,05","1,2"\n"2,2",3\n').q) == [1.2, 3]
    with pytest.warns(ProbregWarning, match="read as numbers"):
        assert list(read('y,q\n1,"3,1"\n2,3\n').q) == [3.1, 3]
    with pytest.warns(ProbregWarning, match="read as numbers"):
        assert list(read("y\tq\n1\t1,5\n2\t3\n").q) == [1.5, 3]


@pytest.mark.parametrize(
    ("labels", "count"),
    [
        ('Town,"How far,\nin km?",Size\n' + ",".join(['"{""ImportId"":""QID1""}"'] * 3), 2),
        (",Response,Open-Ended Response", 1),
        (",Response,Other (please specify)", 1),
        ("Response,Response,Response", 1),
    ],
)
def test_a_surveys_labels_are_left_out_aloud(read, labels, count):
    content = CLEAN.replace("\n", f"\n{labels}\n", 1)
    with pytest.warns(ProbregWarning, match=f"label_rows={count}"):
        assert_frame_equal(read(content, keep_empty_rows=True), TABLE)
    assert_frame_equal(read(content, label_rows=count), TABLE)
    assert len(read(content, label_rows=0, as_text=True)) == 3 + count


def test_other_labels_need_the_option(read, workbook):
    rows = [ROWS[0], ["name", "km", "people"], *ROWS[1:]]
    with pytest.warns(ProbregWarning, match="'km'.*label_rows=1"):
        assert len(read_data(workbook(data=rows))) == 4
    assert_frame_equal(read_data(workbook(data=rows), label_rows=1), TABLE)
    assert list(read("id,g\n1,Response\n2,Relapse\n").g) == ["Response", "Relapse"]


@pytest.mark.parametrize(("sep", "quote"), [(" ", '"'), (",", '"'), ("\t", "")])
def test_rs_write_table_names_its_rows_but_not_their_column(read, sep, quote):
    content = '"y" "x"\n"1" 1 0\n"2" 3 1\n"3" 5 2\n"4" 8 3\n'
    table = read(content.replace(" ", sep).replace('"', quote))
    assert list(table) == ["unnamed_1", "y", "x"]
    assert LinearModel("y ~ x", table).ols().coef["x"] == pytest.approx(2.3)


def test_row_names_that_may_be_whole_parts_are_pointed_out(read):
    with pytest.warns(ProbregWarning, match="a field short"):
        assert list(read("y,x\n1,5,2\n2,5,3\n").x) == [2, 3]


@pytest.mark.parametrize(
    ("content", "gaps"),
    [("x,y\n1,2\n\n,\n3,4\n,\n", [1, 3]), ("x\n1\n\n3\n\n", [1]), ('x\n1\n3\n""\n', [2])],
)
def test_empty_rows_are_kept_on_request(read, content, gaps):
    assert list(np.flatnonzero(read(content, keep_empty_rows=True).x.isna())) == gaps


def test_ticked_choices_between_tabs_stay_text_beside_decimal_points(read):
    with pytest.warns(ProbregWarning, match="read as text"):
        assert list(read("y\tq\n0.5\t1\n1.5\t1,2\n2.5\t2,3\n").q) == ["1", "1,2", "2,3"]


@pytest.mark.parametrize("code", [-9, -9.0, "-9.0"])
def test_a_missing_code_may_be_given_as_a_float(tmp_path, code):
    pd.DataFrame({"age": [30, -9]}).to_stata(tmp_path / "data.dta", write_index=False)
    table = read_data(tmp_path / "data.dta", na_values=code)
    assert_frame_equal(table, pd.DataFrame({"age": [30, np.nan]}))
