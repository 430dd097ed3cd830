"""One Gram matrix for each cell, without the design matrix.

Over all time, the block of two event trains is Toeplitz, so one row and one column give it. The
rows that are masked or beyond a recording's ends are few, and are then taken off.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg, sparse

from heldout.engine.kernels.data.cells import Cells
from heldout.engine.kernels.data.masks import Mask, Rows
from heldout.engine.kernels.design.layout import Layout
from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.numerics.slices import reduce_by
from heldout.engine.parallel.workers import Workers

FFT_FROM = 200_000  # entries of a Toeplitz block
CANCELLED = 1e-12  # of a column's sum of squares: if centring leaves less, it was constant


@dataclass(frozen=True)
class Grams:
    """Of the rows less their recording's baseline, if each has its own."""

    products: Floats  # (cells, width, width)
    supported: Flags  # (cells, width): is a column other than zero on some retained row?
    lowest: Floats  # (cells, signals)
    highest: Floats
    baselines: Floats  # (recordings, width): what was taken off each column, beyond its centre
    scatter: Floats  # (groups, responses): `products` would lose it where one is nearly flat
    around: Floats  # (1 + responses, span lags): sums of 1 and the raw responses, at the events


@dataclass(frozen=True)
class _Sums:
    """Over one segment."""

    dense: Floats  # (dense width, dense width)
    lagged: Floats  # (span lags, dense width + spans): the last are each span's first lag
    left_out: sparse.coo_array  # (width, width)
    support: Floats  # (span lags,)
    statistics: Floats  # (4, signals): the least, the greatest, the mean and the variance


def cell_grams(layout: Layout, cells: Cells, mask: Mask, workers: Workers) -> Grams:
    study, dense = mask.study, layout.dense_width
    products = np.zeros((len(cells), layout.width, layout.width))
    lagged = np.zeros((len(cells), layout.span_lags, dense + len(layout.spans)))
    support = np.zeros((len(cells), layout.span_lags))
    totals, statistics = np.zeros((len(cells.segments), layout.width)), []
    around = np.zeros((1 + len(layout.responses), layout.span_lags))
    tasks = [mask.rows(each) for each in cells.segments]
    summed = workers.map("Summing", _sums, layout, tasks)
    for sums, cell, total, (recording, _, _) in zip(summed, cells.cell_of, totals, tasks):
        products[cell, :dense, :dense] += sums.dense
        products[cell, sums.left_out.row, sums.left_out.col] -= sums.left_out.data
        lagged[cell] += sums.lagged
        support[cell] += sums.support
        total[:] = sums.lagged[:, 0] @ layout.expansion
        total[:dense] = sums.dense[0]
        statistics.append(sums.statistics)
        around += sums.lagged[:, : len(around)].T
        centres = [recording.centres[name] for name in layout.responses]
        around[1:] += np.outer(centres, sums.lagged[:, 0])
    for gram, own in zip(products, lagged):
        _add_event_blocks(gram, own, layout)
    # Counted, since the subtraction leaves rounding where there should be a zero.
    supported, diagonal = support @ layout.expansion > 0, products.diagonal(axis1=1, axis2=2)
    supported[:, :dense] = diagonal[:, :dense] > 0
    lowest, highest, means, variances = np.stack(statistics, axis=1)
    baselines = np.zeros((len(study.recordings), layout.width))
    if study.validation.baseline == "recording":
        recording_of = np.array([each.recording for each in cells.segments])
        baselines = _baselines(totals, lowest, highest, recording_of)
        own, before = baselines[recording_of], diagonal.copy()
        for cell, gram in enumerate(products):
            _centre(gram, totals[cells.cell_of == cell], own[cells.cell_of == cell])
        # A block without an event still has that column's baseline taken off.
        by_recording = reduce_by(np.logical_or, supported[cells.cell_of], recording_of)
        supported |= by_recording[cells.recording_of]
        supported &= diagonal > CANCELLED * before
        signals = own[:, 1 : 1 + len(layout.signals)]
        lowest, highest, means = lowest - signals, highest - signals, means - signals
    scatter = _scatter(cells.group_of[cells.cell_of], totals[:, :1], means, variances)
    extremes = _extremes(lowest, highest, cells.cell_of)
    return Grams(
        products, supported, *extremes, baselines, scatter[:, : len(layout.responses)], around
    )


