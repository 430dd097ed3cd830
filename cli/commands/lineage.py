"""`heldout lineage`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from heldout.cli.audit.input_status import InputStatus, check_inputs
from heldout.cli.console import terminal
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import Refusal, counted

type Node = dict[str, Any]
RUN_DIGITS = 12


def lineage(path: Path, as_json: bool) -> None:
    root = _node(Artifact.open(path), {})
    if as_json:
        return terminal.emit_json(root)
    lines = [f"{path} ({_about(root)}){_damage(root)}", *_branches(root, "")]
    terminal.emit_lines(lines)


def _node(artifact: Artifact, seen: dict[Path, Node]) -> Node:
    """Each artifact is followed once, since chains meet again and rebuilt ones can even loop."""
    place = artifact.path.resolve()
    if place in seen:
        return seen[place] | {"repeated": True, "inputs": []}
    node = seen[place] = {
        "artifact": artifact.name,
        "kind": artifact.manifest.kind,
        "run": artifact.manifest.run,
        "faults": [f"{file} is {fault}" for file, fault in artifact.faults().items()],
        "stale": False,
        "repeated": False,
    }
    inputs = [_input(artifact, status, seen) for status in check_inputs(artifact, {})]
    node["stale"] = any(each["stale"] for each in inputs)
    return node | {"inputs": inputs}


def _input(artifact: Artifact, status: InputStatus, seen: dict[Path, Node]) -> Node:
    record = artifact.manifest.inputs[status.name]
    try:
        parent = _node(Artifact.open(status.parent), seen) if status.parent else None
    except Refusal:  # its state says why
        parent = None
    return status.as_json() | {
        "stale": status.stale or bool(parent and parent["stale"]),
        "rows": record.rows,
        "rows_left_out": record.rows_left_out,
        "kept": record.kept,
        "recorded_run": record.parent,
        "parent": parent,
    }


def _about(node: Node) -> str:
    again = ", see above" if node["repeated"] else ""
    return f"{node['kind']}, run {node['run'][:RUN_DIGITS]}{again}"


def _damage(node: Node) -> str:
    return f" [damaged: {'; '.join(node['faults'])}]" if node["faults"] else ""


def _branches(node: Node, indent: str) -> Iterator[str]:
    for each in node["inputs"]:
        fork, stem = ("└── ", "    ") if each is node["inputs"][-1] else ("├── ", "│   ")
        parent = each["parent"]
        facts = [] if each["rows"] is None else [counted(each["rows"], "row")]
        facts += [f"{each['rows_left_out']:,} left out"] if each["rows_left_out"] else []
        if each["kept"]:
            facts.append("piped")
        if parent:
            facts.append(_about(parent))
        about = f" ({', '.join(facts)})" if facts else ""
        yield f"{indent}{fork}{each['name']}: {each['path']}{about}{_mark(each)}"
        if parent:
            yield from _branches(parent, indent + stem)


def _mark(status: Node) -> str:
    if status["state"] == "current":
        return " [stale: through its inputs]" if status["stale"] else ""
    if status["state"] == "missing":
        return " [missing]"
    stale = "stale, " if status["stale"] else ""
    return f" [{stale}{status['state']}: {status['detail']}]"
