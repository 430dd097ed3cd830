"""The results lined up with the roster. No row is dropped, and no unknown becomes a negative."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from heldout.engine.numerics.arrays import Flags
from heldout.engine.screen import refusals
from heldout.engine.screen.layout import Layout, Places
from heldout.schemas.fingerprint import fingerprint, json_digest
from heldout.schemas.labels import codes
from heldout.schemas.refusal import Refusal, check_limit

# In this order, a family's event is the greatest of its members' outcomes.
NEGATIVE, UNAVAILABLE, POSITIVE = 0, 1, 2
type Outcomes = NDArray[np.int8]
MOST_TRIALS = 500_000_000


@dataclass(frozen=True)
class Trials:
    layout: Layout
    affected: Flags  # of each of `layout.targets`
    outcomes: list[Outcomes]  # each condition's, (replicates, targets)
    result_row: Places  # of each roster row; −1 if it was omitted
    row_outcome: Outcomes  # of each roster row

    def family(self, condition: int, affected: bool) -> Outcomes:
        members = self.affected[self.layout.targets.of(condition)] == affected
        return self.outcomes[condition][:, members]


def match_results(roster: pl.DataFrame, results: pl.DataFrame) -> Trials:
    if roster.is_empty():
        raise Refusal("the roster is empty", "list every planned trial in it", table="roster")
    check_limit(roster.height, MOST_TRIALS, "trials", "rate the conditions apart", table="roster")
    layout = Layout.of(roster)
    if layout.offsets[-1] != roster.height:
        raise refusals.not_a_grid(layout)
    planned = layout.places(roster)
    truth = np.full(roster.height, -1, np.int8)
    truth[planned] = roster["affected"].to_numpy()
    if truth.min() < 0:
        raise refusals.not_a_grid(layout)
    truths = layout.blocks(truth)
    if any((block != block[0]).any() for block in truths):
        raise refusals.changing_truth(roster)

    reported = layout.places(results)
    if reported.min(initial=0) < 0:
        raise refusals.unplanned(results, roster, reported < 0)
    result_row = np.full(roster.height, -1, np.int32)
    result_row[reported] = np.arange(results.height, dtype=np.int32)
    if np.count_nonzero(result_row >= 0) != results.height:
        raise refusals.duplicate(results, "results", pl.Series(reported).is_duplicated())
    outcome = np.full(roster.height, UNAVAILABLE, np.int8)
    outcome[reported] = (results["flag"].cast(pl.Int8) * POSITIVE).fill_null(UNAVAILABLE).to_numpy()
    affected = np.concatenate([block[0] for block in truths]) == 1
    return Trials(layout, affected, layout.blocks(outcome), result_row[planned], outcome[planned])


def as_flags(outcomes: Outcomes) -> pl.Series:
    known, positive = pl.Series(outcomes != UNAVAILABLE), pl.Series(outcomes == POSITIVE)
    return pl.select(flag=pl.when(known).then(positive)).to_series()


def evidence(trials: Trials) -> str:
    """Key, truth and availability, sorted by key. A full grid's margins give its keys."""
    layout = trials.layout
    replicates, targets = layout.replicates, layout.targets
    available = [
        (trials.outcomes[c] != UNAVAILABLE)
        .take(np.argsort(replicates.codes[replicates.of(c)]), axis=0)
        .take(np.argsort(targets.codes[targets.of(c)]), axis=1)
        .ravel()
        for c in np.argsort(codes(layout.conditions))
    ]
    rows = {"condition": layout.conditions[replicates.condition], "replicate": replicates.labels}
    columns = {"condition": layout.conditions[targets.condition], "target": targets.labels}
    tables = [
        pl.DataFrame(rows)[np.argsort(replicates.keys)],
        pl.DataFrame(columns | {"affected": trials.affected})[np.argsort(targets.keys)],
        pl.DataFrame({"available": np.concatenate(available)}),
    ]
    return json_digest([fingerprint(table) for table in tables])
