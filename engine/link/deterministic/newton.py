"""Newton's method by conjugate gradients, which needs no dense matrix."""

from collections.abc import Callable

import numpy as np

from heldout.engine.link.deterministic.posterior import Hessian, Point
from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.newton import STEP_LENGTHS
from heldout.schemas.link.control import Limits


def minimise(
    point: Point, limits: Limits, abandon: Callable[[Point], bool] = lambda point: False
) -> Point:
    """The last point reached. It has converged if its gradient is within the tolerance."""
    for _ in range(limits.maxit):
        if not point.gradient_norm > limits.gradient_tol or abandon(point):
            break
        wanted = max(min(0.01, point.gradient_norm), limits.gradient_tol / point.gradient_norm / 10)
        following = _descend(point, newton_step(point, wanted))
        gain = point.value - following.value
        if following.gradient_norm >= point.gradient_norm and gain <= limits.least_gain(
            point.value
        ):
            break
        point = following
    return point


def newton_step(point: Point, accuracy: float) -> Floats:
    step = solve(Hessian(point), -point.gradient, accuracy)
    if step is None:
        step = solve(Hessian(point, clipped=True), -point.gradient, accuracy)
    return -point.gradient if step is None else step


def _descend(point: Point, step: Floats) -> Point:
    slope = point.gradient @ step
    # Near the end the gain is lost in rounding, and only the gradient can show progress.
    rounding = 1e-12 * (abs(point.value) + 1)
    for share in STEP_LENGTHS:
        trial = point.objective.at(point.w + share * step)
        change = trial.value - point.value
        if change <= 1e-4 * share * slope or (
            change <= rounding and trial.gradient_norm < point.gradient_norm
        ):
            return trial
    return point


def solve(hessian: Hessian, right: Floats, accuracy: float) -> Floats | None:
    """To a residual of `accuracy` times the right side; None on meeting negative curvature."""
    solution, residual = np.zeros(len(right)), right.copy()
    direction = residual / hessian.diagonal
    size, enough = residual @ direction, accuracy**2 * (right @ right)
    for _ in range(2 * len(right) + 10):
        if not residual @ residual > enough:
            break
        product = hessian.times(direction)
        if not (curvature := direction @ product) > 0:
            return None
        solution += size / curvature * direction
        residual -= size / curvature * product
        scaled = residual / hessian.diagonal
        size, previous = residual @ scaled, size
        direction = scaled + size / previous * direction
    return solution
