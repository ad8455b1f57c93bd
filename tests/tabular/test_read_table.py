"""`read_table` gives one frame however the table was saved, or says what is wrong with it."""

import csv
import datetime
import gzip
import io
import re
import subprocess
import sys
import unicodedata

import numpy as np
import pandas as pd
import pytest

from course_utils import datasets
from course_utils.locations import bundled_root
from course_utils.tabular import TableError, read_table, reading

NAN = np.nan
CLEAN = """\
name,city,code,born,height,smoker,visits
Zoë,"Köln, Süd",00123,2020-03-14,1.72,true,3
René,Genève,04567,2019-11-02,1.805,false,1500
Ana María,"a ""big"" one; far",10001,2021-01-30,,true,-7
"""
ROWS = list(csv.reader(io.StringIO(CLEAN)))
EXPECTED = pd.DataFrame(
    {
        "name": ["Zoë", "René", "Ana María"],
        "city": ["Köln, Süd", "Genève", 'a "big" one; far'],
        "code": ["00123", "04567", "10001"],
        "born": np.array(["2020-03-14", "2019-11-02", "2021-01-30"], "datetime64[us]"),
        "height": [1.72, 1.805, NAN],
        "smoker": [True, False, True],
        "visits": [3, 1500, -7],
    }
)


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


def workbook(*, merge=None, **sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


SEMICOLONS = written(ROWS, delimiter=";")
SAVED_AS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1500", "1.500"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1500", "1\u202f500"),
    "thousands commas": CLEAN.replace("1500", '"1,500"'),
    "quoted decimal commas": written([[cell.replace(".", ",") for cell in row] for row in ROWS]),
    "tabs": written(ROWS, delimiter="\t"),
    "bars": written(ROWS, delimiter="|"),
    "all quoted": written(ROWS, quoting=csv.QUOTE_ALL),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Excel's Unicode Text": CLEAN.encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "split accents": unicodedata.normalize("NFD", CLEAN),
    "no-break space": CLEAN.replace("Ana María", "Ana\xa0María"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,,,,\n,,\n"),
    "title": "Patients\n" + CLEAN,
    "padded title": "Patients,,,,,,\n,,,,,,\n" + CLEAN,
    "title with commas": "Patients, by age, sex, town, 2024\n" + CLEAN,
    "title with commas, over semicolons": "A, b, c\n" + SEMICOLONS.replace(".", ","),
    "many notes": "# a note\n" * 9 + "Exported,2024\n" + CLEAN,
    "group names": "Who,,,,Health,,\n" + CLEAN,
    "hint to Excel": "sep=;\n" + SEMICOLONS,
    "spaces": written([[f" {cell} " for cell in row] for row in ROWS]),
    "spaces outside quotes": written(ROWS, quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "separator at each end": CLEAN.replace("\n", ",\n"),
    "separator after the header": CLEAN.replace("\n", ",\n", 1),
    "separator after the rows": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "empty first column": written([["", *row] for row in ROWS]),
    "year first with slashes": re.sub(r"(\d+)-(\d+)-", r"\1/\2/", CLEAN),
    "month names": CLEAN.replace("2020-03-14", "14 Mar 2020")
    .replace("2019-11-02", "2 Nov 2019")
    .replace("2021-01-30", "30 Jan 2021"),
    "capital booleans": CLEAN.replace("true", "TRUE"),
    "exponent": CLEAN.replace("1.72", "1.72E+00"),
    "point zero": CLEAN.replace("1500", "1500.0"),
    "minus sign": CLEAN.replace("-7", "−7"),
    "accountant's minus": CLEAN.replace("-7", "(7)"),
    "trailing minus": CLEAN.replace("-7", "7-"),
    "comment with commas": "# a, b, c, d, e, f, g\n" + CLEAN,
    "single quotes": written(ROWS, quotechar="'", quoting=csv.QUOTE_ALL),
    "spaces for separators": written(ROWS, delimiter=" ", quoting=csv.QUOTE_ALL),
    "compact timestamps": re.sub(r"(\d+)-(\d+)-(\d+)", r"\1\2\3T000000", CLEAN),
    "spreadsheet error": CLEAN.replace(",,true", ",#DIV/0!,true"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_every_way_of_saving_gives_the_same_frame(read, content):
    pd.testing.assert_frame_equal(read(content), EXPECTED)


@pytest.mark.parametrize("name", ["stroke", "penguins", "vowels"])
def test_clean_files_read_as_pandas_reads_them(name):
    frame = read_table(bundled_root() / "data" / f"{name}.csv")
    pd.testing.assert_frame_equal(frame, getattr(datasets, name)())


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "", "NA", "N/A", "#N/A", "NaN", "NULL"], [1, *[NAN] * 6]),
        (["a", "", "NA", "N/A", "#N/A", "NaN", "NULL"], ["a", *[NAN] * 6]),
        (["1.5", "None", "?", "-"], [1.5, NAN, NAN, NAN]),
        (["mild", "None", "?", "-", "Na"], ["mild", "None", "?", "-", "Na"]),
        (["None", "None"], ["None", "None"]),
        (["", "NA"], [NAN, NAN]),
        (["007", "12", "?"], ["007", "12", NAN]),
        (["0", "0.5", "10"], [0, 0.5, 10]),
        (["12345678901234567891", "1"], ["12345678901234567891", "1"]),
        (["999999999999998592", "3.5", "4"], [999999999999998592.0, 3.5, 4]),
        (["999999999999999999", "3", "4"], [999999999999999999, 3, 4]),
        (["EU", "NA", "AS", "", "N/A"], ["EU", "NA", "AS", NAN, NAN]),
        (["YES", "NA", "NO"], ["YES", NAN, "NO"]),
        (["Gd", "NA", "TA"], ["Gd", NAN, "TA"]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["0.125", "1.234"], [0.125, 1.234]),
        (["1.5", "inf"], [1.5, np.inf]),
        (["10.0.0.1", "10.0.0.2"], ["10.0.0.1", "10.0.0.2"]),
        (["12:30", "13:45"], ["12:30", "13:45"]),
        (["1e20", "2"], [1e20, 2]),
        (["0x1F", "0x20"], ["0x1F", "0x20"]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["$1", "€2"], ["$1", "€2"]),
        (["12%", "0.5%"], [0.12, 0.005]),
        (["(1)", "(2)"], ["(1)", "(2)"]),
        (["1", "2", "3+", "3+"], ["1", "2", "3+", "3+"]),
        (["01/02/2024", "03/04/2024"], ["01/02/2024", "03/04/2024"]),
        (["01.02.2024", "03.04.2024"], ["01.02.2024", "03.04.2024"]),
        (["1 Feb 2024", "soon"], ["1 Feb 2024", "soon"]),
        (["2024-02-30", "2024-01-01"], ["2024-02-30", "2024-01-01"]),
        (["two\r\nlines", '5" nail'], ["two\nlines", '5" nail']),
    ],
)
def test_column_gets_the_right_values(read, cells, values):
    frame = read(written([["row", "x"], *enumerate(cells)]))
    pd.testing.assert_series_equal(frame["x"], pd.Series(values, name="x"))


