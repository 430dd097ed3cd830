"""Ways to cut a run of positions into parts, and to sum over them."""

from collections.abc import Iterable
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from heldout.engine.numerics.arrays import Ints


def batches(total: int, size: int) -> list[slice]:
    """Of `size` each, but for the last."""
    size = max(1, size)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def evenly(total: int, most: int) -> Ints:
    """At most so many positions, evenly spread."""
    taken = min(total, most)
    return np.arange(taken) * total // taken


def consecutive_slices(sizes: Iterable[int], start: int = 0) -> list[slice]:
    """One of each size."""
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=start))]


def reduce_by[T: np.generic](operation: np.ufunc, values: NDArray[T], owner: Ints) -> NDArray[T]:
    """One row for each owner, from its rows of `values`. Owners count from 0, with no gaps."""
    order = np.argsort(owner, kind="stable")
    starts = np.searchsorted(owner[order], np.arange(owner.max() + 1))
    reduced: NDArray[T] = operation.reduceat(values[order], starts)
    return reduced
