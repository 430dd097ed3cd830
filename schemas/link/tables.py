"""The tables that `heldout link` reads."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from heldout.schemas.table import Column, TableSchema, folded, is_row_index

PAIR_COLUMNS = ("observation_id", "a_set", "a_item", "b_set", "b_item")
JUDGMENT_COLUMNS = (*PAIR_COLUMNS, "y_a")
OUTCOME_FIX = "write 1 where item A won, 0 where B did and 0.5 for a tie; remove unjudged pairs"
NAME_THE_FORM = "give a_item and b_item with y_a or winner, or give winner and loser"


def _judgment_form(header: Sequence[str], needs_outcome: bool = True) -> TableSchema:
    """Two items with `y_a` or with `winner`, or else `winner` and `loser`."""
    names = set(map(folded, header))
    columns = [Column("observation_id", "label", optional=True)]
    if "observation_id" not in names and {"pair_id", "step_id"} <= names:
        columns += [Column(name, "whole") for name in ("pair_id", "step_id")]
    if "a_item" not in names and "loser" in names:
        columns += [Column(name, "label", labels="item_id") for name in ("winner", "loser")]
    else:
        for side in "ab":
            columns.append(Column(f"{side}_set", "label", optional=True, labels="set_id"))
            columns.append(Column(f"{side}_item", "label", labels="item_id"))
        outcome = Column("y_a", "outcome", optional=not needs_outcome, fix=OUTCOME_FIX)
        has_winner = "winner" in names and "y_a" not in names
        columns.append(Column("winner", "label", labels="item_id") if has_winner else outcome)
    columns.append(Column("judge", "label", optional=True, nullable=True))
    return TableSchema(
        tuple(columns), named_by=("observation_id", "pair_id"), if_absent=NAME_THE_FORM
    )


def _judgments(needs_outcome: bool) -> TableSchema:
    form = partial(_judgment_form, needs_outcome=needs_outcome)
    return replace(form([]), form=form)


def _draws_form(header: Sequence[str]) -> TableSchema:
    """Exactly the three long columns, or else one column per item, named exactly."""
    names = sorted(folded(name) for name in header if not is_row_index(name))
    if names == sorted(LONG_DRAWS.required):
        return LONG_DRAWS
    long_fix = "long draws have exactly the columns draw, item_id and theta; remove any other"
    fix = long_fix if "item_id" in names else ""
    return TableSchema((), others=lambda name: Column(name, "number", fix=fix))


ITEM_ID = Column("item_id", "label")
THETA = Column("theta", "number")
ITEMS = TableSchema(
    (
        replace(ITEM_ID, declares=True),
        Column("global_item_id", "label", optional=True, nullable=True),
    )
)
POINTS = TableSchema((ITEM_ID, THETA), named_by=("item_id",))
LONG_DRAWS = TableSchema((Column("draw", "whole"), ITEM_ID, THETA))
DRAWS = TableSchema((), named_by=("item_id",), form=_draws_form)
ITEMS_IN_SETS = TableSchema((*ITEMS.columns, Column("set_id", "label", declares=True)))
JUDGMENTS = _judgments(needs_outcome=True)
PAIRS = _judgments(needs_outcome=False)
