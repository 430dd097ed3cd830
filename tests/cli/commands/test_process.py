"""The command as a process: its streams, its exit codes and its imports."""

import os
import pty
import resource
import subprocess
import sys
import time
from contextlib import closing, suppress
from subprocess import PIPE

import pytest
from support import HELDOUT, Run, read_artifact, run, run_process

from heldout.cli import registry
from heldout.cli.console.progress import StderrProgress
from heldout.cli.run.analysis import Analysis
from heldout.engine.parallel.workers import Workers

pytestmark = pytest.mark.slow

RULES = ["rules", "spec.yaml", "-o", "out"]


@pytest.mark.parametrize(
    "command", [[], ["show"], *(each.words.split() for each in registry.COMMANDS.values())]
)
def test_help_imports_no_numerical_library(command):
    done = run_process(*command, "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).ok()
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "scipy", "polars", "pyarrow", "pandas", "numba", "statsmodels"}


def test_json_prints_the_manifest_and_nothing_else(job, rules):
    assert rules("--json").ok().stdout == (job / "out" / "manifest.json").read_bytes()


def test_quiet_prints_only_warnings_and_on_a_skip_nothing(job, rules):
    done = rules("--quiet").ok()
    codes = read_artifact(job / "out").warnings
    assert codes
    assert done.stdout == b""
    assert [line.split()[-1] for line in done.stderr.splitlines()] == [f"[{c}]" for c in codes]
    assert rules("--quiet") == Run(0, b"", "")


@pytest.mark.parametrize("arguments", [["rulez"], RULES[:2], [*RULES, "--workers", "0"]])
def test_bad_usage_exits_2(job, arguments):
    run(*arguments).refused("usage")


def test_a_failed_computation_exits_1_and_keeps_the_old_result(rules, out, monkeypatch):
    monkeypatch.delenv("HELDOUT_TRACEBACK", raising=False)
    monkeypatch.setattr(Analysis, "compute", lambda *_: 1 / 0)
    done = rules("--force")
    assert done.code == 1
    assert done.stderr.startswith("error: the computation failed: ZeroDivisionError")
    run("verify", "out").ok()


def test_a_failed_write_exits_1_and_keeps_the_old_result(job, out):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    before = read_artifact(out).manifest
    done = run_process(*RULES, "--set", "se_multiple=2", preexec_fn=no_room)
    assert done.code == 1
    assert "free space" in done.stderr
    assert read_artifact(out).manifest == before
    assert not list(job.glob(".out*"))


def test_a_closed_stdout_exits_141_in_silence(out):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*HELDOUT, "show", "out", "rules"], stdout=writing, stderr=PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def work_with_progress():
    with closing(StderrProgress()) as progress:
        progress.bar_after = time.monotonic() - 1
        assert list(Workers(2, progress).map("Fitting", pow, 2, [1, 2, 3])) == [2, 4, 8]


def test_a_terminal_gets_a_bar_and_then_its_cursor_back(monkeypatch):
    screen, device = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    with open(device, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal)
        work_with_progress()
    drawn = b""
    with open(screen, "rb", buffering=0) as file, suppress(OSError):  # how Linux says "the end"
        while piece := file.read(4096):
            drawn += piece
    assert b"Fitting" in drawn
    assert drawn.rindex(b"\x1b[?25h") > drawn.rindex(b"\x1b[?25l")


def test_a_log_gets_no_bar(capsys):
    work_with_progress()
    assert capsys.readouterr() == ("", "")
