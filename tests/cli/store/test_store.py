"""The skip rule, what -o may replace, the lock, and a swap that stops halfway."""

import itertools
import os
import shutil
import subprocess
import sys

import polars as pl
import pytest
from support import read_artifact, run

from heldout.cli import commands, registry
from heldout.cli.run import provenance
from heldout.cli.store.atomic_write import WholeFolder


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def skipped(done):
    return "skipped" in done.ok().stderr


def test_equal_values_skip_and_only_the_manifest_is_brought_up_to_date(job, rules, out):
    pl.read_csv(job / "visits.csv").with_columns(unused=1).write_parquet(job / "v.parquet")
    for file in out.iterdir():
        os.utime(file, ns=(0, 0))
    assert skipped(rules("--set", "visits=v.parquet", "--workers", "1"))
    assert read_artifact(out).manifest["inputs"]["visits"]["path"] == "../v.parquet"
    touched = {file.name: file.stat().st_mtime for file in out.iterdir() if file.stat().st_mtime}
    # Some file systems keep whole seconds.
    assert touched == {"manifest.json": pytest.approx(commands.STARTED_NS / 1e9, abs=1)}
    run("verify", "out").ok()


def test_force_or_a_change_of_spec_data_or_code_recomputes(job, rules, out, monkeypatch):
    assert not skipped(rules("--force"))
    (job / "grid.csv").write_text((job / "grid.csv").read_text().replace("0.5", "0.6"))
    assert not skipped(rules())
    monkeypatch.setattr(provenance, "source_digest", lambda: "other code")
    assert not skipped(rules())
    assert not skipped(rules("--set", "se_multiple=2"))
    assert skipped(rules("--set", "se_multiple=2.0"))


def test_a_moved_artifact_is_intact_and_current(job, rules, out):
    (job / "runs").mkdir()
    out.rename(job / "runs" / "moved")
    assert skipped(rules(out="runs/moved"))


DAMAGE = {
    "table gone": lambda out: (out / "rules.parquet").unlink(),
    "table changed": lambda out: (out / "rules.parquet").write_text("x"),
    "manifest gone": lambda out: (out / "manifest.json").unlink(),
    "manifest emptied": lambda out: (out / "manifest.json").write_text(""),
    "folder emptied": lambda out: [file.unlink() for file in out.iterdir()],
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_artifact_is_recomputed(rules, out, damage):
    damage(out)
    (out / ".DS_Store").write_text("")
    assert run("verify", "out").code == 1
    assert not skipped(rules())
    run("verify", "out").ok()


@pytest.mark.parametrize(
    ("file", "target", "said"),
    [
        ("out/notes.txt", "out", "notes.txt"),
        ("mine/data.parquet", "mine", "data.parquet"),
        ("mine/manifest.json", "mine", "manifest.json"),
        ("mine", "mine", "this is a file"),
        ("mine", ".", "an input of this run"),
        ("mine", "out/inner", "inside the artifact"),
        ("mine", "out/deeper/inner", "inside the artifact"),
    ],
)
def test_not_even_force_touches_what_is_not_ours(job, rules, out, file, target, said):
    (job / file).parent.mkdir(exist_ok=True)
    (job / file).write_text("{}")
    before = contents(job)
    rules("--force", out=target).refused(said)
    assert contents(job) == before


def test_a_run_does_not_replace_its_own_parent(rules, out):
    rules("--force", "--set", "folds=out/folds.parquet").refused("an input of this run")


def test_an_artifact_of_another_kind_needs_force(out, monkeypatch):
    other = registry.Command("other", registry.COMMANDS["rules"].analysis, "Another kind.")
    monkeypatch.setitem(registry.COMMANDS, "other", other)
    run("other", "spec.yaml", "-o", "out").refused("a rules artifact", "--force")
    run("other", "spec.yaml", "-o", "out", "--force").ok()
    assert read_artifact(out).manifest["schema"] == "heldout.other/1"


def test_a_link_to_an_artifact_stays_a_link(job, rules, out):
    (job / "latest").symlink_to("out")
    rules("--set", "se_multiple=2", out="latest").ok()
    assert (job / "latest").is_symlink()
    assert read_artifact(out).manifest["spec"]["se_multiple"] == 2


def test_a_refusal_leaves_not_even_a_parent_folder(job, rules):
    before = set(job.iterdir())
    rules("--set", "response=absent", out="runs/new/out").refused("absent")
    assert set(job.iterdir()) == before


def test_a_writer_blocks_another_writer_and_no_reader(rules, out):
    with WholeFolder(out).locked():
        assert rules().code == 75
        run("verify", "out").ok()
    rules().ok()


DYING_WRITER = """
import itertools, os, pathlib, sys
from heldout.cli.store.atomic_write import WholeFolder

steps = itertools.count()

def die_at_step(event, _):
    if event in ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir"):
        if next(steps) == int(sys.argv[2]):
            os._exit(9)

sys.addaudithook(die_at_step)
slot = WholeFolder(pathlib.Path(sys.argv[1]))
with slot.locked():
    slot.replace({"a.parquet": b"new", "c.parquet": b"new"}, dated={})
"""


@pytest.mark.slow
def test_a_writer_that_dies_at_any_step_leaves_the_old_result_or_the_new(tmp_path):
    slot = WholeFolder(tmp_path / "out")
    old = {slot.path / "a.parquet": b"old", slot.path / "b.parquet": b"old"}
    new = {slot.path / "a.parquet": b"new", slot.path / "c.parquet": b"new"}
    left = []
    for step in itertools.count():
        slot.path.mkdir()
        for file, content in old.items():
            file.write_bytes(content)
        code = subprocess.call([sys.executable, "-c", DYING_WRITER, slot.path, str(step)])
        if code != 9:
            break
        left.append(contents(slot.readable()))
        with slot.locked():
            assert contents(slot.path) == left[-1]
        assert os.listdir(tmp_path) == ["out"]
        shutil.rmtree(slot.path)
    assert code == 0
    assert [state for state, _ in itertools.groupby(left)] == [old, new]
