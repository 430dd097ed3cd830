"""Which slots a model retains: the evidence that its score stands on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heldout.engine.kernels.data.recordings import Recording
from heldout.engine.kernels.data.study import Segment, Study
from heldout.engine.numerics.arrays import Flags, Ints
from heldout.engine.numerics.folds import balanced_folds
from heldout.schemas.fingerprint import json_digest, sha256

type Rows = tuple[Recording, slice, Flags]  # some slots of a recording, and which are retained


def run_starts(retained: Flags) -> Flags:
    return np.append(retained[0], retained[1:] > retained[:-1])


@dataclass(frozen=True)
class Mask:
    """Each list has one entry for each recording. Columns go by their folded names."""

    study: Study
    response: str
    columns: frozenset[str]  # that must be valid

    @cached_property
    def retained(self) -> list[Flags]:
        return [
            ~np.logical_or.reduce([np.isnan(each.signals[name]) for name in self.columns])
            for each in self.study.recordings
        ]

    @cached_property
    def counts(self) -> Ints:
        return np.array([np.count_nonzero(each) for each in self.retained])

    def rows(self, segment: Segment) -> Rows:
        index, slots = segment.recording, segment.slots
        return self.study.recordings[index], slots, self.retained[index][slots]

    @cached_property
    def group_counts(self) -> Ints:
        counts = [np.count_nonzero(self.rows(each)[2]) for each in self.study.segments]
        return np.bincount(self.study.group_of, counts).astype(np.intp)

    @cached_property
    def fold_of(self) -> Ints:
        """Of each group."""
        if self.study.validation.group_by == "block":
            return self.study.group_of
        return balanced_folds(self.group_counts, self.study.folds)

    @cached_property
    def coverage(self) -> list[float]:
        return [count / len(each) for count, each in zip(self.counts.tolist(), self.retained)]

    @cached_property
    def runs(self) -> list[int]:
        return [int(np.count_nonzero(run_starts(each))) for each in self.retained]

    @cached_property
    def fingerprints(self) -> tuple[str, ...]:
        return tuple(sha256(each.tobytes()) for each in self.retained)

    @cached_property
    def evidence(self) -> str:
        scored = []
        for each, retained, slots in zip(self.study.recordings, self.retained, self.fingerprints):
            response = each.signals[self.response][retained]
            response += 0.0  # −0 + 0 is 0
            values = sha256(response.astype("<f8", copy=False).data)
            scored.append([each.subject, each.session, slots, values])
        return json_digest(
            [self.study.validation.fingerprinted() | {"folds": self.study.folds}, scored]
        )
