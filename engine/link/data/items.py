"""A set's items, and the points or draws that must cover them exactly."""

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Floats
from heldout.schemas.labels import codes, levels
from heldout.schemas.link.tables import LONG_DRAWS
from heldout.schemas.refusal import Refusal, check_limit, counted, listed, nearest, quoted
from heldout.schemas.table import check_unique, folded

LARGEST_VALUE = 1e6
SURE_COUNT = 10  # so many draws that count up by one are no coincidence
MOST_DENSE_ITEMS = 12_000
MOST_ITEMS, MOST_SETS = 200_000, 100
MOST_DRAWN_VALUES = 200_000_000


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
        problem = f"no item is in the set {quoted(hub)}{nearest(hub, names)}"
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


def point_values(points: pl.DataFrame, key: str) -> tuple[pl.Series, Floats]:
    """The items in order, and their points as one row."""
    check_unique(points["item_id"], key, "give each item one point")
    ordered = points.sort("item_id")
    return ordered["item_id"].cast(pl.String), _bounded(ordered["theta"].to_numpy()[None], key)


def draw_values(table: pl.DataFrame, key: str) -> tuple[pl.Series, Floats, pl.Series]:
    """The items in order, the draws as (draws, items), and each draw's number."""
    if table.columns == LONG_DRAWS.required and table["item_id"].dtype != pl.Float64:
        ids, numbers = levels(table["item_id"]), table["draw"].unique().sort()
        values = _widened(table, numbers, key)
    else:
        ids, columns = pl.Series(sorted(table.columns), dtype=pl.String), table.to_dict()
        values = np.array([columns[item].to_numpy() for item in ids]).T
        numbers = pl.int_range(1, table.height + 1, eager=True)
    if len(numbers) < 2:
        problem = f"a covariance needs at least two draws, but this has {len(numbers)}"
        raise Refusal(problem, "supply more draws than items, or use points with E1", table=key)
    return ids, _bounded(np.ascontiguousarray(values), key), numbers


def check_no_counter(ids: pl.Series, draws: Floats, key: str) -> None:
    """With no `items` table to say otherwise, a column of row numbers would pass for an item."""
    for column in np.flatnonzero(np.isin(draws[0], (0, 1))).tolist():
        counts = (np.diff(draws[:, column]) == 1).all()
        if counts and (len(draws) >= SURE_COUNT or folded(ids[column]) == "draw"):
            fix = "remove it; if it is an item, list the set's items in an `items` table"
            raise Refusal(f"column {quoted(ids[column])} only numbers the rows", fix, table=key)


def _widened(table: pl.DataFrame, numbers: pl.Series, key: str) -> Floats:
    ids = levels(table["item_id"])
    cell = np.searchsorted(numbers.to_numpy(), table["draw"].to_numpy()) * len(ids)
    cell += codes(table["item_id"])
    # The first cell that is empty or filled twice is among the first rows + 1.
    span = min(len(numbers) * len(ids), table.height + 1)
    filled = np.bincount(np.minimum(cell, span), minlength=span + 1)[:span]
    if len(wrong := np.flatnonzero(filled != 1)):
        draw, item = divmod(int(wrong[0]), len(ids))
        problem = f"draw {numbers[draw]} has {filled[wrong[0]]} values for item {quoted(ids[item])}"
        raise Refusal(problem, "give every item exactly one value in every draw", table=key)
    values = np.empty((len(numbers), len(ids)))
    values.reshape(-1)[cell] = table["theta"].to_numpy()
    return values


def _bounded(values: Floats, key: str) -> Floats:
    if (largest := max(values.max(initial=0.0), -values.min(initial=0.0))) > LARGEST_VALUE:
        problem = f"a value of size {largest:g} is past the limit of {LARGEST_VALUE:,.0f} logits"
        raise Refusal(problem, "give the values in logits", table=key)
    return values


def long_draws(ids: pl.Series, values: Floats, numbers: pl.Series | None = None) -> pl.DataFrame:
    """(draws, items) as a table, draw by draw. `ids` is an Enum, which keeps it small."""
    count, items = values.shape
    draws = np.arange(1, count + 1, dtype=np.int32) if numbers is None else numbers.to_numpy()
    index = np.tile(np.arange(items, dtype=np.uint32), count)
    labels = ids.gather(index)
    return pl.DataFrame({"draw": draws.repeat(items), "item_id": labels, "theta": values.ravel()})


def check_dense(items: int, key: str) -> None:
    fix = "a full covariance grows with the square of the items; use fewer, or the default engine"
    check_limit(items, MOST_DENSE_ITEMS, "items", fix, key=key)


def check_drawn(draws: int, items: int, key: str) -> None:
    check_limit(items, MOST_ITEMS, "items", "use fewer, or link with E1", key=key)
    check_limit(draws * items, MOST_DRAWN_VALUES, "draws times items", "ask for fewer", key=key)
