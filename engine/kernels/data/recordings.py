"""The samples and events of each recording, on its own clock."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import polars as pl

from heldout.engine.kernels.data.clock import Clock
from heldout.engine.numerics.arrays import Floats, Ints
from heldout.schemas.cell_checks import LARGEST_VALUE, bad_cells, check_magnitude
from heldout.schemas.kernels.spec import KernelsSpec
from heldout.schemas.labels import levels, loosened
from heldout.schemas.refusal import Refusal, quoted
from heldout.schemas.table import folded

type Events = dict[str, Floats]  # of one type, in time order: each column by its folded name


@dataclass(frozen=True)
class Recording:
    subject: str
    session: str
    clock: Clock
    signals: dict[str, Floats]  # by folded name, (slots,), NaN where invalid
    events: dict[str, Events] = field(default_factory=dict)  # by type
    # Near each signal's mean. It is taken off first, or an offset would cancel the digits.
    centres: dict[str, float] = field(default_factory=dict)
    # Where the events fall, by their type and by `time` or `end`.
    slots: dict[tuple[str, str], Ints] = field(default_factory=dict)
    # What each event train comes to here, since every pass over the samples asks again.
    trains: dict[object, tuple[Ints, Floats]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.subject}/{self.session}"

    def add(self, kind: str, events: Events, interval: float) -> None:
        self.events[kind] = events
        for moment in ("time", "end"):
            if not np.isnan(events[moment]).any():
                self.slots[kind, moment] = self.clock.snap(events[moment], interval)

    @property
    def events_outside(self) -> int:
        slots = (self.slots[kind, "time"] for kind in self.events)
        return sum(int(np.sum((each < 0) | (each >= len(self.clock)))) for each in slots)

    @property
    def event_count(self) -> int:
        return sum(len(events["time"]) for events in self.events.values())


def signal_names(spec: KernelsSpec, samples: pl.DataFrame) -> dict[str, str]:
    """The responses, then each covariate or mask column that the table has, by folded name."""
    present = {folded(name): name for name in samples.columns}
    others = sorted({*map(folded, spec.covariates + spec.mask_columns)} & present.keys())
    return {name: present[name] for name in (*map(folded, spec.responses), *others)}


def split_samples(spec: KernelsSpec, samples: pl.DataFrame) -> list[Recording]:
    """In order of subject, then session."""
    columns = {folded(values.name): values for values in samples}
    times = samples["time"].to_numpy()
    signals = {
        name: _numbers(columns[name], "samples", columns.get(f"{name}_valid"))
        for name in signal_names(spec, samples)
    }
    recordings = []
    for (subject, session), rows in _rows_by(samples, "subject", "session"):
        own = times[_index(rows)]
        if np.any(own[1:] < own[:-1]):
            order = own.argsort(kind="stable")
            rows, own = np.asarray(rows)[order], own[order]
        clock = Clock.of(own, rows, f"{subject}/{session}", spec.validation.sampling_tolerance)
        spread = {name: clock.spread(values[_index(rows)]) for name, values in signals.items()}
        recordings.append(Recording(subject, session, clock, spread))
    return recordings


def add_events(recordings: list[Recording], events: pl.DataFrame, interval: float) -> None:
    if "end" in events.columns and (wrong := events["end"] <= events["time"]).any():
        fix = "give `end` on the same clock as `time`, or leave it empty"
        raise bad_cells(events["end"], wrong, "column end must be after time", fix, "events")
    numeric = (values for values in events if values.dtype == pl.Float64)
    columns = {folded(values.name): _numbers(values, "events") for values in numeric}
    columns.setdefault("end", np.full(events.height, np.nan))
    columns.setdefault("duration", columns["end"] - columns["time"])
    _check_types(events["event"])
    known = {(each.subject, each.session): each for each in recordings}
    for (subject, session, kind), rows in _rows_by(events, "subject", "session", "event"):
        if (subject, session) not in known:
            problem = f"recording {subject}/{session} has events, but no samples"
            fix = "spell subject and session as in the samples, or remove those events"
            raise Refusal(problem, fix, table="events", rows={int(rows[0]): quoted(kind)})
        own = {name: values[_index(rows)] for name, values in columns.items()}
        order = np.lexsort([*own.values(), own["time"]])
        known[subject, session].add(kind, {name: own[name][order] for name in own}, interval)
    for each in recordings:
        if 0 < each.event_count == each.events_outside:
            raise _wrong_clock(each)


def _check_types(types: pl.Series) -> None:
    spelt: dict[str, str] = {}
    for kind, plain in zip(levels(types), loosened(levels(types)).str.replace_all(r"\s", "")):
        if (other := spelt.setdefault(plain, kind)) != kind:
            raise Refusal(
                f"the event types {quoted(other)} and {quoted(kind)} differ only in letter case "
                "or spaces",
                "spell them alike if they are one type, or else rename one",
                table="events",
                rows={(types == each).arg_true()[0]: quoted(each) for each in (other, kind)},
            )


def _wrong_clock(recording: Recording) -> Refusal:
    times = np.hstack([each["time"] for each in recording.events.values()])
    own = recording.clock.times
    return Refusal(
        f"the events of recording {recording.name} all lie outside it: they run from "
        f"{times.min():.10g} to {times.max():.10g}, and its samples from {own[0]:.10g} to "
        f"{own[-1]:.10g}",
        "give event times in seconds, on the clock of the samples",
        table="events",
    )


def _numbers(column: pl.Series, table: str, valid: pl.Series | None = None) -> Floats:
    """NaN where invalid."""
    numbers = column.alias("").cast(pl.Float64)
    values, ends = numbers.to_numpy(), (numbers.min(), numbers.max())
    if valid is not None:
        values = np.where(valid.cast(pl.Float64).to_numpy() == 1, values, np.nan)
    if any(isinstance(end, float) and abs(end) > LARGEST_VALUE for end in ends):
        values = np.where(np.isinf(values), np.nan, values)
        check_magnitude(pl.Series(column.name, values), table)
    return values


def _rows_by(table: pl.DataFrame, *labels: str) -> Iterator[tuple[tuple[str, ...], Ints | range]]:
    """Each combination of labels in order, with its rows: a range if they lie together."""

    def starts(keys: list[Ints]) -> Ints:
        changed = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
        return np.append(0, np.flatnonzero(changed) + 1)

    if table.is_empty():
        return
    keys = [table[name].to_physical().to_numpy() for name in labels]
    first, order = starts(keys), None
    if table.select(labels)[first].is_duplicated().any():
        order = np.lexsort(keys[::-1])
        first = starts([key[order] for key in keys])
    names = table.select(labels)[first if order is None else order[first]].rows()
    for name, (start, stop) in sorted(zip(names, pairwise([*first.tolist(), table.height]))):
        yield name, range(start, stop) if order is None else order[start:stop]


def _index(rows: Ints | range) -> Ints | slice:
    return slice(rows.start, rows.stop) if isinstance(rows, range) else rows