def test_frame_can_be_edited(read):
    frame = read(CLEAN)
    frame.iloc[0] = frame.iloc[1]
    assert frame["height"][0] == 1.805


def test_booleans_and_dates_keep_their_gaps(read):
    frame = read("ok,at\nTrue,2024-01-01T12:00+02:00\n,2024-01-02T00:00Z\nfalse,NA\n")
    assert frame["ok"].dtype == "boolean" and frame["ok"].tolist() == [True, pd.NA, False]
    assert frame["at"][0] == pd.Timestamp("2024-01-01 10:00", tz="UTC") and pd.isna(frame["at"][2])


def test_missing_replaces_the_usual_markers(read):
    frame = read("country,x\nNA,-999.0\nunknown,\nDE,2\n", missing=["unknown", -999])
    expected = pd.DataFrame({"country": ["NA", NAN, "DE"], "x": [NAN, NAN, 2]})
    pd.testing.assert_frame_equal(frame, expected)


def test_options_settle_what_the_file_leaves_open(read):
    assert read("a;b\n1,234;1\n", decimal=",")["a"].tolist() == [1.234]
    assert read("a;b\n1,234;1\n", decimal=".")["a"].tolist() == [1234]
    assert read("a;b\n1.234;1\n", decimal=",")["a"].tolist() == [1234]
    assert read("a,b\n1.10,1\n1.1,2\nx,3\n", text="a")["a"].tolist() == ["1.10", "1.1", "x"]
    assert read("a,b\nКазань,1\n".encode("cp1251"), encoding="cp1251")["a"][0] == "Казань"
    assert list(read("a,b\n1,2\n".encode("utf-8-sig"), encoding="utf-8")) == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\r\n1,x\r2,y\r\n", {"a": [1, 2], "b": ["x", "y"]}),
        ("x\n1\n\n2\n", {"x": [1, 2]}),
        ("a,b\nx,y\nz,w\n", {"a": ["x", "z"], "b": ["y", "w"]}),
        ("Title\na,b\nx,y\n", {"a": ["x"], "b": ["y"]}),
        ("Sales, 2024\na;b\n1,5;2\n", {"a": [1.5], "b": [2]}),
        ("a;b\n1.234;0.5\n", {"a": [1.234], "b": [0.5]}),
        ("id,tags\n1,a;b\n2,c;d\n", {"id": [1, 2], "tags": ["a;b", "c;d"]}),
        ("land,2019,2020\nx,1,2\n", {"land": ["x"], "2019": [1], "2020": [2]}),
        ("a,b,c,d\n1,,,\n2,,,\n", {"a": [1, 2], "b": NAN, "c": NAN, "d": NAN}),
        ("# lab 2, bench 4, May\na,b,c\n1,2,3\n", {"a": [1], "b": [2], "c": [3]}),
        ("#id,kind\nx,y\nz,w\n", {"#id": ["x", "z"], "kind": ["y", "w"]}),
        ("#tag,n\n#a,1\n#b,2\n", {"#tag": ["#a", "#b"], "n": [1, 2]}),
        ("#lab,bench\na,b\n1,2\n", {"a": [1], "b": [2]}),
        ('Title\n\n"a\nz",b\n\n1,2\n3,4\n', {"a\nz": [1, 3], "b": [2, 4]}),
        ("era\n'90s\nit's\n", {"era": ["'90s", "it's"]}),
        ("a,b\n'tis,x\nit's,dogs'\n", {"a": ["'tis", "it's"], "b": ["x", "dogs'"]}),
        ('a,b\n"1,234","5,5"\n', {"a": [1.234], "b": [5.5]}),
        ('a,b\n"1,234",5.5\n', {"a": [1234], "b": [5.5]}),
        ("#,kind\n1,x\n2,y\n", {"#": [1, 2], "kind": ["x", "y"]}),
        ("# of legs,kind\n4,x\n2,y\n", {"# of legs": [4, 2], "kind": ["x", "y"]}),
        ("colour,n\n#FF0000,1\n", {"colour": ["#FF0000"], "n": [1]}),
        ("a b\n1.5 x\n2.5 y\n", {"a": [1.5, 2.5], "b": ["x", "y"]}),
        ("My run\n a  b c\n 1 20 x \n10  2 y\n", {"a": [1, 10], "b": [20, 2], "c": ["x", "y"]}),
        (
            'a\tb c\n1   2\t"x y"\n3   ?\t"z"\n4   5\t"z"\n',
            {"a": [1, 3, 4], "b": [2, NAN, 5], "c": ["x y", "z", "z"]},
        ),
        ("name\nAnn Lee\nBo Ray\n", {"name": ["Ann Lee", "Bo Ray"]}),
        ("amount\n1 234\n5 678\n", {"amount": [1234, 5678]}),
        ('name\n"Lee, Ann"\n"Ray, Bo"\n', {"name": ["Lee, Ann", "Ray, Bo"]}),
        ("full name\tage\nAnn Lee\t3\n", {"full name": ["Ann Lee"], "age": [3]}),
        ('a\tb\nx\t"Hi" she said\ny\tbye\n', {"a": ["x", "y"], "b": ['"Hi" she said', "bye"]}),
        ('a\tb\nx\t"Hi\ny\t"Oh" no\n', {"a": ["x", "y"], "b": ['"Hi', '"Oh" no']}),
        ("a,b,c\nx,3\ny,4\nz,5,w\n", {"a": ["x", "y", "z"], "b": [3, 4, 5], "c": [NAN, NAN, "w"]}),
        ("a,b,c\n1,2,3\n4\n5,6\n", {"a": [1, 4, 5], "b": [2, NAN, 6], "c": [3, NAN, NAN]}),
        ("a,b,c\n1,2\n3,4\n", {"a": [1, 3], "b": [2, 4], "c": NAN}),
        ('"city, state"\n"Reno, NV"\n', {"city, state": ["Reno, NV"]}),
        ("a,b\n.,.\n3.5,x\n\\N,\\N\n", {"a": [NAN, 3.5, NAN], "b": [".", "x", "\\N"]}),
        ("city,n\n€5,1\nYork,2\n", {"city": ["€5", "York"], "n": [1, 2]}),
        ("firm,n\nShell,1\nBP,2\nTotal,9\n", {"firm": ["Shell", "BP", "Total"], "n": [1, 2, 9]}),
    ],
)
def test_small_tables_are_not_mistaken(read, content, expected):
    pd.testing.assert_frame_equal(read(content), pd.DataFrame(expected))


