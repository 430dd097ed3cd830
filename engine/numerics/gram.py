"""Regression from Gram matrices, where a training set's is the total less the held-out rows'."""

from dataclasses import dataclass

from heldout.engine.numerics.arrays import Floats


@dataclass(frozen=True)
class Moments:
    count: float
    mean: Floats  # (columns,)
    scatter: Floats  # (columns, columns): products about the mean

    @classmethod
    def of(cls, gram: Floats) -> Moments:
        """`gram` is A'A for A = [1, columns].

        Offsets cancel digits here, so the columns should be near their overall means already.
        """
        count, sums = gram[0, 0], gram[0, 1:]
        mean = sums / count
        return cls(count, mean, gram[1:, 1:] - sums[:, None] * mean)
