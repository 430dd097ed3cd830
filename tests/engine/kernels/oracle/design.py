"""Recordings, their groups, and the columns of the dense design."""

import math
from itertools import pairwise

import numpy as np
import polars as pl

VALIDATION = {
    "folds": 5,
    "alpha_selection": "nested",
    "average": "groups",
    "baseline": "recording",
    "scale_values": True,
    "min_coverage": 0.5,
    "min_samples": 3,
}


def finite(value):
    return value is not None and math.isfinite(value)


class Recording:
    def __init__(self, samples, events):
        rows = samples.sort("time").to_dicts()
        self.key = {"subject": rows[0]["subject"], "session": rows[0]["session"]}
        self.events = events.filter(**self.key).sort("time").to_dicts()
        for event in self.events:
            event.setdefault("duration", event.get("end") and event["end"] - event["time"])
        steps = np.diff([row["time"] for row in rows])
        gap = 1.5 * np.median(steps)
        self.interval = steps[steps < gap].mean()
        self.jitter = np.abs(steps[steps < gap] - self.interval).max() / self.interval
        self.slots = rows[:1]
        for before, row in pairwise(rows):
            step = row["time"] - before["time"]
            count = 1 if step < gap else max(2, round(step / self.interval))
            self.slots += [{"time": before["time"] + step * i / count} for i in range(1, count)]
            self.slots.append(row)
        self.dropped = len(self.slots) - len(rows)

    def column(self, name):
        return np.array(
            [
                slot[name] if finite(slot.get(name)) and slot.get(f"{name}_valid", True) else np.nan
                for slot in self.slots
            ]
        )

    def snap(self, moment, delta):
        times = self.column("time")
        reach = np.arange(1, 2 + abs(moment - times[0]) // delta) * delta
        distance = np.abs(np.r_[times[0] - reach[::-1], times, times[-1] + reach] - moment)
        return int(np.argmax(distance <= distance.min() + 1e-6 * delta)) - len(reach)

    def of_type(self, kind):
        return [event for event in self.events if event["event"] == kind]


def lags(kernel, delta):
    start, stop = kernel["window"]
    return np.arange(math.ceil(start / delta - 0.01), math.floor(stop / delta + 0.01) + 1)


def basis(kernel, delta):
    k = lags(kernel, delta)
    if "functions" not in kernel:
        return np.eye(len(k))
    if kernel["functions"] == 1:
        return np.ones((len(k), 1))
    centres, h = np.linspace(k[0], k[-1], kernel["functions"], retstep=True)
    u = (k[:, None] - centres) / h
    return np.where(np.abs(u) < 1, (1 + np.cos(np.pi * u)) / 2, 0)


def tents(p, count):
    return [1 if count == 1 else max(0, 1 - abs(p * (count - 1) - j)) for j in range(count)]


def event_slots(recording, kernel, delta):
    column = "end" if kernel.get("at") == "end" else "time"
    return [recording.snap(event[column], delta) for event in recording.of_type(kernel["event"])]


def event_weights(recording, kernel):
    events, back = recording.of_type(kernel["event"]), kernel.get("back", 0)
    if "value" not in kernel:
        return np.ones(len(events))
    values = [kernel.get("fill", 0)] * back + [event[kernel["value"]] for event in events]
    return np.array(values[: len(events)], dtype=float)


def event_columns(recording, kernel, delta, centre=0, scale=1):
    shape, weights = basis(kernel, delta), (event_weights(recording, kernel) - centre) / scale
    x = np.zeros((len(recording.slots), shape.shape[1]))
    for slot, weight in zip(event_slots(recording, kernel, delta), weights):
        for lag, row in zip(lags(kernel, delta), shape):
            if 0 <= slot + lag < len(x):
                x[slot + lag] += weight * row
    return x


def progress_columns(recording, ramp):
    x = np.zeros((len(recording.slots), ramp["functions"]))
    for event in recording.of_type(ramp["event"]):
        for row, slot in zip(x, recording.slots):
            if event["time"] <= slot["time"] < event["end"]:
                p = (slot["time"] - event["time"]) / (event["end"] - event["time"])
                row[:] = tents(p, len(row))
    return x


def labelled(table, other):
    """With any absent subject or session: the other table's, or 1."""
    absent = {"subject", "session"} - {*table.columns}
    labels = {name: [*other.get_column(name, default=[]), "1"][0] for name in absent}
    return table.with_columns(pl.lit(label).alias(name) for name, label in labels.items())


class Study:
    def __init__(self, spec, samples, events, conditions):
        samples, events = labelled(samples, events), labelled(events, samples)
        self.spec, self.conditions = spec, conditions
        self.headers = samples.columns, [*events.columns, "duration"]
        parts = samples.sort("subject", "session").partition_by("subject", "session")
        self.recordings = [Recording(part, events) for part in parts]
        self.subjects = sorted(set(samples["subject"]))
        self.delta = np.median([each.interval for each in self.recordings])
        group_by = "subject" if len(parts) > 1 else "block"
        self.policy = VALIDATION | {"group_by": group_by} | spec.get("validation", {})
        self.blocked = self.policy["group_by"] == "block"
        self.labels = [self.label_slots(each) for each in self.recordings]
        groups = dict.fromkeys(np.concatenate(self.labels).tolist())
        self.groups = [*groups] if self.blocked else sorted(groups)
        self.folds = min(self.policy["folds"], len(self.groups))
        uncertainty = {"level": 0.95, "unit": "subject"} | spec.get("uncertainty", {})
        self.level = uncertainty["level"]
        by_subject = uncertainty["unit"] == "subject" and len(self.subjects) > 1
        self.unit_of = {
            label: each.key["subject"] if by_subject else label
            for each, labels in zip(self.recordings, self.labels)
            for label in labels
        }

    def label_slots(self, recording):
        """The group of each slot."""
        if self.blocked:
            blocks = np.array_split(recording.slots, self.policy["folds"])
            return np.array([f"block {n}" for n, b in enumerate(blocks, start=1) for _ in b])
        subject, session = recording.key.values()
        label = subject if self.policy["group_by"] == "subject" else f"{subject}/{session}"
        return np.full(len(recording.slots), label)