def test_row_labels_saved_by_pandas_become_the_index(read):
    frame = pd.DataFrame({"a": [1.5, 2.5]}, index=[7, 3])
    pd.testing.assert_frame_equal(read(frame.to_csv()), frame)


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_row_names_saved_by_r_become_the_index(read, separator):
    content = '"kg","day"\n"a",26.5,1\n"b",27.5,2\n'.replace(",", separator)
    expected = pd.DataFrame({"kg": [26.5, 27.5], "day": [1, 2]}, index=["a", "b"])
    pd.testing.assert_frame_equal(read(content), expected)


@pytest.mark.parametrize("form", ["text", "commented", "workbook"])
def test_names_stand_in_for_a_header(read, form):
    rows = written(ROWS[1:])
    content = {"text": rows, "commented": "# a, b\n" + rows, "workbook": workbook(data=ROWS[1:])}
    pd.testing.assert_frame_equal(read(content[form], names=ROWS[0]), EXPECTED)
    with pytest.raises(TableError, match="8 names for 7 columns"):
        read(content[form], names=[*ROWS[0], "extra"])
    with pytest.raises(TableError, match=r"should have 6 fields|column 7 no name"):
        read(content[form], names=ROWS[0][:6])


def test_text_columns_keep_every_word(read):
    column = read("a,b\nNA,1\nnull,2\n,3\ntrue,4\n", text="a")["a"]
    assert column.fillna("gap").tolist() == ["NA", "null", "gap", "true"]


