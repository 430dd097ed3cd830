"""Summaries at 80 columns: on a terminal, in a pipe and under NO_COLOR."""

import os
import pty
import subprocess
import termios
from contextlib import suppress

import polars as pl
import pytest
from support import HELDOUT, ROOT, analyse, run

from heldout.cli.console import terminal
from heldout.cli.console.blocks import Grid

pytestmark = pytest.mark.slow

KEPT = sorted(path.parent for path in (ROOT / "fixtures" / "artifacts").glob("*/manifest.json"))


@pytest.fixture(autouse=True)
def eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def on_a_terminal(*arguments, cwd, **variables):
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (24, 80))
    env = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    command = [*HELDOUT, *arguments]
    with subprocess.Popen(command, cwd=cwd, env=env | variables, stdout=device, stderr=device):
        os.close(device)
        drawn = b""
        with open(screen, "rb", buffering=0) as file, suppress(OSError):  # Linux's "the end"
            while piece := file.read(4096):
                drawn += piece
    return drawn.decode().replace("\r\n", "\n")


@pytest.mark.parametrize("artifact", KEPT, ids=lambda path: path.name)
def test_a_piped_summary_is_plain_text_within_80_columns(artifact):
    text = run("show", artifact.name, cwd=artifact.parent).ok().text
    assert "\x1b" not in text
    assert 60 < max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("variables", [{}, {"NO_COLOR": "1"}])
def test_a_terminal_gets_the_piped_summary_and_warnings_in_whole_words(tmp_path, variables):
    run("init", "screen", tmp_path).ok()
    piped = run("screen", "spec.yaml", "-o", "out", cwd=tmp_path).ok()
    (warning,) = piped.stderr.splitlines()
    assert len(warning) > 80

    drawn = on_a_terminal("show", "out", cwd=tmp_path, TERM="xterm-256color", **variables)

    assert max(map(len, drawn.splitlines())) <= 80
    assert drawn.endswith(piped.text)
    assert drawn.removesuffix(piped.text).split() == warning.split()


def test_a_column_of_prose_wraps_under_itself(capsys):
    terminal.emit_blocks([Grid(["", ""], [["table", "word " * 20], ["a", "b"]], labels=2)])
    first, second, third = capsys.readouterr().out.splitlines()
    assert (first, third) == ("table  " + " ".join(["word"] * 14), "a      b")
    assert second == "       " + " ".join(["word"] * 6)


def test_a_name_too_long_for_its_column_stays_whole_on_a_line_of_its_own(capsys):
    name = "width=2|" * 9
    terminal.emit_blocks([Grid(["", ""], [["recommended", name], ["best", "x"]], labels=2)])
    assert capsys.readouterr().out == f"recommended\n  {name}\nbest\n  x\n"


def test_a_rare_flag_is_not_shown_as_a_rate_of_zero():
    trials = pl.DataFrame({"condition": "null", "replicate": range(5000), "target": "R1"})
    roster = trials.with_columns(affected=False)
    results = trials.with_columns(flag=pl.col("replicate") == 0)
    text = analyse("screen", {"rule": "any"}, roster=roster, results=results).run.text
    (row,) = [line.split() for line in text.splitlines() if line.startswith("null")]
    assert float(row[1]) == 1 / 5000
    assert float(row[2]) > 0
