"""Tables of points (E1) or of draws (E2) as arrays, and draws as a table again."""

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Floats
from heldout.schemas.cell_checks import check_unique
from heldout.schemas.inputs import Parent
from heldout.schemas.labels import codes, levels
from heldout.schemas.link.tables import LONG_DRAWS
from heldout.schemas.refusal import Refusal, quoted
from heldout.schemas.table import folded

LARGEST_VALUE = 1e6
SURE_COUNT = 10  # so many draws that count up by one are no coincidence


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


def stored_thetas(parent: Parent) -> Floats:
    """The values of an artifact's table of draws, draw by draw."""
    return parent.table("draws", ["theta"]).to_series().to_numpy()
