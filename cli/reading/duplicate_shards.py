"""A shard beside its own copy, which would count every row twice."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from heldout.cli.reading.formats.shard import Shard
from heldout.schemas.cells import infer, without_missing
from heldout.schemas.labels import is_text
from heldout.schemas.refusal import Refusal
from heldout.schemas.table import folded


def check_no_copies(heights: list[int], used: pl.DataFrame, whole: Callable[[int], Shard]) -> None:
    """Refuse two shards that hold the same rows, in any order.

    Args:
        used: The columns that the analysis reads, of all shards in turn.
        whole: Reads a shard with its other columns, as small ones can agree in `used` by chance.
    """
    for alike in _alike_in(used, heights):
        shards = {index: whole(index) for index in alike}
        others = [_other_columns(shard) for shard in shards.values()]
        shared = sorted(set.intersection(*map(set, others)))
        first_with: dict[int, int] = {}
        for index, columns in zip(alike, others):
            frame = pl.DataFrame({f"c{n}": columns[key] for n, key in enumerate(shared)})
            digest = int(frame.hash_rows().to_numpy().sum()) if shared else 0
            if (first := first_with.setdefault(digest, index)) != index:
                raise Refusal(
                    f"this is a duplicate of {shards[first].name}, whose rows would count twice",
                    "remove the copy, or start its name with _ so that it is not read",
                    where=shards[index].name,
                )


def _alike_in(used: pl.DataFrame, heights: list[int]) -> list[list[int]]:
    """Groups of shards with equal rows. One column nearly always parts them, so each is tried."""
    starts = np.cumsum([0, *heights])
    groups = _grouped((index for index, rows in enumerate(heights) if rows), heights.__getitem__)
    for columns in (*([name] for name in range(used.width)), list(range(used.width))):
        if not (groups and columns):
            break
        hashes = used.select(pl.nth(columns).to_physical()).hash_rows().to_numpy()

        def digest(index: int, hashes: np.ndarray = hashes) -> int:
            return int(hashes[starts[index] : starts[index + 1]].sum())

        groups = [part for group in groups for part in _grouped(group, digest)]
    return groups


def _grouped(indices: Iterable[int], key: Callable[[int], int]) -> list[list[int]]:
    groups = defaultdict(list)
    for index in indices:
        groups[key(index)].append(index)
    return [group for group in groups.values() if len(group) > 1]


def _other_columns(shard: Shard) -> dict[tuple[str, str], pl.Series]:
    """By name and type, and only those that a change of format leaves alone."""
    found = {}
    for stored in shard.frame:
        name, dtype = stored.name, stored.dtype
        if shard.columns[name].kind == "carried" and (is_text(dtype) or dtype.is_numeric()):
            values = infer(without_missing(stored.alias(""), ["NA"]))
            rounded = values.round_sig_figs(12) if values.dtype.is_float() else values
            found[folded(name), str(values.dtype)] = rounded
    return found
