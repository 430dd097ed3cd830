"""Where a table's rows came from, so that a refusal can name their files and lines."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from heldout.schemas.refusal import Refusal, quoted


@dataclass(frozen=True)
class Origin:
    name: str
    shards: list[tuple[str, Callable[[Sequence[int]], list[str]]]]
    starts: list[int]  # each shard's first row
    names: list[pl.Series]  # the column that names each row, if there is one

    def place(self, refusal: Refusal) -> None:
        """Reword the refusal's rows as the files and lines that the user can open."""
        shard_of = {row: bisect_right(self.starts, row) - 1 for row in refusal.rows}
        involved = list(dict.fromkeys(shard_of.values()))
        refusal.where = self.shards[involved[0]][0] if len(involved) == 1 else self.name
        found = []
        for shard in involved:
            name, places = self.shards[shard]
            rows = [row for row in refusal.rows if shard_of[row] == shard]
            prefix = f"{name} " if len(involved) > 1 else ""
            at = places([row - self.starts[shard] for row in rows])
            found += [
                f"{prefix}{place}{self._name(row, refusal)}: {refusal.rows[row]}"
                for row, place in zip(rows, at)
            ]
        refusal.found = found or refusal.found

    def _name(self, row: int, refusal: Refusal) -> str:
        for names in self.names:
            if names[row] is not None and f"column {names.name} " not in refusal.problem:
                return f" ({names.name} {quoted(names[row])})"
        return ""
