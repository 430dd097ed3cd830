"""A table's source: `from_path`, `columns` and `where`, and `key=value` folders."""

import json
import shutil
import subprocess

import polars as pl
import pyarrow.parquet as pq
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import read_artifact, run, run_process

import heldout
from heldout.cli.reading.folder import read_folder
from heldout.cli.reading.listing import list_shards
from heldout.cli.reading.request import TableRequest
from heldout.cli.reading.table import read_file
from heldout.schemas.refusal import Refusal
from heldout.schemas.spec import Reading
from heldout.schemas.table import Column, TableSchema

pytestmark = pytest.mark.slow

BLOCK = {
    "path": "field",
    "from_path": "{wsg}/visits.csv",
    "columns": {"U": "Seen?"},
    "where": "wsg <> 'trial'",
}


def set_visits(**block):
    return "--set", f"visits={json.dumps(block)}"


@pytest.fixture
def field(job):
    """The visits as a file for each group, with a trial that is to be left out."""
    visits = pl.read_csv(job / "visits.csv", infer_schema=False).sort("wsg", maintain_order=True)
    visits.write_csv(job / "visits.csv")
    trial = visits.head(7).with_columns(wsg=pl.lit("trial"), U=pl.lit("unsure"))
    for (group,), rows in pl.concat([visits, trial]).group_by("wsg"):
        (job / "field" / group).mkdir(parents=True)
        rows.drop("wsg").rename({"U": "Seen?"}).write_csv(job / "field" / group / "visits.csv")
        (job / "field" / group / "weather.csv").write_text("rain\n3\n")
    spec = yaml.safe_load((job / "spec.yaml").read_text())
    (job / "spec.yaml").write_text(yaml.dump(spec | {"visits": BLOCK}))
    return visits


def test_a_block_gives_the_result_of_the_tidied_table(job, rules, field):
    done = rules().ok()
    rules("--set", "visits=visits.csv", out="tidy").ok()
    ours, tidy = read_artifact(job / "out"), read_artifact(job / "tidy")
    assert ours.manifest["tables"] == tidy.manifest["tables"]
    record = ours.manifest["inputs"]["visits"]
    assert record["fingerprint"] == tidy.manifest["inputs"]["visits"]["fingerprint"]
    assert (record["rows"], record["rows_left_out"]) == (field.height, 7)
    assert f"7 of {field.height + 7} rows of visits" in done.text
    assert "files_ignored" not in ours.warnings
    assert "7 left out" in run("lineage", job / "out").ok().text
    run("verify", job / "out", "--recompute").ok()


def test_a_run_is_skipped_until_the_rows_kept_or_the_block_change(job, rules, field):
    rules().ok()
    with (job / "field" / "trial" / "visits.csv").open("r+") as file:
        file.write(file.readlines()[-1])
    run("verify", job / "out", "--inputs").ok()
    again = rules().ok()
    assert "skipped" in again.stderr
    assert "8 of" in again.text
    assert "visits.where" in rules("--set", "visits.where=wsg < 'trial'", "--dry-run").text
    shutil.rmtree(job / "field" / field["wsg"][0])
    assert run("verify", job / "out", "--inputs").code == 1


def test_a_key_set_on_a_plain_path_keeps_the_path(job, rules):
    run("rules", job / "spec.yaml", "-o", job / "out", "--set", "visits.where=log_area > 5").ok()
    visits = pl.read_csv(job / "visits.csv")
    kept = read_artifact(job / "out").manifest["inputs"]["visits"]["rows"]
    assert kept == (visits["log_area"] > 5).sum() < visits.height


def test_a_file_added_to_the_folder_makes_make_run_again(job, field):
    (job / "field" / "late").mkdir()
    run_process("rules", "spec.yaml", "-o", "out", "--depfile", "out.d", cwd=job).ok()
    (job / "Makefile").write_text("out/manifest.json:\n\ttrue\n-include out.d\n")
    assert subprocess.run(["make", "-q"], cwd=job).returncode == 0
    shutil.copy(job / "field" / "trial" / "visits.csv", job / "field" / "late")
    assert subprocess.run(["make", "-q"], cwd=job).returncode == 1


def test_a_frame_may_be_a_blocks_path(job, field, monkeypatch):
    monkeypatch.chdir(job)
    frame = pl.read_csv("visits.csv").rename({"U": "Seen?"}).with_row_index("n")
    block = {"path": frame, "columns": {"U": "Seen?"}, "where": "n >= 5"}
    result = heldout.rules(yaml.safe_load((job / "spec.yaml").read_text()) | {"visits": block})
    assert "5 of" in repr(result)
    result.save("saved")
    run("verify", "saved", "--recompute", "--inputs").ok()


def test_a_bad_cell_is_named_by_its_own_file_line_and_column(job, rules, field):
    file = job / "field" / field["wsg"][-1] / "visits.csv"
    rows = pl.read_csv(file, infer_schema=False)
    rows[3, "Seen?"] = "heard"
    rows.write_csv(file)
    first = f"wsg NOT IN ('trial', '{field['wsg'][0]}')"
    done = rules(*set_visits(**BLOCK | {"where": first}))
    done.refused(f"{field['wsg'][-1]}/visits.csv", "column Seen?", 'line 5: "heard"')


def test_a_missing_column_is_met_with_the_files_columns_and_the_line_to_add(job, rules):
    pl.read_csv(job / "visits.csv").rename({"log_area": "Log area"}).write_csv(job / "visits.csv")
    rules().refused("its columns:", "wsg", 'columns: {log_area: "Log area"}')
    rules("--set", 'visits.columns={log_area: "Log area"}').ok()


