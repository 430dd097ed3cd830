"""Many small linear systems at once."""

import numpy as np

from heldout.engine.numerics.arrays import Floats


def solve_positive(matrix: Floats, right: Floats) -> tuple[Floats, Floats]:
    """Solve positive definite systems by elimination, overwriting both arguments.

    Args:
        matrix: (p, p, ...), with the systems on the trailing axes.
        right: (p, ...).

    Returns:
        The solutions and the pivots, both (p, ...). A pivot near zero marks a singular system.
    """
    size, pivots = len(right), np.einsum("ii...->i...", matrix)  # a view
    for i in range(1, size):
        factors = matrix[:i, i] / pivots[:i]
        matrix[i, i:] -= np.einsum("k...,kj...->j...", factors, matrix[:i, i:])
        right[i] -= np.einsum("k...,k...->...", factors, right[:i])
    for i in reversed(range(size)):
        right[i] /= pivots[i]
        right[:i] -= matrix[:i, i] * right[i]
    return right, pivots
