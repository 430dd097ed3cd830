"""The Normal approximation that maximises the evidence lower bound, with any estimated spreads."""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter

import numpy as np

from heldout.engine.link.bound import Approximation, Guess, approximate
from heldout.engine.link.posterior import Model, Point
from heldout.engine.link.rough import LONGEST_SPREAD_STEP, leap
from heldout.engine.numerics.arrays import Flags, Floats
from heldout.engine.numerics.newton import STEP_LENGTHS
from heldout.schemas.link.control import Limits
from heldout.schemas.result import Failure

# With fewer positions an inverse costs less than the rough sweeps that would spare it.
LEAP_FROM = 100
MOST_LEAPS = 12
# From here the first inverse, which only guides a leap, is taken in single precision.
GUIDE_FROM = 1000


def from_mode(mode: Point, estimate_spreads: bool, limits: Limits) -> Approximation:
    estimated = _informed_sets(mode.model) if estimate_spreads else np.zeros(0, bool)
    return maximise(Guess(mode.model, mode.x, mode.terms.curvature, estimated), limits)


def maximise(guess: Guess, limits: Limits, near: Approximation | None = None) -> Approximation:
    """`near` is the solution of a like problem, which guides the first leap."""
    leaps = MOST_LEAPS if guess.model.comparisons.size >= LEAP_FROM else 0
    ahead = leap(guess, near) if leaps else None
    if ahead and near is None and guess.model.comparisons.size >= GUIDE_FROM:
        guide = approximate(ahead, limits, np.float32)
        ahead = leap(guide.guess, guide) if guide else ahead
    fit = (ahead and approximate(ahead, limits)) or _start(guess, limits)
    if fit is None:
        raise _failure("its mean was not found")
    return _climb(fit, limits, attrgetter("residual"), leaps)


def _informed_sets(model: Model) -> Flags:
    """The others keep the spread 1."""
    judged = model.spreads.per_set(model.comparisons.diagonal(np.ones(1))) > 0
    informed: Flags = judged & (np.array(model.spreads.sizes) > 1) & (model.epsilon != 1)
    return informed


def _start(guess: Guess, limits: Limits) -> Approximation | None:
    clipped = replace(guess, weight=np.maximum(guess.weight, 0.0))
    return approximate(guess, limits) or approximate(clipped, limits)


def _climb(
    fit: Approximation, limits: Limits, residual: Callable[[Approximation], float], leaps: int = 0
) -> Approximation:
    """Leap while that helps; then sweep, and step on the spreads whenever the weights are best."""
    inverse_curvature = None
    for _ in range(limits.maxit):
        if residual(fit) <= limits.gradient_tol:
            return fit
        if leaps:
            trial = approximate(leap(fit.guess, fit), limits)
            if trial and _improves(trial, fit, limits, residual):
                fit, leaps = trial, leaps - 1
                continue
            leaps = 0
        if fit.mismatch > limits.gradient_tol:
            fit = _sweep(fit, limits)
        else:
            fit, inverse_curvature = _step_spreads(fit, limits, inverse_curvature)
    if residual(fit) <= limits.gradient_tol:
        return fit
    raise _failure("its rule was not met within `control.maxit` sweeps")


def _sweep(fit: Approximation, limits: Limits) -> Approximation:
    move = fit.point.terms.curvature - fit.guess.weight
    for share in STEP_LENGTHS:
        trial = approximate(replace(fit.guess, weight=fit.guess.weight + share * move), limits)
        if trial and _improves(trial, fit, limits, attrgetter("mismatch")):
            return trial
    raise _failure("no sweep raised its bound")


def _step_spreads(
    fit: Approximation, limits: Limits, inverse: Floats | None
) -> tuple[Approximation, Floats]:
    """One BFGS step, and the inverse curvature after it."""
    if inverse is None:
        inverse = np.diag(1 / fit.guess.spread_curvature(fit.resolved))
    step = inverse @ fit.spread_slope
    step *= min(1.0, LONGEST_SPREAD_STEP / np.abs(step).max())
    for share in STEP_LENGTHS:
        trial = _start(fit.guess.with_log_spreads(fit.guess.log_spreads + share * step), limits)
        trial = trial and _climb(trial, limits, attrgetter("mismatch"))
        if trial and _improves(trial, fit, limits, attrgetter("residual")):
            moved, fallen = share * step, fit.spread_slope - trial.spread_slope
            if (bend := moved @ fallen) > 0:
                turn = np.eye(len(step)) - np.outer(moved, fallen) / bend
                inverse = turn @ inverse @ turn.T + np.outer(moved, moved) / bend
            return trial, inverse
    raise _failure("no step on the spreads raised its bound")


def _improves(
    trial: Approximation,
    fit: Approximation,
    limits: Limits,
    residual: Callable[[Approximation], float],
) -> bool:
    gain = trial.bound - fit.bound
    return gain > 0 or (gain >= -limits.level(fit.bound) and residual(trial) < residual(fit))


def _failure(reason: str) -> Failure:
    return Failure("variational_failure", f"the variational fit did not converge: {reason}")
