"""Everything that a spec names, read and recorded."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from heldout.cli.console.paths import shown
from heldout.cli.reading.code import Code, import_code
from heldout.cli.reading.folder import read_folder
from heldout.cli.reading.listing import list_shards
from heldout.cli.reading.request import TableRequest
from heldout.cli.reading.similar_labels import check_float_spellings, similar_labels
from heldout.cli.reading.spec import SpecSource
from heldout.cli.reading.table import Table, read_file
from heldout.cli.registry import COMMANDS
from heldout.cli.store.artifact import Artifact, holds_manifest
from heldout.cli.store.files import STDIN, is_pipe, read_bytes, read_stdin
from heldout.schemas.fingerprint import json_digest
from heldout.schemas.inputs import ArtifactInput, Input, Inputs, RasterInput, TableInput
from heldout.schemas.manifest import MANIFEST, InputRecord, Notice
from heldout.schemas.refusal import Refusal, listed
from heldout.schemas.spec import Reading, Spec

READING_WARNINGS = ("files_ignored", "similar_labels", "unmatched_value")


@dataclass
class LoadedInputs:
    """The inputs of a run that writes the artifact `out`."""

    source: SpecSource
    out: Path
    values: Inputs = field(default_factory=Inputs)
    records: dict[str, InputRecord] = field(default_factory=dict)
    identities: dict[str, list[str]] = field(default_factory=dict)  # what `run` takes from each
    kept: dict[str, bytes] = field(default_factory=dict)  # piped bytes, by file in the artifact
    files: list[Path] = field(default_factory=list)  # whatever a change to which could matter
    warnings: list[Notice] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)
    opened: dict[Path, Artifact] = field(default_factory=dict)  # two keys may name one artifact

    @property
    def prerequisites(self) -> list[Path]:
        return [*filter(None, [self.source.file]), *self.files]

    def read(self, spec: Spec, code: Mapping[str, str]) -> None:
        wanted = spec.inputs()
        piped = [key for key, item in wanted.items() if item.path == STDIN]
        if self.source.from_stdin:
            piped.append("the spec")
        if len(piped) > 1:
            problem = f"stdin can be read once, but {' and '.join(piped)} ask for it"
            raise Refusal(problem, "give all but one of them a path")
        for key, item in wanted.items():
            self.read_one(key, self.resolved(item), spec.read)
        check_float_spellings(self.tables)
        self._import(spec.code_options(self.values.parents), code)

    def resolved(self, item: Input) -> Input:
        """With its schema, once the result on which that depends has been read."""
        if not (isinstance(item, TableInput) and item.schema_from):
            return item
        key, schema_for = item.schema_from
        return TableInput(item.source, schema_for(self.values.parents[key]))

    def is_own(self, warning: Notice) -> bool:
        """Reading's warnings are found anew by every run, skipped or not."""
        if warning.code == "unmatched_value":  # which an analysis may give too
            return warning.message.startswith(tuple(f"{key}.where: " for key in self.tables))
        return warning.code in READING_WARNINGS

    def read_one(self, key: str, item: Input, reading: Reading) -> None:
        if isinstance(item, ArtifactInput):
            self._read_artifact(key, item)
        elif isinstance(item, RasterInput):
            self._read_raster(key, item)
        else:
            self._read_table(key, item, reading)

    @contextmanager
    def placing_refusals(self) -> Iterator[None]:
        """Reword a refusal's key or rows as the file and lines that they came from."""
        try:
            yield
        except Refusal as refusal:
            if refusal.table in self.tables:
                self.tables[refusal.table].origin.place(refusal)
            elif refusal.where in (None, refusal.table):
                self.source.place(refusal)
            raise

    def _import(self, wanted: Mapping[str, str], named: Mapping[str, str]) -> None:
        for option in wanted.keys() - named.keys():
            problem = f"this needs --{option}, which names the code to run"
            raise Refusal(problem, f"add --{option} pkg.module:Name", key=wanted[option])
        for option in named.keys() - wanted.keys():
            problem = f"--{option} is given, but the spec's {option} is not external"
            raise Refusal(problem, f"remove it, or set `{option}: {{kind: external}}`")
        for option, name in named.items():
            code = self.load_code(option, name)
            self.values.code[option], self.identities[f"--{option}"] = code.target, code.identity
            self.values.code_identities[option] = code.identity
            if code.file:
                self._add_file(f"--{option}", code.file, code.identity[-1], rows=0)
                self.files.append(code.file)

    def _add_file(self, key: str, path: Path, digest: str, rows: int) -> None:
        """Of an input that is known by its bytes alone."""
        where = self.from_out(path)
        self.records[key] = InputRecord(path=where, sha256=digest, fingerprint=digest, rows=rows)

    def _read_raster(self, key: str, item: RasterInput) -> None:
        from heldout.cli.reading.raster import GeoTiff

        raster = self.values.rasters[key] = GeoTiff.open(self.source.path_at(key, item.path))
        self.identities[key] = [digest := raster.sha256()]
        self._add_file(key, raster.path, digest, raster.width * raster.height)
        self.files += raster.files

    def load_code(self, option: str, name: str) -> Code:
        return import_code(option, name)

    def _read_artifact(self, key: str, item: ArtifactInput) -> None:
        if item.path == STDIN:
            raise Refusal("an artifact cannot be piped in", "give its folder's path", key=key)
        path = self.source.path_at(key, item.path)
        if path not in self.opened:
            self.opened[path] = Artifact.open(path)
        self.add_parent(key, item, self.opened[path], self.from_out(path))
        self.files.append(path / MANIFEST)

    def add_parent(self, key: str, item: ArtifactInput, parent: Artifact, path: str) -> None:
        if (found := parent.manifest.kind) not in (item.kind, *item.other_kinds):
            made, wanted = (f"`heldout {COMMANDS[kind].words}`" for kind in (found, item.kind))
            problem = f"{parent.name} was written by {made}, not by {wanted}"
            raise Refusal(problem, f"name an artifact of {wanted}", key=key)
        for file in parent.manifest.files:
            parent.content(file)
        run, tables = parent.manifest.run, parent.manifest.tables_digest
        self.values.parents[key], self.identities[key] = parent, [run, tables]
        self.records[key] = InputRecord(
            path=path,
            sha256=tables,
            fingerprint=json_digest([run, tables]),
            rows=None,
            parent=run,
        )

    def _read_table(self, key: str, item: TableInput, reading: Reading) -> None:
        path, request = self.source.path_at(key, item.path), TableRequest.of(key, item, reading)
        parent = None
        if item.path == STDIN or is_pipe(path):
            name = "stdin" if item.path == STDIN else shown(path)
            data = read_stdin() if item.path == STDIN else read_bytes(path)
            self.kept[f"inputs/{key}"] = data
            table = read_file(name, lambda: data, request)
            return self.add_table(key, table, f"inputs/{key}", kept=True)
        if path.is_dir():
            listing = list_shards(path, request.from_path, key)
            self.warnings += listing.warnings
            self.files += [*listing.folders, *(path / each.relative for each in listing.shards)]
            table = read_folder(path, listing.shards, request)
        elif (parent := _artifact_holding(path)) is not None:
            self.files += [path.parent / MANIFEST, path]
            content = parent.content(path.name)
            table = read_file(shown(path), lambda: content, request)
        else:
            self.files.append(path)
            table = read_file(shown(path), lambda: read_bytes(path), request)
        self.add_table(key, table, self.from_out(path), parent.manifest.run if parent else None)

    def add_table(
        self, key: str, table: Table, path: str, parent: str | None = None, kept: bool = False
    ) -> None:
        self.values.tables[key], self.values.headers[key] = table.frame, table.header
        self.tables[key], self.values.renamed[key] = table, table.origin.schema.renamed
        self.warnings += similar_labels(table)
        if table.unmatched:
            message = f"{key}.where: {listed(table.unmatched, separator='; ')}"
            self.warnings.append(Notice(code="unmatched_value", message=message))
        self.identities[key] = [table.fingerprint]
        if table.carries:
            self.identities[key].append(table.sha256)
        self.records[key] = InputRecord(
            path=path,
            sha256=table.sha256,
            fingerprint=table.fingerprint,
            rows=table.frame.height,
            rows_left_out=table.origin.starts[-1] - table.frame.height,
            parent=parent,
            kept=kept,
        )

    def from_out(self, path: Path) -> str:
        # A link such as latest.csv stays a link, so that a later check follows it afresh.
        return os.path.relpath(path.parent.resolve() / path.name, self.out)


def _artifact_holding(table: Path) -> Artifact | None:
    if table.suffix != ".parquet" or not holds_manifest(table.parent):
        return None
    artifact = Artifact.open(table.parent, only=[table.name])
    return artifact if table.name in artifact.manifest.files else None
