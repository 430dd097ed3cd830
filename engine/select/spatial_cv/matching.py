"""Folds whose gaps match those of the map: kNNDM (Linnenbrink, Milà, Ludwig and Meyer 2024)."""

import warnings
from collections.abc import Iterator

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.select.data.distances import nearest_distance, nearest_other
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.interface import Fold

CLUSTERED = 0.05  # the p-value below which the samples count as clustered
CUTS = 100
MOST_LEAVES, CENTRES = 5_000, 2_000


def held_out_gaps(places: Floats, folds: list[Fold]) -> list[Floats]:
    """By fold, from each test row to its nearest training row; infinite if there is none."""
    return [nearest_distance(places[fold.test], places[fold.train]) for fold in folds]


def match_distance(gaps: list[Floats], to_domain: Floats) -> float:
    """Wasserstein's: the area between the two distribution functions. NaN if a gap is infinite.

    SciPy has it in `stats`, whose import takes longer than a usual run.
    """
    one, other = np.sort(np.concatenate(gaps)), np.sort(to_domain)
    if np.isinf(one[-1]):
        return np.nan
    steps = np.sort(np.append(one, other))
    below = [np.searchsorted(each, steps[:-1], side="right") / len(each) for each in (one, other)]
    return float(np.abs(below[0] - below[1]) @ np.diff(steps))


def matched_folds(sample: Sample, domain: Floats, k: int, buffer: float, seed: int) -> Ints | None:
    """Each row's fold, from 0; or None where random folds match as well."""
    from scipy.stats import ks_2samp

    to_domain = nearest_distance(domain, sample.place)
    test = ks_2samp(nearest_other(sample.place), to_domain, alternative="greater", method="asymp")
    if not test.pvalue < CLUSTERED:
        return None
    cuts = [_dealt(sample.xy, clusters, k) for clusters in _cuts(sample.xy, k, seed)]
    # Where no cut makes k folds of at most half the rows, take those that come nearest.
    fault = [(-number.max(), max(np.bincount(number).max(), len(sample) / 2)) for number in cuts]
    cuts = [number for number, own in zip(cuts, fault) if own == min(fault)]
    distances = []
    for number in cuts:
        folds = [Fold.of(sample.place, number == k, buffer) for k in range(number.max() + 1)]
        distances.append(match_distance(held_out_gaps(sample.place, folds), to_domain))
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


def _dealt(xy: Floats, cluster: Ints, k: int) -> Ints:
    """A large cluster is a fold. The rest go in turn, along the first principal component."""
    centred, sizes = xy - xy.mean(axis=0), np.bincount(cluster)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    along = centred @ (axis * np.sign(axis[np.abs(axis).argmax()]))
    order = np.argsort(np.bincount(cluster, along) / sizes, kind="stable")
    is_large = sizes[order] * k >= len(xy)
    large, small = order[is_large], order[~is_large]
    fold = np.empty(len(sizes), np.intp)
    fold[large] = np.arange(len(large))
    fold[small] = len(large) + np.arange(len(small)) % max(1, k - len(large))
    return fold[cluster]
