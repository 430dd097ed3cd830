"""Differences between two models, which exist only where their evidence is identical."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from heldout.engine.kernels.fit.alternatives import LaneResult, Lanes
from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.intervals import mean_interval
from heldout.schemas.kernels.spec import KernelsSpec, Uncertainty
from heldout.schemas.refusal import listed
from heldout.schemas.result import floats, texts

DIFFERENCE = floats("delta", "group_delta", "se", "lower", "upper") | {"groups": int, "reason": str}
COMPARISONS = texts("lane", "alternative", "status") | floats("r2", "reference_r2") | DIFFERENCE
CONTRIBUTIONS = (
    texts("lane", "family", "full", "reduced", "removed", "status")
    | floats("full_r2", "reduced_r2")
    | DIFFERENCE
)
GROUP_DELTAS = texts("lane", "alternative", "baseline", "group") | floats("delta")


@dataclass(frozen=True)
class Comparison:
    """`other` less `baseline`."""

    other: LaneResult
    baseline: LaneResult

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

    def by_group(self) -> Floats | None:
        """None unless the comparison is direct."""
        ours, theirs = self.other.fit, self.baseline.fit
        if ours and theirs and self.status == "direct":
            return ours.scores.by_group - theirs.scores.by_group
        return None

    def difference(self, wanted: Uncertainty) -> dict[str, Any]:
        row: dict[str, Any] = {"lane": self.other.lane, "status": self.status}
        if self.other.r2 is None or self.baseline.r2 is None:
            failed = [each.name for each in (self.other, self.baseline) if not each.fit]
            return row | {"reason": f"{' and '.join(dict.fromkeys(failed))} failed"}
        if self.status == "reference":
            return row | {"delta": 0.0}
        if (deltas := self.by_group()) is None:
            return row | {"reason": f"the retained slots differ in {listed(self._differing(), 20)}"}
        units, known = self.other.mask.study.units(wanted.unit), ~np.isnan(deltas)
        counts = np.bincount(units[known])
        by_unit = np.bincount(units[known], deltas[known])[counts > 0] / counts[counts > 0]
        paired = mean_interval(by_unit, wanted.level)
        return row | {
            "delta": self.other.r2 - self.baseline.r2,
            "group_delta": paired.mean,
            "se": paired.se,
            "lower": paired.lower,
            "upper": paired.upper,
            "groups": paired.count,
        }


def comparison_tables(
    spec: KernelsSpec, lanes: Lanes, groups: list[str]
) -> dict[str, pl.DataFrame]:
    comparisons, contributions, direct = [], [], {}
    for lane, entries in lanes.items():
        against = [Comparison(entry, entries[spec.reference]) for entry in entries.values()]
        for pair in against:
            row = pair.difference(spec.uncertainty) | {"alternative": pair.other.name}
            comparisons.append(row | {"r2": pair.other.r2, "reference_r2": pair.baseline.r2})
        removals = [
            Comparison(entries[each.full], entries[each.reduced]) for each in spec.contributions
        ]
        for each, pair in zip(spec.contributions, removals):
            row = (
                pair.difference(spec.uncertainty) | each.model_dump() | {"removed": _removed(pair)}
            )
            contributions.append(row | {"full_r2": pair.other.r2, "reduced_r2": pair.baseline.r2})
        for name in entries:
            for pair in against + removals:
                if pair.other.name == name and (own := pair.by_group()) is not None:
                    direct[lane, name, pair.baseline.name] = own
    deltas = [
        (*key, *row) for key, values in direct.items() for row in zip(groups, values.tolist())
    ]
    return {
        "comparisons": pl.DataFrame(comparisons, COMPARISONS),
        "contributions": pl.DataFrame(contributions, CONTRIBUTIONS),
        "group_deltas": pl.DataFrame(deltas, GROUP_DELTAS, orient="row"),
    }


def _removed(pair: Comparison) -> str:
    full, reduced = pair.other.model, pair.baseline.model.declared.predictors
    return ", ".join(sorted(n for n in full.widths if full.covariates.get(n, n) not in reduced))
