"""Where a report is written, what it replaces, and what it needs around it."""

import errno
import os
import shutil
import subprocess
import sys

import pytest
from support import run, run_process

from .pages import KEPT, Page, example, report

pytestmark = pytest.mark.slow

FIGURES = [
    *("01-plotted-ruler-1.svg", "01-plotted-ruler-2.svg"),
    *("02-plotted-leaderboard.svg", "03-plotted-offset.svg"),
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder. It holds the artifacts `bare`, which has no plots, and `plotted`."""
    shutil.copytree(KEPT / "link.prepare-1", tmp_path / "bare")
    shutil.copytree(KEPT / "link.fit-1", tmp_path / "plotted")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("bare -o notes.html", ["notes.html", "not written by heldout report"]),
        ("bare -o link.html", ["link.html", "not written by heldout report"]),
        ("bare -o plotted", ["a folder"]),
        ("bare -o pipe", ["pipe"]),
        ("bare -o bare/report.html", ["inside the artifact"]),
        ("bare -o plotted/new/report.html", ["inside the artifact"]),
        ("bare -o notes.html/report.html", ["is a file"]),
        ("bare -o r.html --figures plotted", ["inside the artifact"]),
        ("bare -o r.html --figures notes.html", ["is a file"]),
        ("bare -o r.html --figures r.html/figures", ["--figures"]),
        ("plotted -o r.html --figures mine", ["01-plotted-ruler-1.svg", "not written by"]),
        ("bare absent -o r.html", ["absent", "no such artifact"]),
    ],
)
def test_a_refusal_changes_nothing(folder, arguments, words):
    (folder / "mine").mkdir()
    for name in ("notes.html", "mine/01-plotted-ruler-1.svg"):
        (folder / name).write_text("<!DOCTYPE html>\n<p>My own.</p>")
    (folder / "link.html").symlink_to("notes.html")
    os.mkfifo(folder / "pipe")
    before = contents(folder)
    run("report", *arguments.split()).refused("fix:", *words)
    assert contents(folder) == before


def test_damage_is_refused_even_in_a_table_that_the_page_leaves_out(folder):
    (folder / "bare" / "observations.parquet").write_bytes(b"")
    run("report", "bare", "-o", "r.html").refused("observations.parquet is changed")


def test_a_report_and_its_figures_replace_their_own_kind(folder):
    options = "-o", "new/r.html", "--figures", "new"
    assert run("report", "plotted", *options).ok().text.startswith("Wrote new/r.html: 1 artifact")
    again = run("report", "plotted", "bare", *options, "--quiet").ok()
    assert (again.text, again.stderr) == ("", "")
    assert "The inputs are checked" in Page(folder / "new" / "r.html").prose
    assert sorted(os.listdir("new")) == [*FIGURES, "r.html"]


def test_a_full_disk_leaves_the_old_report_and_no_figure(folder, monkeypatch):
    report(folder, "bare")
    before, room = contents(folder), [None] * len(FIGURES)

    def sync(_):
        if not room:
            raise OSError(errno.ENOSPC, "No space left on device")
        room.pop()

    monkeypatch.setattr(os, "fsync", sync)
    done = run("report", "plotted", "-o", "report.html", "--figures", ".")
    assert done.code == 1
    assert "report.html: No space left" in done.stderr
    assert contents(folder) == before


def test_artifacts_are_named_by_what_tells_them_apart(folder):
    for place in ("runs/a/out", "runs/b/out"):
        shutil.copytree("bare", place)
    page = report(folder, "runs/a/out", folder / "runs/b/out", "bare", "./bare/")
    assert "heldout report: a/out, b/out, bare heldout report" in page.prose


def test_the_bytes_depend_on_the_artifacts_alone_and_no_home_is_needed(folder):
    artifacts = [KEPT / "select-1", folder / "plotted"]
    report(folder, *artifacts)
    elsewhere, scratch = folder / "elsewhere", folder / "scratch"
    for each in (elsewhere, scratch):
        each.mkdir()
    (elsewhere / "matplotlibrc").write_text("text.usetex: True\naxes.grid: True\nnonsense: 1\n")
    environment = {"HOME": str(scratch / "absent"), "TMPDIR": str(scratch), "MPLBACKEND": "unknown"}
    done = run_process(
        "report", artifacts[0], "../plotted", "-o", "r.html", cwd=elsewhere, env=environment
    )
    assert done.ok().stderr == ""
    assert (elsewhere / "r.html").read_bytes() == (folder / "report.html").read_bytes()
    assert os.listdir(scratch) == []


def test_only_a_report_imports_the_plotting_libraries_and_it_needs_no_pyplot(tmp_path):
    script = """
import sys
from heldout.cli.commands.main import exit_code
assert exit_code("screen spec.yaml -o out".split()) == exit_code(["show", "out"]) == 0
assert not {"matplotlib", "jinja2"} & set(sys.modules)
assert exit_code("report out -o r.html".split()) == 0
assert "matplotlib" in sys.modules and "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=example("screen", tmp_path), check=True)
