"""Cells of any stored type as text, numbers or logicals. A cell that will not convert is null."""

from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from math import isfinite

import numpy as np
import polars as pl

from heldout.schemas.labels import is_text

LOGICAL_WORDS = {"true": True, "false": False}
MINUS = "\u2212"
SIGN = f"[-+{MINUS}]?"
# Excel's thousands separators in, say, France and Switzerland. None is ever a decimal mark.
GAPS = "\u00a0\u202f\u2019"


def without_missing(cells: pl.Series, missing: Sequence[str]) -> pl.Series:
    """Null for blank text, NaN, and whatever `missing` lists."""
    if is_text(cells.dtype):
        cells = cells.cast(pl.String)
        return _blank(cells, cells.str.strip_chars().is_in(["", *missing]))
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    return without_sentinels(cells, missing) if cells.dtype.is_numeric() else cells


def without_sentinels(cells: pl.Series, missing: Sequence[str]) -> pl.Series:
    """Null for the numbers that `missing` lists, however written: -999 may be saved as -999.0."""
    sentinels = _sentinels(*missing)
    return _blank(cells, to_number(cells).is_in(sentinels).fill_null(False)) if sentinels else cells


@cache
def _sentinels(*missing: str) -> list[float]:
    return to_number(pl.Series(missing, dtype=pl.String)).drop_nulls().to_list()


def plain_numbers(cells: pl.Series, missing: Sequence[str]) -> pl.Series | None:
    """The numbers if all are finite and need no work, which counts in a long or wide table."""
    if cells.dtype not in (pl.Float64, pl.String) or _sentinels(*missing):
        return None
    numbers = cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64, strict=False)
    return numbers if not numbers.has_nulls() and np.isfinite(numbers.to_numpy()).all() else None


def _blank(cells: pl.Series, where: pl.Series) -> pl.Series:
    if not where.any():
        return cells
    return pl.select(pl.when(~where).then(cells)).to_series().alias(cells.name)


def to_text(cells: pl.Series) -> pl.Series:
    """A whole number becomes its digits, so that 7, 7.0 and "7" are one identifier."""
    if not (cells.dtype.is_float() or cells.dtype.is_decimal()):
        return cells.cast(pl.String)
    texts = map(_number_text, cells, cells.cast(pl.String), strict=False)
    return pl.Series(cells.name, list(texts), pl.String)


def _number_text(number: float | Decimal | None, shortest: str) -> str | None:
    if number is None:
        return None
    # The shortest digits suit float32 0.1, but would round a whole number such as 2**30.
    whole = isfinite(number) and number == int(number)
    return str(int(number)) if whole else repr(float(shortest))


def to_number(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() == cells.null_count():
            return numbers
        return _untypeset(cells.str.strip_chars()).cast(pl.Float64, strict=False)
    if cells.dtype == pl.Float32 or cells.dtype.is_decimal():
        # Through its shortest digits: widened, float32 0.1 would fail the test `<= 0.1`.
        cells = cells.cast(pl.String)
    return cells.cast(pl.Float64)


def _untypeset(text: pl.Series) -> pl.Series:
    if not text.str.contains(f"[{MINUS}{GAPS}]").any():
        return text
    grouped = text.str.contains(rf"^{SIGN}\d{{1,3}}([{GAPS}]\d{{3}})+(\.\d*)?$")
    return text.str.replace_all(f"[{GAPS}]", "").zip_with(grouped, text).str.replace_all(MINUS, "-")


def to_measure(cells: pl.Series) -> pl.Series:
    """Numbers; or 1 and 0 for a column of nothing but true and false, as Parquet would give."""
    numbers = to_number(cells)
    if cells.dtype == pl.String and not numbers.count():
        return _logical_words(cells).cast(pl.Float64)
    return numbers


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


def loose_numbers(text: pl.Series) -> pl.Series:
    """Numbers with any decimal mark, as a word in their column leaves them. Not for computing."""
    ungrouped = text.str.replace_all(r"[.,](\d{3})\b", "$1")
    plain, grouped = (to_number(each.str.replace(",", ".")) for each in (text, ungrouped))
    return plain.fill_null(grouped)


def stray_words(text: pl.Series) -> pl.Series:
    """The rows that keep a column which holds some numbers from being numeric."""
    text = text.alias("").cast(pl.String)
    numeric = loose_numbers(text).is_not_null()
    return text.is_not_null() & ~numeric & bool(numeric.any())
