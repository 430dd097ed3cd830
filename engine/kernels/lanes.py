"""Every alternative in every lane, fitted or failed."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import chain

from heldout.engine.kernels import failures
from heldout.engine.kernels.fitting import Fitted, fit_models
from heldout.engine.kernels.limits import check_size
from heldout.engine.kernels.masks import Mask
from heldout.engine.kernels.predictors import Model
from heldout.engine.kernels.study import Study
from heldout.engine.parallel.workers import Workers
from heldout.schemas.kernels.spec import KernelsSpec
from heldout.schemas.result import Failure
from heldout.schemas.table import folded


@dataclass(frozen=True)
class Entry:
    lane: str
    model: Model
    mask: Mask
    outcome: Fitted | Failure

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def fit(self) -> Fitted | None:
        return self.outcome if isinstance(self.outcome, Fitted) else None

    @property
    def r2(self) -> float | None:
        return self.fit.scores.r2 if self.fit else None


Lanes = dict[str, dict[str, Entry]]  # by lane, then by alternative, both in order


def run_lanes(spec: KernelsSpec, study: Study, workers: Workers) -> Lanes:
    models = [Model.of(declared, study.interval) for declared in spec.alternatives]
    masks = _masks(spec, study, models)
    # A model is fitted once for each distinct mask, whichever lanes ask for it.
    outcomes: dict[tuple[str, ...], dict[str, Fitted | Failure]] = defaultdict(dict)
    waiting: dict[tuple[str, ...], dict[str, Model]] = defaultdict(dict)
    for number, model in enumerate(models, start=1):
        for mask in (lane[model.name] for lane in masks.values()):
            found = chain(failures.of_declaration(model, study), failures.of_mask(model, mask))
            if failure := next(found, None):
                outcomes[mask.fingerprints][model.name] = failure
            else:
                check_size(model, study, spec.validation, f"alternatives.{number}")
                waiting[mask.fingerprints][model.name] = model
    distinct = {mask.fingerprints: mask for lane in masks.values() for mask in lane.values()}
    for slots, alike in waiting.items():
        outcomes[slots] |= fit_models([*alike.values()], distinct[slots], spec.uncertainty, workers)
    return {
        lane: {
            name: Entry(lane, model, mask, outcomes[mask.fingerprints][name])
            for model, (name, mask) in zip(models, own.items())
        }
        for lane, own in masks.items()
    }


def _masks(spec: KernelsSpec, study: Study, models: list[Model]) -> dict[str, dict[str, Mask]]:
    @cache
    def mask_of(columns: frozenset[str]) -> Mask:
        return Mask(study, spec.validation, columns)

    required = {"own": {study.response}}
    if spec.common_mask:
        listed = spec.covariates if spec.common_mask is True else spec.mask_columns
        required["common"] = {study.response, *map(folded, listed)}
    present = frozenset(study.signals)
    return {
        lane: {
            each.name: mask_of(present & {*columns, *each.covariates.values()}) for each in models
        }
        for lane, columns in required.items()
    }
