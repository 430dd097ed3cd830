"""Scores, pooled and by fold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.schemas.select.spec import Metric

TIE = 1e-9


def gain_sign(metric: str) -> int:
    """Times a change in score, the gain."""
    return 1 if metric in ("r2", "auc") else -1


@dataclass(frozen=True)
class Score:
    """NaN where a scored row was missed."""

    pooled: float
    by_fold: Floats


@dataclass(frozen=True)
class Scorer:
    metric: Metric
    observed: Floats
    fold: Ints  # from 0
    baseline: Floats  # the mean response of each row's training rows
    n_train: Ints  # and how many they are
    scored: Flags

    @property
    def sign(self) -> int:
        return gain_sign(self.metric)

    @cached_property
    def tie(self) -> float:
        if np.ptp(self.observed) == 0:  # as a half or an outer training set may be
            return np.inf  # any gain would be rounding
        return TIE * float(self.observed.std(ddof=1)) if self.metric in ("rmse", "mae") else TIE

    def _total(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.fold, np.where(self.scored, values, 0)), np.float64)

    @cached_property
    def _divisors(self) -> Floats:
        if self.metric == "auc":
            return self._total(self.observed) * self._total(1 - self.observed)
        ones = np.ones(len(self.fold))
        return self._total((self.observed - self.baseline) ** 2 if self.metric == "r2" else ones)

    @np.errstate(all="ignore")
    def score(self, predicted: Floats) -> Score:
        totals = self._total(self._terms(predicted))
        means = np.append(totals.sum() / self._divisors.sum(), totals / self._divisors)
        scores = {"r2": 1 - means, "rmse": np.sqrt(means)}.get(self.metric, means)
        scores[~np.isfinite(scores)] = np.nan
        return Score(float(scores[0]), scores[1:])

    def _terms(self, predicted: Floats) -> Floats:
        """What each row adds to its fold's total."""
        y = self.observed
        terms: Floats
        match self.metric:
            case "auc":
                terms = y * self._absences_below(predicted) + 0 * predicted
            case "log_loss":
                floor = 0.5 / self.n_train
                terms = -np.log(np.where(y == 1, predicted, 1 - predicted).clip(floor, 1 - floor))
            case "deviance":
                mean = np.maximum(predicted, 0.5 / self.n_train)
                terms = 2 * (y * np.log(np.where(y > 0, y, 1) / mean) - y + mean)
            case "mae":
                terms = np.abs(y - predicted)
            case _:
                terms = (y - predicted) ** 2
        return terms

    def _absences_below(self, predicted: Floats) -> Floats:
        """How many of its fold's absences have a lower prediction than each row; ties by half."""
        below, rounded = np.zeros(len(predicted)), predicted.round(12)  # or rounding breaks ties
        for rows in self._rows_by_fold:
            own = rounded[rows]
            absences = np.sort(own[self.observed[rows] == 0])
            below[rows] = (absences.searchsorted(own) + absences.searchsorted(own, "right")) / 2
        return below

    @cached_property
    def _rows_by_fold(self) -> list[Ints]:
        rows = np.flatnonzero(self.scored)
        rows = rows[np.argsort(self.fold[rows], kind="stable")]
        return np.split(rows, np.flatnonzero(np.diff(self.fold[rows])) + 1)

    def first_best(self, scores: list[float]) -> int | None:
        merit = self.sign * np.array(scores)
        if np.isnan(merit).all():
            return None
        return int(np.argmax(merit >= np.nanmax(merit) - self.tie))
