"""The planned trials: the user's roster, or one made from `replicates` and `levels`."""

import math

import numpy as np
import polars as pl

from heldout.engine.screen.keys import ONLY_TARGET, Designs, KeyedTable, numbers_as_labels
from heldout.engine.screen.levels import check_one_spelling, from_spec
from heldout.schemas.inputs import Inputs
from heldout.schemas.labels import as_labels
from heldout.schemas.refusal import Refusal, check_limit
from heldout.schemas.screen.spec import ScreenSpec, level_text
from heldout.schemas.table import folded

MOST_TRIALS = 500_000_000
MOST_PLANNED = 100_000_000  # by `replicates`
MOST_CROSSED = 100_000
FEWER = "rate the conditions apart"


def planned_trials(spec: ScreenSpec, inputs: Inputs, results: KeyedTable) -> KeyedTable:
    if spec.replicates is not None:
        return _generated(spec, results, spec.replicates)
    table = inputs.tables["roster"]
    if table.is_empty():
        raise Refusal("the roster is empty", "list every planned trial in it", table="roster")
    check_limit(table.height, MOST_TRIALS, "trials", FEWER, table="roster")
    if ("target" in table.columns) != ("target" in results.given.columns) and len(results.keys):
        lacking = "results" if "target" in table.columns else "roster"
        fix = f"add it, or write `{lacking}: {{path: ..., columns: {{target: ITS_NAME}}}}`"
        raise Refusal("there is no column target, but the other table has one", fix, table=lacking)
    return KeyedTable.of(spec, table, "roster")


def _generated(spec: ScreenSpec, results: KeyedTable, replicates: int) -> KeyedTable:
    listed = set(map(folded, spec.levels))
    for name in spec.factors:
        if folded(name) not in listed:
            check_one_spelling(name, results.designs.factors[name])
    designs = _crossed(spec, results.designs) if spec.levels else results.designs
    if designs.labels.is_empty():
        fix = "give `levels` for every factor, or a roster"
        raise Refusal("there are no results, so the conditions are unknown", fix, table="results")
    if spec.factors:
        results = results.labelled_as(designs)
    found = results.keys.select("condition", "target").unique(maintain_order=True).cast(pl.String)
    planned = designs.labels.to_frame("condition")
    # A condition that returned nothing is taken to have had every target.
    targets = found["target"].unique(maintain_order=True) if len(found) else [ONLY_TARGET]
    silent = planned.join(found, "condition", "anti")
    check_limit(len(silent) * len(targets), MOST_PLANNED, "trials", FEWER, key="levels")
    pairs = pl.concat([found, silent.join(pl.DataFrame({"target": targets}), how="cross")])
    cells = planned.join(pairs, "condition", maintain_order="left_right")
    check_limit(len(cells) * replicates, MOST_PLANNED, "trials", FEWER, key="replicates")
    keys = _replicated(pl.DataFrame([as_labels(column) for column in cells]), replicates)
    return KeyedTable("roster", keys, keys.drop("condition") if spec.factors else keys, designs)


def _replicated(cells: pl.DataFrame, replicates: int) -> pl.DataFrame:
    """From a row for each condition and target, one for each condition, replicate and target."""
    sizes = cells["condition"].rle().struct.field("len").to_numpy()
    own = np.split(np.arange(len(cells), dtype=np.int32), sizes.cumsum()[:-1])
    cell = np.concatenate([np.tile(each, replicates) for each in own])
    number = np.concatenate([np.arange(replicates, dtype=np.int32).repeat(n) for n in sizes])
    replicate = numbers_as_labels(replicates).gather(number).alias("replicate")
    return cells[cell].insert_column(1, replicate)


def _crossed(spec: ScreenSpec, found: Designs) -> Designs:
    """A factor that `levels` leaves out has those of the results."""
    given = {
        folded(name): from_spec(levels) if spec.factors else pl.Series([*map(level_text, levels)])
        for name, levels in spec.levels.items()
    }
    axes = {
        name: given.get(folded(name), own.unique(maintain_order=True))
        for name, own in found.factors.items()
    }
    sizes = [len(levels) for levels in axes.values()]
    check_limit(math.prod(sizes), MOST_CROSSED, "conditions", "list fewer levels", key="levels")
    return Designs.of(spec, crossed(axes))


def crossed(axes: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Every combination, with the last varying fastest."""
    sizes = [len(levels) for levels in axes.values()]
    places = np.unravel_index(np.arange(math.prod(sizes)), sizes) if axes else ()
    return {name: levels.gather(at) for (name, levels), at in zip(axes.items(), places)}
