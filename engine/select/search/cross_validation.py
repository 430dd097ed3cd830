"""A learner on some folds: a prediction for every row, and the reason wherever there is none."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats
from heldout.engine.parallel.workers import Workers
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.interface import Fold, Predictions, Stepwise, TrainingData
from heldout.engine.select.learners.learner import Learner
from heldout.engine.select.learners.refitting import refitted
from heldout.schemas.refusal import quoted
from heldout.schemas.result import Warnings
from heldout.schemas.select.spec import SelectSpec


@dataclass(frozen=True)
class Context:
    """What every sweep of a run shares."""

    spec: SelectSpec
    learner: Learner
    workers: Workers
    warnings: Warnings

    def seed(self, outer: int, inner: int) -> int:
        return int(np.random.SeedSequence([self.spec.seed, outer, inner]).generate_state(1)[0])

    def unpredicted(self, rows: Sample, unseen: Flags, where: str) -> str | None:
        """Why these rows have no prediction, given where they have levels that training lacks."""
        if self.spec.unseen_levels == "average" or not unseen.any():
            return None
        variable = np.flatnonzero(unseen.any(axis=0))[-1]
        level = (rows.levels[variable] or [])[int(rows.values[unseen[:, variable], variable].min())]
        name = rows.names[variable]
        return f"{name} has the level {quoted(level)} in {where}, but not in its training rows"


@dataclass(frozen=True)
class OutOfFold:
    values: Floats  # (bandwidths, rows of the sample); NaN where there is no prediction
    failure: str | None


class CrossValidation:
    def __init__(self, context: Context, sample: Sample, folds: list[Fold], outer: int) -> None:
        """At least one of the folds can train."""
        self.context, self.sample = context, sample
        self.numbers = [number for number, fold in enumerate(folds, start=1) if fold.can_train]
        seeds, workers = [context.seed(outer, number) for number in self.numbers], context.workers
        if context.spec.learner.kind == "external":  # whose fits take turns in any case
            workers = replace(workers, count=1)
        elif (context.spec.learner.kind, context.spec.family) == ("linear", "gaussian"):
            workers = replace(workers, cluster=None)  # sending a fit would cost more than making it
        self.problem = TrainingData(sample, [folds[n - 1] for n in self.numbers], seeds, workers)
        self.selected: list[int] = []
        self.baseline, self.n_train = np.full(len(sample), np.nan), np.zeros(len(sample), np.intp)
        for fold in (fold for fold in folds if len(fold.train)):
            self.baseline[fold.test] = sample.response[fold.train].mean()
            self.n_train[fold.test] = len(fold.train)

    @cached_property
    def _stepwise(self) -> Stepwise:
        return self.context.learner.stepwise(self.problem)

    def of_set(self, variables: list[int], learner: Learner | None = None) -> OutOfFold:
        (made,) = refitted((learner or self.context.learner).fit, self.problem, [variables])
        return self._out_of_fold(made, variables)

    def with_each(self, candidates: list[int]) -> list[OutOfFold]:
        """The selected set with each one added."""
        # With an unseen level in every fold, none of a candidate's predictions would be kept.
        usable = [c for c in candidates if len(self._unpredicted([c])) < len(self.numbers)]
        made = dict(zip(usable, self._stepwise.with_each(usable))) if usable else {}
        return [self._out_of_fold(made.get(c), [*self.selected, c]) for c in candidates]

    def accept(self, candidate: int) -> None:
        self.selected.append(candidate)
        self._stepwise.accept(candidate)

    def _out_of_fold(self, made: Predictions | None, variables: list[int]) -> OutOfFold:
        learner, unpredicted = self.context.learner, self._unpredicted(variables)
        values = np.full((len(learner.bandwidths), len(self.sample)), np.nan)
        failures = [*unpredicted.values()]
        if made is not None:
            values[:, self.problem.tested] = learner.bounded(made.values)
            failures += [f"fold {self.numbers[k]}: {e.reason}" for k, e in made.errors.items()]
        for k in unpredicted:
            values[:, self.problem.folds[k].test] = np.nan
        return OutOfFold(values, failures[0] if failures else None)

    def _unpredicted(self, variables: list[int]) -> dict[int, str]:
        """By index into the problem's folds."""
        categories = [v for v in variables if self.sample.levels[v] is not None]
        if not categories or self.context.spec.unseen_levels == "average":
            return {}
        coded, problem = self.sample.only(categories), self.problem
        reasons = (
            self.context.unpredicted(coded[fold.test], unseen[:, categories], f"fold {number}")
            for fold, unseen, number in zip(problem.folds, problem.unseen, self.numbers)
        )
        return {k: reason for k, reason in enumerate(reasons) if reason}
