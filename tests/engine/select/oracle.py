"""`select` the slow way: dense distances, and every fit from scratch by SVD or statsmodels."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.spatial.distance import cdist, pdist

AUTO = [20, 40, 80, 160, 320, 640, 1280]


def places(points):
    return points.select("east", "north").to_numpy()


def design(points, names):
    columns = [np.ones(points.height)]
    for values in (points[name] for name in names):
        if values.dtype.is_numeric():
            columns.append(values.to_numpy())
        else:
            columns += [(values == level).to_numpy() for level in sorted(set(values))[1:]]
    return np.column_stack(columns).astype(float)


def blocks(xy, k, size=None, reach=0, target=None):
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
    sizes = [0] * min(k, len(counts))
    for each in sorted(counts, key=lambda each: (-counts[each], each)):
        fold[each] = sizes.index(min(sizes)) + 1
        sizes[fold[each] - 1] += counts[each]
    return np.array(block), np.array([fold[each] for each in block]), (nx, ny)


def training(xy, test, buffer):
    return ~test & (cdist(xy, xy[test]).min(axis=1) >= buffer)


def least_squares(x, y, weights):
    """Coefficients; 0 for a column that the earlier ones explain."""
    root, kept = np.sqrt(weights / weights.sum())[:, None], [0]
    weighted = x * root
    if np.linalg.svd(weighted, compute_uv=False)[-1] > 1e-3 and len(y) >= x.shape[1]:
        return np.linalg.lstsq(weighted, y * root[:, 0])[0]
    for j in range(1, x.shape[1]):
        earlier = weighted[:, kept]
        left = weighted[:, j] - earlier @ np.linalg.lstsq(earlier, weighted[:, j])[0]
        if left @ left > 1e-10:
            kept.append(j)
    coefficients = np.zeros(x.shape[1])
    coefficients[kept] = np.linalg.lstsq(weighted[:, kept], y * root[:, 0])[0]
    return coefficients


def kernel_weights(distance, learner, bandwidth):
    if learner.get("adaptive", True):
        bandwidth = np.sort(distance)[min(bandwidth, len(distance)) - 1]
    if bandwidth == 0:
        return (distance == 0).astype(float)
    u = distance / bandwidth
    if learner.get("kernel") == "gaussian":
        return np.exp(-(u**2) / 2)
    return np.where(u < 1, (1 - u**2) ** 2, 0)


def predict(points, names, train, test, learner, bandwidth):
    x, y, xy = design(points, names), points["z"].to_numpy(), places(points)
    text = [points[name] for name in names if not points[name].dtype.is_numeric()]
    if train.sum() < 2 or any(set(v.filter(test)) - set(v.filter(train)) for v in text):
        return np.full(test.sum(), np.nan)
    if learner["kind"] == "linear":
        return x[test] @ least_squares(x[train], y[train], np.ones(train.sum()))
    predicted = []
    for row, distance in zip(x[test], cdist(xy[test], xy[train])):
        weights = kernel_weights(distance, learner, bandwidth)
        enough = weights.sum() >= 1e-12
        predicted.append(row @ least_squares(x[train], y[train], weights) if enough else np.nan)
    return np.array(predicted)


def score(metric, y, predicted, baseline):
    error = y - predicted
    if metric == "r2":
        return 1 - (error**2).sum() / ((y - baseline) ** 2).sum()
    return np.abs(error).mean() if metric == "mae" else np.sqrt((error**2).mean())


@dataclass
class Scored:
    names: list
    score: float
    bandwidth: float | None
    predicted: np.ndarray
    by_fold: np.ndarray


def sweep(points, fold, spec):
    """The history's rows, the null model and the selected set."""
    learner, metric = spec.get("learner", {"kind": "linear"}), spec.get("metric", "rmse")
    given = learner.get("bandwidth", "auto") if learner["kind"] == "gwr" else None
    bandwidths, sign = AUTO if given == "auto" else [given], 1 if metric == "r2" else -1
    y, tests = points["z"].to_numpy(), [fold == each for each in np.unique(fold)]
    trains = [training(places(points), test, spec.get("buffer", 0)) for test in tests]
    tie, baseline = 1e-9 * (1 if metric == "r2" else y.std(ddof=1)), np.empty(len(y))
    for train, test in zip(trains, tests):
        baseline[test] = y[train].mean()

    def held_out(names, bandwidth):
        predicted = np.empty(len(y))
        for train, test in zip(trains, tests):
            predicted[test] = predict(points, names, train, test, learner, bandwidth)
        return predicted

    scored = np.isfinite([held_out([], bandwidth) for bandwidth in bandwidths]).all(axis=0)

    def first_best(sets):
        top = max((sign * each.score for each in sets if np.isfinite(each.score)), default=0)
        return next((each for each in sets if sign * each.score >= top - tie), sets[0])

    def at(names, bandwidth):
        predicted = held_out(names, bandwidth)
        pooled, *by_fold = (
            score(metric, y[rows], predicted[rows], baseline[rows])
            for rows in (scored, *(test & scored for test in tests))
            if rows.any()
        )
        kept = bandwidth if np.isfinite(pooled) else None
        return Scored(names, pooled, kept, predicted, np.array(by_fold))

    def assess(names):
        return first_best([at(names, bandwidth) for bandwidth in bandwidths])

    def gains(one, other):
        each = sign * (one.by_fold - other.by_fold)
        return sign * (one.score - other.score), each.mean(), each.std(ddof=1) / len(each) ** 0.5

    def row(one, versus):
        step, name = len(one.names), one.names[-1] if one.names else "<none>"
        return step, name, one.score, *versus, np.isfinite(one.predicted).sum(), one.bandwidth

    null = current = assess([])
    history = [row(null, [np.nan] * 3)]
    while remaining := [name for name in spec["candidates"] if name not in current.names]:
        tried = [assess([*current.names, name]) for name in remaining]
        history += [row(each, gains(each, current)) for each in tried]
        best = first_best(tried)
        gain, mean, error = gains(best, current)
        steady = "se_mult" not in spec or mean > spec["se_mult"] * error
        if not (gain > spec.get("tol", 0) + tie and steady):
            break
        current = best
    return history, null, current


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
