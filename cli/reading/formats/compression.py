"""gzip and zstd, known by their first bytes, and the limit on what any file may expand to."""

import io

from heldout.schemas.refusal import Refusal

LARGEST_EXPANDED = 2_000_000_000  # bytes
PIECE = 1 << 17  # bytes
KEPT = 1 << 26  # bytes; more is counted first, so that a bomb is refused in little memory
GZIP = b"\x1f\x8b"
# pzstd starts with a frame that is to be skipped.
ZSTD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")


def expanded(data: bytes) -> bytes:
    """The data itself if it is not compressed."""
    if not data.startswith((GZIP, *ZSTD)):
        return data
    import zlib
    from compression.zstd import ZstdError

    try:
        with _opened(data) as file:
            pieces, size = [], 0
            while piece := file.read(PIECE):
                size += len(piece)
                check_expanded(size, LARGEST_EXPANDED, "decompress it, or split it into shards")
                if size <= KEPT:
                    pieces.append(piece)
        if size <= KEPT:
            return b"".join(pieces)
        with _opened(data) as file:
            return file.read(size)
    except (EOFError, OSError, zlib.error, ZstdError) as error:
        cause = "it is truncated" if isinstance(error, EOFError) else error
        problem = f"this compressed file cannot be read: {cause}"
        raise Refusal(problem, "write or copy the file again") from None


def check_expanded(size: int, limit: int, fix: str) -> None:
    if size > limit:
        raise Refusal(f"this file expands past the limit of {limit / 1e6:,.0f} MB", fix)


def _opened(data: bytes) -> io.BufferedIOBase:
    import gzip
    from compression import zstd

    file = io.BytesIO(data)
    return gzip.GzipFile(fileobj=file) if data.startswith(GZIP) else zstd.ZstdFile(file)
