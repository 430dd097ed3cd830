"""Cells of any stored type as text, numbers or logicals. A cell that will not convert is null."""

from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from math import isfinite

import numpy as np
import polars as pl

from heldout.schemas.labels import is_text

LOGICAL_WORDS = {"true": True, "false": False}


def without_missing(cells: pl.Series, missing: Sequence[str]) -> pl.Series:
    """Null for blank text, NaN, and whatever `missing` lists."""
    if is_text(cells.dtype):
        cells = cells.cast(pl.String)
        return _blank(cells, cells.str.strip_chars().is_in(["", *missing]))
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    if cells.dtype.is_numeric() and (sentinels := _sentinels(*missing)):
        return _blank(cells, to_number(cells).is_in(sentinels))
    return cells


@cache
def _sentinels(*missing: str) -> list[float]:
    return to_number(pl.Series(missing, dtype=pl.String)).drop_nulls().to_list()


def are_plain_numbers(cells: pl.Series, missing: Sequence[str]) -> bool:
    """Finite floats need no work, which counts in a table of thousands of columns."""
    plain = cells.dtype == pl.Float64 and not _sentinels(*missing)
    return plain and bool(np.isfinite(cells.to_numpy()).all())


def _blank(cells: pl.Series, where: pl.Series) -> pl.Series:
    if not where.any():
        return cells
    return pl.select(pl.when(~where).then(cells)).to_series().alias(cells.name)


def to_text(cells: pl.Series) -> pl.Series:
    """A whole number becomes its digits, so that 7, 7.0 and "7" are one identifier."""
    if not (cells.dtype.is_float() or cells.dtype.is_decimal()):
        return cells.cast(pl.String)
    texts = map(_number_text, cells, cells.cast(pl.String))
    return pl.Series(cells.name, list(texts), pl.String)


def _number_text(number: float | Decimal | None, shortest: str) -> str | None:
    if number is None:
        return None
    # The shortest digits suit float32 0.1, but would round a whole number such as 2**30.
    whole = isfinite(number) and number == int(number)
    return str(int(number)) if whole else repr(float(shortest))


def to_number(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        return cells.str.strip_chars().cast(pl.Float64, strict=False)
    if cells.dtype == pl.Float32 or cells.dtype.is_decimal():
        # Through its shortest digits: widened, float32 0.1 would fail the test `<= 0.1`.
        cells = cells.cast(pl.String)
    return cells.cast(pl.Float64)


def to_logical(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Boolean:
        return cells
    numbers = to_number(cells)
    from_numbers = _blank(numbers == 1, ~numbers.is_in([0.0, 1.0]))
    return _logical_words(cells).fill_null(from_numbers) if is_text(cells.dtype) else from_numbers


def _logical_words(text: pl.Series) -> pl.Series:
    words = text.str.strip_chars().str.to_lowercase()
    return words.replace_strict(LOGICAL_WORDS, default=None, return_dtype=pl.Boolean)


def infer(cells: pl.Series) -> pl.Series:
    """Numbers if all are numbers (or none is given), logicals if all are true/false, else text."""
    absent = cells.null_count()
    if absent == len(cells) or cells.dtype.is_numeric():
        return to_number(cells).fill_nan(None)
    if cells.dtype != pl.String:
        return cells if cells.dtype == pl.Boolean else cells.cast(pl.String)
    if (numbers := to_number(cells)).null_count() == absent:
        return numbers.fill_nan(None)
    if (logicals := _logical_words(cells)).null_count() == absent:
        return logicals
    return cells


def stray_words(text: pl.Series) -> pl.Series:
    """The rows that keep a column which holds some numbers from being numeric."""
    text = text.cast(pl.String)
    numeric = to_number(text.str.replace(",", ".", literal=True)).is_not_null()
    return text.is_not_null() & ~numeric & bool(numeric.any())
