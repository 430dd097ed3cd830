"""Tables as Parquet bytes."""

import io

import polars as pl

from heldout.schemas.labels import is_text

MANY_FLOATS = 1_000_000


def stored_schema(table: pl.DataFrame) -> pl.Schema:
    return pl.Schema({name: pl.String if is_text(t) else t for name, t in table.schema.items()})


def to_parquet(table: pl.DataFrame) -> bytes:
    """Labels are written straight from their dictionaries, yet declared as plain text."""
    declared, content = io.BytesIO(), io.BytesIO()
    pl.DataFrame(schema=stored_schema(table)).write_parquet(declared)
    metadata = pl.read_parquet_metadata(declared.getvalue())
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
