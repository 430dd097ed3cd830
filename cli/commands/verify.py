"""`heldout verify`."""

import json
from pathlib import Path

from heldout.cli import terminal
from heldout.cli.artifact import Artifact, Damaged


def verify(paths: list[Path], as_json: bool, quiet: bool) -> None:
    faults = {str(path): _faults(path) for path in paths}
    if as_json:
        report = [
            {"artifact": name, "ok": not found, "faults": found} for name, found in faults.items()
        ]
        terminal.emit(json.dumps(report, indent=2) + "\n")
    else:
        for name, found in faults.items():
            lines = [f"{name}: {fault}" for fault in found] or ([] if quiet else [f"{name}: ok"])
            terminal.emit("".join(terminal.plain(line) + "\n" for line in lines))
    if any(faults.values()):
        raise SystemExit(1)


def _faults(path: Path) -> list[str]:
    try:
        return [f"{file} is {fault}" for file, fault in Artifact.open(path).faults().items()]
    except Damaged as damage:
        return [damage.problem]
