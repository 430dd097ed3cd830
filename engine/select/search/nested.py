"""Scores on rows that took no part in the selection."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.checks import check_folds
from heldout.engine.select.learners.interface import Fold
from heldout.engine.select.search.cross_validation import Context, CrossValidation
from heldout.engine.select.search.forward import Sweep, sweep
from heldout.engine.select.search.scoring import Scorer
from heldout.engine.select.spatial_cv.splitter import Splitter
from heldout.engine.select.spatial_cv.variogram import estimate_variogram
from heldout.schemas.refusal import Refusal
from heldout.schemas.select.spec import Metric


@dataclass(frozen=True)
class HeldOutRows:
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
    tested: HeldOutRows
    failure: str | None


def hold_out(context: Context, sample: Sample, fold: Fold, sweep: Sweep, outer: int) -> Holdout:
    """Fit what the sweep selected to its own rows, and predict the fold's test rows."""
    # A null model has no r2 on a constant response, and so no bandwidth: any will do.
    ends = [sweep.path[0].bandwidth, sweep.path[-1].bandwidth]
    bandwidths = np.nan_to_num(ends, nan=context.spec.bandwidths[0])
    tried, (first, last) = np.unique(bandwidths, return_inverse=True)
    validation = CrossValidation(context, sample, fold.train, {0: fold}, outer, tried.tolist())
    final = null = validation.null()
    if selected := sweep.selected:
        for candidate in selected[:-1]:
            validation.accept(candidate)
        (final,) = validation.with_each(selected[-1:])
    tested = _test_rows(validation, fold, outer, final.values[last], null.values[first])
    failure = None
    if np.isnan(tested.predicted[tested.scored]).any() or not tested.scored.any():
        failure = final.failure or "some held-out rows have no prediction"
    return Holdout(fold, sweep, tested, failure)


def _null_only(context: Context, sample: Sample, fold: Fold, failure: str, outer: int) -> Holdout:
    """Only the null model predicts, and only if it needed no sweep to choose its bandwidth."""
    bandwidths, unknown = context.spec.bandwidths, np.full(len(sample), np.nan)
    validation = CrossValidation(context, sample, fold.train, {0: fold}, outer, bandwidths)
    by_null = validation.null().values[0] if len(bandwidths) == 1 else unknown
    return Holdout(fold, None, _test_rows(validation, fold, outer, unknown, by_null), failure)


def _test_rows(
    validation: CrossValidation, fold: Fold, outer: int, predicted: Floats, by_null: Floats
) -> HeldOutRows:
    rows, number = fold.test, np.full(len(fold.test), max(outer, 1))
    predictions = predicted[rows], by_null[rows], validation.baseline[rows]
    return HeldOutRows(
        validation.sample[rows], number, *predictions, scored=~np.isnan(by_null[rows])
    )


def outer_fold(
    context: Context, sample: Sample, fold: Fold, labels: pl.Series | None, number: int
) -> Holdout:
    """Repeat the selection on the fold's training rows. A refusal there fails this fold alone."""
    if not fold.can_train:
        return _null_only(context, sample, fold, "the buffer leaves too few training rows", number)
    rows = sample[fold.train]
    splitter = Splitter(context.spec, context.warnings, f"outer fold {number}, ")
    try:
        reach = splitter.reach(estimate_variogram(rows) if context.spec.auto_range else None)
        partition = splitter.inner(rows, labels, reach, number)
        check_folds(context.spec, rows, partition.folds)
    except Refusal as refusal:
        return _null_only(context, sample, fold, refusal.problem, number)
    return hold_out(context, sample, fold, sweep(context, rows, partition, number), number)


def pooled(sample: Sample, holdouts: list[Holdout]) -> HeldOutRows:
    rows = np.concatenate([holdout.fold.test for holdout in holdouts])
    names = ("fold", "predicted", "null", "baseline", "scored")
    joined = {name: np.concatenate([getattr(h.tested, name) for h in holdouts]) for name in names}
    return HeldOutRows(sample[rows], **joined)
