"""The planned trials: the user's roster, or one made from `replicates` and `levels`."""

import math

import numpy as np
import polars as pl

from heldout.engine.screen.keys import ONLY_TARGET, Designs, Keyed, numbers_as_labels
from heldout.schemas.cells import to_text
from heldout.schemas.inputs import Inputs
from heldout.schemas.labels import as_labels
from heldout.schemas.refusal import Refusal, check_limit
from heldout.schemas.screen.spec import Level, ScreenSpec, level_text
from heldout.schemas.table import folded

MOST_TRIALS = 500_000_000
MOST_PLANNED = 100_000_000  # by `replicates`
MOST_CROSSED = 100_000
FEWER = "rate the conditions apart"


def planned_trials(spec: ScreenSpec, inputs: Inputs, results: Keyed) -> Keyed:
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
    return Keyed.of(spec, table, "roster")


def _generated(spec: ScreenSpec, results: Keyed, replicates: int) -> Keyed:
    designs = _crossed(spec, results.designs) if spec.levels else results.designs
    if designs.labels.is_empty():
        fix = "give `levels` for every factor, or a roster"
        raise Refusal("there are no results, so the conditions are unknown", fix, table="results")
    found = results.keys.select("condition", "target").unique(maintain_order=True).cast(pl.String)
    planned = designs.labels.to_frame("condition")
    # A condition that returned nothing is taken to have had every target.
    targets = found["target"].unique(maintain_order=True) if len(found) else [ONLY_TARGET]
    silent = planned.join(found, "condition", "anti")
    check_limit(len(silent) * len(targets), MOST_PLANNED, "trials", FEWER, key="levels")
    pairs = pl.concat([found, silent.join(pl.DataFrame({"target": targets}), how="cross")])
    cells = planned.join(pairs, "condition", maintain_order="left_right")
    check_limit(len(cells) * replicates, MOST_PLANNED, "trials", FEWER, key="replicates")
    cells = pl.DataFrame([as_labels(column) for column in cells])
    sizes = cells["condition"].rle().struct.field("len").to_numpy().astype(np.int32)
    cell = [
        np.tile(np.arange(n, dtype=np.int32) + at, replicates)
        for n, at in zip(sizes, sizes.cumsum() - sizes)
    ]
    number = [np.repeat(np.arange(replicates, dtype=np.int32), n) for n in sizes]
    keys = cells[np.concatenate(cell)].insert_column(
        1, numbers_as_labels(replicates).gather(np.concatenate(number)).alias("replicate")
    )
    return Keyed("roster", keys, keys if not spec.factors else keys.drop("condition"), designs)


def _crossed(spec: ScreenSpec, found: Designs) -> Designs:
    """A factor that `levels` leaves out has those of the results."""
    given = {folded(name): levels for name, levels in spec.levels.items()}
    axes = {
        name: _typed(given[folded(name)], own)
        if folded(name) in given
        else own.unique(maintain_order=True)
        for name, own in found.factors.items()
    }
    sizes = [len(levels) for levels in axes.values()]
    check_limit(math.prod(sizes), MOST_CROSSED, "conditions", "list fewer levels", key="levels")
    return Designs.of(spec, crossed(axes))


def crossed(axes: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Every combination, with the last varying fastest."""
    sizes = [len(levels) for levels in axes.values()]
    count, places = math.prod(sizes), {}
    for at, (name, levels) in enumerate(axes.items()):
        places[name] = levels.gather(
            np.arange(count) // max(1, math.prod(sizes[at + 1 :])) % max(1, sizes[at])
        )
    return places


def _typed(levels: list[Level], found: pl.Series) -> pl.Series:
    """Of the results' type, where they fit it."""
    texts = pl.Series([level_text(level) for level in levels])
    if found.dtype == pl.Boolean and texts.is_in(["true", "false"]).all():
        return texts == "true"
    if found.dtype.is_numeric() or found.is_empty():
        for dtype in (found.dtype, pl.Int64, pl.Float64):
            numbers = texts.cast(dtype, strict=False) if dtype.is_numeric() else texts.clear(1)
            if not numbers.has_nulls() and to_text(numbers).n_unique() == len(texts):
                return numbers
    return texts
