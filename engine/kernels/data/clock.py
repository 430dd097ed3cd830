"""A recording's own timestamps as evenly numbered slots, with dropped frames left in place."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.schemas.refusal import Refusal

FEWEST_ROWS = 3
MOST_SLOTS_PER_ROW = 10
GAP = 1.5  # median steps
NEARER = 1e-6  # of the interval: by less than this, rounding would decide a halfway event
FAR = 1e15  # slots


@dataclass(frozen=True)
class Clock:
    times: Floats  # (slots,)
    filled: Ints | slice  # the slots that have a row
    dropped: int
    interval: float
    jitter: float

    @classmethod
    def of(cls, times: Floats, rows: Ints | range, name: str, tolerance: float) -> Self:
        """`times` is sorted, and `rows` says where each stands in the table."""

        def refusal(problem: str, fix: str, step: int) -> Refusal:
            found = {int(rows[at]): f"time {times[at]:.15g}" for at in (step, step + 1)}
            return Refusal(f"recording {name} {problem}", fix, table="samples", rows=found)

        if len(times) < FEWEST_ROWS:
            problem = f"recording {name} has only {len(times)} of the {FEWEST_ROWS} rows it needs"
            raise Refusal(problem, "remove it, or check subject and session", table="samples")
        steps = np.diff(times)
        if steps.min() == 0:
            fix = (
                "give each sample one row, tell recordings apart by columns subject and session, "
                "and write times with enough digits"
            )
            raise refusal("has a repeated time", fix, int(steps.argmin()))
        regular = steps < GAP * np.median(steps)
        interval = float(steps.mean(where=regular))
        errors = np.abs(steps - interval) * regular
        if (jitter := float(errors.max() / interval)) > tolerance:
            problem = f"has a step {jitter:.1%} off its interval of {interval:.6g} s"
            fix = f"correct the times, or raise validation.sampling_tolerance from {tolerance:g}"
            raise refusal(problem, fix, int(errors.argmax()))
        if regular.all():
            return cls(times, slice(None), 0, interval, jitter)
        advances = np.where(regular, 1.0, np.maximum(2.0, np.rint(steps / interval)))
        if (slots := 1 + advances.sum()) > MOST_SLOTS_PER_ROW * len(times):
            problem = f"spans {slots:,.0f} slots with {len(times):,} rows, over 10 slots a row"
            fix = "correct the stray time, or make the parts around the gap separate sessions"
            raise refusal(problem, fix, int(steps.argmax()))
        filled = np.append(0, advances.astype(np.intp).cumsum())
        every = np.interp(np.arange(int(slots)), filled, times)
        return cls(every, filled, int(slots) - len(times), interval, jitter)

    def __len__(self) -> int:
        return len(self.times)

    def spread(self, values: Floats) -> Floats:
        """One value a row as one a slot, NaN at dropped frames."""
        if not self.dropped:
            return values
        every = np.full(len(self), np.nan)
        every[self.filled] = values
        return every

    def snap(self, moments: Floats, interval: float) -> Ints:
        """The nearest slots. Beyond either end they continue in steps of `interval`."""
        times, last = self.times, len(self) - 1
        before = (np.searchsorted(times, moments, side="right") - 1).clip(0, last - 1)
        lead = (moments - times[before]) - (times[before + 1] - moments)
        beyond = (moments - moments.clip(times[0], times[-1])).clip(-FAR * interval, FAR * interval)
        steps = np.ceil(beyond / interval - (1 + NEARER) / 2).astype(np.intp)
        slots: Ints = before + (lead > NEARER * interval) + steps
        return slots
