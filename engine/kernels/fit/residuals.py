"""The held-out predictions, the only step that needs the samples again."""

from dataclasses import dataclass

import numpy as np

from heldout.engine.kernels.data.masks import Mask, Rows, run_starts
from heldout.engine.kernels.data.recordings import Recording
from heldout.engine.kernels.design.grams import Grams
from heldout.engine.kernels.design.layout import Layout
from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.numerics.slices import batches
from heldout.engine.parallel.workers import Workers

STATISTICS = ("rmse", "mae", "residual_mean", "residual_sd", "lag1", "durbin_watson")
FLAT = 1e-22  # of the sum of squares
BATCH = 1 << 19  # slots times fits


@dataclass(frozen=True)
class Residuals:
    """Sums over each segment's residuals e, and over c = e less its run's mean."""

    count: Floats
    total: Floats
    absolute: Floats
    scatter: Floats  # about the segment's own mean
    later: Floats  # Σc[t]², over neighbouring pairs
    earlier: Floats  # Σc[t−1]²
    lagged: Floats  # Σc[t]c[t−1]

    def statistics(self, segments: Flags | slice) -> dict[str, float]:
        """Over these segments together."""
        counts, totals = self.count[segments], self.total[segments]
        count = counts.sum()
        mean = totals.sum() / count
        scatter = self.scatter[segments].sum() + counts @ (totals / counts - mean) ** 2
        squares = scatter + count * mean**2
        later, earlier = self.later[segments].sum(), self.earlier[segments].sum()
        lagged = self.lagged[segments].sum()
        lag1 = lagged / np.sqrt(later) / np.sqrt(earlier) if min(later, earlier) > 0 else np.nan
        steps = max(later + earlier - 2 * lagged, 0.0)
        return {
            "rmse": float(np.sqrt(squares / count)),
            "mae": float(self.absolute[segments].sum() / count),
            "residual_mean": float(mean),
            "residual_sd": float(np.sqrt(scatter / count)),
            "lag1": float(lag1),
            "durbin_watson": float(steps / squares) if squares else np.nan,
        }


@dataclass(frozen=True)
class Trace:
    recording: Recording
    slots: Ints
    errors: Floats


@dataclass(frozen=True)
class HeldOut:
    """What one model's held-out predictions of one response come to."""

    residuals: Residuals
    observed: Floats  # (span lags,): the mean response around each unweighted train's events
    predicted: Floats
    traces: list[Trace]


def held_out_predictions(
    layout: Layout,
    mask: Mask,
    weights: Floats,
    grams: Grams,
    traced: frozenset[str],
    workers: Workers,
) -> list[HeldOut]:
    """For each fit. `weights` is (folds, layout's columns, fits), as in `Ridge.residual`."""
    tasks = [
        _Task(mask.rows(each), int(mask.fold_of[each.group]), grams.baselines[each.recording])
        for each in mask.study.segments
    ]
    sums, around, traces = [], np.zeros(()), []
    found = workers.map("Finding residuals", _sums, (layout, weights, traced), tasks)
    for own_sums, own_around, own_traces in found:
        sums.append(own_sums)
        around = around + own_around
        traces += own_traces
    events = np.where(grams.around[0] > 0, grams.around[0], np.nan)
    response = weights[0, 1 : len(grams.around)].argmax(axis=0)  # of each fit
    observed = grams.around[1 + response] / events
    by_fit, predicted, fits = np.stack(sums, axis=1), observed - around / events, weights.shape[2]
    return [
        HeldOut(Residuals(*by_fit[fit].T), observed[fit], predicted[fit], traces[fit::fits])
        for fit in range(fits)
    ]


@dataclass(frozen=True)
class _Task:
    rows: Rows
    fold: int
    baseline: Floats


def _sums(
    shared: tuple[Layout, Floats, frozenset[str]], task: _Task
) -> tuple[Floats, Floats, list[Trace]]:
    """The fields of `Residuals`, (fits, fields); and each fit's errors summed at the events,
    (fits, span lags)."""
    layout, by_fold, traced = shared
    recording, slots, retained = task.rows
    weights, lagged = by_fold[task.fold].copy(), layout.lagged(recording, slots)
    weights[0] -= task.baseline @ weights
    inside = slice(layout.margin, layout.margin + len(retained))
    dense = np.zeros((layout.dense_width, lagged.shape[0]))
    layout.fill_dense(dense.T[inside], *task.rows)
    is_kept = np.pad(retained, layout.margin)
    kept, masked = np.flatnonzero(is_kept), np.flatnonzero(~is_kept)
    starts = np.flatnonzero(run_starts(retained)[retained])
    sums, around, traces = [], [], []
    for batch in batches(weights.shape[1], BATCH // lagged.shape[0]):
        errors = lagged @ (layout.expansion @ weights[:, batch])
        errors += dense.T @ weights[: layout.dense_width, batch]
        errors[masked] = 0.0
        around.append((lagged.T @ errors).T)
        for own in errors.T:
            own = own[kept]
            sums.append(_sums_by_run(own, starts))
            if recording.subject in traced:
                traces.append(Trace(recording, kept + (slots.start - layout.margin), own))
    return np.array(sums), np.vstack(around), traces


def _sums_by_run(errors: Floats, starts: Ints) -> list[float]:
    lengths = np.diff(starts, append=len(errors))
    totals, ends = np.add.reduceat(errors, starts), starts + lengths - 1
    centred = errors - np.repeat(totals / lengths, lengths)
    if centred @ centred <= FLAT * (totals @ (totals / lengths)):
        centred[:] = 0.0  # or lag1 would be the correlation of the means' rounding
    within, first, last = centred @ centred, centred[starts], centred[ends]
    between = lengths @ (totals / lengths - totals.sum() / len(errors)) ** 2
    lagged = centred[1:] @ centred[:-1] - first[1:] @ last[:-1]
    pairs = np.array([within - first @ first, within - last @ last, lagged])
    return [len(errors), totals.sum(), np.abs(errors).sum(), within + between, *pairs]
