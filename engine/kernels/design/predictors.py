"""A declared model's predictors on the study's grid of slots."""

from dataclasses import dataclass
from math import ceil, floor
from typing import Self

import numpy as np

from heldout.engine.kernels.data.recordings import Recording
from heldout.engine.numerics.arrays import Floats, Ints
from heldout.schemas.kernels.model import Alternative, Kernel, Validation
from heldout.schemas.table import folded

WINDOW_SLACK = 0.01  # of a slot, so that rounding in the interval never costs a window its ends


@dataclass(frozen=True, order=True)
class EventTrain:
    """Events of one type, each with a slot and a weight."""

    event: str
    moment: str  # the column that is lag 0
    value: str  # empty if every weight is 1
    back: int
    fill: float

    def in_slots(self, recording: Recording, interval: float) -> tuple[Ints, Floats]:
        """The distinct slots, in order, whose events' weights do not add up to zero."""
        if (events := recording.events.get(self.event)) is None:
            return np.zeros(0, np.intp), np.zeros(0)
        weights = np.full(len(events["time"]), self.fill if self.value else 1.0)
        if self.value:
            weights[self.back :] = events[self.value][: max(len(weights) - self.back, 0)]
        slots = recording.clock.snap(events[self.moment], interval)
        if np.any(slots[1:] <= slots[:-1]):
            slots, which = np.unique(slots, return_inverse=True)
            weights = np.bincount(which, weights).astype(float)
        return slots[weights != 0], weights[weights != 0]


@dataclass(frozen=True, order=True)
class EventKernel:
    """An event kernel."""

    train: EventTrain
    first: int
    lags: int  # how many
    functions: int = 0  # raised cosines; with none, each lag has its own column

    @classmethod
    def of(cls, kernel: Kernel, interval: float) -> Self:
        first = ceil(kernel.window[0] / interval - WINDOW_SLACK)
        last = floor(kernel.window[1] / interval + WINDOW_SLACK)
        moment, value = "end" if kernel.at == "end" else "time", folded(kernel.value or "")
        train = EventTrain(str(kernel.event), moment, value, kernel.back, kernel.fill)
        return cls(train, first, last - first + 1, kernel.functions or 0)

    @property
    def width(self) -> int:
        return self.functions or self.lags

    def holds(self, other: EventKernel) -> bool:
        start = other.first - self.first
        return self.train == other.train and 0 <= start <= self.lags - other.lags

    def basis(self) -> Floats:
        """The raised cosines, (lags, functions)."""
        tents = _tents(np.linspace(0, 1, self.lags), self.functions)
        bumps: Floats = (1 - np.cos(np.pi * tents)) / 2
        return bumps

    def curve(self, weights: Floats) -> Floats:
        """(..., width) to (..., lags)."""
        return weights @ self.basis().T if self.functions else weights


@dataclass(frozen=True, order=True)
class ProgressBasis:
    """A progress kernel."""

    event: str
    width: int

    def basis(self, progress: Floats) -> Floats:
        return _tents(progress, self.width)

    def in_slots(self, recording: Recording) -> tuple[Ints, Floats]:
        """The slots that lie within an event, and how far through it each is."""
        if (events := recording.events.get(self.event)) is None:
            return np.zeros(0, np.intp), np.zeros(0)
        times, start, end = recording.clock.times, events["time"], events["end"]
        first = np.searchsorted(times, start)
        counts = np.searchsorted(times, end) - first
        event = np.repeat(np.arange(len(start)), counts)
        slots = np.arange(counts.sum()) + (first - counts.cumsum() + counts)[event]
        return slots, (times[slots] - start[event]) / (end - start)[event]


def _tents(position: Floats, count: int) -> Floats:
    """Triangles with peaks evenly spaced from 0 to 1, (positions, count). One alone is flat."""
    tents: Floats = np.maximum(0, 1 - np.abs(position[:, None] * (count - 1) - np.arange(count)))
    return tents


@dataclass(frozen=True)
class Model:
    declared: Alternative
    kernels: dict[str, EventKernel]
    ramps: dict[str, ProgressBasis]
    covariates: dict[str, str]  # each one's folded name

    @classmethod
    def of(cls, declared: Alternative, interval: float) -> Self:
        return cls(
            declared,
            {name: EventKernel.of(kernel, interval) for name, kernel in declared.kernels.items()},
            {
                name: ProgressBasis(str(each.event), each.functions)
                for name, each in declared.progress.items()
            },
            {name: folded(name) for name in declared.covariates},
        )

    @property
    def name(self) -> str:
        return self.declared.name

    @property
    def alphas(self) -> Floats:
        return np.sort(self.declared.alphas)

    def is_nested(self, validation: Validation) -> bool:
        return validation.alpha_selection == "nested" and len(self.declared.alphas) > 1

    @property
    def widths(self) -> dict[str, int]:
        """How many columns each predictor has, in the order of the model's columns."""
        curves: dict[str, EventKernel | ProgressBasis] = {**self.kernels, **self.ramps}
        widths = {name: each.width for name, each in curves.items()}
        return widths | dict.fromkeys(self.covariates, 1)

    @property
    def width(self) -> int:
        return sum(self.widths.values())
