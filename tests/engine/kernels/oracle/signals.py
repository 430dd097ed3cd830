"""The signal beside its held-out prediction."""

import numpy as np

from .design import event_slots, lags
from .subjects import points


def traces(fit):
    study, wanted = fit.study, fit.study.spec.get("traces", False)
    subjects = study.subjects if wanted is True else wanted or []
    for number, slot, y, error in zip(fit.recording, fit.slot, fit.raw_y, fit.errors):
        each = study.recordings[number]
        if each.key["subject"] in subjects:
            yield each.key | {
                "time": each.slots[slot]["time"],
                "observed": y,
                "predicted": y - error,
            }


def event_averages(fit):
    study = fit.study
    row_at = {place: row for row, place in enumerate(zip(fit.recording, fit.slot))}
    signals = {"observed": fit.raw_y, "predicted": fit.raw_y - fit.errors}
    for name, kernel in fit.kernels.items():
        events = [
            (number, slot)
            for number, each in enumerate(study.recordings)
            for slot in event_slots(each, kernel, study.delta)
        ]
        own = lags(kernel, study.delta)
        for lag, point in zip(own, points(name, own * study.delta)):
            rows = [row_at[n, slot + lag] for n, slot in events if (n, slot + lag) in row_at]
            yield point | {key: np.mean(y[rows]) if rows else None for key, y in signals.items()}
