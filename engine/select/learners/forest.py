"""A random forest (Breiman 2001)."""

import math

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.interface import Predictor
from heldout.schemas.select.spec import Forest


def mtry(settings: Forest, variables: int) -> int:
    return min(settings.mtry or math.isqrt(variables), variables)


def fit_forest(settings: Forest, sample: Sample, train: Ints, seed: int) -> Predictor:
    from heldout.engine.select.learners.trees import Trees

    training = sample[train]
    ranks = {v: _ranks(training, v) for v, levels in enumerate(sample.levels) if levels is not None}

    def ordered(rows: Sample) -> Floats:
        x = rows.values.T.copy()
        for variable, own in ranks.items():
            x[variable] = own[x[variable].astype(np.intp)]
        return x

    sizes = settings.trees, mtry(settings, len(sample.names)), settings.min_node_size
    trees = Trees(ordered(training), training.response, *sizes, seed)
    return lambda rows: trees.predict(ordered(rows))[None]


def _ranks(training: Sample, variable: int) -> Floats:
    """Of a category's levels, by their mean response. The last is for the code −1.

    A level that training lacks stands where the mean of all rows does.
    """
    level, count = (
        training.values[:, variable].astype(np.intp),
        len(training.levels[variable] or ()),
    )
    counts = np.bincount(level, minlength=count + 1)
    seen = np.flatnonzero(counts)
    means = np.bincount(level, training.response)[seen] / counts[seen]
    order = np.argsort(means, kind="stable")
    places = np.arange(len(seen), dtype=np.float64)
    ranks = np.full(len(counts), np.interp(training.response.mean(), means[order], places))
    ranks[seen[order]] = places
    return ranks
