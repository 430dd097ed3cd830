"""The fits' exponentials, in a form that vectorises. NumPy's do so only with AVX-512."""

import math
from functools import partial

import numpy as np

from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.compiled import compiled

LOG_2 = math.log(2)
SERIES = tuple(1 / math.factorial(order) for order in range(13, 0, -1))
LOWEST, HIGHEST = -708.0, 709.0  # between them, exp is a normal number
# Reordering sums would undo the care over small values.
fused = partial(compiled, fastmath={"contract"})


@fused
def _split(x: float) -> tuple[float, float]:
    """2^k and expm1(r), where x = k·log 2 + r."""
    k = np.floor((min(x, HIGHEST) if x > LOWEST else LOWEST) * (1 / LOG_2) + 0.5)
    r, rest = x - k * LOG_2, 0.0
    for coefficient in SERIES:
        rest = rest * r + coefficient
    return np.int64((np.int32(k) + 1023) << 52).view(np.float64), rest * r


@fused
def exp_in_place(values: Floats) -> Floats:
    """Of a contiguous array. Beyond the normal numbers it gives 0 or infinity."""
    flat = values.reshape(values.size)
    for i in range(len(flat)):
        x = flat[i]
        power, rest = _split(x)
        flat[i] = 0.0 if x < LOWEST else np.inf if x > HIGHEST else power + power * rest
    return values


@fused
def detection_derivatives(eta: Floats) -> tuple[Floats, Floats]:
    """Minus the first derivative in η of a detection's half deviance, and the second."""
    flat = eta.ravel()
    pull, curvature = np.empty(len(flat)), np.empty(len(flat))
    for i in range(len(flat)):
        x = flat[i]
        # Beyond these, neither changes in double precision.
        power, rest = _split(-700.0 if x < -700 else 6.5 if x > 6.5 else x)
        curvature[i] = power + power * rest
    for i in range(len(flat)):
        u = curvature[i]
        power, rest = _split(u)
        pull[i] = u / (power * rest + (power - 1))
        curvature[i] = pull[i] * (u + (pull[i] - 1))
    return pull.reshape(eta.shape), curvature.reshape(eta.shape)
