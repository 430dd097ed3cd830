"""All the recordings, their common interval, and the groups that are held out whole."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from heldout.engine.kernels.data.clock import FEWEST_ROWS
from heldout.engine.kernels.data.conditions import ContrastSides, contrast_sides
from heldout.engine.kernels.data.identifiers import identified
from heldout.engine.kernels.data.recordings import (
    Events,
    Recording,
    add_events,
    signal_names,
    split_samples,
)
from heldout.engine.numerics.arrays import Ints
from heldout.engine.numerics.slices import consecutive_slices
from heldout.schemas.inputs import Inputs
from heldout.schemas.kernels.model import Validation
from heldout.schemas.kernels.spec import KernelsSpec
from heldout.schemas.labels import coded
from heldout.schemas.refusal import Refusal
from heldout.schemas.table import folded

THINNING = 16  # a centre need only be near the mean, so one slot in so many gives it


@dataclass(frozen=True)
class Segment:
    """Consecutive slots of one recording."""

    recording: int
    slots: slice
    group: int


@dataclass(frozen=True)
class Study:
    validation: Validation
    recordings: list[Recording]
    interval: float  # Δ
    groups: list[str]  # in code-point order
    segments: list[Segment]  # the recordings whole, or the blocks of the only one
    subjects: list[str]
    subject_of: Ints  # (recordings,)
    contrasts: list[ContrastSides]
    signals: dict[str, str]  # each one's name by its folded name; the responses are first
    headers: dict[str, list[str]]  # of the tables
    values: set[str]  # the folded names that can weight an event

    @classmethod
    def of(cls, spec: KernelsSpec, inputs: Inputs) -> Self:
        validation = spec.validation
        samples, events = identified(inputs.tables["samples"], inputs.tables["events"])
        recordings = split_samples(spec, samples)
        divide = _blocks if validation.group_by == "block" else _groups
        groups, segments = divide(recordings, validation)
        interval = _common_interval(recordings, validation.rate_tolerance)
        add_events(recordings, events, interval)
        _check_nesting(spec, min(validation.folds, len(groups)))
        signals = signal_names(spec, samples)
        _check_flags(signals, inputs.headers["samples"])
        _set_centres(recordings, validation)
        subjects, subject_of = coded(pl.Series([each.subject for each in recordings]))
        conditions = inputs.tables.get("conditions", pl.DataFrame())
        return cls(
            validation=validation,
            recordings=recordings,
            interval=interval,
            groups=groups,
            segments=segments,
            subjects=subjects,
            subject_of=subject_of,
            contrasts=contrast_sides(spec.contrasts, conditions, recordings, subject_of),
            signals=signals,
            headers=inputs.headers,
            values={"duration", *map(folded, events.columns)},
        )

    @property
    def folds(self) -> int:
        return min(self.validation.folds, len(self.groups))

    @cached_property
    def group_of(self) -> Ints:
        """Of each segment."""
        return np.array([each.group for each in self.segments])

    def units(self, unit: str) -> Ints:
        """Which independent unit each group belongs to, given `uncertainty.unit`."""
        units = np.arange(len(self.groups))
        if unit == "subject" and len(self.subjects) > 1:
            units[self.group_of] = self.subject_of
        return units

    @cached_property
    def event_types(self) -> list[str]:
        return sorted({kind for each in self.recordings for kind in each.events})

    def events_of(self, kind: str) -> dict[str, Events]:
        """By the name of each recording that has any."""
        return {each.name: each.events[kind] for each in self.recordings if kind in each.events}


def _check_flags(signals: dict[str, str], header: list[str]) -> None:
    """Left unread, a flag such as `Speed Valid` would let its invalid samples be scored."""
    by_letters = {re.sub(r"[\W_]", "", folded(name)): name for name in header}
    for key, name in signals.items():
        found = by_letters.get(re.sub(r"[\W_]", "", key) + "valid")
        if found and f"{key}_valid" not in map(folded, header) and folded(found) not in signals:
            fix = f"rename it to {name}_valid, or to something unlike that if it is no flag"
            raise Refusal(f"column {found} looks like the flag of {name}", fix, table="samples")


def _set_centres(recordings: list[Recording], validation: Validation) -> None:
    alone = validation.baseline == "recording"
    for sharing in [[each] for each in recordings] if alone else [recordings]:
        for name in sharing[0].signals:
            thinned = np.hstack([each.signals[name][::THINNING] for each in sharing])
            if np.isnan(thinned).all():
                thinned = np.hstack([each.signals[name] for each in sharing])
            known = thinned[~np.isnan(thinned)]
            # The median, as one wild value in a masked slot would drag a mean far away.
            centre = float(np.median(known)) if len(known) else 0.0
            for each in sharing:
                each.centres[name] = centre


def _groups(recordings: list[Recording], validation: Validation) -> tuple[list[str], list[Segment]]:
    group_by = validation.group_by
    labels = [each.subject if group_by == "subject" else each.name for each in recordings]
    place = {label: index for index, label in enumerate(sorted(set(labels)))}
    if group_by == "session" and len(place) < len(labels):
        repeated = next(label for label in labels if labels.count(label) > 1)
        problem = f"two recordings both have the group label {repeated}"
        raise Refusal(problem, "remove the / from a subject or a session", table="samples")
    if len(place) < 2:
        problem = f"holding out needs at least 2 groups by {group_by}, but there is only one"
        fix = f"set validation.group_by: {'session' if len(recordings) > 1 else 'block'}"
        raise Refusal(problem, fix, table="samples")
    return list(place), [
        Segment(index, slice(0, len(each.clock)), place[label])
        for index, (each, label) in enumerate(zip(recordings, labels))
    ]


def _blocks(recordings: list[Recording], validation: Validation) -> tuple[list[str], list[Segment]]:
    if len(recordings) > 1:
        problem = f"blocks are for a single recording, but there are {len(recordings):,}"
        raise Refusal(problem, "hold out by subject or session", key="validation.group_by")
    slots, count = len(recordings[0].clock), validation.folds
    if slots < FEWEST_ROWS * count:
        problem = f"{slots:,} samples make no {count:,} blocks of {FEWEST_ROWS} or more"
        raise Refusal(problem, "use fewer folds", key="validation.folds")
    lengths = (slots // count + (block < slots % count) for block in range(count))
    labels = [f"block {block:0{len(str(count))}}" for block in range(1, count + 1)]
    return labels, [Segment(0, own, block) for block, own in enumerate(consecutive_slices(lengths))]


def _common_interval(recordings: list[Recording], tolerance: float) -> float:
    interval = float(np.median([each.clock.interval for each in recordings]))
    worst = max(recordings, key=lambda each: abs(each.clock.interval - interval))
    if abs(worst.clock.interval - interval) > tolerance * interval:
        raise Refusal(
            f"recording {worst.name} has an interval of {worst.clock.interval:.6g} s, against a "
            f"median of {interval:.6g} s",
            f"resample to one rate, or raise validation.rate_tolerance from {tolerance:g}",
            table="samples",
        )
    return interval


def _check_nesting(spec: KernelsSpec, folds: int) -> None:
    several = [model.name for model in spec.alternatives if len(model.alphas) > 1]
    if spec.validation.alpha_selection == "nested" and folds == 2 and several:
        raise Refusal(
            f"nested needs 3 folds to choose among the alphas of {several[0]}, but there are 2",
            "set it to same_folds, or give each alternative one alpha",
            key="validation.alpha_selection",
        )
