"""Distances between points, with no matrix of all pairs."""

import numpy as np

from heldout.engine.numerics.arrays import Floats

# Below this many pairs, importing the k-d tree costs more than it saves.
FEW_PAIRS = 2_000_000


def squared_distances(one: Floats, other: Floats) -> Floats:
    """(len(one), len(other)), from differences: expanding the square would lose digits."""
    across = one[:, [0]] - np.ascontiguousarray(other[:, 0])
    along = one[:, [1]] - np.ascontiguousarray(other[:, 1])
    across *= across
    along *= along
    across += along
    return across


def nearest_distance(points: Floats, targets: Floats) -> Floats:
    """From each point to its nearest target; infinite if there is none."""
    if len(points) * len(targets) <= FEW_PAIRS:
        least: Floats = squared_distances(points, targets).min(axis=1, initial=np.inf)
        return np.sqrt(least)
    from scipy.spatial import KDTree

    return np.asarray(KDTree(targets, balanced_tree=False).query(points)[0])
