"""One file of a table: its used columns as they were stored, and where each row lies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from heldout.cli.reading.formats.compression import expanded
from heldout.cli.reading.formats.unsupported import check_supported
from heldout.schemas.conforming import check_stored_type
from heldout.schemas.fingerprint import sha256
from heldout.schemas.refusal import Refusal
from heldout.schemas.spec import Reading
from heldout.schemas.table import GEOMETRY, Column, TableSchema

PARQUET = b"PAR1"
ARROW = (b"ARROW1\0\0", b"\xff\xff\xff\xff")  # a file, and a stream
ZIP = b"PK\x03\x04"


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
        stored = content()
        digest = sha256(stored)
        try:
            data = expanded(stored)
            if data.startswith(ZIP):
                return self._workbook(name, digest, data)
            is_columnar = data.startswith((PARQUET, *ARROW))
            if not is_columnar:
                check_supported(name, data)
            if self.sheet is not None:
                problem = "`sheet` is given, but this is not an Excel workbook"
                raise Refusal(problem, "remove `sheet`, or name an .xlsx file")
            if is_columnar:
                return self._columnar(name, digest, data)
            return self._delimited(name, digest, data, content)
        except Refusal as refusal:
            refusal.where = name
            raise

    def _workbook(self, name: str, digest: str, data: bytes) -> Shard:
        from heldout.cli.reading.formats.sheet import Sheet

        sheet = Sheet(data, self.schema, self.sheet)
        columns = {column.name: column for column in sheet.columns.values()}
        return Shard(name, digest, sheet.header, columns, sheet.frame(self.reading), sheet.places)

    def _columnar(self, name: str, digest: str, data: bytes) -> Shard:
        from heldout.cli.reading.formats.arrow import ArrowFile
        from heldout.cli.reading.formats.geoparquet import geometry_columns
        from heldout.cli.reading.formats.parquet import ParquetFile

        file = ParquetFile(data) if data.startswith(PARQUET) else ArrowFile(data)
        matched = self.schema.match(file.header)
        columns = {column.name: column for column in matched.values()}
        used = [values.alias(own) for own, values in zip(columns, file.columns(list(matched)))]
        for values in used:
            check_stored_type(values.dtype, columns[values.name])
        if GEOMETRY[0] in self.schema.columns and (geometry := geometry_columns(file)):
            used += geometry
            columns |= {column.name: column for column in GEOMETRY}
        return Shard(name, digest, file.header, columns, pl.DataFrame(used), _row_numbers)

    def _delimited(
        self, name: str, digest: str, data: bytes, content: Callable[[], bytes]
    ) -> Shard:
        from heldout.cli.reading.formats.decimals import NUMERIC_KINDS, Decimals
        from heldout.cli.reading.formats.delimited import Delimited

        def lines(rows: Sequence[int]) -> list[str]:
            again = Delimited.open(expanded(content()), self.schema, self.reading.encoding)
            return [f"line {line}" for line in again.lines_of(rows)]

        text = Delimited.open(data, self.schema, self.reading.encoding)
        matched = self.schema.match(text.header)
        file = text.cells(matched)
        decimals, used = Decimals(file, text.separator, self.reading), []
        for position, column in matched.items():
            cells = file.to_series(position)
            if column.kind in NUMERIC_KINDS:
                cells = decimals.read(cells, column, lines)
            used.append(cells.alias(column.name))
        columns = {column.name: column for column in matched.values()}
        return Shard(name, digest, text.header, columns, pl.DataFrame(used), lines)


def _row_numbers(rows: Sequence[int]) -> list[str]:
    return [f"row {row + 1}" for row in rows]
