"""Tables as Parquet bytes."""

import io

import polars as pl

from heldout.schemas.labels import is_text


def stored_schema(table: pl.DataFrame) -> pl.Schema:
    return pl.Schema({name: pl.String if is_text(t) else t for name, t in table.schema.items()})


def to_parquet(table: pl.DataFrame) -> bytes:
    """Labels are written straight from their dictionaries, yet declared as plain text."""
    declared, content = io.BytesIO(), io.BytesIO()
    pl.DataFrame(schema=stored_schema(table)).write_parquet(declared)
    metadata = pl.read_parquet_metadata(declared.getvalue())
    # Rows are split evenly over groups only when the columns are in one piece.
    table.rechunk().write_parquet(
        content, compression_level=1, statistics=False, row_group_size=1 << 20, metadata=metadata
    )
    return content.getvalue()
