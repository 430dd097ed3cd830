"""Cells: the largest sets of rows that every fit takes or leaves whole."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from heldout.engine.kernels.data.study import Segment, Study
from heldout.engine.numerics.arrays import Flags, Ints


@dataclass(frozen=True)
class Cells:
    segments: list[Segment]
    cell_of: Ints  # (segments,)
    group_of: Ints  # (cells,)
    recording_of: Ints  # (cells,): one of its recordings, whose subject and conditions are its own
    near: Ints  # (2, cells): the first and last group whose training leaves the cell out

    @classmethod
    def of(cls, study: Study, buffer: int) -> Self:
        """`buffer` is how many slots training leaves out on each side of a held-out block."""
        if study.validation.group_by == "block":
            return cls._of_blocks(study.segments, buffer)
        keys = np.vstack([study.group_of, *(sides.recordings for sides in study.contrasts)])
        _, first, cell_of = np.unique(keys, axis=1, return_index=True, return_inverse=True)
        group_of = study.group_of[first]
        return cls(study.segments, cell_of, group_of, first, np.array([group_of, group_of]))

    @classmethod
    def _of_blocks(cls, blocks: list[Segment], buffer: int) -> Self:
        edges = np.array([0, *(block.slots.stop for block in blocks)])
        inner = edges[1:-1]
        cuts = np.unique(np.r_[edges, inner - buffer, inner + buffer].clip(0, edges[-1]))
        first, group_of, last = (
            np.searchsorted(inner, cuts[:-1] + shift, side="right")
            for shift in (-buffer, 0, buffer)
        )
        ends = zip(pairwise(cuts.tolist()), group_of.tolist())
        segments = [Segment(0, slice(*slots), group) for slots, group in ends]
        cells = np.arange(len(segments))
        return cls(segments, cells, group_of, np.zeros_like(cells), np.array([first, last]))

    def __len__(self) -> int:
        return len(self.group_of)

    def training(self, held_out: Flags) -> Flags:
        """The cells that may be fitted to predict these groups."""
        before = np.append(0, held_out.cumsum())
        kept: Flags = before[self.near[0]] == before[self.near[1] + 1]
        return kept
