"""From held-out deviances to the region of rules as good as the best, and the choice within it."""

from dataclasses import dataclass, replace

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.numerics.intervals import total_se
from heldout.engine.numerics.slices import batches
from heldout.engine.rules.data.grid import Grid
from heldout.schemas.rules.spec import SIGNS

TIE = 1e-6
BLOCK_VALUES = 1 << 18


@dataclass(frozen=True)
class Scores:
    deviance: Floats  # (patterns, groups)
    converged: Flags  # (patterns,)
    effect: Floats  # (patterns,)

    def of_groups(self, groups: Ints | Flags) -> Scores:
        return replace(self, deviance=self.deviance[:, groups])


@dataclass(frozen=True)
class Choice:
    """Arrays are by rule, and `pick` and `recommended` by start. None is "no rule qualifies"."""

    score: Floats
    behind_best: Floats
    se: Floats
    in_region: Flags
    best: int | None
    barred_best: int | None  # the rule that would have been best, but for its direction
    pick: dict[str, int | None]
    recommended: dict[str, int | None]


@dataclass(frozen=True)
class Selector:
    grid: Grid
    pattern: Ints  # of each rule
    se_multiple: float
    direction: str

    def choose(self, scores: Scores) -> Choice:
        score = scores.deviance.sum(axis=1)[self.pattern]
        converged = scores.converged[self.pattern]
        barred = SIGNS[self.direction] * scores.effect[self.pattern] < 0
        eligible = converged & ~barred
        best, lowest = _lowest(score, eligible), _lowest(score, converged)
        barred_best = lowest if lowest is not None and barred[lowest] else None
        behind = se = np.full(len(score), np.nan)
        if best is not None:
            behind = score - score[best]
            least = scores.deviance[self.pattern[best]]
            blocks = batches(len(scores.deviance), BLOCK_VALUES // len(least))
            se = np.concatenate([total_se(scores.deviance[some] - least) for some in blocks])
            se = se[self.pattern]
        region = eligible & (behind <= self.se_multiple * se + TIE)

        pick = self._nearest(score, region)
        recommended = self._nearest(score, region & self.grid.above_floor)
        return Choice(score, behind, se, region, best, barred_best, pick, recommended)

    def _nearest(self, score: Floats, eligible: Flags) -> dict[str, int | None]:
        """From each start, the best of the eligible rules with the fewest departures."""
        chosen = {}
        for start, departures in self.grid.departures.items():
            fewest = departures.min(where=eligible, initial=departures.max())
            chosen[start] = _lowest(score, eligible & (departures == fewest))
        return chosen


def _lowest(score: Floats, eligible: Flags) -> int | None:
    if not eligible.any():
        return None
    return int(np.argmax(eligible & (score <= score[eligible].min() + TIE)))
