"""Every alternative in every lane. Those that retain the same slots share Gram matrices."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from heldout.engine.kernels.data.masks import Mask
from heldout.engine.kernels.data.study import Study
from heldout.engine.kernels.design.grams import group_grams
from heldout.engine.kernels.design.layout import Layout
from heldout.engine.kernels.design.limits import MOST_GRAM_ENTRIES
from heldout.engine.kernels.design.predictors import Model
from heldout.engine.kernels.fit.curves import Curves, final_fit
from heldout.engine.kernels.fit.regression import Regression
from heldout.engine.kernels.fit.residuals import Residuals, held_out_residuals
from heldout.engine.kernels.fit.scores import Scores, cross_validate
from heldout.engine.kernels.plan import Plan
from heldout.engine.numerics.arrays import Flags, Ints
from heldout.engine.numerics.folds import balanced_folds
from heldout.engine.numerics.gram import Moments
from heldout.engine.parallel.workers import Workers
from heldout.schemas.kernels.spec import Uncertainty
from heldout.schemas.result import Failure


@dataclass(frozen=True)
class ModelFit:
    fold_of: Ints  # (groups,)
    scores: Scores
    curves: Curves
    residuals: Residuals
    response_scatter: float  # about the grand mean
    varies: Flags  # the response, in each group
    singular: bool


@dataclass(frozen=True)
class LaneResult:
    lane: str
    model: Model
    mask: Mask
    outcome: ModelFit | Failure

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def fit(self) -> ModelFit | None:
        return self.outcome if isinstance(self.outcome, ModelFit) else None

    @property
    def r2(self) -> float | None:
        return self.fit.scores.r2 if self.fit else None


type Lanes = dict[str, dict[str, LaneResult]]  # by lane, then by alternative, both in order


def fit_lanes(plan: Plan, workers: Workers) -> Lanes:
    # A model is fitted once for each distinct mask, whichever lanes ask for it.
    waiting: dict[tuple[str, ...], tuple[Mask, dict[str, Model]]] = {}
    for _, model, mask, failure in plan.entries:
        if not failure:
            waiting.setdefault(mask.fingerprints, (mask, {}))[1][model.name] = model
    outcomes = {
        (slots, name): outcome
        for slots, (mask, models) in waiting.items()
        for together in _sharing_grams([*models.values()], plan.study)
        for name, outcome in _fit_together(together, mask, plan.spec.uncertainty, workers).items()
    }
    lanes: Lanes = {}
    for lane, model, mask, failure in plan.entries:
        outcome = failure or outcomes[mask.fingerprints, model.name]
        lanes.setdefault(lane, {})[model.name] = LaneResult(lane, model, mask, outcome)
    return lanes


def _sharing_grams(models: list[Model], study: Study) -> Iterator[list[Model]]:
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
    models: list[Model], mask: Mask, uncertainty: Uncertainty, workers: Workers
) -> dict[str, ModelFit | Failure]:
    study, layout = mask.study, Layout(models, mask.study)
    fold_of = balanced_folds(np.bincount(study.group_of, mask.counts).astype(np.intp), study.folds)
    grams = group_grams(layout, mask, workers)
    outcomes: dict[str, ModelFit | Failure] = {}
    fitted, weights = {}, np.zeros((study.folds, layout.width, len(models)))
    for index, model in enumerate(models):
        workers.progress.advance("Fitting", index, len(models))
        columns = layout.columns_of(model)
        regression = Regression(model, columns, grams, fold_of)
        nested = model.is_nested(mask.validation)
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
        outcomes[models[index].name] = ModelFit(
            fold_of, scores, curves, residuals[index], scatter, varies, singular
        )
    return outcomes
