"""Where a table's rows came from, so that a refusal can name their files and lines."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import polars as pl

from heldout.schemas.refusal import Refusal, quoted
from heldout.schemas.table import TableSchema


@dataclass(frozen=True)
class FileRows:
    name: str
    count: int
    places: Callable[[Sequence[int]], list[str]]


@dataclass(frozen=True)
class Origin:
    name: str
    schema: TableSchema
    files: list[FileRows]
    names: list[pl.Series]  # the column that names each stored row, if there is one
    kept: pl.Series | None = None  # for each stored row, whether `where` keeps it

    @property
    def starts(self) -> list[int]:
        """Each file's first stored row, and the end of the last."""
        return [0, *accumulate(file.count for file in self.files)]

    def place(self, refusal: Refusal) -> None:
        """Reword the refusal's rows and columns as those of the files that the user can open."""
        stored = refusal.rows
        if self.kept is not None:
            stored = dict(zip(self.kept.arg_true().gather(list(stored)), stored.values()))
        starts = self.starts
        file_of = {row: bisect_right(starts, row) - 1 for row in stored}
        involved = list(dict.fromkeys(file_of.values()))
        refusal.where = self.files[involved[0]].name if len(involved) == 1 else self.name
        found = []
        for index in involved:
            file, rows = self.files[index], [row for row in stored if file_of[row] == index]
            prefix = f"{file.name} " if len(involved) > 1 else ""
            at = file.places([row - starts[index] for row in rows])
            found += [
                f"{prefix}{place}{self._name(row, refusal)}: {stored[row]}"
                for row, place in zip(rows, at)
            ]
        refusal.found = found or refusal.found
        refusal.problem = self.schema.in_file_terms(refusal.problem)

    def _name(self, row: int, refusal: Refusal) -> str:
        for names in self.names:
            if names[row] is not None and f"column {names.name} " not in refusal.problem:
                return f" ({names.name} {quoted(names[row])})"
        return ""
