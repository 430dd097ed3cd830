"""Sets of variables fitted from scratch, each on each fold as a task of its own."""

from dataclasses import dataclass, field

import numpy as np

from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.slices import batches
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.interface import Fit, Fold, Predictions, TrainingData
from heldout.schemas.result import Failure


@dataclass
class Refitting:
    """The stepwise form of a learner that has no update."""

    fit: Fit
    problem: TrainingData
    selected: list[int] = field(default_factory=list)

    def with_each(self, candidates: list[int]) -> list[Predictions]:
        return refitted(self.fit, self.problem, [[*self.selected, each] for each in candidates])

    def accept(self, candidate: int) -> None:
        self.selected.append(candidate)


def refitted(fit: Fit, problem: TrainingData, sets: list[list[int]]) -> list[Predictions]:
    folds = problem.folds
    tasks = [(variables, k) for variables in sets for k in range(len(folds))]
    shared = fit, problem.sample, folds, problem.seeds
    outcomes = list(problem.workers.map("Fitting", _predicted, shared, tasks))
    return [_joined(outcomes[own], folds) for own in batches(len(tasks), len(folds))]


def _predicted(
    shared: tuple[Fit, Sample, list[Fold], list[int]], task: tuple[list[int], int]
) -> Floats | Failure:
    fit, sample, folds, seeds = shared
    variables, k = task
    sample = sample.only(variables)
    try:
        return fit(sample, folds[k].train, seeds[k])(sample[folds[k].test])
    except Failure as failure:
        return failure


def _joined(outcomes: list[Floats | Failure], folds: list[Fold]) -> Predictions:
    errors = {k: each for k, each in enumerate(outcomes) if isinstance(each, Failure)}
    bandwidths = max(1 if isinstance(each, Failure) else len(each) for each in outcomes)
    parts = [
        np.full((bandwidths, len(fold.test)), np.nan) if isinstance(each, Failure) else each
        for each, fold in zip(outcomes, folds)
    ]
    return Predictions(np.hstack(parts), errors)
