"""A model's held-out R², and the penalties that are chosen on the way."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from heldout.engine.kernels.fit.regression import Regression
from heldout.engine.numerics.arrays import Floats, Ints
from heldout.schemas.kernels.model import Validation

TIE = 1e-12


@dataclass(frozen=True)
class Scores:
    r2: float
    r2_same_folds: float
    alpha: float
    by_group: Floats  # (groups,)
    by_alpha: Floats  # (alphas, folds)
    fold_alphas: Floats  # (folds,): the penalty that predicted each
    fold_residuals: Floats  # (folds, 2 + columns): `Ridge.residual` at that penalty


def cross_validate(regression: Regression, validation: Validation) -> Scores:
    alphas, fold_of = regression.model.alphas, regression.fold_of
    folds = range(fold_of.max() + 1)

    def average(by_fold: list[Floats]) -> Floats:
        if validation.average == "folds":
            by_fold = [np.nanmean(scores, axis=0, keepdims=True) for scores in by_fold]
        mean: Floats = np.nanmean(np.concatenate(by_fold), axis=0)
        return mean

    fits = [regression.without_folds((fold,), alphas) for fold in folds]
    outer = [regression.r2(fit, fold) for fold, fit in enumerate(fits)]
    best = _best(average(outer))
    chosen: Ints = np.full(len(folds), best)
    if regression.model.is_nested(validation):
        inner: list[list[Floats]] = [[] for _ in folds]
        for first, second in combinations(folds, 2):  # one fit serves both folds' choices
            fit = regression.without_folds((first, second), alphas)
            inner[first].append(regression.r2(fit, second))
            inner[second].append(regression.r2(fit, first))
        chosen = np.array([_best(average(scores)) for scores in inner])
    held_out = [scores[:, [index]] for scores, index in zip(outer, chosen)]
    by_group = np.empty(len(fold_of))
    by_group[np.argsort(fold_of, kind="stable")] = np.concatenate(held_out)[:, 0]
    return Scores(
        r2=float(average(held_out)[0]),
        r2_same_folds=float(average([scores[:, [best]] for scores in outer])[0]),
        alpha=float(alphas[best]),
        by_group=by_group,
        by_alpha=np.array([np.nanmean(scores, axis=0) for scores in outer]).T,
        fold_alphas=alphas[chosen],
        fold_residuals=np.array([fit.residual[index] for fit, index in zip(fits, chosen)]),
    )


def _best(averages: Floats) -> int:
    """Among ties, the smallest penalty."""
    return int(np.argmax(averages >= averages.max() - TIE))
