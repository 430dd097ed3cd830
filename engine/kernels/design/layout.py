"""The columns of several models as one set, and those columns within one recording.

The order is ones, the response, covariates and progress kernels (the *dense* columns), then the
event kernels. Those are linear in the *spans*: each train at every lag that any kernel uses.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from heldout.engine.kernels.data.recordings import Recording
from heldout.engine.kernels.data.study import Study
from heldout.engine.kernels.design.predictors import EventKernel, Model, ProgressBasis
from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.numerics.slices import side_by_side


@dataclass(frozen=True)
class ColumnBlock:
    """Event-kernel columns that one or more models share."""

    kernel: EventKernel
    span: int
    lags: slice  # within that span
    columns: slice
    basis: Floats | None


class Layout:
    def __init__(self, models: list[Model], study: Study) -> None:
        covariates = sorted({column for model in models for column in model.covariates.values()})
        self.centres = {name: study.centres[name] for name in (study.response, *covariates)}
        self.interval = study.interval
        ramps = sorted({ramp for model in models for ramp in model.ramps.values()})
        self.ramps, self.dense_width = _placed(ramps, 1 + len(self.centres))
        kernels = {kernel for model in models for kernel in model.kernels.values()}
        smooth = sorted(kernel for kernel in kernels if kernel.functions)
        self._kernels, self.width = _placed(_merged(kernels - {*smooth}) + smooth, self.dense_width)
        self.spans, self.span_lags = _placed(_merged(kernels), 0)
        self.margin = max((span.lags for span in self.spans), default=0)

    @cached_property
    def parts(self) -> list[ColumnBlock]:
        parts = []
        for kernel, columns in self._kernels.items():
            index, span = next(pair for pair in enumerate(self.spans) if pair[1].holds(kernel))
            lags = slice(kernel.first - span.first, kernel.first - span.first + kernel.lags)
            basis = kernel.basis() if kernel.functions else None
            parts.append(ColumnBlock(kernel, index, lags, columns, basis))
        return parts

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
        """Ones, the response, then the model's own columns in its order."""
        every, signals = np.arange(self.width), list(self.centres)
        columns = [every[:2], *(self._kernel_columns(each) for each in model.kernels.values())]
        columns += [every[self.ramps[ramp]] for ramp in model.ramps.values()]
        columns += [every[[1 + signals.index(name)]] for name in model.covariates.values()]
        return np.hstack(columns)

    def _kernel_columns(self, kernel: EventKernel) -> Ints:
        whole = kernel
        if not kernel.functions:
            whole = next(each for each in self._kernels if each.holds(kernel))
        start = self._kernels[whole].start + kernel.first - whole.first
        return np.arange(start, start + kernel.width)

    def fill_dense(self, zeros: Floats, recording: Recording, retained: Flags) -> None:
        """`zeros` is (slots, dense width or more), and stays zero at the slots that are masked."""
        zeros[:, 0] = retained
        for column, (name, centre) in enumerate(self.centres.items(), start=1):
            np.subtract(recording.signals[name], centre, out=zeros[:, column], where=retained)
        for ramp, columns in self.ramps.items():
            slots, progress = ramp.in_slots(recording)
            zeros[slots, columns] = ramp.basis(progress) * retained[slots, None]

    def lagged(self, recording: Recording) -> sparse.csc_array:
        """The spans' columns, with `margin` more rows at each end for the lags that overhang."""
        slots, rows, weights = len(recording.clock), [np.zeros(0, np.int32)], [np.zeros(0)]
        for span in self.spans:
            at, weight = span.train.in_slots(recording, self.interval)
            touches = (at + span.first > -span.lags) & (at + span.first < slots)
            first_rows = (at[touches] + span.first + self.margin).astype(np.int32)
            rows.append((np.arange(span.lags, dtype=np.int32)[:, None] + first_rows).ravel())
            weights.append(np.tile(weight[touches], span.lags))
        lags = [1, *(span.lags for span in self.spans)]
        ends = np.repeat([len(each) // count for each, count in zip(rows, lags)], lags).cumsum()
        arrays = np.concatenate(weights), np.concatenate(rows), ends.astype(np.int32)
        return sparse.csc_array(arrays, shape=(slots + 2 * self.margin, self.span_lags))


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


def _placed[Block: (EventKernel, ProgressBasis)](
    blocks: list[Block], start: int
) -> tuple[dict[Block, slice], int]:
    """Side by side from `start`, and where they end."""
    widths = [block.width for block in blocks]
    return dict(zip(blocks, side_by_side(widths, start))), start + sum(widths)
