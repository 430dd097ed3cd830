"""A random forest (Breiman 2001)."""

import math

import numpy as np

from heldout.engine.numerics.arrays import Floats
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.interface import Fold
from heldout.schemas.select.spec import Forest


def forest_predictions(
    settings: Forest, sample: Sample, variables: list[int], fold: Fold, seed: int
) -> Floats:
    from heldout.engine.select.learners.trees import mean_of_trees

    x = np.array([_ordered(sample, variable, fold) for variable in variables])
    train, test = x.take(fold.train, axis=1), x.take(fold.test, axis=1)
    response = sample.response[fold.train]
    centre: float = response.mean()
    predicted: Floats = mean_of_trees(
        train,
        np.argsort(train, axis=1, kind="stable").astype(np.uint32),
        response - centre,
        test,
        settings.trees,
        min(settings.mtry or math.isqrt(len(x)), len(x)),
        settings.min_node_size,
        seed,
    )
    return predicted + centre


def _ordered(sample: Sample, variable: int, fold: Fold) -> Floats:
    """A category's levels become their ranks by mean response in training."""
    values, levels = sample.values[:, variable], sample.levels[variable]
    if levels is None:
        return values
    level = values.astype(np.intp)
    totals = np.bincount(level[fold.train], sample.response[fold.train], len(levels))
    counts = np.bincount(level[fold.train], minlength=len(levels))
    means = np.divide(totals, counts, out=np.full(len(levels), np.inf), where=counts > 0)
    return np.argsort(np.argsort(means, kind="stable")).astype(np.float64)[level]
