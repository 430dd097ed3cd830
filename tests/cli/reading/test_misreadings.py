"""Tables that would give a wrong number if they were read as they stand."""

import io
import json
import struct

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import analyse, assert_refused, run
from support.small_jobs import JOBS, as_csv, read_rows

from heldout.cli.reading.request import TableRequest
from heldout.cli.reading.table import read_file
from heldout.schemas.refusal import Refusal
from heldout.schemas.spec import Reading
from heldout.schemas.table import GEOMETRY, Column, TableSchema, inferred

WORDS = ["NA", "na", "NaN", "NULL", "null", "N/A", "#N/A", "#DIV/0!", "None", "."]
NUMBER, UNTYPED, LABEL = Column("x", "number", nullable=True), inferred("x"), Column("x", "label")


def parquet(table, **options):
    pq.write_table(pa.table(table), file := io.BytesIO(), **options)
    return file.getvalue()


def column(cells, kind=NUMBER, **reading):
    if isinstance(cells, list):
        cells = as_csv([["id", "x"], *enumerate(cells)], ";").encode()
    schema = TableSchema((Column("id", "label", optional=True), kind))
    return (
        read_file("t", lambda: cells, TableRequest(schema, Reading(**reading))).frame["x"].to_list()
    )


def stored(values, dtype=None):
    return parquet({"x": pa.array(values, dtype)})


@pytest.mark.parametrize("word", WORDS)
@pytest.mark.parametrize("kind", [NUMBER, UNTYPED])
@pytest.mark.parametrize("reading", [{}, {"missing": ["-1"]}])
def test_a_word_among_numbers_is_missing(word, kind, reading):
    for cells in (["0.5", word, "2"], ["0,5", f" {word}", "2"], stored(["0.5", word, "2"])):
        assert column(cells, kind, **reading) == [0.5, None, 2]


@pytest.mark.parametrize("kind", [UNTYPED, Column("x", "logical", nullable=True)])
def test_a_word_among_logicals_is_missing(kind):
    assert column(["True", "None", "False"], kind) == [True, None, False]


@pytest.mark.parametrize("word", WORDS[1:])
def test_a_word_stays_a_label_or_a_category(word):
    assert column(["1", word], LABEL) == ["1", word]
    assert column(["oak", word], UNTYPED) == ["oak", word]


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([0, 8848, -999], "-999"),
        ([-5.0, 40, -9999, -9999, float("-inf")], "-9999"),
        ([-32768, -32768], "-32768"),
        ([-1, 1, -2147483648], "-2147483648"),
        ([-1, 1, 9.969209968386869e36], "9.969209968386869e+36"),
        ([-1, 1, -3.4028235e38], "-3.4028235e+38"),
    ],
)
@pytest.mark.parametrize("kind", [NUMBER, UNTYPED])
def test_a_no_data_code_is_refused_with_a_fix_that_works(values, code, kind):
    for cells in (list(map(str, values)), stored(values)):
        with pytest.raises(Refusal, match=r"read\.missing") as caught:
            column(cells, kind)
        assert f'"{code}"' in caught.value.fix
        expected = [None if value == float(code) else value for value in values]
        assert column(cells, kind, missing=[code]) == expected
        assert column(cells, kind, missing=["NA"]) == values


@pytest.mark.parametrize("values", [[-999, -600, -100], [-1200, -999, 5], [-998, 1, 2], [9999, 1]])
def test_a_value_that_only_resembles_a_code_is_kept(values):
    assert column(stored(values)) == values


@pytest.mark.parametrize(("job", "table"), [(j, t) for j in JOBS for t in JOBS[j].tables])
def test_every_analysis_refuses_a_no_data_code(job, table, tmp_path):
    folder = JOBS[job].copy(tmp_path)
    file = folder / f"{table}.csv"
    header, *rows = read_rows(file)
    for name in set(JOBS[job].tables[table]) - {"U", "y_a"}:
        changed = [[*row] for row in rows]
        changed[-1][header.index(name)] = "-99999"
        file.write_text(as_csv([header, *changed]))
        JOBS[job].run(folder).refused(file.name, name, "-99999", "read.missing")


def test_a_code_in_a_sample_marked_invalid_is_not_used():
    schema = TableSchema((Column("x", "number", valid="ok"), Column("ok", "logical")))
    data = b"x,ok\n1,true\n2,true\n-9999,false\n"
    assert read_file("t", lambda: data, TableRequest(schema, Reading())).frame.height == 3
    with pytest.raises(Refusal, match="line 4"):
        read_file("t", lambda: data.replace(b"false", b"true"), TableRequest(schema, Reading()))


