"""A model's held-out R², and the penalties that are chosen on the way."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from heldout.engine.kernels.fit.regression import Regression
from heldout.engine.numerics.arrays import Floats

TIE = 1e-12


@dataclass(frozen=True)
class Scores:
    r2: float
    r2_same_folds: float
    alpha: float
    by_group: Floats  # (groups,)
    by_alpha: Floats  # (alphas, folds)
    fold_alphas: Floats  # (folds,): the penalty that predicted each
    fold_residuals: Floats  # (folds, all columns): `Ridge.residual` at that penalty


class CrossValidation:
    """Each fold's R² at every alpha, for all the responses at once."""

    def __init__(self, regression: Regression) -> None:
        self.validation, self.fold_of = regression.study.validation, regression.fold_of
        self.alphas = alphas = regression.model.alphas
        folds = range(regression.study.folds)
        fits = [regression.without_folds((fold,), alphas) for fold in folds]
        self.outer = [regression.r2(fit, fold) for fold, fit in enumerate(fits)]
        self.residuals = [fit.residual for fit in fits]
        self.singular = any(len(fit.null_space) for fit in fits)
        self.inner: list[list[Floats]] = [[] for _ in folds]
        if regression.model.is_nested(self.validation):
            for first, second in combinations(folds, 2):  # one fit serves both folds' choices
                fit = regression.without_folds((first, second), alphas)
                self.inner[first].append(regression.r2(fit, second))
                self.inner[second].append(regression.r2(fit, first))
                self.singular |= bool(len(fit.null_space))

    def _average(self, by_fold: list[Floats]) -> Floats:
        if self.validation.average == "folds":
            by_fold = [np.nanmean(scores, axis=0, keepdims=True) for scores in by_fold]
        mean: Floats = np.nanmean(np.concatenate(by_fold), axis=0)
        return mean

    def scores(self, response: int) -> Scores:
        outer = [scores[response] for scores in self.outer]
        best = _best(self._average(outer))
        chosen = [
            _best(self._average([scores[response] for scores in inner])) if inner else best
            for inner in self.inner
        ]
        held_out = [scores[:, [index]] for scores, index in zip(outer, chosen)]
        by_group = np.empty(len(self.fold_of))
        by_group[np.argsort(self.fold_of, kind="stable")] = np.concatenate(held_out)[:, 0]
        return Scores(
            r2=float(self._average(held_out)[0]),
            r2_same_folds=float(self._average([scores[:, [best]] for scores in outer])[0]),
            alpha=float(self.alphas[best]),
            by_group=by_group,
            by_alpha=np.array([np.nanmean(scores, axis=0) for scores in outer]).T,
            fold_alphas=self.alphas[chosen],
            fold_residuals=np.array([own[response, at] for own, at in zip(self.residuals, chosen)]),
        )


def _best(averages: Floats) -> int:
    """Among ties, the smallest penalty."""
    return int(np.argmax(averages >= averages.max() - TIE))
