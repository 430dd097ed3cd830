"""A set of variables scored on a sweep's folds, and whether it beats another."""

from dataclasses import dataclass, replace

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.intervals import mean_and_se
from heldout.engine.select.search.cross_validation import CrossValidation, OutOfFold
from heldout.engine.select.search.scoring import Score, Scorer
from heldout.schemas.select.spec import NULL_MODEL


@dataclass(frozen=True, kw_only=True)
class Trial:
    """A row of `history`. NaN stands for null."""

    step: int
    variable: str
    score: float
    gain: float = np.nan
    fold_gain: float = np.nan
    fold_gain_se: float = np.nan
    n_pred: int
    bandwidth: float = np.nan
    failure: str | None = None


@dataclass(frozen=True)
class Scored:
    """A set at its best bandwidth."""

    trial: Trial
    predicted: Floats
    score: Score


class Criterion:
    def __init__(self, validation: CrossValidation, fold: Ints) -> None:
        self.spec = spec = validation.context.spec
        by_null = validation.of_set([*range(len(spec.always))])
        reached = np.isfinite(by_null.values)
        # Where many rows share a site, a narrow bandwidth may give none of them any weight.
        self.bandwidths = np.flatnonzero(reached.sum(axis=1) == reached.sum(axis=1).max())
        scored = np.asarray(reached[self.bandwidths].all(axis=0))
        training = validation.baseline, validation.n_train
        self.scorer = Scorer(spec.criterion, validation.sample.response, fold, *training, scored)
        self.null = self.scored(by_null)

    def scored(self, out_of_fold: OutOfFold, step: int = 0, variable: str = NULL_MODEL) -> Scored:
        values = out_of_fold.values[self.bandwidths]
        scores = [self.scorer.score(predicted) for predicted in values]
        counts = np.count_nonzero(np.isfinite(values), axis=1)
        best = self.scorer.first_best([score.pooled for score in scores])
        at = int(counts.argmax()) if best is None else best
        trial = Trial(step=step, variable=variable, score=scores[at].pooled, n_pred=int(counts[at]))
        if best is None:
            trial = replace(trial, failure=out_of_fold.failure or self._why_unscored(values[at]))
        else:
            trial = replace(trial, bandwidth=self.spec.bandwidths[self.bandwidths[best]])
        return Scored(trial, values[at], scores[at])

    def _why_unscored(self, predicted: Floats) -> str:
        missed = np.isnan(predicted[self.scorer.scored]).sum()
        return f"{missed:,} scored rows have no prediction" if missed else "no finite score"

    def against(self, own: Scored, other: Scored) -> Trial:
        if own.trial.failure:
            return own.trial
        sign = self.scorer.sign
        fold_gain, se = mean_and_se(sign * (own.score.by_fold - other.score.by_fold))
        gain = sign * (own.score.pooled - other.score.pooled) + 0.0  # −0 + 0 is 0
        return replace(own.trial, gain=gain, fold_gain=fold_gain, fold_gain_se=se)

    def passes(self, trial: Trial) -> bool:
        if not trial.gain > self.spec.tol + self.scorer.tie:
            return False
        if self.spec.se_mult is None or np.isnan(trial.fold_gain_se):
            return True
        return trial.fold_gain > self.spec.se_mult * trial.fold_gain_se
