"""One artifact against a reference, as data: what differs, and how the scores compare."""

import math
from dataclasses import dataclass
from typing import Literal

import polars as pl

from heldout.cli import registry
from heldout.cli.analysis import Headline, Scores
from heldout.cli.artifact import Artifact
from heldout.cli.differences import Change, KeyChange, input_changes, spec_changes, table_changes
from heldout.engine.paired import mean_interval

LEVEL = 0.95


@dataclass(frozen=True)
class Verdict:
    """Every difference is the other's score less the reference's."""

    status: Literal["direct", "descriptive_only"]
    reason: str | None = None  # why there is no difference, or no interval
    delta: float | Scores | None = None
    se: float | None = None
    lower: float | None = None
    upper: float | None = None
    pairs: int | None = None


@dataclass(frozen=True)
class Comparison:
    spec: list[KeyChange]
    inputs: list[Change]
    tables: list[Change]
    same_evidence: bool
    same_source: bool  # heldout's own code
    headline: Headline | None  # the other's
    verdict: Verdict
    by_unit: pl.DataFrame | None  # each unit's keys, `reference`, `other` and `delta`


def headline(artifact: Artifact) -> Headline | None:
    read = registry.COMMANDS[artifact.manifest.kind].load().headline
    return read(artifact) if read else None


def compare(reference: Artifact, other: Artifact) -> Comparison:
    ours, theirs = headline(reference), headline(other)
    first, second = reference.manifest, other.manifest
    obstacle, by_unit = _obstacle(reference, other, ours, theirs), None
    if obstacle:
        verdict = Verdict("descriptive_only", obstacle)
    else:
        assert ours
        assert theirs
        if isinstance(ours.score, dict) and isinstance(theirs.score, dict):
            verdict = _unpaired(ours.score, theirs.score, ours.note)
        else:
            by_unit = _paired(ours, theirs)
            verdict = _from_pairs(by_unit, ours.unit)
    return Comparison(
        spec=spec_changes(first, second),
        inputs=input_changes(first, second),
        tables=table_changes(reference.tables_bytes(), other.tables_bytes()),
        same_evidence=first.evidence == second.evidence,
        same_source=first.environment.get("source") == second.environment.get("source"),
        headline=theirs,
        verdict=verdict,
        by_unit=by_unit,
    )


def _obstacle(
    reference: Artifact, other: Artifact, ours: Headline | None, theirs: Headline | None
) -> str | None:
    kinds = reference.manifest.kind, other.manifest.kind
    if kinds[0] != kinds[1]:
        return f"a {kinds[1]} artifact and a {kinds[0]} one score different things"
    if not (ours and theirs):
        return f"a {kinds[0]} artifact has no held-out score"
    if reference.manifest.evidence != other.manifest.evidence:
        return "the evidence differs: other observations were scored, or under another policy"
    for artifact, found in ((reference, ours), (other, theirs)):
        if all(score is None for score in found.scores.values()):
            return f"the headline of {artifact.name} is null"
    return None


def _unpaired(ours: Scores, theirs: Scores, note: str) -> Verdict:
    def less(name: str) -> float | None:
        first, second = ours[name], theirs.get(name)
        return None if first is None or second is None else second - first

    return Verdict("direct", note, {name: less(name) for name in ours})


def _paired(ours: Headline, theirs: Headline) -> pl.DataFrame:
    assert ours.by_unit
    assert theirs.by_unit
    first = ours.by_unit().rename({"score": "reference"})
    keys = first.drop("reference").columns
    both = first.join(theirs.by_unit().rename({"score": "other"}), keys, validate="1:1")
    # In one order, so that the sums are the same to the last bit.
    return both.with_columns(delta=pl.col("other") - pl.col("reference")).sort(keys)


def _from_pairs(by_unit: pl.DataFrame, unit: str) -> Verdict:
    mean = mean_interval(by_unit["delta"].to_numpy(), LEVEL)
    if not math.isfinite(mean.mean):
        return Verdict("descriptive_only", f"the differences by {unit} have no finite mean")
    if mean.count == 1:
        return Verdict("direct", f"one {unit} gives no interval", mean.mean, pairs=1)
    return Verdict("direct", None, mean.mean, mean.se, mean.lower, mean.upper, mean.count)
