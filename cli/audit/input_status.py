"""Whether the inputs that an artifact records are still what it was made from."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from heldout.cli.console.paths import shown
from heldout.cli.reading.inputs import LoadedInputs
from heldout.cli.reading.spec import SpecSource
from heldout.cli.run.analysis import Analysis
from heldout.cli.store.artifact import Artifact, holds_manifest
from heldout.cli.store.files import read_bytes
from heldout.schemas.fingerprint import sha256
from heldout.schemas.inputs import TableInput, is_raster
from heldout.schemas.manifest import InputRecord
from heldout.schemas.refusal import Refusal
from heldout.schemas.spec import is_code, with_path, with_value

type State = Literal["current", "resaved", "changed", "rebuilt", "damaged", "missing"]


@dataclass(frozen=True)
class InputStatus:
    """One of an artifact's inputs, as it is now."""

    name: str  # its spec key
    path: Path
    state: State
    stale: bool  # the artifact's run would not be skipped
    detail: str = ""
    parent: Path | None = None  # the artifact that it is, or lies in

    def __str__(self) -> str:
        detail = f": {self.detail}" if self.detail else ""
        return f"input {self.name} ({shown(self.path)}) is {self.state}{detail}"

    def as_json(self) -> dict[str, Any]:
        found = {"state": self.state, "detail": self.detail, "stale": self.stale}
        return {"name": self.name, "path": shown(self.path)} | found


def input_path(artifact: Artifact, name: str) -> Path:
    return Path(os.path.normpath(artifact.path.resolve() / artifact.manifest.inputs[name].path))


def recorded_source(artifact: Artifact, paths: Mapping[str, Path]) -> SpecSource:
    """The artifact's spec, with its inputs at these absolute paths."""
    data = artifact.manifest.spec
    for key, value in Analysis.of(artifact.command).respelled(artifact.manifest).items():
        data = with_value(data, key, value)
    for name, path in paths.items():
        data = with_path(data, name, str(path))
    return SpecSource(artifact.name, None, data, [])


def check_inputs(artifact: Artifact, moved: Mapping[str, Path]) -> list[InputStatus]:
    """`moved` gives absolute paths in place of some recorded ones."""
    return [
        _check(artifact, name, moved.get(name) or input_path(artifact, name))
        for name in artifact.manifest.inputs
    ]


def _check(artifact: Artifact, name: str, path: Path) -> InputStatus:
    record = artifact.manifest.inputs[name]
    if record.rows is None:
        return _check_parent(name, path, record)
    # A stranger's manifest could name a device or a pipe, which would never end.
    if not (os.path.isfile(path) or os.path.isdir(path)):
        parent = path.parent if record.parent else None
        return InputStatus(name, path, "missing", True, parent=parent)
    try:
        status = _check_table(artifact, name, path)
    except Refusal as refusal:
        state: State = "damaged" if record.parent else "changed"
        detail = f"it would now be refused ({refusal.problem})"
        status = InputStatus(name, path, state, True, detail)
    return status if record.parent is None else _within_parent(status, record)


def _check_parent(name: str, path: Path, record: InputRecord) -> InputStatus:
    try:
        parent = Artifact.open(path)
    except Refusal as refusal:
        if not path.exists():
            return InputStatus(name, path, "missing", True, parent=path)
        return InputStatus(name, path, "damaged", True, refusal.problem, path)
    if parent.manifest.run != record.parent:
        return InputStatus(name, path, "rebuilt", True, "it holds another run now", path)
    if parent.manifest.tables_digest != record.sha256:
        return InputStatus(name, path, "rebuilt", True, "the same run gave other tables", path)
    for file, fault in parent.faults().items():
        if fault != "foreign":
            return InputStatus(name, path, "damaged", True, f"{file} is {fault}", path)
    return InputStatus(name, path, "current", False, parent=path)


def _check_table(artifact: Artifact, name: str, path: Path) -> InputStatus:
    record = artifact.manifest.inputs[name]
    is_plain = not is_raster(path.name)  # which may have files beside it
    if is_plain and path.is_file() and sha256(read_bytes(path)) == record.sha256:
        return InputStatus(name, path, "current", False)
    if is_code(name):
        return InputStatus(name, path, "changed", True, "its code differs")
    places = {key: input_path(artifact, key) for key in artifact.manifest.inputs}
    source = recorded_source(artifact, places | {name: path})
    spec = Analysis.of(artifact.command).parse(source.data)
    inputs = LoadedInputs(source, artifact.path)
    if isinstance(item := spec.inputs()[name], TableInput) and item.schema_from:
        parent = item.schema_from[0]
        inputs.read_one(parent, spec.inputs()[parent], spec.read)
    inputs.read_one(name, inputs.resolved(item), spec.read)
    now = inputs.records[name]
    if now.sha256 == record.sha256:
        return InputStatus(name, path, "current", False)
    if now.fingerprint != record.fingerprint:
        rows = f"it had {record.rows:,} rows and has {now.rows:,}"
        detail = "the values used differ" if now.rows == record.rows else rows
        return InputStatus(name, path, "changed", True, detail)
    if now.sha256 in inputs.identities[name]:
        detail = "its bytes differ, and it is copied to the output"
        return InputStatus(name, path, "changed", True, detail)
    return InputStatus(name, path, "resaved", False, "other bytes, but the same values are used")


def _within_parent(table: InputStatus, record: InputRecord) -> InputStatus:
    """A table of another artifact matters by its values, whichever run wrote them."""
    name, path, folder = table.name, table.path, table.path.parent
    try:
        run = Artifact.open(folder, only=[]).manifest.run
    except Refusal as refusal:
        if holds_manifest(folder):
            return InputStatus(name, path, "damaged", True, refusal.problem, folder)
        return table  # a copy of the table serves as well
    if run == record.parent or table.state == "damaged":
        return InputStatus(name, path, table.state, table.stale, table.detail, folder)
    values = table.detail if table.stale else "the values used are the same"
    detail = f"its artifact holds another run now; {values}"
    return InputStatus(name, path, "rebuilt", table.stale, detail, folder)
