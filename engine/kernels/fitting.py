"""Models that retain the same slots, fitted from shared Gram matrices."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from heldout.engine.kernels.curves import Curves, final_fit
from heldout.engine.kernels.grams import group_grams
from heldout.engine.kernels.layout import Layout
from heldout.engine.kernels.limits import MOST_GRAM_ENTRIES
from heldout.engine.kernels.masks import Mask
from heldout.engine.kernels.predictors import Model
from heldout.engine.kernels.regression import Regression
from heldout.engine.kernels.residuals import Residuals, held_out_residuals
from heldout.engine.kernels.scores import Scores, cross_validate, has_inner_step
from heldout.engine.kernels.study import Study
from heldout.engine.numerics.arrays import Flags, Ints
from heldout.engine.numerics.folds import balanced_folds
from heldout.engine.numerics.gram import Moments
from heldout.engine.parallel.workers import Workers
from heldout.schemas.kernels.spec import Uncertainty
from heldout.schemas.result import Failure


@dataclass(frozen=True)
class Fitted:
    fold_of: Ints  # (groups,)
    scores: Scores
    curves: Curves
    residuals: Residuals
    response_scatter: float  # about the grand mean
    varies: Flags  # the response, in each group
    singular: bool


def fit_models(
    models: list[Model], mask: Mask, uncertainty: Uncertainty, workers: Workers
) -> dict[str, Fitted | Failure]:
    study = mask.study
    fold_of = balanced_folds(np.bincount(study.group_of, mask.counts).astype(np.intp), study.folds)
    outcomes: dict[str, Fitted | Failure] = {}
    for together in _sharing(models, study):
        outcomes |= _fit_together(together, mask, fold_of, uncertainty, workers)
    return outcomes


def _sharing(models: list[Model], study: Study) -> Iterator[list[Model]]:
    """Models share Gram matrices while that takes less room than keeping them apart."""
    together, apart = models[:1], models[0].width ** 2
    for model in models[1:]:
        apart += model.width**2
        joint = Layout([*together, model], study).width ** 2
        if joint > min(apart + 10_000, MOST_GRAM_ENTRIES / 2 / len(study.groups)):
            yield together
            together, apart = [], model.width**2
        together.append(model)
    yield together


def _fit_together(
    models: list[Model], mask: Mask, fold_of: Ints, uncertainty: Uncertainty, workers: Workers
) -> dict[str, Fitted | Failure]:
    study, layout = mask.study, Layout(models, mask.study)
    grams = group_grams(layout, mask, workers)
    outcomes: dict[str, Fitted | Failure] = {}
    fitted, weights = {}, np.zeros((study.folds, layout.width, len(models)))
    for index, model in enumerate(models):
        workers.progress.advance("Fitting", index, len(models))
        columns = layout.columns_of(model)
        regression = Regression(model, columns, grams, fold_of)
        nested = has_inner_step(model, mask.validation)
        if failure := next(regression.failures(nested, study.groups), None):
            outcomes[model.name] = failure
            continue
        scores = cross_validate(regression, mask.validation)
        curves = final_fit(regression, scores.alpha, study, uncertainty)
        # Two kernels of one model may share columns, and then their weights add up.
        np.add.at(weights[:, :, index].T, columns, scores.fold_residuals.T)
        fitted[index] = scores, curves, regression.varies, regression.singular
    residuals = held_out_residuals(layout, mask, weights, fold_of, workers)
    scatter = float(Moments.of(grams.products[:, :2, :2].sum(axis=0)).scatter[0, 0])
    for index, (scores, curves, varies, singular) in fitted.items():
        outcomes[models[index].name] = Fitted(
            fold_of, scores, curves, residuals[index], scatter, varies, singular
        )
    return outcomes
