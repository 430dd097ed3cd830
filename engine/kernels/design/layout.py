"""The columns of several models as one set, and those columns within one recording.

The order is ones, responses, covariates and progress kernels (the *dense* columns), then the
event kernels. Those are linear in the *spans*: each train at every lag that any kernel uses.
The spans also hold each train unweighted, for the event averages.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from heldout.engine.kernels.data.recordings import Recording
from heldout.engine.kernels.design.model import Model
from heldout.engine.kernels.design.predictors import EventKernel, ProgressKernel
from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.numerics.slices import consecutive_slices


@dataclass(frozen=True)
class ColumnBlock:
    """Event-kernel columns that one or more models share."""

    kernel: EventKernel
    span: int
    lags: slice  # within that span
    columns: slice
    basis: Floats | None


class Layout:
    def __init__(self, models: list[Model], responses: list[str]) -> None:
        covariates = sorted({column for model in models for column in model.covariates.values()})
        self.responses, self.signals = responses, [*responses, *covariates]
        progress_kernels = sorted(
            {kernel for model in models for kernel in model.progress_kernels.values()}
        )
        self.progress_kernels, self.dense_width = _placed(progress_kernels, 1 + len(self.signals))
        kernels = {kernel for model in models for kernel in model.kernels.values()}
        smooth = sorted(kernel for kernel in kernels if kernel.functions)
        self._kernels, self.width = _placed(_merged(kernels - {*smooth}) + smooth, self.dense_width)
        plain = {kernel.unweighted for kernel in kernels}
        self.spans, self.span_lags = _placed(_merged(kernels | plain), 0)
        self.margin = max((span.lags for span in self.spans), default=0)

    @cached_property
    def parts(self) -> list[ColumnBlock]:
        parts = []
        for kernel, columns in self._kernels.items():
            basis = kernel.basis() if kernel.functions else None
            parts.append(ColumnBlock(kernel, *self._in_span(kernel), columns, basis))
        return parts

    def _in_span(self, kernel: EventKernel) -> tuple[int, slice]:
        index, span = next(pair for pair in enumerate(self.spans) if pair[1].holds(kernel))
        return index, slice(kernel.first - span.first, kernel.first - span.first + kernel.lags)

    def lags_of(self, kernel: EventKernel) -> Ints:
        """Its places among all the spans' lags."""
        index, lags = self._in_span(kernel)
        span = list(self.spans.values())[index]
        return np.arange(self.span_lags)[span][lags]

    @cached_property
    def expansion(self) -> sparse.csc_array:
        """From all the columns' weights to curves over the spans, (span lags, width)."""
        starts = [lags.start for lags in self.spans.values()]
        blocks = [sparse.csc_array((self.span_lags, self.dense_width))]
        for part in self.parts:
            rows = sparse.eye_array(
                self.span_lags,
                part.kernel.lags,
                k=-starts[part.span] - part.lags.start,
                format="csc",
            )
            blocks.append(rows if part.basis is None else rows @ sparse.csc_array(part.basis))
        return sparse.hstack(blocks, format="csc")

    def columns_of(self, model: Model) -> Ints:
        """Ones, the responses, then the model's own columns in its order."""
        every, signals = np.arange(self.width), self.signals
        columns = [every[: 1 + len(self.responses)]]
        columns += [self._kernel_columns(each) for each in model.kernels.values()]
        columns += [
            every[self.progress_kernels[kernel]] for kernel in model.progress_kernels.values()
        ]
        columns += [every[[1 + signals.index(name)]] for name in model.covariates.values()]
        return np.hstack(columns)

    def _kernel_columns(self, kernel: EventKernel) -> Ints:
        whole = kernel
        if not kernel.functions:
            whole = next(each for each in self._kernels if each.holds(kernel))
        start = self._kernels[whole].start + kernel.first - whole.first
        return np.arange(start, start + kernel.width)

    def fill_dense(self, zeros: Floats, recording: Recording, slots: slice, kept: Flags) -> None:
        """`zeros` is (slots, dense width or more), and stays zero where `kept` is not true."""
        zeros[:, 0] = kept
        for column, name in enumerate(self.signals, start=1):
            values, centre = recording.signals[name][slots], recording.centres[name]
            np.subtract(values, centre, out=zeros[:, column], where=kept)
        for kernel, columns in self.progress_kernels.items():
            at, progress = kernel.in_slots(recording, slots)
            zeros[at, columns] = kernel.basis(progress) * kept[at, None]

    def lagged(self, recording: Recording, within: slice) -> sparse.csc_array:
        """The spans' columns, with `margin` more rows at each end for the lags that overhang."""
        slots, trains = within.stop - within.start, []
        for span in self.spans:
            at, weight = span.train.in_slots(recording)
            first = at + (span.first - within.start)
            touches = (first > -span.lags) & (first < slots)
            trains.append(((first[touches] + self.margin).astype(np.int32), weight[touches]))
        counts = [0, *(len(first) for first, _ in trains)]
        ends = np.repeat(counts, [1, *(span.lags for span in self.spans)]).cumsum().astype(np.int32)
        weights, rows = np.empty(ends[-1]), np.empty(ends[-1], np.int32)
        for (span, lags), (first, weight) in zip(self.spans.items(), trains):
            own, shifts = slice(ends[lags.start], ends[lags.stop]), np.arange(span.lags, dtype="i4")
            np.add(shifts[:, None], first, out=rows[own].reshape(span.lags, -1))
            weights[own].reshape(span.lags, -1)[:] = weight
        return sparse.csc_array((weights, rows, ends), (slots + 2 * self.margin, self.span_lags))


def _merged(kernels: Iterable[EventKernel]) -> list[EventKernel]:
    """The fewest plain kernels that cover these kernels' lags."""
    merged: list[EventKernel] = []
    for kernel in sorted(kernels):
        last = merged[-1] if merged else None
        if last and last.train == kernel.train and kernel.first <= last.first + last.lags:
            merged[-1] = replace(last, lags=max(last.lags, kernel.first + kernel.lags - last.first))
        else:
            merged.append(replace(kernel, functions=0))
    return merged


def _placed[Block: (EventKernel, ProgressKernel)](
    blocks: list[Block], start: int
) -> tuple[dict[Block, slice], int]:
    """Side by side from `start`, and where they end."""
    widths = [block.width for block in blocks]
    return dict(zip(blocks, consecutive_slices(widths, start))), start + sum(widths)
