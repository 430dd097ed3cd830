"""Folds whose gaps match those of the map: kNNDM (Linnenbrink, Milà, Ludwig and Meyer 2024)."""

import warnings
from collections.abc import Iterator

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.select.data.distances import FEW_PAIRS, nearest_distance, nearest_other
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.interface import Fold

CLUSTERED = 0.05  # the p-value below which the samples count as clustered
CUTS = 100
MOST_LEAVES, CENTRES = 5_000, 2_000


def held_out_gaps(places: Floats, folds: list[Fold], few: int = FEW_PAIRS) -> list[Floats]:
    """By fold, from each test row to its nearest training row; infinite if there is none."""
    return [nearest_distance(places[f.test], places[f.train], few) for f in folds]


def match_distance(gaps: list[Floats], to_domain: Floats) -> float:
    """Wasserstein's: the area between the two distribution functions. NaN if a gap is infinite.

    SciPy has it in `stats`, whose import takes longer than a usual run.
    """
    if np.isinf(pooled := np.concatenate(gaps)).any():
        return np.nan
    steps, lead = _lead(pooled, to_domain)
    return float(np.abs(lead[:-1]) @ np.diff(steps))


def _lead(one: Floats, other: Floats) -> tuple[Floats, Floats]:
    """All the values in order, and at each the first's distribution function less the second's."""
    one, other = np.sort(one), np.sort(other)
    steps = np.sort(np.append(one, other))
    below = [np.searchsorted(each, steps, side="right") / len(each) for each in (one, other)]
    return steps, below[0] - below[1]


def smaller_p_value(one: Floats, other: Floats) -> float:
    """Of the one-sided Kolmogorov-Smirnov test, by Hodges's approximation, as SciPy has it."""
    n, m = sorted([float(len(one)), float(len(other))])
    z = np.sqrt(m * n / (m + n)) * _lead(one, other)[1].max()
    return float(np.exp(-2 * z * z - 2 * z * (m + 2 * n) / (3 * np.sqrt(m * n * (m + n)))))


def matched_folds(sample: Sample, domain: Floats, k: int, buffer: float, seed: int) -> Ints | None:
    """Each row's fold, from 0; or None where random folds match as well."""
    to_domain = nearest_distance(domain, sample.place)
    if not smaller_p_value(nearest_other(sample.place), to_domain) < CLUSTERED:
        return None
    along = _first_component(sample.xy)
    cuts = [_dealt(along, clusters, k) for clusters in _cuts(sample.xy, k, seed)]
    # Where no cut makes k folds of at most half the rows, take those that come nearest.
    fault = [(-number.max(), max(np.bincount(number).max(), len(sample) / 2)) for number in cuts]
    cuts = [number for number, own in zip(cuts, fault) if own == min(fault)]
    distances = []
    for number in cuts:
        folds = [Fold.of(sample.place, number == k, buffer) for k in range(number.max() + 1)]
        distances.append(match_distance(held_out_gaps(sample.place, folds, few=0), to_domain))
    return cuts[int(np.nan_to_num(distances, nan=np.inf).argmin())]


def _cuts(xy: Floats, k: int, seed: int) -> Iterator[Ints]:
    """Each row's cluster, from 0, at each cut of one Ward tree."""
    from scipy.cluster import hierarchy, vq

    leaves, leaf = xy, np.arange(len(xy))
    if len(xy) > MOST_LEAVES:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of empty clusters
            centres, leaf = vq.kmeans2(xy - xy.mean(axis=0), CENTRES, minit="points", rng=seed)
        used, leaf = np.unique(leaf, return_inverse=True)
        leaves = centres[used]
    if len(leaves) < 2:
        yield np.zeros(len(xy), np.intp)
        return
    tree = hierarchy.ward(leaves)
    for clusters in np.unique(np.geomspace(k, max(k, len(leaves) - 2), CUTS).round()):
        yield hierarchy.fcluster(tree, clusters, "maxclust")[leaf].astype(np.intp) - 1


def _first_component(xy: Floats) -> Floats:
    centred = xy - xy.mean(axis=0)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    along: Floats = centred @ (axis * np.sign(axis[np.abs(axis).argmax()]))
    return along


def _dealt(along: Floats, cluster: Ints, k: int) -> Ints:
    """A large cluster is a fold. The rest go in turn, by their mean of `along`."""
    sizes = np.bincount(cluster)
    order = np.argsort(np.bincount(cluster, along) / sizes, kind="stable")
    is_large = sizes[order] * k >= len(cluster)
    large, small = order[is_large], order[~is_large]
    fold = np.empty(len(sizes), np.intp)
    fold[large] = np.arange(len(large))
    fold[small] = len(large) + np.arange(len(small)) % max(1, k - len(large))
    return fold[cluster]
