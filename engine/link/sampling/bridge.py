"""E2's prior for the sampler: each set's draws as a Normal law whose mean moves with the judge."""

import numpy as np
from numpy.typing import NDArray

from heldout.engine.link.draws_covariance import Shape
from heldout.engine.numerics.arrays import Floats, Ints


def bridge_of(
    draws: list[Floats], judge_draws: list[Floats]
) -> tuple[Floats, NDArray[np.int16], Ints, list[int]]:
    """The kernel's `regression`, `factor` and `factor_rows`, and each set's rank."""
    regressions, factors, spans, ranks = [], [], [], list[int]()
    for number, values in enumerate(draws):
        slopes = np.zeros((2, values.shape[1]))
        if judge_draws:
            judge = judge_draws[number]
            slopes = np.linalg.pinv(judge - judge.mean(axis=0)) @ values
            values = values - judge @ slopes
        shape = Shape.of(values)
        # Reading the factor is a gradient's cost, so only its triangle is kept, in 16 bits. That
        # rounds it far less than the draws' own noise does.
        factor = shape.factor()
        unit = np.abs(factor).max(axis=1, initial=1e-300) / np.iinfo(np.int16).max
        whole = np.rint(factor / unit[:, None]).astype(np.int16)
        regressions.append(np.column_stack([shape.mean, *slopes, unit]))
        lengths = np.minimum(np.argsort(shape.pivots) + 1, shape.rank)
        factors.append(whole[np.arange(shape.rank) < lengths[:, None]])
        spans.append(np.column_stack([np.full(len(lengths), sum(ranks)), lengths]))
        ranks.append(shape.rank)
    first, lengths = np.vstack(spans).T
    rows = np.column_stack([lengths.cumsum() - lengths, first, lengths])
    return np.vstack(regressions), np.concatenate(factors), rows, ranks
