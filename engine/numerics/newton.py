"""Newton steps for many fits at once, which lie on the last axis of every array."""

from collections.abc import Callable

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.numerics.linalg import solve_positive

STEP_LENGTHS = tuple(0.5**halvings for halvings in range(41))
SINGULAR = 1e-13  # relative to its diagonal entry, a pivot this small is rounding


def newton_direction(
    hessian: Floats, gradient: Floats, free: Flags, diagonal: Floats
) -> tuple[Floats, Flags]:
    """−H⁻¹g in the `free` coefficients and 0 in the others, and which fits are singular.

    `hessian` is (terms, terms, fits), of which only the upper triangle is read, and the others
    are (terms, fits). `diagonal` is the Hessian's before any intercepts were eliminated from it.
    """
    hessian = np.where(free & free[:, None], hessian, np.eye(len(free))[:, :, None])
    step, pivots = solve_positive(hessian, np.where(free, -gradient, 0.0))
    return step, (free & ~(pivots > SINGULAR * diagonal)).sum(axis=0) > 0


def halve_steps(try_step: Callable[[Ints, float], Flags], fits: int) -> None:
    """`try_step(which, length)` moves those fits that gain by it, and says which they are."""
    pending = np.arange(fits)
    for length in STEP_LENGTHS:
        pending = pending[~try_step(pending, length)]
        if not len(pending):
            return
