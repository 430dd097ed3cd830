"""The training sets that a run needs, and the scores that each use of them reads back."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.rules.fitting.results import CONVERGED, Fits
from heldout.engine.rules.selection import Scores


@dataclass(frozen=True)
class TrainingSets:
    """Sets come in this order: the main folds, each further seed's folds, then pairs of folds."""

    splits: list[Ints]  # each group's fold: the main split, then one for each further seed
    with_pairs: bool

    @property
    def folds(self) -> int:
        return int(self.splits[0].max()) + 1

    @property
    def sets(self) -> int:
        pairs = math.comb(self.folds, 2) if self.with_pairs else 0
        return len(self.splits) * self.folds + pairs

    def _pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(self.folds), 2)) if self.with_pairs else []

    @cached_property
    def train(self) -> Flags:
        """(sets, groups)."""
        single = [fold != k for fold in self.splits for k in range(self.folds)]
        return np.array(single + [~np.isin(self.splits[0], pair) for pair in self._pairs()])

    @cached_property
    def _held_out(self) -> Ints:
        return np.flatnonzero(~self.train)

    def of_split(self, fits: Fits, split: int) -> Scores:
        return self._scores(fits, split * self.folds + self.splits[split])

    def without_fold(self, fits: Fits, k: int) -> Scores:
        """Of the groups outside fold k, from fits that saw neither their own fold nor k."""
        first = len(self.splits) * self.folds
        set_of_fold = np.full(self.folds, -1)
        for index, (one, other) in enumerate(self._pairs(), start=first):
            if k in (one, other):
                set_of_fold[other if k == one else one] = index
        return self._scores(fits, set_of_fold[self.splits[0]])

    def _scores(self, fits: Fits, set_of_group: Ints) -> Scores:
        groups = np.flatnonzero(set_of_group >= 0)
        sets = set_of_group[groups]
        columns = np.searchsorted(self._held_out, sets * len(set_of_group) + groups)
        used = np.unique(sets)
        converged = (fits.reason[:, used] == CONVERGED).all(axis=1)
        effect = _effect(fits.coef[:, used, -1], fits.separated[:, used])
        return Scores(fits.deviance.take(columns, axis=1), converged, effect)


def _effect(beta: Floats, separated: Flags) -> Floats:
    """Each pattern's mean β. A separated fit's β is arbitrary, so it counts only if all are."""
    counted = ~separated | separated.all(axis=1, keepdims=True)
    return np.asarray(np.nan_to_num(beta).mean(axis=1, where=counted))
