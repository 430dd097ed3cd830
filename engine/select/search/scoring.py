"""Scores, pooled and by fold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.schemas.select.spec import Metric

TIE = 1e-9


@dataclass(frozen=True)
class Scorer:
    metric: Metric
    observed: Floats
    baseline: Floats
    scored: Flags

    @property
    def sign(self) -> int:
        """Times a change in score, the gain."""
        return 1 if self.metric == "r2" else -1

    @cached_property
    def tie(self) -> float:
        if np.ptp(self.observed) == 0:  # as a half or an outer training set may be
            return np.inf  # any gain would be rounding
        return TIE if self.metric == "r2" else TIE * float(self.observed.std(ddof=1))

    def score(self, predicted: Floats) -> float:
        """NaN if a scored row was missed."""
        return float(self.by_fold(predicted, np.zeros(len(predicted), np.intp))[0])

    @np.errstate(all="ignore")
    def by_fold(self, predicted: Floats, fold: Ints) -> Floats:
        def total(values: Floats) -> Floats:
            return np.asarray(np.bincount(fold, np.where(self.scored, values, 0)), np.float64)

        error, rows = self.observed - predicted, total(np.ones(len(fold)))
        if self.metric == "r2":
            scores = 1 - total(error**2) / total((self.observed - self.baseline) ** 2)
        elif self.metric == "mae":
            scores = total(abs(error)) / rows
        else:
            scores = np.sqrt(total(error**2) / rows)
        return np.where(np.isfinite(scores), scores, np.nan)

    def first_best(self, scores: list[float]) -> int | None:
        merit = self.sign * np.array(scores)
        if np.isnan(merit).all():
            return None
        return int(np.argmax(merit >= np.nanmax(merit) - self.tie))
