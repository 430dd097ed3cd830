"""What a sweep asks of a learner."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.parallel.workers import Workers
from heldout.engine.select.data.distances import nearest_distance
from heldout.engine.select.data.sample import Sample
from heldout.schemas.result import Failure

# For rows that have the same variables as the fit: (bandwidths, rows); NaN where there is none.
type Predictor = Callable[[Sample], Floats]
# From a sweep's rows, which set scales and levels; those of them to train on; and a seed. It uses
# all their variables. Both it and its predictor may raise `Failure`.
type Fit = Callable[[Sample, Ints, int], Predictor]


@dataclass(frozen=True)
class Fold:
    train: Ints
    test: Ints

    @classmethod
    def of(cls, places: Floats, held_out: Flags, buffer: float) -> Fold:
        test, train = np.flatnonzero(held_out), np.flatnonzero(~held_out)
        if buffer:
            train = train[nearest_distance(places[train], places[test]) >= buffer]
        return cls(train, test)

    @property
    def can_train(self) -> bool:
        return len(self.train) >= 2


@dataclass(frozen=True)
class TrainingData:
    sample: Sample
    folds: list[Fold]  # each of which can train
    seeds: list[int]  # one a fold, the same for every set
    workers: Workers

    @cached_property
    def tested(self) -> Ints:
        """The rows that predictions are for: each fold's in turn."""
        return np.concatenate([fold.test for fold in self.folds])

    @cached_property
    def unseen(self) -> list[Flags]:
        """By fold, (test rows, variables): where there is a level that its training rows lack."""
        categories = [v for v, levels in enumerate(self.sample.levels) if levels is not None]
        coded, found = self.sample.only(categories), []
        for fold in self.folds:
            found.append(np.zeros((len(fold.test), len(self.sample.names)), bool))
            found[-1][:, categories] = coded[fold.train].unseen(coded[fold.test])
        return found


@dataclass(frozen=True)
class Predictions:
    values: Floats  # (bandwidths, tested rows); NaN where there is none
    errors: dict[int, Failure] = field(default_factory=dict)  # by index into the problem's folds


class Stepwise(Protocol):
    """Holds the selected set, at first empty."""

    def with_each(self, candidates: list[int]) -> list[Predictions]:
        """The selected set with each candidate added."""

    def accept(self, candidate: int) -> None: ...
