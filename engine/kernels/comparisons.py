"""Differences between two models, which exist only where their evidence is identical."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from heldout.engine.arrays import Floats
from heldout.engine.kernels.lanes import Entry, Lanes
from heldout.engine.paired import mean_interval
from heldout.schemas.kernels.spec import KernelsSpec
from heldout.schemas.refusal import listed

DIFFERENCE = dict.fromkeys(("delta", "group_delta", "se", "lower", "upper"), float) | {
    "groups": int,
    "reason": str,
}


@dataclass(frozen=True)
class Pair:
    """`other` less `baseline`."""

    other: Entry
    baseline: Entry

    @property
    def status(self) -> str:
        if not (self.other.fit and self.baseline.fit):
            return "failed"
        if self.other is self.baseline:
            return "reference"
        return "descriptive_only" if self._differing() else "direct"

    def _differing(self) -> list[str]:
        ours, theirs = self.other.mask, self.baseline.mask
        recordings = zip(ours.study.recordings, ours.fingerprints, theirs.fingerprints)
        return [recording.name for recording, first, second in recordings if first != second]

    def by_group(self) -> Floats:
        assert self.other.fit
        assert self.baseline.fit
        return self.other.fit.scores.by_group - self.baseline.fit.scores.by_group

    def difference(self, level: float) -> dict[str, Any]:
        row: dict[str, Any] = {"lane": self.other.lane, "status": self.status}
        if self.other.r2 is None or self.baseline.r2 is None:
            failed = dict.fromkeys(
                each.name for each in (self.other, self.baseline) if not each.fit
            )
            return row | {"reason": f"{' and '.join(failed)} failed"}
        if self.status == "reference":
            return row | {"delta": 0.0}
        if self.status == "descriptive_only":
            return row | {"reason": f"the retained slots differ in {listed(self._differing(), 20)}"}
        paired = mean_interval(self.by_group(), level)
        values = paired.mean, paired.se, paired.lower, paired.upper, paired.count
        return row | dict(zip(DIFFERENCE, (self.other.r2 - self.baseline.r2, *values)))


def comparison_tables(
    spec: KernelsSpec, lanes: Lanes, groups: list[str]
) -> dict[str, pl.DataFrame]:
    level, comparisons, contributions, direct = spec.uncertainty.level, [], [], {}
    for lane, entries in lanes.items():
        against = [Pair(entry, entries[spec.reference]) for entry in entries.values()]
        for pair in against:
            scores = {
                "alternative": pair.other.name,
                "r2": pair.other.r2,
                "reference_r2": pair.baseline.r2,
            }
            comparisons.append(pair.difference(level) | scores)
        removals = [Pair(entries[each.full], entries[each.reduced]) for each in spec.contributions]
        for each, pair in zip(spec.contributions, removals):
            scores = {
                "removed": _removed(pair),
                "full_r2": pair.other.r2,
                "reduced_r2": pair.baseline.r2,
            }
            contributions.append(pair.difference(level) | each.model_dump() | scores)
        for name in entries:
            for pair in against + removals:
                if pair.other.name == name and pair.status == "direct":
                    direct[lane, name, pair.baseline.name] = pair.by_group()
    deltas = [
        (*key, *row) for key, values in direct.items() for row in zip(groups, values.tolist())
    ]
    return {
        "comparisons": pl.DataFrame(
            comparisons, _columns("lane alternative status", "r2 reference_r2") | DIFFERENCE
        ),
        "contributions": pl.DataFrame(
            contributions,
            _columns("lane family full reduced removed status", "full_r2 reduced_r2") | DIFFERENCE,
        ),
        "group_deltas": pl.DataFrame(
            deltas, _columns("lane alternative baseline group", "delta"), orient="row"
        ),
    }


def _removed(pair: Pair) -> str:
    full, reduced = pair.other.model, pair.baseline.model.declared.predictors
    return ", ".join(sorted(n for n in full.widths if full.covariates.get(n, n) not in reduced))


def _columns(text: str, numbers: str) -> dict[str, type]:
    return dict.fromkeys(text.split(), str) | dict.fromkeys(numbers.split(), float)
