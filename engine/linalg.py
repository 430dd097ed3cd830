"""Many small linear systems at once."""

import numpy as np

from heldout.engine.arrays import Floats


def solve_positive(matrix: Floats, right: Floats) -> tuple[Floats, Floats]:
    """Solve positive definite systems by elimination, overwriting both arguments.

    Args:
        matrix: (p, p, ...), with the systems on the trailing axes.
        right: (p, ...).

    Returns:
        The solutions and the pivots, both (p, ...). A pivot near zero marks a singular system.
    """
    size = len(right)
    for i in range(size - 1):
        factors = matrix[i, i + 1 :] / matrix[i, i]
        matrix[i + 1 :, i + 1 :] -= factors[:, None] * matrix[i, i + 1 :]
        right[i + 1 :] -= factors * right[i]
    for i in reversed(range(size)):
        right[i] /= matrix[i, i]
        right[:i] -= matrix[:i, i] * right[i]
    return right, matrix[np.arange(size), np.arange(size)]