def _extremes(lowest: Floats, highest: Floats, owner: Ints) -> tuple[Floats, Floats]:
    return reduce_by(np.minimum, lowest, owner), reduce_by(np.maximum, highest, owner)


def _baselines(totals: Floats, lowest: Floats, highest: Floats, recording_of: Ints) -> Floats:
    """Each recording's column means; 0 for the column of ones, which stays as it is."""
    sums = reduce_by(np.add, totals, recording_of)
    means, signals = sums / sums[:, :1], slice(1, 1 + lowest.shape[1])
    # Clipped, so that a constant signal leaves zeros and not rounding.
    means[:, signals] = means[:, signals].clip(*_extremes(lowest, highest, recording_of))
    means[:, 0] = 0.0
    return means


def _centre(gram: Floats, totals: Floats, means: Floats) -> None:
    """Σ(a − m)(a − m)' is Σaa' − hm' − mh', with h = Σa − nm/2 for each segment's n rows."""
    halfway = totals - totals[:, :1] * means / 2
    gram -= np.vstack([halfway, means]).T @ np.vstack([means, halfway])


def _scatter(group_of: Ints, counts: Floats, means: Floats, variances: Floats) -> Floats:
    """Each group's sums of squares about its means, from its segments' moments."""
    rows = reduce_by(np.add, counts, group_of).clip(min=1)
    overall = reduce_by(np.add, counts * means, group_of) / rows
    return reduce_by(np.add, counts * (variances + (means - overall[group_of]) ** 2), group_of)


def _sums(layout: Layout, rows: Rows) -> _Sums:
    recording, slots, retained = rows
    lagged, width = layout.lagged(recording, slots), layout.dense_width
    inside = slice(layout.margin, layout.margin + len(retained))
    columns = np.zeros((lagged.shape[0], width + len(layout.spans)))
    layout.fill_dense(columns[inside], *rows)
    for column, lags in enumerate(layout.spans.values(), start=width):
        entries = slice(*lagged.indptr[lags.start : lags.start + 2])
        columns[lagged.indices[entries], column] = lagged.data[entries]
    excluded = np.ones(lagged.shape[0], bool)
    excluded[inside] = ~retained
    entries_out = np.flatnonzero(excluded.take(lagged.indices))
    ends = np.searchsorted(entries_out, lagged.indptr)
    out = sparse.csc_array(
        (lagged.data[entries_out], lagged.indices[entries_out], ends), lagged.shape
    )
    out = out @ layout.expansion
    signals = (
        recording.signals[name][slots][retained] - recording.centres[name]
        for name in layout.signals
    )
    return _Sums(
        dense=columns[:, :width].T @ columns[:, :width],
        lagged=lagged.T @ columns,
        left_out=(out.T @ out).tocoo(),
        support=np.diff(lagged.indptr - ends),
        statistics=np.transpose([_statistics(values) for values in signals]),
    )


def _statistics(values: Floats) -> list[float]:
    if not len(values):
        return [np.inf, -np.inf, 0.0, 0.0]
    mean = values.mean()
    deviations = values - mean
    return [values.min(), values.max(), mean, float(deviations @ deviations) / len(values)]


def _add_event_blocks(gram: Floats, lagged: Floats, layout: Layout) -> None:
    dense, spans = layout.dense_width, list(layout.spans.values())
    with_dense = (layout.expansion.T @ lagged[:, :dense])[dense:]
    gram[dense:, :dense], gram[:dense, dense:] = with_dense, with_dense.T
    for a, b in combinations_with_replacement(layout.parts, 2):
        column, row = lagged[spans[a.span], dense + b.span], lagged[spans[b.span], dense + a.span]
        toeplitz = sliding_window_view(np.append(row[:0:-1], column), len(row))[:, ::-1]
        block = toeplitz[a.lags, b.lags]
        if b.basis is not None and block.size < FFT_FROM:
            block = np.ascontiguousarray(block) @ b.basis
        elif b.basis is not None:
            block = linalg.matmul_toeplitz((block[:, 0], block[0]), b.basis)
        if a.basis is not None:  # the parts with a basis come last, so b had one too
            block = a.basis.T @ block
        gram[a.columns, b.columns] += block
        if a is not b:
            gram[b.columns, a.columns] += block.T
