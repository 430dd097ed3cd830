"""The one way from a spec to an artifact."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from heldout.cli.reading.inputs import READING_WARNINGS, LoadedInputs
from heldout.cli.reading.spec import SpecSource
from heldout.cli.registry import Command
from heldout.cli.run import provenance
from heldout.cli.run.analysis import Analysis
from heldout.cli.run.untouched import untouched_files
from heldout.cli.store import output_guard
from heldout.cli.store.artifact import Artifact
from heldout.cli.store.atomic_write import WholeFolder
from heldout.cli.store.files import STDIN
from heldout.cli.store.parquet import stamped, stored_schema
from heldout.engine.parallel.workers import Workers
from heldout.schemas.fingerprint import sha256
from heldout.schemas.manifest import FILE, Manifest, TableRecord
from heldout.schemas.spec import Spec

if TYPE_CHECKING:
    from heldout.cli.run.depfile import Depfile


@dataclass(frozen=True)
class Job:
    command: Command
    source: SpecSource
    code: dict[str, str]  # what each code option named
    out: Path  # with no links left in it
    workers: Workers
    force: bool
    started_ns: int
    depfile: Depfile | None = None

    @property
    def may_skip(self) -> bool:
        # What the user's code imports is not in the digest, so it may have changed unseen.
        return not (self.force or self.code)


@dataclass(frozen=True)
class Outcome:
    artifact: Artifact
    skipped: bool


def run(job: Job) -> Outcome:
    inputs = LoadedInputs(job.source, job.out)
    with inputs.placing_refusals():
        spec = checked_spec(job)
        slot = WholeFolder(job.out)
        with slot.locked():
            previous = output_guard.replaceable(job.out, job.command.kind, job.force, job.may_skip)
            if previous and _skip_untouched(job, slot, spec, inputs, previous):
                return Outcome(previous, skipped=True)
            return _skip_or_compute(job, slot, read_inputs(job, spec, inputs), inputs, previous)


def checked_spec(job: Job) -> Spec:
    """The job's spec, once it is known that the artifact could not land on an input."""
    spec = Analysis.of(job.command).parse(job.source.data)
    named = {key: item.path for key, item in spec.inputs().items() if item.path != STDIN}
    paths = [job.source.path_at(key, path) for key, path in named.items()]
    output_guard.check_apart(job.out, filter(None, [job.source.file, *paths]))
    output_guard.check_outside_artifacts(job.out)
    if job.depfile:
        job.depfile.check(job.out, [])  # and against the inputs, once they are found
    return spec


def read_inputs(job: Job, spec: Spec, inputs: LoadedInputs) -> Spec:
    """Returns the spec as the data settle it."""
    inputs.read(spec, job.code)
    if job.depfile:
        job.depfile.check(job.out, inputs.prerequisites)
    return spec.settled(inputs.values)


def is_unchanged(job: Job, previous: Artifact | None, digest: str) -> bool:
    if previous is None or not job.may_skip:
        return False
    return previous.manifest.run == digest and not previous.faults()


def with_inputs(manifest: Manifest, spec: Spec, inputs: LoadedInputs) -> Manifest:
    """The manifest with what every run finds anew, skipped or not."""
    paths = {key: record.path for key, record in inputs.records.items()}
    from_engine = [notice for notice in manifest.warnings if notice.code not in READING_WARNINGS]
    return manifest.model_copy(
        update={
            "spec": provenance.spec_with_paths(spec, paths),
            "inputs": inputs.records,
            "warnings": inputs.warnings + from_engine,
        }
    )


def _skip_untouched(
    job: Job, slot: WholeFolder, spec: Spec, inputs: LoadedInputs, previous: Artifact
) -> bool:
    manifest = previous.manifest
    if not job.may_skip or spec.code_options() or manifest.schema_name != job.command.schema:
        return False
    if (files := untouched_files(manifest, spec, inputs)) is None or previous.faults():
        return False
    inputs.files += files
    if job.depfile:
        job.depfile.check(job.out, inputs.prerequisites)
        job.depfile.write(inputs.prerequisites)
    slot.replace_file(FILE, manifest.as_text().encode(), job.started_ns)
    return True


def _skip_or_compute(
    job: Job, slot: WholeFolder, spec: Spec, inputs: LoadedInputs, previous: Artifact | None
) -> Outcome:
    digest = provenance.run_digest(job.command.schema, spec, inputs.identities)
    if previous and is_unchanged(job, previous, digest):
        manifest = previous.manifest
        tables = {
            record.file: previous.contents[record.file] for record in manifest.tables.values()
        }
        skipped = True
    else:
        manifest, tables = computed(job, spec, inputs, digest)
        skipped = False
    manifest = with_inputs(manifest, spec, inputs)
    # First, so that Make never sees a fresh target with an old list of prerequisites.
    if job.depfile:
        job.depfile.write(inputs.prerequisites)
    files = tables | inputs.kept
    text = manifest.as_text().encode()
    # The manifest is dated at the start, so that Make sees an input edited since.
    if skipped and previous and previous.manifest.files == manifest.files:
        slot.replace_file(FILE, text, job.started_ns)
    else:
        # A user may have put a file there while we computed.
        output_guard.replaceable(job.out, job.command.kind, job.force, read=False)
        slot.replace(files | {FILE: text}, dated={FILE: job.started_ns})
    return Outcome(Artifact(job.out, manifest, files, [FILE, *files]), skipped)


def computed(
    job: Job, spec: Spec, inputs: LoadedInputs, digest: str
) -> tuple[Manifest, dict[str, bytes]]:
    analysis = Analysis.of(job.command)
    result = analysis.compute(analysis.prepare(spec, inputs.values), job.workers)
    files, records = {}, {}
    for name, table in result.tables.items():
        file = f"{name}.parquet"
        files[file] = stamped(table, job.command.kind, name)
        types = {column: str(dtype) for column, dtype in stored_schema(table).items()}
        records[name] = TableRecord(
            file=file, sha256=sha256(files[file]), rows=table.height, columns=types
        )
    manifest = Manifest(
        schema=job.command.schema,
        run=digest,
        spec={},
        inputs={},
        evidence=result.evidence,
        tables=records,
        warnings=result.warnings,
        environment=provenance.environment(job.workers.count, job.started_ns, job.code),
    )
    return manifest, files
