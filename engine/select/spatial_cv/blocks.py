"""A grid of blocks over the points, dealt into folds."""

import math
from dataclasses import dataclass

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.folds import balanced_folds

MOST_DIVISIONS = 2**31


@dataclass(frozen=True)
class Blocks:
    shape: tuple[int, int]  # across and up
    block: Ints  # of each point, from 1
    fold: Ints  # of each point, from 0


def block_folds(
    xy: Floats, presence: Floats | None, folds: int, target: int, size: float | None, reach: float
) -> Blocks:
    """Blocks with sides of at least `size`, or else about `target` of them; none under `reach`."""
    extent = np.ptp(xy, axis=0)
    width, height = extent.tolist()
    if size is None:
        across = _rounded(math.sqrt(target * width / height)) if height else target
        across = min(max(across, 1), target)
        shape = np.array([across, max(1, _rounded(target / across))])
    else:
        shape = _fitting(extent, size)
    if reach:
        shape = np.minimum(shape, _fitting(extent, reach))
    cell = shape * (xy - xy.min(axis=0)) / np.where(extent > 0, extent, 1)
    column, row = np.minimum(shape - 1, cell.astype(np.intp)).T
    block = row * shape[0] + column + 1
    _, occupied, sizes = np.unique(block, return_inverse=True, return_counts=True)
    if presence is None:
        fold = balanced_folds(sizes, min(folds, len(sizes)))
    else:
        rarer = presence == (presence.mean() <= 0.5)
        fold = _by_class(np.bincount(occupied, rarer).astype(float), sizes, min(folds, len(sizes)))
    return Blocks((int(shape[0]), int(shape[1])), block, fold[occupied])


def _by_class(rare: Floats, sizes: Ints, folds: int) -> Ints:
    """Each block's fold. Blocks go in order of their rarer class, and then of their rows.

    A block goes where it brings a class that is lacking; then, if it has the rarer class, to the
    fold with least of that; then to the fold with the fewest rows.
    """
    classes, held = np.column_stack([rare, sizes - rare]), np.zeros((folds, 2))
    assigned = np.empty(len(sizes), np.intp)
    for block in np.lexsort([-sizes, -rare]):
        brings = (held == 0) @ (classes[block] > 0).astype(int)
        keys = held.sum(axis=1), held[:, 0] * (rare[block] > 0), -brings
        assigned[block] = np.lexsort(keys)[0]
        held[assigned[block]] += classes[block]
    return assigned


def _fitting(extent: Floats, side: float) -> Ints:
    return np.floor(extent / side).clip(1, MOST_DIVISIONS).astype(np.intp)


def _rounded(value: float) -> int:
    return math.floor(min(value, MOST_DIVISIONS) + 0.5)
