"""Event and progress kernels, with their bases, on the study's grid of slots."""

from dataclasses import dataclass, replace
from math import ceil, floor, inf
from typing import Self

import numpy as np

from heldout.engine.kernels.data.recordings import Events, Recording
from heldout.engine.kernels.data.study import Study
from heldout.engine.numerics.arrays import Floats, Ints
from heldout.schemas.kernels.model import Kernel
from heldout.schemas.table import folded

WINDOW_SLACK = 0.01  # of a slot, so that rounding in the interval never costs a window its ends
SAME_VALUE = 1e-9  # of their size: values that differ by less differ by rounding


@dataclass(frozen=True, order=True)
class EventTrain:
    """Events of one type, each with a slot and a weight."""

    event: str
    moment: str  # the column that is lag 0
    value: str = ""  # empty if every weight is 1
    back: int = 0
    fill: float = 0.0
    centre: float = 0.0  # the fit sees (weight − centre) / scale
    scale: float = 1.0  # infinite where centring would leave only rounding

    def weights(self, events: Events) -> Floats:
        weights = np.full(len(events["time"]), self.fill if self.value else 1.0)
        if self.value:
            weights[self.back :] = events[self.value][: max(len(weights) - self.back, 0)]
        seen: Floats = (weights - self.centre) / self.scale
        return seen

    def standardised(self, study: Study, centred: bool) -> Self:
        events = study.events_of(self.event).values()
        weights = np.hstack([self.weights(each) for each in events])
        rounding = SAME_VALUE * np.abs(weights).max()
        if self.value == "duration":  # a difference of two times has their rounding
            rounding += 2 * np.spacing(max(np.abs(each["time"]).max() for each in events))
        if centred and np.ptp(weights) <= rounding:
            return replace(self, scale=inf)
        centre = weights.mean() if centred else 0.0
        scale = np.hypot.reduce(weights - centre, initial=0) / np.sqrt(len(weights))
        return replace(self, centre=float(centre), scale=float(scale) or 1.0)

    def in_slots(self, recording: Recording) -> tuple[Ints, Floats]:
        """The distinct slots, in order, whose events' weights do not add up to zero."""
        if self not in recording.trains:
            recording.trains[self] = self._in_slots(recording)
        return recording.trains[self]

    def _in_slots(self, recording: Recording) -> tuple[Ints, Floats]:
        if (events := recording.events.get(self.event)) is None:
            return np.zeros(0, np.intp), np.zeros(0)
        weights, slots = self.weights(events), recording.slots[self.event, self.moment]
        if np.any(slots[1:] <= slots[:-1]):
            slots, which = np.unique(slots, return_inverse=True)
            weights = np.bincount(which, weights).astype(float)
        return slots[weights != 0], weights[weights != 0]


@dataclass(frozen=True, order=True)
class EventKernel:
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

    @property
    def unweighted(self) -> EventKernel:
        return replace(self, train=EventTrain(self.train.event, self.train.moment))

    def seconds(self, interval: float) -> Floats:
        return np.arange(self.first, self.first + self.lags, dtype=np.float64) * interval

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
class ProgressKernel:
    """A curve over the way through an event, from its `time` to its `end`."""

    event: str
    width: int

    def basis(self, progress: Floats) -> Floats:
        return _tents(progress, self.width)

    def in_slots(self, recording: Recording, within: slice) -> tuple[Ints, Floats]:
        """Which of these slots lie within an event, and how far through it each is."""
        if (events := recording.events.get(self.event)) is None:
            return np.zeros(0, np.intp), np.zeros(0)
        times, start, end = recording.clock.times[within], events["time"], events["end"]
        first = np.searchsorted(times, start)
        counts = np.searchsorted(times, end) - first
        event = np.repeat(np.arange(len(start)), counts)
        slots = np.arange(counts.sum()) + (first - counts.cumsum() + counts)[event]
        return slots, (times[slots] - start[event]) / (end - start)[event]


def _tents(position: Floats, count: int) -> Floats:
    """Triangles with peaks evenly spaced from 0 to 1, (positions, count). One alone is flat."""
    tents: Floats = np.maximum(0, 1 - np.abs(position[:, None] * (count - 1) - np.arange(count)))
    return tents
