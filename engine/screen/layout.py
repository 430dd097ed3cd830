"""Every planned trial's place in one flat array, where a condition is a replicates × targets block.

A scatter to places then stands in for a join. Rows at fault are sought only after a check fails.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from heldout.engine.numerics.arrays import Ints
from heldout.engine.numerics.slices import batches
from heldout.schemas.labels import codes, levels

type Places = NDArray[np.int32]
NOWHERE = -(2**30)  # stays negative when an offset is added
ROWS_AT_ONCE = 1 << 17


class Members:
    """Each condition's replicates, or its targets, in order of first appearance."""

    def __init__(self, roster: pl.DataFrame, column: str, conditions: pl.Series) -> None:
        self.width = len(levels(roster[column]))
        keys = _distinct_keys(roster["condition"], roster[column])
        condition = np.argsort(codes(conditions))[keys // self.width]
        order = np.argsort(condition, kind="stable")
        self.keys, self.condition = keys[order], condition[order]
        self.codes = self.keys % self.width  # in code-point order of the labels
        self.labels = levels(roster[column]).cast(roster[column].dtype).gather(self.codes)
        self.counts = np.bincount(condition)
        self.starts = np.r_[0, np.cumsum(self.counts)]
        self.position = np.arange(len(keys)) - self.starts[self.condition]

    def of(self, condition: int) -> slice:
        return slice(self.starts[condition], self.starts[condition + 1])


def _distinct_keys(condition: pl.Series, member: pl.Series) -> Ints:
    """Of (condition, member), in order of first appearance."""
    width = len(levels(member))
    if (size := len(levels(condition)) * width) > max(len(member), 1 << 20):
        keys = codes(condition) * width + codes(member)
        return pl.Series(keys).unique(maintain_order=True).to_numpy()
    # Most rows repeat a key, and looking one up here costs a fraction of hashing it.
    is_new, found = np.ones(size, bool), []
    for rows in batches(len(member), ROWS_AT_ONCE):
        keys = codes(condition[rows]) * width + codes(member[rows])
        keys = keys[is_new.take(keys) & np.append(True, keys[1:] != keys[:-1])]
        found.append(pl.Series(keys).unique(maintain_order=True).to_numpy())
        is_new[found[-1]] = False
    return np.concatenate(found)


class _Lookup:
    """A value for each (condition, member) key, and NOWHERE for any other."""

    def __init__(self, members: Members, values: Ints, conditions: int, rows: int) -> None:
        self.dense = conditions * members.width <= max(rows, 1 << 20)
        if self.dense:
            self.values = np.full(conditions * members.width + 1, NOWHERE, np.int32)
            self.values[members.keys] = values
        else:  # each condition has labels of its own
            order = np.argsort(members.keys)
            self.keys, self.values = members.keys[order], values[order].astype(np.int32)

    def __call__(self, keys: Ints) -> Places:
        if self.dense:
            return self.values.take(keys, mode="clip")
        at = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[at] == keys, self.values[at], np.int32(NOWHERE))


@dataclass(frozen=True)
class Layout:
    roster: pl.DataFrame
    conditions: pl.Series  # in order of first appearance
    replicates: Members
    targets: Members
    offsets: Ints  # of each condition's block, and of the end

    @classmethod
    def of(cls, roster: pl.DataFrame) -> Layout:
        conditions = roster["condition"].unique(maintain_order=True)
        replicates = Members(roster, "replicate", conditions)
        targets = Members(roster, "target", conditions)
        offsets = np.r_[0, np.cumsum(replicates.counts * targets.counts)]
        return cls(roster, conditions, replicates, targets, offsets)

    def blocks(self, flat: NDArray[np.int8]) -> list[NDArray[np.int8]]:
        pieces = np.split(flat, self.offsets[1:-1])
        return [piece.reshape(count, -1) for piece, count in zip(pieces, self.replicates.counts)]

    def places(self, table: pl.DataFrame) -> Places:
        """Negative for a row that is not planned."""
        replicates, targets = self.replicates, self.targets
        own = replicates.condition
        row_starts = self.offsets[own] + replicates.position * targets.counts[own]
        condition = self._roster_codes(table["condition"])
        places = np.zeros(table.height, np.int32)
        for members, name, values in (
            (replicates, "replicate", row_starts),
            (targets, "target", targets.position),
        ):
            lookup = _Lookup(members, values, len(self.conditions), self.roster.height)
            first, second = condition * members.width, self._roster_codes(table[name])
            stored = table["condition"].to_physical(), table[name].to_physical()
            for rows in batches(table.height, ROWS_AT_ONCE):
                keys = first.take(stored[0][rows].to_numpy())
                keys += second.take(stored[1][rows].to_numpy())
                places[rows] += lookup(keys)
        return places

    def _roster_codes(self, labels: pl.Series) -> Ints:
        """For each level, the roster's code. One that it lacks gets a code past every key."""
        known = levels(labels).cast(self.roster[labels.name].dtype, strict=False).to_physical()
        past = len(self.conditions) if labels.name == "condition" else 2**61
        return known.cast(pl.Int64).fill_null(past).to_numpy()
