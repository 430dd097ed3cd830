"""Tables from files, folders, pipes and other artifacts."""

import hashlib
import shutil
from pathlib import Path

import polars as pl
import pytest
from support import read_artifact, run, run_process

from heldout.cli.store.files import is_pipe

pytestmark = pytest.mark.slow


@pytest.fixture
def shards(job):
    visits = pl.read_csv(job / "visits.csv")
    (job / "shards" / "c").mkdir(parents=True)
    visits[:100].write_parquet(job / "shards" / "a.parquet")
    visits[100:200].rename({"wsg": "WSG"}).write_csv(job / "shards" / "b.csv")
    visits[200:].write_csv(job / "shards" / "c" / "d.tsv", separator="\t")
    return job / "shards"


def visits_record(out):
    return read_artifact(out).manifest["inputs"]["visits"]


def test_shards_of_mixed_formats_hold_the_values_of_one_file(job, rules, out, shards):
    for name in ("_SUCCESS", ".hidden.csv"):
        (shards / name).write_text("not a table")
    assert "files_ignored" not in rules("--set", "visits=shards", out="other").ok().stderr
    assert visits_record(job / "other")["fingerprint"] == visits_record(out)["fingerprint"]


def test_untouched_inputs_are_skipped_but_any_touch_is_seen(job, rules, shards, monkeypatch):
    options = ["--set", "visits=shards", "--set", "floor_column=null", "--depfile", "out.d"]
    rules(*options).ok()
    written = [job / "out.d", job / "out" / "manifest.json"]
    before = [file.read_bytes() for file in written]
    (job / "out.d").unlink()
    assert "skipped" in rules(*options).ok().stderr
    assert [file.read_bytes() for file in written] == before

    touches = [
        lambda: (shards / "b.csv").write_text((shards / "b.csv").read_text().rsplit("\n", 2)[0]),
        lambda: (job / "grid.csv").write_text((job / "grid.csv").read_text().replace("0.5", "0.6")),
        lambda: (job / "out" / "fits.parquet").write_bytes(b""),
        lambda: monkeypatch.setattr(
            "heldout.cli.run.provenance.source_digest", lambda: "other code"
        ),
        lambda: options.extend(["--set", "seed=1"]),
    ]
    for touch in touches:
        touch()
        assert "skipped" not in rules(*options).ok().stderr
    (shards / "notes.txt").write_text("spring survey")
    assert "files_ignored" in rules(*options).ok().stderr


def test_a_stray_file_warns_for_as_long_as_it_is_there(job, rules, shards):
    (shards / "notes.txt").write_text("spring survey")
    assert "notes.txt" in rules("--set", "visits=shards").ok().stderr
    assert "files_ignored" in read_artifact(job / "out").warnings
    (shards / "notes.txt").unlink()
    rules("--set", "visits=shards").ok()
    assert "files_ignored" not in read_artifact(job / "out").warnings


def test_a_folders_hash_covers_the_names_of_its_shards(job, rules, shards):
    rules("--set", "visits=shards").ok()
    before = visits_record(job / "out")
    (shards / "b.csv").rename(shards / "b2.csv")
    rules("--set", "visits=shards").ok()
    assert visits_record(job / "out")["sha256"] != before["sha256"]
    assert visits_record(job / "out")["fingerprint"] == before["fingerprint"]


def test_every_unreadable_shard_is_named(rules, shards):
    (shards / "a.parquet").write_bytes(b"PAR1")
    (shards / "b.csv").write_text("")
    rules("--set", "visits=shards").refused("2 of 3 shards", "a.parquet", "b.csv")


def test_a_bad_cell_is_placed_within_its_shard(rules, shards):
    with (shards / "b.csv").open("a") as file:
        file.write("W01,1,FDIS,2005on,1,perhaps\n")
    rules("--set", "visits=shards").refused("shards/b.csv", 'line 102: "perhaps"')


def test_a_shard_that_lacks_a_column_of_the_rule_is_refused(rules, shards):
    pl.read_csv(shards / "b.csv").drop("size").write_csv(shards / "b.csv")
    rules("--set", "visits=shards").refused("shards/b.csv", "no column size")


@pytest.mark.parametrize("slip", ["fdis", "FDIS ", "ＦＤＩＳ"])
def test_labels_that_look_alike_warn_once_even_after_a_skip(job, rules, out, slip):
    assert "similar_labels" not in read_artifact(out).warnings
    visits = job / "visits.csv"
    visits.write_bytes(visits.read_bytes().replace(b"FDIS", slip.encode(), 1))
    for _ in range(2):
        assert f'"{slip}"' in rules().ok().stderr
        assert read_artifact(out).warnings.count("similar_labels") == 1


def test_a_link_cannot_make_a_shard_count_twice(rules, shards):
    (shards / "latest").symlink_to("c")
    rules("--set", "visits=shards").refused("c/d.tsv and latest/d.tsv are the same file")


def test_a_path_is_never_a_pattern(job, rules):
    (job / "visits.csv").rename(job / "v1.csv")
    rules("--set", "visits=v[1].csv").refused("no such file")
    (job / "v1.csv").rename(job / "v[1].csv")
    rules("--set", "visits=v[1].csv").ok()


@pytest.mark.parametrize(("path", "runner"), [("-", run), ("/dev/stdin", run_process)])
def test_piped_bytes_are_kept_in_the_artifact(job, path, runner):
    data = (job / "visits.csv").read_bytes()
    runner("rules", "spec.yaml", "-o", "out", "--set", f"visits={path}", stdin=data).ok()
    record = visits_record(job / "out")
    assert (job / "out" / record["path"]).read_bytes() == data
    assert record["sha256"] == hashlib.sha256(data).hexdigest()
    run("verify", "out").ok()


def test_a_file_on_a_ram_disk_is_no_pipe():
    assert not is_pipe(Path("/dev/shm/job/spec.yaml"))


def test_stdin_is_read_once_and_is_never_empty(job, rules):
    rules("--set", "visits=-").refused("nothing was piped")
    rules("--set", "visits=-", "--set", "grid=-", stdin=b"x").refused("stdin", "visits", "grid")
    rules("--set", "visits=-", spec="-", stdin=(job / "spec.yaml").read_bytes()).refused("once")


def test_a_table_in_an_artifact_is_checked_and_its_parent_recorded(job, rules, out):
    rules("--set", "folds=out/folds.parquet", out="child").ok()
    record = read_artifact(job / "child").manifest["inputs"]["folds"]
    assert record["parent"] == read_artifact(out).manifest["run"]

    shutil.copy(out / "rules.parquet", out / "folds.parquet")
    rules("--set", "folds=out/folds.parquet", out="child").refused("folds.parquet is changed")
