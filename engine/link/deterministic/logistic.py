"""The logistic function σ, and its averages over a Normal law."""

from functools import cache

import numpy as np

from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.slices import batches

ACCURACY = 1e-12
# Rows are grouped by these ceilings on their SD; the narrower a law, the fewer nodes it needs.
CEILINGS = (0.5, 0.75, 1.0, 1.5, 2.0, 3.0)
FLOOR = -600.0  # below this exp(−t) nears overflow
CELLS_IN_CACHE = 1 << 15


def log_sigmoid(t: Floats) -> Floats:
    values: Floats = np.minimum(t, 0.0) - np.log1p(np.exp(-np.abs(t)))
    return values


def sigmoid(t: Floats) -> Floats:
    return np.exp(log_sigmoid(t))


def average(mean: Floats, variance: Floats, accuracy: float = ACCURACY) -> Floats:
    """E σ(t) for t ~ N(mean, variance).

    The trapezoid rule converges geometrically here; Gauss–Hermite does not once the SD is large.
    """
    sd, digits = np.sqrt(variance), -float(np.log(accuracy))
    group, result = np.searchsorted(CEILINGS, sd), np.empty(len(mean))
    for index in np.flatnonzero(np.bincount(group)).tolist():
        if index < len(CEILINGS):
            integrand = _over_normal
            nodes, weights = _normal_rule(CEILINGS[index], digits)
        else:
            integrand = _over_logistic
            nodes, weights = _logistic_rule(digits)
        members = np.flatnonzero(group == index)
        for batch in batches(len(members), CELLS_IN_CACHE // len(nodes)):
            rows = members[batch]
            result[rows] = weights @ integrand(mean[rows], sd[rows], nodes[:, None])
    return result


def log_average(mean: Floats, variance: Floats, accuracy: float) -> Floats:
    """log E σ(t), to its relative accuracy however small the probability.

    σ(t) = eᵗσ(−t), and tilting a Normal by eᵗ only moves it, which brings a far tail within reach.
    """
    far = mean < -variance / 2
    near = average(np.where(far, -mean - variance, mean), variance, accuracy)
    logs: Floats = np.log(np.maximum(near, np.finfo(float).tiny))
    return np.minimum(logs + np.where(far, mean + variance / 2, 0.0), 0.0)


def _grid(step: float, reach: float) -> Floats:
    count = round(reach / step)
    return step * np.arange(-count, count + 1.0)


@cache
def _normal_rule(ceiling: float, digits: float) -> tuple[Floats, Floats]:
    """The error is about exp(d²/2 − 2πd/step), where σ's poles lie d = π/SD off the axis."""
    pole = np.pi / ceiling
    nodes = _grid(2 * np.pi * pole / (digits + 1 + pole**2 / 2), np.sqrt(2 * digits))
    weights = np.exp(-(nodes**2) / 2)
    return nodes, weights / weights.sum()


@cache
def _logistic_rule(digits: float) -> tuple[Floats, Floats]:
    nodes = _grid(2 * np.pi**2 / (digits + 8), digits + 12)
    weights = np.cosh(nodes / 2) ** -2
    return nodes, weights / weights.sum()


def _over_normal(mean: Floats, sd: Floats, nodes: Floats) -> Floats:
    values: Floats = 1 / (1 + np.exp(-nodes * sd - np.maximum(mean, FLOOR)))
    return values


def _over_logistic(mean: Floats, sd: Floats, nodes: Floats) -> Floats:
    """σ(t) is P(x < t) for a logistic x, so a wide Normal is integrated first, in closed form."""
    from scipy.special import ndtr

    values: Floats = ndtr((mean - nodes) / sd)
    return values
