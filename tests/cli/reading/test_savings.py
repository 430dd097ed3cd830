"""Every table of every analysis, saved in every usual way."""

import shutil

import pyarrow as pa
import pytest
from support.savings import OTHERS, PARQUET, TEXT, as_arrow, as_parquet, save
from support.small_jobs import JOBS, as_csv, read_rows

pytestmark = pytest.mark.slow

WAYS = TEXT | PARQUET | OTHERS


@pytest.fixture(scope="module", params=JOBS)
def original(request, tmp_path_factory):
    job = JOBS[request.param]
    folder = job.copy(tmp_path_factory.mktemp(request.param))
    return job, folder, job.result(folder)


@pytest.fixture
def copy(original, tmp_path):
    job, folder, clean = original
    return job, shutil.copytree(folder, tmp_path / "job", ignore=lambda *_: ["out"]), clean


def assert_same(got, clean):
    assert got.tables.keys() == clean.tables.keys()
    for name, table in clean.tables.items():
        assert got[name].schema == table.schema
        assert got[name].equals(table), name
    assert got.manifest["evidence"] == clean.manifest["evidence"]
    assert got.warnings == clean.warnings


@pytest.mark.parametrize("way", WAYS)
def test_resaved_tables_give_exactly_the_clean_results(copy, way):
    job, folder, clean = copy
    for file in job.files(folder):
        save(file, WAYS[way](read_rows(file)))
    assert_same(job.result(folder), clean)


def test_a_spec_saved_on_windows_gives_the_same_results(copy):
    job, folder, clean = copy
    spec = folder / "spec.yaml"
    anchors = "read: {missing: [&blank '', NA, *blank]}  # déjà vu\n"
    text = f"# Notes\n---\n{spec.read_text()}{anchors}".replace("\n", " \r\n")
    spec.write_bytes(text.encode("utf-8-sig"))
    assert_same(job.result(folder), clean)


def test_a_legacy_code_page_is_refused_until_it_is_named(copy):
    job, folder, clean = copy
    for file in job.files(folder):
        save(file, ("\r\nRelevé\r\n" + file.read_text()).encode("cp1252"))
    job.run(folder).refused(".csv", "line 2", "read: {encoding: cp1252}")
    assert_same(job.result(folder, "--set", "read.encoding=cp1252"), clean)


def changed(rows, change):
    """With a title, a blank line and CRLF, the third row of data is on line 6."""
    return as_csv([["Title"], rows[0], [], *rows[1:3], change(rows[3]), *rows[4:]], end="\r\n")


BROKEN = {
    "short row": (lambda rows: changed(rows, lambda row: row[:-1]), ["line 6 has", "header has"]),
    "long row": (lambda rows: changed(rows, lambda row: [*row, "1"]), ["line 6 has", "header has"]),
    "cut Parquet": (lambda rows: PARQUET["parquet"](rows)[:-20], ["truncated"]),
    "cut workbook": (lambda rows: b"PK\x03\x04\x14\0\x06\0", ["Excel", "truncated"]),
    "binary": (lambda rows: b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", ["binary"]),
    "repeated column": (lambda rows: as_csv([row * 2 for row in rows]), ["given twice"]),
    "repeated Parquet column": (lambda rows: twice_in_parquet(rows), ["given twice"]),
}


def twice_in_parquet(rows):
    table = as_arrow(rows)
    return as_parquet(pa.table(table.columns * 2, names=table.column_names * 2))


@pytest.mark.parametrize("fault", BROKEN)
def test_each_broken_table_is_refused_with_the_cause_and_the_fix(copy, fault):
    job, folder, _ = copy
    breaking, words = BROKEN[fault]
    for file in job.files(folder):
        whole, rows = file.read_bytes(), read_rows(file)
        if len(rows) > 3 and len(rows[0]) > 1:
            save(file, breaking(rows))
            job.run(folder).refused(file.name, "fix:", *words)
            save(file, whole)
    assert not (folder / "out").exists()


@pytest.mark.parametrize("way", ["tabs", "decimal commas", "parquet"])
def test_one_stray_word_among_numbers_is_refused_where_it_stands(copy, way):
    job, folder, _ = copy
    for file, numeric in zip(job.files(folder), job.tables.values()):
        whole = file.read_bytes()
        for column in numeric:
            rows = read_rows(file)
            rows[2][rows[0].index(column)] = "n.d."
            save(file, WAYS[way](rows))
            place = "row 2" if way == "parquet" else "line 3"
            job.run(folder).refused(file.name, column, place, '"n.d."')
            save(file, whole)


@pytest.mark.parametrize(
    "rule",
    [
        "size IS NOT NULL AND log_area > size_min",
        "size = other",
        "size >= other",
        "size IN (other, 1)",
        "COALESCE(size, other) > size_min",
        "GREATEST(size, other) > size_min",
        "size BETWEEN other AND other",
    ],
)
def test_no_form_of_rule_takes_numbers_with_a_stray_word_for_text(tmp_path, rule):
    job = JOBS["rules"]
    header, *rows = read_rows(job.copy(tmp_path) / "visits.csv")
    rows[1][header.index("size")] = "n.d."
    copied = [[*row, row[header.index("size")]] for row in rows]
    save(tmp_path / "visits.csv", as_csv([[*header, "other"], *copied]))
    job.run(tmp_path, "--set", f"rule_in={rule}").refused("line 3", '"n.d."')


@pytest.mark.parametrize("number", ["1.234,5", "1,234.5", "1\u00a0234,5", "\u22121,5"])
def test_a_stray_word_makes_no_category_of_formatted_numbers(tmp_path, number):
    job = JOBS["select"]
    header, *rows = read_rows(job.copy(tmp_path) / "points.csv")
    for position, row in enumerate(rows):
        row[header.index("depth")] = "n.d." if position == 1 else f"{number}{position % 3}"
    save(tmp_path / "points.csv", as_csv([header, *rows], ";"))
    job.run(tmp_path).refused("1 of 180 rows", 'line 3: "n.d."')
