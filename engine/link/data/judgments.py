"""Tables of judgments: their checks, their standard columns, and their fingerprints."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from heldout.engine.link.data.outcomes import with_outcomes
from heldout.engine.link.model import Judgments
from heldout.engine.numerics.arrays import Ints
from heldout.schemas.cell_checks import bad_cells, check_unique
from heldout.schemas.fingerprint import fingerprint
from heldout.schemas.inputs import Inputs
from heldout.schemas.labels import coded
from heldout.schemas.link.tables import JUDGMENT_COLUMNS
from heldout.schemas.refusal import SHOWN, Refusal, listed, quoted

NEW_ID = "give each judgment its own id; a repeated pair needs a new one"
# A table has these only if it needs them: its ids are ours; it gave only winner and loser.
FLAGS = ("numbered", "unordered")
IS_CROSS = pl.col("a_set") != pl.col("b_set")


def read(inputs: Inputs, key: str) -> pl.DataFrame:
    """Its sets, outcomes and judges may still be absent. `key` names the table, here and below."""
    table = with_outcomes(inputs.tables[key], key, inputs.renamed.get(key, {}))
    if "observation_id" in table.columns:
        check_unique(table["observation_id"], key, NEW_ID)
    else:
        table = numbered(table, key)
    if "y_a" in table.columns:
        table = table.cast({"y_a": pl.Float64})
        table = table if (table["y_a"] == 0.5).any() else table.cast({"y_a": pl.Int8})
    return table.with_columns(pl.selectors.enum().cast(pl.String))


def numbered(rows: pl.DataFrame, key: str) -> pl.DataFrame:
    number = pl.int_range(1, pl.len() + 1).cast(pl.String)
    return rows.with_columns(observation_id=f"{key}:" + number, numbered=True)


def flagged(rows: pl.DataFrame, flag: str) -> pl.Series:
    return rows.get_column(flag, default=pl.repeat(False, len(rows), eager=True)).fill_null(False)


def _standard(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(name for name in (*JUDGMENT_COLUMNS, "judge", *FLAGS) if name in rows)


def within_set(rows: pl.DataFrame, set_id: str | None, key: str) -> pl.DataFrame:
    """One set's own judgments. A set with no name takes any that the rows give it."""
    for name in ("a_set", "b_set"):
        if name in rows.columns and len(rows):
            set_id = set_id or rows[name][0]
            if (wrong := rows[name] != set_id).any():
                fix = "correct `set_id` or those cells; judgments across sets are for `link fit`"
                rule = f"column {name} must be {quoted(set_id)}"
                raise bad_cells(rows[name], wrong, rule, fix, key)
    # With no set's name before them, two sets' counters would pass for the same judgments.
    if "pair_id" in rows.columns and set_id:
        rows = rows.with_columns(_counted_ids(rows, set_id, key)).drop("numbered")
    named = pl.lit(set_id, pl.String)
    rows = _standard(rows.with_columns(a_set=named, b_set=named))
    _check_two_items(rows, key)
    return rows


def _counted_ids(table: pl.DataFrame, set_id: str, key: str) -> pl.Series:
    for counter in (table["pair_id"], table["step_id"]):
        if (wrong := counter < 1).any():
            rule = f"column {counter.name} must be positive"
            raise bad_cells(counter, wrong, rule, "number the judgments from 1", key)
        check_unique(counter, key, NEW_ID)
    return (f"{set_id}:" + table["pair_id"].cast(pl.String)).alias("observation_id")


def _check_two_items(rows: pl.DataFrame, key: str) -> None:
    wrong = (rows["a_item"] == rows["b_item"]) & rows["a_set"].eq_missing(rows["b_set"])
    if wrong.any():
        first, second = _item_columns(rows)
        rule = f"column {second} must be another item than {first}"
        raise bad_cells(rows["b_item"], wrong, rule, "correct or remove those rows", key)


def _item_columns(rows: pl.DataFrame) -> tuple[str, str]:
    return ("winner", "loser") if "unordered" in rows.columns else ("a_item", "b_item")


