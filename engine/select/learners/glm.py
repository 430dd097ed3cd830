"""Logistic and log-linear regression, with a normal prior that keeps every slope finite."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.gram import inverse_cholesky
from heldout.engine.numerics.slices import batches
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.design import Design
from heldout.engine.select.learners.glm_solver import Family, Regressions
from heldout.engine.select.learners.interface import Predictions, Predictor, TrainingData

VALUES_AT_ONCE = 1 << 19


def _independent(covariance: Floats) -> Ints:
    """The columns that earlier ones do not explain. A copy would only halve the penalty."""
    return np.flatnonzero(inverse_cholesky(covariance[None])[0].diagonal())


def _with_ones(columns: Floats) -> Floats:
    return np.vstack([np.ones(columns.shape[1]), columns])


def fit_glm(family: Family, sample: Sample, train: Ints, seed: int) -> Predictor:
    design, training = Design(sample), sample[train]
    kept, columns = _independent(design.covariance), design.columns[train]
    start = np.append(family.link(training.response.mean()), np.zeros(len(kept)))
    regressions = Regressions(family, _with_ones(columns.T[kept]), training.response, start)
    (coefficients,) = regressions.adding(np.empty((1, 0, len(train))))
    average = columns.mean(axis=0)

    def predict(rows: Sample) -> Floats:
        columns, unseen = design.describe(rows, training)
        terms = _with_ones(np.where(unseen, average, columns).T[kept])
        return family.mean(coefficients[None] @ terms)

    return predict


@dataclass(frozen=True)
class _FoldData:
    train: Floats  # (columns, rows)
    response: Floats
    test: Floats


class StepwiseGlm:
    def __init__(self, family: Family, problem: TrainingData) -> None:
        design = Design(problem.sample)
        self.family, self.workers, self.of_variable = family, problem.workers, design.of_variable
        self.folds = []
        for fold, unseen in zip(problem.folds, problem.unseen):
            train, test = design.columns[fold.train], design.columns[fold.test]
            test = np.where(design.by_column(unseen), train.mean(axis=0), test)
            response = problem.sample.response[fold.train]
            self.folds.append(_FoldData(train.T.copy(), response, test.T.copy()))
        self.unexplained = design.covariance.copy()  # by the selected columns
        self.selected = np.zeros(0, np.intp)
        self.current = [np.array([family.link(each.response.mean())]) for each in self.folds]
        self.tried: dict[int, list[Floats]] = {}  # the last step's coefficients, by fold

    def _columns(self, candidate: int) -> Ints:
        own = self.of_variable[candidate]
        return np.arange(own.start, own.stop)[_independent(self.unexplained[own, own])]

    def with_each(self, candidates: list[int]) -> list[Predictions]:
        shared = self.family, self.selected, list(map(self._columns, candidates))
        tasks = list(zip(self.folds, self.current))
        by_candidate = list(zip(*self.workers.map("Fitting", _step, shared, tasks)))
        self.tried = {c: [fit for fit, _ in own] for c, own in zip(candidates, by_candidate)}
        return [Predictions(np.hstack([each for _, each in own])[None]) for own in by_candidate]

    def accept(self, candidate: int) -> None:
        if candidate not in self.tried:
            self.with_each([candidate])
        self.current, self.tried, columns = self.tried[candidate], {}, self._columns(candidate)
        self.selected = np.append(self.selected, columns)
        rows = self.unexplained[columns]
        factor = inverse_cholesky(rows[None, :, columns])[0] @ rows
        self.unexplained -= factor.T @ factor


def _step(
    shared: tuple[Family, Ints, list[Ints]], task: tuple[_FoldData, Floats]
) -> list[tuple[Floats, Floats]]:
    """Each candidate's coefficients in one fold, and its predictions there."""
    (family, selected, candidates), (fold, start) = shared, task
    regressions = Regressions(family, _with_ones(fold.train[selected]), fold.response, start)
    tested, by_width, found = _with_ones(fold.test[selected]), defaultdict(list), {}
    for index, columns in enumerate(candidates):
        by_width[len(columns)].append(index)
    for width, alike in by_width.items():
        entries = max(width, 1) * len(fold.response) + (width + len(start)) ** 2
        for batch in batches(len(alike), VALUES_AT_ONCE // entries):
            columns = np.array([candidates[index] for index in alike[batch]])
            for index, fit in zip(alike[batch], regressions.adding(fold.train[columns])):
                linear = (
                    fit[: len(start)] @ tested + fit[len(start) :] @ fold.test[candidates[index]]
                )
                found[index] = fit, family.mean(linear)
    return [found[index] for index in range(len(candidates))]
