"""What Arrow IPC data expands to. PyArrow cannot tell without expanding it.

The numbered fields are those of the FlatBuffers tables in Arrow's File.fbs and Message.fbs.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

DICTIONARIES, BATCHES = 2, 3  # of Footer
HEADER = 2  # of Message
DATA = 1  # of DictionaryBatch
NODES, BUFFERS, COMPRESSION = 1, 2, 3  # of RecordBatch


def expanded_size(data: bytes, is_file: bool) -> int:
    try:
        messages = _file_messages(data) if is_file else pa.ipc.MessageReader.open_stream(data)
        return sum(_size(message) for message in messages if message.type != "schema")
    except struct.error, EOFError:
        raise ValueError("its metadata is damaged") from None


def _file_messages(data: bytes) -> Iterator[pa.Message]:
    (length,) = struct.unpack("<I", data[-10:-6])
    footer = _Table.behind(data[-10 - length : -10], 0)
    for field in (DICTIONARIES, BATCHES):
        for (offset,) in footer.structs(field, "<q16x"):
            yield pa.ipc.read_message(pa.py_buffer(data).slice(offset))


def _size(message: pa.Message) -> int:
    batch = _Table.behind(message.metadata.to_pybytes(), 0).table(HEADER)
    if message.type == "dictionary":
        batch = batch.table(DATA)
    size: int = message.body.size
    if batch.find(COMPRESSION):
        # A buffer starts with its expanded length, or with -1 if it is stored as it is.
        size = sum(
            max(length, struct.unpack_from("<q", message.body, offset)[0])
            for offset, length in batch.structs(BUFFERS, "<qq")
            if length > 0
        )
    # A column of nulls has rows, but no buffer.
    return max([size, *(rows for (rows,) in batch.structs(NODES, "<q8x"))])


@dataclass(frozen=True)
class _Table:
    data: bytes
    start: int

    @classmethod
    def behind(cls, data: bytes, pointer: int) -> _Table:
        return cls(data, pointer + struct.unpack_from("<I", data, pointer)[0])

    def find(self, field: int) -> int:
        """Where the field lies, or 0 if it is absent."""
        index = self.start - struct.unpack_from("<i", self.data, self.start)[0]
        entry = 4 + 2 * field
        if entry >= struct.unpack_from("<H", self.data, index)[0]:
            return 0
        offset: int = struct.unpack_from("<H", self.data, index + entry)[0]
        return offset and self.start + offset

    def table(self, field: int) -> _Table:
        return self.behind(self.data, self.find(field))

    def structs(self, field: int, layout: str) -> list[tuple[Any, ...]]:
        if not self.find(field):
            return []
        start = self.table(field).start + 4
        end = start + struct.unpack_from("<I", self.data, start - 4)[0] * struct.calcsize(layout)
        return list(struct.iter_unpack(layout, self.data[start:end]))
