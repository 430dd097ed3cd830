"""The one check of whether a run may be skipped."""

from heldout.cli.reading.inputs import LoadedInputs
from heldout.cli.run import provenance
from heldout.cli.run.job import Job
from heldout.cli.store.artifact import Artifact, list_entries
from heldout.cli.store.differences import input_changes, spec_changes
from heldout.schemas.refusal import listed
from heldout.schemas.spec import Spec


def reasons_to_run(
    job: Job, previous: Artifact | None, spec: Spec, inputs: LoadedInputs
) -> list[str]:
    """Empty if the artifact that is there is up to date."""
    reasons = ["--force was given"] if job.force else []
    # What the user's code imports is not in the digest, so it may have changed unseen.
    reasons += [f"a run with --{option} is never skipped" for option in job.code]
    if previous is None:
        remains = job.out.exists() and list_entries(job.out)
        return [*reasons, "the result there is damaged" if remains else "there is no result yet"]
    old = previous.manifest
    if old.schema_name != job.command.schema:
        return [*reasons, f"the result there is a {old.schema_name}"]
    reasons += [f"{file} is {fault}" for file, fault in previous.faults().items()]
    if old.run == provenance.run_digest(job.command.schema, spec, inputs.identities):
        return reasons
    new = provenance.with_inputs(old, spec, inputs)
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
    return reasons or ["the order of the spec's entries changed"]
