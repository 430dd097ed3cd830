"""Each set's items, from an `items` table or else from the data."""

import polars as pl

from heldout.schemas.cell_checks import check_unique
from heldout.schemas.refusal import Refusal, check_limit, counted, did_you_mean, listed, quoted

MOST_SETS = 100


def item_table(
    set_id: str | None, named: pl.Series, given: pl.DataFrame | None, key: str
) -> pl.DataFrame:
    """In item order: those of the table `given`, or else the `named` ones."""
    if given is None:
        given = named.unique().to_frame("item_id")
    if given.is_empty():
        problem = f"set {set_id} has no items" if set_id else "there are no items"
        raise Refusal(problem, "add rows, or list its items in an `items` table", table=key)
    if "global_item_id" not in given.columns:
        given = given.with_columns(global_item_id=None)
    given = given.select("item_id", "global_item_id").cast(pl.String)
    for ids in given:
        check_unique(ids, key, "list each item once")
    return given.select(pl.lit(set_id, pl.String).alias("set_id"), pl.all()).sort("item_id")


def items_in_sets(rows: pl.DataFrame, given: pl.DataFrame | None, hub: str) -> list[pl.DataFrame]:
    """Each set's `item_table`, the hub's first and then by name, for one table of judgments."""
    key = "judgments" if given is None else "items"
    if given is None:
        if not {"a_set", "b_set"} <= set(rows.columns):
            fix = "add a_set and b_set, or `items` with a set_id; for one set, use `link scale`"
            raise Refusal("nothing says which set each item is in", fix, table=key)
        sides = (rows.select(set_id=f"{side}_set", item_id=f"{side}_item") for side in "ab")
        given = pl.concat(sides).unique()
    given = given.cast(pl.String)
    names = given["set_id"].unique().sort().to_list()
    check_limit(len(names), MOST_SETS, "sets", "merge some", table=key)
    if hub not in names:
        problem = f"no item is in the set {quoted(hub)}{did_you_mean(hub, names)}"
        raise Refusal(problem, "name one of the sets", key="hub.set_id")
    check_unique((given["item_id"] + " in " + given["set_id"]), key, "list each item once")
    if "global_item_id" in given.columns:
        check_unique(given["global_item_id"], key, "an item belongs to one set")
    own = given.partition_by("set_id", as_dict=True)
    ordered = [hub, *(name for name in names if name != hub)]
    return [item_table(name, given["item_id"], own[name,], key) for name in ordered]


def judged_items(rows: pl.DataFrame) -> pl.Series:
    return pl.concat([rows["a_item"], rows["b_item"]])


def check_covers(found: pl.Series, items: pl.DataFrame, key: str) -> None:
    have, wanted = set(found), set(items["item_id"])
    for verb, ids in (("lacks", wanted - have), ("adds", have - wanted)):
        if ids:
            problem = f"this {verb} {counted(len(ids), 'item')}: {listed(map(quoted, sorted(ids)))}"
            fix = "it must hold exactly the items of the set's `items` table"
            raise Refusal(problem, fix, table=key)
