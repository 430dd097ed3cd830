"""The logistic function σ, and its averages over a Normal law."""

from functools import cache

import numpy as np

from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.slices import batches

ACCURACY = 1e-12
# Rows are grouped by these ceilings on their SD; the narrower a law, the fewer nodes it needs.
CEILINGS = (0.5, 0.75, 1.0, 1.5, 2.0, 3.0)
FLOOR = -600.0  # below this log σ(t) is t, and exp(−t) nears overflow
CELLS_IN_CACHE = 1 << 15


def log_sigmoid(t: Floats) -> Floats:
    values: Floats = np.minimum(t, 0.0) - np.log1p(np.exp(-np.abs(t)))
    return values


def averages(mean: Floats, variance: Floats | None, accuracy: float = ACCURACY) -> Floats:
    """E log σ(t), E σ(t) and E σ′(t) for t ~ N(mean, variance), as (3, rows).

    The trapezoid rule converges geometrically here; Gauss–Hermite does not once the SD is large.
    """
    if variance is None:
        logs = log_sigmoid(mean)
        values = np.exp(logs)
        return np.array([logs, values, values * (1.0 - values)])
    sd, digits = np.sqrt(variance), -float(np.log(accuracy))
    group = np.searchsorted(CEILINGS, sd)
    result = np.empty((3, len(mean)))
    for index in np.flatnonzero(np.bincount(group)).tolist():
        if index < len(CEILINGS):
            average, rule = _over_normal, _normal_rule(CEILINGS[index], digits)
        else:
            average, rule = _over_logistic, _logistic_rule(digits)
        members = np.flatnonzero(group == index)
        for batch in batches(len(members), CELLS_IN_CACHE // len(rule[0])):
            rows = members[batch]
            result[:, rows] = average(mean[rows], sd[rows], *rule)
    return result


def log_average(mean: Floats, variance: Floats, accuracy: float) -> Floats:
    """log E σ(t), to its relative accuracy however small the probability.

    σ(t) = eᵗσ(−t), and tilting a Normal by eᵗ only moves it, which brings a far tail within reach.
    """
    far = mean < -variance / 2
    near = averages(np.where(far, -mean - variance, mean), variance, accuracy)[1]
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


def _over_normal(mean: Floats, sd: Floats, nodes: Floats, weights: Floats) -> list[Floats]:
    kept = np.maximum(mean, FLOOR)
    values = -nodes[:, None] * sd
    values -= kept
    np.exp(values, out=values)
    values += 1.0
    logs = mean - kept - weights @ np.log(values)
    np.reciprocal(values, out=values)
    first = weights @ values
    return [logs, first, first - weights @ np.square(values, out=values)]


def _over_logistic(mean: Floats, sd: Floats, nodes: Floats, weights: Floats) -> list[Floats]:
    """σ(t) is P(x < t) for a logistic x, so a wide Normal is integrated first, in closed form."""
    from scipy.special import ndtr

    r = (nodes[:, None] - mean) / sd
    density = np.exp(-(r**2) / 2) / np.sqrt(2 * np.pi)
    return [-sd * (weights @ (r * ndtr(r) + density)), weights @ ndtr(-r), weights @ density / sd]
