"""A table from one file, or from several shards joined."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from math import inf

import polars as pl

from heldout.cli.reading.formats.shard import Shard
from heldout.cli.reading.origin import FileRows, Origin
from heldout.cli.reading.request import TableRequest
from heldout.schemas import cells
from heldout.schemas.conforming import conformed
from heldout.schemas.fingerprint import fingerprint
from heldout.schemas.labels import distinct
from heldout.schemas.no_data_codes import check_no_codes
from heldout.schemas.refusal import Refusal
from heldout.schemas.spec import Reading
from heldout.schemas.table import Column, TableSchema, folded


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    columns: list[Column]  # the frame's
    header: list[str]
    origin: Origin
    sha256: str
    fingerprint: str
    carries: bool  # unused columns go into the output, so the run depends on the bytes
    unmatched: list[str]  # a sentence for each text that `where` seeks in vain


def read_file(name: str, content: Callable[[], bytes], request: TableRequest) -> Table:
    if request.from_path:
        key = f"{request.schema.key}.from_path"
        raise Refusal(f"{name} is not a folder", "give the folder as `path`", key=key)
    shard = request.read(name, content)
    files = [FileRows(name, shard.frame.height, shard.places)]
    return joined(name, [shard], files, shard.sha256, request)


def joined(
    name: str, shards: list[Shard], files: list[FileRows], digest: str, request: TableRequest
) -> Table:
    schema, reading = request.schema, request.reading
    stored = {c: _stacked(shards, c, held, reading) for c, held in _united(shards).items()}
    names = [values.alias(c.name) for c, values in stored.items() if c.name in schema.named_by]
    headers = dict.fromkeys(tuple(shard.header) for shard in shards)
    header = list(dict.fromkeys(chain.from_iterable(map(schema.in_our_names, headers))))
    origin, unmatched = Origin(name, schema, files, names), list[str]()
    try:
        if request.where:
            from heldout.cli.reading.where import kept_rows

            kept, unmatched = kept_rows(request.where, schema.key, stored, header, reading)
            origin = replace(origin, kept=kept)
            stored = {column: values.filter(kept) for column, values in stored.items()}
        frame = pl.DataFrame([conformed(v, c, reading.missing) for c, v in stored.items()])
        if "missing" not in reading.model_fields_set:
            for values in _used_numbers(frame, stored, schema):
                check_no_codes(values)
    except Refusal as refusal:
        if not refusal.key:
            origin.place(refusal)
            refusal.table = None
        raise
    wanted = {column: values for column, values in zip(stored, frame) if not column.only_tested}
    frame = pl.DataFrame(list(wanted.values()))
    used = pl.DataFrame([values for column, values in wanted.items() if column.kind != "carried"])
    carries = used.width < frame.width
    return Table(frame, list(wanted), header, origin, digest, fingerprint(used), carries, unmatched)


def _used_numbers(
    frame: pl.DataFrame, columns: Iterable[Column], schema: TableSchema
) -> Iterator[pl.Series]:
    """Not the untyped columns that nothing names: those are only copied to the output."""
    for column, values in zip(columns, frame):
        is_named = column.kind == "inferred" and (column in schema.columns or column.only_tested)
        if values.dtype.is_numeric() and (is_named or column.kind in ("number", "whole")):
            if column.valid in frame.columns:
                valid = frame[column.valid].alias("").cast(pl.Boolean)
                values = pl.select(pl.when(valid).then(values.alias(""))).to_series()
            yield values.alias(column.name)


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
        pieces = [cells.to_number(cells.without_missing(p, reading.missing)) for p in pieces]
    else:
        pieces = [_as_text(piece, column, reading) for piece in pieces]
    return pl.concat(pieces)


def _nulls(length: int, dtype: pl.DataType) -> pl.Series:
    return pl.Series(dtype=dtype).clear(length)


def _as_text(piece: pl.Series, column: Column, reading: Reading) -> pl.Series:
    if piece.dtype.is_nested() or piece.dtype in (pl.Binary, pl.Duration, pl.Null):
        return cells.printed(piece).cast(pl.Categorical)
    values, index = distinct(piece)
    given = cells.without_missing(values, reading.missing)
    if column.kind == "label" and given.dtype.is_float():
        given = given.replace([inf, -inf], None)  # as in a table of one type, it is no identifier
    return cells.to_text(given).cast(pl.Categorical).gather(index)
