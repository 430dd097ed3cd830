"""A table from a file, a pipe or a folder of shards."""

import os
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import inf
from pathlib import Path

import polars as pl

from heldout.cli.reading.files import read_bytes, shown
from heldout.cli.reading.shard import Shard, ShardReader
from heldout.schemas import cells
from heldout.schemas.fingerprint import fingerprint, json_digest
from heldout.schemas.labels import distinct
from heldout.schemas.manifest import Notice
from heldout.schemas.refusal import Refusal, counted, listed, quoted
from heldout.schemas.spec import Reading
from heldout.schemas.table import Column, TableSchema, conformed, folded

SHARD_SUFFIXES = (".parquet", ".csv", ".tsv")


@dataclass(frozen=True)
class Origin:
    """Where a table's rows came from."""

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


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    header: list[str]
    origin: Origin
    sha256: str
    fingerprint: str
    carries: bool  # unused columns go into the output, so the run depends on the bytes


def read_file(
    name: str, content: Callable[[], bytes], schema: TableSchema, reading: Reading
) -> Table:
    shard = ShardReader(schema, reading).read(name, content)
    return _joined(name, [shard], shard.sha256, schema, reading)


def list_shards(folder: Path) -> tuple[list[Path], list[Notice]]:
    files: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "_"))]
        files += [Path(parent, name) for name in names if not name.startswith((".", "_"))]
    files.sort(key=Path.as_posix)
    shards = [file for file in files if file.suffix.lower() in SHARD_SUFFIXES]
    others = [
        file.relative_to(folder) for file in files if file.suffix.lower() not in SHARD_SUFFIXES
    ]
    if not shards:
        raise Refusal(
            "this folder holds no shards",
            "name a table, or a folder with .parquet, .csv or .tsv files",
            where=shown(folder),
        )
    _check_distinct(folder, shards)
    message = f"{shown(folder)}: not read, as they are not .parquet, .csv or .tsv: {listed(others)}"
    return shards, [Notice(code="files_ignored", message=message)] if others else []


def _check_distinct(folder: Path, shards: list[Path]) -> None:
    """A link such as `latest`, beside its target, would count the same rows twice."""
    seen: dict[str, Path] = {}
    for shard in shards:
        if (first := seen.setdefault(os.path.realpath(shard), shard)) != shard:
            raise Refusal(
                f"{first.relative_to(folder)} and {shard.relative_to(folder)} are the same file",
                "remove the link, or start its name with _ so that it is not read",
                where=shown(folder),
            )


def _raise(error: OSError) -> None:
    raise Refusal(f"cannot be read: {error.strerror}", "check the folder", where=error.filename)


def read_folder(folder: Path, files: list[Path], schema: TableSchema, reading: Reading) -> Table:
    reader = ShardReader(schema, reading)
    shards, refusals = [], []
    for file in files:
        try:
            shards.append(reader.read(shown(file), lambda file=file: read_bytes(file)))  # type: ignore[misc]
        except Refusal as refusal:
            if "=" in str(file.parent.relative_to(folder)) and "no column" in refusal.problem:
                refusal.fix = (
                    "columns are not taken from key=value folder names; write the table "
                    "without partitions, or keep the partition columns in its files"
                )
            refusals.append(refusal)
    if len(refusals) == 1:
        raise refusals[0]
    if refusals:
        raise Refusal(
            f"{len(refusals)} of {counted(len(files), 'shard')} cannot be read",
            "; ".join(dict.fromkeys(refusal.fix for refusal in refusals)),
            where=shown(folder),
            found=[f"{refusal.where}: {refusal.problem}" for refusal in refusals],
        )
    _check_alike(shards, schema)
    names = [file.relative_to(folder).as_posix() for file in files]
    digest = json_digest([[name, shard.sha256] for name, shard in zip(names, shards)])
    return _joined(shown(folder), shards, digest, schema, reading)


def _check_alike(shards: list[Shard], schema: TableSchema) -> None:
    """A column that a formula reads would otherwise count as missing for a whole shard."""
    for name in (column.name for column in schema.columns if column.kind == "inferred"):
        lacking = [shard.name for shard in shards if folded(name) not in map(folded, shard.columns)]
        if 0 < len(lacking) < len(shards):
            problem = f"there is no column {name}, though other shards have it"
            raise Refusal(problem, "add it, empty if it was not measured", where=listed(lacking))


def _joined(
    name: str, shards: list[Shard], digest: str, schema: TableSchema, reading: Reading
) -> Table:
    starts = [0, *accumulate(shard.frame.height for shard in shards[:-1])]
    united = _united(shards)
    naming = {column: held for column, held in united.items() if column.name in schema.named_by}
    names = [_stacked(shards, c, held, reading).alias(c.name) for c, held in naming.items()]
    origin = Origin(name, [(shard.name, shard.places) for shard in shards], starts, names)
    columns = {column.name: column for column in united}
    try:
        frame = pl.DataFrame(
            [
                conformed(_stacked(shards, column, held, reading), column, reading.missing)
                for column, held in united.items()
            ]
        )
    except Refusal as refusal:
        origin.place(refusal)
        raise
    used = pl.DataFrame([values for values in frame if columns[values.name].kind != "carried"])
    header = list(dict.fromkeys(name for shard in shards for name in shard.header))
    return Table(frame, header, origin, digest, fingerprint(used), used.width < frame.width)


def _united(shards: list[Shard]) -> dict[Column, dict[int, pl.Series]]:
    """Every column's piece in each shard that has it.

    A name in another letter case is the same column, unless some shard holds both spellings.
    """
    twins = set()
    for shard in shards:
        spellings = Counter(map(folded, shard.columns))
        twins |= {name for name, count in spellings.items() if count > 1}
    columns: dict[str, Column] = {}
    pieces: dict[Column, dict[int, pl.Series]] = defaultdict(dict)
    for index, shard in enumerate(shards):
        for name, column in shard.columns.items():
            first = columns.setdefault(name if folded(name) in twins else folded(name), column)
            pieces[first][index] = shard.frame[name].alias("")
    return pieces


def _stacked(
    shards: list[Shard], column: Column, held: dict[int, pl.Series], reading: Reading
) -> pl.Series:
    """A column of all shards. Unlike types meet as floats if all are numbers, else as text."""
    pieces = [
        held[index] if index in held else _nulls(shard.frame.height, pl.Null())
        for index, shard in enumerate(shards)
    ]
    types = {piece.dtype for piece in pieces if piece.count()} or {pieces[0].dtype}
    if len(types) == 1:
        dtype = types.pop()
        pieces = [piece if piece.count() else _nulls(len(piece), dtype) for piece in pieces]
    elif column.kind != "label" and all(dtype.is_numeric() for dtype in types):
        pieces = [cells.to_number(piece) for piece in pieces]
    else:
        pieces = [_as_text(piece, column, reading) for piece in pieces]
    return pl.concat(pieces)


def _nulls(length: int, dtype: pl.DataType) -> pl.Series:
    return pl.Series(dtype=dtype).clear(length)


def _as_text(piece: pl.Series, column: Column, reading: Reading) -> pl.Series:
    if piece.dtype.is_nested() or piece.dtype in (pl.Binary, pl.Duration, pl.Null):
        text = [None if value is None else str(value) for value in piece.to_list()]
        return pl.Series(text, dtype=pl.Categorical)
    values, index = distinct(piece)
    given = cells.without_missing(values, reading.missing)
    if column.kind == "label" and given.dtype.is_float():
        given = given.replace([inf, -inf], None)  # as in a table of one type, it is no identifier
    return cells.to_text(given).cast(pl.Categorical).gather(index)
