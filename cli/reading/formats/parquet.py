"""Parquet input."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from heldout.cli.reading.formats.columnar import ColumnarFile


class ParquetFile(ColumnarFile):
    format, magic = "Parquet", b"PAR1"

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        with self._refusing_damage():
            self.footer = pq.read_metadata(pa.BufferReader(data))
            self.fields = self.footer.schema.to_arrow_schema()
            self.header, self.metadata = self.fields.names, self.footer.metadata or {}

    def _decode(self, positions: Sequence[int]) -> list[pa.ChunkedArray]:
        """Text comes as a dictionary."""
        fields = [self.fields.field(position) for position in positions]
        file = pq.ParquetFile(
            pa.BufferReader(self.data),
            metadata=self.footer,
            read_dictionary=[field.name for field in fields if _is_text(field.type)],
            pre_buffer=False,
            page_checksum_verification=True,
        )
        table = file.read([field.name for field in fields], use_threads=False)
        return [table[field.name] for field in fields]


def _is_text(stored: pa.DataType) -> bool:
    return stored in (pa.string(), pa.large_string(), pa.string_view())
