"""Arrow IPC input: a file (Feather) or a stream."""

from collections.abc import Sequence

import pyarrow as pa

from heldout.cli.reading.formats.arrow_size import expanded_size
from heldout.cli.reading.formats.columnar import ColumnarFile
from heldout.cli.reading.formats.compression import LARGEST_EXPANDED, check_expanded

END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


class ArrowFile(ColumnarFile):
    format, magic = "Arrow", b"ARROW1"

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        is_file = data.startswith(self.magic)
        self._open = pa.ipc.open_file if is_file else pa.ipc.open_stream
        with self._refusing_damage():
            # PyArrow takes a stream that stops between two batches for a whole one.
            if not data.endswith(self.magic if is_file else END_OF_STREAM):
                raise ValueError("it is truncated")
            schema = self._open(data).schema
            self.header, self.metadata = schema.names, schema.metadata or {}
            size = expanded_size(data, is_file)
        check_expanded(size, LARGEST_EXPANDED, "save it as Parquet, or split it into shards")

    def _decode(self, positions: Sequence[int]) -> list[pa.ChunkedArray]:
        if not positions:  # which PyArrow takes to mean all
            return []
        ordered = sorted(positions)
        options = pa.ipc.IpcReadOptions(included_fields=ordered, use_threads=False)
        columns = dict(zip(ordered, self._open(self.data, options=options).read_all().columns))
        return [columns[position] for position in positions]
