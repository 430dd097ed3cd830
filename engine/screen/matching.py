"""The results lined up with the roster. No row is dropped."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from heldout.engine.screen import refusals
from heldout.engine.screen.keys import KeyedTable
from heldout.engine.screen.layout import Layout, Places


@dataclass(frozen=True)
class Matching:
    roster: KeyedTable
    results: KeyedTable
    layout: Layout
    planned: Places  # of each roster row
    reported: Places  # of each result
    result_row: Places  # of each roster row; −1 if it was omitted

    @classmethod
    def of(cls, roster: KeyedTable, results: KeyedTable, replicates: int | None) -> Matching:
        layout, trials = Layout.of(roster.keys), roster.keys.height
        if layout.offsets[-1] != trials:
            raise refusals.not_a_grid(layout)
        planned, filled = layout.places(roster.keys), np.zeros(trials, bool)
        filled[planned] = True
        if not filled.all():
            raise refusals.not_a_grid(layout)
        reported = layout.places(results.keys)
        if reported.min(initial=0) < 0:
            raise refusals.unplanned(results, roster.keys, reported < 0, replicates)
        result_row = np.full(trials, -1, np.int32)
        result_row[reported] = np.arange(len(reported), dtype=np.int32)
        if np.count_nonzero(result_row >= 0) != len(reported):
            raise refusals.duplicate(results.keys, "results", pl.Series(reported).is_duplicated())
        return cls(roster, results, layout, planned, reported, result_row[planned])

    @cached_property
    def roster_row(self) -> Places:
        """Of each result."""
        rows, found = np.empty(len(self.reported), np.int32), self.result_row >= 0
        rows[self.result_row[found]] = np.flatnonzero(found)
        return rows
