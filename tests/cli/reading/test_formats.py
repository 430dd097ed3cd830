"""Compressed text, Arrow, workbooks and R's tables, and the formats that are refused by name."""

import gzip
import io
import json
import struct
import subprocess
import sys
import tracemalloc
import zipfile
from compression import zstd
from contextlib import suppress
from datetime import date, datetime

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.savings import as_ipc, as_workbook

from heldout.cli.reading.formats import arrow, compression, workbook
from heldout.cli.reading.formats.arrow_size import expanded_size
from heldout.cli.reading.request import TableRequest
from heldout.cli.reading.table import read_file
from heldout.schemas.fingerprint import sha256
from heldout.schemas.refusal import Refusal
from heldout.schemas.spec import Reading
from heldout.schemas.table import GEOMETRY, Column, TableSchema, carried, inferred

COLUMNS = (
    Column("site", "label"),
    Column("depth", "number", nullable=True),
    Column("wet", "logical"),
)
SCHEMA = TableSchema(COLUMNS, key="visits")
UNTYPED = TableSchema((), inferred)
HEADER = ["site", "depth", "wet"]
ROWS = [("007", 0.5, True), ("Rhône", 1250.0, False), ("7", None, True)]
CSV = "site,depth,wet\n007,0.5,true\nRhône,1250,false\n7,,true\n".encode()
TABLE = pa.table(list(map(list, zip(*ROWS)))[::-1], HEADER[::-1])


def read(content, schema=SCHEMA, sheet=None, name="t", **reading):
    data, reading = content.encode() if isinstance(content, str) else content, Reading(**reading)
    table = read_file(name, lambda: data, TableRequest(schema, reading, sheet=sheet))
    assert table.sha256 == sha256(data)
    return table.frame


def refusal(content, *args, **more):
    with pytest.raises(Refusal) as caught:
        read(content, *args, **more)
    return str(caught.value)


def book(*rows, merged=()):
    return as_workbook({"Data": [HEADER, *rows]}, merged)


def edited(data, *changes):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w") as new:
        parts = {name: old.read(name) for name in old.namelist()}
        for before, after in changes:
            (name,) = (name for name, part in parts.items() if before.encode() in part)
            parts[name] = parts[name].replace(before.encode(), after.encode())
        for name, part in parts.items():
            new.writestr(name, part)
    return file.getvalue()


BINARY = {
    "gzip": gzip.compress(CSV),
    "gzip in members": gzip.compress(CSV[:20]) + gzip.compress(CSV[20:]),
    "zstd": zstd.compress(CSV),
    "zstd in frames": zstd.compress(CSV[:20]) + zstd.compress(CSV[20:]),
    "pzstd": b"\x50\x2a\x4d\x18\4\0\0\0size" + zstd.compress(CSV),
    "Arrow": as_ipc(TABLE),
    "Arrow with lz4": as_ipc(TABLE, compression="lz4"),
    "Arrow from Polars": pl.from_arrow(TABLE).write_ipc(None, compression="zstd").getvalue(),
    "Arrow stream": as_ipc(TABLE, pa.ipc.new_stream, "zstd"),
    "Arrow stream from Polars": pl.from_arrow(TABLE).write_ipc_stream(None).getvalue(),
    "workbook": book(*ROWS),
}


@pytest.mark.parametrize("way", BINARY)
def test_each_format_gives_the_same_rows(way):
    assert read(BINARY[way]).rows() == ROWS


@pytest.mark.parametrize("way", BINARY)
@pytest.mark.parametrize("lost", [1, 8, 20])
def test_a_truncated_file_is_refused(way, lost):
    assert "truncated" in refusal(BINARY[way][:-lost])


@pytest.mark.parametrize("way", BINARY)
@given(where=st.floats(0, 1, exclude_max=True), byte=st.binary(min_size=1, max_size=1))
def test_damage_is_never_a_crash(way, where, byte):
    data = BINARY[way]
    at = int(where * len(data))
    with suppress(Refusal):
        rows = read(data[:at] + byte + data[at + 1 :]).rows()
        assert rows == ROWS or way.startswith(("Arrow", "zstd", "pzstd"))  # with no checksums