def test_a_missing_response_is_refused_with_a_fix_that_needs_no_edit_of_the_file(job, rules):
    visits = pl.read_csv(job / "visits.csv", infer_schema=False)
    pl.concat([visits, visits.head(3).with_columns(U=pl.lit("NA"))]).write_csv(job / "visits.csv")
    rules().refused("where: COLUMN IS NOT NULL")
    rules(*set_visits(path="visits.csv", where="U IS NOT NULL")).ok()
    assert read_artifact(job / "out").manifest["inputs"]["visits"]["rows_left_out"] == 3


def test_text_that_where_seeks_in_vain_warns_once_on_every_run(job, rules, field):
    for _ in range(2):
        rules("--set", "visits.where=wsg NOT IN ('trial', 'trail')").ok()
        assert read_artifact(job / "out").warnings.count("unmatched_value") == 1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"from_path": "{wsg}/visit.csv"}, ["visits.from_path", "fits no file", "/visits.csv"]),
        ({"from_path": "{wsg/visits.csv"}, ["visits.from_path", "brace"]),
        ({"from_path": "../{wsg}.csv"}, ["visits.from_path", "down"]),
        ({"from_path": "{wsg}/{a}i{b}.csv"}, ["more than one way"]),
        ({"from_path": "{wsg}/{era}.csv", "path": "visits.csv"}, ["not a folder"]),
        ({"from_path": "{wsg}/visit{era}.csv"}, ["column era", '"s" in the path']),
        ({"columns": {"Seen?": "U"}}, ["no column U", "our name first"]),
        ({"columns": {"U": "Seen?", "V": "Seen?"}}, ["visits.columns", "twice"]),
        ({"where": "wsg = 'nowhere'"}, ["visits.where", "keeps none", "nowhere"]),
        ({"where": "wsg <> 'Trial'"}, ["visits.where", 'some have "trial"']),
        ({"where": "wsgg <> 'trial'"}, ["visits.where", "did you mean wsg"]),
        ({"where": "0 < log_area < 1"}, ["visits.where", "BETWEEN"]),
        ({"were": "true"}, ["visits.were", "did you mean where"]),
    ],
)
def test_a_bad_block_is_refused_and_nothing_is_written(job, rules, field, change, words):
    rules(*set_visits(**BLOCK | change)).refused(*words)
    assert not (job / "out").exists()


SCHEMA = TableSchema((Column("site", "label", nullable=True), Column("x", "number")))


def folder_table(folder, from_path=None):
    request = TableRequest(SCHEMA, Reading(), from_path)
    return read_folder(folder, list_shards(folder, from_path, "t").shards, request)


def test_partitions_give_back_the_values_that_arrow_wrote(tmp_path):
    frame = pl.DataFrame({"site": ["007", "a/b c=%", None, "é"], "x": [1.0, 1.0, 2.0, 3.0]})
    pq.write_to_dataset(frame.to_arrow(), tmp_path, ["site"])
    assert set(folder_table(tmp_path).frame.rows()) == set(frame.rows())


def test_equal_files_are_copies_only_if_their_paths_give_equal_columns(tmp_path):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("site,x\nlake,1\n")
    assert folder_table(tmp_path, "{unused}.csv").frame.height == 2
    with pytest.raises(Refusal, match="duplicate"):
        folder_table(tmp_path)


def test_a_renamed_column_hides_the_one_whose_name_it_takes():
    schema = TableSchema(SCHEMA.columns, renamed={"x": "X2", "site": "x"})
    table = read_file("t", lambda: b"site,x,x2\nno,lake,3\n", TableRequest(schema, Reading()))
    assert table.frame.rows() == [("lake", 3.0)]


@pytest.mark.parametrize(
    "texts",
    [
        ("site;x;y\na;1,234;2.5\n", "site;x;y\nb;1,5;3\n"),
        ('site,x,y\na,"1,234",2.5\n', 'site,x,y\nb,"1,5",3\n'),
    ],
)
def test_each_file_settles_its_own_decimal_mark(tmp_path, texts):
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.csv").write_text(text)
    assert set(folder_table(tmp_path).frame.rows()) == {("a", 1234), ("b", 1.5)}


LINES = st.sampled_from(["a,1.5", "b,2", '"c,d",3', '"e\nf",4', "", ",", " g,5", "h,6,"])
TEXTS = st.tuples(
    st.sampled_from(["site,x", "site,x", "\ufeffsite,x", "Title\nsite,x"]),
    st.lists(LINES, max_size=4),
    st.sampled_from(["\n", "\n", "\r\n", "\r"]),
    st.booleans(),
)


@given(st.lists(TEXTS, min_size=2, max_size=6))
def test_small_files_read_together_as_they_do_apart(tmp_path_factory, texts):
    folder, apart = tmp_path_factory.mktemp("shards"), []
    for number, (header, lines, end, ended) in enumerate(texts):
        content = (end.join([header, *lines]) + end * ended).encode()
        (folder / f"{number}.csv").write_bytes(content)
        apart.append(read_file("t", lambda c=content: c, TableRequest(SCHEMA, Reading())).frame)
    table = folder_table(folder, "{number}.csv")
    assert table.frame.rows() == [row for frame in apart for row in frame.rows()]
    assert [file.count for file in table.origin.files] == [frame.height for frame in apart]
