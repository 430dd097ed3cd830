"""What an analysis returns."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from heldout.schemas.manifest import Notice
from heldout.schemas.refusal import listed


@dataclass(frozen=True)
class Result:
    tables: dict[str, pl.DataFrame]
    evidence: str
    warnings: list[Notice]
    # Too long to hold whole, so some columns are made as they are written. They have no NaN.
    streamed: dict[str, pl.LazyFrame] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Engines compute with NaN; outside them an undefined value is null.
        for name, table in self.tables.items():
            self.tables[name] = pl.DataFrame([_without_nan(values) for values in table])


def _without_nan(values: pl.Series) -> pl.Series:
    if not values.dtype.is_float():
        return values
    unnamed = values.alias("")  # Polars would read some names as patterns
    return unnamed.fill_nan(None).alias(values.name) if unnamed.is_nan().any() else values


def one_row(**columns: tuple[Any, Any]) -> pl.DataFrame:
    """A summary table from each column's Python type and value, which may be None."""
    return pl.DataFrame(
        {
            name: pl.Series([None if value is None else kind(value)], dtype=kind)
            for name, (kind, value) in columns.items()
        }
    )


class Failure(Exception):
    """A fit that failed. Unlike a `Refusal`, it is recorded in the result."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(code, reason)
        self.code, self.reason = code, reason


class Warnings:
    def __init__(self) -> None:
        self.messages: dict[str, dict[str, None]] = {}

    def add(self, code: str, message: str) -> None:
        self.messages.setdefault(code, {})[message] = None

    def notices(self) -> list[Notice]:
        return [
            Notice(code=code, message=listed(messages, separator="; "))
            for code, messages in self.messages.items()
        ]


type Schema = dict[str, type]


def texts(*names: str) -> Schema:
    return dict.fromkeys(names, str)


def integers(*names: str) -> Schema:
    return dict.fromkeys(names, int)


def floats(*names: str) -> Schema:
    return dict.fromkeys(names, float)