@pytest.mark.parametrize(
    ("word", "encoding", "line"),
    [
        ("Müller", "cp1252", 3),
        ("£5 off", "cp1252", 3),
        ("Erdoğan", "cp1254", 3),
        ("Dębica", "cp1250", 3),
        ("München", "mac-roman", 3),
        ("東京都", "cp932", 3),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text_that_is_not_utf_8_needs_its_encoding(read, word, encoding, line, end):
    content = f"n,place{end}1,plain{end}2,{word}{end}".encode(encoding)
    advice = 'CSV UTF-8, or pass encoding=.*"cp1252".*"utf-16"'
    with pytest.raises(TableError, match=f"Line {line} is not UTF-8.*{advice}"):
        read(content)
    assert read(content, encoding=encoding)["place"].tolist() == ["plain", word]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("n,a\n1,Köln\n".encode() + "2,Zürich\n".encode("cp1252"), 3),
        ("n,a\n1,Köln\n".encode("cp1252") + "2,Zürich\n".encode(), 2),
        (("n,a\n1,Köln\n" + "2,plain\n" * 30_000).encode() + b"3,Z\xfcrich\n", 30_003),
        ("n,a\n1,Москва\n2,Казань".encode()[:-1], 3),
        ("n,a\n1,x\n".encode("utf-8-sig") + b"\xfc,y\n", 3),
    ],
    ids=["joined", "joined the other way", "joined far apart", "cut short", "marked"],
)
def test_damaged_utf_8_stops_at_its_line(read, content, line):
    with pytest.raises(TableError, match=f"Line {line} is not UTF-8"):
        read(content)


def test_a_wrong_encoding_is_named(read):
    with pytest.raises(TableError, match="Line 1 has a zero byte"):
        read(CLEAN.encode("utf-16"), encoding="cp1252")
    with pytest.raises(TableError, match="Line 3 is not utf-16 text"):
        read("a,b\r\n1,2\r\n3,4".encode("utf-16")[:-1], encoding="utf-16")
    with pytest.raises(TableError, match="no encoding 'western'"):
        read(CLEAN, encoding="western")


@pytest.mark.parametrize(
    ("name", "write", "call"),
    [
        ("rows.parquet", "to_parquet", "pd.read_parquet(path)"),
        ("rows.pq", "to_parquet", "pd.read_parquet(path)"),
        ("rows.feather", "to_feather", "pd.read_feather(path)"),
        ("rows.json.gz", "to_json", "pd.read_json(path)"),
        *[(f"rows.csv.{end}", "to_csv", "pd.read_csv(path)") for end in ["gz", "bz2", "xz", "zip"]],
    ],
)
def test_another_format_is_told_the_pandas_call_that_reads_it(tmp_path, name, write, call):
    path = tmp_path / name
    getattr(EXPECTED[["name", "visits"]], write)(path)
    with pytest.raises(TableError, match=re.escape(call)):
        read_table(path)
    assert eval(call, {"pd": pd, "path": path})["visits"].tolist() == [3, 1500, -7]


