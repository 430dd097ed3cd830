"""What an analysis returns."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from heldout.schemas.manifest import Notice


@dataclass(frozen=True)
class Result:
    tables: dict[str, pl.DataFrame]
    evidence: str
    warnings: list[Notice]

    def __post_init__(self) -> None:
        # Engines compute with NaN; outside them an undefined value is null.
        for name, table in self.tables.items():
            floats = [values for values in table if values.dtype.is_float()]
            self.tables[name] = table.with_columns(
                values.fill_nan(None) for values in floats if values.is_nan().any()
            )


def one_row(**columns: tuple[Any, Any]) -> pl.DataFrame:
    """A summary table from each column's Python type and value, which may be None."""
    return pl.DataFrame(
        {
            name: pl.Series([None if value is None else kind(value)], dtype=kind)
            for name, (kind, value) in columns.items()
        }
    )
