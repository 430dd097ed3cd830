"""Scores on rows that took no part in the selection."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from heldout.engine.arrays import Flags, Floats, Ints
from heldout.engine.select.folds import Folder, Folding
from heldout.engine.select.learners.interface import Fold
from heldout.engine.select.sample import Sample
from heldout.engine.select.scoring import Scorer
from heldout.engine.select.sweep import Sweep, sweep
from heldout.engine.select.validation import Context, Validation
from heldout.engine.select.variogram import estimate_variogram
from heldout.schemas.refusal import Refusal
from heldout.schemas.select import Metric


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


def hold_out(
    context: Context, sample: Sample, fold: Fold, sweep: Sweep | str, outer: int
) -> Holdout:
    """Fit what the sweep selected to its own rows, and predict the fold's test rows.

    In place of a sweep there may be the reason that it failed.
    """
    if isinstance(sweep, str):
        bandwidths, selected = np.array(context.bandwidths), []
    else:
        # A null model has no r2 on a constant response, and so no bandwidth: any will do.
        ends = [sweep.path[0].bandwidth, sweep.path[-1].bandwidth]
        bandwidths, selected = np.nan_to_num(ends, nan=context.bandwidths[0]), sweep.selected
    tried = np.unique(bandwidths).tolist()
    validation = Validation(context, sample, fold.train, {0: fold}, outer, tried)
    final = null = validation.null()
    if selected:
        for candidate in selected[:-1]:
            validation.accept(candidate)
        (final,) = validation.with_each(selected[-1:])
    first, last = np.searchsorted(tried, [bandwidths[0], bandwidths[-1]])
    by_null, predicted = null.values[first, fold.test], final.values[last, fold.test]
    failure = None
    if isinstance(sweep, str):
        failure, predicted = sweep, predicted * np.nan
        # Without a sweep, nothing chose the null model's bandwidth.
        by_null = by_null if len(tried) == 1 else predicted
    scored = ~np.isnan(by_null)
    if failure is None and (np.isnan(predicted[scored]).any() or not scored.any()):
        failure = final.failure or "some held-out rows have no prediction"
    number = np.full(len(fold.test), max(outer, 1))
    baseline = validation.baseline[fold.test]
    tested = Tested(sample[fold.test], number, predicted, by_null, baseline, scored)
    return Holdout(fold, None if isinstance(sweep, str) else sweep, tested, failure)


def nested(
    context: Context, sample: Sample, outer: Folding, labels: pl.Series | None
) -> list[Holdout]:
    """Repeat the selection on each outer fold's training rows."""
    folder, holdouts = Folder(context.spec, context.warnings), []
    for number, fold in enumerate(outer.folds, start=1):
        rows = sample[fold.train]
        found: Sweep | str = "the buffer leaves too few training rows"
        if len(rows) >= 2:
            try:
                reach = folder.reach(estimate_variogram(rows)) if context.spec.auto_range else 0
                found = sweep(context, rows, folder.inner(rows, labels, reach, number), number)
            except Refusal as refusal:
                found = refusal.problem
        holdouts.append(hold_out(context, sample, fold, found, number))
        if failure := holdouts[-1].failure:
            context.warnings.add("outer_failed", f"outer fold {number} has no score: {failure}")
    return holdouts


def pooled(sample: Sample, holdouts: list[Holdout]) -> Tested:
    rows = np.concatenate([holdout.fold.test for holdout in holdouts])
    names = ("fold", "predicted", "null", "baseline", "scored")
    joined = {name: np.concatenate([getattr(h.tested, name) for h in holdouts]) for name in names}
    return Tested(sample[rows], **joined)
