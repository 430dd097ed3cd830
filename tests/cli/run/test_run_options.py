"""`--dry-run`, `--depfile` and `--fail-on`."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import HELDOUT, run, run_process
from support.jobs import as_json, flip_outcome, resave, snapshot

from heldout.cli.run import provenance
from heldout.engine.rules.fitting.fits import Fitter

pytestmark = pytest.mark.slow

RULES = ["rules", "spec.yaml", "-o", "out"]


def reasons(*options):
    before = snapshot(Path.cwd())
    forecast = as_json(*RULES, "--dry-run", "--depfile", "out.d", *options)
    assert snapshot(Path.cwd()) == before
    assert forecast["would_run"] == bool(forecast["reasons"])
    return forecast["reasons"]


def make_would_run(target="out/manifest.json"):
    Path("Makefile").write_text("%/manifest.json:\n\tfalse\ninclude out.d\n")
    done = subprocess.run(["make", "-q", target], capture_output=True, text=True)
    assert done.stderr == ""
    return bool(done.returncode)


def date_back(folder):
    """In this process, every run's start is that of the tests."""
    for path in folder.rglob("*"):
        os.utime(path, (1, 1))


def test_a_dry_run_says_why_it_would_run_and_writes_nothing(job, rules, monkeypatch):
    assert reasons() == ["there is no result yet"]
    foretold = as_json(*RULES, "--dry-run")["run"]
    assert as_json(*RULES)["run"] == foretold
    resave(job / "folds.csv")
    assert reasons() == []
    assert rules("--dry-run").ok().text == "out: would be skipped: unchanged\n"
    assert reasons("--force") == ["--force was given"]
    assert reasons("--set", "seed=1") == ["the spec changed (seed)"]
    flip_outcome(job / "visits.csv")
    (job / "out" / "fits.parquet").unlink()
    monkeypatch.setattr(provenance, "source_digest", lambda: "newer")
    expected = ["fits.parquet is missing", "input visits was changed", "heldout's code changed"]
    assert reasons() == expected


def test_a_dry_run_makes_the_analysiss_own_checks_and_fits_no_rule(job, rules, monkeypatch):
    rules("--dry-run", "--set", "folds=500").refused("500")
    rules("--dry-run", out="visits.csv").refused("visits.csv")
    fitted, fit = [], Fitter.fit
    monkeypatch.setattr(Fitter, "fit", lambda self, bits: fitted.append(bits) or fit(self, bits))
    rules("--dry-run").ok()
    assert not fitted


def test_a_depfile_is_written_as_gcc_would_and_on_skips_too(job, rules, out):
    assert "skipped" in rules("--depfile", "deps/out.d", out="./out/").ok().stderr
    assert (job / "deps" / "out.d").read_text() == (
        "out/manifest.json: \\\n spec.yaml \\\n visits.csv \\\n grid.csv \\\n folds.csv\n\n"
        "spec.yaml:\n\nvisits.csv:\n\ngrid.csv:\n\nfolds.csv:\n"
    )


def test_a_depfile_lists_shard_folders_and_parents_and_no_pipe(job, rules, out):
    (job / "shards" / "empty").mkdir(parents=True)
    shutil.copy("visits.csv", "shards/a.csv")
    inputs = ["--set", "visits=shards", "--set", "grid=-", "--set", "folds=out/folds.parquet"]
    rules(*inputs, "--depfile", "b.d", out="b", stdin=(job / "grid.csv").read_bytes()).ok()
    target, *listed = (job / "b.d").read_text().split("\n\n")[0].replace("\\", "").split()
    assert target == "b/manifest.json:"
    shards, parent = ["shards", "shards/empty", "shards/a.csv"], "out/manifest.json"
    assert listed == ["spec.yaml", *shards, parent, "out/folds.parquet"]


@pytest.mark.parametrize(
    "name",
    ["a b#c$d:e%f", "a[1]*?", "a=b;c|d\\e", "$(error no).csv", "a\nb\tc", "~", "define", "é &"],
)
def test_make_reads_any_name_as_that_file(job, rules, name):
    path = Path("visits.csv").rename(name)
    date_back(job)
    quoted = name.encode("unicode_escape").decode()
    rules("--set", f'visits="{quoted}"', "--depfile", "out.d", out="o $#%").ok()
    target = "o $#%/manifest.json"
    assert not make_would_run(target)
    path.touch()
    assert make_would_run(target)
    path.unlink()
    assert make_would_run(target)


