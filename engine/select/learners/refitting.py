"""Learners that have no update, and so fit each set on each fold as a task of its own."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.slices import batches
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.interface import Fold, Predictions, TrainingData
from heldout.schemas.result import Failure

# From the sample, the variables, a fold and its seed: the predictions, or why there are none.
type FitAndPredict = Callable[[Sample, list[int], Fold, int], Floats | Failure]


@dataclass
class Refitting:
    problem: TrainingData
    fit_and_predict: FitAndPredict
    selected: list[int] = field(default_factory=list)

    def null(self) -> Predictions:
        return Predictions(self.problem.training_means()[None])

    def with_each(self, candidates: list[int]) -> list[Predictions]:
        problem, folds = self.problem, self.problem.folds
        tasks = [([*self.selected, c], k) for c in candidates for k in range(len(folds))]
        shared = self.fit_and_predict, problem.sample, folds, problem.seeds
        outcomes = list(problem.workers.map("Fitting", _fit, shared, tasks))
        return [_joined(outcomes[own], folds) for own in batches(len(tasks), len(folds))]

    def accept(self, candidate: int) -> None:
        self.selected.append(candidate)


def _fit(
    shared: tuple[FitAndPredict, Sample, list[Fold], list[int]], task: tuple[list[int], int]
) -> Floats | Failure:
    (fit_and_predict, sample, folds, seeds), (variables, k) = shared, task
    return fit_and_predict(sample, variables, folds[k], seeds[k])


def _joined(outcomes: list[Floats | Failure], folds: list[Fold]) -> Predictions:
    parts = [
        np.full(len(fold.test), np.nan) if isinstance(outcome, Failure) else outcome
        for outcome, fold in zip(outcomes, folds)
    ]
    errors = {k: each for k, each in enumerate(outcomes) if isinstance(each, Failure)}
    return Predictions(np.concatenate(parts)[None], errors)
