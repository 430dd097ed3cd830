"""One file of a table: its used columns as they were stored, and where each row lies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from heldout.schemas.conforming import check_stored_type
from heldout.schemas.fingerprint import sha256
from heldout.schemas.refusal import Refusal
from heldout.schemas.spec import Reading
from heldout.schemas.table import GEOMETRY, Column, TableSchema

OTHER_FORMATS = {
    b"PK\x03\x04": "an Excel workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "a gzip-compressed file (an R data file, perhaps)",
    b"ARROW1": "an Arrow (Feather) file",
    b"\x89HDF": "an HDF5 file",
    b"SQLite format": "an SQLite or GeoPackage database",
    b"%PDF": "a PDF",
}


@dataclass(frozen=True)
class Shard:
    name: str  # as messages give it
    sha256: str
    header: list[str]
    columns: dict[str, Column]
    frame: pl.DataFrame
    places: Callable[[Sequence[int]], list[str]]  # rows from 0 to "line 17" or "row 16"


class ShardReader:
    """Reads the files of one table."""

    def __init__(self, schema: TableSchema, reading: Reading, sheet: str | None = None) -> None:
        self.schema, self.reading, self.sheet = schema, reading, sheet

    def read(self, name: str, content: Callable[[], bytes]) -> Shard:
        """`content` is called again only to find lines for a refusal, so no text is kept."""
        data = content()
        try:
            for magic, what in OTHER_FORMATS.items():
                if data.startswith(magic):
                    raise Refusal(f"this is {what}, not a table", "save it as CSV or Parquet")
            if data.startswith(b"PAR1"):
                return self._parquet(name, data)
            return self._delimited(name, data, content)
        except Refusal as refusal:
            refusal.where = name
            raise

    def _parquet(self, name: str, data: bytes) -> Shard:
        from heldout.cli.reading.formats.geoparquet import geometry_columns
        from heldout.cli.reading.formats.parquet import ParquetFile

        file = ParquetFile(data)
        matched = self.schema.match(file.header)
        columns = {column.name: column for column in matched.values()}
        used = [values.alias(own) for own, values in zip(columns, file.columns(list(matched)))]
        for values in used:
            check_stored_type(values.dtype, columns[values.name])
        if GEOMETRY[0] in self.schema.columns and (geometry := geometry_columns(file)):
            used += geometry
            columns |= {column.name: column for column in GEOMETRY}
        return Shard(name, sha256(data), file.header, columns, pl.DataFrame(used), _row_numbers)

    def _delimited(self, name: str, data: bytes, content: Callable[[], bytes]) -> Shard:
        from heldout.cli.reading.formats.decimals import Decimals
        from heldout.cli.reading.formats.delimited import NUMERIC_KINDS, Delimited

        def lines(rows: Sequence[int]) -> list[str]:
            again = Delimited.open(content(), self.schema, self.reading.encoding)
            return [f"line {line}" for line in again.lines_of(rows)]

        text = Delimited.open(data, self.schema, self.reading.encoding)
        matched = self.schema.match(text.header)
        file = text.cells(matched)
        decimals, used = Decimals(file, text.separator, self.reading), []
        for position, column in matched.items():
            cells = file.to_series(position)
            try:
                if column.kind in NUMERIC_KINDS:
                    cells = decimals.with_points(cells, column)
            except Refusal as refusal:
                refusal.problem = f"column {column.name} {refusal.problem}"
                places = lines(list(refusal.rows))
                refusal.found = [f"{at}: {what}" for at, what in zip(places, refusal.rows.values())]
                raise
            used.append(cells.alias(column.name))
        columns = {column.name: column for column in matched.values()}
        return Shard(name, sha256(data), text.header, columns, pl.DataFrame(used), lines)


def _row_numbers(rows: Sequence[int]) -> list[str]:
    return [f"row {row + 1}" for row in rows]
