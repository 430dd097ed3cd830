"""Whether two artifacts' scores may be subtracted, and if so their difference."""

import math
from dataclasses import dataclass
from typing import Literal

from heldout.cli.run.analysis import Headline, Scores
from heldout.cli.store.artifact import Artifact
from heldout.engine.numerics.intervals import mean_interval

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


def verdict(
    reference: Artifact, other: Artifact, ours: Headline | None, theirs: Headline | None
) -> Verdict:
    kind, other_kind = reference.manifest.kind, other.manifest.kind
    if kind != other_kind:
        return _descriptive(f"a {other_kind} artifact and a {kind} one score different things")
    if not (ours and theirs):
        return _descriptive(f"a {kind} artifact has no held-out score")
    if reference.manifest.evidence != other.manifest.evidence:
        reason = "the evidence differs: other observations were scored, or under another policy"
        return _descriptive(reason)
    for artifact, found in ((reference, ours), (other, theirs)):
        if all(score is None for score in found.scores.values()):
            return _descriptive(f"the headline of {artifact.name} is null")
    if isinstance(ours.score, dict):
        return _unpaired(ours.scores, theirs.scores, ours.note)
    return _paired(ours, theirs)


def _descriptive(reason: str) -> Verdict:
    return Verdict("descriptive_only", reason)


def _unpaired(ours: Scores, theirs: Scores, note: str) -> Verdict:
    def less(name: str) -> float | None:
        first, second = ours[name], theirs.get(name)
        return None if first is None or second is None else second - first

    return Verdict("direct", note, {name: less(name) for name in ours})


def _paired(ours: Headline, theirs: Headline) -> Verdict:
    first = ours.by_unit().rename({"score": "reference"})
    keys = first.drop("reference").columns
    # In one order, so that the sums are the same to the last bit.
    both = first.join(theirs.by_unit(), keys, validate="1:1", nulls_equal=True).sort(keys)
    mean = mean_interval((both["score"] - both["reference"]).to_numpy(), LEVEL)
    if not math.isfinite(mean.mean):
        return _descriptive(f"the differences by {ours.unit} have no finite mean")
    if mean.count == 1:
        return Verdict("direct", f"one {ours.unit} gives no interval", mean.mean, pairs=1)
    return Verdict("direct", None, mean.mean, mean.se, mean.lower, mean.upper, mean.count)
