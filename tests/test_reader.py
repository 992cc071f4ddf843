"""Files as people save them give the clean file's numbers, or a message that names the cause."""

import re

import numpy as np
import pytest

import smallnet as sn
from smallnet.tables.decimals import with_plain_numbers
from smallnet.tables.sources import as_table

CLEAN = "size µm,load,kind\n1234.5,-2,oak\n0.25,30,None\n7,4e-3,oak\n"
NUMBERS = [[1234.5, -2], [0.25, 30], [7, 0.004]]
SEMICOLONS = CLEAN.replace(",", ";")
SAME = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1234.5", '"1234,5"').replace("0.25", '"0,25"'),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1234", "1\u00a0234"),
    "minus sign": CLEAN.replace("-2", "−2"),
    "aligned by spaces": "  " + CLEAN.replace("size µm", '"size µm"').replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "quoted and padded": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN).replace(",", ", "),
    "numpy.savetxt": "# " + CLEAN.replace("size µm", "size_µm").replace(",", " "),
    "padded with the other separator": SEMICOLONS.replace("\n", ";;,,\n"),
    "title": "Beam test of 3 May\n\n" + CLEAN,
    "padded title": "Beam test,,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "empty last column": CLEAN.replace("\n", ",\n"),
    "row numbers": ",size µm,load,kind\n0,1234.5,-2,oak\n1,0.25,30,None\n2,7,4e-3,oak\n",
    "other case": CLEAN.replace("load", "LOAD").replace("size µm", "Size_µm"),
}


def read(tmp_path, content, **options):
    (path := tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return as_table(path, **options)


def numbers(table, names=("size µm", "load"), trained_with=None):
    table = with_plain_numbers(table, table.find_all(names), trained_with)
    return np.column_stack([table.numbers(name, "") for name in table.find_all(names)])


@pytest.mark.parametrize("form", SAME)
def test_same_as_the_clean_file(tmp_path, form):
    table = read(tmp_path, SAME[form])
    assert len(table.columns) == 3
    np.testing.assert_array_equal(numbers(table), NUMBERS)
    assert table.labels("kind")[0] == ["None", "oak"]


def test_no_header(tmp_path):
    table = read(tmp_path, CLEAN.partition("\n")[2])
    np.testing.assert_array_equal(numbers(table, ["column_1", "column_2"]), NUMBERS)


def test_numbers_as_names(tmp_path):
    assert read(tmp_path, "400,410,protein\n1,2,3\n4,5,6\n").columns.keys() == {"400", "410", "protein"}


@pytest.mark.parametrize("header", ["400,410,species", "0,1,2", "country,2019,2020"])
def test_the_expected_names_mark_the_header(tmp_path, header):
    table = read(tmp_path, f"{header}\nx,5,a\ny,6,b\n", expected=header.split(",")[2:])
    assert (list(table.columns), len(table)) == (header.split(","), 2)


def test_a_first_row_with_blanks_is_not_a_title(tmp_path):
    assert len(read(tmp_path, "1,\n4,5\n7,8\n")) == 3


def test_only_the_columns_in_use_are_read_as_numbers(tmp_path):
    table = read(tmp_path, "time;kg;address\n18.30;1,250;192.168.100.200\n19.00;2,5;10.100.100.100\n")
    table = with_plain_numbers(table, ["kg"])
    assert [column[0] for column in table.columns.values()] == ["18.30", "1.250", "192.168.100.200"]


@pytest.mark.parametrize(("separator", "mark", "expected"), [("\t", ",", 1250), ("\t", ".", 1.25), (",", ",", 1.25)])
def test_the_training_file_settles_a_lone_row(tmp_path, separator, mark, expected):
    assert numbers(read(tmp_path, f"a{separator}b\n1.250{separator}3\n"), ["a", "b"], mark)[0, 0] == expected


def test_a_late_fraction_stays_one(tmp_path):
    assert numbers(read(tmp_path, "a,b\n" + "1,2\n" * 30_000 + "2.5,1\n"), ["a"])[-1] == 2.5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t.csv is empty"),
        ("size µm,load\n", "no rows"),
        (b"PK\3\4\0\0\1", "not a text table"),
        (CLEAN.replace("30", "abc"), "row 3, column 'load': 'abc' is not a finite number"),
        ("Title\n\n" + CLEAN.replace("30", "inf"), "row 5, column 'load': 'inf'"),
        (CLEAN.replace("30", "N/A"), "row 3, column 'load' has no value"),
        (CLEAN.replace("load", "lode"), "no column 'load'. Did you mean 'lode'?"),
        (CLEAN.replace("kind", "load"), "2 columns named 'load'"),
        (CLEAN.replace("0.25", "0,25"), "row 3 has a value in column 4"),
        ("size µm,load,\n1,2,\n1,500,2,\n3,4,\n", "row 3 has a value in column 3"),
        ("size µm,load\n1,2\n1,500,,9\n3,4\n", "row 3 has a value in column 4"),
        ('size µm,load,note\n1,2,"\n3,4,"\n5,6,a\n', "line 2, has a stray quotation mark"),
        ("size µm  load\n1 2\n3 4\n", "3 names for rows of 2 cells"),
        ("size µm;load\n1,250;18.30\n2;3\n", "'1,250' may have a decimal mark"),
        (CLEAN.replace("None", '5" pipe'), "line 3, has a stray quotation mark"),
        ("size µm;load\n55.758;1\n12;2\n", "row 2, column 'size µm': '55.758' may have a decimal mark"),
        ('size µm,load\n"55,758",1\n12,2\n', "--decimal"),
        ("size µm;load\n1,5;1\n2,5;2\n3.5;3\n", "row 4, column 'size µm': '3.5' has another decimal mark"),
    ],
)
def test_the_message_names_the_cause(tmp_path, content, message):
    with pytest.raises(sn.InputError, match=re.escape(message)):
        numbers(read(tmp_path, content))


@pytest.mark.parametrize(("decimal", "expected"), [(".", 55.758), (",", 55_758)])
def test_the_decimal_option_settles_it(tmp_path, decimal, expected):
    assert numbers(read(tmp_path, "a;b\n55.758;1\n12;2\n", decimal=decimal), ["a"])[0] == expected


def test_the_encoding_option(tmp_path):
    assert read(tmp_path, "масса,b\n1,2\n".encode("cp1251"), encoding="cp1251").columns.keys() == {"масса", "b"}
