"""Folds of like size from units that must stay whole."""

import heapq

import numpy as np

from heldout.engine.numerics.arrays import Ints


def balanced_folds(sizes: Ints, folds: int) -> Ints:
    """Each unit's fold, from 0: the largest first, to the emptiest fold. Ties go to the lower."""
    emptiest = [(0, fold) for fold in range(folds)]
    assigned = np.empty(len(sizes), np.intp)
    for unit in np.argsort(-sizes, kind="stable").tolist():
        rows, fold = emptiest[0]
        assigned[unit] = fold
        heapq.heapreplace(emptiest, (rows + int(sizes[unit]), fold))
    return assigned
