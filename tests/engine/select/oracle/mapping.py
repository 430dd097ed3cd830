"""The area of applicability."""

import numpy as np
from scipy.spatial.distance import cdist, pdist

from .selection import assessor, sign_of
from .space import evenly, places, training


def importance(points, fold, names, spec):
    """How much the inner score worsens without each variable."""
    assess = assessor(points, fold, spec | {"always": []})
    without = np.array([assess([n for n in names if n != name]).score for name in names])
    weights = np.maximum(sign_of(spec) * (assess(names).score - without), 0)
    return weights if weights.any() else np.ones(len(names))


def applicability(points, cells, weights, swept, fold, buffer=0):
    """Each cell's dissimilarity, and the threshold. `fold` is of the rows marked `swept`."""

    def weighted(table):
        columns = []
        for name, weight in weights.items():
            known, values = points[name], table[name]
            if known.dtype.is_numeric():
                columns.append(weight * (values - known.mean()) / known.std())
            else:
                columns += [weight * (values == level).cast(float) for level in set(known)]
        return np.column_stack(columns)

    known = weighted(points)
    mean, rows, xy = pdist(evenly(known, 5000)).mean(), known[swept], places(points)[swept]
    tests = [fold == each for each in np.unique(fold)]
    gaps = [cdist(rows[test], rows[training(xy, test, buffer)]).min(axis=1) for test in tests]
    held_out = np.concatenate(gaps) / mean
    low, high = np.quantile(held_out, [0.25, 0.75])
    threshold = min(held_out.max(), high + 1.5 * (high - low))
    return cdist(weighted(cells), known).min(axis=1) / mean, threshold
