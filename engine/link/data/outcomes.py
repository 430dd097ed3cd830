"""The three ways to write who won, as `a_item`, `b_item` and `y_a`."""

from collections.abc import Mapping

import polars as pl

from heldout.schemas.cell_checks import bad_cells
from heldout.schemas.labels import loosened
from heldout.schemas.table import folded


def with_outcomes(table: pl.DataFrame, key: str, renamed: Mapping[str, str]) -> pl.DataFrame:
    """`renamed` has the file's name for each of our columns that it calls otherwise."""
    if "loser" in table.columns:
        return table.with_columns(a_item="winner", b_item="loser", y_a=True, unordered=True)
    if "winner" in table.columns:
        in_file = {folded(ours): theirs for ours, theirs in renamed.items()}
        return table.with_columns(y_a=_from_winner(table, key, in_file))
    return table


def _from_winner(table: pl.DataFrame, key: str, renamed: Mapping[str, str]) -> pl.Series:
    winner, a, b = (table[name].cast(pl.String) for name in ("winner", "a_item", "b_item"))
    words = winner.unique()
    loose = loosened(words)

    def said(which: pl.Series) -> pl.Series:
        return winner.is_in(words.filter(which).implode())

    names = {side: [side, f"{side}_item", renamed.get(f"{side}_item", side)] for side in "ab"}
    side_a, side_b = (said(loose.is_in(loosened(pl.Series(names[s])).implode())) for s in "ab")
    # An item called drawing_7 in the wrong row is a slip, not a draw.
    is_item = words.is_in(pl.concat([a, b]).unique().implode())
    tied = said(loose.str.contains("^(tie|draw)") & ~is_item)
    by_id = pl.when((winner == a) & (a != b)).then(1.0).when((winner == b) & (a != b)).then(0.0)
    by_side = pl.when(side_a & ~side_b).then(1.0).when(side_b & ~side_a).then(0.0)
    ids, sides = (pl.select(each.when(tied).then(0.5)).to_series() for each in (by_id, by_side))
    # Where an item is called a or b, the reading that fits the whole column is the one meant.
    outcomes = (
        ids.fill_null(sides) if ids.null_count() <= sides.null_count() else sides.fill_null(ids)
    )
    if outcomes.has_nulls():
        sides_named = " or ".join(names[side][-1] for side in "ab")
        rule = "column winner must be one of the row's two items, a side, or a tie"
        fix = f"write the winning item's id, or {sides_named}, or tie; remove unjudged pairs"
        raise bad_cells(winner, outcomes.is_null(), rule, fix, key)
    return outcomes
