"""E2's prior for the sampler: each set's draws as a Normal law whose mean moves with the judge."""

import numpy as np
from numpy.typing import NDArray

from heldout.engine.link.draws_covariance import Shape
from heldout.engine.numerics.arrays import Floats, Ints


def bridge_of(
    draws: list[Floats], judge_draws: list[Floats]
) -> tuple[Floats, NDArray[np.float32], Ints, list[int]]:
    """The kernel's `regression`, `factor` and `factor_rows`, and each set's rank."""
    regressions, factors, spans, ranks = [], [], [], list[int]()
    for number, values in enumerate(draws):
        slopes = np.zeros((2, values.shape[1]))
        if judge_draws:
            judge = judge_draws[number]
            slopes = np.linalg.pinv(judge - judge.mean(axis=0)) @ values
            values = values - judge @ slopes
        shape = Shape.of(values)
        regressions.append(np.column_stack([shape.mean, *slopes]))
        # Only the triangle is kept, in single precision, since reading it is a gradient's cost.
        lengths = np.minimum(np.argsort(shape.pivots) + 1, shape.rank)
        factors.append(shape.factor()[np.arange(shape.rank) < lengths[:, None]].astype(np.float32))
        spans.append(np.column_stack([np.full(len(lengths), sum(ranks)), lengths]))
        ranks.append(shape.rank)
    first, lengths = np.vstack(spans).T
    rows = np.column_stack([lengths.cumsum() - lengths, first, lengths])
    return np.vstack(regressions), np.concatenate(factors), rows, ranks
