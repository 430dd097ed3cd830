"""One forward selection, on some rows and nothing else."""

from dataclasses import dataclass, replace

import numpy as np

from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.intervals import mean_and_se
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.search.cross_validation import Context, CrossValidation, OutOfFold
from heldout.engine.select.search.scoring import Scorer
from heldout.engine.select.spatial_cv.splitter import Partition
from heldout.schemas.select.spec import NULL_MODEL

# Their best single variable often loses to the mean, where two together would win.
FIRST_IS_UNTESTED = ("forest", "external")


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
class Sweep:
    sample: Sample
    partition: Partition
    scorer: Scorer
    history: list[Trial]
    path: list[Trial]  # the null model, then the selected variables
    predicted: Floats  # by the last of the path
    stop_reason: str

    @property
    def selected(self) -> list[int]:
        return [self.sample.names.index(trial.variable) for trial in self.path[1:]]

    @property
    def score(self) -> float:
        return self.path[-1].score if self.selected else np.nan


def sweep(context: Context, sample: Sample, partition: Partition, outer: int) -> Sweep:
    spec, say = context.spec, context.workers.progress.say
    folds = dict(enumerate(partition.folds, start=1))
    validation = CrossValidation(
        context, sample, np.arange(len(sample)), folds, outer, context.spec.bandwidths
    )
    where = f"outer fold {outer}, " if outer else ""
    criterion = _Criterion(context, validation, partition, where)
    null, null_predicted = criterion.trial(0, NULL_MODEL, validation.null(), None)
    history, path, predicted = [null], [null], null_predicted
    untested = spec.learner.kind in FIRST_IS_UNTESTED
    remaining = list(range(len(sample.names)))
    # A constant could win in a forest, by keeping its trees shallow.
    varies = np.ptp(sample.values, axis=0) > 0
    while True:
        step = len(path)
        tried = [
            criterion.trial(step, sample.names[candidate], out_of_fold, predicted)
            for candidate, out_of_fold in zip(remaining, validation.with_each(remaining))
        ]
        history += [trial for trial, _ in tried]
        scores = np.array([trial.score for trial, _ in tried])
        best = criterion.scorer.first_best(np.where(varies[remaining], scores, np.nan).tolist())
        if best is None:
            reason = "all_failed" if np.isnan(scores).all() else "no_gain"
            say(f"{where}step {step}: stopped; nothing could be added")
            break
        winner, by_winner = tried[best]
        accepted = (untested and step == 1) or criterion.passes(winner)
        say(where + _progress(winner, accepted, spec.metric))
        if not accepted:
            reason = "no_gain"
            break
        path.append(winner)
        predicted = by_winner
        candidate = remaining.pop(best)
        if not remaining or step == spec.max_vars:
            reason = "max_vars" if remaining else "exhausted"
            break
        validation.accept(candidate)
    if untested and len(path) > 1:
        over_null = criterion.against(path[-1], predicted, null_predicted)
        if not criterion.passes(over_null):
            path, predicted, reason = [null], null_predicted, "not_above_null"
    return Sweep(sample, partition, criterion.scorer, history, path, predicted, reason)


class _Criterion:
    def __init__(
        self, context: Context, validation: CrossValidation, partition: Partition, where: str
    ) -> None:
        self.context, self.fold, self.where = context, partition.number, where
        scored = np.asarray(np.isfinite(validation.null().values).all(axis=0))
        response = validation.sample.response
        self.scorer = Scorer(context.spec.metric, response, validation.baseline, scored)

    def trial(
        self, step: int, variable: str, out_of_fold: OutOfFold, current: Floats | None
    ) -> tuple[Trial, Floats]:
        """The set at its best bandwidth, with its predictions there."""
        scores = [self.scorer.score(predicted) for predicted in out_of_fold.values]
        counts = np.isfinite(out_of_fold.values).sum(axis=1)
        best = self.scorer.first_best(scores)
        at = int(counts.argmax()) if best is None else best
        predicted = out_of_fold.values[at]
        trial = Trial(step=step, variable=variable, score=scores[at], n_pred=int(counts[at]))
        if best is None:
            failure = out_of_fold.failure or self._why_unscored(predicted)
            named = failure if failure.startswith(f"{variable} ") else f"{variable}: {failure}"
            self.context.warnings.add("set_unscorable", self.where + named)
            return replace(trial, failure=failure), predicted
        trial = replace(trial, bandwidth=self.context.spec.bandwidths[best])
        if current is not None:
            trial = self.against(trial, predicted, current)
        return trial, predicted

    def _why_unscored(self, predicted: Floats) -> str:
        missed = np.isnan(predicted[self.scorer.scored]).sum()
        return f"{missed:,} scored rows have no prediction" if missed else "no finite score"

    def against(self, trial: Trial, predicted: Floats, other: Floats) -> Trial:
        scorer = self.scorer
        changes = scorer.by_fold(predicted, self.fold) - scorer.by_fold(other, self.fold)
        fold_gain, se = mean_and_se(scorer.sign * changes)
        gain = scorer.sign * (trial.score - scorer.score(other)) + 0.0  # −0 + 0 is 0
        return replace(trial, gain=gain, fold_gain=fold_gain, fold_gain_se=se)

    def passes(self, trial: Trial) -> bool:
        spec = self.context.spec
        if not trial.gain > spec.tol + self.scorer.tie:
            return False
        if spec.se_mult is None or np.isnan(trial.fold_gain_se):
            return True
        return trial.fold_gain > spec.se_mult * trial.fold_gain_se


def _progress(best: Trial, accepted: bool, metric: str) -> str:
    verb = "added" if accepted else "stopped; the best was"
    return f"step {best.step}: {verb} {best.variable} ({metric} {best.score:.5g})"
