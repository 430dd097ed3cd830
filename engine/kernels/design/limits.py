"""How large a model may be. It is checked before anything is allocated."""

import math

from heldout.engine.kernels.data.cells import Cells
from heldout.engine.kernels.data.study import Study
from heldout.engine.kernels.design.model import Model
from heldout.schemas.refusal import check_limit

MOST_COLUMNS = 5000
MOST_GRAM_ENTRIES = 400_000_000
MOST_BASIS_ENTRIES = 20_000_000
MOST_LAGGED_EVENTS = 200_000_000
MOST_DENSE_ENTRIES = 200_000_000
FARTHEST_LAG = 1e12  # slots
MOST_FITS = 1_000_000
MOST_TRACE_ROWS = 50_000_000


def check_size(model: Model, study: Study, key: str) -> None:
    fewer = "use `basis: raised_cosine`, shorter windows (in seconds) or a lower sampling rate"
    check_limit(model.width, MOST_COLUMNS, "columns", fewer, key=key)
    entries = len(Cells.of(study, model.buffer(study))) * model.width**2
    check_limit(entries, MOST_GRAM_ENTRIES, "groups times squared columns", fewer, key=key)
    kernels, shorter = model.kernels.values(), "use shorter windows or a lower sampling rate"
    farthest = max((abs(each.first) for each in kernels), default=0)
    check_limit(farthest, FARTHEST_LAG, "slots from an event", "give windows in seconds", key=key)
    entries = sum(each.lags * (each.functions + len(study.groups)) for each in kernels)
    check_limit(entries, MOST_BASIS_ENTRIES, "lags times functions and groups", shorter, key=key)
    for recording in study.recordings:
        counts = {kind: len(events["time"]) for kind, events in recording.events.items()}
        entries = sum(each.lags * counts.get(each.train.event, 0) for each in kernels)
        check_limit(
            entries, MOST_LAGGED_EVENTS, "events times lags in a recording", shorter, key=key
        )
    dense = len(model.covariates) + sum(kernel.width for kernel in model.progress_kernels.values())
    entries = dense * max(len(each.clock) for each in study.recordings)
    what = "slots times covariates and progress functions in a recording"
    check_limit(entries, MOST_DENSE_ENTRIES, what, "use fewer, or a lower sampling rate", key=key)
    sets = study.folds
    if model.is_nested(study.validation):
        sets += math.comb(study.folds, 2)
    check_limit(sets * len(model.alphas), MOST_FITS, "fits", "use fewer folds or alphas", key=key)
