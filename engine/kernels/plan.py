"""All that is settled before any fit: each model's slots, and whether it can be fitted on them."""

from dataclasses import dataclass
from functools import cache
from itertools import chain

from heldout.engine.kernels.data.masks import Mask
from heldout.engine.kernels.data.study import Study
from heldout.engine.kernels.design.failures import declaration_failures, mask_failures
from heldout.engine.kernels.design.limits import check_size
from heldout.engine.kernels.design.predictors import Model
from heldout.schemas.inputs import Inputs
from heldout.schemas.kernels.spec import KernelsSpec
from heldout.schemas.result import Failure
from heldout.schemas.table import folded


@dataclass(frozen=True)
class Plan:
    spec: KernelsSpec
    study: Study
    # Each model in each lane, and why it cannot be fitted there.
    entries: list[tuple[str, Model, Mask, Failure | None]]


def prepare(spec: KernelsSpec, inputs: Inputs) -> Plan:
    study, entries = Study.of(spec, inputs), []
    mask_of = cache(lambda columns: Mask(study, spec.validation, columns))
    required = {"own": {study.response}}
    if spec.common_mask:
        listed = spec.covariates if spec.common_mask is True else spec.mask_columns
        required["common"] = {study.response, *map(folded, listed)}
    for number, declared in enumerate(spec.alternatives, start=1):
        model = Model.of(declared, study.interval)
        for lane, columns in required.items():
            mask = mask_of(frozenset(study.signals) & {*columns, *model.covariates.values()})
            found = chain(declaration_failures(model, study), mask_failures(model, mask))
            if not (failure := next(found, None)):
                check_size(model, study, spec.validation, f"alternatives.{number}")
            entries.append((lane, model, mask, failure))
    return Plan(spec, study, entries)
