"""`heldout compare`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from heldout.cli.audit.comparison import LEVEL, Comparison, compare, headline
from heldout.cli.console import terminal
from heldout.cli.console.blocks import ABSENT, Block, Grid, figure, interval
from heldout.cli.run.analysis import Headline
from heldout.cli.store.artifact import Artifact
from heldout.cli.store.differences import Change, as_written
from heldout.schemas.refusal import LONGEST_QUOTE, counted


def compare_all(reference: Path, others: list[Path], as_json: bool, exit_code: bool) -> None:
    first = Artifact.open(reference)
    own = headline(first)
    entries, blocks, differs = [], [], False
    for path in others:
        other = Artifact.open(path)
        found = compare(first, other)
        entries.append(_described(other, found.headline) | _as_json(found))
        blocks += _as_blocks(str(reference), str(path), own, found)
        differs |= bool(found.tables)
    if as_json:
        terminal.emit_json({"reference": _described(first, own), "level": LEVEL, "others": entries})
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


def _as_blocks(reference: str, other: str, own: Headline | None, found: Comparison) -> list[Block]:
    rows = [
        *(["spec", c.key, f"{_value(c.reference)} -> {_value(c.other)}"] for c in found.spec),
        *(["input", c.name, _change(c)] for c in found.inputs),
        *(["table", c.name, _change(c)] for c in found.tables),
    ]
    parts = {"spec": found.spec, "inputs": found.inputs, "tables": found.tables}
    alike = [part for part, changes in parts.items() if not changes]
    if found.same_evidence:
        alike.append("evidence")
    opening = f"{other} against {reference}."
    if alike:
        opening += f" The same: {', '.join(alike)}."
    if not found.same_source:
        opening += " They were computed by different builds of heldout."
    return [
        opening,
        *([Grid(["", "", ""], rows, labels=3)] if rows else []),
        *_scores(reference, other, own, found),
        _conclusion(f"{other} less {reference}", found),
    ]


def _value(value: Any) -> str:
    text = as_written(value)
    return text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "..."


def _change(change: Change) -> str:
    return f"{change.change}: {change.detail}" if change.detail else change.change


def _scores(reference: str, other: str, own: Headline | None, found: Comparison) -> list[Block]:
    theirs, delta = found.headline, found.verdict.delta
    if own and theirs and own.label == theirs.label and isinstance(own.score, dict):
        columns = {"reference": own.scores, "other": theirs.scores}
        columns |= {"difference": delta} if isinstance(delta, dict) else {}
        rows = [
            [name, *(figure(column.get(name)) for column in columns.values())]
            for name in own.scores | theirs.scores
        ]
        return [Grid([own.label, *columns], rows)]
    rows = [
        [name, label, figure(score, ".6g")]
        for name, each in ((reference, own), (other, theirs))
        for label, score in (each.scores.items() if each else ())
    ]
    return [Grid(["", "", ""], rows, labels=2)] if rows else []


def _conclusion(order: str, found: Comparison) -> str:
    verdict, theirs = found.verdict, found.headline
    if verdict.status == "descriptive_only":
        return f"descriptive_only: {verdict.reason}. The scores are not subtracted."
    if not (theirs and verdict.pairs):
        return f"direct: each difference is {order}; {verdict.reason}."
    bounds = interval(verdict.lower, verdict.upper, ".4g")
    spread = verdict.reason if bounds == ABSENT else f"{LEVEL:.0%} interval {bounds}"
    return (
        f"direct: {order} is {verdict.delta:+.4g} per {theirs.unit} ({spread}), paired over "
        f"{counted(verdict.pairs, theirs.unit)}. {theirs.note}"
    )