@pytest.mark.parametrize("code", ["-3.4028234663852886e+38", "-3.40282e+38", -3.4028235e38])
def test_float32s_limit_is_matched_however_it_was_printed(code):
    for cells in (stored([1, np.finfo("f4").min], pa.float32()), ["1", "-3.4028235e+38"]):
        assert column(cells, missing=[code]) == [1, None]


def test_a_listed_number_is_matched_at_the_columns_precision():
    cells = stored([0, -999.9], pa.float32())
    assert column(cells, missing=["-999.9000244140625", "1e-60"]) == [0, None]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('x,y,note\n1,1,ok\n2,1,"\n3,1,ok\n4,1,"\n5,1,ok\n', 3),
        ('x,y,note\n1,1,"\n2,1,"\n', 2),
        ('note,x,y\r\n"a\r\nb",1,1\r\n",2,1\r\n\r\nok,3,1\r\n",4,1\r\n', 4),
        ('x;note;y\n1;";1\n2;ok;1\n3;";1\n', 2),
    ],
)
def test_rows_between_ditto_marks_are_refused(text, line):
    with pytest.raises(Refusal, match=f"quotation mark on line {line} "):
        column(text.encode())


@pytest.mark.parametrize("note", ["wet\ncold", "wet, windy\ncold\n\nfox, hare, owl\nlate, dark"])
def test_a_note_of_several_lines_is_read(note):
    for rows in ([["x", "y", "note"], [1, 1, note]], [["note", "y", "x"], [note, 1, 1]]):
        assert column(as_csv(rows).encode()) == [1]


class Wkb(pa.ExtensionType):
    def __init__(self):
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self):
        return json.dumps({"crs": "EPSG:32717"}).encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, serialized):
        return cls()


def test_columns_that_nobody_asked_for_are_not_decoded():
    point = pa.ExtensionArray.from_storage(Wkb(), pa.array([struct.pack("<BIdd", 1, 1, 3, 4)]))
    wide = pa.array([1], pa.decimal256(50))
    data = parquet({"x": [2.0], "g": point, "u": pa.array([b"a" * 16], pa.uuid()), "d": wide})

    assert column(data) == [2]
    located = read_file(
        "t", lambda: data, TableRequest(TableSchema((Column("d", "number"), *GEOMETRY)), Reading())
    )
    assert located.frame.row(0) == (1, 3, 4, "EPSG:32717")


@pytest.mark.parametrize("checksums", [False, True])
def test_damage_anywhere_in_parquet_is_refused_or_harmless(checksums):
    table = {"id": [f"site {n % 7}" for n in range(50)], "x": np.arange(50.0)}
    data, refused = parquet(table, compression="none", write_page_checksum=checksums), 0
    for at in range(4, len(data), 2):
        try:
            column(data[:at] + bytes([data[at] ^ 0xA5]) + data[at + 1 :], missing=[])
        except Refusal:
            refused += 1
    assert refused > len(data) * (0.2 if checksums else 0.05)


def trials(*replicates, **more):
    return pl.DataFrame({"condition": "c", "replicate": replicates, "target": "t", **more})


def test_a_roster_may_declare_both_spellings_but_results_may_not_add_one():
    spec, both = {"rule": "any"}, ("100000", "1e+05")
    roster, results = trials(*both, affected=True), trials(*both, flag=True)
    assert analyse("screen", spec, roster=roster, results=results).summary["available"] == 2
    assert_refused("screen", spec, both, roster=roster.head(1), results=results)


@pytest.mark.parametrize(("other", "refused"), [("1.0", True), ("1e0", True), ("01", False)])
def test_an_item_is_not_split_by_its_spelling_in_another_column(other, refused):
    judged = pl.DataFrame({"a_item": ["1", "2"], "b_item": ["2", other], "y_a": 1})
    frames = {"observations": judged.with_row_index("observation_id")}
    spec = {"set_id": "s", "model_variant": "btl"}
    if refused:
        assert_refused("link scale", spec, ['"1"', other, "row 2"], **frames)
        frames["items"] = pl.DataFrame({"item_id": ["1", "2", other]})
    assert analyse("link scale", spec, **frames).summary["n_items"] == 3


def test_a_shard_is_refused_beside_its_copy_but_not_beside_a_chance_twin(job):
    visits = pl.read_csv("visits.csv").with_row_index("visit")
    (job / "v").mkdir()
    visits.write_csv("v/a.csv")
    for empty in ("c", "d"):
        visits.clear().write_csv(f"v/{empty}.csv")
    arguments = ["rules", "spec.yaml", "-o", "out", "--set", "visits=v"]

    visits.reverse().with_columns(saved=1).write_parquet("v/b.parquet")
    run(*arguments).refused("a.csv", "b.parquet")
    visits.with_columns(pl.col("visit") + len(visits)).write_parquet("v/b.parquet")
    run(*arguments).ok()
