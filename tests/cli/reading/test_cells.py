"""One file's bytes, read as typed columns."""

import io
from decimal import Decimal

import polars as pl
import pytest

from heldout.cli.reading.request import TableRequest
from heldout.cli.reading.table import read_file
from heldout.schemas.refusal import Refusal
from heldout.schemas.spec import Reading
from heldout.schemas.table import Column, TableSchema, inferred

SCHEMA = TableSchema(
    (Column("site", "label"), Column("depth", "number", nullable=True), Column("wet", "logical")),
    others=inferred,
)
CLEAN = "site,depth,wet\n007,0.5,true\nRhône,1250,false\n7,,true\n"
ROWS = [("007", 0.5, True), ("Rhône", 1250.0, False), ("7", None, True)]


def read(content, **reading):
    if isinstance(content, dict):
        file = io.BytesIO()
        pl.DataFrame({"site": ["a"], "depth": [1.0], "wet": [True]} | content).write_parquet(file)
        content = file.getvalue()
    data = content.encode() if isinstance(content, str) else content
    return read_file("t.csv", lambda: data, TableRequest(SCHEMA, Reading(**reading))).frame


def refusal(content, **reading):
    with pytest.raises(Refusal) as caught:
        read(content, **reading)
    return str(caught.value)


SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace("0.5", "0,5"),
    "French thousands": CLEAN.replace(",", ";").replace("0.5", "0,5").replace("125", "1\u202f25"),
    "spaces and quotes": CLEAN.replace("Rhône", '"Rhône"')
    .replace(",", ", ")
    .replace("0.5", '"0.5"'),
    "thousands": CLEAN.replace("1250", '"1,250.0"'),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": "Survey, spring; all sites\n\n" + CLEAN,
    "blank rows": CLEAN.replace("false\n", "false\n\n,,\n") + ",,\n\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "header case": CLEAN.replace("site,depth", " Site ,DEPTH"),
    "column order": "wet,site,depth\n1,007,.5\n0,Rhône,1.25e3\n1,7,\n",
    "write.csv": '"","site","depth","wet"\n"1","007",0.5,TRUE\n"2","Rhône",1250,FALSE\n'
    '"3","7",NA,TRUE\n',
    "write.table": "site\tdepth\twet\n1\t007\t0.5\tTRUE\n2\tRhône\t1250\tFALSE\n3\t7\tNA\tTRUE\n",
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_text_gives_the_same_rows_however_it_was_saved(content):
    assert read(content).rows() == ROWS


def test_a_legacy_encoding_is_refused_until_it_is_named():
    assert "line 3: byte 0xF4" in refusal(CLEAN.encode("cp1252"))
    assert read(CLEAN.encode("cp1252"), encoding="cp1252").rows() == ROWS


def test_a_number_that_nothing_settles_is_refused_until_the_mark_is_named():
    text = "site;depth;wet\na;1,234;1\n"
    assert 'line 2: "1,234"' in refusal(text)
    assert read(text, decimal=",")["depth"][0] == 1.234
    assert read(text, decimal=".")["depth"][0] == 1234


def test_a_point_is_in_doubt_beside_another_columns_decimal_commas():
    text = "site\tdepth\twet\tslope\na\t1.234\t1\t0,5\n"
    assert 'line 2: "1.234"' in refusal(text)
    assert read(text, decimal=",").row(0) == ("a", 1234, True, 0.5)
    assert read(text.replace("0,5", "5")).row(0) == ("a", 1.234, True, 5)


def test_the_words_for_missing_can_be_changed():
    text = "site,depth,wet\nNA,-99,1\n"
    assert "read: {missing" in refusal(text)
    assert read(text, missing=["-99"]).rows() == [("NA", None, True)]
    assert read({"depth": [-99]}, missing=["-99"])["depth"][0] is None


@pytest.mark.parametrize("cell", ["-99.0", "-99,00", "\u221299"])
def test_a_number_for_missing_is_known_however_it_is_written(cell):
    frame = read(f"site;depth;wet;a\n-99.0;{cell};1;{cell}\nb;1;1;2\n", missing=["-99"])
    assert frame.rows() == [("-99.0", None, True, None), ("b", 1, True, 2)]


def test_logicals_serve_as_numbers_only_in_a_column_of_their_own():
    assert read("site,depth,wet\na,TRUE,1\nb,,1\nc,false,1\n")["depth"].to_list() == [1, None, 0]
    assert read({"depth": [True]})["depth"][0] == 1
    assert 'line 2: "true"' in refusal("site,depth,wet\na,true,1\nb,0.5,1\n")


def test_a_row_may_be_longer_than_the_parsers_block():
    assert read(f"site,depth,wet\n{'a' * 9_000_000},1,1\nb,2,0\n")["depth"].to_list() == [1, 2]


def test_untyped_text_is_logical_or_numeric_only_if_every_cell_is():
    frame = read("site,depth,wet,a,b,c\nx,1,1,TRUE,1,1\ny,1,1,false,NA,two\n")
    assert frame.select("a", "b", "c").rows() == [(True, 1.0, "1"), (False, None, "two")]


@pytest.mark.parametrize(
    ("column", "stored", "value"),
    [
        ("site", pl.Series([2**53 + 1]), "9007199254740993"),
        ("site", pl.Series([7.0]), "7"),
        ("site", pl.Series(["007"], dtype=pl.Categorical), "007"),
        ("depth", pl.Series([0.1], dtype=pl.Float32), 0.1),
        ("depth", pl.Series([Decimal("0.10")]), 0.1),
        ("depth", pl.Series([float("nan")]), None),
        ("depth", pl.Series(["NA"]), None),
        ("depth", pl.Series([None]), None),
        ("wet", pl.Series([0], dtype=pl.Int8), False),
        ("wet", pl.Series(["TRUE"]), True),
    ],
)
def test_parquet_types_give_the_value_that_their_text_would(column, stored, value):
    assert read({column: stored})[column][0] == value


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('Title\n\nsite,depth,wet\n"two\nlines",1,1\n\n,,\nb,deep,1\n', 'line 8: "deep"'),
        ("site,depth,wet\ra,1,2\rb,1,\r", 'line 2: "2"    line 3: empty'),
        ("site,depth,wet\na,1,1\nb,1\n", "line 3 has 2 cells"),
        ("site,depth,wet\na,1,5,1\n", "line 2 has 4 cells"),
        ('depth,wet,site\n1,1,"a\n2,1,b\n', "line 2 has a quotation mark"),
        ("site;depth;wet\na;0,5;1\nb;0,7;1\nc;0.5;1\n", 'line 4: "0.5"'),
        ("site,dept,wet\na,1,1\n", "no column depth (did you mean dept?)"),
        ("site,depth,wet,Site\na,1,1,b\n", "site is given twice"),
        ('site,depth,wet\na,1,1\n"b"c,deep,1\n', 'line 3: "deep"'),
        ("site,depth,wet\na,1\u00a02,1\n", "must be a number"),
        ("\n", "empty"),
        (b"PK\x03\x04", "Excel"),
        (b"PAR1 cut short", "truncated"),
        ({"wet": [2]}, "row 1: 2"),
        ({"depth": [[1.0]]}, "stored as List"),
    ],
)
def test_a_bad_table_is_refused_with_its_file_and_place(content, said):
    message = refusal(content)
    assert message.startswith("t.csv: ")
    assert said in message
