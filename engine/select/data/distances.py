"""Distances between places, with no matrix of all pairs.

Places are (points, 2) on a plane, or (points, 3) on the Earth's sphere, where distances run along
great circles. Either is in metres.
"""

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats

EARTH_RADIUS = 6_371_008.8
# Below this many pairs, importing the k-d tree costs more than it saves.
FEW_PAIRS = 2_000_000


def on_sphere(places: Floats) -> bool:
    return bool(places.shape[1] == 3)


def _along_surface(straight: Floats, places: Floats) -> Floats:
    if not on_sphere(places):
        return straight
    arcs = 2 * EARTH_RADIUS * np.arcsin(np.minimum(straight / (2 * EARTH_RADIUS), 1))
    return np.where(np.isinf(straight), straight, arcs)


def squared_distances(one: Floats, other: Floats) -> Floats:
    """(len(one), len(other)), from differences: expanding the square would lose digits."""
    total, *rest = (
        one[:, [axis]] - np.ascontiguousarray(other[:, axis]) for axis in range(one.shape[1])
    )
    total *= total
    for difference in rest:
        total += np.square(difference, out=difference)
    return _along_surface(np.sqrt(total), one) ** 2 if on_sphere(one) else total


def middle(places: Floats) -> Floats:
    """A place among these, (1, axes)."""
    centre: Floats = (places.min(axis=0) + places.max(axis=0))[None] / 2
    return places[[((places - centre) ** 2).sum(axis=1).argmin()]] if on_sphere(places) else centre


def first_at_each_site(places: Floats) -> Flags:
    """True but for a row at the same place as the one before. A sample has such rows together."""
    first = np.ones(len(places), bool)
    first[1:] = np.any([axis[1:] != axis[:-1] for axis in places.T], axis=0)
    return first


def nearest_distance(points: Floats, targets: Floats, few: int = FEW_PAIRS) -> Floats:
    """From each point to its nearest target; infinite if there is none."""
    # A k-d tree cannot split equal points.
    targets = targets.compress(first_at_each_site(targets), axis=0)
    if len(points) * len(targets) <= few:
        least: Floats = squared_distances(points, targets).min(axis=1, initial=np.inf)
        return np.sqrt(least)
    from scipy.spatial import KDTree

    return _along_surface(KDTree(targets, 32, balanced_tree=False).query(points)[0], points)


def nearest_other(points: Floats) -> Floats:
    """From each point to its nearest neighbour among the rest."""
    from scipy.spatial import KDTree

    first = first_at_each_site(points)
    alone, distances = first & np.append(first[1:], True), np.zeros(len(points))
    distances[alone] = KDTree(points[first]).query(points[alone], [2])[0][:, 0]
    return _along_surface(distances, points)
