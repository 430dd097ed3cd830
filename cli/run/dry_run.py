"""A dry run: every check of a run, and what it would then do."""

from contextlib import suppress
from dataclasses import dataclass

from heldout.cli.reading.inputs import LoadedInputs
from heldout.cli.run import provenance, runner
from heldout.cli.run.analysis import Analysis
from heldout.cli.store import output_guard
from heldout.cli.store.artifact import Artifact, list_entries
from heldout.cli.store.differences import input_changes, spec_changes
from heldout.engine.parallel.workers import Progress, Workers
from heldout.schemas.manifest import Notice
from heldout.schemas.refusal import listed
from heldout.schemas.spec import Spec


@dataclass(frozen=True)
class DryRun:
    run: str
    reasons: list[str]  # for computing; with none it would be skipped
    warnings: list[Notice]  # from reading


class _FittingBegan(BaseException):
    """No Exception, which an engine might keep as a failed fit."""


class _Tripwire(Progress):
    """An engine checks its data before it has any progress to report."""

    def advance(self, label: str, done: int, total: int) -> None:
        raise _FittingBegan

    def say(self, line: str) -> None:
        raise _FittingBegan


def dry_run(job: runner.Job) -> DryRun:
    inputs = LoadedInputs(job.source, job.out)
    with inputs.placing_refusals():
        spec = runner.checked_spec(job)
        previous = output_guard.replaceable(job.out, job.command.kind, job.force)
        spec = runner.read_inputs(job, spec, inputs)
        digest = provenance.run_digest(job.command.schema, spec, inputs.identities)
        if runner.is_unchanged(job, previous, digest):
            return DryRun(digest, [], inputs.warnings)
        with suppress(_FittingBegan):
            analysis = Analysis.of(job.command)
            analysis.compute(analysis.prepare(spec, inputs.values), Workers(1, _Tripwire()))
    reasons = ["--force was given"] if job.force else []
    reasons += [f"a run with --{option} is never skipped" for option in job.code]
    reasons += _changes(previous, job, spec, inputs, digest) if previous else [_absence(job)]
    return DryRun(digest, reasons, inputs.warnings)


def _absence(job: runner.Job) -> str:
    remains = job.out.exists() and list_entries(job.out)
    return "the result there is damaged" if remains else "there is no result yet"


def _changes(
    previous: Artifact, job: runner.Job, spec: Spec, inputs: LoadedInputs, digest: str
) -> list[str]:
    old = previous.manifest
    if old.schema_name != job.command.schema:
        return [f"the result there is a {old.schema_name}"]
    reasons = [f"{file} is {fault}" for file, fault in previous.faults().items()]
    if old.run == digest:
        return reasons
    new = runner.with_inputs(old, spec, inputs)
    if keys := [change.key for change in spec_changes(old, new)]:
        reasons.append(f"the spec changed ({listed(keys)})")
    reasons += [
        f"input {change.name} was {change.change}"
        for change in input_changes(old, new)
        if change.change != "resaved"
        or inputs.records[change.name].sha256 in inputs.identities[change.name]
    ]
    if old.environment.get("source") != provenance.source_digest():
        reasons.append("heldout's code changed")
    return reasons or ([] if job.code else ["the order of the spec's entries changed"])
