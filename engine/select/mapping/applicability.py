"""The area of applicability (Meyer and Pebesma 2021)."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.slices import batches, evenly
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.interface import Fold

MOST_PAIRED = 5_000
MOST_ROUNDING = 1e-4


class Dissimilarity:
    """The distance to the nearest training row, over the mean distance between training rows."""

    def __init__(self, training: Sample, weights: Floats) -> None:
        self.training, self.weights = training, weights
        self.mean, self.sd = training.values.mean(axis=0), training.values.std(axis=0, ddof=1)
        self.sd[np.ptp(training.values, axis=0) == 0] = 1.0
        self.points = self._weighted(training)
        self.tree = _tree(self.points)
        some = self.points[evenly(len(training), MOST_PAIRED)]
        total = sum(cdist(some[own], some).sum() for own in batches(len(some), 500))
        self.unit = float(total / (len(some) * (len(some) - 1))) or 1.0

    def _weighted(self, rows: Sample) -> Floats:
        parts = []
        for variable in np.flatnonzero(self.weights):
            own, levels = rows.values[:, [variable]], self.training.present[variable]
            scaled = (
                (own - self.mean[variable]) / self.sd[variable] if levels is None else own == levels
            )
            parts.append(scaled * (self.weights[variable] / self.weights.max()))
        return np.hstack(parts)

    def of(self, rows: Sample) -> Floats:
        distances: Floats = self.tree.query(self._weighted(rows))[0]
        return distances / self.unit

    @property
    def rounding(self) -> float:
        """How far a cell may move when a raster stores it in single precision.

        On rounded data many cells lie at the very threshold, which may be 0.
        """
        is_number = [levels is None for levels in self.training.levels]
        sizes = np.abs(self.training.values).max(axis=0) / self.sd * is_number
        length = np.linalg.norm(sizes * self.weights / self.weights.max()) / self.unit
        return min(float(length * np.finfo(np.float32).eps), MOST_ROUNDING)

    def threshold(self, folds: list[Fold]) -> float:
        """The upper whisker of the rows' own, each against the rows that predicted it."""
        usable = (fold for fold in folds if len(fold.train))
        found = [_tree(self.points[f.train]).query(self.points[f.test])[0] for f in usable]
        own = np.concatenate(found) / self.unit
        lower, upper = np.quantile(own, [0.25, 0.75])
        return float(min(own.max(), upper + 1.5 * (upper - lower)))


def _tree(points: Floats) -> KDTree:
    return KDTree(np.unique(points, axis=0), leafsize=32)  # it cannot split equal points
