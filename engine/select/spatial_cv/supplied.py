"""Fold labels that the user supplies, for each row of `points`."""

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Ints
from heldout.engine.select.data.sample import Sample, labels_in
from heldout.schemas.cell_checks import bad_cells, check_unique
from heldout.schemas.cells import to_number
from heldout.schemas.inputs import Inputs
from heldout.schemas.labels import coded
from heldout.schemas.refusal import SHOWN, Refusal, counted, quoted
from heldout.schemas.select.spec import SelectSpec

MILLIMETRE = 1e-3


def identifiers(spec: SelectSpec, points: pl.DataFrame, sample: Sample) -> pl.Series | None:
    """One for each row of `points`; null where the row was dropped."""
    if spec.id is None:
        return None
    ids, fix = labels_in(points, spec.id), "give each row an id of its own"
    kept = pl.zeros(len(ids), pl.Boolean, eager=True).scatter(sample.rows, True)
    if (absent := kept & ids.is_null()).any():
        raise bad_cells(ids, absent, f"the id, {spec.id}, must be given", fix, "points")
    ids = pl.select(pl.when(kept).then(ids.alias(""))).to_series().alias(spec.id)
    check_unique(ids, "points", fix)
    return ids.cast(pl.String).alias("id")


def inner_labels(
    spec: SelectSpec, inputs: Inputs, sample: Sample, ids: pl.Series | None
) -> pl.Series | None:
    points = inputs.tables["points"]
    if spec.folds is None:
        return None
    if spec.folds.column:
        return labels_in(points, spec.folds.column)
    table = inputs.tables["folds.table"]
    own = pl.Series("row", np.arange(points.height) + 1) if ids is None else ids
    keys = table[own.name].cast(own.dtype)
    used = pl.select(pl.when(keys.is_in(own.gather(sample.rows).implode())).then(keys)).to_series()
    check_unique(used, "folds.table", "give each point one fold")
    matches = used.to_frame(own.name).with_row_index("at")
    at = own.to_frame().join(matches, own.name, how="left", maintain_order="left")["at"]
    if "x" in table and "y" in table:
        _check_places(table, at.gather(sample.rows), sample)
    return table["fold"].gather(at)


def _check_places(table: pl.DataFrame, at: pl.Series, sample: Sample) -> None:
    claimed = np.column_stack([table[axis].gather(at) for axis in "xy"])
    moved = np.flatnonzero((np.abs(claimed - sample.xy) > MILLIMETRE).any(axis=1))
    if len(moved):
        first = sorted(moved.tolist(), key=at.__getitem__)[:SHOWN]
        raise Refusal(
            f"x and y do not match the points' (in metres) in {counted(len(moved), 'row')}",
            "were the points re-sorted? Give both runs an `id`, or make the folds again",
            table="folds.table",
            rows={at[i]: "the point is at {:.3f}, {:.3f}".format(*sample.xy[i]) for i in first},
        )


def numbered(labels: pl.Series, rows: Ints, key: str) -> Ints:
    """The labels present in `rows`, numbered from 0: as numbers if all are integers."""
    own = labels.gather(rows)
    if own.has_nulls():
        lacking = np.sort(rows[own.is_null().to_numpy()])
        raise Refusal(
            f"`{key}` gives no fold to {counted(len(lacking), 'row')}",
            "give every complete row a fold",
            table="points",
            rows={int(row): quoted(None) for row in lacking[:SHOWN]},
        )
    names, fold = coded(own)
    numbers = to_number(pl.Series(names)).to_numpy()
    if (np.isfinite(numbers) & (numbers == np.floor(numbers))).all():
        return np.argsort(np.argsort(numbers, kind="stable"))[fold]
    return fold
