"""Reading an artifact: one consistent view of its files, each checked against the manifest."""

import json
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from heldout.cli import registry
from heldout.cli.console.paths import shown
from heldout.cli.store.atomic_write import WholeFolder, is_litter
from heldout.cli.store.files import check_reachable, unreadable
from heldout.schemas.fingerprint import sha256
from heldout.schemas.manifest import MANIFEST, SCHEMA, Manifest, TableRecord
from heldout.schemas.refusal import Refusal, did_you_mean
from heldout.schemas.spec import with_value

RECOMPUTE = "run the command that made it again, or restore it from a copy"


class Damaged(Refusal):
    """A folder whose manifest is gone or altered."""


@dataclass(frozen=True)
class Artifact:
    path: Path
    manifest: Manifest
    contents: dict[str, bytes]  # of the files that were asked for and are there
    entries: list[str]  # everything in the folder
    hashes: dict[str, str] = field(default_factory=dict)  # of the contents, each taken once
    folder: Path | None = None  # from which a file is read when first needed

    @classmethod
    def open(cls, path: Path, only: Collection[str] | None = None) -> Artifact:
        """Read the manifest and every file it lists, or `only` those."""
        return WholeFolder.at(path).read(lambda folder: cls._read(path, folder, only))

    @classmethod
    def consult[Found](cls, path: Path, look: Callable[[Artifact], Found]) -> Found:
        """What `look` finds, reading only the files that it uses. After a swap it looks again."""
        return WholeFolder.at(path).read(
            lambda at: look(replace(cls._read(path, at, ()), folder=at))
        )

    @classmethod
    def _read(cls, path: Path, folder: Path, only: Collection[str] | None) -> Artifact:
        check_reachable(folder)
        if not folder.is_dir():
            problem = "this is not a folder" if folder.exists() else "there is no such artifact"
            raise Refusal(problem, "name a folder that heldout wrote with -o", where=shown(path))
        entries = list_entries(folder)
        manifest = _manifest(folder, shown(path))
        wanted = [file for file in manifest.files if only is None or file in only]
        present = [file for file in wanted if file in entries and is_plain_file(folder / file)]
        contents = {file: (folder / file).read_bytes() for file in present}
        return cls(path, manifest, contents, entries)

    @property
    def name(self) -> str:
        return shown(self.path)

    @property
    def command(self) -> registry.Command:
        return registry.COMMANDS[self.manifest.kind]

    def foreign(self) -> list[str]:
        return [entry for entry in self.entries if entry not in {MANIFEST, *self.manifest.files}]

    def faults(self) -> dict[str, str]:
        """Each file that is `missing`, `changed` or `foreign`."""
        faults = {file: self._fault(file) for file in self.manifest.files}
        foreign = dict.fromkeys(self.foreign(), "foreign")
        return {file: fault for file, fault in faults.items() if fault} | foreign

    def _fault(self, file: str) -> str | None:
        if file not in self.entries:
            return "missing"
        if self.folder and file not in self.contents and is_plain_file(self.folder / file):
            self.contents[file] = (self.folder / file).read_bytes()
        if file in self.contents and file not in self.hashes:
            self.hashes[file] = sha256(self.contents[file])
        return None if self.hashes.get(file) == self.manifest.files[file] else "changed"

    def content(self, file: str) -> bytes:
        if fault := self._fault(file):
            raise Refusal(f"the artifact is damaged: {file} is {fault}", RECOMPUTE, where=self.name)
        return self.contents[file]

    def table_bytes(self, name: str) -> bytes:
        if name not in self.manifest.tables:
            problem = f"there is no table {name}{did_you_mean(name, self.manifest.tables)}"
            raise Refusal(problem, "`heldout show ARTIFACT` lists its tables", where=self.name)
        record = self.manifest.tables[name]
        content = self.content(record.file)
        if not _is_as_recorded(content, record):
            problem = f"the artifact is damaged: {record.file} is not what its manifest describes"
            raise Refusal(problem, RECOMPUTE, where=self.name)
        return content

    def tables_bytes(self) -> dict[str, bytes]:
        return {name: self.table_bytes(name) for name in self.manifest.tables}

    def table(self, name: str, columns: list[str] | None = None) -> pl.DataFrame:
        return pl.read_parquet(self.table_bytes(name), columns=columns)

    @property
    def summary(self) -> dict[str, Any]:
        return self.table("summary").row(0, named=True)


def read_table(path: Path, table: str) -> pl.DataFrame:
    name = table.removesuffix(".parquet")
    return Artifact.open(path, only=[f"{name}.parquet"]).table(name)


def _is_as_recorded(content: bytes, record: TableRecord) -> bool:
    try:
        scan = pl.scan_parquet(content)
        types, rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
    except pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError:
        return False
    # How Polars words a type's details may change between its versions.
    found = {name: str(dtype.base_type()) for name, dtype in types.items()}
    recorded = {name: text.partition("(")[0] for name, text in record.columns.items()}
    return bool(rows == record.rows and found == recorded)


def holds_manifest(folder: Path) -> bool:
    return WholeFolder.at(folder).read(claimed_schema) is not None


def claimed_schema(folder: Path) -> tuple[str, int] | None:
    """The kind and format version that the folder's manifest opens with, damaged or not."""
    if not is_plain_file(folder / MANIFEST):
        return None
    text = (folder / MANIFEST).read_bytes().decode(errors="replace")
    found = SCHEMA.match(text.partition('"schema"')[2].lstrip(' :"'))
    return (found[1], int(found[2])) if found else None


def list_entries(folder: Path) -> list[str]:
    entries = []
    for entry in _names(folder):
        inside = folder / entry
        if entry == "inputs" and inside.is_dir() and not inside.is_symlink():
            entries += [f"inputs/{name}" for name in _names(inside)]
        else:
            entries.append(entry)
    return entries


def _names(folder: Path) -> list[str]:
    check_reachable(folder)
    try:
        return sorted(name for name in os.listdir(folder) if not is_litter(folder / name))
    except PermissionError as error:
        raise unreadable(folder, error) from None


def is_plain_file(path: Path) -> bool:
    # A link could lead out of the folder.
    return path.is_file() and not path.is_symlink()


def _manifest(folder: Path, name: str) -> Manifest:
    if not is_plain_file(folder / MANIFEST):
        raise Damaged(f"{MANIFEST} is missing", f"if this was an artifact, {RECOMPUTE}", where=name)
    if claim := claimed_schema(folder):
        kind, version = claim
        if kind not in registry.COMMANDS or version > registry.COMMANDS[kind].version:
            problem = f"its format, heldout.{kind}/{version}, is newer than this heldout reads"
            raise Refusal(problem, "upgrade heldout", where=name)
    try:
        stored = json.loads((folder / MANIFEST).read_bytes())
        if not claim or not isinstance(stored, dict):
            raise ValueError("it is not a heldout manifest")
        return _with_todays_keys(Manifest.from_json(stored))
    except (ValueError, RecursionError) as error:
        cause = str(error).splitlines()[0]
        raise Damaged(f"{MANIFEST} is changed or damaged: {cause}", RECOMPUTE, where=name) from None


def _with_todays_keys(manifest: Manifest) -> Manifest:
    """So that the spec of an earlier format still says what was computed."""
    spec = manifest.spec
    for implied in registry.COMMANDS[manifest.kind].earlier_formats[manifest.version - 1 :]:
        for key, value in implied.items():
            spec = with_value(spec, key, value)
    return manifest.model_copy(update={"spec": spec})
