"""One forward selection, on some rows and nothing else."""

from dataclasses import dataclass

import numpy as np

from heldout.engine.numerics.arrays import Floats
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.search.criterion import Criterion, Scored, Trial
from heldout.engine.select.search.cross_validation import Context, CrossValidation
from heldout.engine.select.search.scoring import Scorer
from heldout.engine.select.spatial_cv.splitter import Partition
from heldout.schemas.result import Warnings
from heldout.schemas.select.spec import FIRST_IS_UNTESTED


@dataclass(frozen=True)
class Sweep:
    sample: Sample
    always: int  # so many of its first variables are in every set
    partition: Partition
    scorer: Scorer
    history: list[Trial]
    path: list[Trial]  # the null model, then the selected variables
    predicted: Floats  # by the last of the path
    stop_reason: str
    with_all: Trial | None  # every candidate at once

    @property
    def variables(self) -> list[int]:
        """Those that are always in, then the selected."""
        names = self.sample.names
        return [*range(self.always), *(names.index(trial.variable) for trial in self.path[1:])]

    @property
    def n_selected(self) -> int:
        return len(self.path) - 1

    @property
    def score(self) -> float:
        return self.path[-1].score if self.n_selected else np.nan


def sweep(context: Context, sample: Sample, partition: Partition, outer: int) -> Sweep:
    spec, say = context.spec, context.workers.progress.say
    validation = CrossValidation(context, sample, partition.folds, outer)
    criterion = Criterion(validation, partition.number)
    where = f"outer fold {outer}, " if outer else ""
    current = null = criterion.null
    history, path = [null.trial], [null.trial]
    untested = spec.learner.kind in FIRST_IS_UNTESTED
    every = list(range(len(sample.names)))
    remaining = every[len(spec.always) :]
    for variable in every[: len(spec.always)]:
        validation.accept(variable)
    # A constant could win in a forest, by keeping its trees shallow.
    varies = np.ptp(sample.values, axis=0) > 0

    def rival(own: Scored, variables: list[int], added: int) -> Scored:
        """What a set with so many more variables must beat, if a forest's `mtry` steps up."""
        if not (learner := context.learner.stepped_up(len(variables), len(variables) + added)):
            return own
        # The better of the two, or a candidate could be accepted though the score fell.
        both = own, criterion.scored(validation.of_set(variables, learner))
        return both[criterion.scorer.first_best([each.trial.score for each in both]) or 0]

    while True:
        step, to_beat = len(path), rival(current, validation.selected, 1)
        tried = [
            criterion.scored(out_of_fold, step, sample.names[candidate])
            for candidate, out_of_fold in zip(remaining, validation.with_each(remaining))
        ]
        trials = [criterion.against(each, to_beat) for each in tried]
        history += trials
        scores = np.array([trial.score for trial in trials])
        best = criterion.scorer.first_best(np.where(varies[remaining], scores, np.nan).tolist())
        if best is None:
            reason = "all_failed" if np.isnan(scores).all() else "no_gain"
            say(f"{where}step {step}: stopped; nothing could be added")
            break
        accepted = (untested and step == 1) or criterion.passes(trials[best])
        say(where + _progress(trials[best], accepted, spec.criterion))
        if not accepted:
            reason = "no_gain"
            break
        path.append(trials[best])
        current, candidate = tried[best], remaining.pop(best)
        if not remaining or step == spec.max_vars:
            reason = "max_vars" if remaining else "exhausted"
            break
        validation.accept(candidate)
    if untested and len(path) > 1:
        to_beat = rival(null, every[: len(spec.always)], len(path) - 1)
        if not criterion.passes(criterion.against(current, to_beat)):
            path, current, reason = [null.trial], null, "not_above_null"
    _warn_of_failures(history, where, context.warnings)
    # A nested sweep needs it only to choose a bandwidth.
    wanted = not outer or len(spec.bandwidths) > 1
    with_all = criterion.scored(validation.of_set(every)).trial if wanted else None
    return Sweep(
        sample=sample,
        always=len(spec.always),
        partition=partition,
        scorer=criterion.scorer,
        history=history,
        path=path,
        predicted=current.predicted,
        stop_reason=reason,
        with_all=with_all,
    )


def _warn_of_failures(history: list[Trial], where: str, warnings: Warnings) -> None:
    for trial in history:
        if failure := trial.failure:
            if not failure.startswith(f"{trial.variable} "):
                failure = f"{trial.variable}: {failure}"
            warnings.add("set_unscorable", where + failure)


def _progress(best: Trial, accepted: bool, metric: str) -> str:
    verb = "added" if accepted else "stopped; the best was"
    return f"step {best.step}: {verb} {best.variable} ({metric} {best.score:.5g})"
