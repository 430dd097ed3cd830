"""`subject` and `session`, where a table leaves them out."""

import polars as pl

from heldout.schemas.labels import as_labels
from heldout.schemas.refusal import Refusal

UNNAMED = "1"


def identified(samples: pl.DataFrame, events: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A table takes a missing column from the other, where that leaves no choice."""
    for column, known in (("subject", []), ("session", ["subject"])):
        if column not in samples.columns:
            samples = _completed(samples, events, column, known, "samples")
        if column not in events.columns:
            events = _completed(events, samples, column, known, "events")
    return samples, events


def _completed(
    table: pl.DataFrame, other: pl.DataFrame, column: str, known: list[str], key: str
) -> pl.DataFrame:
    labels = pl.repeat(UNNAMED, table.height, eager=True)
    if column in other.columns and other.height and table.height:
        found = other.select(*known, column).unique().cast(pl.String)
        if found.height > (found[known[0]].n_unique() if known else 1):
            raise Refusal(
                f"there is no column {column}, but the other table has several {column}s",
                f"add it; or, if the file calls it otherwise, write "
                f"`{key}: {{path: ..., columns: {{{column}: ITS_NAME}}}}`",
                table=key,
            )
        if known:
            labels = table[known[0]].cast(pl.String).replace_strict(*found, default=UNNAMED)
        else:
            labels = pl.repeat(found.item(), table.height, eager=True)
    return table.with_columns(as_labels(labels).alias(column))
