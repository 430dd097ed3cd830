"""Scores on rows that took no part in the selection."""

from dataclasses import dataclass, fields

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.checks import check_folds
from heldout.engine.select.learners.interface import Fold
from heldout.engine.select.plan import Plan
from heldout.engine.select.search.cross_validation import Context
from heldout.engine.select.search.forward import Sweep, sweep
from heldout.engine.select.search.scoring import Scorer
from heldout.engine.select.spatial_cv.splitter import Splitter
from heldout.engine.select.spatial_cv.variogram import estimate_variogram
from heldout.schemas.refusal import Refusal
from heldout.schemas.result import Failure
from heldout.schemas.select.spec import Metric

HELD_OUT = "the held-out rows"


@dataclass(frozen=True)
class HeldOutRows:
    """Held-out rows and their predictions. The scored rows are those that `null` predicts."""

    sample: Sample
    fold: Ints  # from 1
    predicted: Floats
    null: Floats
    with_all: Floats  # by every candidate at once
    baseline: Floats
    n_train: Ints
    scored: Flags

    def scores(self, metric: Metric) -> tuple[float, float, float]:
        """The selected set's, the null model's, and that of every candidate."""
        training = self.baseline, self.n_train
        scorer = Scorer(metric, self.sample.response, self.fold - 1, *training, self.scored)
        own, null, every = (scorer.score(p) for p in (self.predicted, self.null, self.with_all))
        return own.pooled, null.pooled, every.pooled


@dataclass(frozen=True)
class Holdout:
    fold: Fold
    sweep: Sweep | None  # on the fold's training rows; None if it could not be run
    tested: HeldOutRows
    failure: str | None


@dataclass(frozen=True)
class _Tester:
    """Fits to a fold's training rows, and predicts its test rows."""

    context: Context
    training: Sample
    test: Sample
    outer: int

    @property
    def unknown(self) -> Floats:
        return np.full(len(self.test), np.nan)

    def predict(self, variables: list[int], bandwidth: float) -> tuple[Floats, str | None]:
        """With the reason, if there are no predictions."""
        context, learner = self.context, self.context.learner.at(bandwidth)
        training, test = self.training.only(variables), self.test.only(variables)
        if reason := context.unpredicted(test, training.unseen(test), HELD_OUT):
            return self.unknown, reason
        try:
            fitted = learner.fit(training, np.arange(len(training)), context.seed(self.outer, 0))
            return learner.bounded(fitted(test)[0]), None
        except Failure as failure:
            return self.unknown, f"{HELD_OUT}: {failure.reason}"

    def rows(self, predicted: Floats, null: Floats, with_all: Floats) -> HeldOutRows:
        count, rows = len(self.training), len(self.test)
        baseline = np.full(rows, self.training.response.mean() if count else np.nan)
        training = baseline, np.full(rows, count)
        fold = np.full(rows, max(self.outer, 1))
        return HeldOutRows(self.test, fold, predicted, null, with_all, *training, ~np.isnan(null))


def hold_out(context: Context, sample: Sample, fold: Fold, sweep: Sweep, outer: int) -> Holdout:
    """Fit what the sweep selected to its own rows, and predict the fold's test rows."""
    tester = _Tester(context, sweep.sample, sample[fold.test], outer)
    null, failure = tester.predict([*range(sweep.always)], sweep.path[0].bandwidth)
    predicted, with_all = null, tester.unknown
    if sweep.n_selected:
        predicted, failure = tester.predict(sweep.variables, sweep.path[-1].bandwidth)
    if outer:
        bandwidth = sweep.with_all.bandwidth if sweep.with_all else np.nan
        with_all, _ = tester.predict([*range(len(sample.names))], bandwidth)
    tested = tester.rows(predicted, null, with_all)
    if np.isnan(predicted[tested.scored]).any() or not tested.scored.any():
        return Holdout(fold, sweep, tested, failure or "some held-out rows have no prediction")
    return Holdout(fold, sweep, tested, None)


def _null_only(context: Context, sample: Sample, fold: Fold, failure: str, outer: int) -> Holdout:
    """Only the null model predicts, and only if it needed no sweep to choose its bandwidth."""
    tester = _Tester(context, sample[fold.train], sample[fold.test], outer)
    null = tester.unknown
    if fold.can_train and len(context.spec.bandwidths) == 1:
        null, _ = tester.predict([*range(len(context.spec.always))], np.nan)
    return Holdout(fold, None, tester.rows(tester.unknown, null, tester.unknown), failure)


def outer_fold(context: Context, plan: Plan, fold: Fold, number: int) -> Holdout:
    """Repeat the selection on the fold's training rows. A refusal there fails this fold alone."""
    sample = plan.sample
    if not fold.can_train:
        return _null_only(context, sample, fold, "the buffer leaves too few training rows", number)
    rows = sample[fold.train]
    splitter = Splitter(context.spec, context.warnings, plan.domain, f"outer fold {number}, ")
    try:
        least_side = splitter.least_block_side(
            estimate_variogram(rows) if context.spec.auto_range else None
        )
        partition = splitter.inner(rows, plan.labels, least_side, number)
        check_folds(context.spec, rows, partition.folds)
    except Refusal as refusal:
        return _null_only(context, sample, fold, refusal.problem, number)
    return hold_out(context, sample, fold, sweep(context, rows, partition, number), number)


def pooled(sample: Sample, holdouts: list[Holdout]) -> HeldOutRows:
    rows = np.concatenate([holdout.fold.test for holdout in holdouts])
    names = [each.name for each in fields(HeldOutRows)[1:]]
    joined = {name: np.concatenate([getattr(h.tested, name) for h in holdouts]) for name in names}
    return HeldOutRows(sample[rows], **joined)