def test_a_bad_cell_in_compressed_text_has_its_line():
    assert 'line 3: "deep"' in refusal(gzip.compress(CSV.replace(b"1250", b"deep")))


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
def test_compressed_text_past_the_limit_is_refused_without_being_kept(compress, monkeypatch):
    monkeypatch.setattr(compression, "KEPT", 1_000_000)
    monkeypatch.setattr(compression, "LARGEST_EXPANDED", 20_000_000)
    text = b"1\n" * 500_000
    assert compression.expanded(compress(text) * 20) == text * 20
    bomb = compress(text) * 21
    tracemalloc.start()
    message = refusal(bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "expands past the limit of 20 MB" in message
    assert peak < 5_000_000


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
def test_arrow_past_the_limit_is_refused(new, monkeypatch):
    words = pa.array([letter * 1_000_000 for letter in "ab"] * 4).dictionary_encode()
    table = pa.table({"words": words, "numbers": [0.0] * 8})
    data = as_ipc(table, new, "zstd")
    assert expanded_size(data, new is pa.ipc.new_file) == pytest.approx(table.nbytes, abs=64)
    monkeypatch.setattr(arrow, "LARGEST_EXPANDED", 1_000_000)
    assert "expands past the limit of 1 MB" in refusal(data)


def test_a_workbook_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(workbook, "LARGEST_WORKBOOK", 1_000_000)
    padded = edited(book(*ROWS), ("<sheetData>", "<sheetData>" + " " * 1_000_000))
    sparse = as_workbook({"Data": [[f"c{n}" for n in range(500)], *[[1]] * 500]})
    assert "expands past the limit of 1 MB" in refusal(padded)
    assert "expands past the limit of 1 MB" in refusal(sparse, UNTYPED)


def test_only_the_used_columns_of_an_arrow_file_are_decoded():
    data = as_ipc(TABLE.append_column("note", [["spoil"] * 3])).replace(b"spoil", b"\xff" * 5)
    assert read(data).rows() == ROWS
    assert "Arrow file cannot be read" in refusal(data, UNTYPED)


def test_an_arrow_file_from_geopandas_gives_its_points():
    geo = json.dumps({"primary_column": "at", "columns": {"at": {"crs": "EPSG:3035"}}})
    table = pa.table({"at": [struct.pack("<BIdd", 1, 1, 3, 4)]}, metadata={"geo": geo})
    assert read(as_ipc(table), TableSchema(GEOMETRY)).rows() == [(3, 4, "EPSG:3035")]


def test_a_sheet_may_have_titles_blank_rows_and_mixed_cells():
    rows = [["Survey"], [], [None, *HEADER], [None, "007", "0,5", "yes"], [], [None, " "]]
    rows += [[None, "Rhône", 1250, 0], [None, 7.0, "#N/A", True]]
    data = as_workbook({"Notes": [["site", "by hand"]], "Empty": [], "Data": rows}, ["A1:D1"])
    assert read(data).rows() == ROWS


def test_a_sheet_is_read_past_its_stated_size():
    assert read(edited(book(*ROWS), ('ref="A1:C4"', 'ref="A1:B2"'))).rows() == ROWS


@given(st.floats(-1e29, 1e29))
def test_a_workbook_gives_its_numbers_exactly(number):
    data = edited(book(["a", 0.125, True]), ("0.125", f"{number:.17G}"))
    assert read(data, missing=[""])["depth"].to_list() == [number]


def test_dates_are_iso_text_and_never_numbers():
    days = book([date(2021, 3, 4), 1, True], [datetime(2021, 3, 4, 5, 6, 7), 1, True])
    assert read(days)["site"].to_list() == ["2021-03-04", "2021-03-04 05:06:07"]
    assert "cell A2" in refusal(days, TableSchema((Column("site", "label", strict=True),)))
    assert 'sheet "Data", row 3: "2021-03-04"' in refusal(book([], ["a", date(2021, 3, 4), True]))


@pytest.mark.parametrize("error", ["#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!"])
def test_a_formula_error_in_a_used_column_is_refused(error):
    data = book(*ROWS, [], ["b", error, True])
    for schema in (SCHEMA, UNTYPED):
        assert f"formula error\n  cell B6: {error}" in refusal(data, schema)
    assert read(data, TableSchema(COLUMNS[:1])).height == 4
    assert read(data, TableSchema(COLUMNS[:1], carried))["depth"][3] == error
    assert read(data, missing=[error])["depth"][3] is None


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!"])
def test_two_errors_are_missing_among_numbers_only(error):
    for schema in (SCHEMA, UNTYPED):
        assert read(book(*ROWS, ["b", error, True]), schema)["depth"][3] is None
        assert f"cell A5: {error}" in refusal(book(*ROWS, [error, 1, True]), schema)


def test_a_formula_gives_its_saved_value_and_is_refused_without_one():
    data = book(["a", "=1-1", True])
    zero = ("</f><v />", "</f><v>0</v>")
    computed = (' fullCalcOnLoad="1"', "")
    assert "cell B2: a formula with no saved value" in refusal(data)
    assert "cell B2: a formula with no saved value" in refusal(edited(data, zero))
    assert read(edited(data, zero, computed)).rows() == [("a", 0, True)]
    assert read(edited(data, ('r="B2"', 'r="B2" t="str"'))).rows() == [("a", None, True)]


def test_merged_cells_in_a_used_column_are_refused():
    data = book(*ROWS, merged=["B2:B3"])
    assert "column depth has merged cells, B2:B3" in refusal(data)
    assert read(data, TableSchema(COLUMNS[:1])).height == 3


def test_sheet_chooses_among_several():
    data = as_workbook({"2023": [HEADER, ROWS[0]], "Later": [HEADER, *ROWS], "Notes": [["site"]]})
    assert '"2023", "Later"\nfix: choose one: `visits: {path: ..., sheet: "2023"}`' in refusal(data)
    assert read(data, sheet="Later").rows() == ROWS
    assert "did you mean Later?" in refusal(data, sheet="Latter")
    assert 'in sheet "Notes", there is no column depth' in refusal(data, sheet="Notes")
    for other in (CSV, BINARY["Arrow"]):
        assert "not an Excel workbook" in refusal(other, sheet="Later")


@pytest.mark.parametrize(("yes", "no"), [("yes", "no"), ("Y", "n"), ("T", "F")])
def test_short_logicals_count_only_where_text_will_not_do(yes, no):
    text = f"site,depth,wet\n{yes},{yes},{yes}\n{no},{no},{no}\n"
    assert read(text).rows() == [(yes, 1, True), (no, 0, False)]
    assert read(text, UNTYPED).rows() == [(yes,) * 3, (no,) * 3]
    assert "must be a number" in refusal(text + "a,2,true\n")


WRITE_TABLE = {
    "default": '"site" "depth" "wet"\n"1" "007" 0.5 TRUE\n"2" "Rhône" 1250 FALSE\n"3" "7" NA TRUE',
    "no quotes": "site depth wet\n1 007 0.5 TRUE\n2 Rhône 1250 FALSE\n3 7 NA TRUE\n",
    "no row names": "site depth wet\n007 0.5 T\nRhône 1250 F\n7 NA T\n",
    "words for row names": "site depth wet\na 007 0.5 T\nb Rhône 1250 F\nc 7 NA T\n",
    "tabs": "site\tdepth\twet\na\t007\t0.5\tT\nb\tRhône\t1250\tF\nc\t7\t\tT\n",
    "commas": '"site","depth","wet"\n"a","007",0.5,T\n"b","Rhône",1250,F\n"c d","7",NA,T\n',
    "col.names=NA": '"" "site" "depth" "wet"\n"1" "007" 0.5 T\n"2" "Rhône" 1250 F\n"3" "7"  T\n',
    "na and dec": "site depth wet\n007 0,5 T\nRhône 1250 F\n7  T\n",
    "aligned": "   site  depth wet\n1   007    0.5   T\n2 Rhône 1250.0   F\n3     7     NA   T\n",
    "a title that names the columns": "site depth wet\n" + CSV.decode(),
}


@pytest.mark.parametrize("way", WRITE_TABLE)
def test_write_table(way):
    assert read(WRITE_TABLE[way]).rows() == ROWS


@pytest.mark.parametrize("way", ["default", "no quotes", "no row names", "aligned"])
@pytest.mark.parametrize("lines", [1, 2, 4])
def test_spaces_at_the_ends_of_lines_shift_no_column(way, lines):
    assert read(WRITE_TABLE[way].replace("\n", " \n", lines)).rows() == ROWS


def test_row_names_are_found_before_empty_trailing_columns():
    assert read(WRITE_TABLE["tabs"].replace("\n", "\t\t\n")).rows() == ROWS


def test_write_table_escapes_quotes_with_a_backslash():
    text = '"site" "depth" "wet"\n"1" "a \\"b\\", c" 1 TRUE\n'
    assert read(text).rows() == [('a "b", c', 1, True)]


def test_spaces_split_a_table_with_no_required_column_only_on_evidence():
    assert read('"low" "kind"\n"1" 1 "a b"\n"2" 2 "c"\n', UNTYPED).rows() == [(1, "a b"), (2, "c")]
    assert read("low high\n1 2\n", UNTYPED).rows() == [(1, 2)]
    assert read("land cover\noak wood\n", UNTYPED).rows() == [("oak wood",)]
    sites = TableSchema(COLUMNS[:1])
    assert read("site\nplot 1\nfen 2\n", sites).rows() == [("plot 1",), ("fen 2",)]
    assert read('"site"\n"1" "a"\n"2" "b"\n', sites).rows() == [("a",), ("b",)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("site,depth,wet\na,1,5,1\nb,2,5,0\n", "line 2 has 4 cells"),
        ("site depth wet\nplot 1 5 1\nplot 2 5 0\n", "line 2 has 4 cells"),
        ("depth site wet\n1  a T\n2  b F\n", "line 2 has 4 cells"),
        ("site dept wet\na 1 1\n", "did you mean dept?"),
    ],
)
def test_a_cell_too_many_is_not_taken_for_a_row_name(text, said):
    assert said in refusal(text)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("t.rds", gzip.compress(b"X\n\0\0\0\3"), 'write.csv(readRDS("t.rds"), "table.csv"'),
        ("t", gzip.compress(b"X\n\0\0\0\3"), "R data file (.rds)"),
        ("t", b"A\n3\n263425\n197888\n", "R data file (.rds)"),
        ("t", gzip.compress(b"RDX3\nX\n\0"), 'get(load("t")[1])'),
        ("t.RData", b"\xfd7zXZ\0", "R data file (.RData)"),
        ("t", b"$FL2@(#) SPSS", "haven::read_sav"),
        ("t", b"<stata_dta><header>", "haven::read_dta"),
        ("t.dta", b"\x72\2\1\0", "haven::read_dta"),
        ("t", b"MATLAB 7.3 MAT-file", "writetable"),
        ("my t.shp", b"\0\0\x27\x0a", "GEOMETRY=AS_XY table.csv 'my t.shp'"),
        ("t", b"SQLite format 3".ljust(68, b"\0") + b"GPKG", "a GeoPackage"),
        ("t", b"\xd0\xcf\x11\xe0", "save it as .xlsx"),
        ("t", gzip.compress(b"t.csv".ljust(257, b"\0") + b"ustar\0"), "a tar archive"),
        ("t", b"PK\3\4" + b"PK\5\6".ljust(22, b"\0"), "a zip archive"),
    ],
)
def test_other_formats_are_refused_by_name(name, content, said):
    assert said in refusal(content, name=name)


def test_text_is_read_whatever_its_suffix():
    assert read(CSV, name="design.mat").rows() == ROWS


def test_text_is_read_without_importing_other_readers():
    code = (
        "import sys, heldout.cli.reading.table, heldout.cli.reading.formats.delimited,"
        "heldout.cli.reading.formats.parquet; print('openpyxl' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
