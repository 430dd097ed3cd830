"""`heldout demo`."""

import json
import os
import re
import shlex
import time
from collections.abc import Mapping
from contextlib import chdir
from pathlib import Path

from typer import Typer

from heldout.cli import commands, registry
from heldout.cli.commands.examples import Example, entering_command
from heldout.cli.commands.report import report
from heldout.cli.console import terminal
from heldout.cli.store.atomic_write import write_files
from heldout.cli.store.output_guard import check_free
from heldout.schemas.fingerprint import sha256
from heldout.schemas.refusal import Refusal

REPORT = "report.html"
# The hash of each file as the demo wrote it, which tells a user's edit from an older example.
RECORD = ".heldout-demo.json"


def demo(folder: Path, app: Typer) -> None:
    examples = [Example.named(name) for name in registry.families()]
    written = _read_record(folder)
    check_free(folder, [] if written else [*registry.families(), REPORT, RECORD])
    for example in examples:
        check_free(folder / example.name, [])
    files = {f"{e.name}/{name}": content for e in examples for name, content in e.files().items()}
    _lay_out(folder, files, written)
    for example in examples:
        _run(example, folder / example.name, app)
    if _is_users(folder, REPORT, written):
        return terminal.tell(f"note: kept your {folder / REPORT}; remove it to get a new report")
    shown = [folder / example.name / path for example in examples for path in example.report]
    report(shown, folder / REPORT, None, True)
    _write_record(folder, written | {REPORT: sha256((folder / REPORT).read_bytes())})
    terminal.emit_lines([f"The report, with plots, is {folder / REPORT}"])


def _lay_out(folder: Path, files: Mapping[str, bytes], written: dict[str, str]) -> None:
    """Add what is missing and renew what is outdated, noting both in `written`."""
    wanted = {}
    for name, content in files.items():
        path = folder / name
        if path.is_file() and path.read_bytes() == content:
            written[name] = sha256(content)
        elif _is_users(folder, name, written):
            terminal.tell(f"note: using your {path}; remove it to get the example's")
        else:
            path.unlink(missing_ok=True)
            wanted[path], written[name] = content, sha256(content)
    # First, so that a demo stopped here still knows the folder as its own.
    _write_record(folder, written)
    write_files(wanted, overwrite=False)


def _is_users(folder: Path, name: str, written: Mapping[str, str]) -> bool:
    path = folder / name
    if path.is_symlink() or not path.is_file():
        return os.path.lexists(path)
    return sha256(path.read_bytes()) != written.get(name)


def _run(example: Example, folder: Path, app: Typer) -> None:
    terminal.emit_lines([f"== {example.name} ({entering_command(folder)}) ==", ""])
    with chdir(folder):
        for step in example.run:
            terminal.emit_lines([f"$ heldout {step}"])
            commands.STARTED_NS = time.time_ns()  # so that each artifact has its own duration
            # Typer answers an interrupt with an exit code.
            if code := app(shlex.split(step), prog_name="heldout", standalone_mode=False):
                raise SystemExit(code)
            terminal.emit_lines([] if "-q" in step.split() else [""])


def _read_record(folder: Path) -> dict[str, str]:
    if not (path := folder / RECORD).is_file():
        return {}
    try:
        written = dict(json.loads(path.read_bytes()))
        if not all(re.fullmatch("[0-9a-f]{64}", digest) for digest in written.values()):
            raise ValueError("it is no record of hashes")
        return written
    except ValueError, TypeError:
        problem = "this is damaged, so the demo cannot tell its own files from yours"
        raise Refusal(problem, "name a new or empty folder", where=str(path)) from None


def _write_record(folder: Path, written: Mapping[str, str]) -> None:
    write_files({folder / RECORD: json.dumps(written, indent=2).encode()})
