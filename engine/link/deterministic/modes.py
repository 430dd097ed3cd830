"""The modes of the posterior. With lapses there can be several, and a poor one can look valid."""

from dataclasses import replace

import numpy as np

from heldout.engine.link.deterministic.newton import minimise, solve
from heldout.engine.link.deterministic.posterior import Hessian, Objective, Point
from heldout.engine.link.deterministic.quadrature import NEGLIGIBLE, OffsetDensity, QuadratureRule
from heldout.engine.numerics.arrays import Floats
from heldout.schemas.link.control import Limits
from heldout.schemas.result import Failure

COMPETING = 10.0  # log units from the best
SAME_MODE = 0.05  # logits, in every position


def find_modes(objective: Objective, limits: Limits, starts: list[Floats]) -> list[Point]:
    """The distinct modes that the starts lead to, best first."""
    modes: list[Point] = []
    saddles: list[Point] = []

    def known(point: Point) -> bool:
        return any(np.abs(point.positions - mode.positions).max() < SAME_MODE for mode in modes)

    for start in starts:
        point = minimise(objective.at(start), limits, abandon=known)
        if not point.gradient_norm <= limits.gradient_tol or known(point):
            continue
        if len(starts) == 1 or _curves_upward(point):
            modes.append(point)
        else:
            saddles.append(point)
    if not (modes or saddles):
        raise Failure("optimizer_failure", "no start converged; raise `control.maxit`")
    return sorted(modes or saddles[:1], key=lambda point: point.value)


def offset_starts(objective: Objective, limits: Limits) -> list[Floats]:
    """The shapes fitted without the cross rows, at each likely offset and across its prior."""
    w, across = np.zeros(objective.prior.whitened_size), objective.comparisons.crossing != 0
    if objective.epsilon in (0, 1) or not across.any():
        return [w]
    without_cross = replace(objective, comparisons=objective.comparisons.only(~across))
    within = minimise(without_cross.at(w), limits)
    mean, sd = objective.prior.mean[-1], np.sqrt(objective.prior.variance[-1])
    shapes = np.append(within.positions[:-1], 0.0)
    density = OffsetDensity(objective.comparisons.only(across), shapes, objective.epsilon, mean, sd)
    peaks = (QuadratureRule(density, *density.cells()).peaks(NEGLIGIBLE) - mean) / sd
    return [np.append(within.w[:-1], start) for start in (*peaks, 0, 1, -1, 2, -2)]


def _curves_upward(point: Point) -> bool:
    """On balanced evidence a start can lie exactly on the ridge between two modes."""
    along_offset = np.zeros(len(point.w))
    along_offset[-1] = 1.0
    return solve(Hessian(point), along_offset, 1e-3) is not None
