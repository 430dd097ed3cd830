"""A folder's files as shards, with the columns from their paths.

To parse a small file costs far more than its rows do, so neighbours with one header go together.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched, groupby
from pathlib import Path

import numpy as np
import polars as pl

from heldout.cli.reading.formats.shard import Shard
from heldout.cli.reading.listing import ShardFile
from heldout.cli.reading.origin import FileRows
from heldout.cli.reading.request import TableRequest
from heldout.cli.store.files import read_bytes
from heldout.schemas.cells import to_text
from heldout.schemas.fingerprint import sha256
from heldout.schemas.refusal import Refusal, quoted
from heldout.schemas.table import folded

SMALL = 1 << 18  # bytes
MOST_TOGETHER = 1000
THREE_DECIMALS = re.compile(rb"[1-9]\d{0,2}[.,]\d{3}(?!\d)")  # or a thousand and more
COMMA_NUMBER = re.compile(rb"\d,\d")
QUOTED_COMMA_NUMBER = re.compile(rb'"[^",\n]*\d,\d[^",\n]*"')


@dataclass(frozen=True)
class Batch:
    shard: Shard
    files: list[FileRows]


@dataclass(frozen=True)
class _Text:
    file: ShardFile
    header: bytes | None = None  # the first line, if this is a small text
    body: bytes = b""  # the other lines, the last with no end

    @property
    def layout(self) -> tuple[bytes | None, tuple[str, ...]]:
        return self.header, tuple(self.file.columns)


@dataclass(frozen=True)
class FolderReader:
    folder: Path
    name: str  # as messages give it
    request: TableRequest
    hashes: dict[str, str] = field(default_factory=dict)  # of the files read

    def batches(self, files: list[ShardFile]) -> Iterator[Batch | Refusal]:
        for (header, _), alike in groupby(map(self._peek, files), lambda text: text.layout):
            for texts in batched(alike, MOST_TOGETHER if header else 1, strict=False):
                yield from self._together_or_apart(texts)

    def read(self, file: ShardFile) -> Batch:
        request, name = self._request(file), self._name(file)
        shard = request.read(name, partial(read_bytes, self.folder / file.relative))
        self.hashes[file.relative] = shard.sha256
        rows = [FileRows(name, shard.frame.height, shard.places)]
        return Batch(_with_path_columns(shard, [file], rows, request), rows)

    def _together_or_apart(self, texts: Sequence[_Text]) -> Iterator[Batch | Refusal]:
        """Halving finds the odd file among many without reading them all singly."""
        if len(texts) == 1:
            try:
                yield self.read(texts[0].file)
            except Refusal as refusal:
                yield refusal
        elif batch := self._together(texts):
            yield batch
        else:
            yield from self._together_or_apart(texts[: len(texts) // 2])
            yield from self._together_or_apart(texts[len(texts) // 2 :])

    def _together(self, texts: Sequence[_Text]) -> Batch | None:
        """None unless every line below the headers is a row."""
        files = [text.file for text in texts]
        rows = [
            FileRows(self._name(t.file), t.body.count(b"\n") + bool(t.body), self._places(t.file))
            for t in texts
        ]
        content = b"\n".join([texts[0].header or b"", *(t.body for t in texts if t.body), b""])
        request = self._request(files[0])
        try:
            shard = request.read(rows[0].name, lambda: content)
            if shard.frame.height != sum(each.count for each in rows):
                return None
            shard = replace(shard, places=rows[0].places)
            return Batch(_with_path_columns(shard, files, rows, request), rows)
        except Refusal:
            return None

    def _peek(self, file: ShardFile) -> _Text:
        try:
            with open(f"{self.folder}/{file.relative}", "rb") as opened:
                data = opened.read(SMALL)
        except OSError:  # reading it singly says why
            return _Text(file)
        lone_returns = b"\r" in data and data.count(b"\r") != data.count(b"\r\n")
        if len(data) == SMALL or b"\0" in data or lone_returns:
            return _Text(file)
        self.hashes[file.relative] = sha256(data)
        header, _, body = data.partition(b"\n")
        if _needs_own_decimal_mark(header, body):
            return _Text(file)
        return _Text(file, header, body.rstrip(b"\r\n"))

    def _places(self, file: ShardFile) -> Callable[[Sequence[int]], list[str]]:
        return lambda rows: self.read(file).shard.places(rows)

    def _name(self, file: ShardFile) -> str:
        return f"{self.name}/{file.relative}".removeprefix("./")

    def _request(self, file: ShardFile) -> TableRequest:
        return replace(self.request, schema=replace(self.request.schema, in_path=(*file.columns,)))


def _needs_own_decimal_mark(header: bytes, body: bytes) -> bool:
    """What 1,234 means is settled by its own file's numbers, never by a neighbour's."""
    commas_separate = b"," in header and not any(mark in header for mark in b";\t|")
    comma_number = QUOTED_COMMA_NUMBER if commas_separate else COMMA_NUMBER
    return bool(comma_number.search(body) and THREE_DECIMALS.search(body))


def _with_path_columns(
    shard: Shard, files: list[ShardFile], rows: list[FileRows], request: TableRequest
) -> Shard:
    if not request.schema.in_path:
        return shard
    header = request.schema.with_path_columns(shard.header)
    file_of_row = np.repeat(np.arange(len(files), dtype=np.uint32), [each.count for each in rows])
    in_path = {folded(name): name for name in request.schema.in_path}
    columns, values = {}, {stored.name: stored for stored in shard.frame}
    for position, column in request.schema.match_with_path(shard.header).items():
        columns[column.name] = column
        if (name := in_path.get(folded(header[position]))) is None:
            continue
        given = pl.Series([file.columns[name] for file in files], dtype=pl.Categorical)
        if position >= len(shard.header):
            values[column.name] = given.gather(file_of_row).alias(column.name)
        elif name in files[0].named:
            _check_agrees(values[column.name], given.gather(file_of_row), name, shard)
    columns |= shard.columns
    frame = pl.DataFrame([values[name] for name in columns])
    return replace(shard, header=header, columns=columns, frame=frame)


def _check_agrees(stored: pl.Series, given: pl.Series, name: str, shard: Shard) -> None:
    stored = to_text(stored.alias(""))
    for row in stored.ne_missing(given.cast(pl.String)).arg_true().head(1):
        raise Refusal(
            f"column {name} is {quoted(stored[row])}, but {quoted(given[row])} in the path",
            f"to use the file's, give {{{name}}} another name in from_path; to use the path's, "
            f"also write `columns: {{{name}: THAT_NAME}}`",
            where=shard.name,
        )
