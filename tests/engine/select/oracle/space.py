"""Distances, folds and the range, from dense matrices."""

import math
from collections import Counter

import numpy as np
from scipy.cluster.hierarchy import cut_tree, ward
from scipy.optimize import nnls
from scipy.spatial.distance import cdist, pdist
from scipy.stats import ks_2samp, wasserstein_distance
from sklearn.metrics.pairwise import haversine_distances

EARTH = 6_371_008.8


def places(points):
    return points.select("east", "north").to_numpy()


def great_circle(one, other):
    """Metres between rows of longitude and latitude."""
    return EARTH * haversine_distances(np.radians(one[:, ::-1]), np.radians(other[:, ::-1]))


def evenly(values, most):
    n = len(values)
    return values if n <= most else values[[i * n // most for i in range(most)]]


def blocks(xy, k, size=None, reach=0, target=None, presence=None):
    """Each row's block and fold, from 1, and the grid's shape."""
    (w, h), target = np.ptp(xy, axis=0), target or 3 * k
    if size:
        nx, ny = (max(1, math.floor(side / max(size, reach))) for side in (w, h))
    else:
        nx = min(max(math.floor(math.sqrt(target * w / h) + 0.5), 1), target) if h else target
        ny = max(1, math.floor(target / nx + 0.5))
        if reach:
            nx, ny = min(nx, max(1, int(w / reach))), min(ny, max(1, int(h / reach)))
    block = [
        (min(ny - 1, int(ny * y / h)) if h else 0) * nx
        + (min(nx - 1, int(nx * x / w)) if w else 0)
        + 1
        for x, y in xy - xy.min(axis=0)
    ]
    counts, fold = Counter(block), {}
    rare = Counter()
    if presence is not None:
        rare.update(np.array(block)[presence == (presence.mean() <= 0.5)])
    loads = [(0, 0)] * min(k, len(counts))
    for each in sorted(counts, key=lambda each: (-rare[each], -counts[each], each)):
        keys = [(n_rare if rare[each] else 0, n_rows) for n_rare, n_rows in loads]
        at = keys.index(min(keys))
        fold[each], loads[at] = at + 1, (loads[at][0] + rare[each], loads[at][1] + counts[each])
    return np.array(block), np.array([fold[each] for each in block]), (nx, ny)


def training(xy, test, buffer, distance=cdist):
    return ~test & (distance(xy, xy[test]).min(axis=1) >= buffer)


def match_distance(xy, fold, domain, buffer=0, distance=cdist):
    tests = [fold == each for each in np.unique(fold)]
    trains = [training(xy, test, buffer, distance) for test in tests]
    if not all(map(np.any, trains)):
        return np.inf
    gaps = [distance(xy[test], xy[train]).min(axis=1) for train, test in zip(trains, tests)]
    wanted = distance(evenly(domain, 2000), xy).min(axis=1)
    return wasserstein_distance(np.concatenate(gaps), wanted)


def clustered(xy, domain):
    """Whether the samples are nearer to each other than the domain is to them."""
    between = cdist(xy, xy) + np.diag(np.full(len(xy), np.inf))
    wanted = cdist(evenly(domain, 2000), xy).min(axis=1)
    return ks_2samp(between.min(axis=1), wanted, alternative="greater").pvalue < 0.05


def knndm(xy, domain, k, buffer=0):
    """The folds of the best cut, for each direction of the first principal component."""
    n, centred = len(xy), xy - xy.mean(axis=0)
    along = centred @ np.linalg.svd(centred, full_matrices=False)[2][0]
    cuts = cut_tree(ward(xy), np.unique(np.geomspace(k, n - 2, 100).round().astype(int))).T

    def dealt(cluster, position):
        order = sorted(set(cluster), key=lambda each: position[cluster == each].mean())
        large = [each for each in order if (cluster == each).sum() >= n / k]
        small = [each for each in order if each not in large]
        fold = {each: at for at, each in enumerate(large)}
        fold |= {each: len(large) + at % (k - len(large)) for at, each in enumerate(small)}
        return np.array([fold[each] + 1 for each in cluster])

    def best(position):
        folds = [dealt(cluster, position) for cluster in cuts]
        allowed = [fold for fold in folds if np.bincount(fold).max() <= n / 2]
        return min(allowed, key=lambda fold: match_distance(xy, fold, domain, buffer))

    return best(along), best(-along)


def variogram(points, residuals):
    """The bins' rows, and the fitted range."""
    xy = places(points)
    cutoff = math.hypot(*np.ptp(xy, axis=0)) / 2
    if len(xy) > 2000:
        order = np.lexsort((points["z"], xy[:, 1], xy[:, 0]))
        kept = order[[i * len(xy) // 2000 for i in range(2000)]]
        xy, residuals = xy[kept], residuals[kept]
    distance, squares = pdist(xy), pdist(residuals[:, None], "sqeuclidean")
    which = np.ceil(15 * distance / cutoff)
    bins = [(b, which == b) for b in range(1, 16)]
    rows = [
        (b, at.sum(), distance[at].mean(), squares[at].mean() / 2) for b, at in bins if at.any()
    ]
    _, pairs, d, g = np.array(rows).T
    root, fits = np.sqrt(pairs) / d, []
    for reach in np.geomspace(cutoff / 50, 2 * cutoff, 200):
        shape = np.column_stack([np.ones(len(d)), 1 - np.exp(-3 * d / reach)])
        coefficients, error = nnls(shape * root[:, None], g * root)
        fits.append((error, reach, shape @ coefficients))
    _, reach, fitted = min(fits, key=lambda fit: fit[:2])
    return np.column_stack([rows, fitted]), reach
