"""Only contents show that a file is ours to replace; loops and locked doors are refused."""

import errno
import fcntl
import json
import os
import shutil

import polars as pl
import pytest
from support import ROOT, run

pytestmark = pytest.mark.slow

MINE = pl.DataFrame({"mine": [1]})


def assert_kept(job, attempt, *words):
    def contents():
        return {file: file.is_file() and file.read_bytes() for file in job.rglob("*")}

    before = contents()
    attempt().refused(*words)
    assert contents() == before


@pytest.mark.parametrize(
    "manifest",
    [None, "", "{oops", '{"schema": "heldout.rules/1", "file": "rules.parquet"}', '"schema": 1'],
)
def test_a_users_tables_under_our_names_are_kept(job, rules, manifest):
    (job / "mine").mkdir()
    for name in ("rules", "summary"):
        MINE.write_parquet(job / "mine" / f"{name}.parquet")
    if manifest is not None:
        (job / "mine" / "manifest.json").write_text(manifest)
    assert_kept(job, lambda: rules("--force", out="mine"), "rules.parquet", "summary.parquet")


def test_an_export_or_a_renamed_copy_is_the_users(job, rules, out):
    (job / "mine").mkdir()
    exported = run("show", "out", "rules", "--format", "parquet").ok().stdout
    (job / "mine" / "rules.parquet").write_bytes(exported)
    shutil.copy(out / "rules.parquet", job / "mine" / "fits.parquet")
    assert_kept(job, lambda: rules(out="mine"), "fits.parquet, rules.parquet")


def test_a_foreign_manifest_among_our_tables_is_kept(job, rules, out):
    (out / "manifest.json").write_text('{"schema": "heldout.rules/1", "notes": "mine"}')
    assert_kept(job, rules, "manifest.json")


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:5],
        lambda text: text[:200],
        lambda text: text.replace('"rows"', '"lines"'),
        lambda text: json.dumps(json.loads(text), sort_keys=True),
    ],
)
def test_a_manifest_cut_short_or_altered_is_recomputed(rules, out, damage):
    (out / "manifest.json").write_text(damage((out / "manifest.json").read_text()))
    rules().ok()
    run("verify", "out").ok()


def test_an_altered_manifest_vouches_for_the_unstamped_tables_that_it_lists(job, rules):
    manifest = shutil.copytree(ROOT / "fixtures/artifacts/rules-1", job / "out") / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"rows"', '"lines"'))
    rules().ok()


def test_stamps_tell_the_kind_when_the_manifest_is_gone(job, out):
    (out / "manifest.json").unlink()
    run("init", "screen", "other").ok()
    assert_kept(job, lambda: run("screen", "other/spec.yaml", "-o", "out"), "rules artifact")


@pytest.mark.parametrize("file", ["new/notes.txt", "old/notes.txt", "old", "lock"])
def test_a_users_file_under_a_hidden_name_is_kept(job, rules, file):
    (path := job / f".out.heldout-{file}").parent.mkdir(exist_ok=True)
    path.write_text("mine")
    assert_kept(job, rules, ".out.heldout-", "move it away")


def test_the_demo_keeps_a_foreign_file_under_its_records_name(job):
    (job / ".heldout-demo.json").write_text('{"notes": "mine"}')
    assert_kept(job, lambda: run("demo", "."), ".heldout-demo.json")


def test_macos_companion_files_are_ignored_but_a_folder_of_that_name_is_not(job, rules, out):
    (out / "._rules.parquet").write_bytes(b"\0\5\26\7")
    run("verify", "out").ok()
    rules("--force").ok()
    (out / "._mine").mkdir()
    assert_kept(job, rules, "._mine")


@pytest.mark.parametrize(
    "links",
    [{"a": ".", "b": "."}, {"a": ".."}, {"a": "b", "b": "a"}, {"x/a": "../y", "y/b": "../x"}],
)
def test_a_loop_of_links_in_an_input_folder_is_refused(job, rules, links):
    for name in "xy":
        (job / "shards" / name).mkdir(parents=True)
    shutil.copy(job / "visits.csv", job / "shards")
    for name, target in links.items():
        (job / "shards" / name).symlink_to(target)
    rules("--set", "visits=shards", "--depfile", "out.d").refused("loop of symbolic links")


@pytest.mark.parametrize(
    "command",
    [
        "rules spec.yaml -o loop",
        "rules spec.yaml -o loop/inner",
        "rules spec.yaml -o new --set visits=loop",
        "rules spec.yaml -o new --depfile loop",
        "report out -o loop/report.html",
        "init rules loop",
        "show loop",
    ],
)
def test_a_path_into_a_loop_of_links_is_refused(job, out, command):
    (job / "loop").symlink_to("loop")
    run(*command.split()).refused("loop of symbolic links")


@pytest.mark.parametrize(
    "command", ["rules spec.yaml -o out", "rules spec.yaml -o new --set visits=out", "show out"]
)
def test_an_unreadable_folder_is_refused(out, monkeypatch, command):
    def denying(call):  # permissions do not bind root, whom CI may run as
        def denied(path="."):
            if os.path.realpath(path) == str(out):
                raise PermissionError(errno.EACCES, "Permission denied", str(path))
            return call(path)

        return denied

    for name in ("listdir", "scandir"):
        monkeypatch.setattr(os, name, denying(getattr(os, name)))
    run(*command.split()).refused("out", "cannot be read")


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_is_explained(job, rules, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)
    rules().refused("gives no locks", "another disk")
    assert not (job / "out").exists()
