"""`heldout compare`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from heldout.cli.audit.compare_artifacts import Comparison, compare, headline
from heldout.cli.audit.score_difference import LEVEL
from heldout.cli.console import terminal
from heldout.cli.run.analysis import Headline
from heldout.cli.store.artifact import Artifact


def compare_all(reference: Path, others: list[Path], as_json: bool, exit_code: bool) -> None:
    first = Artifact.open(reference)
    entries, blocks, differs = [], [], False
    for path in others:
        other = Artifact.open(path)
        found = compare(first, other)
        entries.append(_described(other, found.headlines[1]) | _as_json(found))
        blocks += found.blocks()
        differs |= bool(found.tables)
    if as_json:
        described = _described(first, headline(first))
        terminal.emit_json({"reference": described, "level": LEVEL, "others": entries})
    else:
        terminal.emit_blocks(blocks)
    if exit_code and differs:
        raise SystemExit(1)


def _described(artifact: Artifact, found: Headline | None) -> dict[str, Any]:
    manifest = artifact.manifest
    return {
        "artifact": str(artifact.path),
        "kind": manifest.kind,
        "run": manifest.run,
        "evidence": manifest.evidence,
        "headline": found and found.label,
        "score": found and found.score,
        "paired_over": (found and found.unit) or None,
    }


def _as_json(found: Comparison) -> dict[str, Any]:
    return asdict(found.verdict) | {
        "spec": list(map(asdict, found.spec)),
        "inputs": list(map(asdict, found.inputs)),
        "tables": list(map(asdict, found.tables)),
    }
