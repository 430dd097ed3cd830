"""Parquet input. PyArrow decodes only the columns asked for, and raises where a file is damaged."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from heldout.schemas.refusal import Refusal


class ParquetFile:
    def __init__(self, data: bytes) -> None:
        self.data = data
        with self._refusing_damage():
            self.footer = pq.read_metadata(pa.BufferReader(data))
            self.fields = self.footer.schema.to_arrow_schema()
            self.header: list[str] = self.fields.names

    def columns(self, positions: Sequence[int]) -> list[pl.Series]:
        """Text comes as Categorical, and an extension type as what it stores."""
        with self._refusing_damage():
            fields = [self.fields.field(position) for position in positions]
            file = pq.ParquetFile(
                pa.BufferReader(self.data),
                metadata=self.footer,
                read_dictionary=[field.name for field in fields if _is_text(field.type)],
                pre_buffer=False,
                page_checksum_verification=True,
            )
            table = file.read([field.name for field in fields], use_threads=False)
            table.validate(full=True)
            return [_series(table[field.name]) for field in fields]

    @contextmanager
    def _refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, ValueError, LookupError) as error:
            cause = (
                str(error).partition("\n")[0] if self.data[-4:] == b"PAR1" else "it is truncated"
            )
            problem = f"this Parquet file cannot be read: {cause}"
            raise Refusal(problem, "write or copy the file again") from None


def _is_text(stored: pa.DataType) -> bool:
    return stored in (pa.string(), pa.large_string(), pa.string_view())


def _series(column: pa.ChunkedArray) -> pl.Series:
    if isinstance(column.type, pa.BaseExtensionType):
        column = pa.chunked_array(
            (each.storage for each in column.chunks), column.type.storage_type
        )
    if pa.types.is_decimal256(column.type):  # which Polars lacks
        column = column.cast(pa.string())
    return pl.DataFrame(pl.from_arrow(pa.table([column], ["values"]), rechunk=False)).to_series()
