"""The one way from a spec to an artifact: read, prepare, then skip or compute."""

from dataclasses import dataclass

from heldout.cli.reading.inputs import LoadedInputs
from heldout.cli.run import provenance
from heldout.cli.run.job import Job
from heldout.cli.run.up_to_date import reasons_to_run
from heldout.cli.store import output_guard
from heldout.cli.store.artifact import Artifact
from heldout.cli.store.atomic_write import WholeFolder
from heldout.cli.store.files import STDIN
from heldout.cli.store.parquet import height, stamped, stored_schema
from heldout.schemas.fingerprint import sha256
from heldout.schemas.manifest import MANIFEST, Manifest, Notice, TableRecord
from heldout.schemas.spec import Spec


@dataclass(frozen=True)
class Outcome:
    artifact: Artifact
    skipped: bool


@dataclass(frozen=True)
class DryRun:
    run: str
    reasons: list[str]  # for computing; with none it would be skipped
    warnings: list[Notice]  # from reading


def dry_run(job: Job) -> DryRun:
    inputs = LoadedInputs(job.source, job.out)
    with inputs.placing_refusals():
        spec = _checked_spec(job)
        previous = output_guard.replaceable(job.out, job.command.kind, job.force)
        spec = read_inputs(job, spec, inputs)
        job.analysis.prepare(spec, inputs.values)
    digest = provenance.run_digest(job.command.schema, spec, inputs.identities)
    return DryRun(digest, reasons_to_run(job, previous, spec, inputs), inputs.warnings)


def run(job: Job) -> Outcome:
    inputs, folder = LoadedInputs(job.source, job.out), WholeFolder(job.out)
    with inputs.placing_refusals():
        spec = _checked_spec(job)
        with folder.locked():
            previous = output_guard.replaceable(
                job.out, job.command.kind, job.force, read=not job.force
            )
            spec = read_inputs(job, spec, inputs)
            current = None if job.force or reasons_to_run(job, previous, spec, inputs) else previous
            # Other bytes can hold the same values and yet be refused, for a column that was added.
            if not (current and current.manifest.inputs == inputs.records):
                plan = job.analysis.prepare(spec, inputs.values)
            if current:
                manifest = current.manifest
                tables = {
                    each.file: current.content(each.file) for each in manifest.tables.values()
                }
            else:
                manifest, tables = computed(job, spec, inputs, plan)
            manifest, files = provenance.with_inputs(manifest, spec, inputs), tables | inputs.kept
            # First, so that Make never sees a fresh target with an old list of prerequisites.
            if job.depfile:
                job.depfile.write(inputs.prerequisites)
            # The manifest is dated at the start, so that Make sees an input edited since.
            if current and current.manifest.files == manifest.files:
                folder.replace_file(MANIFEST, manifest.as_text().encode(), job.started_ns)
            else:
                write_artifact(folder, manifest, files, job.force, job.started_ns)
    return Outcome(Artifact(job.out, manifest, files, [MANIFEST, *files]), skipped=bool(current))


def write_artifact(
    folder: WholeFolder, manifest: Manifest, files: dict[str, bytes], force: bool, dated_ns: int
) -> None:
    """The folder must be locked. It is checked anew, as a user may have put a file there."""
    output_guard.replaceable(folder.path, manifest.kind, force, read=False)
    folder.replace(files | {MANIFEST: manifest.as_text().encode()}, dated={MANIFEST: dated_ns})


def _checked_spec(job: Job) -> Spec:
    """The job's spec, once it is known that the artifact could not land on an input."""
    spec = job.analysis.parse(job.source.data)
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


def computed(
    job: Job, spec: Spec, inputs: LoadedInputs, plan: object
) -> tuple[Manifest, dict[str, bytes]]:
    """The tables' files, and their manifest, to which `provenance.with_inputs` adds the rest."""
    result = job.analysis.compute(plan, job.workers)
    files, records = {}, {}
    for name, table in (result.tables | result.streamed).items():
        file = f"{name}.parquet"
        files[file] = stamped(table, job.command.kind, name)
        types = {column: str(dtype) for column, dtype in stored_schema(table).items()}
        rows = height(table)
        records[name] = TableRecord(file=file, sha256=sha256(files[file]), rows=rows, columns=types)
    manifest = Manifest(
        schema=job.command.schema,
        run=provenance.run_digest(job.command.schema, spec, inputs.identities),
        spec={},
        inputs={},
        evidence=result.evidence,
        tables=records,
        warnings=result.warnings,
        environment=provenance.environment(job.workers.count, job.started_ns, job.code),
    )
    return manifest, files
