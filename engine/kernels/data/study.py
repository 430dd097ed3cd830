"""All the recordings, their common interval, and the groups that are held out whole."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from heldout.engine.kernels.data.recordings import (
    Events,
    Recording,
    add_events,
    signal_names,
    split_samples,
)
from heldout.engine.numerics.arrays import Ints
from heldout.schemas.inputs import Inputs
from heldout.schemas.kernels.spec import KernelsSpec
from heldout.schemas.refusal import Refusal
from heldout.schemas.table import folded


@dataclass(frozen=True)
class Study:
    recordings: list[Recording]
    interval: float  # Δ
    groups: list[str]  # in code-point order
    group_of: Ints  # (recordings,)
    folds: int  # K
    signals: dict[str, str]  # each one's name by its folded name; the response is first
    headers: dict[str, list[str]]  # of both tables
    values: set[str]  # the folded names that can weight an event

    @classmethod
    def of(cls, spec: KernelsSpec, inputs: Inputs) -> Self:
        samples, events = inputs.tables["samples"], inputs.tables["events"]
        recordings = split_samples(spec, samples)
        groups, group_of = _groups(recordings, spec.validation.group_by)
        interval = _common_interval(recordings, spec.validation.rate_tolerance)
        add_events(recordings, events, interval)
        folds = min(spec.validation.folds, len(groups))
        _check_nesting(spec, folds)
        signals, values = signal_names(spec, samples), {"duration", *map(folded, events.columns)}
        _check_flags(signals, inputs.headers["samples"])
        return cls(recordings, interval, groups, group_of, folds, signals, inputs.headers, values)

    @property
    def response(self) -> str:
        return next(iter(self.signals))

    @cached_property
    def centres(self) -> dict[str, float]:
        """Near each signal's mean. It is taken off first, or an offset would cancel the digits."""

        def centre(name: str) -> float:
            thinned = np.hstack([each.signals[name][::16] for each in self.recordings])
            if np.isnan(thinned).all():
                thinned = np.hstack([each.signals[name] for each in self.recordings])
            known = thinned[~np.isnan(thinned)]
            # The median, as one wild value in a masked slot would drag a mean far away.
            return float(np.median(known)) if len(known) else 0.0

        return {name: centre(name) for name in self.signals}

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


def _groups(recordings: list[Recording], group_by: str) -> tuple[list[str], Ints]:
    labels = [each.subject if group_by == "subject" else each.name for each in recordings]
    place = {label: index for index, label in enumerate(sorted(set(labels)))}
    if group_by == "session" and len(place) < len(labels):
        repeated = next(label for label in labels if labels.count(label) > 1)
        problem = f"two recordings both have the group label {repeated}"
        raise Refusal(problem, "remove the / from a subject or a session", table="samples")
    if len(place) < 2:
        problem = f"holding out needs at least 2 groups by {group_by}, but there is only one"
        fix = (
            "add data, or split a long recording into sessions and set validation.group_by: session"
        )
        raise Refusal(problem, fix, table="samples")
    return list(place), np.array([place[label] for label in labels])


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
