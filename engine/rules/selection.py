"""From held-out deviances to the region of rules as good as the best, and the choice within it."""

from dataclasses import dataclass

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.numerics.intervals import total_se
from heldout.engine.rules.data.grid import Grid

TIE = 1e-6


@dataclass(frozen=True)
class Scores:
    deviance: Floats  # (patterns, groups)
    converged: Flags  # (patterns,)

    def of_groups(self, groups: Ints | Flags) -> Scores:
        return Scores(self.deviance[:, groups], self.converged)


@dataclass(frozen=True)
class Choice:
    """Arrays are by rule, and `pick` and `recommended` by start. None is "no rule qualifies"."""

    score: Floats
    behind_best: Floats
    se: Floats
    in_region: Flags
    best: int | None
    pick: dict[str, int | None]
    recommended: dict[str, int | None]


@dataclass(frozen=True)
class Selector:
    grid: Grid
    pattern: Ints  # of each rule
    se_multiple: float

    def choose(self, scores: Scores) -> Choice:
        score = scores.deviance.sum(axis=1)[self.pattern]
        converged = scores.converged[self.pattern]
        best = _lowest(score, converged)
        behind = se = np.full(len(score), np.nan)
        if best is not None:
            behind = score - score[best]
            se = total_se(scores.deviance - scores.deviance[self.pattern[best]])[self.pattern]
        region = converged & (behind <= self.se_multiple * se + TIE)

        pick = self._nearest(score, region)
        recommended = self._nearest(score, region & self.grid.above_floor)
        return Choice(score, behind, se, region, best, pick, recommended)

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
