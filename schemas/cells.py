"""Cells of any stored type as text, numbers or logicals. A cell that will not convert is null."""

from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from math import inf, isfinite

import numpy as np
import polars as pl

from heldout.schemas.labels import is_text

LOGICAL_WORDS = {"true": True, "false": False}
# These may as well be a factor's levels, so they are logicals only where text will not do.
ANSWERS = LOGICAL_WORDS | {"t": True, "f": False, "yes": True, "no": False, "y": True, "n": False}
# How R, pandas, databases, spreadsheets and SAS write a missing number, in lower case.
MISSING_WORDS = ["na", "nan", "null", "n/a", "#n/a", "#div/0!", "none", "."]
VAST = 1e30  # beyond it lie the no-data values of rasters and NetCDF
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
    if not (sentinels := _sentinels(*missing)):
        return cells
    if cells.dtype.is_float():
        stored = to_number(pl.Series(sentinels).cast(cells.dtype))
        sentinels = [near for near, exact in zip(stored, sentinels) if bool(near) == bool(exact)]
    numbers = to_number(cells)
    listed = numbers.is_in(sentinels)
    # Each program prints float32's limit to another number of digits.
    for vast in (each for each in _sentinels(*missing) if VAST < abs(each) < inf):
        listed |= (numbers / vast - 1).abs() < 1e-5
    return _blank(cells, listed.fill_null(False))


def is_missing_word(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().is_in(MISSING_WORDS).fill_null(False)


def without_missing_words(text: pl.Series) -> pl.Series:
    unread = text.cast(pl.Float64, strict=False).fill_nan(None).is_null() & text.is_not_null()
    words = text.filter(unread).unique()
    return _blank(text, text.is_in(words.filter(is_missing_word(words)).implode()).fill_null(False))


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


def printed(cells: pl.Series) -> pl.Series:
    """As Python prints them, for the types that Polars will not cast to text."""
    text = [None if value is None else str(value) for value in cells.to_list()]
    return pl.Series(cells.name, text, pl.String)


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
    if cells.dtype in (pl.Float16, pl.Float32) or cells.dtype.is_decimal():
        # Through its shortest digits: widened, float32 0.1 would fail the test `<= 0.1`.
        cells = cells.cast(pl.String)
    return cells.cast(pl.Float64)


def _untypeset(text: pl.Series) -> pl.Series:
    if not text.str.contains(f"[{MINUS}{GAPS}]").any():
        return text
    grouped = text.str.contains(rf"^{SIGN}\d{{1,3}}([{GAPS}]\d{{3}})+(\.\d*)?$")
    return text.str.replace_all(f"[{GAPS}]", "").zip_with(grouped, text).str.replace_all(MINUS, "-")


def to_measure(cells: pl.Series) -> pl.Series:
    """Numbers; or 1 and 0 for a column of nothing but logicals, as Parquet would give."""
    numbers = to_number(cells)
    if cells.dtype == pl.String and not numbers.count():
        return _logical_words(cells, ANSWERS).cast(pl.Float64)
    return numbers


def to_logical(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Boolean:
        return cells
    numbers = to_number(cells)
    from_numbers = _blank(numbers == 1, ~numbers.is_in([0.0, 1.0]))
    if not is_text(cells.dtype):
        return from_numbers
    return _logical_words(cells, ANSWERS).fill_null(from_numbers)


def _logical_words(text: pl.Series, meanings: dict[str, bool] = LOGICAL_WORDS) -> pl.Series:
    words = text.str.strip_chars().str.to_lowercase()
    return words.replace_strict(meanings, default=None, return_dtype=pl.Boolean)


def infer(cells: pl.Series) -> pl.Series:
    """Numbers if all are numbers (or none is given), logicals if all are true/false, else text.

    A word for a missing number counts only among numbers or logicals: "none" can be a category.
    """
    absent = cells.null_count()
    if absent == len(cells) or cells.dtype.is_numeric():
        return to_number(cells).fill_nan(None)
    if cells.dtype != pl.String:
        return cells if cells.dtype == pl.Boolean else cells.cast(pl.String)
    if (numbers := to_number(cells)).null_count() == absent:
        return numbers.fill_nan(None)
    given = without_missing_words(cells).count()
    if 0 < given == (numbers := numbers.fill_nan(None)).count():
        return numbers
    return logicals if 0 < given == (logicals := _logical_words(cells)).count() else cells


def loose_numbers(text: pl.Series) -> pl.Series:
    """Numbers with any decimal mark, as a word in their column leaves them. Not for computing."""
    ungrouped = text.str.replace_all(r"[.,](\d{3})\b", "$1")
    plain, grouped = (to_number(each.str.replace(",", ".")) for each in (text, ungrouped))
    return plain.fill_null(grouped)


def stray_words(text: pl.Series) -> pl.Series:
    """The rows that keep a column which holds some numbers from being numeric."""
    text = text.alias("").cast(pl.String)
    numeric = loose_numbers(text).is_not_nan().fill_null(False)
    return text.is_not_null() & ~numeric & ~is_missing_word(text) & bool(numeric.any())


def label_values(texts: pl.Series) -> pl.Series:
    """Null for a word. True and false are 1 and 0."""
    logicals = texts.str.to_lowercase().replace_strict(LOGICAL_WORDS, default=None)
    return to_number(texts).fill_nan(None).fill_null(logicals.cast(pl.Float64))


def spelt_as(levels: pl.Series, known: pl.Series) -> pl.Series:
    """The levels as text. One that `known` has in another spelling takes that spelling."""
    texts, spellings = to_text(levels.alias("")), to_text(known.alias("").unique())
    by_value = pl.DataFrame({"value": label_values(spellings), "text": spellings}).drop_nulls()
    by_value = by_value.unique("value", keep="none")
    twins = label_values(texts).replace_strict(*by_value, default=None, return_dtype=pl.String)
    return texts.zip_with(texts.is_in(spellings.implode()), twins.fill_null(texts))
