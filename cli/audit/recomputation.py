"""An artifact's run again, from its manifest, in memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from heldout.cli.audit.input_status import recorded_source
from heldout.cli.reading.inputs import LoadedInputs
from heldout.cli.run import provenance
from heldout.cli.run.analysis import Analysis
from heldout.cli.store.artifact import Artifact
from heldout.cli.store.differences import table_changes
from heldout.cli.store.parquet import stamped
from heldout.engine.parallel.workers import Workers

WORDS = {"changed": "differs", "added": "is new", "removed": "is not written"}


@dataclass(frozen=True)
class Retired:
    """The way in which the artifact was computed is gone."""

    reason: str


def not_reproduced(
    artifact: Artifact, paths: Mapping[str, Path], code: Mapping[str, str], workers: Workers
) -> list[str] | Retired:
    """What comes out otherwise, given each input's absolute path and the code that was named."""
    analysis, source = Analysis.of(artifact.command), recorded_source(artifact, paths)
    inputs = LoadedInputs(source, artifact.path)
    with inputs.placing_refusals():
        spec = analysis.parse(source.data)
        # Other artifacts on the same command line may need options that this one does not.
        used = artifact.manifest.environment.get("code", {})
        wanted = {option: name for option, name in code.items() if option in used}
        inputs.read(spec, wanted)
        if reason := analysis.retired(artifact.manifest, inputs.values):
            return Retired(reason)
        plan = analysis.prepare(spec.settled(inputs.values), inputs.values)
        result = analysis.compute(plan, workers)
    manifest, tables = artifact.manifest, result.tables
    if is_earlier := manifest.version < artifact.command.version:
        tables = {
            name: _as_stored(tables[name], artifact, name)
            for name in tables
            if name in manifest.tables
        }
    every = tables | result.streamed
    again = {name: stamped(table, manifest.kind, name) for name, table in every.items()}
    faults = [
        f"table {change.name} {WORDS[change.change]} when recomputed"
        + (f" ({change.detail})" if change.detail else "")
        for change in table_changes(artifact.tables_bytes(), again)
    ]
    if result.evidence != manifest.evidence and not is_earlier:
        faults.append("the evidence differs when recomputed")
    if faults and manifest.environment.get("source") != provenance.source_digest():
        faults.append("it was computed by another build of heldout")
    return faults


def _as_stored(table: pl.DataFrame, artifact: Artifact, name: str) -> pl.DataFrame:
    """What later formats added is no difference, nor is a later way to fingerprint the evidence."""
    stored = artifact.table(name)
    if "evidence" in stored.columns and stored.height == table.height:
        table = table.with_columns(stored["evidence"])
    return pl.DataFrame([column for column in table if column.name in stored.columns])
