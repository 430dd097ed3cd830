"""Ways to cut a run of positions into consecutive slices."""

from collections.abc import Iterable
from itertools import accumulate, pairwise


def batches(total: int, size: int) -> list[slice]:
    """Of `size` each, but for the last."""
    size = max(1, size)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def side_by_side(sizes: Iterable[int], start: int = 0) -> list[slice]:
    """One of each size."""
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=start))]