def among_sets(rows: pl.DataFrame, items: pl.DataFrame, key: str) -> pl.DataFrame:
    """Pairs of known items. A side with no column of sets has its items looked up."""
    sets = items["set_id"].unique(maintain_order=True).to_list()
    for side, column in zip("ab", _item_columns(rows)):
        name, ids = f"{side}_set", rows[f"{side}_item"]
        if name in rows.columns:
            if (wrong := ~rows[name].is_in(sets)).any():
                rule = f"column {name} must be {listed(map(quoted, sets), separator=' or ')}"
                raise bad_cells(rows[name], wrong, rule, "write each set's `set_id` exactly", key)
            continue
        shared = items["item_id"].is_duplicated()
        if (wrong := ids.is_in(items["item_id"].filter(shared).implode())).any():
            rule = f"with no column {name}, column {column} must be an id that only one set has"
            raise bad_cells(ids, wrong, rule, "add a_set and b_set, or rename the items", key)
        own = items.filter(~shared)
        found = ids.replace_strict(
            own["item_id"], own["set_id"], default=None, return_dtype=pl.String
        )
        rows = rows.with_columns(found.alias(name))
    check_known(rows, items, key)
    _check_two_items(rows, key)
    return _standard(rows)


def across_sets(rows: pl.DataFrame, items: pl.DataFrame, key: str) -> pl.DataFrame:
    """Pairs that each join a known hub item and a known spoke item."""
    if {"a_set", "b_set"} <= set(rows.columns):  # before an item is sought in the wrong set
        _check_across(rows, key)
    rows = among_sets(rows, items, key)
    _check_across(rows, key)
    return rows


def _check_across(rows: pl.DataFrame, key: str) -> None:
    if (wrong := rows["a_set"] == rows["b_set"]).any():
        rule = "column b_set must be another set than a_set"
        fix = "each row here joins a hub item and a spoke item; move or remove the others"
        raise bad_cells(rows["b_set"], wrong, rule, fix, key)


def check_known(rows: pl.DataFrame, items: pl.DataFrame, key: str) -> None:
    for side, column in zip("ab", _item_columns(rows)):
        if (wrong := _positions(rows, items, side).is_null()).any():
            rule = f"column {column} must be a known item of its set"
            fix = "correct the id, or add the item to the tables that its set was made from"
            raise bad_cells(rows[f"{side}_item"], wrong, rule, fix, key)


def given_ids(rows: pl.DataFrame) -> pl.Series:
    return rows["observation_id"].filter(~flagged(rows, "numbered"))


def check_unused(rows: pl.DataFrame, key: str, used: Mapping[str, pl.Series], fix: str) -> None:
    """`used` has the ids that are taken, by a phrase that says where."""
    ids = given_ids(rows)
    for where, taken in used.items():
        if len(again := ids.is_in(taken.implode()).arg_true()):
            problem = f"column observation_id of {key} repeats {len(again):,} of the ids in {where}"
            found = {row: quoted(ids[row]) for row in again.head(SHOWN)}
            raise Refusal(problem, fix, table=key, rows=found)


def _positions(rows: pl.DataFrame, items: pl.DataFrame, side: str) -> pl.Series:
    named = rows.select(set_id=f"{side}_set", item_id=f"{side}_item")
    known = items.select("set_id", "item_id").with_row_index()
    found = named.join(known, named.columns, "left", nulls_equal=True, maintain_order="left")
    return found["index"]


def places(rows: pl.DataFrame, items: pl.DataFrame) -> tuple[Ints, Ints]:
    """Where each row's two items stand in `items`, from 0."""
    a, b = (_positions(rows, items, side).to_numpy().astype(np.intp) for side in "ab")
    return a, b


def as_numbers(rows: pl.DataFrame, items: pl.DataFrame, per_judge: bool) -> Judgments:
    judge = coded(rows["judge"])[1] if per_judge and len(rows) else np.zeros(len(rows), np.intp)
    return Judgments(*places(rows, items), rows["y_a"].cast(pl.Float64).to_numpy(), judge)


def judge_names(rows: pl.DataFrame, per_judge: bool) -> list[str]:
    """Of those with a β and an ε of their own, in the order in which they are numbered."""
    return rows["judge"].unique().sort().to_list() if per_judge and len(rows) else []


def evidence(rows: pl.DataFrame) -> str:
    """The same in any row order."""
    names = [name for name in JUDGMENT_COLUMNS if name in rows.columns]
    if flagged(rows, "numbered").any():
        return fingerprint(rows.select(names[1:]).sort(names[1:]))
    return fingerprint(rows.select(names).sort("observation_id"))


def are_same(rows: pl.DataFrame, others: pl.DataFrame, with_sets: bool = True) -> bool:
    """In any order, and whatever their ids."""
    names = JUDGMENT_COLUMNS[1:] if with_sets else ("a_item", "b_item", "y_a")
    if len(rows) != len(others):
        return False
    first, second = (
        each.select(names).cast({"y_a": pl.Float64}).sort(names) for each in (rows, others)
    )
    return first.equals(second)
