"""The table of held-out predictions. It has millions of rows, so its labels are coded."""

import numpy as np
import polars as pl

from heldout.engine.kernels.fit.alternatives import LaneResult
from heldout.engine.numerics.slices import consecutive_slices


def trace_table(entries: list[LaneResult]) -> pl.DataFrame:
    """Of one response."""
    recordings = entries[0].mask.study.recordings
    labels = {
        "lane": [entry.lane for entry in entries],
        "alternative": [entry.name for entry in entries],
        "subject": [each.subject for each in recordings],
        "session": [each.session for each in recordings],
    }
    traces = [(e, trace) for e in entries if e.fit for trace in e.fit.held_out.traces]
    names = pl.DataFrame(
        [(e.lane, e.name, trace.recording.subject, trace.recording.session) for e, trace in traces],
        {column: pl.Enum([*dict.fromkeys(values)]) for column, values in labels.items()},
        orient="row",
    )
    lengths = [len(trace.slots) for _, trace in traces]
    time, observed, predicted = np.empty((3, sum(lengths)))
    for (entry, trace), rows in zip(traces, consecutive_slices(lengths)):
        time[rows] = trace.recording.clock.times[trace.slots]
        observed[rows] = trace.recording.signals[entry.mask.response][trace.slots]
        predicted[rows] = observed[rows] - trace.errors
    piece = np.repeat(np.arange(len(traces), dtype=np.uint32), lengths)
    return names[piece].with_columns(time=time, observed=observed, predicted=predicted)
