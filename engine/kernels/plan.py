"""All that is settled before any fit: each model's slots, and whether it can be fitted on them."""

from dataclasses import dataclass
from functools import cache
from itertools import product

from heldout.engine.kernels.data.masks import Mask
from heldout.engine.kernels.data.study import Study
from heldout.engine.kernels.design.failures import declaration_failures, mask_failures
from heldout.engine.kernels.design.limits import MOST_TRACE_ROWS, check_size
from heldout.engine.kernels.design.model import Model
from heldout.schemas.inputs import Inputs
from heldout.schemas.kernels.spec import KernelsSpec
from heldout.schemas.refusal import Refusal, check_limit, did_you_mean
from heldout.schemas.result import Failure
from heldout.schemas.table import folded


@dataclass(frozen=True)
class Entry:
    """One model of one response in one lane."""

    lane: str
    model: Model
    mask: Mask
    failure: Failure | None  # why it cannot be fitted there


@dataclass(frozen=True)
class Plan:
    spec: KernelsSpec
    study: Study
    entries: list[Entry]
    traced: frozenset[str]  # the subjects whose predictions are kept


def prepare(spec: KernelsSpec, inputs: Inputs) -> Plan:
    study, entries = Study.of(spec, inputs), []
    mask_of = cache(lambda response, columns: Mask(study, response, columns))
    required: dict[str, set[str]] = {"own": set()}
    if spec.common_mask:
        listed = spec.covariates if spec.common_mask is True else spec.mask_columns
        required["common"] = set(map(folded, listed))
    for number, declared in enumerate(spec.alternatives, start=1):
        model = Model.of(declared, study.interval)
        misdeclared = next(declaration_failures(model, study), None)
        if spec.validation.scale_values and not misdeclared:
            model = model.with_scaled_values(study)
        own = []
        for response, (lane, columns) in product(map(folded, spec.responses), required.items()):
            needed = frozenset(study.signals) & {response, *columns, *model.covariates.values()}
            mask = mask_of(response, needed)
            failure = misdeclared or next(mask_failures(model, mask), None)
            own.append(Entry(lane, model, mask, failure))
        if not all(entry.failure for entry in own):
            check_size(model, study, f"alternatives.{number}")
        entries += own
    return Plan(spec, study, entries, _traced(spec, study, len(entries)))


def _traced(spec: KernelsSpec, study: Study, fits: int) -> frozenset[str]:
    wanted = study.subjects if spec.traces is True else spec.traces or []
    for subject in wanted:
        if subject not in study.subjects:
            problem = f"there is no subject {subject}{did_you_mean(subject, study.subjects)}"
            raise Refusal(problem, "spell it as in the samples", key="traces")
    rows = fits * sum(len(each.clock) for each in study.recordings if each.subject in wanted)
    fix = "list a few subjects, as in `traces: [m1]`, or fit fewer models"
    check_limit(rows, MOST_TRACE_ROWS, "rows of traces", fix, key="traces")
    return frozenset(wanted)
