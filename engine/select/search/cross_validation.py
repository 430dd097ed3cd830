"""A learner on some folds: a prediction for every row, and the reason wherever there is none."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.parallel.workers import Workers
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.external import external
from heldout.engine.select.learners.forest import forest_predictions
from heldout.engine.select.learners.gwr import gwr
from heldout.engine.select.learners.interface import Fold, Learner, Predictions, TrainingData
from heldout.engine.select.learners.linear import linear
from heldout.engine.select.learners.refitting import Refitting
from heldout.schemas.refusal import quoted
from heldout.schemas.result import Warnings
from heldout.schemas.select.spec import External, Forest, Gwr, SelectSpec


@dataclass(frozen=True)
class Context:
    """What every sweep of a run shares."""

    spec: SelectSpec
    workers: Workers
    code: dict[str, Callable[..., Any]]  # by command-line option
    warnings: Warnings

    def seed(self, outer: int, inner: int) -> int:
        return int(np.random.SeedSequence([self.spec.seed, outer, inner]).generate_state(1)[0])

    def learner(self, problem: TrainingData, bandwidths: list[float]) -> Learner:
        match self.spec.learner:
            case Gwr() as settings:
                return gwr(problem, settings, bandwidths)
            case Forest() as settings:
                return Refitting(problem, partial(forest_predictions, settings))
            case External() as settings:
                return external(problem, settings, self.code["learner"])
        return linear(problem)


@dataclass(frozen=True)
class OutOfFold:
    values: Floats  # (bandwidths, rows of the sample); NaN where there is no prediction
    failure: str | None


class CrossValidation:
    def __init__(
        self,
        context: Context,
        sample: Sample,
        known: Ints,
        folds: dict[int, Fold],  # by number; 0 is the fold that holds out a sweep's own test rows
        outer: int,
        bandwidths: list[float],
    ) -> None:
        self.sample, self.shape = sample, (len(bandwidths), len(sample))
        self.folds = {number: fold for number, fold in folds.items() if fold.can_train}
        self.selected: list[int] = []
        self.baseline = np.full(len(sample), np.nan)
        for fold in folds.values():
            if len(fold.train):
                self.baseline[fold.test] = sample.response[fold.train].mean()
        self.learner: Learner | None = None
        if self.folds:
            seeds = [context.seed(outer, number) for number in self.folds]
            usable = list(self.folds.values())
            problem = TrainingData(sample, known, usable, seeds, context.workers)
            self.learner, self.tested = context.learner(problem, bandwidths), problem.tested
        self.unseen = [self._unseen_levels(candidate) for candidate in range(len(sample.names))]

    def null(self) -> OutOfFold:
        return self._out_of_fold(self.learner.null() if self.learner else None, [])

    def with_each(self, candidates: list[int]) -> list[OutOfFold]:
        # With an unseen level in every fold, none of a candidate's predictions would be kept.
        usable = [c for c in candidates if len(self.unseen[c]) < len(self.folds)]
        made = dict(zip(usable, self.learner.with_each(usable))) if self.learner and usable else {}
        return [self._out_of_fold(made.get(c), [*self.selected, c]) for c in candidates]

    def accept(self, candidate: int) -> None:
        self.selected.append(candidate)
        if self.learner:
            self.learner.accept(candidate)

    def _out_of_fold(self, made: Predictions | None, variables: list[int]) -> OutOfFold:
        values, failures = np.full(self.shape, np.nan), []
        if made is not None:
            values[:, self.tested] = np.where(np.isfinite(made.values), made.values, np.nan)
            numbers = list(self.folds)
            failures = [f"{_named(numbers[k])}: {error.reason}" for k, error in made.errors.items()]
        for variable in variables:
            for number, reason in self.unseen[variable].items():
                values[:, self.folds[number].test] = np.nan
                failures.insert(0, reason)
        return OutOfFold(values, failures[0] if failures else None)

    def _unseen_levels(self, candidate: int) -> dict[int, str]:
        """The folds whose test rows hold a level that their training rows lack."""
        if (levels := self.sample.levels[candidate]) is None:
            return {}
        name, values = self.sample.names[candidate], self.sample.values[:, candidate].astype(int)
        return {
            number: f"{name} has the level {quoted(levels[unseen[0]])} in {_named(number)}, but "
            "not in its training rows"
            for number, fold in reversed(self.folds.items())
            if len(unseen := np.setdiff1d(values[fold.test], values[fold.train]))
        }


def _named(number: int) -> str:
    return f"fold {number}" if number else "the held-out rows"
