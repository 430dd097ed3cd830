"""The tables that `heldout link` reads."""

from collections.abc import Sequence
from dataclasses import replace

from heldout.schemas.table import Column, TableSchema, folded, is_row_index

PAIR_COLUMNS = ("observation_id", "a_set", "a_item", "b_set", "b_item")
JUDGMENT_COLUMNS = (*PAIR_COLUMNS, "y_a")
LABELS = {"a_set": "set_id", "b_set": "set_id", "a_item": "item_id", "b_item": "item_id"}
OUTCOME_FIX = (
    "write 1 where item A won and 0 where item B won; ties are not modelled, so remove ties and "
    "unjudged pairs"
)


def _judgments(*optional: str, counters: tuple[str, ...] = ()) -> TableSchema:
    columns = (
        *(
            Column(name, "label", optional=name in optional, labels=LABELS.get(name, ""))
            for name in PAIR_COLUMNS
        ),
        *(Column(name, "whole", optional=True) for name in counters),
        Column("y_a", "logical", optional="y_a" in optional, fix=OUTCOME_FIX),
    )
    return TableSchema(columns, named_by=("observation_id", "pair_id"))


def _within_form(header: Sequence[str]) -> TableSchema:
    """`pair_id` and `step_id` are read only where they stand in for `observation_id`."""
    counters = () if "observation_id" in map(folded, header) else ("pair_id", "step_id")
    return _judgments("observation_id", "a_set", "b_set", counters=counters)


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
CROSS = _judgments()
PAIRS = _judgments("y_a")
WITHIN = replace(_judgments("observation_id", "a_set", "b_set"), form=_within_form)
