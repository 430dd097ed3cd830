"""Tables of judgments: their checks, their six standard columns, and their fingerprints."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Flags, Ints
from heldout.schemas.fingerprint import fingerprint
from heldout.schemas.link.tables import JUDGMENT_COLUMNS
from heldout.schemas.refusal import SHOWN, Refusal, listed, quoted
from heldout.schemas.table import bad_cells, check_unique

NEW_ID = "give each judgment its own id; a repeated pair needs a new one"


def standard(table: pl.DataFrame) -> pl.DataFrame:
    names = [name for name in JUDGMENT_COLUMNS if name in table.columns]
    return table.select(
        pl.col(name).cast(pl.Int8 if name == "y_a" else pl.String) for name in names
    )


def within_set(table: pl.DataFrame, set_id: str, key: str) -> pl.DataFrame:
    """One set's own judgments, from either layout. `key` names the table, here and below."""
    if "observation_id" not in table.columns:
        table = table.with_columns(_counted_ids(table, set_id, key))
    absent = [name for name in ("a_set", "b_set") if name not in table.columns]
    rows = standard(table.with_columns(pl.lit(set_id).alias(name) for name in absent))
    check_unique(rows["observation_id"], key, NEW_ID)
    for name in ("a_set", "b_set"):
        if (wrong := rows[name] != set_id).any():
            fix = "correct `set_id` or those cells; judgments across the sets belong in `cross`"
            raise bad_cells(rows[name], wrong, f"column {name} must be {quoted(set_id)}", fix, key)
    if (wrong := rows["a_item"] == rows["b_item"]).any():
        rule, fix = "column b_item must be another item than a_item", "correct or remove those rows"
        raise bad_cells(rows["b_item"], wrong, rule, fix, key)
    return rows


def _counted_ids(table: pl.DataFrame, set_id: str, key: str) -> pl.Series:
    if not {"pair_id", "step_id"} <= set(table.columns):
        fix = "add it, or add both pair_id and step_id"
        raise Refusal("there is no column observation_id", fix, table=key)
    for counter in (table["pair_id"], table["step_id"]):
        if (wrong := counter < 1).any():
            rule = f"column {counter.name} must be positive"
            raise bad_cells(counter, wrong, rule, "number the judgments from 1", key)
        check_unique(counter, key, NEW_ID)
    return (f"{set_id}:" + table["pair_id"].cast(pl.String)).alias("observation_id")


def across_sets(table: pl.DataFrame, items: pl.DataFrame, key: str) -> pl.DataFrame:
    """Pairs that each join a known hub item and a known spoke item."""
    rows, sets = standard(table), items["set_id"].unique(maintain_order=True).to_list()
    check_unique(rows["observation_id"], key, NEW_ID)
    for name in ("a_set", "b_set"):
        if (wrong := ~rows[name].is_in(sets)).any():
            rule = f"column {name} must be {listed(map(quoted, sets), separator=' or ')}"
            raise bad_cells(rows[name], wrong, rule, "write each set's `set_id` exactly", key)
    if (wrong := rows["a_set"] == rows["b_set"]).any():
        rule = "column b_set must be another set than a_set"
        fix = "each row here joins a hub item and a spoke item; move or remove the others"
        raise bad_cells(rows["b_set"], wrong, rule, fix, key)
    check_known(rows, items, key)
    return rows


def check_known(rows: pl.DataFrame, items: pl.DataFrame, key: str) -> None:
    for side in "ab":
        if (wrong := _positions(rows, items, side).is_null()).any():
            rule = f"column {side}_item must be a known item of its set"
            fix = "correct the id, or add the item to the tables that its set was made from"
            raise bad_cells(rows[f"{side}_item"], wrong, rule, fix, key)


def check_unused(rows: pl.DataFrame, key: str, used: Mapping[str, pl.Series], fix: str) -> None:
    """`used` has the ids that are taken, by a phrase that says where."""
    ids = rows["observation_id"]
    for where, taken in used.items():
        if len(again := ids.is_in(taken.implode()).arg_true()):
            problem = f"column observation_id of {key} repeats {len(again):,} of the ids in {where}"
            found = {row: quoted(ids[row]) for row in again.head(SHOWN)}
            raise Refusal(problem, fix, table=key, rows=found)


def _positions(rows: pl.DataFrame, items: pl.DataFrame, side: str) -> pl.Series:
    named = rows.select(set_id=f"{side}_set", item_id=f"{side}_item")
    known = items.select("set_id", "item_id").with_row_index()
    return named.join(known, on=["set_id", "item_id"], how="left", maintain_order="left")["index"]


def places(rows: pl.DataFrame, items: pl.DataFrame) -> tuple[Ints, Ints]:
    """Where each row's two items stand in `items`, from 0."""
    a, b = (_positions(rows, items, side).to_numpy().astype(np.intp) for side in "ab")
    return a, b


def a_won(rows: pl.DataFrame) -> Flags:
    return (rows["y_a"] == 1).to_numpy()


def evidence(rows: pl.DataFrame) -> str:
    """The same in any row order."""
    return fingerprint(standard(rows).sort("observation_id"))
