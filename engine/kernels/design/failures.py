"""Why a model cannot be fitted. The first reason that applies is kept as its result."""

from collections.abc import Iterator

import numpy as np

from heldout.engine.kernels.data.masks import Mask
from heldout.engine.kernels.data.study import Study
from heldout.engine.kernels.design.model import Model
from heldout.schemas.refusal import did_you_mean
from heldout.schemas.result import Failure


def declaration_failures(model: Model, study: Study) -> Iterator[Failure]:
    """Later checks count on the earlier ones, so take only the first."""
    yield from _missing_columns(model, study)
    for name, kernel in model.kernels.items():
        if kernel.lags < 1:
            reason = f"the window of {name} holds no multiple of {study.interval:.6g} s"
            yield Failure("empty_window", reason)
    for name, kernel in model.kernels.items():
        if kernel.functions > kernel.lags:
            reason = f"{name} has {kernel.functions} functions, but only {kernel.lags} lags"
            yield Failure("bad_basis", reason)
    needs = {
        name: (k.train.event, [k.train.value, k.train.moment]) for name, k in model.kernels.items()
    }
    needs |= {name: (kernel.event, ["end"]) for name, kernel in model.progress_kernels.items()}
    for name, (kind, _) in needs.items():
        if kind not in study.event_types:
            reason = f"{name}: there is no event {kind}{did_you_mean(kind, study.event_types)}"
            yield Failure("no_events", reason)
    for name, (kind, columns) in needs.items():
        for where, events in study.events_of(kind).items():
            for column in filter(None, columns):
                if np.isnan(events[column]).any():
                    reason = f"{name}: a {kind} event in {where} has no finite {column}"
                    yield Failure("missing_value", reason)
    yield from _tied_or_overlapping(model, study)


def _missing_columns(model: Model, study: Study) -> Iterator[Failure]:
    def absent(column: str, table: str) -> str:
        return f"{table} has no column {column}{did_you_mean(column, study.headers[table])}"

    for name, column in model.covariates.items():
        if column not in study.signals:
            yield Failure("missing_column", absent(name, "samples"))
    for name, kernel in model.kernels.items():
        if kernel.train.value and kernel.train.value not in study.values:
            spelt = str(model.declared.kernels[name].value)
            yield Failure("missing_column", f"{name}: {absent(spelt, 'events')}")


def _tied_or_overlapping(model: Model, study: Study) -> Iterator[Failure]:
    for name, kernel in model.kernels.items():
        if not kernel.train.back:
            continue
        for where, events in study.events_of(kernel.train.event).items():
            if len(tied := events["time"][1:][np.diff(events["time"]) == 0]):
                reason = f"{name}: two events in {where} have the time {tied[0]:.10g}"
                yield Failure("tied_events", reason)
    for name, progress in model.progress_kernels.items():
        for where, events in study.events_of(progress.event).items():
            if len(early := events["time"][1:][events["time"][1:] < events["end"][:-1]]):
                reason = f"{name}: the event at {early[0]:.10g} in {where} overlaps the last"
                yield Failure("overlapping_intervals", reason)


def mask_failures(model: Model, mask: Mask) -> Iterator[Failure]:
    least = mask.study.validation
    for recording, count, coverage in zip(mask.study.recordings, mask.counts, mask.coverage):
        if coverage < least.min_coverage or count < least.min_samples:
            yield Failure(
                "low_coverage",
                f"recording {recording.name} retains {count:,} slots ({coverage:.1%}); it needs "
                f"{least.min_samples:,} and {least.min_coverage:.1%}",
            )
    if (rows := mask.counts.sum()) <= model.width:
        widest = max(model.widths, key=lambda name: model.widths[name])
        reason = f"{rows:,} retained rows cannot fit {model.width:,} columns; {widest} has most"
        yield Failure("too_few_samples", reason)
