"""What a user should know before trusting the rates."""

import polars as pl

from heldout.engine.screen.keys import KeyedTable
from heldout.engine.screen.pairing import Pairing
from heldout.engine.screen.trials import Trials
from heldout.schemas.refusal import counted, listed
from heldout.schemas.result import Warnings


def warn_of_unavailable(planned: int, unavailable: int, omitted: int, warnings: Warnings) -> None:
    causes = f"{counted(omitted, 'omitted row')}, {counted(unavailable - omitted, 'missing flag')}"
    if unavailable:
        warnings.add(
            "unavailable_outcomes",
            f"{unavailable:,} of {counted(planned, 'planned trial')} have no outcome ({causes}); "
            "they count as unknown, never as negative",
        )


def warn_of_partial(trials: Trials, pairings: list[Pairing], warnings: Warnings) -> None:
    names, counts = trials.designs.labels, trials.layout.replicates.counts
    partial = [
        f"{names[each.designs[0]]} against {names[each.designs[1]]} ({len(each.rows[0]):,} shared)"
        for each in pairings
        if len(each.rows[0]) < counts[list(each.designs)].max()
    ]
    if partial:
        message = f"only the replicates planned in both conditions are compared: {listed(partial)}"
        warnings.add("contrast_partial", message)


def warn_of_unaligned(results: KeyedTable, warnings: Warnings) -> None:
    if not results.is_numbered:
        return
    sizes = results.keys.group_by("condition", "target", maintain_order=True).len()
    uneven = sizes.filter(pl.col("len").n_unique().over("condition") > 1)["condition"]
    if len(uneven):
        warnings.add(
            "unaligned_replicates",
            f"the targets of {listed(uneven.unique(maintain_order=True))} have unequal numbers of "
            "rows, so their families join rows of different replications; add a column replicate",
        )