MANY = "".join(f"{n},{n}.5\n" for n in range(300))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "table.csv: The file is empty"),
        ("a,b\n\n", "Line 1 is the header, and there are no rows"),
        ("a,b\n1,2\n\n3,4,5\n6,7\n", "Line 4 should have 2 fields, and has 3"),
        ('a,b\n"x\ny",2\n3,4\n5', "Line 5 should have 2 fields, and has 1"),
        ("a,b\n" + MANY + "1,2,3\n", "Line 302 should have 2 fields"),
        ("id,tags\n1,a;b\n2,c;d\n3,e;f,g\n", "Line 4 should have 2 fields"),
        ('a,b\n1,"open\n2,x\n', "Line 2 has a quotation mark"),
        ('a,b\n1,"open\n2,"x"\n', "Line 2 has a quotation mark"),
        ("a,b\nx,2\n# checked\ny,4\n", "Line 3 should have 2 fields.*if it is a note"),
        (" a | b\n---+---\n 1 | 2\n 3 | 4\n(2 rows)\n", "Line 2 should have 2 fields"),
        ("a,b,c\nx,1\ny,2,3\n(2 rows affected)\n", "Line 4 should have 3 fields"),
        ('"a,b"\n"1,2"\n"3,4"\n', "all in one cell. Split the cells at ','"),
        ('"a;b;c"\n"x;1;2"\n"y;3;4"\n', "all in one cell. Split the cells at ';'"),
        ("a,b,a\n1,2,3\n", "more than one column 'a'"),
        ("a,,c\n1,2,3\n4,5,6\n", "gives column 2 no name"),
        ("a,b\nx,y,z\nx,v,w\n", "Line 2 should have 2 fields, and has 3"),
        ("a b c\n1 2 3\n4 5\n6 7 8\n9 1 2\n3 4 5\n", "Line 3 should have 3 fields"),
        ("red,small\nblue,large\nred,large\n", "Line 1 should name the columns.*names="),
        ("2024-01-01,Ann\n2024-01-02,Bo\n", "Line 1 should name the columns.*names="),
        ("?,3.5,x\n4.9,3.0,y\n", "Line 1 should name the columns"),
        ("name\nLee, Ann\nRay, Bo\n", "Line 1 may name one column"),
        ("Name\nAnn\nRay, Bo\nLee, Al\nFox, Di\n", "Line 1 may name one column"),
        ("Tags\np|q\nr\n", "Line 1 may name one column"),
        ("a;b\n1,234;1\n", "Line 2 has '1,234' in column 'a'.*decimal="),
        ("a;b\n1,234;1.2\n", "Line 2 has '1,234' in column 'a'.*decimal="),
        ("Price\n1,5\n2,5\n", "Line 1 may name one column"),
        ("name\nAnn\nRay, Bo\nCy\nDi\n", "Line 3 should have 1 fields"),
        ("colour size\nred small\nblue large\n", "one column or two"),
        ("a,b\n1,x\n2,y\n99999999999999999999,z\n", "Line 4 has '9+' .* too long for a float"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "Line 1 should name the columns"),
        ("1,2,3\n4,5,6\n", "Line 1 should name the columns"),
        ("a,b\nx,1\n\ny,about 2\nz,3\n", "Line 4 has 'about 2' in column 'b'"),
        ("a,b\n" + MANY + "1,unknown\n" * 99, "Line 302 has 'unknown' in column 'b'"),
        ("a,b\ncm,kg\n1,2\n3,4\n", "Line 2 has 'cm' in column 'a'"),
        ("a,b\nx,1\n,\nSource: a survey,\n", "Line 4 is a note"),
        ("a,b,c\n,-,-\nx,1,2\n", "only dashes"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "Line 4 holds the totals"),
        ("a;b\n1,5;1\n2.5;2\n3,5;3\n", "Line 3 has '2.5' in column 'a'"),
        ("a;b\n5;1\n1.234;2\n", "Line 3 has '1.234' in column 'a'.*decimal="),
        ("a\tb\n1,234\t1\n", "Line 2 has '1,234' in column 'a'.*decimal="),
        ('a,b\n1.234,"1,2"\n', "Line 2 has '1.234' in column 'a'.*decimal="),
        (gzip.compress(CLEAN.encode(), mtime=0), r"pd.read_csv\(path, compression='gzip'\)"),
        (b"n,a\n1,x\0y\n", "Line 2 has a zero byte"),
        (b"PK\x03\x04 cut short", "workbook cannot be opened"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_broken_or_ambiguous_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(TableError, match=message):
        read(content)


def test_wrong_paths_and_options_are_named(read, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(IsADirectoryError, match="directory"):
        read_table(tmp_path)
    with pytest.raises(TableError, match="not a CSV, TSV or Excel file"):
        read('[{"a": 1}]', "table.json")
    with pytest.raises(TableError, match="Did you mean 'code'"):
        read(CLEAN, text=["kode"])


def test_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 100)
    with pytest.raises(TableError, match="the limit is"):
        read(CLEAN)


def test_workbook_counts_at_its_unpacked_size(read, monkeypatch):
    content = workbook(data=ROWS)
    monkeypatch.setattr(reading, "MAX_BYTES", len(content))
    with pytest.raises(TableError, match="the limit is"):
        read(content, "table.xlsx")


def test_large_file_is_judged_by_all_its_rows(read):
    rows = "".join(f'{n},"a\nb",{n}\n' for n in range(300_000))  # more than one of Arrow's blocks
    frame = read("code,note,x\n" + rows + "007,c,0.5\n")
    assert frame["code"].iloc[[0, -1]].tolist() == ["0", "007"]
    assert frame["x"].sum() == sum(range(300_000)) + 0.5


TYPED = [
    ROWS[0],
    ["Zoë", "Köln, Süd", "00123", datetime.date(2020, 3, 14), 1.72, True, 3],
    ["René ", "Genève", "04567", datetime.datetime(2019, 11, 2), 1.805, False, 1500],
    ["Ana María", 'a "big" one; far', 10001, datetime.date(2021, 1, 30), "#N/A", True, -7],
]


@pytest.mark.parametrize(
    "sheets",
    [
        {"data": TYPED},
        {"data": ROWS},
        {"data": [["Patients"], [], *([None, *row] for row in TYPED)]},
        {"notes": [["Read me"], ["Made in May"]], "data": TYPED, "blank": []},
    ],
    ids=["typed", "all text", "title and offset", "notes first"],
)
def test_workbook_gives_the_same_frame(read, sheets):
    pd.testing.assert_frame_equal(read(workbook(**sheets), "table.XLSX"), EXPECTED)


def test_text_named_as_a_workbook_is_read(read):
    pd.testing.assert_frame_equal(read(SAVED_AS["tabs"], "export.xls"), EXPECTED)


def test_stored_fraction_is_never_read_as_thousands(read):
    frame = read(workbook(data=[["a", "b"], [1.234, "1,5"]]), "table.xlsx")
    assert frame.iloc[0].tolist() == [1.234, 1.5]


def test_cell_merged_downwards_fills_its_rows(read):
    content = workbook(data=[["team", "n"], ["red", 1], [None, 2], ["blue", 3]], merge="A2:A3")
    assert read(content, "table.xlsx")["team"].tolist() == ["red", "red", "blue"]


def test_choice_of_sheet_is_never_guessed(read):
    content = workbook(May=[["a", "b"], [1, 2]], June=[["a", "b"], [3, 4], [], [5, 6], [7, "x"]])
    with pytest.raises(TableError, match="Several sheets hold a table: 'May', 'June'"):
        read(content, "table.xlsx")
    assert read(content, "table.xlsx", sheet="May")["a"].tolist() == [1]
    with pytest.raises(TableError, match="Line 5 has 'x' in column 'b'"):
        read(content, "table.xlsx", sheet="June")


def test_any_numbers_and_text_survive_any_dialect(read):
    hypothesis = pytest.importorskip("hypothesis")
    some = hypothesis.strategies
    words = some.text('ab ,;|\t"\n', max_size=6).map(lambda middle: f"x{middle}y")
    numbers = some.floats(-1e9, 1e9, allow_subnormal=False)

    @hypothesis.settings(max_examples=100, derandomize=True, deadline=None, database=None)
    @hypothesis.given(
        some.lists(some.tuples(words, numbers), max_size=6), some.sampled_from(",;\t")
    )
    def survives(rows, separator):
        rows = [*rows, ("last", 0.5)]
        frame = read(written([("word", "number"), *rows], delimiter=separator))
        assert list(zip(frame["word"], frame["number"], strict=True)) == rows

    survives()


def test_import_leaves_tensorflow_alone():
    code = "import sys, course_utils.tabular; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
