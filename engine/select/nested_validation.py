"""Scores on rows that took no part in the selection."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.select.folds import Folder, Folding
from heldout.engine.select.learners.checks import check_folds
from heldout.engine.select.learners.interface import Fold
from heldout.engine.select.sample import Sample
from heldout.engine.select.scoring import Scorer
from heldout.engine.select.sweep import Sweep, sweep
from heldout.engine.select.validation import Context, Validation
from heldout.engine.select.variogram import estimate_variogram
from heldout.schemas.refusal import Refusal
from heldout.schemas.select.spec import Metric


@dataclass(frozen=True)
class Tested:
    """Held-out rows and their predictions. The scored rows are those that `null` predicts."""

    sample: Sample
    fold: Ints  # from 1
    predicted: Floats
    null: Floats
    baseline: Floats
    scored: Flags

    def scores(self, metric: Metric) -> tuple[float, float]:
        """The selected set's, and the null model's."""
        scorer = Scorer(metric, self.sample.response, self.baseline, self.scored)
        return scorer.score(self.predicted), scorer.score(self.null)


@dataclass(frozen=True)
class Holdout:
    fold: Fold
    sweep: Sweep | None  # on the fold's training rows; None if it could not be run
    tested: Tested
    failure: str | None


def hold_out(context: Context, sample: Sample, fold: Fold, sweep: Sweep, outer: int) -> Holdout:
    """Fit what the sweep selected to its own rows, and predict the fold's test rows."""
    # A null model has no r2 on a constant response, and so no bandwidth: any will do.
    ends = [sweep.path[0].bandwidth, sweep.path[-1].bandwidth]
    bandwidths = np.nan_to_num(ends, nan=context.spec.bandwidths[0])
    tried = np.unique(bandwidths).tolist()
    validation = Validation(context, sample, fold.train, {0: fold}, outer, tried)
    final = null = validation.null()
    if selected := sweep.selected:
        for candidate in selected[:-1]:
            validation.accept(candidate)
        (final,) = validation.with_each(selected[-1:])
    first, last = np.searchsorted(tried, bandwidths)
    predicted, by_null = final.values[last, fold.test], null.values[first, fold.test]
    tested = _tested(validation, fold, outer, predicted, by_null)
    failure = None
    if np.isnan(predicted[tested.scored]).any() or not tested.scored.any():
        failure = final.failure or "some held-out rows have no prediction"
    return Holdout(fold, sweep, tested, failure)


def _unswept(context: Context, sample: Sample, fold: Fold, failure: str, outer: int) -> Holdout:
    """Only the null model predicts, and only if it needed no sweep to choose its bandwidth."""
    validation = Validation(context, sample, fold.train, {0: fold}, outer, context.spec.bandwidths)
    unknown = np.full(len(fold.test), np.nan)
    by_null = (
        validation.null().values[0, fold.test] if len(context.spec.bandwidths) == 1 else unknown
    )
    return Holdout(fold, None, _tested(validation, fold, outer, unknown, by_null), failure)


def _tested(
    validation: Validation, fold: Fold, outer: int, predicted: Floats, by_null: Floats
) -> Tested:
    return Tested(
        sample=validation.sample[fold.test],
        fold=np.full(len(fold.test), max(outer, 1)),
        predicted=predicted,
        null=by_null,
        baseline=validation.baseline[fold.test],
        scored=~np.isnan(by_null),
    )


def nested(
    context: Context, sample: Sample, outer: Folding, labels: pl.Series | None
) -> list[Holdout]:
    """Repeat the selection on each outer fold's training rows."""
    holdouts = []
    for number, fold in enumerate(outer.folds, start=1):
        holdout = _outer_fold(context, sample, fold, labels, number)
        if failure := holdout.failure:
            context.warnings.add("outer_failed", f"outer fold {number} has no score: {failure}")
        holdouts.append(holdout)
    return holdouts


def _outer_fold(
    context: Context, sample: Sample, fold: Fold, labels: pl.Series | None, number: int
) -> Holdout:
    rows = sample[fold.train]
    folder = Folder(context.spec, context.warnings, f"outer fold {number}, ")
    if not fold.can_train:
        return _unswept(context, sample, fold, "the buffer leaves too few training rows", number)
    try:
        reach = folder.reach(estimate_variogram(rows)) if context.spec.auto_range else 0
        folding = folder.inner(rows, labels, reach, number)
        check_folds(context.spec, rows, folding.folds)
    except Refusal as refusal:
        return _unswept(context, sample, fold, refusal.problem, number)
    return hold_out(context, sample, fold, sweep(context, rows, folding, number), number)


def pooled(sample: Sample, holdouts: list[Holdout]) -> Tested:
    rows = np.concatenate([holdout.fold.test for holdout in holdouts])
    names = ("fold", "predicted", "null", "baseline", "scored")
    joined = {name: np.concatenate([getattr(h.tested, name) for h in holdouts]) for name in names}
    return Tested(sample[rows], **joined)
