"""What Parquet and Arrow files share: PyArrow decodes the columns asked for, or raises."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl
import pyarrow as pa

from heldout.schemas.refusal import Refusal


class ColumnarFile(ABC):
    format: str
    magic: bytes  # a file that starts with it must end with it
    header: list[str]
    metadata: dict[bytes, bytes]

    def __init__(self, data: bytes) -> None:
        self.data = data

    def columns(self, positions: Sequence[int]) -> list[pl.Series]:
        """An extension type comes as what it stores."""
        with self._refusing_damage():
            columns = self._decode(positions)
            for column in columns:
                column.validate(full=True)
            return [_series(column) for column in columns]

    @abstractmethod
    def _decode(self, positions: Sequence[int]) -> list[pa.ChunkedArray]: ...

    @contextmanager
    def _refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, ValueError, LookupError) as error:
            is_cut = self.data.startswith(self.magic) and not self.data.endswith(self.magic)
            cause = "it is truncated" if is_cut else str(error).partition("\n")[0]
            problem = f"this {self.format} file cannot be read: {cause}"
            raise Refusal(problem, "write or copy the file again") from None


def _series(column: pa.ChunkedArray) -> pl.Series:
    if isinstance(column.type, pa.BaseExtensionType):
        column = pa.chunked_array(
            (each.storage for each in column.chunks), column.type.storage_type
        )
    if pa.types.is_decimal256(column.type):  # which Polars lacks
        column = column.cast(pa.string())
    return pl.DataFrame(pl.from_arrow(pa.table([column], ["values"]), rechunk=False)).to_series()