def test_a_name_that_make_cannot_hold_makes_it_always_ask(job, rules):
    Path("visits.csv").rename("visits(1)")
    date_back(job)
    rules("--set", "visits=visits(1)", "--depfile", "out.d").ok()
    assert make_would_run()


@pytest.mark.parametrize(
    "path", ["new/x.d", "new", "out/x.d", "grid.csv", "spec.yaml", "shards/x.d", "shards", "."]
)
def test_a_depfile_never_lands_in_an_artifact_or_on_an_input(job, rules, out, path):
    (job / "shards").mkdir()
    shutil.copy("visits.csv", "shards/a.csv")
    before = {file: file.read_bytes() for file in job.rglob("*") if file.is_file()}
    rules("--set", "visits=shards", "--depfile", path, out="new").refused("fix:")
    assert {file: file.read_bytes() for file in job.rglob("*") if file.is_file()} == before


@pytest.mark.parametrize(
    "content",
    [
        b"site,count\na,1\n",
        b"PAR1\xff\x00",
        b"out/manifest.json:\n\theldout rules spec.yaml -o out\n",
        b"out/manifest.json: \\\n spec.yaml\n\nall: out/manifest.json\n",
    ],
)
@pytest.mark.parametrize("path", ["mine.d", "link.d"])
def test_a_depfile_replaces_no_other_file(job, rules, content, path):
    Path("mine.d").write_bytes(content)
    Path("link.d").symlink_to("mine.d")
    Path("visits.csv").unlink()  # the refusal comes before any table is read
    rules("--depfile", path).refused(path, "not a depfile", "fix:")
    assert Path("mine.d").read_bytes() == content


@pytest.mark.parametrize(
    "content",
    ["", "manifest.json:\n", "o\\ 1/manifest.json: \\\n a\\:b \\\n c\n\na\\:b:\n\nc:\n"],
)
def test_a_depfile_replaces_an_empty_file_or_any_depfile(job, rules, content):
    Path("out.d").write_text(content)
    rules("--depfile", "out.d").ok()
    rules("--depfile", "out.d").ok()
    assert "visits.csv:" in Path("out.d").read_text()


def test_a_depfile_on_stdout_adds_to_a_log(job):
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        subprocess.run([*HELDOUT, *RULES, "--depfile", "/dev/stdout"], stdout=log, check=True)
    assert Path("log").read_text().startswith("earlier\nout/manifest.json: ")


def test_a_depfile_has_no_escape_that_old_make_misreads(job, rules):
    Path("visits.csv").rename("a:b[1]*")
    rules("--set", 'visits="a:b[1]*"', "--depfile", "out.d", out="o:1").ok()
    assert Path("out.d").read_text().startswith("o\\:1/manifest.json:")
    assert "\n a?b[[]1][*] \\\n" in Path("out.d").read_text()


def test_fail_on_writes_the_artifact_and_fails_on_skips_too(job, rules):
    options = ["--fail-on", "not_converged", "--fail-on", "few_groups", "--quiet"]
    for _ in ("computed", "skipped"):
        done = rules(*options)
        assert done.code == 1
        assert "error: out: --fail-on few_groups" in done.stderr
        run("verify", "out").ok()
    rules("--fail-on", "not_converged").ok()


def test_fail_on_sees_a_reading_warning_come_and_go_between_skips(job, rules):
    (job / "shards").mkdir()
    shutil.copy("visits.csv", "shards/a.csv")
    options = ["--set", "visits=shards", "--fail-on", "files_ignored"]
    rules(*options).ok()
    (job / "shards" / "notes.txt").touch()
    assert rules(*options).code == 1
    (job / "shards" / "notes.txt").unlink()
    assert "skipped" in rules(*options).ok().stderr


def test_fail_on_refuses_an_unknown_code(job, rules):
    rules("--fail-on", "few_group").refused("did you mean few_groups")
    assert not (job / "out").exists()


def test_an_ordinary_run_imports_none_of_this(job):
    done = run_process(*RULES, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).ok()
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "heldout.cli.run.runner" in imported
    unused = ("depfile", "rehearsal", "comparison", "differences", "currency", "recomputation")
    assert not imported & {f"heldout.cli.{name}" for name in unused}
