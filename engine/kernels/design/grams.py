"""One Gram matrix for each group, without the design matrix.

Over all time, the block of two event trains is Toeplitz, so one row and one column give it. The
rows that are masked or beyond a recording's ends are few, and are then taken off.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg, sparse

from heldout.engine.kernels.data.masks import Mask
from heldout.engine.kernels.data.recordings import Recording
from heldout.engine.kernels.design.layout import Layout
from heldout.engine.numerics.arrays import Flags, Floats
from heldout.engine.parallel.workers import Workers

FFT_FROM = 200_000  # entries of a Toeplitz block


@dataclass(frozen=True)
class Grams:
    products: Floats  # (groups, width, width)
    supported: Flags  # (groups, width): is a column other than zero on some retained row?
    lowest: Floats  # (groups, signals): of the response, then each covariate
    highest: Floats
    response_scatter: Floats  # (groups,): `products` would lose it where a response is nearly flat


@dataclass(frozen=True)
class _Sums:
    """Over one recording."""

    dense: Floats  # (dense width, dense width)
    lagged: Floats  # (span lags, dense width + spans): the last are each span's first lag
    left_out: sparse.coo_array  # (width, width)
    support: Floats  # (span lags,)
    lowest: Floats
    highest: Floats
    response: tuple[float, float]  # its mean and variance


def group_grams(layout: Layout, mask: Mask, workers: Workers) -> Grams:
    study, dense = mask.study, layout.dense_width
    groups = len(study.groups)
    products = np.zeros((groups, layout.width, layout.width))
    lagged = np.zeros((groups, layout.span_lags, dense + len(layout.spans)))
    support = np.zeros((groups, layout.span_lags))
    lowest = np.full((groups, len(layout.centres)), np.inf)
    highest = -lowest
    tasks, response = list(zip(study.recordings, mask.retained)), []
    for sums, group in zip(workers.map("Summing", _sums, layout, tasks), study.group_of):
        products[group, :dense, :dense] += sums.dense
        products[group, sums.left_out.row, sums.left_out.col] -= sums.left_out.data
        lagged[group] += sums.lagged
        support[group] += sums.support
        lowest[group] = np.minimum(lowest[group], sums.lowest)
        highest[group] = np.maximum(highest[group], sums.highest)
        response.append(sums.response)
    for gram, own in zip(products, lagged):
        _add_event_blocks(gram, own, layout)
    # Counted, since the subtraction leaves rounding where there should be a zero.
    supported = support @ layout.expansion > 0
    supported[:, :dense] = products.diagonal(axis1=1, axis2=2)[:, :dense] > 0
    return Grams(products, supported, lowest, highest, _scatter(mask, *np.transpose(response)))


def _scatter(mask: Mask, means: Floats, variances: Floats) -> Floats:
    """Each group's sum of squares about its mean, from its recordings' moments."""
    group, counts = mask.study.group_of, mask.counts
    overall = np.bincount(group, counts * means) / np.bincount(group, counts)
    return np.bincount(group, counts * (variances + (means - overall[group]) ** 2)).astype(float)


def _sums(layout: Layout, task: tuple[Recording, Flags]) -> _Sums:
    recording, retained = task
    lagged, width = layout.lagged(recording), layout.dense_width
    inside = slice(layout.margin, layout.margin + len(retained))
    columns = np.zeros((lagged.shape[0], width + len(layout.spans)))
    layout.fill_dense(columns[inside], recording, retained)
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
    signals = [recording.signals[name][retained] for name in layout.centres]
    return _Sums(
        dense=columns[:, :width].T @ columns[:, :width],
        lagged=lagged.T @ columns,
        left_out=(out.T @ out).tocoo(),
        support=np.diff(lagged.indptr - ends),
        lowest=np.array([values.min() for values in signals]),
        highest=np.array([values.max() for values in signals]),
        response=(signals[0].mean(), signals[0].var()),
    )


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
