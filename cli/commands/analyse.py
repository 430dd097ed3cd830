"""`heldout ANALYSIS SPEC -o OUT`."""

import os
import sys
from contextlib import closing, redirect_stdout
from pathlib import Path

from heldout.cli import process, runner, terminal
from heldout.cli.commands.show import emit_summary, tell_warnings
from heldout.cli.reading.spec import read_spec
from heldout.cli.registry import Command
from heldout.engine.workers import Progress, Workers


def analyse(
    command: Command,
    spec: str,
    out: Path,
    overrides: list[str],
    workers: int | None,
    force: bool,
    as_json: bool,
    quiet: bool,
    code: dict[str, str],
) -> None:
    source = read_spec(spec, overrides)
    target, working_folder = out.resolve(), Path.cwd()
    # Whatever the user's code prints is no result.
    with closing(terminal.StderrProgress()) as progress, redirect_stdout(sys.stderr):
        pool = Workers(workers or _usable_cores(), Progress() if quiet else progress)
        job = runner.Job(command, source, code, target, pool, force, process.STARTED_NS)
        outcome = runner.run(job)
    if not (quiet and outcome.skipped):
        tell_warnings(outcome.artifact)
    if outcome.skipped and not quiet:
        terminal.tell(f"{out} is unchanged, so the run was skipped; --force recomputes it")
    elif target == working_folder and not quiet:
        terminal.tell("note: the working folder was replaced; `cd .` enters the new one")
    if as_json:
        terminal.emit(outcome.artifact.manifest.as_text())
    elif not quiet:
        emit_summary(outcome.artifact, str(out))


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
