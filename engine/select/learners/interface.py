"""What a sweep asks of a learner."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.parallel.workers import Workers
from heldout.engine.select.data.sample import Sample
from heldout.schemas.result import Failure


@dataclass(frozen=True)
class Fold:
    train: Ints
    test: Ints

    @property
    def can_train(self) -> bool:
        return len(self.train) >= 2


@dataclass(frozen=True)
class TrainingData:
    sample: Sample
    known: Ints  # the sweep's rows, which alone may set scales and levels
    folds: list[Fold]  # each of which can train
    seeds: list[int]  # one a fold, the same for every set
    workers: Workers

    @property
    def tested(self) -> Ints:
        """The rows that predictions are for: each fold's in turn."""
        return np.concatenate([fold.test for fold in self.folds])

    def training_means(self) -> Floats:
        means = [self.sample.response[fold.train].mean() for fold in self.folds]
        return np.repeat(means, [len(fold.test) for fold in self.folds])


@dataclass(frozen=True)
class Predictions:
    values: Floats  # (bandwidths, tested rows); NaN where there is none
    errors: dict[int, Failure] = field(default_factory=dict)  # by index into the problem's folds


class Learner(Protocol):
    """Holds the selected set, at first empty. One without a bandwidth has the one row."""

    def null(self) -> Predictions: ...

    def with_each(self, candidates: list[int]) -> list[Predictions]:
        """The selected set with each candidate added."""

    def accept(self, candidate: int) -> None: ...
