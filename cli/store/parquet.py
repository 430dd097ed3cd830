"""Tables as Parquet bytes."""

import io
from pathlib import Path

import polars as pl

from heldout.schemas.labels import is_text

MANY_FLOATS = 1_000_000
GROUP = 1 << 17  # rows
STAMP = "heldout.artifact"  # a key of the file's metadata, whose value is KIND/FILE


type Table = pl.DataFrame | pl.LazyFrame


def height(table: Table) -> int:
    return (
        len(table) if isinstance(table, pl.DataFrame) else table.select(pl.len()).collect().item()
    )


def stored_schema(table: Table) -> pl.Schema:
    types = table.collect_schema().items()
    return pl.Schema({name: pl.String if is_text(t) else t for name, t in types})


def stamped(table: Table, kind: str, name: str) -> bytes:
    """A table of an artifact, marked as such. An export is the user's, and has no mark."""
    return to_parquet(table, {STAMP: f"{kind}/{name}.parquet"})


def stamped_kind(path: Path) -> str | None:
    """The kind of artifact that this file was written for, if it was written under this name."""
    import pyarrow as pa
    import pyarrow.parquet as pq  # Polars may abort on a corrupt file

    try:
        with path.open("rb") as file:
            metadata = pq.read_metadata(file).metadata or {}
    except OSError, ValueError, pa.ArrowException:
        return None
    stamp: str = metadata.get(STAMP.encode(), b"").decode(errors="replace")
    kind, _, name = stamp.partition("/")
    return kind if name == path.name else None


def to_parquet(table: Table, notes: dict[str, str] | None = None) -> bytes:
    """Labels are written straight from their dictionaries, yet declared as plain text."""
    if isinstance(table, pl.LazyFrame):
        return _group_by_group(table, notes or {})
    declared, content = io.BytesIO(), io.BytesIO()
    pl.DataFrame(schema=stored_schema(table)).write_parquet(declared)
    metadata = pl.read_parquet_metadata(declared.getvalue()) | (notes or {})
    # Zstandard gains next to nothing on millions of floats, and Snappy gives up on them sooner.
    random = table.height * sum(dtype.is_float() for dtype in table.dtypes) > MANY_FLOATS
    # Rows are split evenly over groups only when the columns are in one piece.
    table.rechunk().write_parquet(
        content,
        compression="snappy" if random else "zstd",
        compression_level=None if random else 1,
        statistics=False,
        row_group_size=1 << 20,
        metadata=metadata,
    )
    return content.getvalue()


def _group_by_group(table: pl.LazyFrame, notes: dict[str, str]) -> bytes:
    """Polars' own sink would hold several groups for each of the machine's cores."""
    import pyarrow.parquet as pq

    content, schema = io.BytesIO(), table.clear().collect().to_arrow().schema
    with pq.ParquetWriter(content, schema, use_dictionary=False, write_statistics=False) as writer:
        writer.add_key_value_metadata(notes)
        for start in range(0, height(table), GROUP):
            writer.write_table(table.slice(start, GROUP).collect().rechunk().to_arrow())
    return content.getvalue()
