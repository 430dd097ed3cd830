"""Every alternative in every lane. Those that retain the same slots share Gram matrices."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import batched

import numpy as np

from heldout.engine.kernels.data.cells import Cells
from heldout.engine.kernels.data.masks import Mask
from heldout.engine.kernels.data.study import Study
from heldout.engine.kernels.design.grams import cell_grams
from heldout.engine.kernels.design.layout import Layout
from heldout.engine.kernels.design.limits import MOST_GRAM_ENTRIES
from heldout.engine.kernels.design.model import Model
from heldout.engine.kernels.fit.cross_validation import CrossValidation, Scores
from heldout.engine.kernels.fit.curves import Curves, final_fit, jackknife_fits
from heldout.engine.kernels.fit.regression import Regression
from heldout.engine.kernels.fit.residuals import HeldOut, held_out_predictions
from heldout.engine.kernels.fit.subjects import SubjectCurves, subject_curves
from heldout.engine.kernels.fit.submodels import SubmodelFits
from heldout.engine.kernels.plan import Plan
from heldout.engine.numerics.arrays import Flags, Ints
from heldout.engine.numerics.gram import Moments
from heldout.engine.parallel.workers import Workers
from heldout.schemas.kernels.spec import KernelsSpec
from heldout.schemas.result import Failure

RESPONSES_TOGETHER = 32


@dataclass(frozen=True)
class Estimates:
    """What the Gram matrices give."""

    scores: Scores
    curves: Curves
    subjects: SubjectCurves
    response_scatter: float  # about the grand mean
    varies: Flags  # the response, in each group
    singular: bool


@dataclass(frozen=True)
class ModelFit(Estimates):
    held_out: HeldOut
    lags: Ints  # the places of its event kernels' points in the averages of `held_out`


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


def fit_alternatives(plan: Plan, workers: Workers) -> dict[str, Lanes]:
    """By response. A model is fitted once for each distinct mask, whichever lanes ask for it."""
    outcomes = {
        (mask.fingerprints, *key): outcome
        for mask, models, responses in _sharing_rows(plan)
        for together in _sharing_grams(models, responses, plan.study)
        for key, outcome in _fit_together(together, responses, mask, plan, workers).items()
    }
    results: dict[str, Lanes] = {}
    for entry in plan.entries:
        model, mask = entry.model, entry.mask
        outcome = entry.failure or outcomes[mask.fingerprints, model.name, mask.response]
        lane = results.setdefault(mask.response, {}).setdefault(entry.lane, {})
        lane[model.name] = LaneResult(entry.lane, model, mask, outcome)
    return results


def _sharing_rows(plan: Plan) -> Iterator[tuple[Mask, list[Model], list[str]]]:
    """Models and responses, each of which is wanted with each on the same training rows."""
    wanted: dict[object, tuple[Mask, Model, list[str]]] = {}
    for entry in (entry for entry in plan.entries if not entry.failure):
        mask, model = entry.mask, entry.model
        _, _, responses = wanted.setdefault((mask.fingerprints, model.name), (mask, model, []))
        responses.append(mask.response)
    sharing: dict[object, tuple[Mask, list[Model], list[str]]] = {}
    for mask, model, responses in wanted.values():
        for some in batched(dict.fromkeys(responses), RESPONSES_TOGETHER, strict=False):
            key = mask.fingerprints, model.buffer(plan.study), some
            _, models, _ = sharing.setdefault(key, (mask, [], list(some)))
            models.append(model)
    yield from sharing.values()


def _sharing_grams(
    models: list[Model], responses: list[str], study: Study
) -> Iterator[list[Model]]:
    """Models share Gram matrices while that takes less room than keeping them apart."""
    together, apart = models[:1], (models[0].width + len(responses)) ** 2
    room = MOST_GRAM_ENTRIES / 2 / len(Cells.of(study, models[0].buffer(study)))
    for model in models[1:]:
        own = (model.width + len(responses)) ** 2
        apart += own
        if Layout([*together, model], responses).width ** 2 > min(apart + 10_000, room):
            yield together
            together, apart = [], own
        together.append(model)
    yield together


def _fit_together(
    models: list[Model], responses: list[str], mask: Mask, plan: Plan, workers: Workers
) -> dict[tuple[str, str], ModelFit | Failure]:
    """By model and response."""
    study = plan.study
    layout, cells = Layout(models, responses), Cells.of(study, models[0].buffer(study))
    grams = cell_grams(layout, cells, mask, workers)
    outcomes: dict[tuple[str, str], ModelFit | Failure] = {}
    fitted, weights = [], []
    submodels = SubmodelFits([layout.columns_of(model) for model in models])
    for index, model in enumerate(sorted(models, key=lambda model: -model.width)):
        workers.progress.advance("Fitting", index, len(models))
        regression = Regression(model, layout, grams, cells, mask, submodels)
        for response, outcome in zip(responses, _estimates(regression, responses, plan.spec)):
            if isinstance(outcome, Failure):
                outcomes[model.name, response] = outcome
                continue
            fitted.append((model, response, outcome))
            weights.append(np.zeros((layout.width, study.folds)))
            # Two kernels of one model may share columns, and then their weights add up.
            np.add.at(weights[-1], regression.columns, outcome.scores.fold_residuals.T)
    if fitted:
        by_fold = np.transpose(weights)
        held = held_out_predictions(layout, mask, by_fold, grams, plan.traced, workers)
        for (model, response, estimates), own in zip(fitted, held):
            lags = [layout.lags_of(kernel.unweighted) for kernel in model.kernels.values()]
            outcomes[model.name, response] = ModelFit(
                **vars(estimates), held_out=own, lags=np.hstack([np.zeros(0, np.intp), *lags])
            )
    return outcomes


def _estimates(
    regression: Regression, responses: list[str], spec: KernelsSpec
) -> Iterator[Estimates | Failure]:
    if failure := next(regression.failures(), None):
        yield from [failure] * len(responses)
        return
    validation, subjects = CrossValidation(regression), subject_curves(regression)
    fits = cache(partial(jackknife_fits, regression, unit=spec.uncertainty.unit))
    scatter = Moments.of(regression.total[: 1 + len(responses), : 1 + len(responses)]).scatter
    for index, name in enumerate(responses):
        if failure := next(regression.response_failures(index), None):
            yield failure
            continue
        scores = validation.scores(index)
        alpha = scores.alpha if spec.curves == "ridge" else 0.0
        curves = final_fit(regression, fits(alpha), index, name, spec)
        varies, singular = regression.varies[:, index], validation.singular or curves.singular
        yield Estimates(scores, curves, subjects[index], scatter[index, index], varies, singular)
