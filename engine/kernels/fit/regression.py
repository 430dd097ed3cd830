"""One model fitted without any set of groups, and scored on those groups."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from heldout.engine.kernels.design.grams import Grams
from heldout.engine.kernels.design.predictors import Model
from heldout.engine.kernels.fit.ridge import Ridge, ridge
from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.numerics.gram import Moments
from heldout.schemas.result import Failure

ROUNDING = 1e-13  # of a sum of squares: a smaller remainder has under three good digits


class Regression:
    def __init__(self, model: Model, columns: Ints, grams: Grams, fold_of: Ints) -> None:
        """`columns` picks ones, the response and the model's columns from the Gram matrices."""
        self.model, self.fold_of = model, fold_of
        self.grams = [gram.take(columns, axis=0).take(columns, axis=1) for gram in grams.products]
        self.total = sum(self.grams[1:], self.grams[0])
        self.supported = grams.supported[:, columns[2:]]
        signals = np.append(1, columns[len(columns) - len(model.covariates) :]) - 1
        self.lowest, self.highest = grams.lowest[:, signals], grams.highest[:, signals]
        self.response_scatter = grams.response_scatter
        # The response, in each group.
        self.varies: Flags = (self.lowest[:, 0] < self.highest[:, 0]) & (self.response_scatter > 0)
        self.fold_grams = [self._sum(fold_of == fold) for fold in range(fold_of.max() + 1)]
        self.singular = False

    def _sum(self, groups: Flags) -> Floats:
        first, *rest = (self.grams[group] for group in np.flatnonzero(groups))
        total: Floats = sum(rest, first)
        return total

    def without_folds(self, folds: tuple[int, ...], alphas: Floats) -> Ridge:
        gram = self.total.copy()
        for fold in folds:
            gram -= self.fold_grams[fold]
        return self._fit(gram, ~np.isin(self.fold_of, folds), alphas)

    def without_group(self, group: int, alpha: float) -> Ridge:
        others = np.arange(len(self.grams)) != group
        return self._fit(self.total - self.grams[group], others, np.array([alpha]))

    def _fit(self, gram: Floats, groups: Flags, alphas: Floats) -> Ridge:
        supported = np.logical_or.reduce(self.supported[groups])
        fit = ridge(gram, supported, len(self.model.covariates), alphas)
        self.singular |= fit.singular
        return fit

    def r2(self, fit: Ridge, fold: int) -> Floats:
        """Of the fold's groups, (groups, alphas); NaN where the response is constant."""
        groups = np.flatnonzero(self.fold_of == fold)
        scores = np.full((len(groups), len(fit.residual)), np.nan)
        for row, group in zip(scores, groups):
            gram = self.grams[group]
            if self.varies[group]:
                error = np.sum(fit.residual @ gram * fit.residual, axis=1).clip(min=0.0)
                row[:] = 1 - error / self.response_scatter[group]
        return scores

    def _is_constant(self, covariate: int, without: tuple[int, ...]) -> bool:
        """Exactly, or so nearly that its SD would be rounding. Covariates count from 1."""
        training = ~np.isin(self.fold_of, without)
        if self.lowest[training, covariate].min() == self.highest[training, covariate].max():
            return True
        column = covariate - 1 - len(self.model.covariates)
        block = np.ix_([0, column], [0, column])
        gram = self.total[block] - sum(self.fold_grams[fold][block] for fold in without)
        return bool(Moments.of(gram).scatter[0, 0] <= ROUNDING * self.total[column, column])

    def failures(self, nested: bool, groups: list[str]) -> Iterator[Failure]:
        model, folds = self.model, range(len(self.fold_grams))
        names = [(name, i + 1) for name, width in model.widths.items() for i in range(width)]
        for column in np.flatnonzero(~self.supported.any(axis=0)).tolist():
            name, component = names[column]
            if name not in model.covariates:
                reason = f"column {component} of {name} is zero on every retained row"
                yield Failure("unsupported_column", reason)
        left_out = [*combinations(folds, 1), *(combinations(folds, 2) if nested else ())]
        for column, name in enumerate(model.covariates, start=1):
            for out in left_out:
                if self._is_constant(column, out):
                    without = " and ".join(str(fold + 1) for fold in out)
                    reason = f"{name} is constant without fold {without}"
                    yield Failure("constant_covariate", reason)
        for fold in folds:
            if not self.varies[self.fold_of == fold].any():
                group = groups[np.flatnonzero(self.fold_of == fold)[0]]
                reason = f"the response is constant in {group}, which leaves fold {fold + 1} no R²"
                yield Failure("constant_response", reason)
