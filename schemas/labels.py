"""Identifiers as Enum columns whose levels are in code-point order.

A label's code is then its rank, and work on a long column is done once per distinct value.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

# Long columns are worked on a piece at a time, which stays in the processor's cache.
PIECE = 1 << 17


def distinct(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The values that occur, and each row's index into them (null where the row is)."""
    if values.dtype == pl.String:
        values = values.cast(pl.Categorical(pl.Categories.random()))
    if is_text(values.dtype):
        used, index = _renumbered(values.to_physical())
        return used.cat.to(values.dtype).cast(pl.String), index
    if values.dtype.is_integer():
        low, high = values.min(), values.max()
        if isinstance(low, int) and isinstance(high, int) and 0 <= low <= high <= 4 * len(values):
            return _renumbered(values)
    found = values.drop_nulls().unique()
    index = pl.int_range(len(found), dtype=pl.UInt32, eager=True)
    return found, values.replace_strict(found, index, default=None, return_dtype=pl.UInt32)


def _renumbered(numbers: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Of small whole numbers. Marking them in an array is several times faster than `unique`."""
    known, greatest = numbers.drop_nulls(), numbers.max()
    occurs = np.zeros(greatest + 1 if isinstance(greatest, int) else 0, bool)
    for start in range(0, len(known), PIECE):
        occurs[known.slice(start, PIECE).to_numpy().astype(np.intp)] = True
        if len(occurs) < PIECE and occurs.all():
            break
    used = pl.Series(numbers.name, np.flatnonzero(occurs), numbers.dtype)
    if len(used) == len(occurs):
        return used, numbers
    ranks = np.zeros(len(occurs), np.uint32)
    ranks[used.to_numpy()] = np.arange(len(used))
    return used, pl.Series(ranks).gather(numbers)


def as_labels(text: pl.Series) -> pl.Series:
    return text.cast(pl.Enum(text.drop_nulls().unique().sort()))


def levels(labels: pl.Series) -> pl.Series:
    assert isinstance(labels.dtype, pl.Enum)
    return labels.dtype.categories


def codes(labels: pl.Series) -> NDArray[np.intp]:
    """Each row's index into `levels`. No label may be missing."""
    return labels.to_physical().to_numpy().astype(np.intp)


def coded(text: pl.Series) -> tuple[list[str], NDArray[np.intp]]:
    """The labels that occur, in code-point order, and each row's index into them."""
    found, index = distinct(text)
    labels = as_labels(found)
    return levels(labels).to_list(), codes(labels.gather(index))


def loosened(text: pl.Series) -> pl.Series:
    """In one letter case and Unicode form, without outer spaces."""
    return text.str.normalize("NFKC").str.strip_chars().str.to_lowercase()


def look_alikes(labels: pl.Series) -> list[str]:
    """The first levels that differ only in letter case, outer spaces or Unicode form."""
    found = levels(labels)
    plain = loosened(found)
    repeated = plain.filter(plain.is_duplicated())
    return found.filter(plain == repeated[0]).to_list() if len(repeated) else []


def is_text(dtype: pl.DataType) -> bool:
    return dtype == pl.String or isinstance(dtype, pl.Categorical | pl.Enum)
