"""Statistics of the held-out residuals, the only step that needs the samples again."""

from dataclasses import dataclass

import numpy as np

from heldout.engine.kernels.data.masks import Mask, run_starts
from heldout.engine.kernels.data.recordings import Recording
from heldout.engine.kernels.design.layout import Layout
from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.parallel.workers import Workers

STATISTICS = ("rmse", "mae", "residual_mean", "residual_sd", "lag1", "durbin_watson")
FLAT = 1e-22  # of the sum of squares


@dataclass(frozen=True)
class Residuals:
    """Sums over each recording's residuals e, and over c = e less its run's mean."""

    count: Floats
    total: Floats
    absolute: Floats
    scatter: Floats  # about the recording's own mean
    later: Floats  # Σc[t]², over neighbouring pairs
    earlier: Floats  # Σc[t−1]²
    lagged: Floats  # Σc[t]c[t−1]

    def statistics(self, recordings: Flags | slice) -> dict[str, float]:
        """Over these recordings together."""
        counts, totals = self.count[recordings], self.total[recordings]
        count = counts.sum()
        mean = totals.sum() / count
        scatter = self.scatter[recordings].sum() + counts @ (totals / counts - mean) ** 2
        squares = scatter + count * mean**2
        later, earlier = self.later[recordings].sum(), self.earlier[recordings].sum()
        lagged = self.lagged[recordings].sum()
        lag1 = lagged / np.sqrt(later) / np.sqrt(earlier) if min(later, earlier) > 0 else np.nan
        steps = max(later + earlier - 2 * lagged, 0.0)
        return {
            "rmse": float(np.sqrt(squares / count)),
            "mae": float(self.absolute[recordings].sum() / count),
            "residual_mean": float(mean),
            "residual_sd": float(np.sqrt(scatter / count)),
            "lag1": float(lag1),
            "durbin_watson": float(steps / squares) if squares else np.nan,
        }


def held_out_residuals(
    layout: Layout, mask: Mask, weights: Floats, fold_of: Ints, workers: Workers
) -> list[Residuals]:
    """For each model. `weights` is (folds, layout's columns, models), as in `Ridge.residual`."""
    study = mask.study
    tasks = list(zip(study.recordings, mask.retained, fold_of[study.group_of].tolist()))
    sums = np.array(list(workers.map("Finding residuals", _sums, (layout, weights), tasks)))
    return [Residuals(*model) for model in sums.T]


def _sums(shared: tuple[Layout, Floats], task: tuple[Recording, Flags, int]) -> Floats:
    """The fields of `Residuals`, (fields, models)."""
    (layout, by_fold), (recording, retained, fold) = shared, task
    weights, slots = by_fold[fold], np.flatnonzero(retained)
    dense = np.zeros((layout.dense_width, len(retained)))
    layout.fill_dense(dense.T, recording, retained)
    from_events = layout.lagged(recording) @ (layout.expansion @ weights)
    inside = slice(layout.margin, layout.margin + len(retained))
    starts = np.flatnonzero(run_starts(retained)[slots])
    sums = [
        _sums_by_run((own[: layout.dense_width] @ dense + events[inside]).take(slots), starts)
        for own, events in zip(weights.T, from_events.T)
    ]
    return np.array(sums).T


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
